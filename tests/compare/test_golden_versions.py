"""A golden is held only against the calls that the release which wrote it could see."""

import struct

import pytest
import xxhash
from support import ROOT, make_call

from blastrace.compare import golden
from blastrace.compare.diff import criteria
from blastrace.formats import Novelty
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.routines.defaults import placed
from blastrace.routines.errors import LogError

RELEASED = ROOT / "golden/release-0.1/goldens"
MARK = "# blastrace golden 2: covers the outermost calls of BLAS and LAPACK\n"
NOVELTIES = {"K": Novelty.KNOWN, "L": Novelty.LOOKED_UP, "N": Novelty.NEW}


def trace(calls):
    """Each of `calls`, such as "K1 N2", is a novelty and the size of a dscal."""
    return "".join(f"blastrace_dscal,{call[1:]},2,b0,1,atomics_not_allowed\n" for call in calls.split())


class Version1:
    """Frames records as docs/capture.md says that version 1 did."""

    def __init__(self, file):
        self.file, self.room = file, 0
        file.write(b"\x89BTRACE\n" + struct.pack("<I", 1))

    def append(self, kind, payload, payload_checksum):
        head = struct.pack("<IQQ", kind, len(payload), xxhash.xxh3_128_intdigest(payload) % 2**64)
        self.file.write(head + struct.pack("<I", xxhash.xxh32_intdigest(head)) + payload)


@pytest.fixture
def captured(tmp_path):
    """Writes a capture. One named old* has version 1."""

    def write(calls, name="obtained"):
        with (tmp_path / name).open("wb") as file:
            writer = CaptureWriter(Version1(file) if name.startswith("old") else FileRecords(file.fileno()), {})
            writer.start()
            for number, call in enumerate(calls.split(), 1):
                scal = placed(make_call("dscal", n=int(call[1:]), alpha=2.0, incx=1).changed(x=None))
                writer.write_call(number, scal, None, f"{call} of {name}", {}, NOVELTIES[call[0]])
                writer.write_return(number, None, "ok", None)
        return tmp_path / name

    return write


def check(path, obtained, **options):
    return golden.check(path, obtained, criteria(**options), lambda text: None)


@pytest.mark.parametrize("suffix", ["csv", "btrace"])
@pytest.mark.parametrize(
    ("then", "now", "changes", "uncovered"),
    [
        ("K1 K2", "K1 K2", [], 0),
        ("K1 K2", "K1 N3 K2 N4", [], 2),
        ("K1 K2", "K1 L3 L4 N5 K2", [], 3),
        ("K1 K3 K4 K2", "K1 L3 L4 N5 K2", [], 1),
        ("K1 K3 K4 K2", "K1 L3 L4 L5 K2", ["call 4, dscal: added n=5, at L5 of obtained"], 0),
        ("K1 K2", "K1 L3 L4 K5", ["call 2, dscal: n 2 -> 5, at K5 of obtained"], 2),
        ("K1 K2", "K1 N2", ["call 2, dscal: removed n=2"], 1),
    ],
)
def test_an_old_golden_is_compared_as_its_release_would(tmp_path, captured, suffix, then, now, changes, uncovered):
    path = captured(then, f"old.{suffix}")
    if suffix == "csv":
        path.write_text(trace(then))
    difference = check(path, captured(now))
    texts = [str(change).removesuffix(", at K2 of old.btrace") for change in difference.changes]  # a trace has no sites
    assert (texts, difference.as_json()["uncovered"]) == (changes, uncovered)
    closing = [*difference.lines()][-1][1]
    assert (closing.startswith(f"{uncovered} calls were left out") and "--update" in closing) == bool(uncovered)


def test_a_new_golden_covers_every_call(tmp_path, captured):
    (tmp_path / "new.csv").write_text(MARK + trace("K1"))
    for path in (tmp_path / "new.csv", captured("K1", "new.btrace")):
        assert check(path, captured("K1")).equal
        assert [change.kind for change in check(path, captured("K1 L2 N3")).changes] == ["added", "added"]


def test_an_update_rewrites_an_old_golden_only_to_cover_more(tmp_path, captured):
    path = tmp_path / "g.csv"
    path.write_text(trace("K1"))
    assert not golden.update(path, captured("K1"), criteria())
    assert not golden.update(path, captured("K1 N2"), criteria(routines="gemm"))
    assert path.read_text() == trace("K1")
    assert golden.update(path, captured("K1 N2"), criteria())
    assert path.read_text() == MARK + trace("K1 N2")
    assert not golden.update(path, captured("K1 N2"), criteria())


def test_a_golden_of_a_later_release_is_refused_by_number(tmp_path, captured):
    (tmp_path / "g.csv").write_text("# blastrace golden 77: covers more\n" + trace("K1"))
    with pytest.raises(LogError, match="golden of version 77"):
        check(tmp_path / "g.csv", captured("K1"))


@pytest.mark.parametrize("program", ["api_calls", "lapack_calls", "numpy_calls"])
def test_a_text_golden_has_the_lines_that_the_release_wrote(tmp_path, program):
    path, released = tmp_path / "g.csv", (RELEASED / f"{program}.csv").read_text().splitlines(keepends=True)
    golden.update(path, RELEASED / f"{program}.csv", criteria())
    assert path.read_text() == "".join([MARK, *released])
    path.unlink()
    golden.update(path, RELEASED / f"{program}.btrace", criteria())
    on_the_handle = ("blastrace_create_", "blastrace_destroy_", "blastrace_set_", "blastrace_get_")
    assert path.read_text() == "".join([MARK, *(line for line in released if not line.startswith(on_the_handle))])
