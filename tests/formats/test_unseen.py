"""What a recording missed is stored in its log, and every reader shows it without taking it for a fault."""

import json

import pytest
from support import cli, make_call

from blastrace.compare import golden
from blastrace.compare.diff import criteria
from blastrace.formats import Record, Unseen, bench_line, profile_line, trace_line, unseen_comment, unseen_event
from blastrace.routines.defaults import placed

CALL = placed(make_call("dscal", n=3))
TEXT = 'the <b>GPU</b> calls of rocblas_sgemm, such as {"routine": 1}, were not seen'
GPU, SHOWN = Unseen("gpu", TEXT), f"(gpu): {TEXT}"


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "plain").write_text(f"{trace_line(CALL)}\n")
    (tmp_path / "noted").write_text(f"{trace_line(CALL)}\n{unseen_comment(GPU)}\n")
    return tmp_path


@pytest.mark.parametrize("line", [trace_line(CALL), bench_line(CALL, "rocblas"), profile_line(CALL, 1)])
@pytest.mark.parametrize("spell", [unseen_comment, unseen_event])
@pytest.mark.parametrize("prefix", ["", "[1,3]<stderr>:"])
def test_a_note_is_read_back_after_any_record(read, line, spell, prefix):
    call, note = read(f"{prefix}{line}\n{prefix}{spell(GPU)}\n", text=True)
    assert (type(call), note) == (Record, GPU._replace(line=2))


def test_a_note_that_several_layers_wrote_counts_once(read):
    other = Unseen("gpu", f"two\n{trace_line(CALL)}")
    lines = [spell(note) for note in (GPU, other) for spell in (unseen_comment, unseen_event, unseen_comment)]
    assert read("\n".join(lines)) == [Unseen("gpu", TEXT, 1), Unseen("gpu", f"two {trace_line(CALL)}", 4)]


def test_a_note_among_many_equal_lines_is_not_folded_away(read):
    calls = f"{trace_line(CALL)}\n" * 100
    assert GPU._replace(line=101) in read(f"{calls}{unseen_comment(GPU)}\n{calls}", operands=False)


def test_stats_shows_it(logs):
    done = cli("stats", "noted", "noted", "--strict", "--html", "page", cwd=logs)
    assert (done.returncode, done.stdout.splitlines()[1:3]) == (0, [f"Unseen {SHOWN}", ""])
    assert "(gpu): the &lt;b&gt;GPU" in (logs / "page").read_text()
    assert json.loads(cli("stats", "noted", "--json", cwd=logs).stdout)["unseen"] == [{"kind": "gpu", "text": TEXT}]


def test_diff_shows_it_beside_no_difference(logs):
    done = cli("diff", "plain", "noted", cwd=logs)
    assert (done.returncode, done.stdout) == (0, f"No difference in 1 calls.\nUnseen in the second log {SHOWN}\n")
    for other, log in (("plain", "first"), ("noted", "both")):
        report = json.loads(cli("diff", "noted", other, "--json", cwd=logs).stdout)
        assert (report["equal"], report["unseen"]) == (True, [{"kind": "gpu", "text": TEXT, "log": log}])


@pytest.mark.parametrize("target", ["trace", "bench", "profile", "json"])
def test_convert_carries_it_and_warns(logs, read, target):
    done = cli("convert", "noted", "--to", target, "--strict", cwd=logs)
    assert (done.returncode, done.stderr) == (0, f"blastrace: warning: Unseen {SHOWN}\n")
    assert read(done.stdout, text=True)[1:] == [GPU._replace(line=2)]


def test_a_golden_keeps_it_and_passes_without_it(logs):
    golden.update(logs / "g.csv", logs / "noted", criteria())
    assert golden.unseen_in(logs / "g.csv") == [GPU._replace(line=3)]
    difference = golden.check(logs / "g.csv", logs / "plain", criteria(), pytest.fail)
    assert (difference.equal, [*difference.caveats()]) == (True, [f"Unseen in the first log {SHOWN}"])
