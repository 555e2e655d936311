import gzip
import io
import random
import zlib
from functools import cache

import brotli
import pytest
from zlib_ng import zlib_ng

from tests.madeup.warcs import raw_record, record
from webstudy.pages.compression import zstd_module
from webstudy.studies.census.archives import stream
from webstudy.studies.census.archives.records import Damage, Revisit, read_archive
from webstudy.studies.census.pages import FetchedPage, Origin

BODY = b"<p>hello</p>"
URL = "http://a.example/"
zstd = zstd_module()


def frames(records):
    checked = {zstd.CompressionParameter.checksum_flag: 1}
    return b"".join(zstd.compress(data, options=checked) for data in records)


def compressed(records):
    return b"".join(zlib_ng.compress(data, 2, wbits=31) for data in records)


def as_a_whole(records):
    return compressed([b"".join(records)])


def in_blocks(records):
    data = b"".join(records)
    return compressed(data[at : at + 777] for at in range(0, len(data), 777))


PACKINGS = [b"".join, compressed, as_a_whole, in_blocks, frames]


def read(data, max_bytes=1_000_000):
    found = list(read_archive(io.BytesIO(data), max_bytes))
    pages = [item for item in found if isinstance(item, FetchedPage)]
    return pages, [item.what for item in found if isinstance(item, Damage)]


@cache
def records(count=5, size=3000):
    dice = random.Random(1)
    return tuple(record(f"http://a.example/{n}", dice.randbytes(size).hex()) for n in range(count))


def numbers(pages):
    return [int(page.url.rpartition("/")[2]) for page in pages]


@pytest.mark.parametrize(
    "pack", [*PACKINGS, lambda all: compressed(all) + b"\0" * 512, lambda x: frames([b"".join(x)])]
)
def test_packings(pack):
    pages, damage = read(pack(records(size=150_000)))
    assert (numbers(pages), damage) == ([0, 1, 2, 3, 4], [])


def test_a_member_whose_magic_is_damaged_is_reported_even_after_its_twin():
    member = compressed(records(1))
    pages, damage = read(member + b"?" + member[1:] + member)
    assert (len(pages), len(damage)) == (2, 1)


def test_a_member_may_hold_the_magic_bytes():
    body = b"<p>" + gzip.compress(b"inner", mtime=0)
    pages, damage = read(gzip.compress(record(URL, body), compresslevel=0) * 3)
    assert ([page.body for page in pages], damage) == ([body] * 3, [])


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
        ({"Content-Encoding": "zstd"}, zstd.compress(BODY)),
        (
            {"Content-Encoding": "gzip", "content-encoding": "br"},
            brotli.compress(gzip.compress(BODY)),
        ),
        ({"Content-Encoding": "gzip", "content-encoding": "gzip"}, gzip.compress(BODY)),
        ({"Content-Encoding": "none", "content-encoding": "gzip"}, gzip.compress(BODY)),
        ({"Transfer-Encoding": "Chunked"}, b"3\r\n<p>\r\n9\r\nhello</p>\r\n0\r\n\r\n"),
        ({"Transfer-Encoding": "chunked"}, BODY),
    ],
    ids=range(10),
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


@pytest.mark.parametrize("pack", [compressed, frames])
def test_damage_inside_one_member_costs_that_record(pack):
    members = [pack([data]) for data in records()]
    dice = random.Random(2)
    for _ in range(200):
        at = dice.randrange(10, len(members[2]) - 20)
        harmed = members[2][:at] + dice.choice([b"", dice.randbytes(9) + members[2][at + 9 :]])
        pages, damage = read(b"".join([*members[:2], harmed, *members[3:]]))
        assert numbers(pages) == [0, 1, 3, 4]
        assert damage


@pytest.mark.parametrize("pack", PACKINGS)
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


@pytest.mark.parametrize("pack", PACKINGS)
def test_a_record_cut_at_any_byte_costs_only_itself(pack):
    first, second, *rest = records(size=20)
    for cut in range(1, len(second) - 9):
        pages, damage = read(pack([first, second[:cut], *rest]))
        assert (numbers(pages), bool(damage)) == ([0, 2, 3, 4], True), cut


@pytest.mark.parametrize("pack", PACKINGS)
@pytest.mark.parametrize("claim", [5_000, 1_500_000, 10**12])
def test_a_cut_off_video_swallows_nothing(pack, claim, monkeypatch):
    monkeypatch.setattr(stream, "_MAX_IN_MEMORY", 100_000)
    fields, video = {"Content-Length": claim}, {"Content-Type": "video/mp4"}
    cut = record(f"{URL}film", bytes(1000), headers=video, fields=fields)[:-4]
    pages = records(40, 25_000)
    found, damage = read(pack([cut, *pages[:9], cut, *pages[9:]]))
    assert numbers(found) == list(range(40))
    assert [f"({URL}film): it is cut short" in each for each in damage] == [True, True]


