"""What the BLAS functions need to know of the two kinds of array."""

from collections.abc import Sequence
from ctypes import c_char
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.lib.stride_tricks import as_strided

from blastrace.layers.naming import BufferNames
from blastrace.operands import Array, gather, scatter
from blastrace.routines import Call, Ref

DeviceArray = pyopencl.array.Array
Operand = DeviceArray | np.ndarray[Any, Any]
Scalar = complex | np.number[Any] | Operand


def members_of(operand: Any) -> Sequence[Any]:
    return operand if isinstance(operand, list | tuple) else (operand,)


def logged_ref(array: Operand, names: BufferNames) -> Ref:
    """The array's place in the allocation that it is a view of."""
    if isinstance(array, DeviceArray):
        known: Ref | None = getattr(array, names.attribute, None)
        if known is None:
            buffer = array.base_data  # an empty array has none
            number = names.of_host_array(array) if buffer is None else names.of_device_buffer(buffer)
            setattr(array, names.attribute, known := Ref(number, array.offset // array.dtype.itemsize))
        return known
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    distance = 0 if owner is array else array.ctypes.data - np.lib.array_utils.byte_bounds(owner)[0]
    return Ref(names.of_host_array(owner), distance // array.itemsize)


def leading_bytes(array: Operand, elements: int, queue: cl.CommandQueue) -> Array:
    """The memory from an array's first element on: a view of a host array's, or a copy of a device array's."""
    if isinstance(array, np.ndarray):
        flat = np.asarray(array).ravel("K") if array.flags.forc else as_strided(array, (elements,), (array.itemsize,))
        return flat[:elements].view(np.uint8)
    data = np.empty(elements * array.dtype.itemsize, np.uint8)
    if elements:
        source: Any = array.base_data
        offset = array.offset
        if isinstance(source, cl.SVMPointer):  # pyopencl takes no offset into one
            source, offset = cl.SVM((c_char * data.size).from_address(source.svm_ptr + offset)), 0
        cl.enqueue_copy(queue, data, source, src_offset=offset, wait_for=events_of(array, queue))
    return data


def events_of(array: DeviceArray, queue: cl.CommandQueue) -> list[cl.Event]:
    """Ready to be waited for on `queue`. A runtime need not start another queue's commands until that is flushed."""
    if array.queue is not queue and array.queue is not None:
        array.queue.flush()
    return array.events


def stored_elements(call: Call, name: str, operand: Any, queue: cl.CommandQueue) -> Array:
    """The operand's part of a snapshot."""
    call, memory = _over_members(call, name, operand, queue)
    return gather(call, name, memory)


def write_elements(call: Call, name: str, operand: Any, queue: cl.CommandQueue, elements: Array) -> None:
    """Writes a host operand, and leaves its padding alone: another thread may be using that."""
    call, memory = _over_members(call, name, operand, queue)
    scatter(call, name, memory, elements)


def _over_members(call: Call, name: str, operand: Any, queue: cl.CommandQueue) -> tuple[Call, dict[int, Array]]:
    if not isinstance(operand, list | tuple):
        return call.changed(**{name: Ref(0)}), {0: leading_bytes(operand, call.span(name).stop, queue)}
    extent = call.layout(name).extent
    memory = {i: leading_bytes(member, extent, queue) for i, member in enumerate(operand[: call.batch_count])}
    return call.changed(**{name: tuple(map(Ref, memory))}), memory
