"""Device arrays of every allocator, and arrays that belong to other queues."""

import numpy as np
import pyopencl as cl
import pyopencl.tools
import pytest
from pyopencl.array import to_device
from support import calls_in

import blastrace
from blastrace import blas

ALLOCATORS = {
    "pool": lambda queue: cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue)),
    "svm": lambda queue: cl.tools.SVMAllocator(queue.context, queue=queue),
    "svm pool": lambda queue: cl.tools.SVMPool(cl.tools.SVMAllocator(queue.context, queue=queue)),
}


@pytest.mark.parametrize("kind", ALLOCATORS)
def test_any_allocator_works_and_is_captured(handle, kind, tmp_path):
    if "svm" in kind and not cl.characterize.has_coarse_grain_buffer_svm(handle.queue.device):
        pytest.skip("the device has no shared virtual memory")
    host, allocator = np.arange(16, dtype=np.float32).reshape(4, 4), ALLOCATORS[kind](handle.queue)
    a, b, two = (to_device(handle.queue, each, allocator=allocator) for each in (host, host, host[0, 2:3]))
    with blastrace.tracing("capture", capture_path=tmp_path / "capture"):
        blas.axpy(handle, 4, two, a[1], 1, b[:, 2], 4)
        assert blastrace.matmul(a, a, out=a) is a
    expected = host.copy()
    expected[:, 2] += 2 * host[1]
    assert (b.get() == expected).all()
    assert (a.get() == host @ host).all()
    captured = [record.outputs() for record in calls_in(tmp_path / "capture")]
    assert captured[0]["y"].tolist() == [expected[:, 2].tolist()]


@pytest.mark.parametrize(
    "action",
    [lambda h, x: blas.scal(h, 4, 2, x, 1), lambda h, x: blastrace.matmul(x[None], x[:, None], x[:1, None], handle=h)],
    ids=["BLAS function", "array function"],
)
def test_both_queues_are_flushed_when_one_waits_for_the_other(handle, monkeypatch, action):
    other = cl.CommandQueue(handle.queue.context)
    x = to_device(other, np.ones(4, np.float32), async_=True)
    flushed = []
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda queue: flushed.append((queue, [*x.events])))
    action(handle, x)
    assert flushed[0][0] == other
    assert flushed[-1] == (handle.queue, x.events)