@pytest.mark.parametrize("pack", PACKINGS)
def test_a_whole_page_that_claims_too_much_is_counted_and_reported(pack):
    body = b"<html><p>hello</html>"
    long = [record(f"{URL}{n}", body, fields={"Content-Length": 90 + 99 * n}) for n in range(3)]
    pages, damage = read(pack(long))
    assert [page.body for page in pages] == [body] * 3
    assert ["bytes too many" in each for each in damage] == [True] * 3


@pytest.mark.parametrize("pack", PACKINGS)
@pytest.mark.parametrize("size", [10, 300_000])
def test_an_archive_inside_a_sound_record_is_not_opened(pack, size):
    download = record(URL, b"".join(records(3, size)), headers={"Content-Type": "application/warc"})
    pages, damage = read(pack([download, record(f"{URL}7", b"".join(records(1)))]))
    assert (numbers(pages), damage) == ([7], [])


@pytest.mark.parametrize("pack", [bytes, zstd.compress], ids=["plain", "compressed"])
def test_a_zstandard_dictionary(pack):
    dictionary = zstd.train_dict(records(200, 50), 2000)
    stored = pack(dictionary.dict_content)
    start = b"\x5d\x2a\x4d\x18" + len(stored).to_bytes(4, "little") + stored
    pages, damage = read(
        start + b"".join(zstd.compress(x, zstd_dict=dictionary) for x in records())
    )
    assert (numbers(pages), damage, pages[0].origin.offset) == ([0, 1, 2, 3, 4], [], len(start))


@pytest.mark.parametrize("pack", [b"".join, compressed])
@pytest.mark.parametrize("more", ["", " 200 - - 0 a.arc"], ids=["version 1", "version 2"])
def test_arc(pack, more):
    def arc(url, block):
        return f"{url} 192.0.2.1 20020304050607 text/html{more} {len(block)}\n{block}\n".encode()

    pages = [arc(f"{URL}{n}", "HTTP/1.0 200 OK\nContent-Type: text/html\n\n<p>") for n in (0, 1)]
    pages.append(arc(f"{URL}2", "<html>HTTP/0.9 has no headers"))
    found, damage = read(pack([arc("filedesc://a.arc", "2 0 Test\nURL IP-address\n"), *pages]))
    assert (numbers(found), damage, found[1].body) == ([0, 1, 2], [], b"<p>")
    assert found[0].origin.captured_at == "2002-03-04T05:06:07Z"


@pytest.mark.parametrize(
    "before",
    [
        b"\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: " + b"x" * 9000 + b"\r\n\r\n",
    ],
    ids=len,
)
def test_what_comes_before_the_final_response_is_passed_over(before):
    final = b"HTTP/2 200\r\nContent-Type: text/plain\r\nContent-Type:\r\n text/html\r\n\r\n"
    (page,), damage = read(raw_record(URL, before + final + BODY))
    assert (page.body, page.content_type, damage) == (BODY, "text/html", [])


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br"])
@pytest.mark.parametrize("body", [b"Warning: x<p>", "<p>Привет".encode("utf-16"), b""], ids=len)
def test_a_decoded_body_is_read_whatever_it_starts_with(coding, body):
    (page,), damage = read(record(URL, body, headers={"Content-Encoding": coding}))
    assert (page.body, page.origin.truncated, damage) == (body, False, [])


@pytest.mark.parametrize("field", [{"WARC-Truncated": "length"}, {"WARC-Segment-Number": 1}])
@pytest.mark.parametrize(
    ("coding", "pack"), [("", bytes), ("gzip", gzip.compress), ("zstd", zstd.compress)]
)
def test_a_truncated_page_is_counted_and_marked(field, coding, pack):
    body = random.Random(1).randbytes(200_000).hex().encode()
    cut = record(URL, pack(body)[:-9000], headers={"Content-Encoding": coding}, fields=field)
    (page,), damage = read(cut + raw_record(URL, BODY, "continuation"))
    assert (page.origin.truncated, page.body[:9999], damage) == (True, body[:9999], [])


