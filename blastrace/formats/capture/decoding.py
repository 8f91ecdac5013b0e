"""What a capture's records say."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgpack

from blastrace.formats.capture.bulk import Form
from blastrace.formats.capture.framing import Frames, Kind
from blastrace.formats.capture.native_decoding import NativeDecoder, facts_in
from blastrace.formats.entries import Duration, Loader, Novelty, Operands, Record, UnknownCall, Unseen, one_line
from blastrace.formats.json_call import call_from_json, unknown_call
from blastrace.routines import Call
from blastrace.routines.defaults import completed
from blastrace.routines.errors import LogError


class Return(NamedTuple):
    number: int
    outcome: str
    seconds: float | None
    load_outputs: Loader | None
    position: int  # of its record


def decoded(frames: Frames) -> Iterator[Record | UnknownCall | Return | Unseen | Duration]:
    """Each call as it stood when it began, and each return."""
    machine: dict[str, str] = {}
    native = NativeDecoder(frames, {})
    for position, kind, payload in frames:
        try:
            if kind == Kind.INPUTS:
                yield native.with_inputs(payload, position)
                continue
            if native.begun:
                yield native.take_begun()
            if kind == Kind.PASSED:
                native.begin(payload)
                continue
            if kind == Kind.OUTPUTS:
                yield Return(*native.returned(payload, position), position)
                continue
            fields = msgpack.unpackb(payload) if payload else {}
            if kind == Kind.MACHINE:
                machine = facts_in(fields)
            elif kind == Kind.START:
                native = NativeDecoder(frames, machine)
            elif kind == Kind.SITE:
                native.add_site(fields)
            elif kind == Kind.UNSEEN:
                yield Unseen(one_line(fields["kind"]), one_line(fields["text"]))
            elif kind == Kind.DURATION:
                yield Duration(_seconds(fields["seconds"]))
            elif kind == Kind.CALL:
                yield _call(fields, machine, _loader(frames, fields["operands"], position))
            elif kind == Kind.RETURN:
                seconds = None if fields["seconds"] is None else _seconds(fields["seconds"])
                loader = _loader(frames, fields["operands"], position)
                yield Return(int(fields["number"]), one_line(fields["outcome"]), seconds, loader, position)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, struct.error, LogError) as error:
            raise frames.damaged(position, f"its fields make no sense ({error!r:.200})") from None
    if native.begun:
        yield native.take_begun()
    if frames.unfinished:
        yield Unseen("incomplete", "the recording was not finished, so later calls and its blind spots are unknown")


def _seconds(field: Any) -> float:
    if not 0 <= (seconds := float(field)) < 1e9:
        raise ValueError(f"nothing can take {seconds} seconds")
    return seconds


def _call(fields: Mapping[str, Any], machine: Mapping[str, str], loader: Loader | None) -> Record | UnknownCall:
    number = int(fields["number"])
    if unknown := unknown_call(fields["call"]):
        return unknown._replace(source="capture", number=number, outcome=None)
    call, _ = completed(call_from_json(fields["call"]))
    site = one_line(fields["site"]) if fields["site"] else None
    return Record(
        call,
        source="capture",
        native=True,
        number=number,
        site=site,
        via_package=bool(fields.get("via_package")),
        outcome=None,
        machine=machine,
        novelty=Novelty(fields.get("novelty", Novelty.KNOWN)),
        interface=one_line(fields.get("interface", "")),
        alignments={name: int(address) % 256 for name, address in fields.get("alignments", {}).items()},
        load_inputs=loader,
    )


def _loader(frames: Frames, operands: Mapping[str, Any], limit: int) -> Loader | None:
    positions = {name: int(position) for name, position in operands.items()}
    if not all(0 < position < limit for position in positions.values()):
        raise ValueError("an operand's data does not come earlier")
    return _InDataRecords(frames, positions, limit) if positions else None


@dataclass(slots=True)
class _InDataRecords:
    frames: Frames
    positions: Mapping[str, int]
    limit: int

    def __call__(self, call: Call) -> Operands:
        import numpy as np  # only here, since it takes longer to import than a small log takes to read

        from blastrace.routines.dtypes import DTYPES

        loaded = {}
        for name, position in self.positions.items():
            if name not in call.routine.operands:
                raise self.frames.damaged(self.limit, f"{call.name} has no operand {name!r:.40}")
            dtype, stored = DTYPES[call.precision.of[name]], call.layout(name).stored
            data = self.frames.data(position, call.batch_count * stored * dtype.itemsize, self.limit)
            loaded[name] = np.frombuffer(data, dtype).reshape(call.batch_count, stored)
        return loaded

    def located(self) -> tuple[Form, Sequence[int]]:
        return Form(tuple(self.positions), tuple(range(len(self.positions)))), list(self.positions.values())
