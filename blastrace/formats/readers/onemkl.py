"""The arguments of oneMKL's C++ functions, as MKL_VERBOSE prints them on a GPU."""

import re

from blastrace.formats.entries import Record
from blastrace.formats.readers.format import call_from_texts, cut_off, find_routine, product, record
from blastrace.interfaces import netlib, row_major
from blastrace.routines import ROUTINES, Precision, Role, Routine, Terms
from blastrace.routines.terms import BITS, FULL, below

_TYPES = {"half": "f16_r", "bfloat16": "bf16_r", "float": "f32_r", "double": "f64_r", "complex<float>": "f32_c"}
_TYPES |= {"complex<double>": "f64_c", "int8_t": "i8_r", "uint8_t": "u8_r", "int32_t": "i32_r", "int": "i32_r"}
_COMPUTE_MODE = re.compile(r"float_to_(\w+)")
ROW_MAJOR_NOTE = "a row-major call is read as the column-major call on the transposed matrices"


def records(function: str, name: str, template: str, fields: list[str], tail: str) -> list[Record]:
    """Empty for a routine that we lack. A queue comes first. Addresses may be of buffers, so they are dropped."""
    types = [_TYPES.get(each, "") for each in re.sub(r"\w+::|\s", "", template).split(",") if each]
    found = _routine(re.sub(r"_batch(?:_strided)?$", "_strided_batched", name), types)
    if found is None:
        return []
    routine, precision = found
    params = netlib.params(routine)
    layout = [field for field in fields[:2] if field.endswith("Major")]
    fields = fields[1 + len(layout) :]
    texts = {
        param: text[:1] if routine.roles[param] is Role.FLAG else text
        for param, text in zip(params, fields, strict=False)
        if param not in routine.operands
    }
    if routine.batching != "single" and any(texts.get(size, "").startswith(("0x", "{")) for size in "nm"):
        return []  # the form with groups has the same name
    if len(fields) < len(params):
        raise cut_off(name, len(fields), len(params))
    by_rows = routine.has_matrix and (layout == ["RowMajor"] or "row_major::" in function)
    if by_rows:
        texts = row_major.column_major(routine, texts)
    if routine.base == "gemm" and types:
        a, b, c = (types * 3)[:3] if len(types) != 2 else (types[0], *types)
        named = {"a_type": b if by_rows else a, "b_type": a if by_rows else b, "c_type": c}
        call = product(texts | named, routine.batching)
    else:
        call = call_from_texts(routine, precision, netlib.with_outputs(routine, texts))
    if "mode:" in tail and routine.compute_bound:
        formats = _COMPUTE_MODE.findall(" ".join([*fields[len(params) :], tail]))
        narrowest = min(formats, key=lambda format: BITS.get(format, 0), default=FULL)
        inputs = call.precision.types[0]
        call = call.on_terms(Terms.of({"precision": below(narrowest, inputs) if inputs.startswith("f32") else FULL}))
    return [record(call, "mkl", *([ROW_MAJOR_NOTE] if by_rows else []))]


def _routine(name: str, types: list[str]) -> tuple[Routine, Precision] | None:
    """Newer versions give the types as a template's arguments, in place of a precision letter."""
    routine = ROUTINES.get(name)
    if routine is None or not types:
        return find_routine(name)
    if "" in types:
        return None
    if routine.base == "gemm":  # `product` picks the precision
        return routine, routine.precisions[0]
    fitting = [each for each in routine.precisions if each.types[0] == types[0] and {*types} <= {*each.of.values()}]
    return (routine, fitting[0]) if fitting else None
