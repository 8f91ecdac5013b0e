"""Devices, builds, failures, threads, processes and queues."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support import cli, handle_with, python

import blastrace
from blastrace import Handle, blas
from blastrace.kernels.runtime import build, cache
from blastrace.kernels.runtime.device import Device, workarounds_for
from blastrace.routines.errors import DeviceError, ResourceError, SettingError, UnsupportedError

THREADS = """
import numpy as np, blastrace
from concurrent.futures import ThreadPoolExecutor
def work(n):
    x = np.ones(n, np.float32)
    with blastrace.Handle() as own:
        for handle in [own, shared] * 10:
            blastrace.blas.axpy(handle, n, 1, np.ones_like(x), 1, x, 1)
    return set(x.tolist())
shared = blastrace.Handle()
assert list(ThreadPoolExecutor(8).map(work, range(100, 108))) == [{21}] * 8
"""
FORK = """
import os, numpy as np, blastrace
x = np.ones(3, np.float32)
handle = blastrace.Handle()
blastrace.norm(x), blastrace.norm(x, handle=handle)
if os.fork() == 0:
    for action in blastrace.Handle, lambda: blastrace.norm(x), lambda: blastrace.blas.nrm2(handle, 3, x, 1):
        try:
            action()
        except blastrace.Error as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
"""
UNFINISHED = """
import atexit, gc, sys, threading, numpy as np, pyopencl as cl, pyopencl.array
atexit.register(lambda: print(last.command_execution_status == cl.command_execution_status.COMPLETE))
import blastrace
handle = blastrace.Handle()
x = cl.array.to_device(handle.queue, np.ones(9, np.float32))
gate = cl.UserEvent(handle.queue.context)
x.add_event(gate)
blastrace.blas.scal(handle, 9, 2, x, 1)
last = x.events[-1]
if sys.argv[1] == "dropped":
    del handle
    gc.collect()
