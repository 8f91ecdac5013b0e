"""cuBLAS's functions: a handle, and then our own arguments, with scalars by address and a result's address."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from blastrace.interfaces import cublas, netlib
from blastrace.interfaces.device import (
    ON_DEVICE,
    ON_HOST,
    Area,
    ArgumentKind,
    DeviceFunction,
    Place,
    Query,
    Request,
    Runtime,
    scalar_in,
    with_refs,
)
from blastrace.routines import ROUTINES, Call, Mode, Role, Terms, logged_names
from blastrace.routines.terms import FULL
from blastrace.routines.types import TYPES

FLAGS = {"transa": "NTC", "transb": "NTC", "uplo": "LU", "diag": "NU", "side": "LR"}  # in the order of their enums
DATA_TYPES = {
    **dict(enumerate(["R_32F", "R_64F", "R_16F", "R_8I", "C_32F", "C_64F", "C_16F", "C_8I", "R_8U", "C_8U", "R_32I"])),
    11: "C_32I",
    14: "R_16BF",
    15: "C_16BF",
    28: "R_8F_E4M3",
    29: "R_8F_E5M2",
    33: "R_4F_E2M1",
}
COMPUTE_TYPES = {
    64: "COMPUTE_16F",
    68: "COMPUTE_32F",
    70: "COMPUTE_64F",
    72: "COMPUTE_32I",
    65: "COMPUTE_16F_PEDANTIC",
    69: "COMPUTE_32F_PEDANTIC",
    71: "COMPUTE_64F_PEDANTIC",
    73: "COMPUTE_32I_PEDANTIC",
    74: "COMPUTE_32F_FAST_16F",
    75: "COMPUTE_32F_FAST_16BF",
    77: "COMPUTE_32F_FAST_TF32",
    78: "COMPUTE_32F_EMULATED_16BFX9",
    79: "COMPUTE_64F_EMULATED_FIXEDPOINT",
}
MATH_MODES = {0: "DEFAULT_MATH", 1: "TENSOR_OP_MATH", 2: "PEDANTIC_MATH", 3: "TF32_TENSOR_OP_MATH"}
DISALLOW_REDUCED_SUMS = 16  # a bit of the math mode
DEFAULT_ALGORITHM, TENSOR_ALGORITHM = -1, 99
STATUSES = {
    1: "NOT_INITIALIZED",
    3: "ALLOC_FAILED",
    7: "INVALID_VALUE",
    8: "ARCH_MISMATCH",
    11: "MAPPING_ERROR",
    13: "EXECUTION_FAILED",
    14: "INTERNAL_ERROR",
    15: "NOT_SUPPORTED",
    16: "LICENSE_ERROR",
}
POINTER_SIZE = 8
TF32_VARIABLE = "NVIDIA_TF32_OVERRIDE"
_AMPERE = 8  # from this generation on, an algorithm named for tensor cores no longer lowers the precision

# The name without _v2 is that of the legacy interface, which has no handle.
_WITHOUT_V2 = ("geam", "dgmm", "syrkx", "herkx")
_BATCHED = ("gemm_batched", "gemm_strided_batched", "gemv_batched", "gemv_strided_batched", "trsm_batched")
_NOT_IN_CUBLAS = ("axpby", "gemmt", "dsdot", "sdsdot", "sdotc", "ddotc", "cspr", "zspr")
_MIXED = ("axpy", "scal", "dot", "dotc", "nrm2", "gemm", "gemm_batched", "gemm_strided_batched")


def data_type(number: int) -> str:
    return cublas.data_type(DATA_TYPES[number]) if number in DATA_TYPES else f"type{number % 2**32}_r"


def compute_type(number: int, data: str) -> str:
    """Before version 11 it was a data type."""
    return cublas.compute_type(COMPUTE_TYPES[number], data) if number in COMPUTE_TYPES else data_type(number)


def status_text(symbol: str, status: int) -> str:
    return f"{symbol} returned CUBLAS_STATUS_{STATUSES.get(status, 'UNKNOWN')} ({status})"


def flag(name: str, number: int) -> str:
    return FLAGS[name][number] if number in range(len(FLAGS[name])) else str(number)


@dataclass(frozen=True, eq=False)
class CudaFunction(DeviceFunction):
    runtime = Runtime.CUDA

    def refusal(self, status: int) -> str:
        return status_text(self.symbol, status)

    def scalars(self, values: Mapping[str, Any], types: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Area]]:
        """Their values, and where those lie that have yet to be fetched."""
        known = {name: scalar_in(values["*" + name], types[name]) for name in types if "*" + name in values}
        sizes = {name: TYPES[types[name]].size for name in types if name not in known and types[name] in TYPES}
        return known, {"*" + name: Area(Place(ON_DEVICE, values[name]), size) for name, size in sizes.items()}


def members_of(
    call: Call, starts: Mapping[str, Place], values: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Area]]:
    """The places of a call's operands, and where those arrays of pointers lie that have yet to be fetched."""
    if call.routine.batching != "batched":
        return dict(starts), {}
    places, to_fetch = dict[str, Any](starts), {}
    for name in filter(call.routine.parameters.__contains__, starts):
        if "*" + name in values:
            places[name] = [Place(ON_DEVICE, address) for address in memoryview(values["*" + name]).cast("Q")]
        elif starts[name].address:
            to_fetch["*" + name] = Area(starts[name], call.batch_count * POINTER_SIZE)
    return places, to_fetch


