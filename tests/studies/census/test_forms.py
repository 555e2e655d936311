"""Containers, folders and manifests, from the text of `source=` to the contents."""

import gzip
import io
import json
import os
import tarfile
import zipfile
from contextlib import nullcontext
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import pytest

from tests.madeup.replies import page
from tests.madeup.warcs import compressed, raw_record, record, zipped
from webstudy.pages.compression import zstd_module
from webstudy.runs.errors import Unreachable
from webstudy.studies.census.archives import wacz
from webstudy.studies.census.archives.contents import contents_of
from webstudy.studies.census.archives.manifests import read_manifest
from webstudy.studies.census.archives.records import Damage, Revisit
from webstudy.studies.census.archives.sources import ArchiveSource, find_sources
from webstudy.studies.census.pages import FetchedPage

PAGE = page().encode()
RECORDS = [record(f"http://a.example/{n}", PAGE) for n in range(3)]
WARC = b"".join(RECORDS)
WACZ = zipped({"archive/b.warc.gz": compressed(RECORDS), "archive/a.warc": WARC, "x.json": "{}"})


def write(folder, files):
    for name, data in files.items():
        path = folder / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def read(path, by_folder=False):
    """Gives each page with its source, and each problem with the name of its file."""
    sources, _ = find_sources(str(path), "", by_folder)
    found = [(source, x) for source in sources for x in contents_of(source, None, 10**7)]
    pages = [(source, x) for source, x in found if isinstance(x, FetchedPage)]
    return pages, [(source.path.name, x.what) for source, x in found if isinstance(x, Damage)]


def download(data, has_length):
    body = SimpleNamespace(read=io.BytesIO(data).read, raw=SimpleNamespace(has_length=has_length))
    return list(
        contents_of(ArchiveSource("http://files.test/a"), lambda _: nullcontext(body), 10**7)
    )


def tarred(data):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as package:
        member = tarfile.TarInfo("a.warc")
        member.size = len(data)
        package.addfile(member, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.warc.gz.open", compressed(RECORDS)),
        ("a.warc.zst", zstd_module().compress(WARC)),
        ("a.WACZ", zipped({"archive/a.warc": WARC}, zipfile.ZIP_DEFLATED)),
        ("crawl-00001.gz", compressed(RECORDS)),
        (b"caf\xe9.warc", WARC),
    ],
    ids=range(5),
)
def test_an_archive_in_a_folder_is_read(tmp_path, name, data):
    write(tmp_path, {name: data, "a.warc.gz.cdx": b" CDX N b a", "a.png": b"\x89PNG"})
    pages, problems = read(tmp_path)
    assert ([page.body for _, page in pages], problems) == ([PAGE] * 3, [])


def test_a_page_of_a_wacz_names_its_member(tmp_path):
    write(tmp_path, {"a.wacz": WACZ})
    origins = [page.origin for _, page in read(tmp_path)[0]]
    assert [x.source for x in origins] == ["archive/a.warc"] * 3 + ["archive/b.warc.gz"] * 3
    assert origins[4].offset == len(compressed(RECORDS[:1]))


def test_a_damaged_wacz_is_reported(tmp_path):
    write(tmp_path, {"a.wacz": WACZ[:-40], "b.wacz": WACZ.replace(b"A page", b"B page", 1)})
    write(tmp_path, {"c.wacz": WACZ[:50] + WACZ[len(WACZ) - 300 :]})
    pages, problems = read(tmp_path)
    assert {page.origin.source for _, page in pages} == {"archive/b.warc.gz"}
    assert [name for name, _ in problems] == ["a.wacz", "b.wacz", "c.wacz", "c.wacz"]


METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


@pytest.mark.parametrize("method", METHODS)
def test_a_wacz_of_wacz_files_is_read(tmp_path, method):
    members = {"1.wacz": WACZ, "archive/2": WACZ, "3.wacz": WACZ[:-40], "datapackage.json": "{}"}
    write(tmp_path, {"all.wacz": zipped(members, method)})
    pages, ((_, problem),) = read(tmp_path)
    assert (len(pages), pages[0][1].origin.source) == (12, "1.wacz/archive/a.warc")
    assert problem.startswith("3.wacz: a WACZ or zip file that is damaged")


def test_the_nesting_and_the_expansion_of_a_wacz_are_bounded(tmp_path, monkeypatch):
    deep = WACZ
    for _ in range(wacz.MAX_DEPTH):
        deep = zipped({"a.wacz": deep, "archive/a.warc": RECORDS[0]})
    monkeypatch.setattr(wacz, "MIN_ALLOWANCE", 0)
    bomb = zipped({"archive/a.warc": bytes(10**6), "archive/b.warc": WARC}, zipfile.ZIP_BZIP2)
    write(tmp_path, {"a.wacz": deep, "b.wacz": bomb})
    pages, problems = read(tmp_path)
    assert len(pages) == wacz.MAX_DEPTH + 3
    assert [what.rpartition(", as ")[2] for _, what in problems] == [
        "WACZ files are nested over 4 deep",
        "the WACZ unpacks to over 200 times its size",
    ]


