import pyopencl as cl
import pyopencl.array
import pytest
from blas.both_kinds import owner_of


@pytest.fixture(params=["numpy", "device"])
def put(request, handle):
    """Gives an array of the kind under test, with the strides and offset of a NumPy view."""

    def on_device(view):
        owner = owner_of(view)
        data = cl.array.to_device(handle.queue, owner.ravel("K").view("u1")).base_data
        offset = view.ctypes.data - owner.ctypes.data if view.size else 0
        return cl.array.Array(handle.queue, view.shape, view.dtype, data=data, offset=offset, strides=view.strides)

    return on_device if request.param == "device" else lambda view: view
