"""Enqueues plans on a queue."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyopencl as cl

from blastrace.kernels.mappings.registry import plans_for
from blastrace.kernels.runtime.build import builder_for
from blastrace.kernels.runtime.device import EMPTY_KERNEL, Device
from blastrace.kernels.runtime.pages import ask_for_huge_pages
from blastrace.kernels.runtime.plan import ZEROS, Launch, Plan, Program, Scalar, Scratch, View
from blastrace.kernels.runtime.selection import refuse_forked_child
from blastrace.routines import Call
from blastrace.routines.errors import DeviceError, ResourceError
from blastrace.routines.layout import dense
from blastrace.routines.types import Number, is_complex

_PACKERS = {"f32_r": "f", "f64_r": "d", "f32_c": "2f", "f64_c": "2d", "i32_r": "i"}
_EXHAUSTED = {
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
}
_NOTHING = Program(("empty.cl",), (("COMPUTE", "F32_R"), ("IN", "F32_R"), ("OUT", "F32_R")))

Note = Callable[[str, Mapping[str, object]], None]


class DeviceScalar(NamedTuple):
    """A scalar that stays on the device, so that the call need not wait for it."""

    buffer: int
    offset: int
    type: str


class _BoundLaunch(NamedTuple):
    """A launch with all that is the same from run to run worked out."""

    launch: Launch
    kernel: cl.Kernel
    global_size: tuple[int, ...]
    group_size: tuple[int, ...]
    args: list[Any]
    buffers: list[tuple[int, int]]  # where in args each of the call's buffers goes
    scratch: list[tuple[int, int]]
    scalars: list[tuple[int, str, bool]]


class Recipe(NamedTuple):
    """Runs any call that differs from the one it was made for only in its buffers and the values of its scalars."""

    name: str
    launches: list[_BoundLaunch]
    scratch_bytes: dict[int, int]
    pack: Callable[[Number], bytes]
    tuned: Mapping[str, Mapping[str, int]]


class Engine:
    """A queue, with the kernels and scratch memory that calls on it use. Threads may share one."""

    def __init__(self, queue: cl.CommandQueue, device: Device | None = None) -> None:
        refuse_forked_child()
        self.queue = queue
        self.device = device or Device.of(queue.device)
        self.builder = builder_for(queue)
        self._in_order = not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.implied: list[cl.Event] = []  # the last launch, which the next follows unasked
        self._scratch: dict[int, cl.Buffer] = {}

    def prepare(self, call: Call, note: Note | None = None) -> Recipe:
        """Plans and builds a valid call. Its scalars matter only in whether they are DeviceScalars."""
        on_device = {name: value for name, value in call.args.items() if isinstance(value, DeviceScalar)}
        device = self.device
        try:
            while True:
                recipe = self.recipe(call.name, plans_for(device, call), on_device, note)
                limit = min(map(self._broken_group_limit, recipe.launches), default=math.inf)
                if limit >= device.max_work_group:
                    return recipe
                device = replace(device, max_work_group=int(limit))
        except cl.Error as error:
            raise self.failure(call.name, error, 0) from None

    def recipe(
        self, name: str, plans: Sequence[Plan], on_device: Mapping[str, DeviceScalar], note: Note | None = None
    ) -> Recipe:
        pack = _packer(plans[0].compute if plans else "f32_r")
        launches: list[_BoundLaunch] = []
        scratch: dict[int, int] = {}
        with self.builder.lock:
            for plan in plans:
                cells = _fetch_scalars(plan, on_device)
                launches += (self._bind(launch, pack, cells, note) for launch in plan.launches)
                for number, size in plan.scratch_bytes.items():
                    scratch[number] = max(size, scratch.get(number, 0))
        tuned = {problem: found for plan in plans for problem, found in plan.tuned.items()}
        return Recipe(name, launches, scratch, pack, tuned)

    def run(
        self,
        recipe: Recipe,
        buffers: Sequence[cl.MemoryObjectHolder | cl.SVMPointer | None],
        scalars: Mapping[str, Any],
        wait_for: list[cl.Event],
        note: Note | None = None,
    ) -> list[cl.Event]:
        """Enqueues the launches after `wait_for`, and returns their events without waiting."""
        events = []
        if note:
            for problem, parameters in recipe.tuned.items():
                note("tuned", {"problem": problem, **parameters})
        with self.builder.lock:
            try:
                if recipe.scratch_bytes:
                    self._reserve(recipe)
                for bound in recipe.launches:
                    args = bound.args.copy()
                    for slot, number in bound.buffers:
                        args[slot] = buffers[number]
                    for slot, number in bound.scratch:
                        args[slot] = self._scratch[number]
                    for slot, name, conjugated in bound.scalars:
                        args[slot] = recipe.pack(scalars[name].conjugate() if conjugated else scalars[name])
                    if note:
                        note("launch", _described(bound.launch))
                    if not self._in_order:
                        wait_for = wait_for + self.implied
                    event = bound.kernel(self.queue, bound.global_size, bound.group_size, *args, wait_for=wait_for)
                    events.append(event)
                    self.implied, wait_for = [event], []
                    if self.device.workarounds:
                        self._work_around(note)
            except cl.Error as error:
                raise self.failure(recipe.name, error, sum(recipe.scratch_bytes.values())) from None
        return events

    def allocate(self, size: int, purpose: str) -> cl.Buffer:
        limit = self.device.max_allocation
        if size > limit:
            raise ResourceError(
                f"{purpose} needs {size:,} bytes, but {self.device.name} allows {limit:,} in one buffer"
            )
        try:
            buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, max(size, 1))
            ask_for_huge_pages(buffer, self.queue.device)
            return buffer
        except cl.Error as error:
            raise self.failure(purpose, error, size) from None

    def failure(self, purpose: str, error: cl.Error, size: int) -> DeviceError:
        """Our error for OpenCL's, which names the function and the status."""
        if error.code not in _EXHAUSTED:
            return DeviceError(f"{purpose}: {error}")
        self._scratch.clear()
        device = self.device
        return ResourceError(
            f"{purpose}: {error}. It asked for {size:,} bytes of {device.name}, which has {device.global_memory:,} "
            f"in all, allows {device.max_allocation:,} in one buffer and {device.max_work_group} items in a work-group"
        )

    def _broken_group_limit(self, bound: _BoundLaunch) -> float:
        """The kernel's own limit on a work-group, which may be below the device's, if the launch exceeds it."""
        items = math.prod(bound.group_size)
        if items == 1 or self.device.nvidia_capability:  # NVIDIA says 256 of every kernel, and runs more
            return math.inf
        limit = self.builder.group_limit(bound.kernel)
        return limit if limit < items else math.inf

    def _reserve(self, recipe: Recipe) -> None:
        for number, size in recipe.scratch_bytes.items():
            if number in self._scratch and self._scratch[number].size >= size:
                continue
            if number == ZEROS.number:
                self._scratch[number] = cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(size))
            else:
                self._scratch[number] = self.allocate(size, f"{recipe.name}'s scratch memory")

    def _bind(
        self, launch: Launch, pack: Callable[[Number], bytes], cells: Mapping[Scalar, View], note: Note | None
    ) -> _BoundLaunch:
        args: list[Any] = []
        buffers, scratch, scalars = [], [], []
        for argument in launch.args:
            slot = len(args)
            match argument:
                case View(buffer=Scratch(number)):
                    scratch.append((slot, number))
                    args += [None, argument.packed()]
                case View(buffer=int(number)):
                    buffers.append((slot, number))
                    args += [None, argument.packed()]
                case Scalar() if argument in cells:
                    scratch.append((slot + 1, cells[argument].buffer.number))  # type: ignore[union-attr]
                    args += [pack(0), None]
                case Scalar(str(name), conjugated):
                    scalars.append((slot, name, conjugated))
                    args += [b"", None]
                case Scalar(int() | float() | complex() as constant):
                    args += [pack(constant), None]
                case _:
                    args.append(struct.pack("q", argument))
        kernel = self._kernel(launch.program, launch.kernel, [arg is None for arg in args], note)
        return _BoundLaunch(launch, kernel, launch.global_size, launch.group_size, args, buffers, scratch, scalars)

    def _kernel(self, program: Program, name: str, pointers: list[bool], note: Note | None) -> cl.Kernel:
        def built(program: Program) -> None:
            if note:
                note("build", {"source": "+".join(program.files), **dict(program.defines)})

        return self.builder.kernel(program, name, pointers, built)

    def _work_around(self, note: Note | None) -> None:
        if EMPTY_KERNEL in self.device.workarounds:
            if note:
                note("workaround", {"name": EMPTY_KERNEL})
            # It must have no wait list: these drivers refuse one.
            self._kernel(_NOTHING, "nothing", [], note)(self.queue, (1,), (1,))


