"""cuBLASLt's matmul, whose sizes, types and fused steps lie in descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from blastrace.interfaces import cublas, row_major
from blastrace.interfaces.cublas_functions import (
    COMPUTE_TYPES,
    FLAGS,
    CudaFunction,
    compute_type,
    data_type,
    emulation,
    flag,
    members_of,
    overridden,
)
from blastrace.interfaces.device import ON_DEVICE, ArgumentKind, Place, Query, Request, with_refs
from blastrace.routines import ROUTINES, Call, Mode, Terms, logged_names
from blastrace.routines.routine import Batching, batched_name
from blastrace.routines.terms import listed
from blastrace.routines.types import cast, is_complex

# The number and the format of each attribute.
MATMUL_ATTRIBUTES = {
    "compute_type": (0, "i"),
    "scale_type": (1, "i"),
    "pointer_mode": (2, "i"),
    "transa": (3, "i"),
    "transb": (4, "i"),
    "transc": (5, "i"),
    "epilogue": (7, "I"),
    "fast_sums": (25, "b"),
    "bias": (8, "Q"),
    "stride_bias": (10, "q"),
    "bias_type": (26, "i"),
    "fill_mode": (6, "i"),
    "amax": (21, "Q"),
    **{f"{letter}_scale": (17 + index, "Q") for index, letter in enumerate("abcd")},
    **{f"{letter}_scale_mode": (31 + index, "i") for index, letter in enumerate("abcd")},
}
LAYOUT_ATTRIBUTES = {
    "type": (0, "I"),
    "order": (1, "i"),
    "rows": (2, "Q"),
    "cols": (3, "Q"),
    "ld": (4, "q"),
    "batch_count": (5, "i"),
    "stride": (6, "q"),
    "has_pointers": (8, "i"),
}
EPILOGUES = {
    1: "DEFAULT",
    2: "RELU",
    4: "BIAS",
    6: "RELU_BIAS",
    32: "GELU",
    36: "GELU_BIAS",
    130: "RELU_AUX",
    134: "RELU_AUX_BIAS",
    160: "GELU_AUX",
    164: "GELU_AUX_BIAS",
    136: "DRELU",
    152: "DRELU_BGRAD",
    192: "DGELU",
    208: "DGELU_BGRAD",
    256: "BGRADA",
    512: "BGRADB",
}
_SCALE_MODES = {1: "vec16_ue4m3", 2: "vec32_ue8m0", 3: "outer_vec_32f", 4: "vec128_32f", 5: "blk128x128_32f"}
_SUMS_IN_OUTPUT_TYPE = (1, 4)  # reduction schemes
_ORDERS = {0: "COL", 1: "ROW"}


class Matrix(NamedTuple):
    type: str
    order: str  # "COL", "ROW", or another that we do not model
    rows: Any
    cols: Any
    ld: Any
    stride: Any


def unmodelled(matrices: Mapping[str, Matrix]) -> str | None:
    orders = {letter: matrix.order for letter, matrix in matrices.items()}
    if {*orders.values()} - {"COL", "ROW"} or orders["c"] != orders["d"]:
        return "its matrices are stored in tiles, or C and D in different orders"
    return None


def arguments_of(matrices: Mapping[str, Matrix], flags: Mapping[str, str]) -> dict[str, Any]:
    """gemm_ex's flags, sizes, types and steps, in the order in which D is stored. Integers may be texts."""
    a, d = matrices["a"], matrices["d"]
    args = {"m": d.rows, "n": d.cols, "k": a.cols if flags["a"] == "N" else a.rows}
    for letter, matrix in matrices.items():
        args |= {f"{letter}_type": matrix.type, f"ld{letter}": matrix.ld, f"stride_{letter}": matrix.stride}
    for letter, given in flags.items():
        flipped = "T" if given == "N" else "N"  # in the other order, a matrix is its transpose
        args[f"trans{letter}"] = given if matrices[letter].order == d.order else flipped
    return args