opener = threading.Timer(0.5, gate.set_status, [cl.command_execution_status.COMPLETE])
opener.daemon = True
opener.start()
"""


def doubled(handle, n=5):
    x = np.arange(n, dtype=np.float32)
    blas.axpy(handle, n, 1, x.copy(), 1, x, 1)
    return (x == 2 * np.arange(n)).all()


@pytest.fixture
def fresh_queue(handle):
    """In a context for which nothing has been built."""
    return cl.CommandQueue(cl.Context([handle.queue.device]))


def internal_lines(tmp_path, action):
    with blastrace.tracing("internal", trace_path=tmp_path / "log"):
        assert action()
    return [line for line in (tmp_path / "log").read_text().splitlines() if "build" not in line]


def test_info_lists_devices_and_variables():
    run = cli("info", env={"BLASTRACE_WORKAROUNDS": "empty-kernel"})
    assert run.returncode == 0
    for text in "pyopencl", "usable: a test kernel", "workarounds: empty-kernel", "BLASTRACE_WORKAROUNDS='empty":
        assert text in run.stdout


@pytest.mark.parametrize(
    ("env", "status", "message"),
    [
        ({"POCL_DEVICES": "none"}, 3, "apt-get install pocl-opencl-icd"),
        ({"PYOPENCL_BUILD_OPTIONS": "-Dget_global_id(i)=0"}, 3, "no OpenCL device is usable"),
        ({"BLASTRACE_DEVICE": "abacus"}, 2, "BLASTRACE_DEVICE='abacus' matches no device"),
        ({"BLASTRACE_WORKAROUNDS": "luck"}, 2, "BLASTRACE_WORKAROUNDS='luck'"),
    ],
    ids=["no device", "wrong probe", "unknown device", "unknown workaround"],
)
def test_info_says_what_stops_a_handle(handle, env, status, message):
    if "POCL_DEVICES" in env and any("Portable" not in platform.name for platform in cl.get_platforms()):
        pytest.skip("only PoCL's devices can be hidden")
    run = cli("info", env=env)
    assert (run.returncode, "Versions" in run.stdout, "Traceback" in run.stderr) == (status, True, False)
    assert message in run.stderr


def test_a_programs_own_queue_is_refused_if_its_device_computes_wrongly():
    program = "import blastrace, pyopencl as cl; blastrace.Handle(cl.CommandQueue(cl.create_some_context(False)))"
    run = python("-c", program, env={"PYOPENCL_BUILD_OPTIONS": "-Dbarrier(fence)="})
    assert "is unusable: a test kernel gave wrong values for half storage and local memory" in run.stderr


def test_a_part_of_a_device_works(handle):
    if handle.queue.device.max_compute_units < 2 or not handle.queue.device.partition_max_sub_devices:
        pytest.skip("the device cannot be divided")
    part = handle.queue.device.create_sub_devices([cl.device_partition_property.EQUALLY, 1])[0]
    assert Device.of(part).compute_units == 1


def test_cache_clear_drops_what_fill_built_and_nothing_else(handle, tmp_path):
    if "Portable" not in handle.queue.device.platform.name:
        pytest.skip("this is about PoCL's cache")
    env = {"POCL_CACHE_DIR": tmp_path / "pocl", "XDG_CACHE_HOME": tmp_path}

    def compiled():
        return sorted(path.name for path in tmp_path.rglob("*.so"))

    assert cli("cache", "fill", "--routines", "sscal", env=env).returncode == 0
    assert compiled() == ["probe.so", "scal.so"]  # the probe's kernel is built as any other program's would be
    assert cli("cache", "clear", env=env).stdout == "dropped 1 compiled programs\n"
    assert compiled() == ["probe.so"]


@pytest.mark.parametrize("kept", [0, 100, 2000, -40], ids=["empty", "a stump", "cut short", "without its names"])
def test_cache_clear_drops_damaged_programs(handle, tmp_path, monkeypatch, kept):
    if "Portable" not in handle.queue.device.platform.name:
        pytest.skip("this is about PoCL's cache")
    assert doubled(handle)
    whole = next(cache.pocl_folder().glob("*/*/program.bc")).read_bytes().replace(cache.MARK.encode(), b"x" * 22)
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name, content in {"another program's": whole, "damaged": whole[:kept]}.items():
        (tmp_path / "AB" / name).mkdir(parents=True)
        (tmp_path / "AB" / name / "program.bc").write_bytes(content)
    assert cache.clear() == 1
    assert [path.name for path in (tmp_path / "AB").iterdir()] == ["another program's"]


def test_a_failed_build_is_tried_once_and_shows_the_log(fresh_queue, monkeypatch):
    tried = []
    monkeypatch.setattr(build, "source_of", lambda program: tried.append(program) or "#error out of cheese")
    with Handle(fresh_queue) as handle:
        for _ in range(2):
            with pytest.raises(DeviceError, match=r"(?s)elementwise\.cl.*out of cheese"):
                doubled(handle)
    assert len(tried) == 1


@pytest.mark.parametrize(
    ("status", "kind", "message"),
    [
        ("INVALID_KERNEL_ARGS", DeviceError, "saxpy: clEnqueueNDRangeKernel failed: INVALID_KERNEL_ARGS"),
        ("OUT_OF_RESOURCES", ResourceError, r"OUT_OF_RESOURCES.*bytes.*in one buffer"),
    ],
)
def test_a_status_is_named_and_the_handle_lives_on(handle, monkeypatch, status, kind, message):
    def refuse(*args, **kwargs):
        code = getattr(cl.status_code, status)
        raise cl.RuntimeError(cl._cl._ErrorRecord(msg="", code=code, routine="clEnqueueNDRangeKernel"))

    with monkeypatch.context() as patch:
        patch.setattr(handle._engine.builder, "kernel", lambda *args: refuse)
        patch.setattr(handle._engine.builder, "group_limit", lambda kernel: 1024)
        with pytest.raises(kind, match=message):
            doubled(handle, 7)
    assert doubled(handle)


def test_too_little_memory_gives_the_size_and_the_limit():
    with handle_with(max_allocation=1000) as handle:
        with pytest.raises(ResourceError, match=r"saxpy's operand x needs 4,000 bytes.*allows 1,000"):
            doubled(handle, 1000)
        a, x = (cl.array.zeros(handle.queue, size, np.float32) for size in (300 * 300, 300))
        with pytest.raises(ResourceError, match=r"strmv's scratch memory needs [\d,]+ bytes"):
            blas.trmv(handle, "U", "N", "N", 300, a, 300, x, 1)
        assert doubled(handle)


def test_a_kernels_own_group_limit_is_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(build.Builder, "group_limit", lambda self, kernel: 48)
    with handle_with(is_gpu=True, nvidia_capability=None) as handle:
        (launch,) = internal_lines(tmp_path, lambda: doubled(handle, 3000))
    assert "local=32x1x1" in launch


def test_fp64_on_a_device_without_it():
    with handle_with(has_fp64=False) as handle:
        with pytest.raises(UnsupportedError, match="dnrm2 needs fp64"):
            blas.nrm2(handle, 1, np.ones(1), 1)
        assert doubled(handle)


def test_the_workaround_turns_on_for_southern_islands(monkeypatch):
    assert workarounds_for("Hainan") == workarounds_for("AMD Radeon (pitcairn, LLVM 15)") == {"empty-kernel"}
    assert workarounds_for("gfx90a") == set()
    monkeypatch.setenv("BLASTRACE_WORKAROUNDS", "none")
    assert workarounds_for("Hainan") == set()
    monkeypatch.setenv("BLASTRACE_WORKAROUNDS", "none,empty-kernel")
    with pytest.raises(SettingError):
        workarounds_for("Hainan")


def test_an_empty_kernel_follows_every_launch(monkeypatch, tmp_path):
    monkeypatch.setenv("BLASTRACE_WORKAROUNDS", "empty-kernel")
    with Handle() as handle:
        lines = internal_lines(tmp_path, lambda: blastrace.norm(np.ones(90000, np.float32), handle=handle) == 300)
    assert ["empty-kernel" in line for line in lines] == [False, True, False, True]


def test_a_forked_child_gets_an_error():
    lines = python("-c", FORK).stdout.splitlines()
    assert ["spawn" in line for line in lines] == [True] * 3


def test_threads_and_processes_on_a_cold_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    processes = [subprocess.Popen([sys.executable, "-c", THREADS]) for _ in range(3)]
    assert [process.wait(300) for process in processes] == [0, 0, 0]


def test_contexts_are_used_in_turn_and_freed(handle):
    libraries = []
    for _ in range(3):
        with Handle(cl.CommandQueue(cl.Context([handle.queue.device]))) as other:
            assert doubled(other)
            assert doubled(handle)
            libraries.append(weakref.ref(other._engine.builder))
    del other
    gc.collect()
    assert [library() for library in libraries] == [None] * 3


def test_chained_calls_on_an_out_of_order_queue(handle):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue, n = cl.CommandQueue(handle.queue.context, handle.queue.device, unordered), 100_000
    x, y = (cl.array.to_device(queue, np.ones(n, np.float32)) for _ in range(2))
    sums = cl.array.to_device(queue, np.zeros(10, np.float32))
    with Handle(queue) as chained:
        for step in range(10):
            blas.axpy(chained, n, 1, x, 1, y, 1)
            blas.dot(chained, n, x, 1, y, 1, result=sums[step:])
        assert sums.get().tolist() == [n * (step + 2) for step in range(10)]


@pytest.mark.parametrize("fate_of_handle", ["kept", "dropped"])
def test_a_process_finishes_its_queued_calls_before_it_exits(fate_of_handle):
    run = python("-c", UNFINISHED, fate_of_handle)
    assert (run.returncode, run.stdout, run.stderr) == (0, "True\n", "")


def test_the_idle_queues_of_dropped_handles_are_let_go(handle):
    queue = cl.CommandQueue(handle.queue.context)
    gc.collect()
    before = sys.getrefcount(queue)
    for _ in range(20):
        Handle(queue)
        gc.collect(0)
        queue.finish()
    assert sys.getrefcount(queue) <= before + 1
