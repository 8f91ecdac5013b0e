"""oneDNN's verbose log. The expected calls are worked out by hand: row-major C = A B is column-major C' = B' A'."""

import pytest
from support import summarize

from blastrace.formats import BadLine
from blastrace.report import text
from blastrace.routines import Terms


def line(primitive, tags, problem, attributes="", direction="undef", types="f32 f32 f32"):
    """In the spelling of version 3. A tag may be followed by a colon and strides."""
    named = zip(("src", "wei", "dst", "bia"), [*types.split(), "f32"], tags.split(), strict=False)
    memory = " ".join(f"{name}:{type}::blocked:{tag}{'' if ':' in tag else ':'}:f0" for name, type, tag in named)
    return f"onednn_verbose,v1,primitive,exec,cpu,{primitive},jit,{direction},{memory},{attributes},,{problem},0.25"


PRODUCTS = [
    (line("matmul", "ab ab ab", "5x3:3x4"), "sgemm N N 4 5 3 1 4 3 0 4"),
    (line("matmul", "ba ab ab", "5x3:3x4:5x4"), "sgemm N T 4 5 3 1 4 5 0 4"),
    (line("matmul", "ab ba ba", "5x3:3x4"), "sgemm T N 5 4 3 1 3 3 0 5"),
    (line("matmul", "ab:9x1 ba:1x7 ab", "5x3:3x4"), "sgemm T N 4 5 3 1 7 9 0 4"),
    (line("matmul", "ba ab ab", "1x3:3x4"), "sgemm N T 4 1 3 1 4 1 0 4"),
    (line("matmul", "ab BA16a64b ab", "5x3:3x4"), "sgemm T N 4 5 3 1 3 3 0 4"),
    (line("matmul", "abc abc abc", "1x5x3:1x3x4"), "sgemm N N 4 5 3 1 4 3 0 4"),
    (line("matmul", "abc abc abc", "2x5x3:1x3x4"), "sgemm_strided_batched N N 4 5 3 1 4 0 3 15 0 4 20 2"),
    (line("matmul", "bac abc abc", "2x5x3:2x3x4"), "sgemm_strided_batched N N 4 5 3 1 4 12 6 3 0 4 20 2"),
    (line("matmul", "abcd abdc abcd", "2x6x5x3:2x6x3x4"), "sgemm_strided_batched T N 4 5 3 1 3 12 3 15 0 4 20 12"),
    (line("matmul", "ab ab ab", "m5n4k3", "attr-post-ops:sum:2"), "sgemm N N 4 5 3 1 4 3 2 4"),
    (line("inner_product", "ab ab ab", "mb5ic3oc4", direction="forward_inference"), "sgemm T N 4 5 3 1 3 3 0 4"),
    (line("inner_product", "abcd bcda ab", "mb5ic3ih2iw2oc4"), "sgemm N N 4 5 12 1 4 12 0 4"),
    (line("inner_product", "ab ab ab", "mb5ic3oc4", direction="backward_data"), "sgemm N N 3 5 4 1 3 4 0 3"),
    (line("inner_product", "ab ab ab", "mb5ic3oc4", direction="backward_weights"), "sgemm N T 3 4 5 1 3 4 0 3"),
    (
        "dnnl_verbose,1700000000123.5,exec,cpu,gemm_api,,undef,src_f32::blocked:ba:f0 wei_f32::blocked:ab:f0 "
        "dst_f32::blocked:ab:f0,lda:9 attr-oscale:common:3 attr-post-ops:sum:0.5 ,,5x3:3x4,0.25",
        "sgemm N T 4 5 3 3 4 9 0.5 ?",
    ),
]


@pytest.mark.parametrize(("log", "call"), PRODUCTS, ids=range(len(PRODUCTS)))
def test_a_product_is_read_as_its_column_major_call(spelled, records, log, call):
    assert spelled(log) == spelled(log.replace(",", ";").replace("0.25", "0,25")) == [call]
    assert records(log)[0].seconds == pytest.approx(250e-6)


@pytest.mark.parametrize(
    ("tags", "attributes", "terms"),
    [
        ("ab ab ab ab", "attr-fpmath:bf16:true attr-post-ops:eltwise_relu", Terms("bf16", epilogue="bias+relu")),
        ("ab ab ab", "attr-post-ops:eltwise_relu:0.1+sum", Terms(epilogue="relu:0.1+sum")),
        ("ab ab ab", "post_ops:'sum;eltwise_gelu_tanh;';", Terms(epilogue="gelu")),
        ("ab ab ab", "attr-scales:src0:0:f32+wei:2:f32 attr-acc-mode:f16", Terms(sums="f16", scales="a:vector+b")),
    ],
)
def test_attributes_are_the_call_s_terms(records, tags, attributes, terms):
    (record,) = records(line("matmul", tags, "5x3:3x4", attributes))
    assert record.call.mode.terms == terms._replace(algorithm="jit")


def test_each_matrix_keeps_its_type(records):
    (record,) = records(line("matmul", "ab ab ab", "5x3:3x4", types="u8 s8 s32"))
    assert record.call.precision.types == ("i8_r", "u8_r", "i32_r", "i32_r", "i32_r")


def test_other_primitives_are_counted_and_creation_is_not(read):
    matmul = line("matmul", "ab ab ab", "640x15360:15360x4")
    lines = ["onednn_verbose,v1,info,oneDNN v3.7.0", matmul.replace("exec", "create:cache_miss"), matmul]
    lines += [line("reorder", "ab ba", "5x3")] * 2 + [line("matmul", "ab ab ab", "*x3:3x4")]
    found = text.as_json(summarize(read("\n".join(lines) + "\n", operands=False)))
    assert (found["calls"], found["others"], found["flops"]) == (2, {"oneDNN reorder": 2}, 2 * 640 * 15360 * 4)
    assert found["seconds"] == pytest.approx(1e-3)


@pytest.mark.parametrize("problem", ["5x3:4x4", "5x3", "five"])
def test_sizes_that_make_no_product_are_a_bad_line(read, problem):
    assert [type(entry) for entry in read(line("matmul", "ab ab ab", problem))] == [BadLine]
