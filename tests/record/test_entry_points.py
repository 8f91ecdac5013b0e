"""The entry points beyond Netlib's, and the ways of reaching any of them."""

import json
from pathlib import Path

import pytest
from conformance import BLAS
from support import OPENBLAS, cli

from blastrace.formats import Novelty, Record, read_log

PREAMBLE = """
    import ctypes, ml_dtypes, numpy as np

    draw = np.random.default_rng(0)
    real = ctypes.c_float

    def call(function, *args):
        function(*(arg.ctypes if isinstance(arg, np.ndarray) else arg for arg in args))

    def data(dtype=np.float32):
        return draw.uniform(1, 2, 200).astype(dtype)

    def ints(*values):
        return np.array(values, np.int32)
"""
EXTENSIONS = """
    blas = ctypes.CDLL("{library}")
    for layout in (101, 102):
        for name, dtype in [("gemm_bf16bf16f32", "bfloat16"), ("sbgemm", "bfloat16"), ("gemm_f16f16f32", "f2")]:
            call(blas["cblas_" + name], layout, 112, 111, 2, 3, 4, real(1.5), data(dtype), 5, data(dtype), 6, real(2),
                 data(), 7)
        a, b, c = (data("bfloat16") for _ in "abc")
        call(blas.cblas_bgemm, layout, 111, 112, 2, 3, 4, 0x3FC0, a, 5, b, 6, 0x4000, c, 7)
        call(blas.cblas_sgemmtr, layout, 121, 112, 111, 3, 4, real(1.5), data(), 5, data(), 6, real(2), data(), 7)
        call(blas.cblas_sgemm_batch_strided, layout, 111, 112, 2, 3, 4, real(1.5), data(), 5, 0, data(), 6, 40,
             real(2), data(), 7, 50, 3)
        members = [[data() for _ in range(5)] for _ in "abc"]
        a, b, c = (np.array([each.ctypes.data for each in arrays]) for arrays in members)
        call(blas.cblas_sgemm_batch, layout, ints(111, 112), ints(112, 111), ints(2, 5), ints(3, 1), ints(4, 2),
             np.float32([1.5, -1]), a, ints(5, 6), b, ints(6, 7), np.float32([2, 0]), c, ints(7, 8), 2, ints(2, 3))
        print(np.round(sum(member.sum() for member in members[2])))
"""


def verified(capture):
    report = json.loads(cli("replay", capture, "--verify", "--json", "--backend", "opencl").stdout)
    assert [result["recorded"] for result in report["results"]] == ["passed"] * report["calls"], report["first_failure"]
    return report["passed"]


@pytest.fixture(scope="session")
def extensions(compiled):
    return compiled("extensions.c", "-shared", "-fPIC")


def test_batches_triangles_and_16_bit_products_are_logged_and_verify(traced, script, extensions):
    lines = traced("-o", "c.btrace", *script(PREAMBLE + EXTENSIONS.format(library=extensions)))
    assert lines[8:] == [
        "gemm_ex,T,N,2,3,4,1.5,b0,bf16_r,5,b1,bf16_r,6,2,b2,f32_r,7,b2,f32_r,7,f32_r,0,0,0",
        "gemm_ex,T,N,2,3,4,1.5,b0,bf16_r,5,b1,bf16_r,6,2,b2,f32_r,7,b2,f32_r,7,f32_r,0,0,0",
        "gemm_ex,T,N,2,3,4,1.5,b0,f16_r,5,b1,f16_r,6,2,b2,f32_r,7,b2,f32_r,7,f32_r,0,0,0",
        "gemm_ex,N,T,2,3,4,1.5,b0,bf16_r,5,b1,bf16_r,6,2,b2,bf16_r,7,b2,bf16_r,7,f32_r,0,0,0",
        "sgemmt,U,T,N,3,4,1.5,b0,5,b1,6,2,b2,7",
        "sgemm_strided_batched,N,T,2,3,4,1.5,b0,5,0,b1,6,40,2,b2,7,50,3",
        "sgemm_batched,N,T,2,3,4,1.5,b0,5,b1,6,2,b2,7,2",
        "sgemm_batched,T,N,5,1,2,-1,b0,6,b1,7,0,b2,8,3",
    ]
    assert lines[5] == "sgemm_strided_batched,T,N,3,2,4,1.5,b0,6,40,b1,5,0,2,b2,7,50,3"  # row-major
    assert verified("c.btrace") == 16


