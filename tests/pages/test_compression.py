import gzip
import sys
import zlib

import brotli
import pytest

from webstudy.pages.compression import (
    StreamEnd,
    decode_content,
    decompress,
    gunzip_if_gzipped,
    zstd_module,
)
from webstudy.pages.file_types import file_type, guess_binary_type

zstd = zstd_module()

TEXT = b"".join(b"<p>line %d</p>\n" % (number * number) for number in range(20_000))
GZIPPED = gzip.compress(TEXT, 1, mtime=0)
PACKED = {
    "gzip": ("gzip", GZIPPED),
    "two members": (" X-Gzip", gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:], 1)),
    "deflate": ("deflate", zlib.compress(TEXT, 1)),
    "raw deflate": ("deflate", zlib.compress(TEXT, 1, wbits=-15)),
    "brotli": ("br", brotli.compress(TEXT, quality=1)),
    "zstd": ("zstd", zstd.compress(TEXT)),
    "two frames": ("zstd", zstd.compress(TEXT[:9]) + zstd.compress(TEXT[9:])),
}


@pytest.mark.parametrize(("coding", "data"), PACKED.values(), ids=PACKED)
def test_each_coding_is_read_up_to_the_limit_and_says_how_it_ended(coding, data):
    assert decompress(data, coding, sys.maxsize) == (TEXT, StreamEnd.COMPLETE)
    assert decompress(data, coding, len(TEXT)) == (TEXT, StreamEnd.COMPLETE)
    for limit in (8, 9, len(TEXT) - 1):
        assert decompress(data, coding, limit) == (TEXT[: limit + 1], StreamEnd.TOO_LARGE)
    start, end = decompress(data[:-100], coding, sys.maxsize)
    assert end is StreamEnd.TRUNCATED
    assert start
    assert TEXT.startswith(start)
    assert decompress(b"", coding, 100) == (b"", StreamEnd.TRUNCATED)
    assert decompress(b"\xff" * 50, coding, 100).is_corrupt


@pytest.mark.parametrize("missing", range(1, 9))
def test_gzip_that_lacks_only_its_checksum_is_complete(missing):
    assert decompress(GZIPPED[:-missing], "gzip", len(TEXT)) == (TEXT, StreamEnd.COMPLETE)


def test_bytes_after_the_last_member_are_ignored():
    assert decompress(GZIPPED + b"\n<!-- cached -->", "gzip", len(TEXT)).is_complete


def test_endless_empty_members_are_corrupt():
    assert decompress(gzip.compress(b"") * 100_001, "gzip", 100).is_corrupt


def test_the_text_before_a_wrong_checksum_is_kept():
    damaged = GZIPPED[:-8] + bytes(8)
    assert decompress(damaged, "gzip", len(TEXT)) == (TEXT, StreamEnd.CORRUPT)


def test_a_header_may_list_several_codings_and_unknown_ones():
    twice = brotli.compress(GZIPPED, quality=1)
    assert decode_content(twice, "gzip, utf-8, br", len(TEXT)) == (TEXT, StreamEnd.COMPLETE)
    assert decode_content(twice, "gzip, br", 100).end is StreamEnd.TOO_LARGE


@pytest.mark.parametrize("data", [TEXT, GZIPPED], ids=["plain", "gzipped"])
def test_a_file_has_the_same_limit_gzipped_or_not(data):
    assert gunzip_if_gzipped(data, len(TEXT)) == (TEXT, StreamEnd.COMPLETE)
    assert gunzip_if_gzipped(data, 5) == (TEXT[:6], StreamEnd.TOO_LARGE)


@pytest.mark.parametrize("text", [b"GIFts", b"BMW", b"BZh", b"%PDF", b" " * 256 + b"mustard "])
def test_text_is_never_taken_for_a_binary_file(text):
    assert file_type(text) is None


@pytest.mark.parametrize("start", [b"GIF89a", b"\xff\xd8\xff\xe0", b"%PDF-1.7", GZIPPED[:20]])
def test_both_ways_of_recognising_a_file_agree(start):
    assert file_type(start)[:2] == guess_binary_type(start)[:2]
