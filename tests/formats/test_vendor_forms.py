"""The less usual forms in the logs of MKL, the Lt libraries and AOCL, and the files of tuners and clients."""

import pytest
from support import summarize

from blastrace.formats import BadLine, Echo, UnknownCall
from blastrace.routines import Terms

GPU = "MKL_VERBOSE oneapi::mkl::blas::"


def lt(types="R_32F R_32F R_32F R_32F", compute="COMPUTE_32F", alpha="2", layout=""):
    named = zip("ABCD", types.split(), strict=True)
    matrices = " ".join(
        f"{name}=0x{name}00000 {name}desc=[type={type} rows=4 cols=4 ld=4{layout}]" for name, type in named
    )
    rest = f"computeDesc=[computeType={compute}] alpha={alpha} beta=0 stream=0"
    return f"[HIPBLASLT][1][Trace][rocblaslt_matmul] {matrices} {rest}"


FORMS = [
    ("MKL_VERBOSE SGEMV_BATCH(N,5,4,0x1,0x2,6,0x3,1,0x4,0x5,2,1,3) 1.00us", ["sgemv_batched N 5 4 ? 6 1 ? 2 3"]),
    (
        "MKL_VERBOSE DAXPY_BATCH({5,7},0x1,0x2,{1,1},0x3,{2,4},2,{3,9}) 1.00us",
        ["daxpy_batched 5 ? 1 2 3", "daxpy_batched 7 ? 1 4 9"],
    ),
    ("MKL_VERBOSE DGEMM_COMPUTE(T,P,5,4,3,0x1,6,0x2,0,0x3,0x4,8) 1.00us", ["dgemm T N 5 4 3 ? 6 ? ? 8"]),
    ("MKL_VERBOSE GEMM_F16F16F32(N,T,5,4,3,0x1,0x2,6,0x3,7,0x4,0x5,8) 1.00us", ["gemm_ex N T 5 4 3 ? 6 7 ? 8 8"]),
    (GPU + "row_major::gemv[double](0x1,Transpose,5,4,2,0x2,6,0x3,1,0,0x4,2) GPU0", ["dgemv N 4 5 2 6 1 0 2"]),
    (GPU + "column_major::nrm2[std::complex<float>,float](0x1,5,0x2,1,0x3) GPU0", ["scnrm2 5 1"]),
    (
        GPU
        + "row_major::gemm_batch[float](0x1,NonTranspose,Transpose,5,4,3,1,0x2,6,60,0x3,7,70,0,0x4,8,80,2,unset) GPU0",
        ["sgemm_strided_batched T N 4 5 3 1 7 70 6 60 0 8 80 2"],
    ),
    (lt(), ["gemm_ex N N 4 4 4 2 4 4 0 4 4"]),
    (lt("R_64F R_64F R_64F R_64F", "COMPUTE_64F", "0"), ["gemm_ex N N 4 4 4 ? 4 4 ? 4 4"]),
    (lt("R_16F R_16F R_16F R_16F", "COMPUTE_16F", "2.15239e-41"), ["gemm_ex N N 4 4 4 ? 4 4 ? 4 4"]),
    (lt("R_8I R_8I Invalid Invalid", "COMPUTE_32I", "4.2039e-45"), ["gemm_ex N N 4 4 4 3 4 4 0 4 4"]),
    (lt(layout=" batch_count=2 batch_stride=0 batch_mode=1"), ["gemm_batched_ex N N 4 4 4 2 4 4 0 4 4 2"]),
    (lt(layout=" batchCount=2 batchMode=POINTER_ARRAY"), ["gemm_batched_ex N N 4 4 4 2 4 4 0 4 4 2"]),
    ("hipblaslt-bench -m 5 -n 4 -k 3 --transA T --lda 0 --ldb 0 --ldc 9 --ldd 0", ["gemm_ex T N 5 4 3 1 3 3 0 9 5"]),
    (
        "hipblaslt-bench -m 5 -n 4 -k 3 -r f64_c --compute_type f64_r --alphai 2",
        ["gemm_ex N N 5 4 3 (1+2j) ? ? 0j ? ?"],
    ),
    (
        "hipblaslt-bench -m 5 6 -n 4 -k 3 7 --grouped_gemm",
        ["gemm_ex N N 5 4 3 1 ? ? 0 ? ?", "gemm_ex N N 6 4 7 1 ? ? 0 ? ?"],
    ),
    ("hipblas-bench -f gbmv -r d -m 300 -n 200", ["dgbmv N 300 200 128 128 1 257 1 0 1"]),
    ("cherk_blis_impl c C U 6 3 2.000000 0.000000 7 0.000000 0.000000 8", ["cherk U C 6 3 2 7 0 8"]),
    ("cherk_blis_impl c U C 6 3 2.000000 0.000000 7 0.000000 0.000000 8", ["cherk U C 6 3 2 7 0 8"]),
    ("drot_blis_impl d 9 2 3 0.500000 0.000000 0.250000 0.000000", ["drot 9 2 3 0.5 0.25"]),
    ("saxpby_ s 9 2.000000 0.000000 3 4.000000 0.000000 5", ["saxpby 9 2 3 4 5"]),
    ("GemmTunableOp_double_NT,nt_5_4_3", ["dgemm N T 5 4 3 ? ? ? ? ?"]),
    ('"GemmTunableOp_float_TN";"tn_5_4_3_ld_6_7_8";"Default";"0,5"', ["sgemm T N 5 4 3 ? 6 7 ? 8"]),
    (
        "GemmTunableOp_float_NN,nn_5_4_3_ld_6_7_8,Default,0.5,BLAS_PARAMS: - { function: matmul, M: 5, N: 4, K: 3 }",
        ["sgemm N N 5 4 3 ? 6 7 ? 8"],
    ),
    ("./clblast_client_xtrsm -m 5 -n 4 -layout 102 -side 142 -precision 64", ["dtrsm R U N U 5 4 ? 4 5"]),
    ("./clblast_client_xaxpybatched -n 9 -batch_num 3 -alpha 2", ["saxpy_batched 9 2 1 1 3"]),
]


