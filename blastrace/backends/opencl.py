"""Our own kernels."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyopencl as cl

from blastrace.backends import Traits
from blastrace.backends.limits import COMPILER_SECONDS
from blastrace.backends.registry import Setup
from blastrace.blas.handle import new_queue
from blastrace.blas.invocation import library_of, seconds_of
from blastrace.kernels.mappings.registry import missing_kernels
from blastrace.kernels.runtime.engine import Engine, Note, Recipe
from blastrace.layers.session import Session
from blastrace.layers.settings import read_settings
from blastrace.operands import Memory
from blastrace.operands.stack import Stack
from blastrace.routines import Call


class DeviceJob:
    """Holds a copy of the memory on the device. `enqueue` starts one run, and returns its events if it has all."""

    def __init__(self, engine: Engine, call: Call, memory: Memory) -> None:
        self._engine, self._name, self._memory = engine, call.name, memory
        self.enqueue: Callable[[], list[cl.Event]] = list
        self.buffers = [engine.allocate(memory[i].size, f"an operand of {call.name}") for i in range(len(memory))]
        with self._our_errors():
            for number, data in memory.items():
                cl.enqueue_copy(engine.queue, self.buffers[number], data)

    def run(self, times: int = 1) -> float:
        start = time.perf_counter()
        for _ in range(times):
            events = self.enqueue()
        self.wait()
        elapsed = (time.perf_counter() - start) / times
        # A lone run may be the first, in which the runtime finishes compiling; the device's own clock leaves that out.
        return (seconds_of(events) or elapsed) if times == 1 else elapsed

    def wait(self) -> None:
        with self._our_errors():
            self._engine.queue.finish()

    def fetch(self) -> None:
        with self._our_errors():
            for number, data in self._memory.items():
                cl.enqueue_copy(self._engine.queue, data, self.buffers[number])

    @contextmanager
    def _our_errors(self) -> Iterator[None]:
        try:
            yield
        except cl.Error as error:
            raise self._engine.failure(self._name, error, sum(data.size for data in self._memory.values())) from None


class _StackJob(DeviceJob):
    """A call's buffers are its rows of the stack's, so it runs with the launches that it would have alone."""

    def __init__(self, engine: Engine, stack: Stack, recipe: Recipe) -> None:
        super().__init__(engine, stack.call, stack.memory)
        self._stack, self._recipe = stack, recipe
        self._events: dict[int, list[cl.Event]] = {}
        self._rows = []
        with self._our_errors():
            for number, buffer in enumerate(self.buffers):
                size = stack.memory[number].shape[1]
                self._rows.append([buffer.get_sub_region(row * size, size) for row in range(len(stack.seconds))])

    def start(self, row: int) -> None:
        scalars = {name: values[row] for name, values in self._stack.scalars.items()}
        self._events[row] = self._engine.run(self._recipe, [rows[row] for rows in self._rows], scalars, [])

    def fetch(self) -> None:
        super().fetch()
        for row, events in self._events.items():
            self._stack.seconds[row] = seconds_of(events) or 0


class OpenCL:
    def __init__(self, engine: Engine, note: Note | None = None) -> None:
        self.engine, self._note = engine, note
        self.library = library_of(engine)
        alignment = engine.queue.device.mem_base_addr_align // 8
        self.traits = Traits(COMPILER_SECONDS, multiplies_unread=False, stack_alignment=alignment)

    def lacks(self, call: Call) -> str | None:
        return missing_kernels(self.engine.device, call)

    def load(self, call: Call, memory: Memory) -> DeviceJob:
        recipe = self.engine.prepare(call, self._note)
        job = DeviceJob(self.engine, call, memory)
        buffers = job.buffers
        job.enqueue = lambda: self.engine.run(recipe, buffers, call.args, [], self._note)
        return job

    def load_stack(self, stack: Stack) -> _StackJob:
        return _StackJob(self.engine, stack, self.engine.prepare(stack.call))


def open_backend(setup: Setup) -> OpenCL:
    note = Session(read_settings({}, layers="internal")).note if setup.internal else None
    return OpenCL(Engine(new_queue(setup.device)), note)
