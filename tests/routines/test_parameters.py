"""Each function takes rocBLAS's arguments, in rocBLAS's order."""

import csv
import inspect
from pathlib import Path

import pytest
from support import SHARED

from blastrace import blas

LINES = Path(__file__).with_name("rocblas-parameters.txt").read_text().splitlines()
SINGLE = {name: names.split() for name, names in (line.split(": ") for line in LINES if not line.startswith("#"))}
TABLE = SHARED / "formats/rocblas-routines.tsv"
AFTER_BATCH_COUNT = {"result_type", "execution_type", "compute_type", "algo", "solution_index", "flags"}


def parameters_of(name):
    parameters = inspect.signature(getattr(blas, name)).parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD][1:]


def batched(names):
    return sorted([*names, "batch_count"], key=AFTER_BATCH_COUNT.__contains__)


def strided(routine, names):
    """An operand's stride follows its increment or leading dimension, or else the operand itself."""
    operands = {"a", "b", "c", "d", "x", "y", "param", "d1", "d2", "x1", "y1", "s"}
    if routine == "rot":
        operands -= {"c", "s"}
    result = list(names)
    for operand in operands & set(names):
        last = next(name for name in (f"inc{operand}", f"ld{operand}", operand) if name in names)
        result.insert(result.index(last) + 1, f"stride_{operand}")
    return batched(result)


def rocblas_functions():
    functions = {}
    for name, names in SINGLE.items():
        stem, suffix = name.removesuffix("_ex"), "_ex" if name.endswith("_ex") else ""
        functions[name] = names
        functions[f"{stem}_batched{suffix}"] = batched(names)
        functions[f"{stem}_strided_batched{suffix}"] = strided(name, names)
    return functions


def test_parameters_are_rocblas_s():
    wanted = rocblas_functions()
    assert set(blas.__all__) - wanted.keys() == {"axpby", "dsdot", "sdsdot"}
    assert {name: parameters_of(name) for name in wanted} == wanted


@pytest.mark.skipif(not TABLE.exists(), reason="rocBLAS's table of routines is not beside the checkout")
def test_our_list_agrees_with_rocblas_s_whole_table():
    with TABLE.open() as file:
        table = {row["routine"]: row["c_args"].lower().split(",") for row in csv.DictReader(file, delimiter="\t")}
    for name, names in rocblas_functions().items():
        assert names == [each for each in table[name] if each != "result"]
