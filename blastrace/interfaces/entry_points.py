"""The functions that BLAS and LAPACK libraries export, each with the routine that it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from blastrace.interfaces import cblas, fortran, netlib
from blastrace.routines import CATALOG, ROUTINES, Precision, Role, Routine, logged_names

GROUP_COUNT = "group_count"

# Beyond Netlib's: the stem of each function's name, and the logged name of its routine. {} is a precision's letter.
_EXTENSIONS = {
    "{}axpby": "{}axpby",
    "{}gemmt": "{}gemmt",
    "{}gemmtr": "{}gemmt",
    "{}gemm_batch": "{}gemm_batched",
    "{}gemm_batch_strided": "{}gemm_strided_batched",
}
# The 3M method computes an ordinary complex product.
_COMPLEX_EXTENSIONS = {stem.replace("gemm", "gemm3m"): name for stem, name in _EXTENSIONS.items() if "batch" in stem}
_COMPLEX_EXTENSIONS["{}gemm3m"] = "{}gemm"
# LAPACK has these, which the BLAS has only for real or Hermitian data.
_FROM_LAPACK = [letter + stem for letter in "cz" for stem in ("rot", "symv", "syr", "spr")]
# MKL's and OpenBLAS's products of 16-bit matrices: the routine, and the types of the factors, C and the scalars.
_HALF_PRODUCTS = {
    "gemm_bf16bf16f32": ("gemm_ex", "bf16_r", "f32_r", "f32_r"),
    "gemm_f16f16f32": ("gemm_ex", "f16_r", "f32_r", "f32_r"),
    "sbgemm": ("gemm_ex", "bf16_r", "f32_r", "f32_r"),
    "sbgemm_batch": ("gemm_batched_ex", "bf16_r", "f32_r", "f32_r"),
    "sbgemm_batch_strided": ("gemm_strided_batched_ex", "bf16_r", "f32_r", "f32_r"),
    "shgemm": ("gemm_ex", "f16_r", "f32_r", "f32_r"),
    "bgemm": ("gemm_ex", "bf16_r", "bf16_r", "bf16_r"),
}


@dataclass(frozen=True, eq=False)
class EntryPoint:
    stem: str  # its name, undecorated
    routine: Routine
    precision: Precision
    is_cblas: bool
    passed_scalars: str | None = None  # the type in which scalars are passed, if it is not their own

    @property
    def name(self) -> str:
        spellings = cblas.SPELLINGS if self.is_cblas else fortran.SPELLINGS
        return next(iter(spellings)).format(self.stem)

    @property
    def spellings(self) -> dict[str, bool]:
        """Its symbols, each with whether integers then have 64 bits."""
        interface = cblas if self.is_cblas else fortran
        return {spelling.format(self.stem): wide for spelling, wide in interface.SPELLINGS.items()}

    @property
    def is_standard(self) -> bool:
        return self.precision.netlib and self.stem.removesuffix("_sub") == self.precision.name

    @property
    def is_grouped(self) -> bool:
        """Whether each argument is an array, with an item for each group of equal problems."""
        return self.routine.batching == "batched"

    @cached_property
    def parameters(self) -> dict[str, Role]:
        """As passed, without hidden ones. Its name stands for any type arguments."""
        passed = (cblas if self.is_cblas else fortran).parameters(self.routine)
        passed = {name: role for name, role in passed.items() if role not in (Role.TYPE, Role.OPTION)}
        if self.is_grouped:
            sizes_of_groups = dict([passed.popitem()])
            passed |= {GROUP_COUNT: Role.OPTION, **sizes_of_groups}
        if self.is_cblas and self.routine.result and cblas.has_complex_result(self.routine, self.precision):
            passed[self.routine.result] = Role.OPERAND
        return passed | fortran.trailing(self.routine, self.precision)

    def named(self, *roles: Role) -> list[str]:
        return [name for name, role in self.parameters.items() if role in roles]

    @cached_property
    def shape_params(self) -> list[str]:
        """Its flags and integers."""
        return self.named(Role.FLAG, Role.SIZE, Role.INDEX, Role.LEADING, Role.INCREMENT, Role.STRIDE, Role.BATCH_COUNT)

    @cached_property
    def operands(self) -> list[str]:
        """Those that have memory of their own, a result last."""
        return [name for name in self.routine.operands if name not in self.routine.in_place]


@cache
def entry_points() -> dict[str, EntryPoint]:
    """By name."""
    found = []
    for stem, routine, precision, passed_scalars in _functions():
        found.append(EntryPoint(stem, routine, precision, False, passed_scalars))
        suffix = "_sub" if cblas.has_complex_result(routine, precision) else ""
        found.append(EntryPoint(stem + suffix, routine, precision, True, passed_scalars))
    found += [EntryPoint(name, *logged_names()[name], False) for name in _FROM_LAPACK]
    for routine in CATALOG:
        if routine.lapack:
            found += [EntryPoint(precision.name, routine, precision, False) for precision in routine.precisions]
    return {entry.name: entry for entry in found}


@cache
def stems_of(name: str) -> list[str]:
    """The undecorated names under which a library may have the routine of this logged name, the plain one first."""
    if logged_names()[name][0].lapack:  # this spares making every entry point
        return [name]
    return [entry.stem for entry in entry_points().values() if not entry.is_cblas and entry.precision.name == name]


def _functions() -> Iterator[tuple[str, Routine, Precision, str | None]]:
    for routine, precision in netlib.STANDARD:
        yield precision.name, routine, precision, None
    for letters, extensions in ("sdcz", _EXTENSIONS), ("cz", _COMPLEX_EXTENSIONS):
        for letter in letters:
            for stem, name in extensions.items():
                yield stem.format(letter), *logged_names()[name.format(letter)], None
    yield "hgemm", *logged_names()["hgemm"], None
    for stem, (name, factors, output, scalars) in _HALF_PRODUCTS.items():
        mixed = ROUTINES[name].precision([factors, factors, output, output, "f32_r"])
        assert mixed
        yield stem, ROUTINES[name], mixed, scalars
