"""Searches for the kernel parameters that run a log's products fastest."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product
from random import Random
from statistics import median
from typing import Any, NamedTuple

from blastrace.backends import Job
from blastrace.backends.case import Case, run_case
from blastrace.backends.opencl import OpenCL
from blastrace.backends.worker import BackendLost, Worker
from blastrace.formats import Record
from blastrace.kernels.gemm import tuning
from blastrace.kernels.gemm.tuning import Parameters, Product, Question
from blastrace.kernels.mappings.registry import plans_for
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import Launch
from blastrace.operands.memory import laid_out
from blastrace.operands.seeding import seeded
from blastrace.routines import ROUTINES, Call, validate
from blastrace.routines.defaults import completed, placed
from blastrace.routines.errors import Error
from blastrace.verify.sweep import make_call

_MOST_CALLS = 200  # of a log's distinct calls, the heaviest
_SHORTEST_SEARCH = 20  # seconds; it takes several builds to get anywhere
_GAIN = 1.03  # anything less may be noise
_ROUNDS, _ROUND_SECONDS = 5, 0.02


class Tuned(NamedTuple):
    problem: str
    parameters: Parameters | None  # None if nothing gave the right answer
    gflops: float
    gain: float  # over the parameters that were in use
    tried: int
    faults: list[str]  # why candidates were rejected


class _Runner(NamedTuple):
    """A candidate that gave the right answer, ready to be timed."""

    parameters: Parameters
    job: Job
    repeats: int


def default_records(device: Device) -> list[Record]:
    """Large and medium products in fp32 and fp64, counted so that they weigh the same."""
    largest = 4096 if device.is_gpu else 1024
    return [
        Record(_gemm(Product(type_name, transposes, size, size, size, 1)), count=(largest // size) ** 3)
        for size, transposes, type_name in product((largest, largest // 4), ("NN", "NT", "TN"), ("f32_r", "f64_r"))
    ]


def products_of(device: Device, records: Iterable[Record]) -> list[tuple[Product, float]]:
    """The kinds of product that these calls come down to, each with its multiply-adds in all, the heaviest first."""
    counts: Counter[str] = Counter()
    calls: dict[str, Call] = {}
    for record in records:
        if record.call.routine.compute_bound:
            key = record.shape or record.call.shape
            calls.setdefault(key, record.call)
            counts[key] += record.count
    weights: Counter[str] = Counter()
    shapes: dict[str, Product] = {}
    for key in sorted(calls, key=lambda key: -counts[key] * calls[key].flops)[:_MOST_CALLS]:
        for question in _questions(device, calls[key]):
            shapes.setdefault(question.problem, question.product.shrunk(device))
            weights[question.problem] += counts[key] * question.product.volume
    return [(shapes[problem], weight) for problem, weight in weights.most_common() if weight]


def tune(
    worker: Worker, products: list[tuple[Product, float]], budget: float, spent: Callable[[float], None]
) -> Iterator[Tuned]:
    """Tunes the products in turn, until the budget's seconds are spent."""
    start = time.monotonic()
    for number, (shape, weight) in enumerate(products):
        left = start + budget - time.monotonic()
        if number and left <= 0:
            return
        share = left * weight / sum(weight for _, weight in products[number:])
        seconds = min(max(share, _SHORTEST_SEARCH), left)
        try:
            yield worker.ask(tune_product, shape, seconds, waiting=lambda: spent(time.monotonic() - start))
        except BackendLost as loss:
            name = f"{shape.type} {shape.transposes} {shape.m}x{shape.n}x{shape.k}"
            yield Tuned(name, None, gflops=0, gain=1, tried=0, faults=[f"the whole search: {loss}"])


def tune_product(backend: OpenCL, shape: Product, seconds: float) -> Tuned:
    """The winner is saved at once."""
    device = backend.engine.device
    table = dict(tuning.saved(device))
    search = _Search(backend, _gemm(shape), table)
    tuned = search.run(time.monotonic() + seconds)
    table.pop(tuned.problem, None)
    if tuned.parameters not in (None, search.question.default):
        table[tuned.problem] = tuned.parameters or {}
    tuning.save(device, table)
    return tuned


def device_of(backend: OpenCL) -> Device:
    return backend.engine.device


