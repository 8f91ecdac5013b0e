"""Captures that are made record by record, from the format's description."""

import gc
import gzip
import struct

import msgpack
import pytest
import xxhash
from support import cli

from blastrace.formats import Record, UnknownCall, read_log
from blastrace.formats.capture import ordering
from blastrace.routines.errors import LogError

PREAMBLE = b"\x89BTRACE\n\1\0\0\0"
SCAL = {"routine": "scal", "types": ["f64_r"] * 2, "args": {"n": 1, "alpha": 2, "x": "b0", "incx": 1}}


def record(kind, payload):
    payload = payload if kind == 2 else msgpack.packb(payload)
    head = struct.pack("<IQQ", kind, len(payload), xxhash.xxh3_128_intdigest(payload) % 2**64)
    return head + struct.pack("<I", xxhash.xxh32_intdigest(head)) + payload


def begins(number, **fields):
    return record(3, {"number": number, "call": SCAL, "site": None, "operands": {}, **fields})


def returns(number, **fields):
    return record(4, {"number": number, "outcome": "ok", "seconds": 1e-6, "operands": {}, **fields})


def whole(numbers):
    return b"".join(begins(number) + returns(number) for number in numbers)


def test_a_routine_that_we_lack_is_counted_and_skipped(read, tmp_path):
    data = PREAMBLE + begins(1, call={**SCAL, "routine": "frob"}) + returns(1) + whole([2])
    assert [(type(entry), entry.name) for entry in read(data)] == [(UnknownCall, "frob"), (Record, "dscal")]
    (tmp_path / "c").write_bytes(data)
    assert cli("diff", tmp_path / "c", tmp_path / "c").stdout == "No difference in 2 calls.\n"


@pytest.mark.parametrize(
    "second",
    [
        *(returns(1, seconds=seconds) for seconds in ("", "soon", [], -1, float("nan"))),
        *(returns(1, operands=operands) for operands in (None, {"x": "here"}, {"x": 10**6})),
        returns(2),
        begins(2, call=None),
        begins(None),
    ],
    ids=lambda value: "",
)
def test_a_field_that_makes_no_sense_is_placed(read, second):
    with pytest.raises(LogError, match=f"damaged in the record at byte {len(PREAMBLE + begins(1))}: "):
        read(PREAMBLE + begins(1) + second)


def test_no_text_of_a_capture_has_a_second_line(read):
    [call] = read(PREAMBLE + record(1, {"host": "a\nb"}) + begins(1, site="c\rd") + returns(1, outcome="no\n  2 ok"))
    assert (call.machine, call.site, call.outcome) == ({"host": "a b"}, "c d", "no   2 ok")


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
@pytest.mark.parametrize("others", [2, 3, 4, 20])
def test_calls_keep_their_order_and_outputs_however_late_they_return(tmp_path, monkeypatch, packed, others):
    monkeypatch.setattr(ordering, "MOST_WAITING", 4)
    data = PREAMBLE + begins(1) + begins(2) + whole(range(3, 3 + others))
    data += record(2, struct.pack("<d", 7)) + returns(2, operands={"x": len(data)})
    (tmp_path / "c").write_bytes(packed(data))
    found = [(call.number, call.outcome, call.outputs()) for call in read_log(tmp_path / "c")]
    assert found == [(1, None, None), (2, "ok", {"x": [[7]]}), *((3 + i, "ok", None) for i in range(others))]
    assert [call.outcome for call in read_log(tmp_path / "c", operands=False)] == [None] + ["ok"] * (others + 1)


def test_memory_stays_flat_after_a_call_that_never_returned(tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "MOST_WAITING", 50)
    (tmp_path / "c").write_bytes(PREAMBLE + begins(1) + whole(range(2, 1001)))

    def records_alive():
        return sum(type(each) is Record for each in gc.get_objects())

    before = records_alive()
    alive = [records_alive() - before for call in read_log(tmp_path / "c") if call.number in (1, 500, 1000)]
    assert len(alive) == 3
    assert max(alive) < 60
