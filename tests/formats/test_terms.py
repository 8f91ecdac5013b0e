"""A call holds the precision that it permits, its epilogue, its scales and its algorithm."""

import json

import pytest
from support import cli, make_call, summarize

from blastrace.compare.diff import criteria, diff
from blastrace.formats import BadLine, parse_bench, read_log, trace_line
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.formats.write.conversion import Conversion
from blastrace.report import text
from blastrace.routines import Terms


def lt(compute="COMPUTE_32F", attributes="", algorithm="algoId=7", type="R_32F"):
    matrices = " ".join(f"{name}=0X{name}00000 {name}desc=[type={type} rows=8 cols=8 ld=8]" for name in "ABCD")
    descriptors = f"computeDesc=[computeType={compute} scaleType=R_32F {attributes}] algo=[{algorithm}]"
    return f"[2025-01-01 00:00:00][cublasLt][1][Trace][cublasLtMatmul] {matrices} {descriptors} beta=0 stream=0X0\n"


def cublas(math_mode, type="CUDA_R_32F(0)", compute="CUBLAS_COMPUTE_32F(68)"):
    arguments = {"transa": "CUBLAS_OP_N(0)", "transb": "CUBLAS_OP_N(0)", "computeType": compute}
    arguments |= dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), 8) | {f"{name}type": type for name in "ABC"}
    lines = ["I! cuBLAS (v12.0) function cublasStatus_t cublasGemmEx(cublasHandle_t) called:"]
    lines += [f"i!  {name}: type=int; val={value}" for name, value in arguments.items()]
    lines += ["i! Time: 2025-01-01T00:00:00", f"i!Process=1; Thread=2; GPU=0; MathMode={math_mode}"]
    return "\n".join(lines) + "\n"


BF16 = "CUDA_R_16BF(14)"
HIPBLASLT = "hipblaslt-bench -m 8 -n 8 -k 8 -r f32_r "
ROCBLAS = "rocblas_sgemm,N,N,8,8,8,1,0x100000,8,0x200000,8,0,0x300000,8,atomics_allowed\n"
TF32_GELU = lt("COMPUTE_32F_FAST_TF32", "epilogue=EPILOGUE_GELU_BIAS", "algoId=9 tile=MATMUL_TILE_8x8")

STATED = [
    (TF32_GELU, Terms("tf32", epilogue="bias+gelu", algorithm="algoid:9+tile:8x8")),
    (lt("COMPUTE_32F_FAST_16BF", algorithm=""), Terms("bf16")),
    (lt("COMPUTE_32F_FAST_TF32", algorithm="", type="R_16BF"), Terms()),
    (lt(attributes="epilogue=EPILOGUE_DGELU_BGRAD", algorithm=""), Terms(epilogue="dgelu_bgrad")),
    (
        lt(attributes="aScalePointer=0x1 bScalePointer=0x2 bScaleMode=VEC32_UE8M0", algorithm="", type="R_8F_E4M3"),
        Terms(scales="a+b:vec32_ue8m0"),
    ),
    (
        lt(algorithm="reductionScheme=REDUCTION_SCHEME_INPLACE", type="R_16F"),
        Terms(sums="f16", algorithm="reductionscheme:inplace"),
    ),
    (cublas("CUBLAS_DEFAULT_MATH"), Terms()),
    (cublas("CUBLAS_TF32_TENSOR_OP_MATH"), Terms("tf32")),
    (cublas("CUBLAS_TF32_TENSOR_OP_MATH", "CUDA_R_64F(1)", "CUBLAS_COMPUTE_64F(70)"), Terms()),
    (cublas("CUBLAS_DEFAULT_MATH", compute="CUBLAS_COMPUTE_32F_FAST_16F(74)"), Terms("f16")),
    (cublas("CUBLAS_DEFAULT_MATH", BF16), Terms(sums="bf16")),
    (cublas("CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION", BF16), Terms()),
    (
        HIPBLASLT + "--compute_type f32_bf16_r --bias_vector --activation_type relu\n",
        Terms("bf16", epilogue="bias+relu"),
    ),
    (HIPBLASLT + "--scaleA 1 --scaleB 2 --solution_index 5\n", Terms(scales="a+b:vector", algorithm="solution:5")),
    ("hipblas-bench -f gemm_ex --compute_type_gemm c32f_fast_tf32\n", Terms("tf32")),
    ("rocblas-bench -f gemm -m 8 --math_mode 1\n", Terms("tf32")),
    ("rocblas-bench -f gemv_batched -m 8 --alpha_stride 1 --beta_stride 0\n", Terms(scales="alpha:batch")),
    ("rocblas_set_math_mode,1,atomics_allowed\n" + ROCBLAS, Terms("tf32")),
    ("rocblas_set_math_mode,1,is not supported,atomics_allowed\n" + ROCBLAS, None),
    ("0: rocblas_set_math_mode,1,atomics_allowed\n1: " + ROCBLAS, None),
]


