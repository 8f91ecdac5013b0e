"""The layers that need nothing but the call: trace, bench and profile."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from blastrace.formats import Style, Template, bench_template, profile_key, profile_line, trace_template
from blastrace.formats.entries import Operands
from blastrace.layers.observer import Need, Origin
from blastrace.layers.settings import Layer
from blastrace.layers.sinks import TextSink
from blastrace.routines import Call

Key = TypeVar("Key", bound=Hashable)
Lines = tuple[bytes, ...]  # of one call: what goes to each sink

_KEPT = 4096  # of templates, and of lines: loops repeat their calls


class CallLines:
    """Writes trace and bench lines. Where they share a file, those of a call stay together whatever threads do."""

    def __init__(self, sinks: Mapping[Layer, TextSink], style: Style) -> None:
        self._style = style
        self._makers: dict[TextSink, list[Callable[[Call, Style], Template | None]]] = {}
        for layer, maker in (Layer.TRACE, trace_template), (Layer.BENCH, bench_template):
            if layer in sinks:
                self._makers.setdefault(sinks[layer], []).append(maker)
        self._templates: dict[Hashable, list[list[Template]]] = {}
        self._lines: dict[Any, Lines] = {}

    def need(self, name: str) -> Need:
        return Need.CALL

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> None:
        routine, precision, args, mode = call
        key = (precision, mode, *args.values(), *[repr(args[name]) for name in routine.scalars])  # repr tells -0 from 0
        lines = self._lines.get(key) or self._spell(key, call)
        for sink, text in zip(self._makers, lines, strict=False):
            sink.write_bytes(text)

    def write_many(self, keys: Sequence[Key], call_of: Callable[[Key], Call]) -> None:
        """As `begin` for each, in one write. Only a key that is new has to be made into a call."""
        known = self._lines.get
        rows = [known(key) or self._spell(key, call_of(key)) for key in keys]
        for sink, texts in zip(self._makers, zip(*rows, strict=True), strict=False):
            sink.write_bytes(b"".join(texts))

    def _spell(self, key: Hashable, call: Call) -> Lines:
        if len(self._lines) >= _KEPT:
            self._lines.clear()
        args = call.args
        lines = self._lines[key] = tuple(
            ["".join([f"{template(args)}\n" for template in templates]).encode() for templates in self._of_shape(call)]
        )
        return lines

    def _of_shape(self, call: Call) -> list[list[Template]]:
        shape = (call.precision, call.mode, *map(call.args.get, call.routine.shape_params))
        templates = self._templates.get(shape)
        if templates is None:
            if len(self._templates) >= _KEPT:
                self._templates.clear()
            made = ([maker(call, self._style) for maker in makers] for makers in self._makers.values())
            templates = self._templates[shape] = [list(filter(None, each)) for each in made]
        return templates


class Profile:
    """Counts calls, and writes the counts when asked."""

    def __init__(self, sink: TextSink, style: Style) -> None:
        self._sink, self._style = sink, style
        self._lock = threading.Lock()
        self._examples: dict[Hashable, Call] = {}
        self._counts: Counter[Hashable] = Counter()
        self._written: Counter[Hashable] = Counter()

    def need(self, name: str) -> Need:
        return Need.CALL

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> None:
        self.count(call, 1)

    def count(self, call: Call, times: int) -> None:
        key = profile_key(call)
        with self._lock:
            self._examples.setdefault(key, call)
            self._counts[key] += times

    def rewrite(self) -> None:
        """Brings the file up to date, unless it holds anything else."""
        with self._lock:
            if self._sink.rewrite(self._text(self._counts)):
                self._written = self._counts.copy()

    def write_rest(self) -> None:
        self._sink.write(self._text(self._counts - self._written))

    def _text(self, counts: Counter[Hashable]) -> str:
        return "".join(profile_line(self._examples[key], count, self._style) + "\n" for key, count in counts.items())
