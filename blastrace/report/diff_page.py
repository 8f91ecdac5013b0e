"""The difference of two logs as a page."""

import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import plotly.graph_objects as go

from blastrace.compare.diff import Difference
from blastrace.compare.divergence import Divergence
from blastrace.formats.display import scaled
from blastrace.replay.slowdowns import Slowdown
from blastrace.report.page import Cell, Page, Row, axis_of_names, chart_text

_MOST_ROWS, _MOST_BARS = 2000, 12
_BLUE, _ORANGE, _RED, _GREY = "#2a6fbb", "#e08a1e", "#c2453d", "#9aa5b4"


def page(difference: Difference, a_name: str, b_name: str) -> str:
    html, divergence, times = Page(), difference.divergence, difference.times
    sections = []
    if divergence:
        sections.append(html.listing("Where the runs part", divergence.lines()))
        sections.append(html.chart("The gap along the calls, as a share of each operand's size", _growth(divergence)))
    sections.append(html.listing("Calls", (line for _, line in difference.lines_on_calls())))
    if times and times.shapes:
        headings = ["shape", "calls", "first", "second", "ratio", "lost", "judged"]
        sections.append(html.chart("The time of each shape's calls, worst first", _times(times.shapes[:_MOST_BARS])))
        sections.append(html.table("Times of a call", headings, list(map(_row, times.shapes[:_MOST_ROWS])), "lost"))
    if times:
        sections.append(html.listing("Left out of the times", times.caveats(["the first", "the second"])))
    first, second = difference.calls
    headline = f"{first:,} calls against {second:,}: {'no difference found' if difference.equal else 'they differ'}"
    return html.whole(f"{PurePath(a_name).name} against {PurePath(b_name).name}", headline, sections)


def _growth(divergence: Divergence) -> Any:
    """A logarithmic axis has no place for a gap of 0. One that is infinite, as of a NaN, is drawn as 10."""
    points = [(number, min(gap, 10)) for number, gap in divergence.growth if gap > 0]
    figure = go.Figure().add_scatter(
        x=[number for number, _ in points],
        y=[gap for _, gap in points],
        name="gap",
        mode="markers",
        marker={"color": _BLUE, "size": 5},
        hovertemplate="call %{x}: %{y:.2e}<extra></extra>",
    )
    moments = {
        "they part": (divergence.first, _ORANGE),
        "it jumps": (divergence.jump, _GREY),
        "a wrong result": (divergence.wrong, _RED),
    }
    for name, (moment, colour) in moments.items():
        if moment and moment.gap:
            marker = {"color": colour, "size": 14, "symbol": "circle-open", "line": {"width": 3}}
            place = {"x": [moment.number], "y": [min(moment.gap, 10)], "text": [chart_text(str(moment))]}
            figure.add_scatter(**place, name=name, mode="markers", marker=marker, hoverinfo="text")
    return figure.update_xaxes(title="call").update_yaxes(type="log", exponentformat="e", title="gap")


def _times(shapes: Sequence[Slowdown]) -> Any:
    figure = go.Figure()
    for side, (name, colour) in enumerate({"first": _GREY, "second": _BLUE}.items()):
        seconds = [each.seconds[side] * each.calls[side] for each in shapes]
        text = [scaled(value, "s") for value in seconds]
        figure.add_bar(x=seconds, text=text, name=name, orientation="h", marker_color=colour, hoverinfo="text")
    return axis_of_names(figure, [each.shape for each in shapes]).update_xaxes(title="seconds", exponentformat="SI")


def _row(each: Slowdown) -> Row:
    values = (each.calls[1], *each.seconds, each.ratio, each.lost, math.log(each.ratio) * each.beyond_noise)
    return Row(each.shape, list(map(Cell, values, [*each.cells(), each.remark])))
