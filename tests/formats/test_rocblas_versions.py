"""rocBLAS's logs of old versions, and its misprints. Each expected call is given as a native trace line."""

import pytest

from blastrace.formats import Auxiliary, UnknownCall, trace_line

A, B, C = "0x7f0000000000", "0x7f1000000000", "0x7f2000000000"
END = "atomics_not_allowed"
GEMM_EX = "gemm_ex,N,T,5,4,3,1,{},f16_r,6,{},f16_r,7,0,{},f32_r,8,{},f32_r,8,f32_r,0,0,0"
EX_FLAGS = "--transposeA N --transposeB T -m 5 -n 4 -k 3 --alpha 1 --a_type h --lda 6 --b_type h --ldb 7 --beta 0"

# fmt: off
CASES = {
    "numbered flags and no atomics": (
        f"rocblas_strsm,142,122,112,132,5,4,2,{A},6,{B},7", "strsm,R,L,T,U,5,4,2,b0,6,b1,7"),
    "numbered types and a workspace": (
        f"rocblas_gemm_ex,111,112,5,4,3,1,{A},150,6,{B},150,7,0,{C},151,8,{C},151,8,151,0,0,0,0,0",
        GEMM_EX.format("b0", "b1", "b2", "b2")),
    "scalars as addresses": (f"rocblas_caxpy,4,{C},{A},1,{B},2", "caxpy,4,?,b0,1,b1,2"),
    "Windows pointers and NaN": (
        f"rocblas_saxpy,4,-nan(ind),000001F000000000,1,000001F000000008,2,{END}", "saxpy,4,-nan,b0,1,b0+2,2"),
    "a null pointer": (f"rocblas_sscal,0,2,0,1,{END}", "sscal,0,2,?,1"),
    "an invalid flag": (f"rocblas_sspr, ,4,2,{A},1,{B},{END}", "sspr,%20,4,2,b0,1,b1"),
    "the first complex dot": (f"rocblas_cdot,4,{A},1,{B},2", "cdotu,4,b0,1,b1,2"),
    "trmm in place": (f"rocblas_dtrmm,L,U,N,N,5,4,2,{A},6,{B},7,{END}", "dtrmm,L,U,N,N,5,4,2,b0,6,b1,7,b1,7"),
    "trmm_outofplace": (
        f"rocblas_dtrmm_outofplace,L,U,N,N,5,4,2,{A},6,{B},7,{C},8,{END}", "dtrmm,L,U,N,N,5,4,2,b0,6,b1,7,b2,8"),
    "batched first": (
        f"rocblas_batched_strsm,L,U,N,N,5,4,2,{A},6,{B},7,9,{END}", "strsm_batched,L,U,N,N,5,4,2,b0,6,b1,7,9"),
    "no prefix": (f"sscal_batched,4,2,{A},1,9,{END}", "sscal_batched,4,2,b0,1,9"),
    "another order": (
        f"nrm2_batched_ex,4,{A},f32_c,1,f32_r,9,f32_r,{END}", "nrm2_batched_ex,4,b0,f32_c,1,9,f32_r,f32_r"),
    "no alpha": (
        f"rocblas_axpy_ex,4,f32_r,{A},f32_r,1,{B},f32_r,2,f32_r,{END}",
        "axpy_ex,4,?,f32_r,b0,f32_r,1,b1,f32_r,2,f32_r"),
    "incx twice": (
        f"rocblas_stpmv_strided_batched,U,N,N,4,{A},{B},2,10,2,20,9,{END}",
        "stpmv_strided_batched,U,N,N,4,b0,10,b1,2,20,9"),
    "a strided rot under the plain name": (
        f"rocblas_drot,4,{A},1,10,{B},2,20,{C},{C},9,{END}", "drot_strided_batched,4,b0,1,10,b1,2,20,?,?,9"),
    "a stray zero, and the batch only in the bench line": (
        f"rocblas_sspr_batched,U,4,2,0,{A},1,{B},{END}\n"
        "./rocblas-bench -f spr_batched -r f32_r --uplo U -n 4 --alpha 2 --incx 1 --batch_count 9 ",
        "sspr_batched,U,4,2,b0,1,b1,9"),
    "two trace lines": (
        f"rocblas_cher_batched,U,4,2,0,{A},1,{B},6,{END}\n"
        "./rocblas-bench -f her_batched -r f32_c --uplo U -n 4 --alpha 2 --incx 1 --lda 6 --batch_count 9 \n"
        f"rocblas_cher_batched,U,4,2,{A},1,{B},6,9,{END}",
        "cher_batched,U,4,2,?,1,?,6,9"),
    "dotc's twin says dot": (
        f"rocblas_zdotc,4,{A},1,{B},2,{END}\n./rocblas-bench -f dot -r f64_c -n 4 --incx 1 --incy 2 ",
        "zdotc,4,b0,1,b1,2"),
    "axpy's twin has incx for incy": (
        f"rocblas_saxpy,4,2,{A},1,{B},3\n./rocblas-bench -f axpy -r f32_r -n 4 --alpha 2 --incx 1 --incy 1",
        "saxpy,4,2,b0,1,b1,3"),
    "no space before -f": (
        "./rocblas-bench-f rot --a_type f32_c --b_type f32_r --c_type f32_r -n 4 --incx 1 --incy 2 ",
        "csrot,4,?,1,?,2,?,?"),
    "a macro's name for the program's": (
        "ROCBLAS_API_BENCH -f gemmt -r f32_r --uplo U --transposeA N --transposeB T -n 4 -k 3 --alpha 1 --lda 6"
        " --ldb 7 --beta 0 --ldc 8 ",
        "sgemmt,U,N,T,4,3,1,?,6,?,7,0,?,8"),
    "--alpha twice": (
        "./rocblas-bench -f trmm -r s --side L --uplo U --transposeA N --diag N -m 5 -n 4 --alpha --alpha 2 --lda 6"
        " --ldb 7",
        "strmm,L,U,N,N,5,4,2,?,6,?,7,?,7"),
    "-m for n": (
        "./rocblas-bench -f trsv -r d --uplo U --transposeA N --diag N -m 4 --lda 6 --incx 2", "dtrsv,U,N,N,4,?,6,?,2"),
    "flags without dashes": (
        "./rocblas-bench -f copy_batched -r s -n 4 --incx 1 --incy 2 batch_count 9", "scopy_batched,4,?,1,?,2,9"),
    "ex3 and a bare --ldc": (
        f"./rocblas-bench -f gemm_batched_ex3 {EX_FLAGS} --c_type s --ldc --d_type s --ldd 8 --batch_count 9"
        " --compute_type s --algo 0 --solution_index 0 --flags 0",
        "gemm_batched_ex,N,T,5,4,3,1,?,f16_r,6,?,f16_r,7,0,?,f32_r,?,?,f32_r,8,9,f32_r,0,0,0"),
    "profile keys with dashes": (
        '- { rocblas_function: "rocblas_sdgmm_batched", side: \'L\', M: 5, N: 4, lda: 6, incx: 1, ldc: 8,'
        " --batch_count: 9, call_count: 1 }",
        "sdgmm_batched,L,5,4,?,6,?,1,?,8,9"),
    "M for N in a profile": (
        "- { rocblas_function: rocblas_strmv_batched, uplo: U, transA: N, diag: N, M: 4, lda: 6, incx: 1, batch: 9 }",
        "strmv_batched,U,N,N,4,?,6,?,1,9"),
    "an error's text": (
        'rocBLAS error: No Tensile solution found for { a_type: "f16_r", b_type: "f16_r", c_type: "f32_r",'
        " d_type: \"f32_r\", compute_type: \"f32_r\", transA: 'N', transB: 'T', M: 5, N: 4, K: 3, alpha: 1,"
        " row_stride_a: 1, col_stride_a: 6, col_stride_b: 7, col_stride_c: 8, col_stride_d: 8, beta: 0 }",
        GEMM_EX.format(*"????")),
}
# fmt: on


