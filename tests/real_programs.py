"""Records other people's programs, and verifies their calls: `python tests/real_programs.py FOLDER [NAME]...`.

The programs are installed in FOLDER, from conda-forge (with `micromamba`) and PyPI. That downloads about 2 GB.
"""

import json
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from conformance import BLAS

from blastrace.formats import Record, read_log

BLASTRACE = [sys.executable, "-m", "blastrace"]

NUMPY = """
import numpy as np
a = np.sin(np.arange(2500.0)).reshape(50, 50)
print((a @ a).sum(), a[0] @ a[1], ((a + 1j) @ a).sum(), np.linalg.eigh(a)[0][0])
"""
JULIA = """
using LinearAlgebra
a = reshape(sin.(1.0:2500), 50, 50); z = a .+ im
println((sum(a * a), dot(a[:, 1], a[:, 2]), sum(z * z), dot(z[:, 1], z[:, 2]), sum(a' * a)), BLAS.get_config())
"""
R = """
a <- matrix(sin(1:2500), 50); print(sum(a %*% a)); print(coef(lm(mpg ~ wt + hp, mtcars)))
print(eigen(crossprod(a))$values[1]); print(extSoftVersion()["BLAS"])
"""
TORCH = """
import torch
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, dropout=0.0)
x = torch.randn(3, 10, 64)
torch.bmm(layer(x), x.mT).sum().backward()
print(layer.linear1.weight.grad.sum().item())
for dtype in (torch.bfloat16, torch.float16):
    q = torch.randn(2, 4, 64, 32).to(dtype)
    print(torch.nn.functional.scaled_dot_product_attention(q, q, q).float().sum().item())
"""


def output(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=SCRATCH).stdout


def from_conda(name, *packages):
    if not (FOLDER / name).exists():
        subprocess.run(["micromamba", "create", "-qy", "-c", "conda-forge", "-p", FOLDER / name, *packages], check=True)
    return FOLDER / name / "bin"


def from_pypi(name, *packages):
    if not (FOLDER / name).exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / name], check=True)
        subprocess.run([FOLDER / name / "bin/pip", "install", "-q", *packages], check=True)
    return FOLDER / name / "bin"


def captured(*program):
    for old in SCRATCH.glob("*.btrace"):
        old.unlink()
    return output(*BLASTRACE, "run", "-o", "c.btrace", "--", *program)


def records():
    return [entry for entry in read_log(SCRATCH / "c.btrace") if isinstance(entry, Record)]


def verifies(*program):
    alone = output(*program)
    assert alone, "it does not run"
    assert captured(*program) == alone, "its output changed"
    report = json.loads(output(*BLASTRACE, "replay", "--verify", "--json", "c.btrace"))
    others = [
        each for each in report["results"] if each["status"] != "passed" and "only the name" not in each["reason"]
    ]
    assert report["passed"] > 3
    assert not others, others[0]
    return f"the same output, and {report['passed']} calls verify"


def torch():
    python = from_pypi("torch", "torch==2.13.0", "numpy") / "python"
    said = verifies(python, "-c", TORCH)
    logged_by_mkl = re.findall(r"MKL_VERBOSE [A-Z_0-9]+\(", output("env", "MKL_VERBOSE=1", python, "-c", TORCH))
    assert len(logged_by_mkl) == len(records()), f"MKL_VERBOSE has {len(logged_by_mkl)} calls"
    return f"{said}, as many as MKL_VERBOSE shows"


def suite(module):
    program = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not slow", "--pyargs", module]
    alone, recorded = (text.splitlines()[-1].partition(" in ")[0] for text in (output(*program), captured(*program)))
    assert alone == recorded, f"{alone} alone, but {recorded} captured"
    assert "passed" in alone, alone
    return f"{alone}, alone and with {len(records()):,} calls captured"


def python_lines(name, package):
    captured(
        from_conda(name, package) / "python",
        Path(__file__).with_name("record") / "programs/lines.py",
        BLAS / "libblas.so.3",
    )
    assert [record.site for record in records()][:-1] == (SCRATCH / "wanted").read_text().splitlines()
    return "the sites are Python's own"


CHECKS = {
    "numpy": lambda: verifies(from_conda("np", "numpy") / "python", "-c", NUMPY),
    "julia": lambda: verifies(from_conda("julia", "julia") / "julia", "-e", JULIA),
    "r": lambda: verifies(from_conda("r", "r-base") / "Rscript", "-e", R.strip().replace("\n", "; ")),
    "torch": torch,
    **{module: partial(suite, module) for module in ("numpy.linalg", "scipy.linalg.tests.test_matfuncs")},
    **{f"py3.{minor}": partial(python_lines, f"py3.{minor}", f"python=3.{minor}") for minor in (9, 10, 12, 13, 14, 15)},
    **{
        f"py3.{minor}t": partial(python_lines, f"py3.{minor}t", f"python-freethreading=3.{minor}") for minor in (13, 14)
    },
}

if __name__ == "__main__":
    FOLDER, failures = Path(sys.argv[1]).absolute(), 0
    with tempfile.TemporaryDirectory() as scratch:
        SCRATCH = Path(scratch)
        for chosen in sys.argv[2:] or CHECKS:
            try:
                print(f"{chosen}: {CHECKS[chosen]()}", flush=True)
            except AssertionError as failure:
                failures += 1
                print(f"{chosen}: FAILED: {failure}", flush=True)
    sys.exit(failures > 0)