@pytest.mark.parametrize(("log", "terms"), STATED, ids=range(len(STATED)))
def test_terms_are_read_and_survive_our_own_formats(records, log, terms):
    (record,) = records(log)
    assert record.call.mode.terms == terms
    for target in ("trace", "profile", "json"):
        (line,) = Conversion(target, "native", False).lines([record])
        assert records(line + "\n")[0].call.mode.terms == terms, line


def test_a_math_mode_holds_for_repeated_lines_until_it_is_set_again(read):
    modes = [f"rocblas_set_math_mode,{mode},atomics_allowed\n" for mode in (1, 0)]
    log = ROCBLAS * 20 + modes[0] + ROCBLAS * 30 + modes[1] + ROCBLAS * 40
    assert summarize(read(log, operands=False)).lowered == {"tf32 inputs": 30}


def test_terms_survive_a_capture(tmp_path):
    call = make_call("sgemm").on_terms(Terms("tf32", epilogue="bias", algorithm="x"))
    with (tmp_path / "one.btrace").open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), {})
        writer.start()
        writer.write_call(1, call, None, None, {})
    assert next(read_log(tmp_path / "one.btrace")).call.mode.terms == call.mode.terms


def test_a_trace_line_that_is_cut_in_its_terms_is_a_bad_one(read, records):
    line = trace_line(records(TF32_GELU)[0].call)
    for length in range(line.index("precision"), len(line)):
        assert [type(entry) for entry in read(line[:length] + "\n")] == [BadLine]


@pytest.fixture
def compare(tmp_path):
    def changes(first, second, **options):
        (tmp_path / "a").write_text(first)
        (tmp_path / "b").write_text(second)
        warnings = []
        difference = diff(tmp_path / "a", tmp_path / "b", criteria(**options), warnings.append)
        return [change.text for change in difference.changes], warnings

    return changes


def test_diff_reports_each_term_also_after_converting(compare, records):
    wanted = "precision full -> tf32, epilogue none -> bias+gelu, algorithm algoid:7 -> algoid:9+tile:8x8"
    assert compare(lt(), TF32_GELU) == ([wanted], [])
    assert compare(*(trace_line(records(log)[0].call) + "\n" for log in (lt(), TF32_GELU))) == ([wanted], [])
    assert compare(lt(), lt(algorithm="algoId=8"), ignore="algorithm") == ([], [])


def test_a_log_that_states_no_terms_equals_one_that_does_with_a_warning(compare):
    by_the_first_release = "blastrace_gemm_ex,N,N,8,8,8,?,b0,f32_r,8,b1,f32_r,8,0,b2,f32_r,8,b3,f32_r,8,f32_r,0,0,0,"
    changes, (warning,) = compare(by_the_first_release + "atomics_not_allowed\n", TF32_GELU)
    assert changes == []
    assert warning.endswith("tf32 inputs, epilogue bias+gelu")


def test_stats_counts_the_calls_that_may_run_below_their_types(read):
    summary = summarize(read(lt() + TF32_GELU * 2 + cublas("CUBLAS_DEFAULT_MATH", BF16)))
    assert text.as_json(summary)["lowered_calls"] == 3
    assert "3 of the calls were allowed to run below their types' precision: 2 with tf32" in text.full(summary, 5)


def test_replay_says_what_it_left_out():
    log = TF32_GELU + "blastrace_sscal,4,2,b0,1,atomics_not_allowed\n"
    arguments = ("replay", "-", "--verify", "--backend", "host")
    found = json.loads(cli(*arguments, "--json", input=log).stdout)
    assert [result["left_out"] for result in found["results"]] == [["epilogue bias+gelu", "the true alpha"], []]
    assert "1 passed only in part. Left out: epilogue bias+gelu (1)" in cli(*arguments, input=log).stdout


def test_bench_takes_strides_for_scalars_and_says_that_it_runs_without_them():
    bench = parse_bench(["-f", "gemv_batched", "--alpha_stride", "1", "--beta_stride", "1"])
    assert bench.messages == ("this is run without scales alpha:batch+beta:batch",)
