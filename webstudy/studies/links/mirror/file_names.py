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
from webstudy.studies.links.plan import OTHER_HOSTS

_MAX_NAME_BYTES = 120
_MAX_DIRECTORY_BYTES = 600
_SVG = "image/svg+xml"
_SCRIPTS = ("text/javascript", "application/javascript", "application/x-javascript")
# From disk, a file's name alone tells a browser what it is. The first extension is the one to add.
_EXTENSIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(HTML_TYPES, (".html", ".htm")),
    **dict.fromkeys(_SCRIPTS, (".js", ".mjs", ".cjs", ".json")),
    "text/css": (".css",),
    _SVG: (".svg", ".svgz"),
}
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*#%\ufffd]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def file_names(media_types: Mapping[str, str], start: str) -> dict[str, str]:
    """Chooses a relative path for each URL, given the media type of each.

    Where several want the same path, the start page has the first choice, then the shortest URL.
    """
    own_host = host_of(start)
    preferred = {url: _preferred_path(url, kind, own_host) for url, kind in media_types.items()}
    # No file may take the name of a directory.
    taken: set[str] = set()
    for parts in preferred.values():
        taken.update(_folded("/".join(parts[:depth])) for depth in range(1, len(parts)))
    own_paths = (url.split("/", 3)[3] for url in preferred if host_of(url) == own_host)
    has_home_page = "" in own_paths
    if preferred[start] != ["index.html"] and not has_home_page:
        taken.add("index.html")  # for a page that redirects to the start
    names = {}
    for url in sorted(preferred, key=lambda url: (url != start, len(url), url)):
        name = "/".join(preferred[url])
        while _folded(name) in taken:
            name = _with_hash(name, url)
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
        directories = [_short_hash("/".join(directories))]
    name = _safe_name(name or "index")
    name += _missing_extension(name, media_type)
    if has_query:
        name = _with_hash(name, url)
    return [*(_safe_name(directory) for directory in directories if directory), name]


def _missing_extension(name: str, media_type: str) -> str:
    """Returns the extension that a name still needs for a browser to read it as the given type."""
    if media_type in _EXTENSIONS:
        extensions = _EXTENSIONS[media_type]
        return "" if name.lower().endswith(extensions) else extensions[0]
    named_type, _ = mimetypes.guess_type(f"/{name}")
    # A browser tells other pictures by their bytes, but believes a name that says SVG.
    is_falsely_svg = named_type == _SVG and media_type.startswith("image/")
    if named_type in (None, *HTML_TYPES) or is_falsely_svg:
        return mimetypes.guess_extension(media_type) or (".bin" if named_type else "")
    return ""


def _safe_name(name: str) -> str:
    safe = _UNSAFE.sub("_", name)
    if len(safe.encode()) > _MAX_NAME_BYTES:
        stem, extension = posixpath.splitext(safe)
        safe = f"{stem[:20]}-{_short_hash(name)}{extension[:8]}"
    return f"_{safe}" if _WINDOWS_DEVICE.match(safe) else safe


def _with_hash(name: str, url: str) -> str:
    """Makes a name distinct by putting a hash of the URL before its extension."""
    stem, extension = posixpath.splitext(name)
    return f"{stem}-{_short_hash(url)}{extension}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _folded(name: str) -> str:
    """Returns the name as a file system that ignores case and Unicode form compares it."""
    return unicodedata.normalize("NFC", name).casefold()
