"""Builds programs on first use, once for each context."""

import threading
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from weakref import WeakValueDictionary

import numpy as np
import pyopencl as cl

from blastrace.kernels.runtime import cache, ptx
from blastrace.kernels.runtime.plan import Program
from blastrace.routines.errors import DeviceError

_BYTES = np.dtype("V1")


class BuildError(DeviceError):
    """The OpenCL compiler refused a program."""


def source_of(program: Program) -> str:
    macros = "".join(f"#define {name} {value}\n" for name, value in program.defines)
    folder = files("blastrace.kernels") / "cl"
    texts = "".join(f'#line 1 "{name}"\n{(folder / name).read_text()}' for name in ("common.cl", *program.files))
    return f"__constant int {cache.MARK} = 0;\n{macros}{texts}"


class Builder:
    """Builds and keeps the kernels of one device in one context. It lives as long as an engine uses it."""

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

    def group_limit(self, kernel: cl.Kernel) -> int:
        return kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)

    def _build(self, program: Program) -> cl.Program | str:
        """The program, or the compiler's log, which is kept so that a failed build is not tried again."""
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                source = source_of(program)
                built = cl.Program(self.context, source)
                built.build(self._options(), devices=[self.device], cache_dir=str(cache.binaries_folder()))
                return ptx.rebuilt(built, self.context, self.device) if ptx.MARK in source else built
        except cl.Error as error:
            return str(error)

    def _options(self) -> list[str]:
        options = ["-cl-std=CL1.2", "-w"]  # PoCL counts warnings on stderr
        exact = self.device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        return [*options, "-cl-fp32-correctly-rounded-divide-sqrt"] if exact else options


_builders: WeakValueDictionary[tuple[int, int], Builder] = WeakValueDictionary()


def builder_for(queue: cl.CommandQueue) -> Builder:
    # A builder keeps its context alive, so the address cannot be reused while it is listed.
    return _builders.setdefault((queue.context.int_ptr, queue.device.int_ptr), Builder(queue.context, queue.device))
