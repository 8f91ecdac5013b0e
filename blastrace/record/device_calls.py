"""Shows the logs the calls on a device: those that CLBlast and cuBLAS were given."""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from blastrace.formats import Record, Unseen
from blastrace.interfaces.device import DeviceFunction, Request
from blastrace.layers.diagnostics import warn
from blastrace.layers.observer import End, Ending, Need, Observer, Origin, begin_all
from blastrace.record.device_schema import DeviceEvent, DeviceHead, DeviceListing, DeviceStep, Step
from blastrace.record.device_table import values_in
from blastrace.record.logs import Logs
from blastrace.record.schema import FIRST_UNLOGGED, Decision, Reply, function_numbered
from blastrace.record.sites import Sites
from blastrace.record.tally import Batches
from blastrace.routines import Call

if TYPE_CHECKING:
    from blastrace.record.device_copies import CopyPlan

IN_GRAPH = Unseen("graph", "calls were captured into a CUDA graph, whose launches make no call that can be seen")
_NOT_RUN = "not judged: it was captured into a CUDA graph"
_NOT_COPIED = "not judged: its operands could not be copied from the device"


@dataclass
class _Passed:
    """One call of a device function, which is one logged call, or one for each member of a batch."""

    function: DeviceFunction
    values: Mapping[str, Any]
    requests: list[Request]
    origin: Origin
    in_graph: bool
    listed: list[End] = field(default_factory=list)
    returned: DeviceStep | None = None
    # Where operands may be wanted.
    observers: list[Observer] = field(default_factory=list)
    plan: "CopyPlan | None" = None
    asked: list[End | None] = field(default_factory=list)
    obstacle: str | None = None

    def origin_of(self, index: int) -> Origin:
        return self.origin._replace(number=(self.origin.number or 0) + index) if index else self.origin

    def ending(self, step: DeviceStep) -> Ending:
        """The host's time says nothing of the work, so it is given only beside the device's."""
        outcome = self.function.refusal(step.status) if step.status else _NOT_RUN if self.in_graph else "ok"
        if not step.device_nanoseconds:
            return Ending(outcome)
        each = 1e9 * len(self.requests)
        return Ending(outcome, step.host_nanoseconds / each, step.device_nanoseconds / each)


