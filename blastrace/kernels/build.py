"""Builds programs on first use, once for each context."""

import threading
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from weakref import WeakValueDictionary

import numpy as np
import pyopencl as cl

from blastrace.kernels import ptx
from blastrace.kernels.plan import Program
from blastrace.routines.errors import DeviceError

_BYTES = np.dtype("V1")


class BuildError(DeviceError):
    """The OpenCL compiler refused a program."""


def source_of(program: Program) -> str:
    macros = "".join(f"#define {name} {value}\n" for name, value in program.defines)
    folder = files(__package__) / "cl"
    return macros + "".join(
        f'#line 1 "{name}"\n{(folder / name).read_text()}' for name in ("common.cl", *program.files)
    )


class Library:
    """The kernels built for one device in one context. It lives as long as an engine uses it."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self.context, self.device = context, device
        self.lock = threading.RLock()  # a cl.Kernel holds its arguments, so threads must take turns
        self._programs: dict[Program, cl.Program | str] = {}
        self._kernels: dict[tuple[Program, str], cl.Kernel] = {}

    def kernel(
        self, program: Program, name: str, pointers: Sequence[bool], built: Callable[[Program], None]
    ) -> cl.Kernel:
        """The kernel, set up to take buffers where `pointers` says so and raw bytes elsewhere."""
        if (program, name) not in self._kernels:
            if program not in self._programs:
                built(program)
                self._programs[program] = self._build(program)
            binary = self._programs[program]
            if isinstance(binary, str):
                raise BuildError(f"building {', '.join(program.files)} for {self.device.name} failed: {binary}")
            kernel = cl.Kernel(binary, name)
            kernel.set_scalar_arg_dtypes([None if pointer else _BYTES for pointer in pointers])
            self._kernels[program, name] = kernel
        return self._kernels[program, name]

    def _build(self, program: Program) -> cl.Program | str:
        """The program, or the compiler's log, which is kept so that a failed build is not tried again."""
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                source = source_of(program)
                built = cl.Program(self.context, source)
                built.build(["-cl-std=CL1.2", "-w"], devices=[self.device])  # PoCL counts warnings on stderr
                return ptx.rebuilt(built, self.context, self.device) if ptx.MARK in source else built
        except cl.Error as error:
            return str(error)


_libraries: WeakValueDictionary[tuple[int, int], Library] = WeakValueDictionary()


def library_for(queue: cl.CommandQueue) -> Library:
    # A library keeps its context alive, so the address cannot be reused while it is listed.
    return _libraries.setdefault((queue.context.int_ptr, queue.device.int_ptr), Library(queue.context, queue.device))