@pytest.mark.parametrize(("log", "expected"), CASES.values(), ids=CASES)
def test_it_is_read_as_the_call_that_was_made(records, log, expected):
    assert [trace_line(record.call) for record in records(log + "\n")] == [f"blastrace_{expected},{END}"]


def test_the_oldest_logs_have_no_final_newline(records):
    assert len(records(f"\nrocblas_sasum,4,{A},1" * 3)) == 3


def test_a_routine_that_we_lack_counts_once(read):
    entries = read(
        f"rocblas_geam_ex,N,N,1,2,3,{END}\n./rocblas-bench -f geam_ex -m 1 --geam_ex_op 0 \n"
        f"rocblas_strtri,U,N,4,{A},4,{B},4,{END}\n"
    )
    expected = [(UnknownCall, "geam_ex"), (Auxiliary, "geam_ex"), (UnknownCall, "strtri")]
    assert [(type(entry), entry.name) for entry in entries] == expected


def test_handle_and_internal_lines_are_no_calls(read):
    entries = read(
        f"rocblas_create_handle\nrocblas_set_atomics_mode,atomics_allowed,{END}\n"
        f"rocblas_internal,rocblas_gemm_tensile_backend,N,N,1,1,1,1,{A},1,{B},1,0,{C},1,{C},1,{END}\n"
        f"./rocblas-bench -f gemm_ex {EX_FLAGS} # source=tensile fallback_from=none parent_api=rocblas_sgemm\n"
        "blastrace_internal,launch,kernel=axpy,size=64\n",
        text=True,
    )
    assert [type(entry) for entry in entries] == [Auxiliary] * 5


def test_a_half_alpha_of_15360_is_kept_with_a_warning(records):
    (record,) = records("./rocblas-bench -f axpy -r h -n 4 --alpha 15360 --incx 1 --incy 1\n")
    assert record.call.args["alpha"] == 15360
    assert "meant 1.0" in record.notes[0]
