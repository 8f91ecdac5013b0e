"""Tries what the kernels rely on. It runs as a process of its own, because a broken runtime may abort.

It prints after how many turns the device ends a work-item's loops, or 0 if it lets them run.
"""

import struct
import sys

import numpy as np
import pyopencl as cl

WRONG_VALUES = "a test kernel gave wrong values"
_LONG_LOOP, _SHORTEST_LOOP = 2**20, 65_000  # the plans for a device with a limit count on the latter
_LARGE = 2**40
_SOURCE = """
typedef struct { long large; int turns; float step; } Given;

__kernel void probe(Given given, __global const half *halves, __global const int *missing, __global float *found) {
  __local float shared[64];
  int item = get_global_id(0), items = get_local_size(0);
  shared[item] = vload_half(item, halves);
  barrier(CLK_LOCAL_MEM_FENCE);
  found[4 * item] = shared[items - 1 - item];
  found[4 * item + 1] = (given.large * item) >> 38;
  found[4 * item + 2] = missing ? 0 : 1;
  float turns = 0;
  for (int turn = 0; item == 0 && turn < given.turns; turn++) turns += given.step;
  found[4 * item + 3] = turns;
}
"""


def found_on(device: cl.Device) -> np.ndarray:
    """A row for each item of one work-group."""
    context = cl.Context([device])
    queue, items = cl.CommandQueue(context), min(device.max_work_group_size, device.max_work_item_sizes[0], 64)
    found, flags = np.zeros((items, 4), np.float32), cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    halves, results = (cl.Buffer(context, flags, hostbuf=host) for host in (np.arange(items, dtype=np.float16), found))
    kernel = cl.Kernel(cl.Program(context, _SOURCE).build(), "probe")
    kernel(queue, (items,), (items,), struct.pack("qif", _LARGE, _LONG_LOOP, 1), halves, None, results)
    cl.enqueue_copy(queue, found, results)
    return found


def main(platform: int, device: int) -> str | None:
    """What went wrong, if anything."""
    try:
        mirrored, shifted, were_null, turns = found_on(cl.get_platforms()[platform].get_devices()[device]).T
    except cl.Error as error:
        return next((line for line in str(error).splitlines() if "error:" in line), str(error).splitlines()[0])
    items = np.arange(len(turns))
    held = {
        "half storage and local memory": (mirrored == items[::-1]).all(),
        "64-bit integers in a struct": (shifted == 4 * items).all(),
        "a null argument": were_null.all(),
        f"a loop of {_SHORTEST_LOOP:,} turns": _SHORTEST_LOOP <= turns[0] <= _LONG_LOOP,
    }
    if not all(held.values()):
        return f"{WRONG_VALUES} for {'; '.join(what for what, right in held.items() if not right)}"
    print("loop limit:", int(turns[0]) if turns[0] < _LONG_LOOP else 0)
    return None


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
