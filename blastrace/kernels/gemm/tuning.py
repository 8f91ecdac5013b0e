"""Kernel parameters as data: the shipped defaults, and what `blastrace tune` found for a device."""

import json
import math
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import Plan, View

VERSION = 1

Parameters = Mapping[str, int]
Table = Mapping[str, Parameters]  # by problem


class Space(NamedTuple):
    """What can be tuned in a kernel."""

    name: str
    choices: Mapping[str, Sequence[int]]  # the values worth trying, the weightiest parameter first
    fits: Callable[[Plan, Parameters], bool]  # whether a combination is legal for this device and type


class Product(NamedTuple):
    """A product, as far as tuning tells products apart."""

    type: str
    transposes: str
    m: int
    n: int
    k: int
    batch_count: int

    @property
    def volume(self) -> int:
        return self.m * self.n * self.k * self.batch_count

    def shrunk(self, device: Device) -> "Product":
        """Halved until it is quick to try. Larger products want the same parameters."""
        elements = (self.m * self.k + self.k * self.n + self.m * self.n) * self.batch_count
        if self.volume <= 2 ** (36 if device.is_gpu else 31) and elements <= 2 ** (26 if device.is_gpu else 23):
            return self
        sizes = [self.m, self.n, self.k, self.batch_count]
        sizes[sizes.index(max(sizes))] //= 2
        return Product(self.type, self.transposes, *sizes).shrunk(device)

    def __str__(self) -> str:
        """Names all whose sizes have the same nearest powers of two, as in "f32_r NT 512x512x64 x8"."""
        m, n, k, count = (2 ** round(math.log2(max(size, 1))) for size in (self.m, self.n, self.k, self.batch_count))
        return f"{self.type} {self.transposes} {m}x{n}x{k} x{count}"


class Question(NamedTuple):
    """A kernel's request for parameters, as the search sees it."""

    problem: str
    product: Product
    space: Space
    plan: Plan
    default: Parameters


_override: ContextVar[tuple[Table, list[Question]] | None] = ContextVar("override", default=None)


def shipped(name: str, family: str) -> dict[str, Any]:
    """The table in defaults/NAME.toml for this family of devices."""
    return dict(_defaults(name)[family])


def tuned(plan: Plan, space: Space, default: Parameters, a: View, b: View) -> Parameters:
    """The parameters for the product of a and b: the default, under any that were tuned on a product like it."""
    transposes = "".join("N" if view.layout.row_stride == 1 else "T" for view in (a, b))
    product = Product(a.type, transposes, a.rows, b.cols, a.cols, plan.batch_count)
    problem = f"{space.name} {product.shrunk(plan.device)}"
    if override := _override.get():
        table, questions = override
        questions.append(Question(problem, product, space, plan, default))
    else:
        table = saved(plan.device)
    if problem not in table:
        return default
    found = {**default, **table[problem]}
    offered = all(value in space.choices.get(key, ()) for key, value in found.items() - default.items())
    if not offered or not space.fits(plan, found):
        _ignore(f"{problem!r} in {path_for(plan.device)}", "its values do not suit the kernel")
        return default
    plan.tuned[problem] = found
    return found


@contextmanager
def trying(table: Table) -> Iterator[list[Question]]:
    """Plans made inside take their parameters from this table, not from the file. Yields what they ask for."""
    questions: list[Question] = []
    token = _override.set((table, questions))
    try:
        yield questions
    finally:
        _override.reset(token)


def path_for(device: Device) -> Path:
    name = re.sub(r"\W+", "-", device.name.lower()).strip("-")
    return platformdirs.user_data_path("blastrace") / "tuning" / f"{name}.json"


@cache
def saved(device: Device) -> Table:
    """The device's tuning file, read once. It is empty where there is none that can be used."""
    path = path_for(device)
    try:
        content = json.loads(path.read_bytes())
        for key, value in _header(device).items():
            if content[key] != value:
                _ignore(str(path), f"it is for {key} {content[key]!r}, not {value!r}")
                return {}
        return {
            problem: {key: int(value) for key, value in parameters.items()}
            for problem, parameters in content["problems"].items()
        }
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        _ignore(str(path), f"it is damaged ({type(error).__name__}: {error})")
        return {}


def save(device: Device, table: Table) -> None:
    path = path_for(device)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps({**_header(device), "problems": table}, indent=2) + "\n")
    draft.replace(path)  # so that a program starting now reads a whole file
    saved.cache_clear()


def _header(device: Device) -> dict[str, object]:
    return {"version": VERSION, "device": device.name, "driver": device.driver}


def _ignore(what: str, reason: str) -> None:
    warnings.warn(f"ignoring {what}: {reason}. Run `blastrace tune` again, or delete the file", stacklevel=1)


@cache
def _defaults(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "defaults" / f"{name}.toml").read_text())
