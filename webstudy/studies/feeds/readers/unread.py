"""Names the formats that agencies send and that are not read."""

import re

_READ = (
    "RSS, Atom, JSON Feed, NITF, NewsML-G2 or ninjs, nor a wire file with a line .begin (header)"
)
_BY_FIRST_BYTES = {
    # The control characters of the two teletype formats are often lost on the way to a file.
    rb"[\s\0\x16]*\x01?[A-Za-z]\d{4}(?:\x1f[^\r\n]*\s+|[^\r\n]{0,12}\s+[a-z] [a-z][\x11-\x14 ])": (
        "ANPA 1312"
    ),
    rb"[\s\0\x16]*\x01? ?[A-Za-z]{1,5} ?\d{3,4} [1-6] [A-Za-z]{1,3} +\d{1,4}\b": "IPTC 7901",
    rb"[\s\0\x16]*(?:\x01[ -~]{4}|ZCZC)": "a teletype format like ANPA 1312 or IPTC 7901",
    rb"\xff\xd8\xff": "a JPEG picture",
    rb"\x89PNG": "a PNG picture",
    rb"GIF8[79]a": "a GIF picture",
    rb"%PDF-": "a PDF document",
    rb"PK\x03\x04": "a zip archive",
    rb"\x1f\x8b": "a gzip archive",
}
_BY_ROOT = {"newsml": "NewsML 1", "html": "an HTML page", "sports-content": "SportsML"}


def why_not(data: bytes, root: str = "", is_json: bool = False) -> str:
    """Says what a file is that no reader knows. `root` is its first tag, if it is XML."""
    names = (name for start, name in _BY_FIRST_BYTES.items() if re.match(start, data[:200]))
    name = next(names, "") or _BY_ROOT.get(root.lower())
    if name and not name.startswith(("a ", "an ")):
        return f"it is {name}, a format that is not read"
    if not name and (root or is_json):
        name = "JSON of another kind" if is_json else f"XML whose root is <{root[:60]}>"
    return f"it is not {_READ}: it is {name}" if name else f"it is not {_READ}"
