"""Reads the files that users save: lists, spreadsheets, templates and TOML."""

import codecs
import io
import re
import tomllib
from pathlib import Path
from typing import Any

# What editors, spreadsheets and PowerShell save. With more candidates, a short list in
# windows-1252 is sometimes taken for a Baltic one.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "windows-1252")
_BACKSLASH_HINT = "; write a path with /, or put the text in 'single quotes'"


def detect_encoding(data: bytes) -> str:
    """Names the encoding of a user's file, as a codec that writes no byte-order mark."""
    # Nearly every file is UTF-8, and chardet takes longer than all else that the linter does.
    if b"\0" not in data and data.decode(errors="ignore").encode() == data:
        return "utf-8"
    import chardet

    # The first letter beyond ASCII may be on the last line of a long list.
    detected = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    # chardet names no encoding for a short text with a control character, such as an escape.
    encoding = (detected["encoding"] or "utf-8").lower()
    if encoding == "utf-16":
        return "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding


def decode_text(data: bytes) -> str:
    """Decodes a file saved as UTF-8, UTF-16 or windows-1252. Every line ends in `\\n`.

    Raises `ValueError` if the file is not text.
    """
    text = io.TextIOWrapper(io.BytesIO(data), detect_encoding(data), errors="replace").read()
    if "\0" in text:
        raise ValueError("it is not text: unpack it, or save it as UTF-8")
    return text.removeprefix("\ufeff")


def read_text(path: Path) -> str:
    """Reads a user's file. Raises `OSError` if that fails, and `ValueError` if it is not text."""
    return decode_text(path.read_bytes())


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a user's TOML file. Raises `OSError` if that fails, and `ValueError` for a mistake."""
    return parse_toml(read_text(path))


def parse_toml(text: str) -> dict[str, Any]:
    """Parses the text of a user's TOML file. Raises `ValueError` for a mistake."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        is_about_a_backslash = re.search(r"\\|hex", str(error))
        hint = _BACKSLASH_HINT if is_about_a_backslash else ""
        raise ValueError(f"it is not TOML: {error}{hint}") from None
