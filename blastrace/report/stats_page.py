"""A summary as a page."""

import math
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import PurePath
from typing import Any

import plotly.graph_objects as go

from blastrace.formats.display import scaled
from blastrace.report.advice import advice
from blastrace.report.page import Cell, Page, Row, axis_of_names, chart_text, side_by_side
from blastrace.report.summary import Summary
from blastrace.report.text import headline, remarks
from blastrace.report.totals import Totals

_MOST_ROWS, _MOST_BARS = 2000, 12
_COLOURS = ("#2a6fbb", "#e08a1e", "#3b9c6a", "#c2453d", "#8460b5", "#8a6d3b", "#c45c9e", "#2aa3ad")
_OTHERS = "#b4bcc8"
_HEADINGS = ("calls", "share", "flops", "bytes", "flop/B", "time", "speed")


def page(summary: Summary, warnings: Sequence[str] = ()) -> str:
    total, by_time, ranked = summary.total(), summary.by_time, summary.ranked()
    shapes = [shape for shape, _ in ranked[:_MOST_ROWS]]
    rows = [shape.totals(shape.label) for shape in shapes]
    routines, sites, families = summary.routines(), summary.sites(), summary.families()
    colours = dict(zip((routine.name for routine in routines), chain(_COLOURS, repeat(_OTHERS)), strict=False))
    owners = [shape.call.name for shape in shapes]
    speed = "Work (run with --measure for speed)" if total.seconds is None else "Speed"
    by_share = f"by share of {'time' if by_time else 'flops'}"
    html = Page()

    def table(title: str, kind: str, listed: Sequence[Totals], benches: Sequence[str] = ()) -> str:
        cells = [_cells(row, row.share(total, by_time)) for row in listed[:_MOST_ROWS]]
        lines = [Row(listed[i].name, each, benches[i] if benches else "") for i, each in enumerate(cells)]
        return html.table(title, [kind, *_HEADINGS], lines, sorted_by="share")

    sections = [
        html.listing("Missing from these figures", map(str, summary.unseen)),
        side_by_side(
            html.chart("Share by routine", _routine_shares(routines[:_MOST_BARS], total)),
            html.chart(
                f"{speed} against arithmetic intensity", _against_intensity(rows, owners, colours, total, by_time)
            ),
        ),
        html.chart(
            f"The costliest shapes, {by_share}", _shares(rows, [colours[each] for each in owners], total, by_time)
        ),
        html.listing("Advice", advice(summary)),
        html.listing("Notes", [*remarks(summary), *warnings]),
        table(f"Sites ({len(sites[:_MOST_ROWS]):,} of {len(sites):,})", "site", sites),
        table("Families: shapes that differ in one size", "family", families),
        table(
            f"Shapes ({len(rows):,} of {len(ranked):,}). Click a heading to sort, or a shape for its bench line.",
            "shape",
            rows,
            [shape.bench for shape in shapes],
        ),
    ]
    names = [PurePath(log.name).name for log in summary.logs]
    return html.whole(", ".join([*names[:3], "…"] if len(names) > 3 else names), headline(summary), sections)


def _bars(figure: Any, rows: Sequence[Totals]) -> Any:
    return axis_of_names(figure, [row.name for row in rows]).update_xaxes(tickformat=".0%")


def _routine_shares(routines: Sequence[Totals], total: Totals) -> Any:
    figure = go.Figure()
    greys = {"seconds": "#1d3557", "flops": "#5b8fc7", "calls": "#c3ccd6"}
    for measure, colour in greys.items():
        if whole := getattr(total, measure):
            shares = [(getattr(routine, measure) or 0) / whole for routine in routines]
            name = measure.replace("seconds", "time")
            figure.add_bar(x=shares, name=name, orientation="h", marker_color=colour, hovertemplate="%{x:.1%}")
    return _bars(figure, routines)


def _shares(ranked: Sequence[Totals], colours: Sequence[str], total: Totals, by_time: bool) -> Any:
    rows = ranked[:_MOST_BARS]
    shares = [row.share(total, by_time) for row in rows]
    text = [f"{row.calls:,} {'call' if row.calls == 1 else 'calls'}" for row in rows]
    bar = go.Bar(x=shares, orientation="h", marker_color=colours[: len(rows)], text=text, hoverinfo="x")
    return _bars(go.Figure(bar), rows)


def _against_intensity(
    rows: Sequence[Totals], owners: Sequence[str], colours: dict[str, str], total: Totals, by_time: bool
) -> Any:
    """A point for each shape, its area growing with its share."""
    timed = total.seconds is not None
    figure = go.Figure()
    for routine, colour in colours.items():
        points = [row for row, owner in zip(rows, owners, strict=True) if owner == routine and row.intensity]
        points = [row for row in points if row.seconds or not timed]
        if points:
            figure.add_scatter(
                x=[row.intensity for row in points],
                y=[row.flops_per_second if timed else row.flops / row.calls for row in points],
                text=[chart_text(row.name) for row in points],
                name=chart_text(routine),
                mode="markers",
                showlegend=colour != _OTHERS,
                marker={"color": colour, "size": [7 + 40 * math.sqrt(row.share(total, by_time)) for row in points]},
                hovertemplate="%{text}<br>%{x:.3g} flop/B, %{y:.3s}<extra></extra>",
            )
    figure.update_xaxes(type="log", dtick=1, title="flop per byte")
    return figure.update_yaxes(type="log", dtick=1, exponentformat="SI", title="flop/s" if timed else "flop per call")


def _cells(row: Totals, share: float) -> list[Cell]:
    return [
        Cell(row.calls, f"{row.calls:,}"),
        Cell(share, f"{share:.1%}"),
        Cell(row.flops, scaled(row.flops, "flop")),
        Cell(row.bytes, scaled(row.bytes, "B")),
        Cell(row.intensity, "-" if row.intensity is None else f"{row.intensity:.3g}"),
        Cell(row.seconds, scaled(row.seconds, "s")),
        Cell(row.flops_per_second, scaled(row.flops_per_second, "flop/s")),
    ]