def test_our_kernels_can_stand_in_for_them(run, script, extensions):
    program = script(PREAMBLE + EXTENSIONS.format(library=extensions))
    assert run("-o", "c.btrace", "--backend", "opencl", *program).stdout == run(*program).stdout
    assert verified("c.btrace") == 16


def test_axpby_and_the_3m_product_of_openblas(traced, script):
    program = f"""
    blas = ctypes.CDLL("{OPENBLAS.with_name("libopenblas.so.0")}")
    call(blas.cblas_saxpby, 5, real(2), data(), 2, real(3), data(), -1)
    call(blas.zaxpby_, ints(5), np.array(2j), data("c16"), ints(1), np.array(0j), data("c16"), ints(3))
    call(blas.cblas_zgemm3m, 101, 113, 111, 2, 3, 4, np.array(2j), data("c16") * 1j, 5, data("c16"), 6, np.array(1j),
         data("c16"), 7)
    """
    assert traced("-o", "c.btrace", *script(PREAMBLE + program)) == [
        "saxpby,5,2,b0,2,3,b1,-1",
        "zaxpby,5,0+2j,b0,1,0+0j,b1,3",
        "zgemm,N,C,3,2,4,0+2j,b0,6,b1,5,0+1j,b2,7",
    ]
    assert verified("c.btrace") == 3


def test_conjugating_without_transposing_is_called_an_extension_and_not_judged(run, script):
    program = f"""
    blas, y = ctypes.CDLL("{OPENBLAS}"), np.zeros(1, complex)
    call(blas.cblas_zgemv, 102, 114, 1, 1, np.array(1 + 0j), np.array(2j), 1, np.array(3 + 0j), 1, np.array(0j), y, 1)
    assert y[0] == -6j
    """
    for backend in ([], ["--backend", "opencl"]):
        run("-o", "c.btrace", *backend, *script(PREAMBLE + program))
        assert "skipped: not judged: it asks for OpenBLAS's extension" in cli("replay", "c.btrace").stdout


@pytest.mark.parametrize("backend", [(), ("--backend", "opencl")])
def test_an_f2c_library_returns_its_doubles(run, script, compiled, backend):
    program = f"""
    sdot, x = ctypes.CDLL("{compiled("f2c_blas.c", "-shared", "-fPIC")}").sdot_, np.float32([1, 2])
    sdot.restype = ctypes.c_double
    print(sdot(ints(2).ctypes, x.ctypes, ints(1).ctypes, x.ctypes, ints(1).ctypes))
    """
    assert run("-o", "c.btrace", *backend, *script(PREAMBLE + program)).stdout == "5.0\n"
    assert verified("c.btrace") == 1


def test_a_function_that_the_loader_picks_is_seen(traced, script, extensions):
    program = f"""
    sasum = ctypes.CDLL("{extensions}").sasum_
    sasum.restype = real
    assert sasum(ints(1).ctypes, np.float32([7]).ctypes, ints(1).ctypes) == 7
    """
    assert traced(*script(PREAMBLE + program)) == ["sasum,1,b0,1"]


def test_a_golden_of_the_first_release_passes_though_more_is_seen(run, script, extensions):
    program = script(PREAMBLE + f"""
    data()[:3] @ data()[:3]
    call(ctypes.CDLL("{BLAS}/libblas.so.3").cblas_sscal, 4, real(2), data(), 1)
    call(ctypes.CDLL("{extensions}").cblas_sgemmtr, 102, 121, 111, 111, 1, 1, real(1), data(), 1, data(), 1, real(0),
         data(), 1)
    """)  # fmt: skip
    run("-o", "c.btrace", *program)
    assert [entry.novelty for entry in read_log("c.btrace") if isinstance(entry, Record)] == list(Novelty)
    Path("g.csv").write_text("blastrace_sdot,3,b0,1,b1,1,atomics_not_allowed\n")
    checked = cli("golden", "g.csv", "--", *program)
    assert (checked.returncode, "2 calls were left out" in checked.stdout) == (0, True)
    assert cli("golden", "g.csv", "--update", "--", *program).returncode == 0
    assert len(Path("g.csv").read_text().splitlines()) == 4
    assert cli("golden", "g.csv", "--", *program).stdout == "No difference in 3 calls.\n"