class _Search:
    """Climbs from the parameters in use, changing one or two at a time."""

    def __init__(self, backend: OpenCL, call: Call, table: tuning.Table) -> None:
        self._backend, self._call, self._inputs = backend, call, seeded(call)
        with tuning.trying(table) as questions:
            (plan,) = plans_for(backend.engine.device, call)
        self.question = questions[0]
        self._start = plan.tuned.get(self.question.problem, self.question.default)
        self._seen: set[tuple[Launch, ...]] = set()
        self._faults: list[str] = []

    def run(self, deadline: float) -> Tuned:
        first = best = self._runner(self._start)
        candidates = _neighbours(self.question, self._start)
        while time.monotonic() < deadline and (parameters := next(candidates, None)):
            rival = self._runner(parameters)
            if rival and (best is None or _beats(rival, best)):
                best, candidates = rival, _neighbours(self.question, parameters)
        if best is None:
            return Tuned(self.question.problem, None, 0, 1, len(self._seen), self._faults)
        first = first or best
        seconds, before = map(median, _race(best, first))
        if best is first or _GAIN * seconds > before:  # a winner has to win twice
            best, seconds = first, before
        gflops = self._call.flops / seconds / 1e9
        return Tuned(self.question.problem, best.parameters, gflops, before / seconds, len(self._seen), self._faults)

    def _runner(self, parameters: Parameters) -> _Runner | None:
        """None if the parameters come to launches that were tried before, or fail to build, launch or verify."""
        with tuning.trying({self.question.problem: parameters}):
            launches = tuple(plans_for(self._backend.engine.device, self._call)[0].launches)
            if launches in self._seen:
                return None
            self._seen.add(launches)
            outcome = run_case(self._backend, Case(self._call, self._inputs))
            if outcome.status != "passed":
                self._faults.append(f"{spelled(parameters)}: {outcome.reason.splitlines()[0]}")
                return None
            job = self._backend.load(*laid_out(self._call, self._inputs))
        return _Runner(parameters, job, max(math.ceil(_ROUND_SECONDS / job.run(2)), 2))


def spelled(parameters: Parameters) -> str:
    return " ".join(f"{name}={value}" for name, value in parameters.items())


def _race(*runners: _Runner) -> list[list[float]]:
    """Each one's seconds in several rounds. They take turns, so that a busy machine slows all alike."""
    rounds = [[runner.job.run(runner.repeats) for runner in runners] for _ in range(_ROUNDS)]
    return [list(times) for times in zip(*rounds, strict=True)]


def _beats(rival: _Runner, best: _Runner) -> bool:
    new, old = _race(rival, best)
    return all(_GAIN * measure(new) < measure(old) for measure in (min, median))


def _neighbours(question: Question, parameters: Parameters) -> Iterator[Parameters]:
    """The legal combinations that differ in one parameter, and then in two; small steps first."""
    choices = question.space.choices

    def distance(change: dict[str, int]) -> tuple[int, int]:
        ranks = (sum((x < value) != (x < parameters[name]) for x in choices[name]) for name, value in change.items())
        return len(change), sum(ranks)

    steps = [{name: value} for name, values in choices.items() for value in values if value != parameters[name]]
    pairs = [one | other for one, other in combinations(steps, 2) if one.keys() != other.keys()]
    for change in sorted(steps + pairs, key=distance):
        if question.space.fits(question.plan, changed := {**parameters, **change}):
            yield changed


def _questions(device: Device, logged: Call) -> list[Question]:
    """What the kernels ask for in a call. Nothing, if the device could not run it."""
    call = placed(completed(logged.changed(**dict.fromkeys(logged.routine.operands)))[0])
    with tuning.trying({}) as questions:
        try:
            validate(call)
            if call.traffic <= 2 * device.global_memory:
                plans_for(device, call)
        except Error:
            return []
    return questions


def _gemm(shape: Product) -> Call:
    routine = ROUTINES["gemm_strided_batched_ex"]
    precision = next(precision for precision in routine.precisions if precision.of["a"] == shape.type)
    args: dict[str, Any] = shape._asdict() | dict(zip(("transa", "transb"), shape.transposes, strict=True))
    return placed(make_call(routine, precision, Random(0), tight=True, alpha=1, beta=0, **args))