class DeviceCalls:
    def __init__(self, logs: Logs, sites: Sites, counted: Batches, note: Callable[[Unseen], None]) -> None:
        self._logs, self._sites, self._counted, self._note = logs, sites, counted, note
        self._pieces: dict[int, list[bytes]] = {}  # all three by number
        self._listed: dict[int, _Passed] = {}
        self._asked: dict[int, _Passed] = {}
        self._has_warned = False

    def take_listing(self, listing: DeviceListing) -> None:
        data = bytes(listing.data)[: listing.length]
        if listing.event == DeviceEvent.PIECE:
            self._pieces.setdefault(listing.number, []).append(data)
        elif listing.event == DeviceEvent.LAST_PIECE:
            self._begin_listed(b"".join([*self._pieces.pop(listing.number, ()), data]))
        elif passed := self._listed.get(listing.number):
            passed.returned = DeviceStep.from_buffer_copy(data)
            if listing.event == DeviceEvent.TIMED or passed.returned.status or not passed.returned.will_be_timed:
                self._end_listed(self._listed.pop(listing.number))

    def running(self, number: int) -> tuple[Call, Origin] | None:
        passed = self._asked.get(number) or self._listed.get(number)
        return (passed.requests[0].call, passed.origin) if passed else None

    def _begin_listed(self, record: bytes) -> None:
        fixed = DeviceHead.from_buffer_copy(record)
        head, site = fixed.head, self._sites.by_number.get(fixed.head.site)
        if site is None:
            return
        function, rest = function_numbered(head.entry), record[ctypes.sizeof(fixed) :]
        values, requests = _decoded(function, rest, bool(fixed.has_scalars), tuple(site.library.items()))
        where = (site.name, site.library, str(head.thread), head.process, head.number, site.novelty)
        origin = Origin(*where, requests[0].interface, via_package=site.via_package)
        passed = _Passed(function, values, requests, origin, bool(fixed.in_graph))
        self._listed[head.number] = passed
        if passed.in_graph:
            self._note(IN_GRAPH)
        for index, (call, *_) in enumerate(requests):
            observers = self._logs.listed(head.process, call.name, is_own=head.number < FIRST_UNLOGGED)
            if end := begin_all([(each, call) for each in observers], passed.origin_of(index), None):
                passed.listed.append(end)

    def _end_listed(self, passed: _Passed) -> None:
        ending = passed.ending(passed.returned) if passed.returned else Ending(outcome=None)
        for end in passed.listed:
            end(ending)
        for request in passed.requests if self._logs.summarizes else ():
            if self._logs.settings.wants(request.call.name):
                self._counted.add(Record(request.call, seconds=ending.seconds))

    def answer(self, message: memoryview) -> bytes:
        """It raises if the program is to be stopped."""
        step, data = DeviceStep.from_buffer_copy(message), message[ctypes.sizeof(DeviceStep) :]
        if step.step == Step.PLAN and step.number in self._listed:
            passed = self._asked[step.number] = self._listed[step.number]
            passed.observers = self._logs.of_device_call(passed.requests[0].call, passed.origin)
            return self._plan(passed)
        if step.number in self._asked:
            passed = self._asked[step.number]
            if passed.plan and not step.is_copied and not step.status:
                passed.plan, passed.obstacle = None, _NOT_COPIED
            if step.step == Step.FETCHED and passed.plan:
                return self._plan_after_fetch(passed, passed.plan.fetched(data))
            if step.step == Step.BEGIN:
                self._begin_asked(passed, data)
            elif step.step == Step.END:
                self._end_asked(self._asked.pop(step.number), step, data)
        return bytes(Reply(Decision.RUN))

    def _plan(self, passed: _Passed) -> bytes:
        name = passed.requests[0].call.name
        if passed.in_graph or all(each.need(name) < Need.OPERANDS for each in passed.observers):
            return bytes(Reply(Decision.RUN))
        from blastrace.record.device_copies import CopyPlan, obstacle  # a run that only lists calls does without NumPy

        if reason := obstacle(passed.requests[0]):
            passed.obstacle = f"not judged: {reason}"
            return bytes(Reply(Decision.RUN))
        passed.plan = CopyPlan(passed.requests)
        return passed.plan.reply()

    def _plan_after_fetch(self, passed: _Passed, fetched: Mapping[str, bytes]) -> bytes:
        passed.requests = passed.function.requests({**passed.values, **fetched})
        return self._plan(passed)

    def _begin_asked(self, passed: _Passed, data: memoryview) -> None:
        for index, request in enumerate(passed.requests):
            before = passed.plan.operands(request, data, outputs=False) if passed.plan else None
            origin = passed.origin_of(index)._replace(alignments=passed.plan.alignments(request) if passed.plan else {})
            passed.asked.append(begin_all([(each, request.call) for each in passed.observers], origin, before))

    def _end_asked(self, passed: _Passed, step: DeviceStep, data: memoryview) -> None:
        ending = passed.ending(step)
        if ending.outcome == "ok" and passed.obstacle:
            ending = ending._replace(outcome=passed.obstacle)
        if ending.outcome == _NOT_COPIED and not self._has_warned:
            self._has_warned = True
            named = f"call {passed.origin.number:,}, {passed.requests[0].call.name} at {passed.origin.site}"
            warn(f"the operands of {named}, could not be copied from the device; such calls are not judged")
        for request, end in zip(passed.requests, passed.asked, strict=False):
            outputs = passed.plan.operands(request, data, outputs=True) if passed.plan and not step.status else None
            if end:
                end(ending._replace(outputs=outputs))

    def close(self) -> None:
        for passed in self._listed.values():
            self._end_listed(passed)
        for passed in self._asked.values():
            for end in filter(None, passed.asked):
                end(Ending(outcome=None))


@lru_cache(4096)  # a training loop repeats its addresses too
def _decoded(
    function: DeviceFunction, data: bytes, has_scalars: bool, facts: tuple[tuple[str, str], ...]
) -> tuple[Mapping[str, Any], list[Request]]:
    values = dict(facts) | values_in(function, data, has_scalars=has_scalars)
    return values, function.requests(values)
