"""The small interface that reproducer scripts are written against."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from blastrace.backends.case import Case
from blastrace.backends.dispatch import DEFAULT, Dispatcher
from blastrace.backends.guard_pages import Edge
from blastrace.backends.registry import Setup
from blastrace.formats import call_from_json
from blastrace.layers.diagnostics import report
from blastrace.routines import Terms, logged_names, validate
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import ArgumentError
from blastrace.verify import judge


class Checker:
    """Runs calls on a backend, as `blastrace replay --verify` does, and prints a verdict on each.

    `machine` is for the backend "recorded": what a capture says of its library.
    """

    def __init__(
        self,
        backend: str | None = None,
        *,
        device: str | None = None,
        repeat: int = 1,
        machine: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> None:
        self._dispatcher = Dispatcher(Setup(backend or DEFAULT, device), timeout, partial(report, "note"))
        self._repeat, self._machine = repeat, machine or {}
        self.failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dispatcher.stop()

    def check(
        self,
        name: str,
        *,
        places: dict[str, str] | None = None,
        recorded: dict[str, Any] | None = None,
        interface: str = "",
        alignments: Mapping[str, int] | None = None,
        guards: tuple[Edge, ...] = (),
        processes: int = 1,
        terms: Mapping[str, str] | None = None,
        **args: Any,
    ) -> None:
        """`name` is as logged, such as "cgemv". An operand is its stored elements, by column and then by member.

        `places` says where operands lie, as in {"x": "b0+1"}. `recorded` has outputs of another run to judge too.
        `interface`, `alignments` and `guards` are as in a Case. It is tried in up to `processes` processes.
        `terms` are as a trace has them, such as {"precision": "tf32"}, and may add operands, such as `bias`.
        """
        if name not in logged_names():
            raise ArgumentError("check", "name", name, "it must be a routine's name as logged, such as 'sgemm'")
        routine, precision = logged_names()[name]
        types = [args.get(param) for param in routine.type_params] or precision.types
        plain = args | dict.fromkeys(routine.operands) | (places or {})
        plain |= {scalar: [args[scalar].real, args[scalar].imag] for scalar in routine.scalars if scalar in args}
        call = call_from_json({"routine": routine.name, "types": types, "args": plain})
        call = call.on_terms(Terms.of(terms) if terms else None)
        validate(call)

        def operands(given: dict[str, Any]) -> dict[str, Any]:
            shapes = {key: (call.batch_count, call.layout(key).stored) for key in call.routine.operands if key in given}
            return {key: np.asarray(given[key], DTYPES[call.precision.of[key]]).reshape(shapes[key]) for key in shapes}

        if recorded:
            mismatch = judge(call, operands(args), operands(recorded))
            print(f"{name}, as recorded: {f'failed: {mismatch}' if mismatch else 'passed'}")
            self.failed |= mismatch is not None
        worker = self._dispatcher.worker_for(call, self._machine)
        case = Case(call, operands(args), True, self._repeat, False, interface, alignments or {}, guards)
        outcome = worker.run(case)
        for _ in range(1, processes):
            if outcome.status == "passed":
                worker.stop()
                outcome = worker.run(case)
        print(f"{name}: {outcome.status}" + (f": {outcome.reason}" if outcome.reason else ""))
        self.failed |= outcome.status == "failed"