def _packer(compute: str) -> Callable[[Number], bytes]:
    pack = struct.Struct(_PACKERS[compute]).pack
    return (lambda value: pack(value.real, value.imag)) if is_complex(compute) else pack


def _fetch_scalars(plan: Plan, on_device: Mapping[str, DeviceScalar]) -> dict[Scalar, View]:
    """Starts the plan by copying its device scalars aside as T, where no kernel's output can overwrite them."""
    launches, plan.launches = plan.launches, []
    cells = {}
    for scalar in (arg for launch in launches for arg in launch.args if isinstance(arg, Scalar)):
        if scalar.source in on_device and scalar not in cells:
            place = on_device[str(scalar.source)]
            source = View(place.buffer, place.type, dense(1, 1, 1, 1, place.offset), conjugated=scalar.conjugated)
            cells[scalar] = cell = plan.scratch(plan.compute, 1, members=1)
            program = plan.program("scalar.cl", source=source, target=cell)
            plan.launch(program, "fetch_scalar", (1,), (1,), source, cell)
    plan.launches += launches
    return cells


def _described(launch: Launch) -> dict[str, object]:
    sizes = {"global": launch.global_size, "local": launch.group_size}
    return {
        "kernel": launch.kernel,
        **{key: "x".join(map(str, size)) for key, size in sizes.items()},
        **dict(launch.program.defines),
    }
