"""Where hipblas-bench departs from rocblas-bench, whose reader reads its commands too."""

import re
from collections.abc import Mapping

from blastrace.formats import bench_options, values
from blastrace.interfaces.cublas import compute_type, permitted
from blastrace.routines import Call, Terms

FLAGS = {**bench_options.FLAGS, "--compute_type_gemm": "compute_type_gemm", "--inplace": "any_stride"}
SOLVERS = re.compile(r"getr[fis]|geqrf|gels")
_DEFAULTS = {"kl": "128", "ku": "128", "stride_x": "128", "stride_y": "128"}


def call_of(given: Mapping[str, str]) -> Call:
    options = {**_DEFAULTS, **given}
    if "atomics_not_allowed" not in given:
        options["atomics_allowed"] = ""
    if "compute_type_gemm" not in given:
        return bench_options.call_of(options)
    compute = "_" + given["compute_type_gemm"].upper().removeprefix("C")  # such as c32f_fast_tf32
    inputs = values.type_name(given.get("a_type", given.get("precision", "f32_r")))
    call = bench_options.call_of({**options, "compute_type": compute_type(compute, inputs)})
    return call.on_terms(Terms(permitted(call, compute))) if call.routine.type_params else call
