"""Made-up logs of other libraries, with the clutter of real ones, go through the commands."""

import json
from pathlib import Path

from support import cli

SAMPLES = Path(__file__).with_name("samples.log").read_text().splitlines()

# Trace and bench layers in one stream, with handle calls between and other output around.
ROCBLAS = """\
loading the model
rocblas_create_handle,atomics_not_allowed
rocblas_set_stream,0x5500000010,atomics_not_allowed
rocblas_gemm_batched_ex,T,N,12,6,8,1,0x7f0000001000,f16_r,16,0x7f0000002000,f16_r,8,0,0x7f0000003000,f32_r,12,\
0x7f0000003000,f32_r,12,3,f32_r,0,0,none,atomics_not_allowed
./rocblas-bench -f gemm_batched_ex --transposeA T --transposeB N -m 12 -n 6 -k 8 --alpha 1 --a_type f16_r --lda 16 \
--b_type f16_r --ldb 8 --beta 0 --c_type f32_r --ldc 12 --d_type f32_r --ldd 12 --batch_count 3 --compute_type f32_r \
--algo 0 --solution_index 0 --flags 0
rocblas_set_stream,0x5500000010,atomics_not_allowed
rocblas_daxpy,5,2,0x7f0000004000,1,0x7f0000005000,1,atomics_not_allowed
./rocblas-bench -f dot -r f64_r -n 7 --incx 1 --incy 1
done in 0.1 s
"""

CUBLAS = """\
I! cuBLAS (v12.0) function cublasStatus_t cublasSetStream_v2(cublasHandle_t, cudaStream_t) called:
i!  handle: type=cublasHandle_t; val=POINTER (IN HEX:0x0x1000000)
i!  streamId: type=SOME TYPE; val=POINTER (IN HEX:0x(nil))
i! Time: 2025-01-01T00:00:00 elapsed from start 0.000000 minutes or 0.000000 seconds
I! cuBLAS (v12.0) function cublasStatus_t cublasDtpttr(cublasHandle_t, int) called:
i!  handle: type=cublasHandle_t; val=POINTER (IN HEX:0x0x1000000)
i!  n: type=int; val=4
i! Time: 2025-01-01T00:00:00 elapsed from start 0.000000 minutes or 0.000000 seconds
"""


def sample(start):
    return next(line for line in SAMPLES if start in line)


def stats(log):
    done = cli("stats", "--json", "--strict", "-", input=log)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_rocblas_log_replays_each_call_once():
    done = cli("replay", "--verify", "--json", "--strict", "-", input=ROCBLAS)
    results = [(result["routine"], result["status"]) for result in json.loads(done.stdout)["results"]]
    assert results == [("gemm_batched_ex", "passed"), ("axpy", "passed"), ("dot", "passed")]
    assert done.returncode == 0


def test_cublas_s_streams_and_lapack_are_no_blas_calls():
    found = stats(CUBLAS)
    assert (found["calls"], found["others"]) == (0, {"Dtpttr": 1})


def test_aocl_tells_its_complex_dots_apart_by_a_field():
    found = stats("zdot_:90: Z C 11 1 2\ncdot_:90: C N 12 1 2\n")
    assert {each["name"]: each["flops"] for each in found["routines"]} == {"zdotc": 88, "cdotu": 96}


def test_what_an_lt_library_does_beyond_gemm_is_shown():
    scaled = sample("[cublasLtMatmul]").replace("computeDesc=[", "computeDesc=[aScalePointer=0x7f4000000000 ")
    found = stats(f"{scaled}\n{sample('function: matmul').replace('c_f32_r', 'c_xf32_r')}\n")
    assert found["calls"] == 2
    assert [shape["terms"].get("scales") for shape in found["shapes"]] == ["b", None]
    assert found["lowered"] == {"tf32 inputs": 1}
