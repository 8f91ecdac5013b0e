"""Results as Markdown tables and as a chart."""

import re
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.blas.measure import CLBLAST, OURS, PEER

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
LONGEST_BAR = 2  # a longer one runs off the chart, and its label gives the value

Results = dict[str, Any]  # as in the JSON file


def ratios(row: Results, other: str) -> list[float]:
    """Our speed over another library's, for the calls that both got right."""
    pairs = ((call["seconds"].get(OURS), call["seconds"].get(other)) for call in row["calls"])
    return [theirs / ours for ours, theirs in pairs if isinstance(ours, float) and isinstance(theirs, float)]


def worst_ratio(row: Results, other: str) -> float:
    return min(ratios(row, other))


def speed(call: Results, library: str) -> str:
    seconds = call["seconds"].get(library)
    if not isinstance(seconds, float):
        return f"wrong: {seconds}" if seconds else "-"
    rate = call["work"] / seconds / 1e9
    return f"{rate:,.0f} {call['unit']}" if rate >= 10 else f"{rate:.2g} {call['unit']}"


def call_line(call: Results) -> str:
    seconds = call["seconds"]
    cells = [f"{name} {speed(call, name):>15}" for name in (OURS, PEER, CLBLAST) if name in seconds]
    ratio = "".join(f"{ratio:.2f}" for ratio in ratios({"calls": [call]}, PEER))
    return f"{call['call']:48} {ratio:>5}  {'  '.join(cells)}"


def table(results: Results) -> str:
    peer = results["peer"].split()[0]
    clblast = "untuned CLBlast" if results.get("clblast_tuning") is None else "tuned CLBlast"
    lines = [
        f"{results['device']}, {results['compute_units']} compute units, driver {results['driver']}. "
        f"Peers: {', '.join(filter(None, (results['peer'], results['clblast'])))}.\n",
        f"| Work | Calls | Against {peer} | Against {clblast} | Worst call against {peer} | Its speed |",
        "|---|--:|--:|--:|---|--:|",
    ]
    for row in results["rows"]:
        worst = min(row["calls"], key=lambda call: ratios({"calls": [call]}, PEER) or [float("inf")])
        cells = (_name(row), len(row["calls"]), _cell(row, PEER), _cell(row, CLBLAST))
        lines.append(f"| {' | '.join(map(str, cells))} | {worst['call']} | {speed(worst, OURS)} |")
    return "\n".join(lines) + "\n"


def _name(row: Results) -> str:
    if row["against_sgemm"]:
        return f"{row['name']} (against our sgemm)"
    return row["name"]


def _cell(row: Results, other: str) -> str:
    count = len(ratios(row, other))
    if not count:
        return "-"
    coverage = f" (on {count})" if count < len(row["calls"]) else ""
    mean = f", mean {geometric_mean(ratios(row, other)):.2f}" if row["mean"] else ""
    return f"{worst_ratio(row, other):.2f}{mean}{coverage}"


def publish(every: dict[str, Results]) -> None:
    """Puts each device class's table between its marks in the page, and draws the chart beside it."""
    text = PAGE.read_text()
    for kind, results in every.items():
        before, _, after = re.split(f"<!-- {kind} -->\n", text)
        text = f"<!-- {kind} -->\n".join((before, f"\n{table(results)}\n", after))
    PAGE.write_text(text)
    chart(list(every.values()), PAGE.with_suffix(".svg"))


def chart(every: list[Results], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "blastrace", "font.size": 9})
    figure, panels = plt.subplots(1, len(every), figsize=(5.5 * len(every), 7), layout="constrained", squeeze=False)
    for panel, results in zip(panels[0], every, strict=True):
        rows = [row for row in results["rows"] if ratios(row, PEER)]
        names = [_name(row) for row in rows]
        values = [worst_ratio(row, PEER) for row in rows]
        bars = panel.barh(names, [min(value, LONGEST_BAR) for value in values], 0.7, color="#9cc5e8")
        panel.bar_label(bars, [f"{value:.2f}" for value in values], label_type="center")
        panel.axvline(1, color="grey", linewidth=0.6, zorder=0)
        panel.set(title=results["device"], xlabel=f"the worst call's speed over {results['peer']}'s", ymargin=0.01)
        panel.set_xlim(0, LONGEST_BAR)
        panel.invert_yaxis()
    figure.savefig(path, metadata={"Date": None})
