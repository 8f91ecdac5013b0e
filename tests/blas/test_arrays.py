"""The array functions against NumPy and SciPy. Small whole numbers make every product exact."""

import itertools

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
import scipy.linalg
from blas.both_kinds import assert_same, fetched, owner_of
from support import handle_with

import blastrace

LAYOUTS = {
    "row-major": lambda make, shape: make(shape),
    "column-major": lambda make, shape: make(shape[::-1]).T,
    "padded": lambda make, shape: make([n + 3 for n in shape])[tuple(slice(1, n + 1) for n in shape)],
    "sliced": lambda make, shape: make([2 * n for n in shape])[(slice(None, None, 2),) * len(shape)],
    "reversed": lambda make, shape: make(shape)[(slice(None, None, -1),) * len(shape)],
    "broadcast": lambda make, shape: np.broadcast_to(make(shape[1:]), shape),
}
PRODUCTS = [
    ((5, 7), (7, 3)),
    ((7,), (7, 3)),
    ((5, 7), (7,)),
    ((7,), (7,)),
    ((1, 1), (1, 4)),
    ((4, 1), (1, 1)),
    ((2, 5, 7), (7, 3)),
    ((7,), (2, 7, 3)),
    ((2, 3, 5, 7), (7,)),
    ((2, 1, 5, 4), (3, 4, 2)),
    ((2, 3, 2, 5, 4), (2, 3, 2, 4, 2)),
    ((1, 5, 4), (1, 1, 4, 1)),
    ((5, 0), (0, 3)),
    ((5, 0), (0,)),
    ((0,), (0,)),
    ((0, 4), (4, 3)),
    ((0, 2, 4), (4, 3)),
]
random = np.random.default_rng(0)


def drawn(layout, shape, dtype=np.float32):
    def make(shape):
        real, imaginary = random.integers(-3, 4, (2, *shape))
        return np.array(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)

    return LAYOUTS[layout](make, shape)


@pytest.mark.parametrize(("a_shape", "b_shape"), PRODUCTS, ids=str)
def test_matmul_follows_numpy_for_any_strides(put, a_shape, b_shape):
    for a_layout, b_layout in itertools.product(LAYOUTS, repeat=2):
        a, b = drawn(a_layout, a_shape), drawn(b_layout, b_shape)
        product = blastrace.matmul(put(a), put(b))
        assert isinstance(product, cl.array.Array) == isinstance(put(a), cl.array.Array)
        assert_same(product, a @ b)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.complex64])
def test_other_dtypes(put, dtype):
    exact = np.complex128 if dtype is np.complex64 else np.float64
    for a_shape, b_shape in PRODUCTS[:4] + PRODUCTS[6:7]:
        a, b = drawn("reversed", a_shape, dtype), drawn("column-major", b_shape, dtype)
        assert_same(blastrace.matmul(put(a), put(b)), np.array(a.astype(exact) @ b.astype(exact)).astype(dtype))
    assert fetched(blastrace.norm(put(np.array([3, -4], dtype)))) == 5


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "broadcast"])
def test_out_is_filled_and_its_neighbours_are_not(put, layout):
    a, b, view = drawn("row-major", (2, 5, 7)), drawn("row-major", (7, 3)), drawn(layout, (2, 5, 3))
    expected = owner_of(view).copy()
    np.ndarray(view.shape, view.dtype, expected, view.ctypes.data - owner_of(view).ctypes.data, view.strides)[:] = a @ b
    out = put(view)
    assert blastrace.matmul(put(a), put(b), out) is out
    assert owner_of(fetched(out)).tobytes() == expected.tobytes()


@pytest.mark.parametrize(("a_shape", "b_shape"), PRODUCTS, ids=str)
def test_alpha_and_beta(put, a_shape, b_shape):
    a, b = drawn("row-major", a_shape), drawn("column-major", b_shape)
    assert_same(blastrace.matmul(put(a), put(b), alpha=-2), -2 * (a @ b))
    for layout in ("row-major", "sliced") if (a @ b).ndim else ("row-major",):
        c = drawn(layout, (a @ b).shape)
        expected = np.array(0.5 * (a @ b) + 3 * c)
        assert_same(blastrace.matmul(put(a), put(b), put(c), alpha=0.5, beta=3), expected)


