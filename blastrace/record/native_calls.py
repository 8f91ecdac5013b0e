"""Shows the logs the calls that the recorder has intercepted, as they come by the ring or by the mailbox."""

import ctypes
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from blastrace.formats import Record
from blastrace.formats.capture.native import OPERANDS_HEAD, alignments_in, operands_in, slots_in
from blastrace.formats.entries import Operands
from blastrace.interfaces.passed import PassedShape
from blastrace.layers.observer import End, Ending, Origin, begin_all
from blastrace.record.listings import BRIEF_LISTING, call_of, key_of, shape_for
from blastrace.record.logs import Logs
from blastrace.record.schema import FIRST_UNLOGGED, Decision, Event, Listing, PassedCall, Reply
from blastrace.record.sites import Site, Sites
from blastrace.record.tally import Consumer, Tally
from blastrace.routines import Call
from blastrace.routines.errors import Error

if TYPE_CHECKING:
    from blastrace.backends.offload import Offload


class _Awaited(NamedTuple):
    shape: PassedShape
    end: End


class NativeCalls:
    def __init__(self, logs: Logs, sites: Sites, offload: "Offload | None", summarize: Consumer) -> None:
        self._logs, self._sites, self._offload, self._summarize = logs, sites, offload, summarize
        self._listed: dict[int, _Awaited] = {}  # by number
        self._asked: dict[int, _Awaited] = {}
        self.tally = Tally(self._deliver)

    def take_listings(self, block: bytes) -> None:
        text = self._logs.text
        one_by_one = text.events or not all(watch.has_operands for watch in self._logs.watches.values())
        if self._logs.summarizes or (text.profile and not one_by_one):
            self.tally.add(block)
        if one_by_one:
            for listing in (Listing * (len(block) // ctypes.sizeof(Listing))).from_buffer_copy(block):
                self._take_listing(listing)
        elif text.lines:
            began = int(Event.BEGAN)
            text.lines.write_many(
                [key for event, _, key in BRIEF_LISTING.iter_unpack(block) if event == began], call_of
            )

    def _take_listing(self, listing: Listing) -> None:
        if listing.event == Event.BEGAN:
            key, head = key_of(listing.call), listing.call.head
            shape, call = shape_for(key), call_of(key)
            observers = self._logs.listed(head.process, call.name, is_own=head.number < FIRST_UNLOGGED)
            observed = [(observer, call) for observer in observers]
            if observed and (end := begin_all(observed, self.origin_of(listing.call, shape), None)):
                self._listed[head.number] = _Awaited(shape, end)
        elif awaited := self._listed.pop(listing.call.head.number, None):
            device_seconds = listing.device_nanoseconds / 1e9 or None
            awaited.end(Ending(awaited.shape.outcome, listing.nanoseconds / 1e9, device_seconds))

    def begin(self, message: memoryview) -> bytes:
        """Gives the reply. Like `end`, it raises if the program is to be stopped."""
        passed = PassedCall.from_buffer_copy(message)
        key = key_of(passed)
        shape, call = shape_for(key), call_of(key)
        message = message[ctypes.sizeof(passed) :]
        before = _operands(message, shape, outputs=False)
        alignments = alignments_in(OPERANDS_HEAD.unpack_from(message)[2], shape)
        observers = self._logs.asked(passed.head.process, call.name, is_own=passed.head.number < FIRST_UNLOGGED)
        observed = [(observer, call) for observer in observers]
        end: End = _ignore
        if observed:
            end = begin_all(observed, self.origin_of(passed, shape)._replace(alignments=alignments), before) or end
        offload = None if call.routine.lapack else self._offload
        if offload and shape.refusal and not shape.only_conjugates:
            end(Ending(shape.outcome))
            return bytes(Reply(Decision.REFUSE, shape.position(shape.refusal.argument)))
        if offload and before is not None:
            return self._run_here(offload, shape, call, before, end)
        self._asked[passed.head.number] = _Awaited(shape, end)
        return bytes(Reply(Decision.RUN))

    def end(self, message: memoryview) -> bytes:
        number, nanoseconds, _ = OPERANDS_HEAD.unpack_from(message)
        shape, end = self._asked.pop(number)
        end(Ending(shape.outcome, nanoseconds / 1e9, outputs=_operands(message, shape, outputs=True)))
        return bytes(Reply(Decision.RUN))

    def close(self) -> None:
        for awaited in (*self._listed.values(), *self._asked.values()):
            awaited.end(Ending(outcome=None))
        self.tally.flush()

    def origin_of(self, passed: PassedCall, shape: PassedShape) -> Origin:
        head = passed.head
        site = self._sites.by_number[head.site]
        library = self.library_at(site)
        where = (site.name, library, str(head.thread), head.process, head.number, site.novelty)
        return Origin(*where, shape.interface, via_package=site.via_package)

    def library_at(self, site: Site) -> Mapping[str, str]:
        """That does the work."""
        return self._offload.library if self._offload and site.entry and not site.entry.routine.lapack else site.library

    def _run_here(self, offload: "Offload", shape: PassedShape, call: Call, before: Operands, end: End) -> bytes:
        text = self._logs.text
        try:
            outputs, seconds = offload.run(call, before, text.note if text.wants_notes(call.name) else None)
        except Error as error:
            end(Ending(str(error)))
            raise
        end(Ending("ok", device_seconds=seconds, outputs=outputs))
        in_order = sorted(outputs, key=shape.slots.__getitem__)
        as_passed = [outputs[name] - shape.index_shift if shape.index_shift else outputs[name] for name in in_order]
        return b"".join(
            [bytes(Reply(Decision.DONE, round((seconds or 0) * 1e9))), *(each.tobytes() for each in as_passed)]
        )

    def _deliver(self, records: Iterable[Record]) -> None:
        wanted = (record for record in records if self._logs.settings.wants(record.name))
        if profile := self._logs.text.profile:
            for record in wanted:
                profile.count(record.call, record.count)
        else:
            self._summarize(wanted)


def _operands(message: memoryview, shape: PassedShape, *, outputs: bool) -> Operands | None:
    slots = slots_in(message, OPERANDS_HEAD.size)
    return operands_in(slots, shape, outputs=outputs) if slots and not shape.refusal else None


def _ignore(ending: Ending) -> None:
    pass
