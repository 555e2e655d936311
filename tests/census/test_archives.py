import gzip
import io
import random
import zlib

import brotli
import pytest

from tests.madeup.warcs import compressed, record
from webstudy.census.archives.records import Damage, read_archive
from webstudy.census.pages import FetchedPage

BODY = b"<p>hello</p>"


def read(data, max_bytes=1_000_000):
    found = list(read_archive(io.BytesIO(data), max_bytes))
    pages = [item for item in found if isinstance(item, FetchedPage)]
    return pages, [item.what for item in found if isinstance(item, Damage)]


def records(count=5, size=3000):
    dice = random.Random(1)
    return [record(f"http://a.example/{n}", dice.randbytes(size).hex()) for n in range(count)]


def numbers(pages):
    return [int(page.url.rpartition("/")[2]) for page in pages]


@pytest.mark.parametrize(
    "pack",
    [
        b"".join,
        compressed,
        lambda all: gzip.compress(b"".join(all)),
        lambda all: compressed(all) + b"\0" * 512,
    ],
    ids=["plain", "gzip by record", "gzip as a whole", "padded"],
)
def test_packings(pack):
    pages, damage = read(pack(records(size=100_000)))
    assert (numbers(pages), damage) == ([0, 1, 2, 3, 4], [])


def test_only_html_responses_with_status_200_are_pages():
    url = "http://a.example/"
    data = [
        record(f"{url}1", BODY, headers={"Content-Type": "Application/XHTML+XML; charset=x"}),
        record(url, BODY, status=404),
        record(url, BODY, headers={"Content-Type": "text/plain"}),
        record(url, BODY, headers={"Content-Type": None, "X-Content-Type-Options": "nosniff"}),
        record(url, BODY, kind="revisit"),
        record("dns:a.example", BODY),
    ]
    pages, damage = read(b"".join(data))
    assert (numbers(pages), damage) == ([1], [])


@pytest.mark.parametrize(
    ("headers", "stored"),
    [
        ({"Content-Encoding": "gzip"}, gzip.compress(BODY)),
        ({"Content-Encoding": "deflate"}, zlib.compress(BODY)),
        ({"Content-Encoding": "br"}, brotli.compress(BODY)),
        ({"Content-Encoding": "gzip"}, BODY),
        ({"Transfer-Encoding": "Chunked"}, b"3\r\n<p>\r\n9\r\nhello</p>\r\n0\r\n\r\n"),
        ({"Transfer-Encoding": "chunked"}, BODY),
    ],
    ids=["gzip", "deflate", "brotli", "stored decoded", "chunked", "stored unchunked"],
)
def test_encodings_are_undone(headers, stored):
    pages, damage = read(record("http://a.example/", stored, headers=headers))
    assert ([page.body for page in pages], damage) == ([BODY], [])


@pytest.mark.parametrize(
    ("stored", "reason"),
    [(gzip.compress(b" " * 10_000_000), "larger than"), (b"\x1f\x8bnonsense", "cannot be undone")],
    ids=["bomb", "nonsense"],
)
def test_a_bad_page_costs_only_itself(stored, reason):
    bad = record("http://bad.example/", stored, headers={"Content-Encoding": "gzip"})
    pages, (damage,) = read(b"".join([bad, *records(2)]))
    assert numbers(pages) == [0, 1]
    assert "http://bad.example/" in damage
    assert reason in damage


@pytest.mark.parametrize("pack", [b"".join, compressed])
def test_a_file_cut_anywhere_gives_its_whole_records_and_says_so(pack):
    whole, first_three = pack(records()), len(pack(records(3)))
    for cut in (1, 5, 12, 40, 90, 130, 1000, 3000):
        pages, damage = read(whole[: first_three + cut])
        assert numbers(pages) == [0, 1, 2]
        assert damage, cut


def test_damage_inside_one_gzip_member_costs_that_record():
    members = [gzip.compress(data) for data in records()]
    dice = random.Random(2)
    for _ in range(200):
        at = dice.randrange(10, len(members[2]) - 20)
        harmed = members[2][:at] + dice.choice([b"", dice.randbytes(9) + members[2][at + 9 :]])
        pages, damage = read(b"".join([*members[:2], harmed, *members[3:]]))
        assert numbers(pages) == [0, 1, 3, 4]
        assert damage


@pytest.mark.parametrize("pack", [b"".join, compressed])
def test_a_record_cut_short_in_the_middle_does_not_take_the_next_with_it(pack):
    first, second, *rest = records()
    pages, (damage,) = read(pack([first, second[:200], *rest]))
    assert numbers(pages) == [0, 2, 3, 4]
    assert "http://a.example/1" in damage


def test_junk_and_bad_headers_between_plain_records_are_passed_over():
    first, second, third = records(3)
    no_url = b"WARC/1.0\r\nWARC-Type: response\r\nContent-Length: 4\r\n\r\nabcd\r\n\r\n"
    pages, damage = read(first + b"junk" + second + no_url + third)
    assert numbers(pages) == [0, 1, 2]
    assert len(damage) == 2


@pytest.mark.parametrize(
    "data", [b"", b"<html>", gzip.compress(b"text"), b"\xff" * 3_000_000], ids=len
)
def test_what_is_no_archive(data):
    assert read(data) == ([], ["not a WARC or ARC file"])
