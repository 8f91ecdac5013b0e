"""Small calls run in windows, and must get the verdicts that they would get one at a time."""

import json
import random

import numpy as np
import pytest
from support import REFERENCE_BLAS, cli, make_call

from blastrace.backends import Traits
from blastrace.backends.case import Case, inputs_of
from blastrace.backends.registry import Setup
from blastrace.backends.window import run_window
from blastrace.backends.worker import Worker
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.operands.seeding import seeded
from blastrace.operands.stack import kind_of
from blastrace.replay.recorded_outputs import recorded_verdict, recorded_verdicts
from blastrace.routines import ROUTINES, Role
from blastrace.routines.defaults import placed
from blastrace.routines.types import cast
from blastrace.verify import sweep

CALLS, AT = 6000, 5000  # the second window holds the fault


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    """Ten shapes take turns, with new data and scalars each time. Only the call numbered AT has alpha = 7."""
    path, draw = tmp_path_factory.mktemp("flood") / "c.btrace", np.random.default_rng(0)
    shapes = [placed(make_call(name, n=n, incx=1, incy=1)) for name in ("dscal", "daxpy") for n in range(1, 6)]
    with path.open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), {})
        writer.start()
        for number in range(1, CALLS + 1):
            alpha = 7.0 if number == AT else draw.random()
            call = shapes[(number - 1) % 10].changed(alpha=alpha)
            x, y = draw.random((2, 1, call.args["n"]))
            before, after = (
                ({"x": x}, {"x": alpha * x}) if call.name == "dscal" else ({"x": x, "y": y}, {"y": alpha * x + y})
            )
            writer.write_call(number, call, before, f"app.py:{number}", {})
            writer.write_return(number, after, "ok", None)
    return path


def failures(*arguments, **options):
    report = json.loads(cli("replay", "--verify", "--json", *arguments, **options).stdout)
    assert (report["calls"], report["skipped"]) == (len(report["results"]), 0)
    return {result["index"]: result for result in report["results"] if result["status"] == "failed"}, report["calls"]


@pytest.mark.parametrize(
    ("fault", "reasons"),
    [
        ("element", {AT: "y[0]: got"}),
        ("stray", {AT: "it wrote outside its output, at offset 5 from the start of y"}),
        ("crash", {AT: "the backend crashed: SIGSEGV"}),
        ("hang", {AT: "the backend hung: it did not return in 2 s"}),
        ("earlier crash", {AT - 2: "y[0]: got", AT: "SIGSEGV"}),
        ("earlier stray", {AT - 2: "y[0]: got", AT: "it wrote outside"}),
    ],
)
def test_a_fault_that_comes_once_is_found_at_its_call(flood, built, fault, reasons):
    found, calls = failures(flood, "--backend", built("flooded"), "--timeout", 2, env={"FAULT": fault, "AT": AT})
    assert (list(found), calls) == (list(reasons), CALLS)
    for number, reason in reasons.items():
        assert reason in found[number]["reason"]
        assert f"called at app.py:{number}" in found[number]["context"]


def test_a_write_through_the_guard_zone_is_not_blamed_on_the_neighbours(flood, built):
    found, _ = failures(flood, "--backend", built("flooded"), env={"FAULT": "overrun", "AT": 0})
    assert list(found) == [AT]


KERNEL_FAULTS = {
    "y[": "return value + 1",
    "crashed": "*(volatile __global T *)cell = value",
    "hung": "for (volatile int forever = 1; forever;)",
}


@pytest.mark.parametrize("reason", KERNEL_FAULTS)
def test_a_fault_among_enqueued_calls_is_found_at_its_call(flood, altered, reason):
    spoiled = (
        f"static inline T spoiled(T value, Cell cell) {{ if (value == 7) {KERNEL_FAULTS[reason]}; return value; }}"
    )
    folder = altered("kernels/cl/common.cl", f"{spoiled}\n#define scalar spoiled\n")
    cli("replay", flood, "--calls", "1-10", cwd=folder)  # so that compiling does not count as a hang
    found, calls = failures(flood, "--calls", f"{AT - 200}-{AT + 200}", "--timeout", 3, cwd=folder)
    assert (list(found), calls) == ([AT], 401)
    assert reason in found[AT]["reason"]


def relatives(call, draw):
    """Cases of one kind, with other scalars and data; in one a NaN comes in."""
    cases = []
    for factor in (1, 0.5, -0.75, 0.25):
        ordinary = [name for name in call.routine.scalars if call.args[name] not in (0, 1)]
        scalars = {name: cast(call.precision.of[name], call.args[name] * 4 * factor) for name in ordinary}
        inputs = {name: data.copy() for name, data in seeded(call, lenient=True).items()}
        for name, data in inputs.items():
            if data.size and data.dtype.kind in "fc" and call.layout(name).structure == "general":
                data *= factor
                data.flat[draw.randrange(data.size)] = np.nan if factor == 0.25 else 0.5
        cases.append(Case(call.changed(**scalars), inputs))
    return cases


def small_calls(routine, draw):
    for precision in draw.sample(routine.precisions, min(len(routine.precisions), 2)):
        sizes = {name: draw.choice((0, 2, 3, 5, 5)) for name in routine.named(Role.SIZE)}
        yield sweep.make_call(routine, precision, draw, **sizes)


@pytest.mark.parametrize("backend", [REFERENCE_BLAS, "opencl"])
def test_every_routine_fares_in_a_window_as_it_does_alone(backend):
    draw = random.Random(0)
    routines = list(ROUTINES.values()) if backend == REFERENCE_BLAS else draw.sample(list(ROUTINES.values()), 12)
    cases = [case for routine in routines for call in small_calls(routine, draw) for case in relatives(call, draw)]
    draw.shuffle(cases)
    with Worker(Setup(str(backend))) as worker:
        alone = [worker.run(case)[:2] for case in cases]
        together = run_window(worker, cases, [kind_of(case.call) for case in cases])
    assert [outcome[:2] for outcome in together] == alone
    assert alone.count(("passed", "")) > len(cases) / 2


def test_screening_a_stack_misses_no_wrong_output():
    draw, wrong = random.Random(1), 0
    with Worker(Setup(str(REFERENCE_BLAS))) as worker:
        for call in (call for routine in ROUTINES.values() for call in small_calls(routine, draw)):
            cases = [case._replace(keep_outputs=True) for case in relatives(call, draw)]
            outputs = [worker.run(case).outputs for case in cases]
            if None in outputs:
                continue
            for data in draw.choice(outputs).values():
                data.flat[-1:] = data.flat[-1:] + 1
            verdicts = recorded_verdicts(cases, outputs)
            assert verdicts == list(map(recorded_verdict, cases, outputs)), call.name
            wrong += sum(verdict.status == "failed" for verdict in verdicts)
    assert wrong > 100


@pytest.mark.parametrize("count", [1, 3])
def test_factors_that_a_capture_lacks_since_alpha_is_0_are_no_poison(count):
    """OpenBLAS's kernels for small matrices multiply them by 0, where it has those."""
    call = make_call("sgemm", m=4, n=4, k=4, alpha=0, beta=2)
    case = Case(call, {"c": np.ones((1, 16), np.float32)})
    assert np.isfinite(inputs_of(case, Traits())["a"]).all()
    with Worker(Setup("host")) as worker:
        assert [each.status for each in run_window(worker, [case] * count, [0] * count)] == ["passed"] * count
