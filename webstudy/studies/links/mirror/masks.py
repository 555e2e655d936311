"""Finds the CSS variables whose pictures end up as masks, which a browser refuses from disk."""

import re
from collections import defaultdict
from collections.abc import Iterable

_DECLARATION = re.compile(rb"(mask[\w-]{0,20}|--(?<![\w-]--)[\w-]{1,100})\s*:([^;{}<>]{0,200})")
_VARIABLE = re.compile(rb"var\(\s*(--[\w-]+)")


def mask_variables(texts: Iterable[bytes]) -> set[str]:
    """Names the variables that a mask in these pages and sheets takes, directly or by others."""
    used_by: dict[bytes, set[bytes]] = defaultdict(set)
    for text in texts:
        for name, value in _DECLARATION.findall(text):
            used_by[name.lower()].update(_VARIABLE.findall(value.lower()))
    waiting = [name for name in used_by if name.startswith(b"mask")]
    found: set[bytes] = set()
    while waiting:
        new = used_by[waiting.pop()] - found
        found |= new
        waiting += new
    return {name.decode() for name in found}
