"""Pictures and enclosures as files: where they may come from, their type and their name."""

import mimetypes
import re
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from webstudy.pages.file_types import guess_binary_type
from webstudy.pages.headers import media_type
from webstudy.runs.limits import read_limited

_ARCHIVE_FOLDER = "pictures"

_UNKNOWN = "application/octet-stream"
_MEDIA = re.compile(r"(image|audio|video)/[\w.-]+|application/pdf")
_MARKUP = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<")
# What a click on any other suffix would start is not known, so those files end in .bin.
_DOCUMENTS = {"csv", "docx", "epub", "odp", "ods", "odt", "pptx", "txt", "xlsx", "zip"}


class NotCopied(Exception):
    """A picture or an enclosure stays out of the archive, for the reason given."""


class MediaFile(NamedTuple):
    """A copy that waits on disk until the archives are packed."""

    path: str
    """Its path in an archive, which is made from its content."""
    media_type: str
    size: int
    on_disk: Path

    @property
    def data(self) -> bytes:
        return self.on_disk.read_bytes()


def save_copy(data: bytes, claimed_types: Iterable[str], folder: Path) -> MediaFile:
    """Writes a copy into `folder`, or raises `NotCopied` if it is empty or markup.

    The content decides the type. If it tells nothing, the first usable claimed type does.
    """
    if not data:
        raise NotCopied("it is empty")
    known = guess_binary_type(data)
    if known:
        kind = known.media_type
        suffix = known.extension
    elif _MARKUP.match(data):
        raise NotCopied("it is a web page or other markup, such as SVG, which may hold a script")
    else:
        kinds = (media_type(claimed) for claimed in claimed_types if "*" not in claimed)
        kind = next((x for x in kinds if re.fullmatch(r"\w+/[\w.+-]+", x) and x != _UNKNOWN), "")
        suffix = (mimetypes.guess_extension(kind) or "").lstrip(".")
    if not suffix or not (is_media(kind) or suffix in _DOCUMENTS):
        suffix = "bin"
    name = f"{blake2b(data, digest_size=12).hexdigest()}.{suffix}"
    if not (folder / name).exists():  # an edition may be packing it just now
        (folder / name).write_bytes(data)
    return MediaFile(f"{_ARCHIVE_FOLDER}/{name}", kind or _UNKNOWN, len(data), folder / name)


def is_media(kind: str) -> bool:
    """True for the media type of a picture, a sound, a video or a PDF file."""
    return bool(_MEDIA.fullmatch(kind))


def is_web_url(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def type_by_name(name: str) -> str:
    """Guesses a media type from a file's extension, or returns ""."""
    return mimetypes.guess_type(f"/{name}", strict=False)[0] or ""


def is_media_file(path: Path) -> bool:
    """True if a file has the magic bytes of a picture, a sound, a video or a PDF file."""
    try:
        known = guess_binary_type(path) if path.is_file() else None
    except OSError:
        return False
    return known is not None and is_media(known.media_type)


def possible_paths(reference: str) -> tuple[str, str]:
    """Returns the paths that a story's reference may mean: as written, and percent-decoded."""
    written = reference.replace("\\", "/")
    return written, unquote(written)


def find_local_file(story_file: Path, reference: str, source_folder: Path) -> Path:
    """Finds the file that a story names by a path, or raises `NotCopied`.

    A story is a stranger's text, so the file must lie in the folder of its source, also after
    symbolic links are followed.
    """
    for name in possible_paths(reference):
        try:
            path = (story_file.parent / name).resolve()
            root = source_folder.resolve()
            if not path.is_relative_to(root):
                raise NotCopied("it is outside the folder of its source")
            if any(part.startswith(".") for part in path.relative_to(root).parts):
                raise NotCopied("it is a hidden file")
            if path.is_file():
                return path
        except (OSError, RuntimeError, ValueError):  # a long name, a loop of links, or a NUL
            continue
    raise NotCopied("there is no such file")


def read_at_most(path: Path, max_bytes: int) -> bytes:
    """Reads a file, as far as one byte past `max_bytes`."""
    try:
        with path.open("rb") as file:
            return read_limited(file, max_bytes)
    except OSError as error:
        raise NotCopied(f"it cannot be read: {error.strerror}") from None