def test_a_zero_factor_leaves_its_term_unread(put):
    ones, nans = np.ones((3, 3), np.float32), np.full((3, 3), np.nan, np.float32)
    assert_same(blastrace.matmul(put(ones), put(ones), put(nans.copy()), alpha=2), 6 * ones)
    assert_same(blastrace.matmul(put(nans), put(ones), put(ones.copy()), alpha=0, beta=2), 2 * ones)


def test_factors_may_be_arrays_or_complex_and_are_not_rounded_to_half(put):
    a = drawn("row-major", (4, 4))
    two, expected, array = put(np.array(2, np.float32)), 2 * (a @ a + a), put(a.copy())
    assert_same(blastrace.matmul(array, array, array, alpha=two, beta=two), expected)
    assert_same(blastrace.matmul(put(a), put(a), alpha=1j), 1j * (a @ a))
    large = put(np.full((2, 2), 2**14, np.float16))
    assert_same(blastrace.matmul(large, large, alpha=2.0**-29), np.ones((2, 2), np.float16))


@pytest.mark.parametrize(
    ("factors", "message"),
    [({"beta": 1}, "beta = 1, but it multiplies out"), ({"alpha": "2"}, "a number"), ({"beta": np.ones(2)}, "one-el")],
)
def test_a_bad_factor_is_named(factors, message):
    with pytest.raises(blastrace.Error, match=message):
        blastrace.matmul(np.ones((2, 2)), np.ones((2, 2)), **factors)


@pytest.mark.parametrize("dtypes", ["? f", "b e", "B f", "h e", "i f", "Q f", "e f", "f d", "e F", "d F", "q F", "F D"])
def test_mixed_dtypes_are_promoted_as_in_numpy(put, dtypes):
    first, second = dtypes.split()
    a, b = abs(drawn("row-major", (2, 5, 7))).astype(first)[:, ::-1], drawn("sliced", (7, 3), second)
    if a.dtype.kind in "iu":
        a[0, 0] = 0
        a[0, 0, 0] = np.iinfo(first).max if a.dtype.kind == "u" else -100
    assert_same(blastrace.matmul(put(a), put(b)), a @ b)
    assert_same(blastrace.dot(put(b[:, 0]), put(a[1, 0])), b[:, 0] @ a[1, 0])


def test_bfloat16_and_half_meet_in_float32(put):
    a, b = drawn("row-major", (3, 3), ml_dtypes.bfloat16), drawn("row-major", (3, 3), np.float16)
    assert_same(blastrace.matmul(put(a), put(b)), a.astype(np.float32) @ b.astype(np.float32))


def test_whole_numbers_alone_become_float64(put):
    a, b = np.array([[2, 1], [0, 4]], np.int16), np.array([3, 4])
    assert_same(blastrace.norm(put(b)), np.linalg.norm(b))
    assert_same(blastrace.solve_triangular(put(a), put(b)), np.linalg.solve(a, b))
    a, b = a.astype(np.float16), b.astype(np.float32)
    assert_same(blastrace.solve_triangular(put(a), put(b)), scipy.linalg.solve_triangular(a, b))


@pytest.mark.parametrize(("given", "wanted"), ["fd", "df", "fe", "fD", "DF"])
def test_out_may_have_another_dtype(put, given, wanted):
    a, out = drawn("row-major", (4, 4), given), drawn("column-major", (4, 4), wanted)
    expected = (a @ a + out).astype(wanted)
    assert_same(blastrace.matmul(put(a), put(a), put(out), beta=1), expected)
    assert_same(blastrace.matmul(put(a), put(a), put(out)), np.matmul(a, a, out.copy()))


def test_a_host_array_may_have_either_byte_order():
    assert_same(blastrace.matmul(np.ones((2, 2), ">f4"), np.ones(2, ">f4")), np.full(2, 2, np.float32))


def test_promotion_to_float64_on_a_device_without_it():
    with handle_with(has_fp64=False) as handle, pytest.raises(blastrace.Error, match="int64 needs fp64"):
        blastrace.norm(cl.array.to_device(handle.queue, np.arange(3)), handle=handle)


def test_out_may_be_an_input(put):
    a = drawn("row-major", (40, 40))
    expected, array = a @ a, put(a)
    assert_same(blastrace.matmul(array, array, out=array), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dot_and_norm(put, layout):
    x, y = drawn(layout, (37,), np.complex64), drawn("sliced", (37,), np.complex64)
    assert_same(blastrace.dot(put(x), put(y)), np.dot(x, y))
    for shape in (37,), (4, 5), (2, 3, 2, 5), (0, 3):
        x = drawn(layout, shape, np.complex64)
        np.testing.assert_allclose(fetched(blastrace.norm(put(x))), np.linalg.norm(x), rtol=1e-6, strict=True)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "broadcast"])