@dataclass(frozen=True, eq=False)
class Matmul(CudaFunction):
    queries = (
        *(Query(name, "cublasLtMatmulDescGetAttribute", "matmul", *each) for name, each in MATMUL_ATTRIBUTES.items()),
        *(
            Query(f"{letter}.{name}", "cublasLtMatrixLayoutGetAttribute", f"{letter}_layout", *each)
            for letter in "abcd"
            for name, each in LAYOUT_ATTRIBUTES.items()
        ),
        Query("reduction_scheme", "cublasLtMatmulAlgoConfigGetAttribute", "algorithm", 3, "I"),
    )

    @property
    def arguments(self) -> Mapping[str, ArgumentKind]:
        names = "handle matmul alpha a a_layout b b_layout beta c c_layout d d_layout algorithm workspace size stream"
        return {
            name: ArgumentKind.SCALAR_ADDRESS if name in self.routine.scalars else ArgumentKind.ADDRESS
            for name in names.split()
        }

    @property
    def logged_names(self) -> tuple[str, ...]:
        return "gemm_ex", "gemm_batched_ex", "gemm_strided_batched_ex"

    def requests(self, values: Mapping[str, Any]) -> list[Request]:
        matrices = {letter: _matrix(values, letter) for letter in "abcd"}
        if not values["c_layout"]:
            matrices["c"] = matrices["d"]
        routine, by_rows = ROUTINES[batched_name("gemm_ex", _batching(values))], matrices["d"].order == "ROW"
        flags = {letter: flag("transa", values[f"trans{letter}"]) for letter in "ab"}
        args = arguments_of(matrices, flags) | {"batch_count": values["d.batch_count"]}
        args["compute_type"] = compute_type(values["compute_type"], args["a_type"])
        if by_rows:
            args, values = row_major.column_major(routine, args), _with_factors_exchanged(values)
        precision = routine.precision(args[name] for name in routine.type_params)
        assert precision
        scale_type = data_type(values["scale_type"])
        scalars, to_fetch = self.scalars(values, dict.fromkeys(routine.scalars, scale_type))
        args |= {name: cast(precision.of[name], value) for name, value in scalars.items()}
        args = {
            name: args.get(name, 0 if name in ("algo", "solution_index", "flags") else None) for name in routine.params
        }
        call = Call(routine, precision, args, Mode(device_pointers=bool(values["pointer_mode"])))
        starts = {letter: Place(ON_DEVICE, values[letter]) for letter in "abcd"}
        places, arrays_to_fetch = members_of(call, starts, values)
        call = with_refs(call, starts).on_terms(overridden(_terms(call, values, by_rows), call, values))
        reason = unmodelled(matrices) or _unmodelled_settings(call, values, scale_type, matrices, flags)
        return [
            Request(
                call, "cublaslt", places | _fused_places(call, values), to_fetch | arrays_to_fetch, unmodelled=reason
            )
        ]


MATMUL = Matmul("cublasLtMatmul", *logged_names()["gemm_ex"])


def _matrix(values: Mapping[str, Any], letter: str) -> Matrix:
    of = {name: values[f"{letter}.{name}"] for name in LAYOUT_ATTRIBUTES}
    stride = of["stride"] if of["batch_count"] > 1 else 0
    return Matrix(data_type(of["type"]), _ORDERS.get(of["order"], "tiles"), of["rows"], of["cols"], of["ld"], stride)


def _batching(values: Mapping[str, Any]) -> Batching:
    return "batched" if values["d.has_pointers"] else "strided_batched" if values["d.batch_count"] > 1 else "single"


def _with_factors_exchanged(values: Mapping[str, Any]) -> dict[str, Any]:
    """The transposed product has A for B. Bytes that were fetched have their names from that one already."""
    pairs = [(f"a{suffix}", f"b{suffix}") for suffix in ("", "_scale", "_scale_mode")]
    return {**values, **{one: values[other] for pair in pairs for one, other in (pair, pair[::-1])}}


def _terms(call: Call, values: Mapping[str, Any], by_rows: bool) -> Terms:
    epilogue = cublas.epilogue(EPILOGUES.get(values["epilogue"] or 1, str(values["epilogue"])))
    modes = {letter: values[f"{letter}_scale_mode"] for letter in "abcd" if values[f"{letter}_scale"]}
    scales = [f"{letter}:{_SCALE_MODES.get(mode, mode)}" if mode else letter for letter, mode in modes.items()]
    may_be_reduced = values["reduction_scheme"] in _SUMS_IN_OUTPUT_TYPE if values["algorithm"] else values["size"] > 0
    return Terms(
        precision=cublas.permitted(call, COMPUTE_TYPES.get(values["compute_type"], "")),
        sums="fast" if values["fast_sums"] else cublas.sums(call, may_be_reduced=may_be_reduced),
        epilogue=epilogue.replace("bias", "bias:n") if by_rows else epilogue,
        scales=listed([*scales, *["alpha:vector"] * (values["pointer_mode"] > 1)]),
    )


def _fused_places(call: Call, values: Mapping[str, Any]) -> dict[str, list[Place]]:
    """Of the operands that the call's terms add, for each member of the batch."""
    places = {}
    for name in call.routine.operands.keys() - call.routine.parameters.keys():
        stride = values.get(f"stride_{name}", 0) * call.element_size(name)
        places[name] = [Place(ON_DEVICE, values[name] + member * stride) for member in range(call.batch_count)]
    return places


def _unmodelled_settings(
    call: Call, values: Mapping[str, Any], scale_type: str, matrices: Mapping[str, Matrix], flags: Mapping[str, str]
) -> str | None:
    conjugates = any(given == "C" and matrices[letter].order != matrices["d"].order for letter, given in flags.items())
    if values["transc"] or (conjugates and is_complex(call.precision.compute)):
        return "it transposes C, or conjugates a matrix without transposing it"
    if values["amax"] or values["fill_mode"] in range(len(FLAGS["uplo"])):
        return "it fills only a triangle, or also gives D's largest element"
    has_own_type = "bias" in call.routine.operands and values["bias_type"] != -1
    if has_own_type and data_type(values["bias_type"]) != call.precision.of["bias"]:
        return "its bias is not of the usual type"
    if scale_type != call.precision.of["alpha"]:
        return "alpha and beta are not of the compute type"
    return emulation(0, values["compute_type"], call)
