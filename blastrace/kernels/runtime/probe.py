"""Proves that a device can run a kernel. It runs as a process of its own, because a broken runtime may abort."""

import sys

import numpy as np
import pyopencl as cl

_SOURCE = "__kernel void square(__global int *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }"


def main(platform: int, device: int) -> str | None:
    """What went wrong, if anything."""
    context = cl.Context([cl.get_platforms()[platform].get_devices()[device]])
    queue = cl.CommandQueue(context)
    values = np.arange(16, dtype=np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    try:
        cl.Kernel(cl.Program(context, _SOURCE).build(), "square")(queue, values.shape, None, buffer)
    except cl.Error as error:
        return next((line for line in str(error).splitlines() if "error:" in line), str(error).splitlines()[0])
    squares = np.empty_like(values)
    cl.enqueue_copy(queue, squares, buffer)
    return None if (squares == values**2).all() else "a test kernel gave wrong values"


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
