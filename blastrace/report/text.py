"""A summary as plain text, and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from blastrace.formats import call_to_json
from blastrace.formats.display import in_columns, scaled
from blastrace.formats.entries import others_title
from blastrace.report.advice import advice
from blastrace.report.summary import Summary
from blastrace.report.totals import Totals
from blastrace.routines.terms import lowered_text

GROUPINGS = ("routine", "shape", "family", "site")


def headline(summary: Summary) -> str:
    total, others = summary.blas_total(), summary.others().total()
    parts = [f"{total.calls:,} BLAS calls", scaled(total.flops, "flop"), scaled(total.bytes, "B")]
    parts += [f"{others:,} {others_title(summary.others())} calls"] if others else []
    if total.seconds is not None:
        share, whole = summary.share_of_program, scaled(summary.program_seconds, "s")
        parts.append(scaled(total.seconds, "s") + ("" if share is None else f" ({share:.1%} of the program's {whole})"))
    return ", ".join(parts)


def remarks(summary: Summary) -> Iterator[str]:
    """What the figures leave out or assume."""
    if others := summary.others():
        title = "Other" if others_title(others) == "other" else "LAPACK and FFT"
        yield f"{title} calls are counted apart from the BLAS: {_listed(others)}."
    if (summary.share_of_program or 0) > 1:
        yield "Calls overlapped, in threads or processes, so their times add up to more than the program's."
    if summary.lowered:
        yield f"{lowered_text(summary.lowered)}."
    if inner := summary.total().inner_calls:
        yield f"LAPACK made {inner:,} of the calls. Their time counts only as that of the calls around them."
    if summary.unknown:
        yield f"Calls of routines that blastrace lacks count no flops: {_listed(summary.unknown)}."
    if summary.total().seconds is not None and not summary.by_time:
        yield "Only some shapes have a time, so the order and the shares are by flops."
    if summary.dropped_shapes:
        yield f"{summary.dropped_shapes:,} cheap shapes count only in the totals of their routines."
    if assumed := dict.fromkeys(name for shape in summary.shapes.values() for name in shape.assumed):
        yield f"The log lacks {', '.join(assumed)} for some calls. Their bench lines have stand-ins."
    for note in sorted(summary.notes):
        yield f"Note: {note}."


def _listed(names: Counter[str]) -> str:
    shown = [f"{count:,} {name}" for name, count in names.most_common(5)]
    return ", ".join(shown) + (f" and {len(names) - 5} more routines" if len(names) > 5 else "")


def _table(summary: Summary, title: str, rows: Sequence[Totals]) -> list[str]:
    total, by_time = summary.total(), summary.by_time
    cells = [[title, "calls", "flops", "bytes", "share", "time", "speed"]]
    cells += [
        [
            row.name,
            f"{row.calls:,}",
            scaled(row.flops if row.bytes else None, "flop"),
            scaled(row.bytes or None, "B"),
            f"{row.share(total, by_time):.1%}",
            scaled(row.seconds, "s"),
            scaled(row.flops_per_second if row.bytes else None, "flop/s"),
        ]
        for row in rows
    ]
    if not rows:
        return []
    has_times = any(row.seconds is not None for row in rows)
    return in_columns([row if has_times else row[:-2] for row in cells])


def _top_table(summary: Summary, title: str, rows: Sequence[Totals], top: int) -> list[str]:
    return _table(summary, f"{title} ({len(rows[:top])} of {len(rows):,})", rows[:top])


def brief(summary: Summary, top: int = 10) -> str:
    """The totals, and the costliest routines."""
    lowered = [f"{lowered_text(summary.lowered)}."] if summary.lowered else []
    return "\n".join([headline(summary), *_table(summary, "routine", summary.routines()[:top]), *lowered])


def full(summary: Summary, top: int, by: Sequence[str] = GROUPINGS) -> str:
    ranked = summary.ranked()
    shapes = [shape for shape, _ in ranked[:top]]
    measure = "time" if summary.by_time else "flops"
    benches = [shape.bench for shape in shapes if shape.bench and not shape.fault]
    tables = {
        "routine": _table(summary, "routine", summary.routines()),
        "shape": _table(
            summary, f"shape ({len(shapes)} of {len(ranked):,})", [shape.totals(shape.label) for shape in shapes]
        ),
        "family": _top_table(summary, "family", summary.families(), top),
        "site": _top_table(summary, "site", summary.sites(), top),
    }
    sections = [
        [f"{headline(summary)}; shares are of {measure}", *map(str, summary.unseen)],
        _table(summary, "log", summary.logs) if len(summary.logs) > 1 else [],
        *(tables[grouping] for grouping in by),
        _titled("The costliest shapes, to run:", benches if "shape" in by else []),
        _titled("Advice:", [f"- {text}" for text in advice(summary)]),
        list(remarks(summary)),
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _titled(title: str, lines: list[str]) -> list[str]:
    return [title, *lines] if lines else []


def as_json(summary: Summary) -> dict[str, Any]:
    total, others = summary.blas_total(), summary.others()
    return {
        "calls": total.calls,
        "other_calls": others.total(),
        "lowered_calls": summary.lowered.total(),
        "lowered": dict(summary.lowered.most_common()),
        "flops": total.flops,
        "bytes": total.bytes,
        "seconds": total.seconds,
        "program_seconds": summary.program_seconds,
        "share_of_program": summary.share_of_program,
        "formats": sorted(summary.formats),
        "logs": [asdict(log) for log in summary.logs],
        "routines": [asdict(routine) for routine in summary.routines()],
        "shapes": [
            {**asdict(shape.totals(shape.label)), **call_to_json(shape.logged), "bench": shape.bench}
            for shape, _ in summary.ranked()
        ],
        "families": [asdict(family) for family in summary.families()],
        "sites": [{**asdict(site), "site": site.name} for site in summary.sites()],
        "others": dict(others.most_common()),
        "unseen": [{"kind": unseen.kind, "text": unseen.text} for unseen in summary.unseen],
        "advice": list(advice(summary)),
        "notes": list(remarks(summary)),
    }
