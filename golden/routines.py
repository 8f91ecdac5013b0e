"""Calls each routine that rocBLAS's own logging test covers, in every precision and in every mode of a handle.

The routines.*.csv and routines.*.txt files beside it are its trace and bench logs. They were worked out from
rocBLAS's field orders and our grammar, not recorded, so a difference means that a writer is wrong.
"""

import inspect
from itertools import product

import numpy as np
import pyopencl.array as cl_array

import blastrace
from blastrace import blas

# fmt: off
PRECISIONS = {
    "asum": "sdcz", "axpy": "hsdcz", "axpy_ex": "hsdcz", "copy": "sdcz", "dot": "hsdcz", "gbmv": "sdcz",
    "geam": "sdcz", "gemm": "hsdcz", "gemm_strided_batched": "hsdcz", "gemm_ex": "hsdcz",
    "gemm_strided_batched_ex": "hsdcz", "gemv": "sdcz", "ger": "sd", "geru": "cz", "iamax": "sdcz", "iamin": "sdcz",
    "nrm2": "sdcz", "sbmv": "sd", "scal": "sdcz", "spmv": "sd", "spr": "sdcz", "spr2": "sd", "swap": "sdcz",
    "symm": "sdcz", "symv": "sdcz", "syr": "sdcz", "syr2": "sdcz", "syr2k": "sdcz", "syrk": "sdcz", "syrkx": "sdcz",
    "tbmv": "sdcz", "tbsv": "sdcz", "tpmv": "sdcz", "tpsv": "sdcz", "trmm": "sdcz", "trmv": "sdcz", "trsm": "sdcz",
    "trsv": "sdcz",
}
TYPES = {"h": ("f2", "f16_r"), "s": ("f4", "f32_r"), "d": ("f8", "f64_r"), "c": ("c8", "f32_c"), "z": ("c16", "f64_c")}
# No two integers are equal, so that a field out of place shows.
ARGUMENTS = {
    "transa": "T", "transb": "N", "uplo": "L", "diag": "U", "side": "R", "kl": 1, "ku": 2, "k": 3, "n": 4, "m": 5,
    "lda": 6, "ldb": 7, "ldc": 8, "ldd": 9, "incx": 10, "incy": -11, "batch_count": 12,
    "stride_a": 100, "stride_b": 110, "stride_c": 120, "stride_d": 130,
}
# fmt: on


def call(handle, name, arguments, type_name):
    function = getattr(blas, name)
    required = [key for key, param in inspect.signature(function).parameters.items() if param.default is param.empty]
    function(handle, *(type_name if key.endswith("_type") else arguments[key] for key in required[1:]))


def main():
    for letter, pointer_mode, ilp64 in product(TYPES, ("host", "device"), (False, True)):
        dtype, type_name = TYPES[letter]
        with blastrace.Handle(ilp64=ilp64) as handle:
            handle.set_pointer_mode(pointer_mode)
            handle.get_pointer_mode()
            operands = {name: cl_array.to_device(handle.queue, np.zeros(2048, dtype)) for name in "abcdxy"}
            operands["b"] = operands["b"][8:]
            scalars = {"alpha": 1 / 3 - 2j if letter in "cz" else 1 / 3, "beta": 0.5}
            if pointer_mode == "device":
                scalars = {key: cl_array.to_device(handle.queue, np.array([scalars[key]], dtype)) for key in scalars}
            arguments = ARGUMENTS | operands | scalars
            for name in PRECISIONS:
                if letter in PRECISIONS[name]:
                    call(handle, name, arguments, type_name)
            handle.set_atomics_mode("allowed")
            call(handle, "gemm", arguments | {"k": 0}, type_name)
            if letter != "h":
                call(handle, "trmm", arguments | {"n": 0}, type_name)


if __name__ == "__main__":
    main()
