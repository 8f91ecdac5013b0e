"""JSON Lines: our events, and the output of `convert --to json`."""

import json
import re
from collections.abc import Mapping

from blastrace.formats import values
from blastrace.formats.entries import Duration, Unseen, one_line
from blastrace.formats.json_call import MODE_KEYS, call_from_json, unknown_call
from blastrace.formats.readers.format import Context, Format, Reading, record
from blastrace.routines.errors import LogError

_TITLE = "blastrace events and JSON Lines"
_HINTS = ('"routine"', '"blas_call"', '"blas_unseen"')
_MARKER = re.compile(r'\{\s*".*')
_decode = json.JSONDecoder().raw_decode


def _read(text: str, context: Context) -> Reading:
    try:
        data, _ = _decode(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"the JSON is cut off or malformed: {error}") from None
    if data.get("event") == "blas_unseen":
        return Unseen(one_line(data.get("kind")), one_line(data.get("text")))
    if not {"routine", "args"} <= data.keys():
        return None
    source = "events" if "event" in data else "json"
    if source == "events":  # any other key may be the application's
        ours = {
            "routine",
            "types",
            "args",
            "inner",
            "device_seconds",
            "host_seconds",
            "site",
            "via_package",
            "program_seconds",
        }
        mode = data.get("mode")
        ours |= {"mode"} if isinstance(mode, dict) and tuple(mode) == MODE_KEYS else set()
        terms = data.get("terms")
        ours |= {"terms"} if isinstance(terms, dict) and next(iter(terms), "") == "precision" else set()
        data = {key: value for key, value in data.items() if key in ours}
    count = values.parsed("count", values.count, str(data.get("count", 1)))
    if unknown := unknown_call(data):
        return unknown._replace(count=count, source=source)
    try:
        call = call_from_json(data)
    except LogError as error:
        raise ValueError(str(error)) from None
    seconds = _seconds_in(data, "device_seconds", "host_seconds", "seconds")
    vague = frozenset(name for name in call.routine.scalars if name in str(data.get("vague")))
    site = one_line(data["site"]) if data.get("site") else None
    found = record(call, source, count=count, seconds=seconds, vague=vague, native=source == "events", site=site)
    found = found._replace(via_package=True) if data.get("via_package") is True else found
    duration = _seconds_in(data, "program_seconds")
    return found if duration is None else [found, Duration(duration)]


def _seconds_in(data: Mapping[str, object], *keys: str) -> float | None:
    return next(
        (float(time) for time in map(data.get, keys) if isinstance(time, int | float) and 0 <= time < 1e9), None
    )


def _finished(text: str) -> bool:
    return text.rstrip().endswith("}") and text.count("{") <= text.count("}")


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, _finished)
