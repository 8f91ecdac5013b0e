"""Makes entries of the recorder's binary records."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from blastrace.formats.capture.framing import Frames
from blastrace.formats.capture.native import CALL_HEAD, OPERANDS_HEAD, alignments_in, operands_in, slots_in
from blastrace.formats.entries import Loader, Novelty, Operands, Record, UnknownCall, one_line
from blastrace.interfaces.entry_points import EntryPoint, entry_points
from blastrace.interfaces.passed import PassedShape, passed_shape_of
from blastrace.routines import Call


class _Site(NamedTuple):
    name: str
    machine: Mapping[str, str]
    novelty: Novelty


def facts_in(fields: Mapping[Any, Any]) -> dict[str, str]:
    return {one_line(key): one_line(value) for key, value in fields.items()}


class NativeDecoder:
    """A call's inputs, if it has any, come in the record after its own. Until then it is `begun`."""

    def __init__(self, frames: Frames, entry_names: Sequence[str], machine: Mapping[str, str]) -> None:
        self._frames, self._entry_names, self._machine = frames, entry_names, machine
        self._sites: dict[int, _Site] = {}
        self._running: dict[int, PassedShape | None] = {}  # by number
        self.begun: tuple[int, int, int, bytes] | None = None  # its number, site, entry point and words

    def add_site(self, fields: Mapping[str, Any]) -> None:
        machine = {**self._machine, **facts_in(fields["library"])}
        self._sites[fields["number"]] = _Site(one_line(fields["site"]), machine, Novelty(fields["novelty"]))

    def begin(self, payload: bytes) -> None:
        number, _, _, site, entry = CALL_HEAD.unpack_from(payload)
        self.begun = number, site, entry, payload[CALL_HEAD.size :]

    def with_inputs(self, payload: bytes, position: int) -> Record | UnknownCall:
        if not self.begun or OPERANDS_HEAD.unpack_from(payload)[0] != self.begun[0]:
            raise ValueError("these inputs do not follow their call")
        return self.take_begun(payload, position)

    def take_begun(self, inputs: bytes = b"", position: int = 0) -> Record | UnknownCall:
        assert self.begun
        (number, site_number, entry_number, words), self.begun = self.begun, None
        name = self._entry_names[entry_number]
        entry = entry_points().get(name)
        if entry is None:
            self._running[number] = None
            return UnknownCall(
                one_line(name), "blastrace has no such routine", source="capture", number=number, outcome=None
            )
        shape, call = _converted(entry, words)
        self._running[number] = shape
        site = self._sites[site_number]
        return Record(
            call,
            source="capture",
            shape=shape.key,
            native=True,
            number=number,
            site=site.name,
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
        return partial(self._load, shape, payload, position, outputs) if len(payload) > OPERANDS_HEAD.size else None

    def _load(self, shape: PassedShape, payload: bytes, position: int, outputs: bool, call: Call) -> Operands:
        try:
            slots = slots_in(memoryview(bytearray(payload)), OPERANDS_HEAD.size)
            return operands_in(slots, shape, outputs=outputs, data_at=partial(self._frames.data, limit=position))
        except (ValueError, struct.error) as error:
            raise self._frames.damaged(position, f"its operands do not fit its call ({error})") from None


@lru_cache(4096)
def _converted(entry: EntryPoint, words: bytes) -> tuple[PassedShape, Call]:
    shape = passed_shape_of(entry, words)
    return shape, shape.call_with(words)
