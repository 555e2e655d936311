"""Gives each URL of a mirror a file of its own, inside the folder, on any file system."""

import hashlib
import mimetypes
import posixpath
import re
import unicodedata
from collections.abc import Mapping
from urllib.parse import unquote

from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of

OTHER_HOSTS = "_hosts"

_MAX_NAME_BYTES = 120
_MAX_DIRECTORY_BYTES = 600
_SVG = "image/svg+xml"
_SCRIPTS = ("text/javascript", "application/javascript", "application/x-javascript")
# From disk, a file's name alone tells a browser what it is. The first ending is the one to add.
_ENDINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(HTML_TYPES, (".html", ".htm")),
    **dict.fromkeys(_SCRIPTS, (".js", ".mjs", ".cjs", ".json")),
    "text/css": (".css",),
    _SVG: (".svg", ".svgz"),
}
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*#%\ufffd]|^\.|[. ]$')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def file_names(media_types: Mapping[str, str], start: str) -> dict[str, str]:
    """Chooses a relative path for each URL, given the media type of each.

    Where several want the same path, the start page has the first choice, then the shortest URL.
    """
    preferred = {
        url: _preferred_path(url, kind, host_of(start)) for url, kind in media_types.items()
    }
    taken = {
        _folded("/".join(parts[:n])) for parts in preferred.values() for n in range(1, len(parts))
    }
    if preferred[start] != ["index.html"] and not any(
        url.split("/", 3)[3] == "" for url in preferred if host_of(url) == host_of(start)
    ):
        taken.add("index.html")  # for a page that leads to the start
    names = {}
    for url in sorted(preferred, key=lambda url: (url != start, len(url), url)):
        name = "/".join(preferred[url])
        while _folded(name) in taken:
            name = _marked(name, url)
        taken.add(_folded(name))
        names[url] = name
    return names


def _preferred_path(url: str, media_type: str, own_host: str) -> list[str]:
    """Returns the directories and the file name that a URL gets if no other URL wants them."""
    address, has_query, _ = url.partition("?")
    *directories, name = (unquote(part) for part in address.split("/")[3:])
    if host_of(url) != own_host:
        directories = [OTHER_HOSTS, host_of(url), *directories]
    if len("/".join(directories).encode()) > _MAX_DIRECTORY_BYTES:
        directories = [_digest("/".join(directories))]
    name = _safe(name or "index")
    name += _missing_ending(name, media_type)
    return [*map(_safe, filter(None, directories)), _marked(name, url) if has_query else name]


def _missing_ending(name: str, media_type: str) -> str:
    """Gives what a file's name needs at its end for a browser to read it as the given type."""
    if media_type in _ENDINGS:
        endings = _ENDINGS[media_type]
        return "" if name.lower().endswith(endings) else endings[0]
    named_type, _ = mimetypes.guess_type(f"/{name}")
    # A browser tells other pictures by their bytes, but believes a name that says SVG.
    is_no_svg = named_type == _SVG and media_type.startswith("image/")
    if named_type in (None, *HTML_TYPES) or is_no_svg:
        return mimetypes.guess_extension(media_type) or (".bin" if named_type else "")
    return ""


def _safe(name: str) -> str:
    safe = _UNSAFE.sub("_", name)
    if len(safe.encode()) > _MAX_NAME_BYTES:
        stem, extension = posixpath.splitext(safe)
        safe = f"{stem[:20]}-{_digest(name)}{extension[:8]}"
    return f"_{safe}" if _DEVICE.match(safe) else safe


def _marked(name: str, url: str) -> str:
    """Makes a name distinct by putting a hash of the URL before its extension."""
    stem, extension = posixpath.splitext(name)
    return f"{stem}-{_digest(url)}{extension}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _folded(name: str) -> str:
    """Returns the name as a file system that ignores case and Unicode form compares it."""
    return unicodedata.normalize("NFC", name).casefold()
