"""A program written against a release keeps working: the public surface may grow, but not shrink or change."""

import inspect
import json
from pathlib import Path

import pytest
from support import ROOT, cli, python

import blastrace

THEN = json.loads((ROOT / "golden/release-0.1/surface.json").read_text())


@pytest.fixture(scope="module")
def now(release):
    done = python(Path(__file__).with_name("surface.py"), release)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def parameters(text):
    return inspect.signature(eval(f"lambda {text}: None")).parameters


def broken_parameters(then, now):
    """The default backend may change: OpenCL stays its first choice."""
    for position, old in enumerate(then.values()):
        new = now.get(old.name)
        if new is None or new.kind not in (old.kind, new.POSITIONAL_OR_KEYWORD):
            yield f"{old.name} is gone"
        elif old.kind is old.POSITIONAL_OR_KEYWORD and list(now).index(old.name) != position:
            yield f"{old.name} has moved"
        elif old.default not in (old.empty, new.default) and (old.name != "backend" or new.default is new.empty):
            yield f"{old.name} has another default"
    for new in now.values():
        if new.name not in then and new.default is new.empty and new.kind not in (new.VAR_KEYWORD, new.VAR_POSITIONAL):
            yield f"{new.name} is new, and required"


def broken_options(then, now):
    for flag, old in then.items():
        new = now.get(flag)
        if new is None or new["takes_value"] != old["takes_value"] or new["repeats"] < old["repeats"]:
            yield f"{flag} is gone, or is given another way"
        elif new["choices"] and not (old["choices"] and set(old["choices"]) <= set(new["choices"])):
            yield f"{flag} has fewer choices"
        elif new["default"] != old["default"] and flag != "--backend":
            yield f"{flag} has another default"
    for flag, new in now.items():
        if new["required"] and not then.get(flag, {}).get("required"):
            yield f"{flag} is now required"


def broken_arguments(then, now):
    if len(now) < len(then) or any(new["required"] for new in now[len(then) :]):
        yield "the number of arguments has changed"
    for position, (old, new) in enumerate(zip(then, now, strict=False), 1):
        if new["required"] > old["required"] or new["many"] < old["many"]:
            yield f"argument {position} takes less"


def test_functions_take_the_same_arguments(now):
    assert not THEN["functions"].keys() - now["functions"].keys()
    assert not [
        f"{name}: {problem}"
        for name, then in THEN["functions"].items()
        for problem in broken_parameters(parameters(then), parameters(now["functions"][name]))
    ]
    assert issubclass(blastrace.Error, Exception)
    assert issubclass(blastrace.ResourceError, blastrace.DeviceError)
    assert hasattr(blastrace.Handle, "queue")


def test_commands_take_the_same_arguments_and_flags(now):
    assert not THEN["commands"].keys() - now["commands"].keys()
    assert not [
        f"{name}: {problem}"
        for name, then in THEN["commands"].items()
        for part, broken in (("options", broken_options), ("arguments", broken_arguments))
        for problem in broken(then[part], now["commands"][name][part])
    ]


def test_bench_takes_the_same_flags():
    done = cli("bench", *" ".join(THEN["bench_flags"]).split())
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("output", THEN["json"])
def test_json_keeps_its_keys_and_their_types(now, output):
    """A key that was null may have gained a value."""
    keys = {*now["json"][output], *(typed.partition(": ")[0] + ": null" for typed in now["json"][output])}
    assert not set(THEN["json"][output]) - keys


@pytest.mark.parametrize("variable", THEN["variables"])
def test_a_variable_is_still_read(variable, tmp_path):
    """A value that is no number, name or writable path gets an error that names the variable."""
    variables = {"BLASTRACE_LAYER": "trace,bench,profile,events,capture", variable: "/dev/null/nonsense"}
    done = python("-c", "import blastrace; blastrace.Handle()", cwd=tmp_path, env=variables)
    assert done.returncode == 1
    assert variable in done.stderr.splitlines()[-1]
