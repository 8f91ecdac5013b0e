"""A LAPACK call in C: its arguments, its query for workspace, and its operands as whole matrices to be checked."""

import re
from collections.abc import Iterator

import numpy as np

from blastrace.backends.cpu_lapack import least_workspace, passed_integer
from blastrace.interfaces import fortran
from blastrace.operands import Snapshot
from blastrace.operands.elements import coordinates, has_non_finite
from blastrace.replay.reducing.c.data import DataFile
from blastrace.replay.reducing.c.interface import symbols
from blastrace.replay.reducing.c.lapack_claims import claims
from blastrace.replay.reducing.c.text import block, number, parts_of, real_type, string, wrapped
from blastrace.routines import Call, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import is_complex, is_integer

_MIRRORS = {"symmetric": "T", "hermitian": "C"}


def definitions(call: Call) -> str:
    """What lapack.c needs to know."""
    limits = np.finfo(DTYPES[call.precision.types[0]])
    order = max(call.args[name] for name in call.routine.named(Role.SIZE) if name in ("m", "n"))
    ilaver = symbols(["ilaver"], fortran.SPELLINGS)
    values = {"EPS": f"{float(limits.eps)!r}L", "TINY": f"{float(limits.tiny)!r}L", "ORDER": order, "ILAVER": ilaver}
    return "\n".join(f"#define {name} {value}" for name, value in values.items())


