"""The logging variables, read and checked."""

import os
import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from blastrace.formats import Style
from blastrace.routines.errors import SettingError
from blastrace.routines.filters import names_matching

T = TypeVar("T")

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID")

NO_OPERANDS = -1  # as a capture's limit: calls are listed from the start, and nothing is said of it


class Layer(IntFlag):
    TRACE = 1
    BENCH = 2
    PROFILE = 4
    INTERNAL = 8
    EVENTS = 16
    CAPTURE = 32


class Numerics(IntFlag):
    EVERY = 1
    ABNORMAL = 2
    RAISE = 4
    ALLOW_SUBNORMALS = 8


# Each option of `tracing`, and the variable that means the same.
VARIABLES = {
    "layers": "BLASTRACE_LAYER",
    "path": "BLASTRACE_LOG_PATH",
    "trace_path": "BLASTRACE_LOG_TRACE_PATH",
    "bench_path": "BLASTRACE_LOG_BENCH_PATH",
    "profile_path": "BLASTRACE_LOG_PROFILE_PATH",
    "events_path": "BLASTRACE_LOG_EVENTS_PATH",
    "capture_path": "BLASTRACE_CAPTURE_PATH",
    "capture": "BLASTRACE_CAPTURE",
    "capture_limit": "BLASTRACE_CAPTURE_LIMIT",
    "routines": "BLASTRACE_ROUTINES",
    "style": "BLASTRACE_LOG_STYLE",
    "check_numerics": "BLASTRACE_CHECK_NUMERICS",
}


class Destination(NamedTuple):
    path: Path
    source: str  # the variable or option that named it


@dataclass(frozen=True)
class Settings:
    layers: Layer
    destinations: tuple[tuple[Layer, Destination], ...]  # a text layer that has none writes to standard error
    only_nonfinite: bool
    capture_limit: int
    routines: frozenset[str] | None  # logged names
    style: Style
    numerics: Numerics
    outermost: bool = False  # whether the recorder leaves out the calls that LAPACK makes

    @cached_property
    def checks_numerics(self) -> bool:
        return bool(self.numerics & ~Numerics.ALLOW_SUBNORMALS)

    @property
    def checks_subnormals(self) -> bool:
        return self.checks_numerics and Numerics.ALLOW_SUBNORMALS not in self.numerics

    def wants(self, name: str) -> bool:
        return self.routines is None or name in self.routines

    @property
    def active(self) -> bool:
        return bool(self.layers) or self.checks_numerics


def read_settings(environment: Mapping[str, str], **options: object) -> Settings:
    """From the variables, with `options` (the keys of VARIABLES) in their place where they are not None."""
    given = {key: (name, environment[name]) for key, name in VARIABLES.items() if environment.get(name, "").strip()}
    if options.get("path") is not None:  # it outranks the variables' paths for single logs
        for key in ("trace_path", "bench_path", "profile_path", "events_path"):
            given.pop(key, None)
    given |= {key: (key, str(value)) for key, value in options.items() if value is not None}

    def parsed(key: str, parse: Callable[[str], T], default: str) -> T:
        source, text = given.get(key, (VARIABLES[key], default))
        try:
            return parse(text.strip().lower())
        except ValueError as error:
            raise SettingError(f"{source}={text!r}: {error}") from None

    layers = parsed("layers", lambda text: Layer(_flags(Layer, text)), "0")
    given.setdefault("capture_path", (VARIABLES["capture_path"], "blastrace-%p.btrace"))
    destinations = []
    for layer in layers:
        key = f"{str(layer.name).lower()}_path" if layer is not Layer.INTERNAL else "trace_path"
        if named := given.get(key) or given.get("path"):
            destinations.append((layer, Destination(_expanded(named[1]), named[0])))
    return Settings(
        layers,
        tuple(destinations),
        only_nonfinite=parsed("capture", _one_of("all", "nonfinite"), "all") == "nonfinite",
        capture_limit=parsed("capture_limit", _byte_count, "4GiB"),
        routines=names_matching(*given["routines"][::-1]) if "routines" in given else None,
        style="rocblas" if parsed("style", _one_of("native", "rocblas"), "native") == "rocblas" else "native",
        numerics=parsed("check_numerics", lambda text: Numerics(_flags(Numerics, text)), "0"),
    )


def _flags(kind: Any, text: str) -> int:
    bits = {flag.name.lower(): flag.value for flag in kind}
    total = 0
    for word in re.split(r"[\s,|]+", text.strip(",")):
        number = int(word, 16 if "x" in word else 10) if re.fullmatch(r"[0-9]+|0x[0-9a-f]+", word) else bits.get(word)
        if number is None or number > sum(bits.values()):
            raise ValueError(f"expected a sum or a list of: {', '.join(f'{bit} {name}' for name, bit in bits.items())}")
        total |= number
    return total


def _one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in words:
            raise ValueError(f"expected {' or '.join(words)}")
        return text

    return parse


def _byte_count(text: str) -> int:
    match = re.fullmatch(r"([0-9]+)\s*(?:([kmgt])(?:ib)?)?", text)
    if not match:
        raise ValueError("expected a number of bytes, such as 1000000 or 512MiB")
    return int(match[1]) << 10 * " kmgt".index(match[2] or " ")


def _expanded(pattern: str) -> Path:
    rank = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), "0")
    values = {"p": str(os.getpid()), "h": socket.gethostname(), "r": rank, "%": "%"}
    return Path(re.sub(r"%([phr%])", lambda match: values[match[1]], pattern)).absolute()
