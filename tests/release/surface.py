"""Prints the public surface of whichever blastrace is importable, as JSON. The argument is a release's folder."""

import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import blastrace
from blastrace import blas
from blastrace.cli import group
from blastrace.compare.plugin import BlasGolden
from blastrace.replay import Checker

JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "list",
    dict: "object",
}


def functions():
    """Each one's parameters, as they would stand in a `def`."""
    named = {name: getattr(blastrace, name) for name in blastrace.__all__ if name != "blas" and "Error" not in name}
    named |= {f"blas.{name}": getattr(blas, name) for name in blas.__all__}
    named |= {"replay.Checker": Checker, "blas_golden": BlasGolden.__call__}
    for owner, kind in (("Handle", blastrace.Handle), ("replay.Checker", Checker)):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if not name.startswith("_") or name == "__enter__":
                named[f"{owner}.{name}"] = method
    return {name: _parameters(function) for name, function in named.items()}


def _parameters(function):
    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"]))[1:-1]


def commands(command=group, name="blastrace"):
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    found = {
        name: {
            "arguments": [{"required": each.required, "many": each.nargs == -1} for each in arguments],
            "options": {flag: _option(each) for each in options for flag in each.opts},
        }
    }
    for child in command.list_commands(context) if isinstance(command, click.Group) else []:
        found |= commands(command.get_command(context, child), f"{name} {child}")
    return found


def _option(option):
    has_default = not option.is_flag and isinstance(option.default, str | int | float)
    return {
        "takes_value": not option.is_flag,
        "required": option.required,
        "repeats": option.multiple,
        "choices": list(option.type.choices) if isinstance(option.type, click.Choice) else None,
        "default": option.default if has_default else None,
    }


def json_keys(release):
    """The path and type of every value in each JSON output, on logs that fill in all of their parts."""
    with tempfile.TemporaryDirectory() as scratch:
        timeline, events, bad = (Path(scratch, name) for name in ("timeline", "events", "bad"))
        bad.write_text("blastrace_dscal,1\n")
        program = ["--", sys.executable, "programs/numpy_calls.py"]
        runs = {
            "replay": ["replay", "--json", "--verify", "--timeline", timeline, "run/wrong.btrace"],
            "diff": ["diff", "--json", "api/trace-native.csv", "run/trace-native.csv"],
            "golden": ["golden", "--json", "run/trace-native.csv", *program],
            "stats": ["stats", "--json", "api/events.jsonl", bad],
        }
        outputs = {name: [json.loads(_blastrace(release, *words))] for name, words in runs.items()}
        outputs["replay --timeline"] = [json.loads(timeline.read_text())]
        outputs["convert"] = _lines(_blastrace(release, "convert", "--to", "json", "api/events.jsonl"))
        _blastrace(release, "run", *program, BLASTRACE_LAYER="events", BLASTRACE_LOG_PATH=str(events))
        outputs["events"] = _lines(events.read_text())
    return {name: sorted({key for each in documents for key in _keys(each)}) for name, documents in outputs.items()}


def _blastrace(folder, *words, **variables):
    command = [sys.executable, "-m", "blastrace", *words]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, text=True).stdout


def _lines(text):
    return [json.loads(line) for line in text.splitlines()]


def _keys(value, path=""):
    yield f"{path}: {JSON_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(inner, f"{path}[]")


if __name__ == "__main__":
    print(json.dumps({"functions": functions(), "commands": commands(), "json": json_keys(sys.argv[1])}))
