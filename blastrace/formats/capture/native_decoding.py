"""Makes entries of the recorder's binary records."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from blastrace.formats.capture.bulk import Form
from blastrace.formats.capture.framing import HEAD_SIZE, Frames
from blastrace.formats.capture.native import CALL_HEAD, OPERANDS_HEAD, alignments_in, operands_in, places_in, slots_in
from blastrace.formats.entries import Loader, Novelty, Operands, Record, UnknownCall, one_line
from blastrace.interfaces.entry_points import EntryPoint, entry_points
from blastrace.interfaces.passed import PassedShape, passed_shape_of
from blastrace.routines import Call


class _Site(NamedTuple):
    name: str
    entry: str
    machine: Mapping[str, str]
    novelty: Novelty
    via_package: bool


def facts_in(fields: Mapping[Any, Any]) -> dict[str, str]:
    return {one_line(key): one_line(value) for key, value in fields.items()}


class NativeDecoder:
    """A call's inputs, if it has any, come in the record after its own. Until then it is `begun`."""

    def __init__(self, frames: Frames, machine: Mapping[str, str]) -> None:
        self._frames, self._machine = frames, machine
        self._sites: dict[int, _Site] = {}
        self._running: dict[int, PassedShape | None] = {}  # by number
        # Its number, its site, whether it is inner, and its words.
        self.begun: tuple[int, int, int, bytes] | None = None

    def add_site(self, fields: Mapping[str, Any]) -> None:
        machine = {**self._machine, **facts_in(fields["library"])}
        name, entry = one_line(fields["site"]), one_line(fields["entry"])
        self._sites[fields["number"]] = _Site(
            name, entry, machine, Novelty(fields["novelty"]), bool(fields.get("via_package"))
        )

    def begin(self, payload: bytes) -> None:
        number, _, _, site, _, inner = CALL_HEAD.unpack_from(payload)
        self.begun = number, site, inner, payload[CALL_HEAD.size :]

    def with_inputs(self, payload: bytes, position: int) -> Record | UnknownCall:
        if not self.begun or OPERANDS_HEAD.unpack_from(payload)[0] != self.begun[0]:
            raise ValueError("these inputs do not follow their call")
        return self.take_begun(payload, position)

    def take_begun(self, inputs: bytes = b"", position: int = 0) -> Record | UnknownCall:
        assert self.begun
        (number, site_number, inner, words), self.begun = self.begun, None
        site = self._sites[site_number]
        entry = entry_points().get(site.entry)
        if entry is None:
            self._running[number] = None
            return UnknownCall(site.entry, source="capture", number=number, outcome=None)
        shape, call = _converted(entry, words, bool(inner))
        self._running[number] = shape
        return Record(
            call,
            source="capture",
            shape=shape.key,
            native=True,
            number=number,
            site=site.name,
            via_package=site.via_package,
            outcome=None,
            machine=site.machine,
            novelty=site.novelty,
            interface=shape.interface,
            alignments=alignments_in(OPERANDS_HEAD.unpack_from(inputs)[2], shape) if inputs else {},
            load_inputs=self._loader(shape, inputs, position, outputs=False),
        )

    def returned(self, payload: bytes, position: int) -> tuple[int, str, float | None, Loader | None]:
        """The call's number, outcome, seconds and outputs."""
        number, nanoseconds, _ = OPERANDS_HEAD.unpack_from(payload)
        shape = self._running.pop(number)
        if shape is None or shape.refusal:
            return number, shape.outcome if shape else "ok", None, None
        return number, "ok", nanoseconds / 1e9, self._loader(shape, payload, position, outputs=True)

    def _loader(self, shape: PassedShape, payload: bytes, position: int, *, outputs: bool) -> Loader | None:
        return _InRecord(self._frames, shape, payload, position, outputs) if len(payload) > OPERANDS_HEAD.size else None


@dataclass(slots=True)
class _InRecord:
    frames: Frames
    shape: PassedShape
    payload: bytes
    position: int
    outputs: bool

    def __call__(self, call: Call) -> Operands:
        data_at = partial(self.frames.data, limit=self.position)
        try:
            slots = slots_in(memoryview(bytearray(self.payload)), OPERANDS_HEAD.size)
            return operands_in(slots, self.shape, outputs=self.outputs, data_at=data_at)
        except (ValueError, struct.error) as error:
            raise self.frames.damaged(self.position, f"its operands do not fit its call ({error})") from None

    def located(self) -> tuple[Form, Sequence[int]]:
        try:
            places, present = places_in(self.payload, self.position + HEAD_SIZE)
        except (TypeError, OverflowError) as error:
            raise self.frames.damaged(self.position, f"its operands do not fit its call ({error})") from None
        return _form(self.shape, present, self.outputs), places


@lru_cache(4096)
def _form(shape: PassedShape, present: int, outputs: bool) -> Form:
    routine = shape.call.routine
    names = tuple(
        name for name in (routine.outputs if outputs else routine.operands) if present >> shape.slots[name] & 1
    )
    return Form(names, tuple(map(shape.slots.__getitem__, names)), shape.conjugated, shape.index_shift)


@lru_cache(4096)
def _converted(entry: EntryPoint, words: bytes, inner: bool) -> tuple[PassedShape, Call]:
    shape = passed_shape_of(entry, words, inner)
    return shape, shape.call_with(words)
