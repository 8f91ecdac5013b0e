"""The pages of `stats` and `diff`, in a real browser."""

import json
import re
import subprocess
import sys

import pytest
from support import cli

HOSTILE = "<img id=planted>"
PROGRAM = """import sys, numpy as np
weights = np.random.default_rng(0).normal(size=(60, 60)) / 2
x = np.ones(60) * float(sys.argv[1])
for _ in range(100):
    x = np.tanh(weights @ x)
np.ones((200, 200)) @ np.ones((200, 200))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With two captures that drift apart, of a program whose name is markup."""
    folder = tmp_path_factory.mktemp("pages")
    (folder / HOSTILE).write_text(PROGRAM)
    for name, start in (("a", 1), (f"b{HOSTILE}", 1 + 2**-52)):
        assert cli("run", "-o", name, "--", sys.executable, HOSTILE, start, cwd=folder).returncode == 0
    return folder


def evaluated(page, script):
    """What `script` returns in the drawn page, which must need no other file and keep markup as text."""
    source = page.read_text()
    assert HOSTILE not in source.lower()
    assert not re.search(r"<(?:script|link)[^>]* (?:src|href)=", source)
    page.write_text(f"{source}<script>document.title = JSON.stringify((() => {{ {script} }})())</script>")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={page}.profile"]
    shown = subprocess.run(["chromium", *flags, "--dump-dom", page], capture_output=True, text=True, timeout=120)
    return json.loads(re.search("<title>(.*?)</title>", shown.stdout)[1])


@pytest.mark.parametrize("command", [["stats", "a"], ["diff", "a", "a"]])
def test_a_page_does_not_overwrite_the_log(folder, command):
    before = (folder / "a").read_bytes()
    assert (cli(*command, "--html", "a", cwd=folder).returncode, (folder / "a").read_bytes()) == (2, before)


def test_the_stats_page_draws_its_charts_and_sorts_its_sites(folder):
    flag = "%3C/script%3E%3Cimg%20id=planted%3E"
    (folder / "text").write_text(f"blastrace_sgemm,{flag},N,5,5,5,1,b0,5,b1,5,0,b2,5,atomics_not_allowed\n")
    assert cli("stats", f"b{HOSTILE}", "text", "--html", "stats.html", cwd=folder).returncode == 0
    script = """
        const sites = document.querySelector("table");
        const calls = () => [...sites.tBodies[0].rows].map(row => row.cells[1].textContent);
        const orders = [0, 1].map(() => (sites.querySelectorAll("th")[1].click(), calls()));
        const line = sites.tBodies[0].rows[2].cells[0].textContent.slice(-2);
        return [document.querySelectorAll(".js-plotly-plot").length, orders, line, !!window.planted];
    """
    assert evaluated(folder / "stats.html", script) == [3, [["100", "1", "1"], ["1", "1", "100"]], ":5", False]


def test_the_diff_page_draws_the_growth_and_the_times(folder):
    assert cli("diff", "a", f"b{HOSTILE}", "--html", "diff.html", cwd=folder).returncode in (0, 1)
    script = """
        const points = chart => chart.querySelectorAll(".trace .point").length;
        const gaps = chart0.data[0].y, shapes = document.querySelector("tbody").rows.length;
        return [points(chart0), gaps[0], gaps.at(-1), points(chart1), shapes, !!window.planted];
    """
    points, first_gap, last_gap, bars, shapes, planted = evaluated(folder / "diff.html", script)
    assert (points, bars, shapes, planted) == (100 + 1, 4, 2, False)
    assert last_gap > 1000 * first_gap > 0
