"""A command for one of CLBlast's clients, with the options and the table of times that it prints."""

import re
from collections.abc import Mapping
from itertools import pairwise

from blastrace.formats import values
from blastrace.formats.entries import Entry, UnknownCall
from blastrace.formats.readers import shell
from blastrace.formats.readers.format import Ambiguous, Boundary, Context, Format, Reading, call_from_texts, record
from blastrace.formats.readers.onemkl import ROW_MAJOR_NOTE
from blastrace.interfaces import netlib, row_major
from blastrace.routines import ROUTINES, Role, Routine
from blastrace.routines.defaults import completed

_MARKER = re.compile(r"clblast_client_x\w*(?:\.exe)?(?=[\s\\]|$)")
_OPTION = re.compile(r"\s*-(\w+) (\S+)(?: \([\w -]+\))?(?: \[=default\])?\s*")
_DECORATION = re.compile(r"\s*(?:\* (?:Options given|Disabling).*|-\w+ \[\w+\]|\| <--.*)\s*")
_HEADER = re.compile(r"""[;,\t][ "]*(?:min )?ms_1[ "]*[;,\t]""")
_ROW = re.compile(r"""[\s"]*\d+[KM]?(?:\.0+)?[ "]*[;,\t]""")
_FLAG = re.compile(r"--?[A-Za-z]\w*")
_NAMES = {"triangle": "uplo", "diagonal": "diag", "batch_num": "batch_count", "min ms_1": "ms_1"}
_ROUTINE_NAMES = {"amax": "iamax", "amin": "iamin", "dotu": "dot", "geru": "ger"}
_TYPES = {"16": "f16_r", "32": "f32_r", "64": "f64_r", "3232": "f32_c", "6464": "f64_c"}
_DEFAULTS = {"m": "512", "n": "512", "k": "512", "kl": "128", "ku": "128", "layout": "101", "precision": "32"}
_DEFAULTS |= {"transa": "111", "transb": "111", "side": "141", "uplo": "121", "diag": "132"}
_DEFAULTS |= {"incx": "1", "incy": "1", "batch_count": "1"}
_DEFAULTS_NOTE = "flags that a command for a CLBlast client lacks have that program's defaults"
_LONGEST = 60_000  # the scanner gathers little more
_UNITS = {"k": 2**10, "m": 2**20}


def is_header(line: str) -> bool:
    return bool(_HEADER.search(line))


def _read(text: str, context: Context) -> Reading:
    command, *lines = text.split("\n")
    words = shell.words_of(command)
    if "-h" in words or (words and not words[0].startswith("-")) or not (words or lines):
        return None
    if len(text) > _LONGEST:
        raise Ambiguous(f"the table of this CLBlast client is longer than {_LONGEST:,} characters")
    if not lines and context.boundary is Boundary.ABRUPT and _FLAG.match(words[-1] + "x") and words[-1] != "-q":
        raise ValueError(f"the command is cut off in {words[-1]}")
    # The client takes the first of a repeated flag.
    pairs = [pair for pair in pairwise(words) if _FLAG.fullmatch(pair[0])][::-1]
    pairs += [(found[1], found[2]) for found in map(_OPTION.fullmatch, lines) if found]
    given = {_name(flag): value for flag, value in pairs}
    name = re.split(r"\W", command)[0].removeprefix("clblast_client_x")
    table = [_cells(line) for line in lines if is_header(line) or _ROW.match(line)]
    try:
        return [_record(name, given | row) for row in _rows(table)] if table[1:] else _record(name, given)
    except ValueError as error:
        raise Ambiguous(f"the CLBlast client's output cannot be read: {error}") from None


def _name(flag: str) -> str:
    name = flag.lstrip("-").lower()
    return _NAMES.get(name, name)


def _cells(line: str) -> list[str]:
    separator = next((each for each in ";\t" if each in line), ",")
    return [cell.strip(' "').lower().replace(",", ".") for cell in line.rstrip(";,\t ").split(separator)]


def _rows(table: list[list[str]]) -> list[dict[str, str]]:
    header = [*map(_name, table[0])]
    if wrong := [row for row in table[1:] if len(row) != len(header)]:
        raise ValueError(f"a row has {len(wrong[0])} cells, not {len(header)}")
    # A row has its integers first and its scalars after them, wherever the header has those.
    times = header.index("ms_1")
    names = sorted(header[:times], key=lambda name: name in ("alpha", "beta")) + header[times:]
    return [dict(zip(names, map(_in_full, row), strict=True)) for row in table[1:]]


def _in_full(cell: str) -> str:
    return str(int(cell[:-1]) * _UNITS[cell[-1]]) if re.fullmatch(r"\d+[km]", cell) else cell


def _record(name: str, given: Mapping[str, str]) -> Entry:
    milliseconds = values.parsed("ms_1", float, given.get("ms_1", "0"))
    seconds = milliseconds / 1000 if 0 < milliseconds < 1e12 else None
    texts = {**_DEFAULTS, **given}
    if texts["precision"] not in _TYPES:
        raise ValueError(f"-precision {texts['precision'][:20]} is none of {', '.join(_TYPES)}")
    stem = re.sub(r"(strided)?batched$", lambda found: "_strided_batched" if found[1] else "_batched", name)
    routine, type_name = ROUTINES.get(_ROUTINE_NAMES.get(stem, stem)), _TYPES[texts["precision"]]
    fitting = [each for each in routine.precisions if each.types[0] == type_name] if routine else []
    if routine is None or not fitting:
        return UnknownCall(f"x{name[:60]}", source="clblast", seconds=seconds)
    by_rows = routine.has_matrix and values.integer(texts["layout"]) == 101
    call = call_from_texts(routine, fitting[0], netlib.with_outputs(routine, _arguments(routine, texts, by_rows)))
    least = {name: completed(call)[0].args[name] for name in routine.named(Role.LEADING) if call.args[name] is None}
    notes = [ROW_MAJOR_NOTE] * by_rows + [_DEFAULTS_NOTE] * ("ms_1" not in given)
    return record(call.changed(**least), "clblast", *notes, seconds=seconds)


def _arguments(routine: Routine, given: Mapping[str, str], by_rows: bool) -> dict[str, str]:
    texts = {name: given.get(name, "?") for name in netlib.params(routine) if name not in routine.operands}
    for name in routine.named(Role.FLAG):
        texts[name] = values.flag(str(values.parsed(name, values.integer, texts[name]))) or ""
    for name in routine.scalars:
        texts[name] = texts[name].replace("+-", "-").replace("i", "j") if texts[name].endswith("i") else texts[name]
    return row_major.column_major(routine, texts) if by_rows else texts


def _join(text: str, line: str) -> str | None:
    if text.rstrip().endswith("\\"):
        return shell.join(text, line, ())
    if "ms_1" in text:
        return f"{text}\n{line}" if _ROW.match(line) else None
    belongs = is_header(line) or _OPTION.fullmatch(line) or _DECORATION.fullmatch(line)
    return f"{text}\n{line}" if belongs else None


FORMAT = Format("CLBlast's clients", ("clblast_client_",), _MARKER, _read, lambda text: False, _join, many_lines=True)
