"""What a routine's description holds, and the forms that derive from it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from blastrace.routines.operand import Operand
from blastrace.routines.parameters import BATCH_COUNT, BLAS_PARAMETERS, Parameter, Role
from blastrace.routines.precision import Precision, Typing, compute_type
from blastrace.routines.workspace import Workspace

Batching = Literal["single", "batched", "strided_batched"]

# The BLAS shorthand: the increment of a vector x is incx, and the leading dimension of a matrix a is lda.
_STEPS = {"vector": ("inc", Role.INCREMENT), "dense": ("ld", Role.LEADING), "band": ("ld", Role.LEADING)}


class Opaque(NamedTuple):
    """All that we know of the arguments of a routine that is not described."""

    returns_float: bool
    lengths: tuple[int, ...]  # the places, from 0, of those that give the length of a workspace


@dataclass(frozen=True, eq=False)
class Routine:
    name: str
    base: str  # the name of its unbatched form, by which kernels and references are found
    summary: str
    parameters: Mapping[str, Parameter]  # in order, without the handle and a returned operand
    operands: Mapping[str, Operand]  # in order, a returned one last
    typings: tuple[Typing, ...]
    flops: Callable[[Any], float]  # of one problem on real data, from the arguments as attributes
    family: str  # its heading in the manual
    batching: Batching = "single"
    # Traits.
    batchable: bool = True
    elementwise: bool = False  # step i touches only element i of each vector, and a negative count means no steps
    zero_increments: bool = False  # whether an increment may be 0
    zero_leading: bool = False  # whether an empty matrix may have a leading dimension of 0, as in rocBLAS
    skips_zeros: bool = False  # Netlib leaves out some products with a zero, so a NaN that meets one need not spread
    compute_bound: bool = False  # its flops, and not its bytes, measure its speed
    conjugate_outer: bool = False  # it adds x y^H to a matrix
    real_variant: str | None = None  # the scalar whose type picks, say, csscal over cscal
    in_place: Mapping[str, str] = field(default_factory=dict)  # outputs that Netlib lacks, and the inputs it overwrites
    lapack: bool = False  # its result is `info`, and it may make calls of its own
    workspace: Workspace = Workspace()  # noqa: RUF009 (it is a tuple)
    rule: Callable[[Any], tuple[str, str] | None] | None = None  # gives an argument that is invalid, and why
    opaque: Opaque | None = None  # if only its name is known
    takes_fused_steps: bool = False  # a call's terms may add a bias, an activation and scales
    steps: tuple[str, ...] = ()  # of the epilogue, in a form that has those
    unfused: "Routine | None" = None  # from which that form derives

    def __repr__(self) -> str:
        return f"<routine {self.name}>"

    @cached_property
    def params(self) -> tuple[str, ...]:
        """The names of `parameters`."""
        return tuple(self.parameters)

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {name: parameter.role for name, parameter in self.parameters.items()}

    def named(self, *roles: Role) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role in roles)

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        return self.named(Role.SCALAR)

    @cached_property
    def shape_params(self) -> tuple[str, ...]:
        """Those that make up a call's shape: all but the scalars and operands."""
        return tuple(name for name, role in self.roles.items() if role not in (Role.SCALAR, Role.OPERAND))

    @cached_property
    def type_params(self) -> tuple[str, ...]:
        return self.named(Role.TYPE)

    @cached_property
    def emptying_params(self) -> tuple[str, ...]:
        return tuple(name for name, parameter in self.parameters.items() if parameter.empties)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for name, operand in self.operands.items() if operand.writes)

    @cached_property
    def result(self) -> str | None:
        """The operand that it returns, if any."""
        return next((name for name, operand in self.operands.items() if operand.returned), None)

    @cached_property
    def has_matrix(self) -> bool:
        return any(operand.is_matrix for operand in self.operands.values())

    def owner_of(self, name: str) -> str:
        """The operand to which an increment, a leading dimension or a stride belongs."""
        return self.parameters[name].owner

    def owned(self, operand: str) -> dict[Role, str]:
        """An operand's step, stride and type argument, as far as it has them."""
        return {parameter.role: name for name, parameter in self.parameters.items() if parameter.owner == operand}

    @cached_property
    def afterwards(self) -> "Routine":
        """With its operands as they are once it has run."""
        return self._with({name: operand.after for name, operand in self.operands.items() if operand.after})

    @cached_property
    def writable_forms(self) -> list["Routine"]:
        """Between them, their outputs cover all that it may write."""
        rooms = {name: operand.room for name, operand in self.operands.items() if operand.room}
        return list(dict.fromkeys([self, self.afterwards, self._with(rooms)]))

    def _with(self, operands: Mapping[str, Operand]) -> "Routine":
        return replace(self, operands={**self.operands, **operands}) if operands else self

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
        # Where there are type arguments, whatever has none of its own has the last one.
        of = dict.fromkeys((*self.operands, *self.scalars), typing.types[-1 if self.type_params else 0])
        for name, type_name in zip(self.type_params, typing.types, strict=False):
            if owner := self.owner_of(name):
                of[owner] = type_name
        of |= {name: operand.type for name, operand in self.operands.items() if operand.type}
        of |= typing.exceptions
        netlib = typing.netlib and self.batching == "single"
        compute = typing.compute or compute_type(typing.types)
        return Precision(batched_name(typing.name, self.batching), typing.types, of, compute, netlib)

    def batched(self, batching: Batching) -> "Routine":
        """The form that runs `batch_count` problems: a stride follows each operand, and the count comes last."""
        names, declared = list(self.params), {**self.parameters, "batch_count": BATCH_COUNT}
        if batching == "strided_batched":
            for operand in self.named(Role.OPERAND):
                declared[f"stride_{operand}"] = Parameter(Role.STRIDE, owner=operand)
                names.insert(names.index(self.operands[operand].step or operand) + 1, f"stride_{operand}")
        trailing = self.named(Role.TYPE, Role.OPTION)
        names.insert(max(i for i, name in enumerate(names) if name not in trailing) + 1, "batch_count")
        parameters = {name: declared[name] for name in names}
        return replace(self, name=batched_name(self.name, batching), parameters=parameters, batching=batching)


def describe(
    name: str,
    summary: str,
    params: str,
    typings: list[Typing],
    operands: Mapping[str, Operand],
    flops: Callable[[Any], float],
    declared: Mapping[str, Parameter] | None = None,
    **traits: Any,
) -> Routine:
    """An unbatched routine. Each of `params` is an operand, its step or its type, one of BLAS's, or `declared`."""
    names, known, stepped = params.split(), dict(BLAS_PARAMETERS), dict(operands)
    for key, operand in operands.items():
        known |= {key: Parameter(Role.OPERAND), f"{key}_type": Parameter(Role.TYPE, owner=key)}
        if operand.storage in _STEPS:
            prefix, role = _STEPS[operand.storage]
            known[prefix + key] = Parameter(role, owner=key)
            stepped[key] = operand.stepped(prefix + key)
    known |= declared or {}
    if unknown := [param for param in names if param not in known]:
        raise ValueError(f"the description of {name} does not declare its parameter {unknown[0]}")
    in_order = sorted(operands, key=lambda key: len(names) if operands[key].returned else names.index(key))
    parameters = {param: known[param] for param in names}
    return Routine(
        name, name, summary, parameters, {key: stepped[key] for key in in_order}, tuple(typings), flops, **traits
    )


def batched_name(name: str, batching: Batching) -> str:
    if batching == "single":
        return name
    stem = name.removesuffix("_ex")
    return f"{stem}_{batching}{name[len(stem) :]}"
