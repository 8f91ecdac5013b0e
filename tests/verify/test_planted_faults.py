"""A library's fault shows at real sizes, with its cause. `make verdicts` tries every size through every command."""

from itertools import product

import pytest
from planted_faults import DATA, FAULTS, Cell, Planted, replayed, verdicts_in
from support import cli

HIDDEN = Cell("tf32", "positive", 8192)  # the factors' errors cancel, and the sum's own do not


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return Planted(tmp_path_factory.mktemp("planted"))


def test_a_text_log_shows_each_fault_in_the_longest_sums(planted):
    report = replayed(planted.text_log(FAULTS, [65536]), planted.library)
    assert verdicts_in(report) == list(FAULTS)
    assert all(words in each["reason"] for words, each in zip(FAULTS.values(), report["results"], strict=True))


def test_a_recorded_output_gets_its_cause_or_is_weak(planted):
    cells = [Cell(*each) for each in product(FAULTS, DATA, [1024, 8192])]
    report = replayed(planted.capture(cells), "host")
    verdicts = verdicts_in(report)
    assert [(cell, found) for cell, found in zip(cells, verdicts, strict=True) if not cell.accepts(found)] == []
    assert (report["weak"], report["unseen"]) == (verdicts.count("weak"), [])
    assert report["calls"] == report["passed"] + report["failed"] + report["skipped"]


def test_a_fault_that_the_data_hides_is_weak_until_its_shape_runs_on_chosen_data(planted):
    capture = planted.capture([HIDDEN])
    summary = cli("replay", "--verify", "--backend", "host", capture).stdout
    assert ("1 passed (1 weak)" in summary, "A weak pass means little" in summary) == (True, True)
    (result,) = replayed(capture, planted.library)["results"]
    assert (result["status"], result["recorded"], result["cause"]) == ("failed", "passed", "tf32")
    assert "its own data hides a fault that its shape shows" in result["reason"]


def test_check_names_the_cause_or_says_that_the_pass_was_weak(planted):
    assert [planted.check(cell) for cell in (Cell("tf32", "normal", 4096), HIDDEN)] == ["tf32", "weak"]
