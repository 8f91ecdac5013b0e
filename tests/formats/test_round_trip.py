"""Any call, written and read back, is the same call, as far as the format holds it."""

import csv
import json
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastrace.formats import (
    bench_line,
    call_from_json,
    call_to_json,
    parse_bench,
    profile_key,
    profile_line,
    scalar_class,
    trace_line,
    trace_template,
)
from blastrace.routines import ROUTINES, Call, Mode, Ref, Role
from blastrace.routines.types import cast

PRECISIONS = [(routine, precision) for routine in ROUTINES.values() for precision in routine.precisions]
LOGGED = [pair for pair in PRECISIONS if pair[0].precision(pair[1].types) is pair[1]]  # text has no result type
HOSTILE = ["X", "", " ", "A,B", "$(TOUCH X)", "`ID`;", '"\n', "?", "%41", "~", "*", "\x1b[2J", "É", "'"]


@st.composite
def calls(draw, precisions=LOGGED, letters=None):
    routine, precision = draw(st.sampled_from(precisions))
    refs = st.builds(Ref, st.integers(0, 40), st.integers(0, 2**33))
    args = dict(zip(routine.type_params, precision.types, strict=False))
    args |= {name: draw(st.integers(0, 3)) for name in routine.named(Role.BATCH_COUNT)}
    for name, role in routine.roles.items():
        if role is Role.FLAG:
            args[name] = draw(st.sampled_from(letters or routine.parameters[name].letters))
        elif role is Role.SCALAR:
            args[name] = cast(precision.of[name], complex(draw(st.floats()), draw(st.floats())))
        elif role is Role.OPERAND:
            batched = routine.batching == "batched"
            args[name] = tuple(draw(refs) for _ in range(args["batch_count"])) if batched else draw(refs)
        elif name not in args:
            args[name] = draw(st.sampled_from([0, 2, 4]) if role is Role.OPTION else st.integers(-3, 2**40))
    return Call(routine, precision, {name: args[name] for name in routine.params}, Mode(*draw(MODES)))


MODES = st.tuples(st.booleans(), st.booleans())


def plain_call(routine, precision):
    """Valid, and with no two integers equal."""
    numbers = iter(random.Random(precision.name).sample(range(2, 40), 30))
    values = {
        Role.FLAG: lambda name: routine.parameters[name].letters[0],
        Role.SCALAR: lambda name: cast(precision.of[name], next(numbers) + 0.5j),
        Role.OPERAND: lambda name: None,
        Role.TYPE: lambda name: precision.types[routine.type_params.index(name)],
        Role.OPTION: lambda name: 2,
        Role.LEADING: lambda name: 100 + next(numbers),
        Role.STRIDE: lambda name: 10_000 + next(numbers),
    }
    args = {name: values.get(role, lambda name: next(numbers))(name) for name, role in routine.roles.items()}
    return Call(routine, precision, args)


def view(call, *, without=(), scalar=repr):
    """By repr, so that NaN equals NaN and -0 is not 0."""
    roles = call.routine.roles
    kept = {name: value for name, value in call.args.items() if roles[name] not in without and name not in without}
    shown = {name: scalar(value) if roles[name] is Role.SCALAR else value for name, value in kept.items()}
    return call.precision, call.mode, shown


def six_digits(value):
    return f"{value.real:.5e} {value.imag + 0.0:.5e}"


def opaque(call):
    return ("c", "s") if call.routine.base == "rot" else ()


@settings(max_examples=300)
@given(calls() | calls(letters=HOSTILE))
def test_a_native_trace_is_csv_and_loses_nothing(records, call):
    line = trace_line(call)
    assert [len(row) for row in csv.reader(line.splitlines())] == [len(call.routine.params) + 2]
    assert [view(record.call) for record in records(line + "\n")] == [view(call)]


@settings(max_examples=200)
@given(calls(PRECISIONS, [*HOSTILE, "N"]), st.booleans())
def test_json_loses_nothing(call, device_pointers):
    call = call._replace(mode=call.mode._replace(device_pointers=device_pointers))
    assert view(call_from_json(json.loads(json.dumps(call_to_json(call), allow_nan=False)))) == view(call)


@settings(max_examples=200)
@given(calls(), st.sampled_from([("rocblas", trace_line), ("rocblas", bench_line), ("native", bench_line)]))
def test_other_lines_keep_all_but_operands_and_perhaps_digits(records, call, form):
    style, write = form
    rocblas = style == "rocblas"
    options = {
        "without": (Role.OPERAND, *opaque(call) * rocblas),
        "scalar": six_digits if rocblas else lambda value: repr((value.real, value.imag + 0.0)),
    }
    assert [view(record.call, **options) for record in records(write(call, style) + "\n")] == [view(call, **options)]


@settings(max_examples=150)
@given(calls(), st.sampled_from(["native", "rocblas"]), st.integers(1, 10**12))
def test_a_profile_keeps_integers_flags_and_the_class_of_gemm_scalars(records, call, style, count):
    (record,) = records(profile_line(call, count, style))
    assert (record.count, profile_key(record.call)) == (count, profile_key(call))
    options = {"without": (Role.OPERAND, Role.SCALAR)}
    assert view(record.call, **options) == view(call, **options)
    for name in call.routine.scalars:
        expected = scalar_class(call.args[name]) if call.routine.base in ("gemm", "gemm_ex") else None
        assert record.call.args[name] == expected
        assert (name in record.vague) == (expected == 2)


@pytest.mark.parametrize("style", ["native", "rocblas"])
def test_every_precision_counts_once_when_all_layers_share_a_file(read, records, style):
    every = [plain_call(*pair) for pair in LOGGED]
    lines = [write(call, style) for call in every for write in (trace_line, bench_line)]
    lines += [json.dumps({"event": "blas_call", **call_to_json(call)}) for call in every]
    lines += [profile_line(call, 1, style) for call in every]
    assert [record.call.precision for record in records("\n".join(lines))] == [call.precision for call in every]


def words_after_a_shell(lines, folder):
    (folder / "f").touch()  # for a stray ? or * to match
    script = "blastrace() { printf '%s\\t' \"$@\"; echo; }\n" + "\n".join(lines)
    shell = subprocess.run(["sh"], input=script, text=True, capture_output=True, cwd=folder, check=True)
    assert (shell.stderr, [path.name for path in folder.iterdir()]) == ("", ["f"])
    return [line.split("\t")[1:-1] for line in shell.stdout.splitlines()]


def test_every_native_bench_line_runs_its_routine_in_a_shell(tmp_path):
    every = [plain_call(*pair) for pair in LOGGED]
    every += [plain_call(*LOGGED[-1]).changed(side=text) for text in HOSTILE]
    commands = words_after_a_shell(map(bench_line, every), tmp_path)
    assert [view(parse_bench(words).call) for words in commands] == [view(call) for call in every]


def test_a_template_tells_apart_scalars_that_compare_equal():
    call = plain_call(ROUTINES["axpy"], ROUTINES["axpy"].precisions[0])
    write = trace_template(call, "native")
    alphas = [0.0, -0.0, float("nan"), -float("nan"), cast("f32_r", 0.1), cast("f32_r", 1e20)]
    written = [write({**call.args, "alpha": alpha}).split(",")[2] for alpha in alphas]
    assert written == ["0", "-0", "nan", "-nan", "0.1", "1e+20"]
