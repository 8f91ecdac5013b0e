"""Treats NumPy's arrays and pyopencl's alike."""

import numpy as np
import pyopencl as cl
import pyopencl.array


def owner_of(array):
    return array if array.base is None else owner_of(array.base)


def fetched(array):
    if not isinstance(array, cl.array.Array):
        return array
    if not array.size:
        return array.get()
    memory = np.empty(array.base_data.size, np.uint8)
    cl.enqueue_copy(array.queue, memory, array.base_data, wait_for=array.events)
    return np.ndarray(array.shape, array.dtype, memory, array.offset, array.strides)


def assert_same(got, expected):
    np.testing.assert_array_equal(fetched(got), expected, strict=True)
