"""Which areas of memory the recorder copies for a call on a device, and the operands that lie in those copies."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from blastrace.formats.entries import Operands
from blastrace.interfaces.device import Area, Place, Request
from blastrace.operands import Array, gather
from blastrace.record.device_schema import AreaRow
from blastrace.record.schema import Decision, Reply
from blastrace.routines import Call, Ref, validate
from blastrace.routines.defaults import completed
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import Error
from blastrace.routines.types import TYPES

_LARGEST = 2**40  # bytes


def obstacle(request: Request) -> str | None:
    call = completed(request.call)[0]
    try:
        validate(call)
    except Error as error:
        return request.unmodelled or str(error)
    if call.unmodelled:
        return f"blastrace does not model its {call.unmodelled}"
    if any(
        len(range(0, call.span(name).stop - call.span(name).start, _LARGEST // 16)) > 1
        for name in call.routine.operands
    ):
        return "an operand is larger than any device's memory"
    return request.unmodelled


class CopyPlan:
    def __init__(self, requests: Sequence[Request]) -> None:
        self._to_fetch = requests[0].to_fetch
        self._moments: dict[Area, list[bool]] = {area: [True, False] for area in self._to_fetch.values()}
        for request in () if self._to_fetch else requests:
            for outputs in (False, True):
                for name in _kept(request, outputs=outputs):
                    for area in _areas(request, name):
                        self._moments.setdefault(area, [False, False])[outputs] = True
        self._starts = [dict(self._laid_out(outputs=outputs)) for outputs in (False, True)]

    def _laid_out(self, *, outputs: bool) -> Iterator[tuple[Area, int]]:
        start = 0
        for area, moments in self._moments.items():
            if moments[outputs]:
                yield area, start
                start += area.size

    def reply(self) -> bytes:
        """An area of no bytes stands in for none, so that the recorder goes through with the call."""
        areas = {area: moments for area, moments in self._moments.items() if area.size}
        rows = [AreaRow(*area.place, area.size, tuple(moments)) for area, moments in areas.items()] or [AreaRow()]
        return b"".join(map(bytes, [Reply(Decision.FETCH if self._to_fetch else Decision.RUN, len(rows)), *rows]))

    def fetched(self, data: memoryview) -> dict[str, bytes]:
        return {name: bytes(data[self._starts[0][area] :][: area.size]) for name, area in self._to_fetch.items()}

    def operands(self, request: Request, data: memoryview, *, outputs: bool) -> Operands:
        """With the values of the column-major call."""
        return {
            name: self._elements(request, name, data, self._starts[outputs]) for name in _kept(request, outputs=outputs)
        }

    @staticmethod
    def alignments(request: Request) -> dict[str, int]:
        firsts = {
            name: next(_areas(request, name), None)
            for name in request.call.routine.parameters
            if name in request.places
        }
        return {name: area.place.address % 256 for name, area in firsts.items() if area}

    @staticmethod
    def _elements(request: Request, name: str, data: memoryview, starts: Mapping[Area, int]) -> Array:
        call = request.call
        dtype, stored_as = DTYPES[call.precision.of[name]], DTYPES[_type_in_memory(request, name)]
        parts = [data[starts[area] :][: area.size] for area in _areas(request, name)]
        memory = np.frombuffer(parts[0] if len(parts) == 1 else b"".join(parts), stored_as).astype(dtype, copy=False)
        elements = gather(
            _at_start(call, name, is_whole=isinstance(request.places[name], Place)), name, {0: memory.view("u1")}
        )
        if name == call.routine.result:
            return elements + request.index_shift if request.index_shift else elements
        return elements.conj() if name in request.conjugated else elements


def _at_start(call: Call, name: str, *, is_whole: bool) -> Call:
    if is_whole:
        return call.changed(**{name: Ref(0, -call.span(name).start)})
    return call.changed(**{name: tuple(Ref(0, member * call.extent(name)) for member in range(call.batch_count))})


def _kept(request: Request, *, outputs: bool) -> list[str]:
    """An output's earlier contents are kept too, since a wrong library may read them."""
    call, places = request.call, request.places
    if outputs:
        return list(call.routine.outputs)
    overwritten = [places[name] for name in call.routine.outputs]
    names = [name for name in call.routine.operands if name != call.routine.result]
    return [name for name in names if call.reads(name) or places[name] in overwritten]


def _type_in_memory(request: Request, name: str) -> str:
    return request.stored_as.get(name, request.call.precision.of[name])


def _areas(request: Request, name: str) -> Iterator[Area]:
    call, place, size = request.call, request.places[name], TYPES[_type_in_memory(request, name)].size
    if isinstance(place, Place):
        span = call.span(name)
        yield Area(place._replace(address=place.address + span.start * size), len(span) * size)
    else:
        yield from (Area(member, call.extent(name) * size) for member in place)
