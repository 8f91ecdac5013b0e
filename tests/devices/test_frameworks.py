"""PyTorch, CuPy and JAX on a real GPU."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
from devices.recording import HERE, captured, line_of, real_cublas, replayed, reproduced
from support import cli

PROGRAM = HERE / "frameworks.py"
pytestmark = pytest.mark.skipif(real_cublas() is None, reason="it needs an NVIDIA GPU and cuBLAS")


def program(scenario):
    if not importlib.util.find_spec(framework := scenario.partition("_")[0]):
        pytest.skip(f"it needs {framework}")
    return sys.executable, PROGRAM, scenario


def calls_in_own_logs(command, monkeypatch):
    """cuBLAS's products appear in cuBLASLt's log under other names."""
    variables = {"CUBLAS_LOGINFO_DBG": "1", "CUBLAS_LOGDEST_DBG": "a.log", "CUBLASLT_LOG_LEVEL": "2"}
    with monkeypatch.context() as patch:
        for name, value in (variables | {"CUBLASLT_LOG_FILE": "b.log"}).items():
            patch.setenv(name, value)
        subprocess.run(command, check=True, capture_output=True)
    text = "".join(path.read_text() for path in Path().glob("?.log"))
    functions = re.findall(r"function cublasStatus_t cublas(\w+)\(", text)
    works = [name for name in functions if not name.startswith(("Set", "Get", "Create", "Destroy", "Logger"))]
    return len(works) + text.count("[cublasLtMatmul]")


@pytest.mark.parametrize(
    "scenario", ["torch_fp32", "torch_tf32", "torch_fp16", "torch_bf16", "torch_extras", "cupy_solve", "jax_product"]
)
def test_the_bits_stay_and_every_call_is_seen_and_verifies(scenario, monkeypatch):
    captured(*program(scenario))
    report = replayed("--backend", "recorded")
    print(*((each["call"], each["status"], each["weak"], each["reason"]) for each in report["results"]), sep="\n")
    assert [each for each in report["results"] if (each["recorded"], each["status"]) != ("passed", "passed")] == []
    assert report["calls"] == calls_in_own_logs(program(scenario), monkeypatch)
    assert any("tf32" in how for how in report["lowered"]) == (scenario in ("torch_tf32", "jax_product"))


def test_a_graph_still_works():
    captured(*program("torch_graph"))
    report = replayed("--backend", "host")
    assert (report["passed"], report["skipped"]) == (1, 1)
    assert {"graph", "kernels"} <= {each["kind"] for each in report["unseen"]}


def test_a_planted_wrong_result_is_found_at_its_line():
    spoiling, real = Path("libcublas_spoiling.so").absolute(), real_cublas()
    linking = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{Path(real).parent}"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", spoiling, HERE / "spoiling.c", *linking], check=True)
    run = cli("check", "-o", ".", "--", "env", f"LD_PRELOAD={spoiling}", *program("torch_product"))
    assert run.returncode == 1, run.stdout + run.stderr
    for text in ("C[2, 0]: got 1, wanted 64", line_of("# the product", PROGRAM), "Reduced to: sgemm NN m=3 n=1"):
        assert text in run.stdout
    assert [reproduced(library).returncode for library in (spoiling, real)] == [1, 0]


def test_selftest_passes_on_cublas():
    run = cli("selftest", "--backend", "cublas")
    assert run.returncode == 0, run.stdout
