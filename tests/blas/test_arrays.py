"""The array functions against NumPy and SciPy. Small whole numbers make every product exact."""

import itertools

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
import scipy.linalg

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


def owner_of(array):
    return array if array.base is None else owner_of(array.base)


@pytest.fixture(params=["numpy", "device"])
def put(request, handle):
    """Gives an array of the kind under test, with the strides and offset of a NumPy view."""

    def on_device(view):
        owner = owner_of(view)
        data = cl.array.to_device(handle.queue, owner.ravel().view(np.uint8)).base_data
        offset = view.ctypes.data - owner.ctypes.data if view.size else 0
        return cl.array.Array(handle.queue, view.shape, view.dtype, data=data, offset=offset, strides=view.strides)

    return on_device if request.param == "device" else lambda view: view


def fetched(array):
    if not isinstance(array, cl.array.Array):
        return array
    memory = np.empty(array.base_data.size, np.uint8)
    cl.enqueue_copy(array.queue, memory, array.base_data, wait_for=array.events)
    return np.ndarray(array.shape, array.dtype, memory, array.offset, array.strides)


def assert_same(got, expected):
    np.testing.assert_array_equal(fetched(got), expected, strict=True)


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
        ("matmul", (np.ones(2), np.ones(2, np.float32)), "b.dtype = 'float32'"),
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
