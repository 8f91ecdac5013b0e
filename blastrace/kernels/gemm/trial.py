"""Proves that a kernel in assembly language builds and gives the right product, before a call depends on it."""

from collections.abc import Callable

import numpy as np
import pyopencl as cl

from blastrace.kernels.runtime import selection
from blastrace.kernels.runtime.engine import Engine
from blastrace.kernels.runtime.plan import Plan, View
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import DeviceError
from blastrace.routines.layout import dense
from blastrace.routines.types import is_complex

# The sizes end inside a tile and go round the kernel's ring. Sums of small integers are exact in any order.
_M, _N, _K = 264, 136, 520


def fault(plan: Plan, type_name: str, multiply: Callable[[View, View, View], None]) -> str | None:
    """What goes wrong, if anything, when `multiply(a, b, d)` adds d = a b^T to this empty plan and it is run."""
    real, imaginary = np.random.default_rng(0).integers(-2, 3, (2, _M + _N, _K))
    factors = real + 1j * imaginary if is_complex(type_name) else real.astype(float)
    a, b = factors[:_M], factors[_M:]
    stored = DTYPES[type_name]
    d = np.zeros((_N, _M), DTYPES[plan.compute])
    multiply(
        View(0, type_name, dense(_M, _K, 1, _M)),
        View(1, type_name, dense(_N, _K, _K, 1)),
        View(2, plan.compute, dense(_M, _N, 1, _M)),
    )
    devices = (found.device for found in selection.candidates())
    wanted = (plan.device.name, plan.device.driver)
    device = next(each for each in devices if (each.name.strip(), each.driver_version.strip()) == wanted)
    try:
        engine = Engine(cl.CommandQueue(selection.shared_context(device)), plan.device)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        arrays = (a.T.astype(stored, order="C"), b.astype(stored), d)
        buffers = [cl.Buffer(engine.queue.context, flags, hostbuf=array.view(np.uint8)) for array in arrays]
        engine.run(engine.recipe("the probe", [plan], {}), buffers, {}, [])
        cl.enqueue_copy(engine.queue, d, buffers[2])
    except (DeviceError, cl.Error) as error:
        return str(error)
    return None if (d == np.einsum("jk,ik->ji", b, a)).all() else "a test product came out wrong"