class LapackCall:
    def __init__(self, call: Call, inputs: Snapshot | None, file: DataFile) -> None:
        self._call, self._inputs, self._file = call, inputs, file
        self._is_finite = not inputs or not has_non_finite(self._call, inputs)
        is_judged = self._is_finite and all(self._call.args.get(size) != 0 for size in ("m", "n"))
        self._claims = claims(self._call, is_complex(self._call.precision.types[0])) if is_judged else []
        self._words = set(re.findall(r"\w+", re.sub('"[^"]*"', "", " ".join(self._claims))))

    def arguments(self) -> Iterator[str]:
        """All but the arrays of numbers."""
        call, routine = self._call, self._call.routine
        names = routine.named(Role.SIZE, Role.INDEX, Role.LEADING)
        yield wrapped(f"const int64_t {', '.join(f'{name} = {passed_integer(call, name)}' for name in names)};")
        for name in routine.scalars:
            c_type = real_type(call.precision.of[name])
            yield f"const {c_type} {name} = {number(call.args[name], c_type)};"
        for name in filter(self._is_integer, routine.operands):
            count = call.layout(name).stored
            given = self._inputs[name] if self._inputs and call.reads(name) else np.arange(1, count + 1)
            values = self._file.table([given]) if call.reads(name) and count else "NULL, 0"
            yield f"void *{name} = integers({call.extent(name)}, {values});"

    def inputs(self) -> list[str]:
        """Those that the claims name, as matrices."""
        names = [name for name in self._call.routine.operands if name.upper() in self._words]
        return [self._matrix(self._call, name, name.upper(), "input({})") for name in names]

    def statements(self) -> list[str]:
        call, routine = self._call, self._call.routine
        passed = [self._argument(name) for name in (*routine.params, *fortran.trailing(routine, call.precision))]
        lengths = ["1" for _ in routine.named(Role.FLAG)]  # the hidden length of each flag
        types = ["int64_t (*)(const real *)" if each == "is_negative" else "address" for each in passed]
        run = wrapped(f"((routine *)announced(fortran))({', '.join(passed + lengths)});")
        lines = self._with_workspace(run)
        if self._is_finite:
            lines = ["atexit(on_stop), is_in_lapack = 1;", *lines, "is_in_lapack = 0;"]
        return [
            f"FIND(fortran, {symbols([call.name], fortran.SPELLINGS)});",
            f'if (!fortran) give_up("the library has no {call.name}");',
            wrapped(f"typedef void routine({', '.join(types + ['size_t'] * len(lengths))});"),
            *lines,
            'printf("info is %ld\\n", integer_at(info, 0));',
        ]

    def checks(self, wrong: Snapshot | None, reason: str) -> list[str]:
        """`wrong` has the outputs that were judged so. Their bits give away a fault that no claim here shows."""
        after, lines = self._call.afterwards, ["uint64_t fingerprint = 0;"]
        for name in filter(
            lambda name: after.layout(name).stored or f"{name.upper()}_out" in self._words, after.routine.outputs
        ):
            lines.append(self._matrix(after, name, f"{name.upper()}_out", "output({}, &fingerprint)"))
        if self._claims:
            lines.append(block("if (integer_at(info, 0) == 0)", self._claims))
        lines.append("faults += integer_at(info, 0) < 0;" if self._is_finite else "")
        if wrong:
            known = f"if (!faults && fingerprint == {self._fingerprint(wrong):#x}u)"
            lines.append(
                block(
                    known, [f"puts({string(f'This is the very result that was judged wrong: {reason}')});", "faults++;"]
                )
            )
        return lines

    def _is_integer(self, name: str) -> bool:
        return is_integer(self._call.precision.of[name])

    def _argument(self, name: str) -> str:
        routine = self._call.routine
        if routine.roles.get(name) is Role.FLAG:
            return f'"{self._call.args[name]}"'
        if name not in routine.operands:
            is_array = name not in routine.roles and not name.startswith("l")
            return name if is_array else f"&{name}"
        return "is_negative" if routine.operands[name].structure == "predicate" else name

    def _with_workspace(self, run: str) -> list[str]:
        call = self._call
        workspace, type_name = call.routine.workspace, call.precision.types[0]
        lengths = workspace.lengths(type_name)
        arrays = [name for name in workspace.passed(type_name) if name not in lengths]
        if not arrays:
            return [run]
        lines = [
            f"int64_t {', '.join(f'{name} = -1' for name in lengths)}; /* a query for workspace */",
            f"void {', '.join(f'*{name} = workspace(0)' for name in arrays)};",
            run,
        ]
        for name in arrays:
            answer = f"integer_at({name}, 0)" if is_integer(workspace.type_of(name, type_name)) else f"*(real *){name}"
            length = f"l{name} = " if f"l{name}" in lengths else ""
            lines.append(f"{name} = workspace({length}asked({answer}, {least_workspace(call, name)}));")
        return [*lines, run]

    def _matrix(self, call: Call, name: str, variable: str, loading: str) -> str:
        layout, operand = call.layout(name), call.routine.operands[name]
        sizes = [str(layout.rows), str(layout.cols)]
        if count := operand.counted_by:
            found = f"integer_at(info, 0) ? 0 : fmax(0, fmin(integer_at({count}, 0), {sizes[operand.is_matrix]}))"
            sizes[operand.is_matrix] = found
        parts = 0 if self._is_integer(name) else parts_of(call.precision.of[name])
        fields = ", ".join(map(str, [*sizes, layout.start, layout.col_stride, layout.below, layout.above, parts]))
        loaded = loading.format(f"{name}, (struct shape){{{fields}}}")
        if variable not in self._words:
            return wrapped(f"{loaded};")
        loaded = f"unit({loaded})" if layout.unit_diagonal else loaded
        loaded = f"mirrored({loaded}, '{_MIRRORS[layout.structure]}')" if layout.structure in _MIRRORS else loaded
        return wrapped(f"matrix {variable} = sized({loaded});")

    def _fingerprint(self, outputs: Snapshot) -> int:
        """As lapack.c's `output` makes it."""
        after, total = self._call.afterwards, 0
        for name in after.routine.outputs:
            layout = after.layout(name)
            if layout.stored or f"{name.upper()}_out" in self._words:
                rows, cols = coordinates(layout)
                with np.errstate(all="ignore"):
                    values = outputs[name][0].astype(np.complex128)
                    sums = values.real + 2 * values.imag + 0.0
                bits = sums.view(np.uint64)
                marks = np.where(np.isfinite(sums), bits + (bits >> 32), 1)
                weights = (2 * (rows + cols * layout.rows) + 1).astype(np.uint64)
                total = (total * 1000003 + int((weights * marks).sum())) % 2**64
        return total
