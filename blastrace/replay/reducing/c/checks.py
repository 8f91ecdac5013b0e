"""A call's verdict in C: its values or its residual, and that nothing else has changed."""

from collections.abc import Iterator

import numpy as np

from blastrace.operands import Array, Snapshot
from blastrace.operands.elements import coordinates, in_use
from blastrace.replay.reducing.c.data import DataFile, Operands
from blastrace.replay.reducing.c.text import number, parts_of, string, wrapped
from blastrace.replay.reducing.fault import Fault
from blastrace.routines import Call, Layout
from blastrace.routines.dtypes import DTYPES
from blastrace.verify import judge
from blastrace.verify.tolerances import Residual, Wanted, tolerances

_BOUND_DIGITS = 3


class Checks:
    """`outputs` are those that were judged wrong, where they are known."""

    def __init__(self, operands: Operands, inputs: Snapshot, outputs: Snapshot | None, file: DataFile) -> None:
        self._operands, self._call, self._file = operands, operands.call, file
        self._inputs, self._outputs = inputs, outputs

    def before(self) -> list[str]:
        arrays = self._operands.arrays.values()
        return [f"real *{each.name}_before = copy_of({each.name}, {each.length});" for each in arrays]

    def after(self, fault: Fault) -> list[str]:
        call = self._call
        held_to = tolerances(call, self._inputs, self._outputs or self._all(0))
        lines: list[str] = []
        unjudged: set[int] = set()  # buffers
        is_caught = False
        for name, tolerance in held_to.items():
            if isinstance(tolerance, Wanted):
                lines += self._values(name, tolerance)
                is_caught |= self._outputs is not None and _exceeds(self._outputs[name], tolerance)
            elif triangle := _triangle_of(call):
                lines += self._solutions(name, triangle, tolerance)
                is_caught = True
            else:
                unjudged |= {each for name in call.routine.outputs for each in self._buffers(name)}
        if fault.kind == "wrong" and self._outputs and not is_caught:
            lines += self._recognition(self._outputs, fault.reason)
        return lines + self._untouched(unjudged) + (self.repetition() if fault.kind == "unstable" else [])

    def only_outputs_changed(self) -> list[str]:
        """Whatever their values."""
        lines = []
        for form in (self._call._replace(routine=routine) for routine in self._call.routine.writable_forms):
            for name in filter(self._buffers, form.routine.outputs):
                if (layout := form.layout(name)).stored:
                    table = self._file.table([np.asarray(layout.position(*coordinates(layout)))])  # type: ignore[arg-type]
                    lines.append(f"allow({name}, {name}_before, {parts_of(form.precision.of[name])}, {table});")
        return [*dict.fromkeys(lines), *self._untouched(set())]

    def _untouched(self, unjudged: set[int]) -> list[str]:
        lines = []
        for buffer, (name, _, _, length, *_) in self._operands.arrays.items():
            if buffer in unjudged:
                lines.append(f"(void){name}_before;")
            else:
                lines.append(f'check_same("{name}", "must not be written", {name}, {name}_before, {length});')
        return lines

    def _all(self, value: float) -> Snapshot:
        call = self._call
        shapes = {name: (call.batch_count, call.layout(name).stored) for name in call.routine.outputs}
        return {name: np.full(shape, value, DTYPES[call.precision.of[name]]) for name, shape in shapes.items()}

    def _buffers(self, name: str) -> set[int]:
        buffers = {self._call.member(name, member).buffer for member in range(self._call.batch_count)}
        return buffers & self._operands.arrays.keys()

    def _pointer(self, name: str, member: int, suffix: str = "") -> str:
        return self._operands.pointer(name, self._call.member(name, member), suffix)

    def _label(self, name: str, member: int) -> str:
        pointer = self._pointer(name, member)
        return f"({pointer})" if " " in pointer else pointer

    def _indexes(self, name: str) -> Array:
        layout = self._call.layout(name)
        return np.asarray(layout.position(*coordinates(layout)))  # type: ignore[arg-type]

    def _split(self, name: str, values: Array) -> list[Array]:
        return [values.real, values.imag][: parts_of(self._call.precision.of[name])]

    def _values(self, name: str, wanted: Wanted) -> Iterator[str]:
        parts = parts_of(self._call.precision.of[name])
        for member, (values, bounds) in enumerate(zip(wanted.values, _rounded_up(wanted.bounds), strict=True)):
            if name == self._call.routine.result:
                texts = ", ".join(number(part.item()) for part in self._split(name, values))
                both = f"(double[2]){{creal(result), cimag(result)}}, (double[2]){{{texts}}}"
                yield wrapped(f'compare("result", 0, {parts}, {both}, {number(bounds.item())});')
            elif values.size:
                table = self._file.table([self._indexes(name), *self._split(name, values), bounds])
                arrays = f"{self._pointer(name, member)}, {self._pointer(name, member, '_before')}"
                yield f'check_values("{self._label(name, member)}", {arrays}, {parts}, {table});'

    def _solutions(self, name: str, triangle: str, residual: Residual) -> Iterator[str]:
        """A solution from the right is that of the transposes from the left."""
        call = self._call
        of_t, of_x = call.layout(triangle), call.layout(name)
        of_t = of_t if call.args["transa"] == "N" else of_t.transposed()
        if call.args.get("side") == "R":
            of_t, of_x = of_t.transposed(), of_x.transposed()
        alpha = complex(call.args.get("alpha", 1))
        relative, absolute = _rounded_up(np.array(residual)).tolist()
        for member in range(call.batch_count):
            rows = [
                f".t = {self._pointer(triangle, member, '_before')}, .of_t = {_layout(of_t)}",
                f".x = {self._pointer(name, member)}, .b = {self._pointer(name, member, '_before')}, "
                f".of_x = {_layout(of_x)}",
                f".rows = {of_x.rows}, .columns = {of_x.cols}, .below = {of_t.below}, .above = {of_t.above}, "
                f".parts = {parts_of(call.precision.of[name])}",
                f".unit_diagonal = {int(of_t.unit_diagonal)}, .conjugated = {int(call.args['transa'] == 'C')}, "
                f".may_overflow = {int(judge(call, self._inputs, self._all(np.nan)) is None)}",
                f".alpha = {{{number(alpha.real)}, {number(alpha.imag)}}}, .relative = {relative}, "
                f".absolute = {absolute}",
            ]
            fields = ",\n    ".join(rows)
            yield f'check_solution("(T X) at {self._label(name, member)}", (struct system){{\n    {fields}}});'

    def _recognition(self, outputs: Snapshot, reason: str) -> list[str]:
        """Where no bound tells the fault from rounding, the wrong result is known by its value."""
        call, conditions = self._call, []
        for name in call.routine.outputs:
            parts = parts_of(call.precision.of[name])
            is_set = in_use(call, name, np.ones(outputs[name].shape, complex), written=True) != 0
            if call.layout(name).structure == "givens":
                is_set = ~np.isnan(in_use(call, name, outputs[name], np.nan))
            for member, (values, kept) in enumerate(zip(outputs[name], is_set, strict=True)):
                if name == call.routine.result:
                    value = complex(values.item())
                    conditions.append(f"creal(result) == {number(value.real)} && cimag(result) == {number(value.imag)}")
                elif kept.any():
                    table = self._file.table([self._indexes(name)[kept], *self._split(name, values[kept])])
                    conditions.append(f"holds({self._pointer(name, member)}, {parts}, {table})")
        known = "\n    && ".join(conditions)
        return [
            "/* No simple bound shows this fault, so the wrong result is known by its value. */",
            f"if ({known}) {{\n    puts({string(reason)});\n    faults++;\n}} else {{",
            '    puts("this is not the wrong result that was reported, but this program cannot prove it right");\n}',
        ]

    def repetition(self) -> list[str]:
        lines = []
        if self._call.routine.result and not self._call.routine.lapack:
            lines += [
                "static double first[2], runs;",
                "if (!runs++) first[0] = creal(result), first[1] = cimag(result);",
                'compare("result, against the first run", 0, 2, (double[]){creal(result), cimag(result)}, first, 0);',
            ]
        for buffer in sorted({each for name in self._call.routine.outputs for each in self._buffers(name)}):
            name, _, _, length, *_ = self._operands.arrays[buffer]
            lines += [
                f"static real *{name}_first;",
                f"if (!{name}_first) {name}_first = copy_of({name}, {length});",
                f'check_same("{name}", "differs from the first run", {name}, {name}_first, {length});',
            ]
        return lines


def _triangle_of(call: Call) -> str | None:
    return next((name for name, operand in call.routine.operands.items() if operand.structure == "triangular"), None)


def _layout(layout: Layout) -> str:
    return f"{{{layout.start}, {layout.row_stride}, {layout.col_stride}, {layout.row_growth}, {layout.col_growth}}}"


def _rounded_up(bounds: Array) -> Array:
    """To a few digits, where there are few enough to be read."""
    if bounds.size > 1000:
        return bounds
    wider = bounds * (1 + 0.51 * 10.0 ** (1 - _BOUND_DIGITS))
    return np.array([float(f"{each:.{_BOUND_DIGITS}g}") for each in wider.ravel()]).reshape(bounds.shape)


def _exceeds(got: Array, wanted: Wanted) -> bool:
    """As `compare` finds."""
    with np.errstate(all="ignore"):
        bounds = _rounded_up(wanted.bounds)
        right = np.where(np.isfinite(wanted.values), abs(got - wanted.values) <= bounds, ~np.isfinite(got))
    return not (right | np.isinf(bounds)).all()
