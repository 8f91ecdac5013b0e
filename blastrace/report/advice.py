"""What a log suggests to the author of the program. Each rule names the costliest shapes that it applies to."""

import re
from collections.abc import Iterator

from blastrace.report.shapes import Place, ShapeTally
from blastrace.report.summary import Summary
from blastrace.routines import ROUTINES, Role
from blastrace.routines.routine import batched_name

_SMALL_FLOPS = 2 * 256**3  # below this, one call cannot fill a GPU
_MANY = 8
_NOTABLE_SHARE = 0.05
_ALIGNMENT = 16  # bytes
_MOST_PER_RULE = 3
_IN_BINARY_LIBRARY = re.compile(r"\.so[.\d]*\(.*\)$")  # a site that has no source line


def _batch(shape: ShapeTally, share: float) -> str | None:
    call = shape.call
    batched = batched_name(call.routine.name, "strided_batched")
    if not call.routine.compute_bound or batched not in ROUTINES or not 0 < call.flops <= _SMALL_FLOPS:
        return None
    if shape.calls < _MANY or (shape.in_order and shape.consecutive < shape.calls / 2):
        return None
    runs = max(shape.calls - shape.consecutive, 1)
    how = f", in {runs:,} {'run' if runs == 1 else 'runs'}" if shape.in_order else ""
    return f"{shape.calls:,} small equal calls{how}. Those that are independent could be one batch: {batched}."


def _matrix_product(shape: ShapeTally, share: float) -> str | None:
    wider = {"gemv": "gemm", "symv": "symm", "hemv": "hemm", "trsv": "trsm", "trmv": "trmm", "ger": "gemm"}
    name = wider.get(shape.call.routine.name)
    if name and shape.calls >= _MANY and shape.consecutive >= shape.calls / 2 and share >= _NOTABLE_SHARE:
        return f"{shape.calls:,} calls in runs. If they share the matrix and are independent, one {name} reads it once."
    return None


def _is_gemm(shape: ShapeTally) -> bool:
    return {"m", "n", "k", "transb"} <= shape.call.args.keys()


def _one_column(shape: ShapeTally, share: float) -> str | None:
    if _is_gemm(shape) and share >= _NOTABLE_SHARE and 1 in (shape.call.args["m"], shape.call.args["n"]):
        return "this is a matrix-vector product, which memory bandwidth limits. More vectors per call cost little more."
    return None


def _alignment(shape: ShapeTally, share: float) -> str | None:
    call = shape.call
    if not _is_gemm(shape) or share < _NOTABLE_SHARE or call.element_size("a") > 2 or call.flops <= _SMALL_FLOPS:
        return None
    leading = call.routine.named(Role.LEADING)
    odd = [name for name in leading if call.args[name] * call.element_size(call.routine.owner_of(name)) % _ALIGNMENT]
    return f"pad {', '.join(odd)} to a multiple of {_ALIGNMENT} bytes, which GPU matrix units want." if odd else None


def _invalid(shape: ShapeTally, share: float) -> str | None:
    if isinstance(shape.fault, ValueError):
        return f"BLAS refuses this call, made {shape.calls:,} times ({str(shape.fault).partition(': ')[2]})."
    return None


def _empty(shape: ShapeTally, share: float) -> str | None:
    if shape.call.empty and shape.calls >= _MANY and not shape.fault:
        return f"{shape.calls:,} calls have a size of 0, and could be left out."
    return None


_RULES = (_invalid, _batch, _matrix_product, _one_column, _alignment, _empty)
_NEED_THE_LOOP = (_batch, _matrix_product, _empty)  # the other rules are met by passing other data


def _is_in_reach(place: Place) -> bool:
    """Whether the loop around the call may be the user's own."""
    return not place.via_package and not _IN_BINARY_LIBRARY.search(place.site)


def _addressed(shape: ShapeTally, needs_the_loop: bool) -> str | None:
    """Its label, with the site that makes most of its calls. None if the user can do nothing about most of them."""
    places = [pair for pair in shape.calls_by_place.most_common() if not needs_the_loop or _is_in_reach(pair[0])]
    if 2 * sum(calls for _, calls in places) < shape.calls_by_place.total():
        return None
    return f"{shape.label} at {places[0][0].site}" if places else shape.label


def advice(summary: Summary) -> Iterator[str]:
    total, ranked, by_time = summary.total(), summary.ranked(), summary.by_time
    ranked = [pair for pair in ranked if not pair[0].logged.mode.inner]  # the program cannot change those
    for rule in _RULES:
        found = []
        for shape, totals in ranked:
            text = rule(shape, totals.share(total, by_time))
            if text and (subject := _addressed(shape, rule in _NEED_THE_LOOP)):
                found.append(f"{subject}: {text}")
        yield from found[:_MOST_PER_RULE]
        if len(found) > _MOST_PER_RULE:
            yield f"The same goes for {len(found) - _MOST_PER_RULE:,} more shapes."
    flops = [log.flops for log in summary.logs]
    if len(flops) > 1 and max(flops) > 1.5 * (mean := sum(flops) / len(flops)):
        busiest = summary.logs[flops.index(max(flops))]
        yield f"{busiest.name} has {busiest.flops / mean:.1f} times the mean flops: if it is a rank, the others wait."
