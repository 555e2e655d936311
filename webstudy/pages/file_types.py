"""Recognises a file by its magic bytes.

There are two questions. `file_type` is for data that is probably text, and is never wrong about
text. `guess_binary_type` is for data that should be a picture, a sound or a document: it asks the
`filetype` library, which knows far more formats, but takes "GIFts" for a GIF and "BMW" for a BMP.
"""

import re
from pathlib import Path
from typing import NamedTuple

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


class FileType(NamedTuple):
    """A binary format. `extension` has no dot, and `name` is for messages: "a PNG picture"."""

    extension: str
    media_type: str
    name: str


_SIGNATURES = {
    rb"\x89PNG\r\n": FileType("png", "image/png", "a PNG picture"),
    rb"GIF8[79]a": FileType("gif", "image/gif", "a GIF picture"),
    rb"\xff\xd8\xff": FileType("jpg", "image/jpeg", "a JPEG picture"),
    rb"RIFF.{4}WEBP": FileType("webp", "image/webp", "a WebP picture"),
    rb"%PDF-": FileType("pdf", "application/pdf", "a PDF document"),
    b"|".join(ZIP_MAGIC): FileType("zip", "application/zip", "a zip archive"),
    rb".{257}ustar(?:\0|  \0)": FileType("tar", "application/x-tar", "a tar archive"),
    rb"7z\xbc\xaf\x27\x1c": FileType("7z", "application/x-7z-compressed", "a 7z archive"),
    rb"Rar!\x1a\x07": FileType("rar", "application/vnd.rar", "a RAR archive"),
    GZIP_MAGIC: FileType("gz", "application/gzip", "a gzip archive"),
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": FileType("lz4", "application/x-lz4", "an LZ4 archive"),
    rb"\xfd7zXZ\0": FileType("xz", "application/x-xz", "an xz archive"),
    rb"BZh\d1AY&SY": FileType("bz2", "application/x-bzip2", "a bzip2 archive"),
}
_TYPES = tuple(_SIGNATURES.values())
_ANY_SIGNATURE = b"|".join(b"(%b)" % signature for signature in _SIGNATURES)


def file_type(data: bytes) -> FileType | None:
    """Recognises the common pictures, PDF and the packed formats, and gives None for all else."""
    found = re.match(_ANY_SIGNATURE, data, re.DOTALL)
    return _TYPES[found.lastindex - 1] if found and found.lastindex else None


def guess_binary_type(data: bytes | Path) -> FileType | None:
    """Recognises any format that `filetype` knows. A path that cannot be read raises OSError."""
    import filetype  # the census and its workers do without it

    known = filetype.guess(data)
    return FileType(known.extension, known.mime, f"a .{known.extension} file") if known else None
