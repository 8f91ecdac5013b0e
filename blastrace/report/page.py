"""The parts of an HTML page that needs no network. Every text that is passed in stays text."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple


class Cell(NamedTuple):
    value: float | None  # to sort by
    text: str


class Row(NamedTuple):
    name: str
    cells: Sequence[Cell]
    command: str = ""  # shown on a click


class Page:
    """Each method but `whole` gives a section, or nothing if that would be empty."""

    def __init__(self) -> None:
        self._charts = 0

    def chart(self, title: str, figure: Any) -> str:
        """The first one carries the plotting library."""
        figure.update_layout(
            template="plotly_white",
            height=380,
            margin={"l": 10, "r": 10, "t": 10, "b": 10},
            font={"family": "system-ui, sans-serif"},
            legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        )
        number, self._charts = self._charts, self._charts + 1
        options = {"include_plotlyjs": number == 0, "div_id": f"chart{number}", "config": {"displayModeBar": False}}
        return _section(title, figure.to_html(full_html=False, **options))

    def listing(self, title: str, items: Iterable[str]) -> str:
        listed = "".join(f"<li>{escape(item)}</li>" for item in items)
        return _section(title, f"<ul>{listed}</ul>") if listed else ""

    def table(self, title: str, headings: Sequence[str], rows: Sequence[Row], sorted_by: str) -> str:
        sort = {sorted_by: ' aria-sort="descending"'}
        head = "".join(f"<th{sort.get(name, '')}><button>{escape(name)}</button></th>" for name in headings)
        body = "\n".join(map(_row, rows))
        return _section(title, f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>") if rows else ""

    def whole(self, title: str, headline: str, sections: Iterable[str]) -> str:
        template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
        return template.substitute(title=escape(title), headline=escape(headline), body="\n".join(sections))


def side_by_side(*sections: str) -> str:
    return f'<div class="pair">{"".join(sections)}</div>'


def chart_text(text: str) -> str:
    """The library takes some markup in labels, so a log's text is escaped there too."""
    return escape(text, quote=False)


def axis_of_names(figure: Any, names: Sequence[str]) -> Any:
    """For horizontal bars, the first at the top."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(chart_text, names))}
    return figure.update_yaxes(autorange="reversed", showgrid=False, zeroline=False, **ticks)


def _section(title: str, html: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{html}</section>"


def _row(row: Row) -> str:
    name = escape(row.name)
    if row.command:
        name = f"<details><summary>{name}</summary><code>{escape(row.command)}</code></details>"
    cells = "".join(f'<td data-value="{value or 0}">{escape(text)}</td>' for value, text in row.cells)
    return f"<tr><td>{name}</td>{cells}</tr>"
