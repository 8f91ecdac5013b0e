"""A call in C through CLBlast or cuBLAS. Its arrays are made and checked on the host, and copied there and back."""

import struct
from collections.abc import Iterator, Mapping

from blastrace.backends.case import Case
from blastrace.interfaces import cblas, clblast, cublas_steps
from blastrace.interfaces.cublas_steps import Argument, Constant, Handle, Integer, Pointers, Step
from blastrace.interfaces.device import ArgumentKind
from blastrace.operands.memory import GUARD
from blastrace.replay.reducing.c.data import Operands
from blastrace.replay.reducing.c.text import Unwritable, number, parts_of, real_type, string, wrapped
from blastrace.routines import Call, Ref
from blastrace.routines.errors import UnsupportedError
from blastrace.routines.types import TYPES, is_complex, is_integer, real_of

_FRACTION_BITS = {"f8_r": 3, "bf8_r": 2, "f16_r": 10, "bf16_r": 7}
_C_TYPES = {"f": "float", "d": "double", "b": "int8_t", "i": "int32_t", "I": "uint32_t", "q": "int64_t"}
_RESULT = "returned"  # an array, as the other operands are


def operands_for(case: Case, library: str) -> Operands:
    if case.call.routine.lapack:
        raise Unwritable("it takes a LAPACK over a device's BLAS")
    if library == "clblast":
        return Operands(case, whole=clblast.takes_whole(case.call))
    return Operands(case, whole=True, in_place=cublas_steps.overwrites_c(case.call, case.interface))


def through_clblast(case: Case, operands: Operands, library: Mapping[str, str]) -> list[str]:
    rooms = {
        buffer: clblast.room_before(case.call, case.interface, _alignment(case, operands, buffer))
        for buffer in operands.arrays
    }
    symbol = clblast.symbol(operands.problems[0])
    lines = [f'FIND(function, "{symbol}");', f"start_opencl({string(library.get('device', ''))});"]
    lines += _sent(operands, "to_opencl", rooms, index_type="i32_r")
    for position, problem in enumerate(operands.problems):
        types, texts = (", ".join(each) for each in zip(*_clblast_arguments(problem, operands, rooms), strict=True))
        lines += [wrapped(f"typedef int routine({types});")] * (position == 0)
        lines.append(wrapped(f'expect_success("{symbol}", ((routine *)announced(function))({texts}));'))
    return [*lines, *_fetched(operands, "from_opencl", first_index=0)]


def through_cublas(case: Case, operands: Operands, library: Mapping[str, str]) -> list[str]:
    try:
        steps = cublas_steps.steps_for(operands.call, case.interface)
    except UnsupportedError as error:
        raise Unwritable(str(error)) from None
    lines = [f'FIND(function, "{steps.work[0].symbol}");', "start_cuda();"]
    alignments = {buffer: _alignment(case, operands, buffer) for buffer in operands.arrays}
    lines += _sent(operands, "to_gpu", alignments, index_type=case.call.precision.of.get("result", ""))
    for step in (steps.handle, *steps.before):
        lines += [f"void *{each.name};" for each in step.arguments if isinstance(each, Handle) and each.is_made]
        lines.append(wrapped(f"CALL({step.symbol}, {_cublas_arguments(step, operands)});"))
    for step in steps.work:
        call = f"((int (*)(address, ...))announced(function))({_cublas_arguments(step, operands)})"
        lines.append(wrapped(f'expect_success("{step.symbol}", {call});'))
    return [*lines, *_fetched(operands, "from_gpu", first_index=1)]


def _alignment(case: Case, operands: Operands, buffer: int) -> int:
    """Of a buffer's array on the device."""
    name, place = operands.first_in(buffer)
    size = case.call.element_size(name)
    return (case.alignments.get(name, place.offset * size) - operands.index_of(name, place) * size) % GUARD


def _format(type_name: str) -> str:
    bits = 0 if is_integer(type_name) else _FRACTION_BITS.get(type_name, -1)
    return f"FORMAT({TYPES[real_of(type_name)].size}, {bits})"


