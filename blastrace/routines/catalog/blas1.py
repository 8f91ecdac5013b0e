"""Descriptions of the vector routines."""

from dataclasses import replace
from functools import partial

from blastrace.routines.operand import cells, vector
from blastrace.routines.parameters import Parameter, Role
from blastrace.routines.precision import Typing, mixed, typed
from blastrace.routines.routine import Routine, describe

_describe = partial(describe, family="Level 1", elementwise=True, zero_increments=True)

_RESULT = cells().written().as_result()
_AXPY = {"x": vector().times("alpha"), "y": vector().updated()}
_SCAL = {"x": vector(forward_only=True).updated()}
_DOT = {"x": vector(), "y": vector(), "result": _RESULT}
_NRM2 = {"x": vector(), "result": _RESULT}
_SCAN = {"x": vector(forward_only=True), "result": _RESULT}
_PAIR = {"x": vector().updated(), "y": vector().updated()}
_ROTATION = {"c": Parameter(Role.SCALAR, 0.6), "s": Parameter(Role.SCALAR, 0.8)}


def _with_real_result(name: str) -> list[Typing]:
    return typed("{}" + name, "s d") + typed("sc" + name, "c", real="result") + typed("dz" + name, "z", real="result")


def _search(name: str, extreme: str, netlib: str) -> Routine:
    # The index goes to an array of either width; the first is the default.
    typings = [
        replace(typing, exceptions={"result": index_type}, netlib=typing.netlib and index_type == "i64_r")
        for index_type in ("i64_r", "i32_r")
        for typing in typed("i{}" + name[1:], netlib=netlib)
    ]
    summary = f"result = the index, from 1, of the first {extreme} |re x| + |im x|, or of the first NaN"
    return _describe(name, summary, "n x incx", typings, _SCAN, lambda v: 0)


def _dot_ex(name: str, summary: str) -> Routine:
    params = "n x x_type incx y y_type incy result_type execution_type"
    types = ("s s s s", "d d d d", "c c c c", "z z z z", "h h h h", "h h h s", "bf bf bf s", "s s d d")
    return _describe(name, summary, params, mixed(name, *types), _DOT, lambda v: 2 * v.n)


# fmt: off
LEVEL_1 = [
    _describe("asum", "result = the sum of |re x| + |im x|", "n x incx",
              _with_real_result("asum"), _SCAN, lambda v: 2 * v.n),
    _describe("axpy", "y = alpha x + y", "n alpha x incx y incy",
              typed("{}axpy", "s d c z h"), _AXPY, lambda v: 2 * v.n),
    _describe("axpy_ex", "y = alpha x + y", "n alpha alpha_type x x_type incx y y_type incy execution_type",
              mixed("axpy_ex", "s s s s", "d d d d", "c c c c", "z z z z",
                    "h h h h", "h h h s", "s h h s", "bf bf bf s", "s bf bf s"),
              _AXPY, lambda v: 2 * v.n),
    _describe("axpby", "y = alpha x + beta y", "n alpha x incx beta y incy", typed("{}axpby", netlib=""),
              {"x": vector().times("alpha"), "y": vector().updated().times("beta")},
              lambda v: 3 * v.n, batchable=False),
    _describe("copy", "y = x", "n x incx y incy",
              typed("{}copy"), {"x": vector(), "y": vector().written()}, lambda v: 0),
    _describe("dot", "result = x^T y", "n x incx y incy",
              typed("{}dot", "s d") + typed("{}dotu", "c z") + typed("{}dot", "h bf"), _DOT, lambda v: 2 * v.n),
    _describe("dotc", "result = x^H y", "n x incx y incy",
              typed("{}dotc", netlib="c z"), _DOT, lambda v: 2 * v.n),
    _dot_ex("dot_ex", "result = x^T y"),
    _dot_ex("dotc_ex", "result = x^H y"),
    _describe("dsdot", "result = x^T y, computed and returned in fp64", "n x incx y incy",
              [Typing("dsdot", ("f32_r",), {"result": "f64_r"}, netlib=True, compute="f64_r")],
              _DOT, lambda v: 2 * v.n, batchable=False),
    _describe("sdsdot", "result = alpha + x^T y, computed in fp64", "n alpha x incx y incy",
              [Typing("sdsdot", ("f32_r",), netlib=True, compute="f64_r")],
              _DOT, lambda v: 2 * v.n, batchable=False),
    _search("iamax", "largest", netlib="s d c z"),
    _search("iamin", "smallest", netlib=""),
    _describe("nrm2", "result = the 2-norm of x", "n x incx",
              _with_real_result("nrm2"), _NRM2, lambda v: 2 * v.n),
    _describe("nrm2_ex", "result = the 2-norm of x", "n x x_type incx result_type execution_type",
              mixed("nrm2_ex", "s s s", "d d d", "c s s", "z d d", "h h s", "bf bf s"), _NRM2, lambda v: 2 * v.n),
    _describe("rot", "x, y = c x + s y, c y - conj(s) x", "n x incx y incy c s",
              [*typed("{}rot", "s d", slots=3),
               Typing("crot", ("f32_c", "f32_r", "f32_c"), {"c": "f32_r"}),
               Typing("zrot", ("f64_c", "f64_r", "f64_c"), {"c": "f64_r"}),
               Typing("csrot", ("f32_c", "f32_r", "f32_r"), {"c": "f32_r", "s": "f32_r"}, netlib=True),
               Typing("zdrot", ("f64_c", "f64_r", "f64_r"), {"c": "f64_r", "s": "f64_r"}, netlib=True)],
              _PAIR, lambda v: 6 * v.n, _ROTATION, real_variant="s"),
    _describe("rotg", "c, s = the rotation that takes (a, b) to (r, 0); a = r, and a real b = z", "a b c s",
              [*typed("{}rotg", "s d", slots=2),
               Typing("crotg", ("f32_c", "f32_r"), {"c": "f32_r"}, netlib=True),
               Typing("zrotg", ("f64_c", "f64_r"), {"c": "f64_r"}, netlib=True)],
              {"a": cells().updated(), "b": cells().updated(), "c": cells().written(), "s": cells().written()},
              lambda v: 0),
    _describe("rotm", "x, y = h11 x + h12 y, h21 x + h22 y, with H from param", "n x incx y incy param",
              typed("{}rotm", "s d"), {**_PAIR, "param": cells(5, "givens")}, lambda v: 6 * v.n),
    _describe("rotmg", "param = the modified rotation that zeroes y1; d1, d2 and x1 follow", "d1 d2 x1 y1 param",
              typed("{}rotmg", "s d"),
              {"d1": cells().updated(), "d2": cells().updated(), "x1": cells().updated(), "y1": cells(),
               "param": cells(5, "givens").written()},
              lambda v: 0),
    _describe("scal", "x = alpha x", "n alpha x incx",
              [*typed("{}scal", slots=2),
               Typing("csscal", ("f32_c", "f32_r"), {"alpha": "f32_r"}, netlib=True),
               Typing("zdscal", ("f64_c", "f64_r"), {"alpha": "f64_r"}, netlib=True)],
              _SCAL, lambda v: v.n, real_variant="alpha"),
    _describe("scal_ex", "x = alpha x", "n alpha alpha_type x x_type incx execution_type",
              mixed("scal_ex", "s s s", "d d d", "c c c", "z z z", "s c c", "d z z",
                    "h h h", "h h s", "s h s", "bf bf s", "s bf s"),
              _SCAL, lambda v: v.n),
    _describe("swap", "x, y = y, x", "n x incx y incy", typed("{}swap"), _PAIR, lambda v: 0),
]
# fmt: on
