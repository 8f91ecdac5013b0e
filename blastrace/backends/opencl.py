"""Our own kernels."""

import time
from collections.abc import Callable

import pyopencl as cl

from blastrace.blas.invocation import library_of, seconds_of
from blastrace.kernels.runtime.engine import Engine, Note
from blastrace.operands import Memory
from blastrace.routines import Call


class DeviceJob:
    """Holds a copy of the memory on the device. `enqueue` starts one run, and returns its events if it has all."""

    def __init__(self, engine: Engine, call: Call, memory: Memory) -> None:
        self._engine, self._name, self._memory = engine, call.name, memory
        self.enqueue: Callable[[], list[cl.Event]] = list
        self.buffers = [engine.allocate(memory[i].size, f"an operand of {call.name}") for i in range(len(memory))]
        self._guarded(lambda: [cl.enqueue_copy(engine.queue, self.buffers[i], data) for i, data in memory.items()])

    def run(self, times: int = 1) -> float:
        start = time.perf_counter()
        for _ in range(times):
            events = self.enqueue()
        self._guarded(self._engine.queue.finish)
        elapsed = (time.perf_counter() - start) / times
        # A lone run may be the first, in which the runtime finishes compiling; the device's own clock leaves that out.
        return (seconds_of(events) or elapsed) if times == 1 else elapsed

    def fetch(self) -> None:
        self._guarded(
            lambda: [cl.enqueue_copy(self._engine.queue, data, self.buffers[i]) for i, data in self._memory.items()]
        )

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except cl.Error as error:
            raise self._engine.failure(self._name, error, sum(data.size for data in self._memory.values())) from None


class OpenCL:
    def __init__(self, engine: Engine, note: Note | None = None) -> None:
        self.engine, self._note = engine, note
        self.library = library_of(engine)

    def load(self, call: Call, memory: Memory) -> DeviceJob:
        recipe = self.engine.prepare(call, self._note)
        job = DeviceJob(self.engine, call, memory)
        buffers = job.buffers
        job.enqueue = lambda: self.engine.run(recipe, buffers, call.args, [], self._note)
        return job