MEBIBYTE = b"<p>".ljust(2**20, b"x")
CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.mark.parametrize(
    ("stored", "headers", "year", "body", "is_cut"),
    [
        (BODY, {"x-commoncrawl-ContentTruncated": "TruncatedInDownload"}, 2010, BODY, True),
        (MEBIBYTE, {}, 2018, MEBIBYTE, True),
        (MEBIBYTE, {}, 2020, MEBIBYTE, False),
        (MEBIBYTE[1:], {}, 2018, MEBIBYTE[1:], False),
        (BODY, {"Content-Length": 99}, 2020, BODY, True),
        (b"<p></html>", {"Content-Length": 99}, 2020, b"<p></html>", False),
        (
            gzip.compress(BODY),
            {"Content-Length": 99, "Content-Encoding": "gzip"},
            2020,
            BODY,
            False,
        ),
        (b"3\r\n<p>\r\n9\r\nhel", CHUNKED, 2020, b"<p>hel", True),
        (b"3\r\n<p>\r\n9", CHUNKED, 2020, b"<p>", True),
        (b"3\r\n<p>\r\n0\r\n\r\n", CHUNKED, 2020, b"<p>", False),
        (BODY, CHUNKED, 2020, BODY, False),
    ],
    ids=range(11),
)
def test_the_other_signs_of_a_cut(stored, headers, year, body, is_cut):
    date = {"WARC-Date": f"{year}-01-01T00:00:00Z"}
    (page,), damage = read(record(URL, stored, headers=headers, fields=date), 2**21)
    assert (page.body == body, page.origin.truncated, damage) == (True, is_cut, [])


def test_a_body_is_not_decompressed_without_end():
    endless = record(URL, gzip.compress(BODY), headers={"Content-Encoding": "gzip," * 6})
    assert read(endless) == ([], [f"{URL} was not counted: its Content-Encoding cannot be undone"])


def test_a_body_that_lacks_only_its_checksum_is_marked_too():
    (page,), _ = read(record(URL, gzip.compress(BODY)[:-2], headers={"Content-Encoding": "gzip"}))
    assert (page.body, page.origin.truncated) == (BODY, True)


def test_a_resource_is_a_page_if_it_is_html_from_the_web():
    kinds = [(f"{URL}0", "text/html"), (f"{URL}1", "image/png"), ("urn:pageinfo:2", "text/html")]
    data = [raw_record(url, BODY, "resource", {"Content-Type": kind}) for url, kind in kinds]
    (page,), damage = read(b"".join(data))
    assert (page.url, page.body, damage) == (f"{URL}0", BODY, [])


@pytest.mark.parametrize("pack", [b"".join, compressed, frames])
def test_each_page_has_its_offset(pack):
    data = records(size=40_000)
    pages, _ = read(pack(data))
    assert [page.origin.offset for page in pages] == [len(pack(data[:n])) for n in range(5)]


def test_a_revisit_names_its_original_however_the_digest_is_spelled():
    digest = "da4b9237bacccdf19c0760cab7aec4a8359010b0"
    first = {"WARC-Date": "2020-01-02T03:04:05.678Z", "WARC-Payload-Digest": f"SHA-1:{digest}"}
    again = {
        "WARC-Date": "2021-01-01T01:00:00+01:00",
        "WARC-Payload-Digest": "sha1:3JFZEN52ZTG7DHAHMDFLPLWEVA2ZAEFQ",
        "WARC-Refers-To-Target-URI": f"<{URL}>",
        "WARC-Refers-To-Date": first["WARC-Date"],
        "WARC-Truncated": "length",
    }
    data = [
        record(URL, BODY, fields=first),
        record(URL, "", kind="revisit", fields=again),
        record(URL, "", 304, kind="revisit"),
        raw_record(URL, b"", "revisit"),
        record(URL, "", 301, kind="revisit"),
        record(URL, "", headers={"Content-Type": "text/css"}, kind="revisit"),
    ]
    page, revisit, *others = read_archive(io.BytesIO(b"".join(data)), 1000)
    assert page.origin == Origin("2020-01-02T03:04:05Z", False, "", 0, f"sha1:{digest}")
    origin = Origin("2021-01-01T00:00:00Z", False, "", len(data[0]), f"sha1:{digest}")
    assert revisit == Revisit(URL, origin, (URL, page.origin.captured_at))
    assert [type(each) for each in others] == [Revisit, Revisit]


@pytest.mark.parametrize("inside", ["/http://a.example/", "id_/http:/a.example/", "/a.example/"])
def test_a_wayback_url_gives_the_url_and_the_date_inside(inside):
    url = f"https://web.archive.org/web/20050607080910{inside}?q=http://b.example/"
    (page,), _ = read(record(url, BODY, fields={"WARC-Date": "2024-01-01T00:00:00Z"}))
    assert page.url == "http://a.example/?q=http://b.example/"
    assert page.origin.captured_at == "2005-06-07T08:09:10Z"
