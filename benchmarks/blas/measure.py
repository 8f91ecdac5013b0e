"""Runs one call on several libraries: on the same data, checked, warm, and in turns."""

import time
from collections.abc import Mapping
from statistics import median

import numpy as np

from blastrace.backends import Backend, Job
from blastrace.operands import Array, Memory, snapshot
from blastrace.operands.memory import aligned_bytes, compacted
from blastrace.routines import Call, Ref, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import DeviceError, UnsupportedError
from blastrace.routines.types import TYPES, is_complex, is_integer, real_of
from blastrace.verify import judge

OURS, PEER, CLBLAST = "blastrace", "peer", "CLBlast"
ROUNDS, FEWEST_ROUNDS = 7, {OURS: 3, PEER: 3, CLBLAST: 1}
BURST_SECONDS = 0.01  # a round repeats a quick call for about this long, then waits once
ENOUGH_SECONDS = 0.4  # a library that has been timed for this long sits out any rounds beyond its fewest
COMPARED = 1 << 22  # elements of an output, evenly spread

_pools: dict[tuple[str, int], Array] = {}


def measure(entrants: Mapping[str, tuple[Backend, Call]]) -> dict[str, float | str]:
    """For each library that has the call, its median seconds, or what was wrong with its result."""
    jobs, results, faults, held = {}, {}, {}, []
    for name in sorted(entrants, key=lambda name: name != PEER):
        backend, logged = entrants[name]
        call, memory = operands(logged)
        try:
            jobs[name], results[name] = first_run(backend, call, memory)
        except UnsupportedError:
            continue
        except DeviceError as error:
            faults[name] = str(error)
            continue
        held.append(memory)  # a library on the host works on it in place
        if name != PEER:
            has_peer = PEER in results and entrants[PEER][1] is logged
            faults[name] = (
                disagreement(call, results[name], results[PEER]) if has_peer else verdict(logged, results[name])
            )
    seconds = medians({name: job for name, job in jobs.items() if not faults.get(name)})
    return seconds | {name: fault for name, fault in faults.items() if fault}


def first_run(backend: Backend, call: Call, memory: Memory) -> tuple[Job, dict[int, Array]]:
    """The job, warm, and the buffers that it wrote."""
    loaded = dict(memory)
    job = backend.load(call, loaded)
    job.run()
    for number in loaded.keys() - written(call):
        del loaded[number]  # so that inputs are not fetched
    job.fetch()
    return job, {number: data.copy() for number, data in loaded.items()}


def medians(jobs: Mapping[str, Job]) -> dict[str, float]:
    def timed(job: Job, times: int) -> float:
        start = time.perf_counter()
        job.run(times)
        return (time.perf_counter() - start) / times

    samples = {name: [timed(job, 1)] for name, job in jobs.items()}
    bursts = {name: int(BURST_SECONDS / first) + 1 for name, (first,) in samples.items()}
    for name in jobs:
        if bursts[name] > 1:
            samples[name].clear()
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            done = samples[name]
            if len(done) < FEWEST_ROUNDS[name] or (len(done) < ROUNDS and sum(done) < ENOUGH_SECONDS):
                done.append(timed(job, bursts[name]))
    return {name: median(done) for name, done in samples.items()}


def operands(call: Call) -> tuple[Call, Memory]:
    """The call placed in memory that is the same every time."""
    call = call.changed(**dict.fromkeys(call.routine.operands))  # wherever a log had them
    if "d" in call.routine.operands:  # other libraries update C in place
        call = call.changed(**{name: call.args[name[:-1] + "c"] for name in ("ldd", "stride_d") if name in call.args})
        call = call.changed(c=Ref(0), d=Ref(0))
    call, sizes = compacted(call)
    memory = {}
    for name in call.routine.operands:
        number, type_name, layout = call.args[name].buffer, call.precision.of[name], call.layout(name)
        data = random_bytes(type_name, number, sizes[number])
        if number in written(call) or layout.structure == "triangular":
            data, shared = aligned_bytes(len(data)), data
            data[:] = 0 if name == "result" else shared
        if layout.structure == "triangular":  # near the identity, so that repeated solves neither grow nor vanish
            values, diagonal = data.view(DTYPES[type_name]), np.arange(layout.rows)
            values /= 4 * layout.rows
            for member in range(call.batch_count):
                values[call.member(name, member).offset + layout.position(diagonal, diagonal)] = 1
        memory[number] = data
    return call, memory


def written(call: Call) -> set[int]:
    return {call.args[name].buffer for name in call.routine.outputs}


def random_bytes(type_name: str, number: int, size: int) -> Array:
    """Values between -1 and 1, from a pool, since drawing gigabytes afresh would take longer than all the calls."""
    key = (real_of(type_name), number)
    if len(_pools.get(key, ())) < size:
        drawn = np.random.default_rng(number).uniform(-1, 1, 1_000_003) * (100 if is_integer(type_name) else 1)
        _pools[key] = aligned_bytes(size)
        _pools[key][:] = np.resize(drawn.astype(DTYPES[key[0]]).view(np.uint8), size)
    return _pools[key][:size]


def disagreement(call: Call, got: Memory, wanted: Memory) -> str | None:
    """Whether the outputs differ by more than sums of this length do when added in another order."""
    length = max(call.args[name] for name in call.routine.named(Role.SIZE))
    for name in call.routine.outputs:
        type_name, number = call.precision.of[name], call.args[name].buffer
        ours, theirs = (memory[number].view(DTYPES[type_name]) for memory in (got, wanted))
        step = len(ours) // COMPARED | 1
        ours, theirs = (each[::step].astype(complex if is_complex(type_name) else float) for each in (ours, theirs))
        allowed = 8 * length**0.5 * TYPES[call.precision.compute].roundoff + 2 * TYPES[type_name].roundoff
        difference, size = np.linalg.norm(ours - theirs), np.linalg.norm(theirs)
        if not difference <= (0 if is_integer(type_name) else allowed * size):
            return f"{name} differs from the peer's by {difference / size:.1e} of its norm"
    return None


def verdict(logged: Call, results: Memory) -> str | None:
    """Where no peer has the call, the reference judges it."""
    call, memory = operands(logged)
    mismatch = judge(call, snapshot(call, memory), snapshot(call, results, call.routine.outputs))
    return str(mismatch) if mismatch else None
