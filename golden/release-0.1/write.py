"""Wrote this folder: `python write.py CHECKOUT`, with a checkout of the release. Its files must never change."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))

# Loaded by every Python process, to keep the writer's host name and folders out of the captures.
ANONYMOUS = """
import platform, re, msgpack
platform.node, platform.release = lambda: "example", lambda: "6.1"
pack = msgpack.packb
def anonymous(value):
    return re.sub(r"^/.*/", "", value) if isinstance(value, str) else value
msgpack.packb = lambda fields, **options: pack({key: anonymous(value) for key, value in fields.items()}, **options)
"""


def run(*command, status=0, **variables):
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
    assert done.returncode == status, (command, done.returncode)
    return done.stdout


def blastrace(*words, **options):
    return run(sys.executable, "-m", "blastrace", *words, **options)


def write_logs(folder, program, crash_status, **variables):
    Path(folder).mkdir()
    for style in ("native", "rocblas"):
        paths = {
            "BLASTRACE_LOG_TRACE_PATH": f"{folder}/trace-{style}.csv",
            "BLASTRACE_LOG_BENCH_PATH": f"{folder}/bench-{style}.txt",
            "BLASTRACE_LOG_PROFILE_PATH": f"{folder}/profile-{style}.yaml",
        }
        run(*program, BLASTRACE_LAYER="trace,bench,profile", BLASTRACE_LOG_STYLE=style, **paths, **variables)
    run(*program, BLASTRACE_LAYER="events", BLASTRACE_LOG_PATH=f"{folder}/events.jsonl", **variables)
    for name, arguments, status in (("whole", [], 0), ("crash", ["crash"], crash_status)):
        capture = {"BLASTRACE_LAYER": "capture", "BLASTRACE_CAPTURE_PATH": f"{folder}/{name}.btrace"}
        run(*program, *arguments, status=status, **capture, **variables)
    Path(folder, "converted.jsonl").write_text(blastrace("convert", "--to", "json", f"{folder}/whole.btrace"))


def write_files():
    run("cc", "programs/c_calls.c", "-o", "c_calls", LIBRARIES / "blas/libblas.so.3")
    run("cc", "programs/lapack_calls.c", "-o", "lapack_calls", LIBRARIES / "lapack/liblapack.so.3")
    run("cc", "-shared", "-fPIC", "programs/faulty.c", "-o", "libfaulty.so")
    reference = {"LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{LIBRARIES}/lapack"}
    write_logs("api", [sys.executable, "programs/api_calls.py"], 9)
    write_logs("run", [sys.executable, "-m", "blastrace", "run", "./c_calls"], 139, **reference)
    run(
        sys.executable, "programs/api_calls.py", BLASTRACE_LAYER="trace,internal", BLASTRACE_LOG_PATH="api/internal.csv"
    )
    blastrace("run", "-o", "run/wrong.btrace", "./c_calls", LD_PRELOAD="./libfaulty.so", **reference)

    blastrace("reduce", "run/wrong.btrace", "-o", "reduced-recorded")
    blastrace("reduce", "run/whole.btrace", "-o", "reduced", "--backend", "./libfaulty.so")
    for folder in ("reduced", "reduced-recorded"):
        Path(folder, "report.md").unlink()  # it describes the machine, and no program reads it

    programs = {
        "numpy_calls": [sys.executable, "programs/numpy_calls.py"],
        "api_calls": [sys.executable, "programs/api_calls.py"],
        "lapack_calls": ["./lapack_calls"],
    }
    for name, command in programs.items():
        for suffix in ("csv", "btrace"):
            blastrace("golden", f"goldens/{name}.{suffix}", "--update", "--", *command, **reference)
    blastrace("run", sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--golden-update", "programs")
    for built in ("c_calls", "lapack_calls", "libfaulty.so"):
        Path(built).unlink()
    for path in (Path("api/events.jsonl"), Path("reduced/reproduce.py")):
        path.write_text(path.read_text().replace(str(Path.cwd()), "."))


def write_readings():
    """What the release itself read in each log."""
    lines = []
    for log in sorted([*Path("api").iterdir(), *Path("run").iterdir()]):
        calls = blastrace("convert", "--to", "json", "--strict", log).splitlines()
        lines += [json.dumps({"log": str(log), "call": json.loads(call)}) + "\n" for call in calls]
    Path("readings.jsonl").write_text("".join(lines))


def write_surface(checkout):
    from blastrace.formats.bench_options import _DEFAULTS, _SWITCHES, _TYPES, FLAGS

    surface = json.loads(run(sys.executable, HERE.parents[1] / "tests/release/surface.py", "."))
    source = "".join(path.read_text() for path in checkout.glob("blastrace/**/*.py"))
    surface["variables"] = sorted(set(re.findall(r'"(BLASTRACE_[A-Z_]+)"', source)))
    values = _DEFAULTS | dict.fromkeys(_TYPES, "f32_r") | {"function": "gemm"}
    surface["bench_flags"] = [
        flag if option in _SWITCHES else f"{flag} {values.get(option, 0)}"
        for flag, option in FLAGS.items()
        if option not in ("help", "device", "composite_compute_type")  # which would keep the others from running
    ]
    Path("surface.json").write_text(json.dumps(surface, indent=1) + "\n")


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    with tempfile.TemporaryDirectory() as hooks, tempfile.TemporaryDirectory() as scratch:
        Path(hooks, "sitecustomize.py").write_text(ANONYMOUS)
        os.environ |= {"PYTHONPATH": f"{hooks}:{checkout}", "PYTHONDONTWRITEBYTECODE": "1"}
        # A capture keeps an output's earlier contents, which would be whatever the heap last held.
        os.environ["GLIBC_TUNABLES"] = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"
        shutil.copytree(HERE / "programs", Path(scratch, "programs"), ignore=shutil.ignore_patterns("golden"))
        os.chdir(scratch)
        write_files()
        write_readings()
        write_surface(checkout)
        shutil.rmtree(".hypothesis", ignore_errors=True)
        shutil.copytree(scratch, HERE, dirs_exist_ok=True)