@dataclass(frozen=True, eq=False)
class CublasFunction(CudaFunction):
    wide: bool = False  # whether its integers have 64 bits
    implied: Mapping[str, int] = field(default_factory=dict)  # the arguments that its name stands for

    queries = (
        Query("pointer_mode", "cublasGetPointerMode_v2", "handle"),
        Query("math_mode", "cublasGetMathMode", "handle"),
        Query("stream", "cublasGetStream_v2", "handle", format="Q"),
    )

    @cached_property
    def aliases(self) -> Mapping[str, str]:
        """Its GemmEx has no D, though its trmm has a C."""
        return netlib.aliases(self.routine) if self.routine.type_params else {}

    @cached_property
    def arguments(self) -> Mapping[str, ArgumentKind]:
        routine, integer = self.routine, ArgumentKind.LONG if self.wide else ArgumentKind.INT
        by_role = {
            Role.SCALAR: ArgumentKind.SCALAR_ADDRESS,
            Role.OPERAND: ArgumentKind.ADDRESS,
            Role.STRIDE: ArgumentKind.LONG,
        }
        by_role |= dict.fromkeys((Role.FLAG, Role.TYPE, Role.OPTION), ArgumentKind.INT)
        arguments = {"handle": ArgumentKind.ADDRESS}
        for name, role in routine.roles.items():
            if routine.result and routine.owner_of(name) == routine.result:
                arguments[routine.result] = ArgumentKind.ADDRESS  # it comes before its type
            if name not in (*self.aliases, *self.implied, "solution_index", "flags"):
                arguments[name] = by_role.get(role, integer)
        return arguments | dict.fromkeys(filter(None, [routine.result]), ArgumentKind.ADDRESS)

    def requests(self, values: Mapping[str, Any]) -> list[Request]:
        routine, on_device = self.routine, bool(values["pointer_mode"])
        values = {**values, **self.implied}
        values |= {name: values[source] for name, source in self.aliases.items()}
        args = {name: self._argument(name, role, values) for name, role in routine.roles.items()}
        types = [args[name] for name in routine.type_params]
        precision = (types and routine.precision(types)) or self.precision
        scalars, scalars_to_fetch = self.scalars(values, {name: precision.of[name] for name in routine.scalars})
        call = Call(routine, precision, args | scalars, Mode(device_pointers=on_device))
        starts = {
            name: Place(ON_HOST if operand.storage == "cells" and not on_device else ON_DEVICE, values[name])
            for name, operand in routine.operands.items()
        }
        places, arrays_to_fetch = members_of(call, starts, values)
        returns_index = routine.result and precision.of[routine.result] == "i64_r"
        stored_as = {routine.result: "i32_r"} if routine.result and returns_index and not self.wide else {}
        call = with_refs(call, starts).on_terms(_terms(call, values))
        return [
            Request(
                call,
                "cublas",
                places,
                scalars_to_fetch | arrays_to_fetch,
                stored_as,
                unmodelled=emulation(values["math_mode"], values.get("compute_type", 0), call),
            )
        ]

    @staticmethod
    def _argument(name: str, role: Role, values: Mapping[str, Any]) -> Any:
        match role:
            case Role.FLAG:
                return flag(name, values[name])
            case Role.TYPE if name == "compute_type":
                return compute_type(values[name], data_type(values["a_type"]))
            case Role.TYPE:
                return data_type(values[name])
            case Role.SCALAR | Role.OPERAND:
                return None
            case Role.OPTION:
                return 0
        return values[name]