@pytest.mark.parametrize("method", METHODS)
def test_no_damage_to_a_wacz_raises_an_error_or_changes_a_page(method):
    whole = zipped({"archive/a.warc": RECORDS[0]}, method)
    for at in range(4, len(whole)):
        for flipped in (0x01, 0x80):  # among them encryption, and methods that do not exist
            harmed = whole[:at] + bytes([whole[at] ^ flipped]) + whole[at + 1 :]
            (found,) = wacz.read_wacz(io.BytesIO(harmed), 10**6, b"", is_remote=False)
            assert isinstance(found, Damage) or found.body == PAGE


@pytest.mark.parametrize(
    "path",
    [
        PureWindowsPath(r"C:\data\a #1.warc.gz"),
        PureWindowsPath(r"\\server\share\é%41.warc"),
        PurePosixPath("/C:/data/a?.warc"),
    ],
)
def test_a_path_comes_back_from_its_url_on_any_system(monkeypatch, path):
    monkeypatch.setattr("webstudy.studies.census.archives.sources.Path", type(path))
    assert ArchiveSource(path.as_uri()).path == path


@pytest.mark.parametrize(
    ("name", "data", "form"),
    [
        (
            "a.warc.wet.gz",
            raw_record("http://a/", b"x", "conversion", {"Content-Type": "text/plain"}),
            "WET",
        ),
        (
            "a.wat",
            raw_record("http://a/", b"{}", "metadata", {"Content-Type": "application/json"}),
            "WAT",
        ),
        ("a.warc.lz4", b"\x04\x22\x4d\x18" + WARC, "LZ4"),
        ("a.har", b'{\n "log": {"entries": []}}', "HAR"),
        ("a.mhtml", b"From: <x>\r\nContent-Type: multipart/related;\r\n\r\n" + PAGE, "MHTML"),
        ("a.zip", zipped({"a.warc": WARC}), "zip"),
        ("a.tar", tarred(WARC), "tar"),
        ("a.tar.gz", gzip.compress(tarred(compressed(RECORDS))), "tar"),
    ],
    ids=range(8),
)
def test_an_unsupported_format_is_named_once(tmp_path, name, data, form):
    write(tmp_path, {name: data, "misnamed.warc": data})
    pages, problems = read(tmp_path)
    assert (pages, [file for file, _ in problems]) == ([], ["misnamed.warc", name])
    assert all(f" {form} file, which is a format that is not read" in x for _, x in problems)


def test_the_usual_files_keep_their_ids_and_their_fingerprint(tmp_path):
    write(tmp_path, {"m.warc": WARC, "z.html": PAGE})
    sources, fingerprint = find_sources(str(tmp_path), "")
    write(tmp_path, {"a.zip": b""})
    assert find_sources(str(tmp_path), "")[1] == fingerprint
    assert find_sources(str(tmp_path), "", by_folder=True)[1] != fingerprint
    write(tmp_path, {"b.wacz": WACZ})
    more, other = find_sources(str(tmp_path), "")
    assert (more[:2], len(more), other != fingerprint) == (sources, 4, True)


@pytest.mark.parametrize("data", [WARC, compressed(RECORDS), WACZ], ids=["plain", "gzip", "wacz"])
def test_a_download_that_is_cut_short_is_damage_only_if_its_length_was_given(data):
    assert {type(each) for each in download(data, has_length=False)} == {FetchedPage}
    assert isinstance(download(data[:-30], has_length=True)[-1], Damage)
    for cut in (0, 1, 5, 60, -30, -2):
        with pytest.raises(Unreachable):
            download(data[:cut], has_length=False)


def test_a_maintenance_page_is_no_verdict_on_a_remote_archive():
    with pytest.raises(Unreachable, match="HTML page"):
        download(b"\n<!DOCTYPE html><h1>Down for maintenance</h1>", has_length=True)


def test_each_top_folder_is_a_site_and_a_page_is_known_by_its_content(tmp_path):
    pages = {
        "a.example/index.html": b"text",
        "a.example/deep/about": b"\xef\xbb\xbf<!-- Mirrored -->\n" + PAGE,
        "a.example/list.php?page=2": page().encode("utf-16"),
        "b.example/get?name=a.zip": b'<?xml version="1.0"?><html xmlns="">',
        b"caf\xe9/caf\xe9": PAGE,
    }
    others = {
        "a.example/index.html.orig": PAGE,
        "a.example/logo": b"<!-- drawn --><svg>",
        "a.example/part.js?v=2": b"<div>",
        "b.example/feed": b'<?xml version="1.0"?><rss>',
        "hts-cache/new.zip": b"",
        "index.html": PAGE,
        "stray.html": PAGE,
    }
    write(tmp_path, pages | others)
    found, problems = read(tmp_path, by_folder=True)
    assert {page.body for _, page in found} == set(pages.values())
    assert sorted(x.site for x, _ in found) == ["a.example"] * 3 + ["b.example", "café"]
    assert [name for name, _ in problems] == ["stray.html"]


