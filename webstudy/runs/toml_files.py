"""Reads a TOML file that a user has written."""

import re
import tomllib
from pathlib import Path
from typing import Any

_BACKSLASH_HINT = "; write a path with /, or put the text in 'single quotes'"


def toml_in(path: Path) -> dict[str, Any]:
    """Raises `OSError` if the file cannot be read, and `ValueError` with what is wrong in it."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        is_about_a_backslash = re.search(r"\\|hex", str(error))
        hint = _BACKSLASH_HINT if is_about_a_backslash else ""
        raise ValueError(f"it is not TOML: {error}{hint}") from None