@pytest.mark.parametrize("b_shape", [(6,), (6, 1), (6, 4), (6, 0)], ids=str)
def test_solve_triangular_follows_scipy(put, layout, b_shape):
    a = drawn(layout, (6, 6), np.complex64)
    a /= 8
    a[np.diag_indices(6)] += 2
    for b_layout, options in zip(
        itertools.cycle(LAYOUTS), itertools.product((0, "T", 2), (False, True), (False, True))
    ):
        b = drawn(b_layout, b_shape, np.complex64)
        original, given = b.copy(), put(b)
        x = blastrace.solve_triangular(put(a), given, *options)
        np.testing.assert_allclose(fetched(x), scipy.linalg.solve_triangular(a, b, *options), atol=1e-5, strict=True)
        assert b.size == 0 or (fetched(given) == original).all()


def test_a_singular_host_matrix_raises_as_in_scipy():
    with pytest.raises(np.linalg.LinAlgError, match=r"a\[1, 1\] = 0"):
        blastrace.solve_triangular(np.diag([1.0, 0.0]), np.ones(2))


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "logged"),
    [
        ((5, 7), (7, 3), ["sgemm"]),
        ((5, 7), (7,), ["sgemv"]),
        ((7,), (7,), ["sdot"]),
        ((2, 3, 5, 7), (7, 3), ["sgemm_strided_batched"]),
    ],
)
def test_a_product_is_one_logged_call(put, handle, tmp_path, a_shape, b_shape, logged):
    with blastrace.tracing("trace", trace_path=tmp_path / "trace"):
        blastrace.matmul(put(drawn("row-major", a_shape)), put(drawn("sliced", b_shape)), handle=handle)
    names = [line.split(",")[0] for line in (tmp_path / "trace").read_text().splitlines()]
    assert names == [f"blastrace_{name}" for name in logged]


def test_device_arrays_need_not_share_the_default_context(handle):
    queue = cl.CommandQueue(cl.Context([handle.queue.device]))
    x = cl.array.to_device(queue, np.array([3, 4], np.float32))
    assert blastrace.norm(x).get() == 5
    with pytest.raises(blastrace.Error, match=r"x\.context"):
        blastrace.norm(x, handle=handle)


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [
        ("matmul", (np.ones((2, 3)), np.ones((2, 3))), r"b.shape = \(2, 3\)"),
        ("matmul", (np.ones((2, 3, 3)), np.ones((4, 3, 3))), "broadcast"),
        ("matmul", (np.ones(()), np.ones(1)), "at least one axis"),
        ("matmul", (np.ones(2), np.ones(2, object)), "b.dtype = 'object'"),
        ("matmul", (np.ones(2), np.ones(2), np.ones((), int)), "out.dtype = 'int64'"),
        ("matmul", (np.ones(2), np.ones(2, complex), np.ones(())), "out.dtype = 'float64'.*complex128"),
        ("dot", (np.ones(2, bool), np.ones(2, int)), "x.dtype = 'bool'.*astype"),
        ("norm", (np.ones(2, np.longdouble),), "at most double precision"),
        ("matmul", (np.ones(2, int), np.ones(2, int)), "a.dtype = 'int64'"),
        ("matmul", ([1.0], [1.0]), r"type\(a\) = 'list'"),
        ("matmul", (np.ones((2, 2)), np.ones(2), np.ones(3)), "out.shape"),
        ("matmul", (np.ones((2, 2)), np.ones(2), np.broadcast_to(1.0, 2)), "writable"),
        ("dot", (np.ones((2, 2)), np.ones((2, 2))), "vector"),
        ("dot", (np.ones(2), np.ones(3)), "y.shape"),
        ("solve_triangular", (np.ones((2, 3)), np.ones(2)), "square"),
        ("solve_triangular", (np.ones((2, 2)), np.ones(3)), "b.shape"),
        ("solve_triangular", (np.ones((2, 2)), np.ones(2), 3), "trans = 3"),
    ],
)
def test_bad_input_is_named(function, args, message):
    with pytest.raises(blastrace.Error, match=f"{function}: .*{message}"):
        getattr(blastrace, function)(*args)
