"""One flat YAML flow mapping, such as `{ M: 3, transA: 'N' }`.

No YAML library reads it, since they build whatever nesting and aliases ask for, take N for false, and are slow.
"""

import re

_PAIR = re.compile(
    r"""\s*+["']?([-\w]++)["']?\s*+:\s*+("[^"]*+"|'[^']*+'|[^,{}\[\]&*!"'][^,{}\[\]]*+)\s*+(,\s*+\}|[,}])"""
)


def pairs_of(text: str) -> dict[str, str]:
    """From the opening brace on. Keys are in lower case, and values lose their quotes."""
    pairs = {}
    position = 1
    while found := _PAIR.match(text, position):
        pairs[found[1].lstrip("-").lower()] = found[2].strip().strip("\"'")
        if found[3].endswith("}"):
            return pairs
        position = found.end()
    if re.search(r"[\[{&*!]", text[position:]):
        raise ValueError("an entry must be a flat mapping, without nesting, anchors or tags")
    raise ValueError("the entry is cut off" if "}" not in text else f"cannot read {text[position:][:40]!r} as YAML")


def closed(text: str) -> bool:
    return "}" in text
