"""Unpacks one member of a zip file, a bounded part at a time.

zipfile does that only for deflate. It gives bzip2 and LZMA no limit, and a kilobyte of bzip2 can
hold a gigabyte.
"""

import bz2
import copy
import io
import lzma
import struct
import zipfile
import zlib
from typing import IO, Any

# zipfile raises RuntimeError for a password or a rare method, and ValueError for a bad name.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)

_READ_BYTES = 64 * 1024
_MAX_LZMA_MEMORY = 300 * 1024 * 1024
_IS_ENCRYPTED = 1
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of a name and an extra field
_UNKNOWN_SIZE = b"\xff" * 8


def open_member(package: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Opens a member. If it cannot be unpacked, this or a read raises one of `ZIP_ERRORS`."""
    if not 0 <= member.header_offset <= package.start_dir:  # zipfile would seek there
        raise zipfile.BadZipFile("a part of the file is missing")
    if member.flag_bits & _IS_ENCRYPTED:
        raise zipfile.BadZipFile("it is encrypted")
    if member.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return package.open(member)
    as_stored = copy.copy(member)
    as_stored.compress_type = zipfile.ZIP_STORED
    as_stored.file_size = member.compress_size
    del as_stored.CRC  # it is that of the unpacked bytes
    return io.BufferedReader(_Unpacking(package.open(as_stored), member))


def offset_of_stored(file: IO[bytes], name: str) -> int | None:
    """Gives where a member's bytes begin in a zip file, or None if it is absent or compressed."""
    try:
        with zipfile.ZipFile(file) as package:
            member = package.getinfo(name)
        file.seek(member.header_offset)
        lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    except (*ZIP_ERRORS, KeyError, struct.error):
        return None
    return file.tell() + sum(lengths) if member.compress_type == zipfile.ZIP_STORED else None


class _Unpacking(io.RawIOBase):
    """The bytes of a bzip2 or LZMA member, from its packed ones."""

    def __init__(self, packed: IO[bytes], member: zipfile.ZipInfo) -> None:
        self._packed = packed
        self._member = member
        self._left = member.file_size
        self._checksum = 0
        self._start = b""
        self._decoder: bz2.BZ2Decompressor | lzma.LZMADecompressor = bz2.BZ2Decompressor()
        if member.compress_type == zipfile.ZIP_LZMA:
            # After a version and a length come the five bytes with which a .lzma file begins.
            self._start = packed.read(9)[4:] + _UNKNOWN_SIZE
            self._decoder = lzma.LZMADecompressor(lzma.FORMAT_ALONE, _MAX_LZMA_MEMORY)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while self._left and not data:
            data = self._unpack(min(len(buffer), self._left))
        self._left -= len(data)
        self._checksum = zlib.crc32(data, self._checksum)
        if not self._left and self._checksum != self._member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._packed.close()
        super().close()

    def _unpack(self, max_bytes: int) -> bytes:
        needs_input = self._decoder.needs_input
        packed = self._start + self._packed.read(_READ_BYTES) if needs_input else b""
        self._start = b""
        try:
            data = self._decoder.decompress(packed, max_bytes)
        except (OSError, lzma.LZMAError) as error:
            raise zipfile.BadZipFile(str(error)) from None
        if needs_input and not packed and not data:
            raise EOFError
        return data