@pytest.mark.parametrize(("log", "calls"), FORMS, ids=range(len(FORMS)))
def test_a_form_gives_its_calls(spelled, log, calls):
    assert spelled(log) == calls


@pytest.mark.parametrize(
    ("tail", "seconds"), [("host:3.00us device:2.00us", 2e-6), ("host:1.50ms device:nan", 1.5e-3), ("host:nan", None)]
)
def test_onemkl_gives_the_device_s_time_and_its_compute_mode(records, tail, seconds):
    call = (
        "column_major::gemm[float](0x1,NonTranspose,Transpose,5,4,3,1,0x2,6,0x3,7,0,0x4,8,float_to_bf16|float_to_tf32)"
    )
    (record,) = records(f"{GPU}{call} mode:float_to_tf32 {tail} GPU0\n")
    assert (record.seconds, record.call.mode.terms) == (pytest.approx(seconds), Terms("bf16"))


def test_the_time_of_every_mkl_call_counts_whatever_is_known_of_it(read):
    entries = read(
        "MKL_VERBOSE SAXPY_BATCH(0x7ffc1,0x1,0x2,0x7ffc2,0x3,0x7ffc3,0x7ffc4,0x7ffc5) 4.00ms CNR:OFF\n"
        "MKL_VERBOSE STRMM_OOP(L,U,N,N,5,4,0x1,0x2,6,0x3,7,0x4,0x5,8) 2.00ms CNR:OFF\n"
        "MKL_VERBOSE SAXPY_BATCH({5,15},0x1,0x2,{1,1},0x3,{1,1},2,{1,1}) 1.00ms CNR:OFF\n"
    )
    assert [entry.seconds for entry in entries] == pytest.approx([4e-3, 2e-3, 0.25e-3, 0.75e-3])
    assert summarize(entries).blas_total().seconds == pytest.approx(7e-3)


def test_a_scaled_gemm_of_tunableop_has_its_types_scales_bias_and_time(records):
    operator = "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2_BFloat16_TN"
    (record,) = records(f"Validator,PT_VERSION,2.8\n{operator},tn_5_4_3_ld_6_7_8_rw_0_bias_Half,Gemm_1,0.5\n")
    assert record.call.precision.types[:3] == ("f8_r", "bf8_r", "bf16_r")
    assert (record.call.mode.terms, record.seconds) == (Terms(epilogue="bias", scales="a+b", algorithm="gemm_1"), 5e-4)


def test_hipblas_bench_s_result_is_the_time_of_its_command(read):
    _, echo = read(
        "hipblas-bench -f scal -n 50\nDevice ID 0 : a card\nN,alpha,hipblas-GB/s,hipblas-us,\n50,1, 3, 25,\n"
    )
    assert (type(echo), echo.record.seconds) == (Echo, pytest.approx(25e-6))


CLIENT = """\
$ ./clblast_client_xgemv -m 1024 -n 8 -num_steps 2

* Options given/available:
    -m 1024
    -precision 3232 (complex-single)
    -q [false]

                      | <--       CLBlast       --> | <--      CPU BLAS       --> |
   m;  n; layout; transA; lda; incx; incy; offa;      alpha;      beta;  ms_1; GFLOPS_1; GBs_1;  ms_2; GFLOPS_2; GBs_2
  1K;  8;    101;    111;   8;    1;    2;    0; 2.00+-1.00i; 0.00+0.00i; 0.50;      0.1;   0.1;  9.00;      0.0;   0.0
1025;  9;    101;    111;   9;    1;    2;    0; 2.00+-1.00i; 0.00+0.00i; 0.75;      0.1;   0.1;  9.00;      0.0;   0.0
"""


def test_each_row_of_a_clblast_client_is_a_call_with_clblast_s_time(spelled, records):
    assert spelled(CLIENT) == ["cgemv T 8 1024 (2-1j) 8 1 0j 2", "cgemv T 9 1025 (2-1j) 9 1 0j 2"]
    assert [record.seconds for record in records(CLIENT)] == pytest.approx([5e-4, 7.5e-4])


@pytest.mark.parametrize(
    ("log", "kind", "reason"),
    [
        (CLIENT.partition("\n")[2], BadLine, "names no routine"),
        (CLIENT[:-30], BadLine, "cells"),
        ("hipblaslt-bench -m 5 6 -n 4 -k 3\n", BadLine, "--grouped_gemm"),
        ("GemmTunableOp_float_NN,nn_5_4_3_ld_6_7_8,Default,0,5\n", BadLine, "decimal point"),
        (lt("Invalid Invalid Invalid Invalid"), UnknownCall, "types"),
    ],
    ids=range(5),
)
def test_what_cannot_be_told_is_not_guessed(read, log, kind, reason):
    (entry,) = read(log)
    assert (type(entry), reason in entry.reason) == (kind, True)