def _sent(operands: Operands, function: str, places: Mapping[int, int], index_type: str) -> Iterator[str]:
    call = operands.call
    for buffer, array in operands.arrays.items():
        format = _format(call.precision.of[operands.first_in(buffer)[0]])
        yield f"MIRROR {array.name}_copy = {function}({array.name}, {array.length}, {format}, {places[buffer]});"
    if call.routine.result:
        type_name = call.precision.of[call.routine.result]
        format = _format(index_type if is_integer(type_name) else type_name)
        yield f"real *{_RESULT} = array(2 * sizeof(real), 0, VALUES(real, UNSET));"
        yield f"MIRROR {_RESULT}_copy = {function}({_RESULT}, 2, {format}, 0);"


def _fetched(operands: Operands, function: str, first_index: int) -> Iterator[str]:
    yield from (f"{function}({array.name}_copy);" for array in operands.arrays.values())
    if result := operands.call.routine.result:
        type_name = operands.call.precision.of[result]
        value = f"CMPLX({_RESULT}[0], {_RESULT}[1])" if is_complex(type_name) else f"{_RESULT}[0]"
        yield f"{function}({_RESULT}_copy);"
        yield f"result = {value}{' + 1' * (is_integer(type_name) and first_index == 0)};"


def _clblast_arguments(problem: Call, operands: Operands, rooms: Mapping[int, int]) -> Iterator[tuple[str, str]]:
    """Each is its type and its text."""
    values = {"layout": "C", **problem.args}
    for name, kind in clblast.parameters(problem.routine).items():
        operand = name.removesuffix("_offset")
        if operand == problem.routine.result:
            yield ("address", f"{_RESULT}_copy.on_device") if name == operand else ("size_t", "0")
        elif operand in problem.routine.operands:
            place = values[operand]
            offset = rooms[place.buffer] // problem.element_size(operand) + operands.index_of(operand, place)
            buffer = f"{operands.arrays[place.buffer].name}_copy.on_device"
            yield ("address", buffer) if name == operand else ("size_t", f"{offset} /*{name}*/")
        elif kind is ArgumentKind.INT:
            yield "int", f"{cblas.ENUMS[name][values[name]]} /*{name}={values[name]}*/"
        elif kind is ArgumentKind.SCALAR:
            yield _by_value(problem, name)
        else:
            yield "size_t", f"{values[name]} /*{name}*/"
    yield from (("address", "&queue"), ("address", "NULL"))


def _by_value(problem: Call, name: str) -> tuple[str, str]:
    type_name, value = problem.precision.of[name], problem.args[name]
    c_type = real_type(type_name)
    if parts_of(type_name) == 1:
        return c_type, f"{number(value, c_type)} /*{name}*/"
    return f"{c_type} complex", f"CMPLX({number(value.real, c_type)}, {number(value.imag, c_type)}) /*{name}*/"


def _cublas_arguments(step: Step, operands: Operands) -> str:
    return ", ".join(_cublas_argument(each, operands) for each in step.arguments)


def _cublas_argument(argument: Argument, operands: Operands) -> str:
    match argument:
        case Integer(value, name):
            return f"{value:d}L /*{name}*/"
        case Constant((value,), "e", name):  # C has no half
            return f"(uint16_t[]){{{int.from_bytes(struct.pack('<e', value), 'little'):#x}}} /*{name}={value}*/"
        case Constant(values, format, name):
            c_type = _C_TYPES[format]
            return f"({c_type}[]){{{', '.join(number(each, c_type) for each in values)}}} /*{name}*/"
        case Handle(name, is_made):
            return "&" * is_made + name
        case Pointers(operand, places, array_on):
            pointers = ", ".join(_device_pointer(operands, operand, place) for place in places)
            array = f"(char *[]){{{pointers}}}"
            return {"": pointers, "host": array, "device": f"on_gpu(0, {array}, {8 * len(places)})"}[array_on]
    return f"on_gpu(0, NULL, {cublas_steps.WORKSPACE_BYTES})"


def _device_pointer(operands: Operands, name: str, place: Ref) -> str:
    if name == operands.call.routine.result:
        return f"{_RESULT}_copy.on_device"
    offset = operands.index_of(name, place) * operands.call.element_size(name)
    return f"{operands.arrays[place.buffer].name}_copy.on_device" + (f" + {offset}" if offset else "")