@pytest.mark.parametrize("on_disk", ["utf-8", "latin-1"])
@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")]
)
def test_a_manifest_as_spreadsheets_save_it(tmp_path, encoding, delimiter, on_disk):
    rows = [
        "My pages,,,",
        "URL,File,Captured at,Sector",
        "https://www.a.example/x,pages\\café.html,2024-02-29 9:05,Crème",
        "https://web.archive.org/web/20050607080910/http://b.example/,pages/café.html,,",
        ",,,",
    ]
    text = "\r\n".join(rows).replace(",", delimiter)
    write(tmp_path, {"m.csv": text.encode(encoding), "pages/café.html".encode(on_disk): PAGE})
    pages, problems = read(tmp_path / "m.csv")
    assert [(x.site, page.url, page.origin.captured_at) for x, page in pages] == [
        ("a.example", "https://www.a.example/x", "2024-02-29T09:05:00Z"),
        ("b.example", "http://b.example/", "2005-06-07T08:09:10Z"),
    ]
    assert (json.loads(pages[0][0].facts)["columns"], problems) == ([["sector", "Crème"]], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_listing_in_any_encoding(tmp_path, encoding, pack):
    listing = pack("# mine\r\nmüller.warc\r\n".encode(encoding))
    write(tmp_path, {"warc.paths": listing, "müller.warc": WARC})
    pages, problems = read(tmp_path / "warc.paths")
    assert (len(pages), problems) == (3, [])


def test_a_manifest_of_mixed_encodings_still_finds_its_files(tmp_path):
    names = [b"caf\xe9.html", "thé.html".encode()]
    rows = [b"file,url", *(name + b",a.example" for name in names)]
    write(tmp_path, {"m.csv": b"\n".join(rows), **dict.fromkeys(names, PAGE)})
    pages, problems = read(tmp_path / "m.csv")
    assert (len(pages), problems) == (2, [])


def test_the_logins_of_a_manifest_are_not_kept(tmp_path):
    text = b"file,url,admin\na,kim:hunter2@a.example/,https://kim:hunter2@a.example/in"
    write(tmp_path, {"m.csv": text, "a": PAGE})
    (row,) = read_manifest(tmp_path / "m.csv")
    assert (row.url, row.columns) == ("http://a.example/", (("admin", "https://a.example/in"),))


def test_each_bad_row_of_a_manifest_is_reported(tmp_path):
    rows = ["a,,", ",http://a.example/,", "a,http://a.example/,1/2/2024", "b,http://a.example/,"]
    text = "\n".join(["file,url,captured_at", *rows]).encode()
    write(tmp_path, {"m.csv": text, "a": PAGE, "b": gzip.compress(PAGE), "no.csv": b"name\na"})
    ((_, counted),), problems = read(tmp_path / "m.csv")
    assert counted.origin.captured_at == ""
    assert [what[:6] for _, what in problems] == ["line 2", "line 3", "line 4", "a gzip"]
    with pytest.raises(ValueError, match="file and url"):
        find_sources(str(tmp_path / "no.csv"), "")


def test_a_census_of_folders_and_of_a_manifest(census):
    manifest = b"file,url\nin/a/about,http://www.c.example/\ngone,http://c.example/gone"
    files = {"in/a/about": PAGE, b"in/b/caf\xe9.html": PAGE, "in/b/x.tar": b"", "m.csv": manifest}
    write(census.folder, files)
    folders = census(source=census.folder / "in", sites="folders", out="folders")
    assert (folders.status, list(folders.sites)) == (1, ["a", "b"])
    assert "x.tar: a tar file" in folders.stdout
    listed = census(source=census.folder / "m.csv", out="listed")
    assert (listed.status, list(listed.sites)) == (1, ["c.example"])
    assert "there is no file gone" in listed.stdout


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("archives/py-wacz-example.wacz", [FetchedPage]),
        ("archives/warcio-example-resource.warc.gz", [FetchedPage]),
        ("archives/warcio-example-revisit.warc.gz", [FetchedPage, Revisit]),
        ("cases/warc-arc-version-2/input", [FetchedPage]),
        ("cases/warc-http-headers/input", [FetchedPage] * 3),
        ("cases/warc-interim-response/input", [FetchedPage] * 2),
        ("cases/warc-length-too-long/input", [FetchedPage, Damage] * 5 + [FetchedPage]),
        ("cases/warc-other-containers/input", [FetchedPage] * 3),
    ],
)
def test_the_archives_of_other_writers(shared, name, kinds):
    sources, _ = find_sources(str(shared / "data" / name), "")
    found = [each for source in sources for each in contents_of(source, None, 10**7)]
    assert list(map(type, found)) == kinds
    assert all(b"</html>" in each.body for each in found if isinstance(each, FetchedPage))
