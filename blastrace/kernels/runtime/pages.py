"""Huge pages for a CPU device's buffers. NumPy asks for them and PoCL does not, and they speed streaming up."""

import ctypes
import mmap
from typing import Any

import numpy as np
import pyopencl as cl

_SMALLEST = 4 << 20  # as in NumPy


def ask_for_huge_pages(buffer: cl.Buffer, device: cl.Device) -> None:
    """Only advice, which changes no contents. Mapping a CPU's buffer shows where its memory lies."""
    if buffer.size < _SMALLEST or not device.type & cl.device_type.CPU or not hasattr(mmap, "MADV_HUGEPAGE"):
        return
    queue = cl.CommandQueue(buffer.context, device)  # its own, so as to wait for no other work
    memory: Any = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, (buffer.size,), np.dtype(np.uint8))[0]
    skipped = -memory.ctypes.data % mmap.PAGESIZE
    start, length = ctypes.c_void_p(memory.ctypes.data + skipped), ctypes.c_size_t(buffer.size - skipped)
    ctypes.CDLL(None).madvise(start, length, mmap.MADV_HUGEPAGE)
    memory.base.release(queue).wait()