def emulation(math_mode: int, compute: int, call: Call) -> str | None:
    asks = math_mode & 8 or "FIXEDPOINT" in COMPUTE_TYPES.get(compute, "")
    is_double = call.routine.compute_bound and call.precision.compute.startswith("f64")
    return "it lets fp64 be emulated in fixed point" if asks and is_double else None


def overridden(terms: Terms, call: Call, values: Mapping[str, Any]) -> Terms:
    """TF32_VARIABLE outranks what a program asks for."""
    match values.get(TF32_VARIABLE), terms.precision:
        case "0", "tf32":
            return terms._replace(precision=FULL)
        case "1", "full":
            return terms._replace(precision=cublas.permitted(call, "TF32"))
    return terms


def _terms(call: Call, values: Mapping[str, Any]) -> Terms | None:
    mode = values["math_mode"]
    math_mode = MATH_MODES.get(mode & 3, "") + " | DISALLOW_REDUCED" * bool(mode & DISALLOW_REDUCED_SUMS)
    compute = COMPUTE_TYPES.get(values.get("compute_type", 0), "")
    algorithm = _algorithm(values["algo"]) if "algo" in call.routine.parameters else ""
    is_heeded = int(values.get("generation", 0)) < _AMPERE
    terms = cublas.handle_terms(call, math_mode, compute, algorithm, algorithm_is_heeded=is_heeded)
    return terms and overridden(terms, call, values)


def _algorithm(number: int) -> str:
    if number < TENSOR_ALGORITHM:
        return "DEFAULT" if number == DEFAULT_ALGORITHM else f"ALGO{number}"
    return "DEFAULT_TENSOR_OP" if number == TENSOR_ALGORITHM else f"ALGO{number - TENSOR_ALGORITHM - 1}_TENSOR_OP"


@cache
def functions() -> list[CublasFunction]:
    """Each with 32-bit integers, and then with 64."""
    found = []
    for stem, name, implied in _stems():
        routine, precision = logged_names()[name]
        has_integers = bool(routine.named(Role.SIZE))
        for wide in (False, True)[: 1 + has_integers]:
            found.append(CublasFunction(f"cublas{stem}{'_64' * wide}", routine, precision, wide, implied))
    return found


def _stems() -> Iterator[tuple[str, str, dict[str, int]]]:
    """Each with the logged name of its routine, and the arguments that it implies."""
    for routine in ROUTINES.values():
        is_single = routine.batching == "single" and routine.name not in _NOT_IN_CUBLAS
        if routine.type_params or not (is_single or routine.name in _BATCHED):
            continue
        for name in dict.fromkeys(precision.name for precision in routine.precisions):
            is_offered = not name.startswith(("h", "bf")) or routine.base == "gemm" or routine.name in _BATCHED
            if is_offered and name not in _NOT_IN_CUBLAS:
                has_v2 = is_single and routine.name not in _WITHOUT_V2 and name != "hgemm"
                yield _capitalized(name) + "_v2" * has_v2, name, {}
    for name in _MIXED:
        yield _capitalized(name) + "Ex", name + "_ex", {}
    for name in ("cgemm", "zgemm", "cgemm_batched", "cgemm_strided_batched"):
        yield _capitalized(name.replace("gemm", "gemm3m")), name, {}
    for stem in ("SgemmEx", "CgemmEx", "Cgemm3mEx"):
        yield stem, "gemm_ex", {"compute_type": 68, "algo": DEFAULT_ALGORITHM}


def _capitalized(name: str) -> str:
    """Such as SgemmStridedBatched or HSHgemvBatched."""
    if name[3:].startswith("gemv"):
        return name[:3].upper() + "g" + _capitalized(name[3:])[1:]
    return "".join(map(str.capitalize, name.split("_")))
