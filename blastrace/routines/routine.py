"""What a routine's description holds, and the forms that derive from it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal

from blastrace.routines.shapes import Operand
from blastrace.routines.types import LETTERS, is_complex, is_integer, real_of

FLAG_LETTERS = {"transa": "NTC", "transb": "NTC", "uplo": "UL", "diag": "NU", "side": "LR"}

Batching = Literal["single", "batched", "strided_batched"]


class Role(Enum):
    FLAG = auto()
    SIZE = auto()
    LEADING = auto()
    INCREMENT = auto()
    STRIDE = auto()
    BATCH_COUNT = auto()
    SCALAR = auto()
    OPERAND = auto()
    TYPE = auto()
    OPTION = auto()  # an integer that is logged and otherwise ignored


@dataclass(frozen=True, eq=False)
class Precision:
    """One choice of types for a routine."""

    name: str  # as logged, without prefix: "sgemm", "csscal_batched", "gemm_ex"
    types: tuple[str, ...]  # what tells it from the routine's other precisions; for _ex, the type arguments
    of: Mapping[str, str]  # the type of each operand and scalar
    compute: str  # the type of the arithmetic, never less than fp32
    netlib: bool = False  # whether Netlib BLAS has it under this name


@dataclass(frozen=True)
class Typing:
    """A precision as a description gives it: every operand and scalar has the first type, but for `exceptions`."""

    name: str
    types: tuple[str, ...]
    exceptions: Mapping[str, str] = field(default_factory=dict)
    netlib: bool = False
    compute: str | None = None
    batched_only: bool = False


def typed(
    pattern: str, letters: str = "s d c z", *, netlib: str = "s d c z", real: str = "", slots: int = 1
) -> list[Typing]:
    """The usual precisions. In `pattern`, {} is the precision's letter; the arguments in `real` are never complex."""
    return [
        Typing(
            pattern.format(letter),
            (LETTERS[letter],) * slots,
            {name: real_of(LETTERS[letter]) for name in real.split()},
            netlib=letter in netlib.split(),
        )
        for letter in letters.split()
    ]


def mixed(name: str, *combinations: str) -> list[Typing]:
    """The precisions of an _ex routine, each given as the letters or names of its type arguments."""
    return [Typing(name, tuple(LETTERS.get(word, word) for word in words.split())) for words in combinations]


@dataclass(frozen=True, eq=False)
class Routine:
    name: str
    base: str  # the name of its unbatched form, by which kernels and references are found
    level: int
    summary: str
    params: tuple[str, ...]  # in order, without the handle and `result`
    operands: Mapping[str, Operand]  # in order, `result` last
    typings: tuple[Typing, ...]
    flops: Callable[[Any], float]  # of one problem on real data, from the arguments as attributes
    batching: Batching = "single"
    batchable: bool = True
    complex_transposes: str = "NTC"
    zero_increments: bool = False  # allowed above level 1
    real_variant: str | None = None  # the scalar whose type picks, say, csscal over cscal
    netlib_aliases: Mapping[str, str] = field(default_factory=dict)  # parameters that Netlib lacks, and their twins

    def __repr__(self) -> str:
        return f"<routine {self.name}>"

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {name: Role.OPERAND if name in self.operands else _role_by_name(name) for name in self.params}

    @property
    def netlib_params(self) -> tuple[str, ...]:
        return tuple(name for name in self.params if name not in self.netlib_aliases)

    def named(self, *roles: Role) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role in roles)

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        return self.named(Role.SCALAR)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for name, operand in self.operands.items() if operand.writes)

    @cached_property
    def type_params(self) -> tuple[str, ...]:
        return self.named(Role.TYPE)

    @cached_property
    def precisions(self) -> tuple[Precision, ...]:
        usable = (typing for typing in self.typings if self.batching != "single" or not typing.batched_only)
        return tuple(self._precision(typing) for typing in usable)

    def precision(self, types: Iterable[str]) -> Precision | None:
        """The precision with these types. An _ex routine takes any, so that logs can hold unsupported calls."""
        types = tuple(types)
        found = next((precision for precision in self.precisions if precision.types == types), None)
        if found is None and self.type_params and len(types) == len(self.type_params):
            return self._precision(Typing(self.base, types))
        return found

    def type_of(self, precision: Precision, name: str) -> str:
        """The type of an operand or scalar, or the value of a type argument."""
        return precision.of.get(name) or precision.types[self.type_params.index(name)]

    def _precision(self, typing: Typing) -> Precision:
        # Where type arguments exist, x has x_type, and a scalar without its own has the last one.
        given = dict(zip(self.type_params, typing.types, strict=False))
        default = typing.types[-1 if given else 0]
        names = (*self.operands, *self.scalars)
        of = {name: typing.exceptions.get(name, given.get(f"{name}_type", default)) for name in names}
        netlib = typing.netlib and self.batching == "single"
        compute = typing.compute or _compute_type(typing.types)
        return Precision(batched_name(typing.name, self.batching), typing.types, of, compute, netlib)

    def batched(self, batching: Batching) -> "Routine":
        """The form that runs `batch_count` problems: a stride follows each operand, and the count comes last."""
        params = list(self.params)
        if batching == "strided_batched":
            for name in self.named(Role.OPERAND):
                params.insert(params.index(self.operands[name].step or name) + 1, f"stride_{name}")
        trailing = self.named(Role.TYPE, Role.OPTION)
        params.insert(max(i for i, name in enumerate(params) if name not in trailing) + 1, "batch_count")
        return replace(self, name=batched_name(self.name, batching), params=tuple(params), batching=batching)


def describe(
    name: str,
    level: int,
    summary: str,
    params: str,
    typings: list[Typing],
    operands: Mapping[str, Operand],
    flops: Callable[[Any], float],
    **traits: Any,
) -> Routine:
    """An unbatched routine. The increment of x is incx, and the leading dimension of a is lda."""
    names = tuple(params.split())
    prefixes = {"vector": "inc", "dense": "ld", "band": "ld"}
    stepped = {
        key: replace(operand, step=prefixes[operand.storage] + key) if operand.storage in prefixes else operand
        for key, operand in sorted(operands.items(), key=lambda item: (*names, "result").index(item[0]))
    }
    return Routine(name, name, level, summary, names, stepped, tuple(typings), flops, **traits)


def batched_name(name: str, batching: Batching) -> str:
    if batching == "single":
        return name
    stem = name.removesuffix("_ex")
    return f"{stem}_{batching}{name[len(stem) :]}"


def _role_by_name(name: str) -> Role:
    if name in FLAG_LETTERS:
        return Role.FLAG
    if name in ("m", "n", "k", "kl", "ku"):
        return Role.SIZE
    if name in ("algo", "solution_index", "flags"):
        return Role.OPTION
    if name.endswith("_type"):
        return Role.TYPE
    prefixes = {"ld": Role.LEADING, "inc": Role.INCREMENT, "stride_": Role.STRIDE, "batch_count": Role.BATCH_COUNT}
    return next((role for prefix, role in prefixes.items() if name.startswith(prefix)), Role.SCALAR)


def _compute_type(types: tuple[str, ...]) -> str:
    if all(map(is_integer, types)):
        return "i32_r"
    width = "f64" if any(name.startswith("f64") for name in types) else "f32"
    return width + ("_c" if any(map(is_complex, types)) else "_r")
