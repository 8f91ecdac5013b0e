"""A summary as one HTML page that needs no network."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any

import plotly.graph_objects as go

from blastrace.report.advice import advice
from blastrace.report.summary import Summary, Totals
from blastrace.report.text import headline, remarks, scaled

_MOST_ROWS, _MOST_BARS = 2000, 12
_COLOURS = ("#2a6fbb", "#e08a1e", "#3b9c6a", "#c2453d", "#8460b5", "#7a7a7a", "#c45c9e", "#2aa3ad")


def page(summary: Summary, warnings: Sequence[str] = ()) -> str:
    total, by_time, ranked = summary.total(), summary.by_time, summary.ranked()
    shapes = [shape for shape, _ in ranked[:_MOST_ROWS]]
    rows = [shape.totals(shape.label) for shape in shapes]
    routines = summary.routines()
    colours = {routine.name: _COLOURS[rank % len(_COLOURS)] for rank, routine in enumerate(routines)}
    owners = [shape.call.name for shape in shapes]
    figures = [
        _routine_shares(routines[:_MOST_BARS], total),
        _against_intensity(rows, owners, colours, total, by_time),
        _shape_shares(rows[:_MOST_BARS], [colours[owner] for owner in owners], total, by_time),
    ]
    charts = [_chart(figure, number) for number, figure in enumerate(figures)]
    table = [_row(row, row.share(total, by_time), shape.bench) for row, shape in zip(rows, shapes, strict=True)]
    names = [PurePath(log.name).name for log in summary.logs]
    timed = total.seconds is not None
    return Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8")).substitute(
        title=escape(", ".join([*names[:3], "…"] if len(names) > 3 else names)),
        headline=escape(headline(summary)),
        routine_chart=charts[0],
        intensity_title="Speed" if timed else "Work (run with --measure for speed)",
        intensity_chart=charts[1],
        shape_chart=charts[2],
        measure="time" if by_time else "flops",
        unseen=_section("Missing from these figures", map(str, summary.unseen)),
        advice=_section("Advice", advice(summary)),
        notes=_section("Notes", [*remarks(summary), *warnings]),
        shape_count=f"{len(rows):,} of {len(ranked):,}",
        rows="\n".join(table),
    )


def _chart(figure: Any, number: int) -> str:
    """The first chart carries the plotting library."""
    figure.update_layout(
        template="plotly_white",
        height=380,
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        font={"family": "system-ui, sans-serif"},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    )
    options = {"include_plotlyjs": number == 0, "div_id": f"chart{number}", "config": {"displayModeBar": False}}
    return str(figure.to_html(full_html=False, **options))


def _label(text: str) -> str:
    """The library takes some markup in labels, so a log's text is escaped there too."""
    return escape(text, quote=False)


def _bars(figure: Any, rows: Sequence[Totals]) -> Any:
    ticks = {"tickvals": list(range(len(rows))), "ticktext": [_label(row.name) for row in rows]}
    return figure.update_yaxes(autorange="reversed", showgrid=False, zeroline=False, **ticks).update_xaxes(
        tickformat=".0%"
    )


def _routine_shares(routines: Sequence[Totals], total: Totals) -> Any:
    figure = go.Figure()
    greys = {"seconds": "#1d3557", "flops": "#5b8fc7", "calls": "#c3ccd6"}
    for measure, colour in greys.items():
        if whole := getattr(total, measure):
            shares = [(getattr(routine, measure) or 0) / whole for routine in routines]
            name = measure.replace("seconds", "time")
            figure.add_bar(x=shares, name=name, orientation="h", marker_color=colour, hovertemplate="%{x:.1%}")
    return _bars(figure, routines)


def _shape_shares(rows: Sequence[Totals], colours: Sequence[str], total: Totals, by_time: bool) -> Any:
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
                text=[_label(row.name) for row in points],
                name=_label(routine),
                mode="markers",
                showlegend=len(figure.data) < len(_COLOURS),
                marker={"color": colour, "size": [7 + 40 * math.sqrt(row.share(total, by_time)) for row in points]},
                hovertemplate="%{text}<br>%{x:.3g} flop/B, %{y:.3s}<extra></extra>",
            )
    figure.update_xaxes(type="log", dtick=1, title="flop per byte")
    return figure.update_yaxes(type="log", dtick=1, exponentformat="SI", title="flop/s" if timed else "flop per call")


def _section(title: str, items: Iterable[str]) -> str:
    listed = "".join(f"<li>{escape(item)}</li>" for item in items)
    return f"<section><h2>{title}</h2><ul>{listed}</ul></section>" if listed else ""


def _row(row: Totals, share: float, bench: str) -> str:
    numbers = [
        (row.calls, f"{row.calls:,}"),
        (share, f"{share:.1%}"),
        (row.flops, scaled(row.flops, "flop")),
        (row.bytes, scaled(row.bytes, "B")),
        (row.intensity, "-" if row.intensity is None else f"{row.intensity:.3g}"),
        (row.seconds, scaled(row.seconds, "s")),
        (row.flops_per_second, scaled(row.flops_per_second, "flop/s")),
    ]
    shape = f"<details><summary>{escape(row.name)}</summary><code>{escape(bench)}</code></details>"
    cells = "".join(f'<td data-value="{value or 0}">{text}</td>' for value, text in numbers)
    return f"<tr><td>{shape}</td>{cells}</tr>"
