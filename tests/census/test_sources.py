"""`source=` in real processes."""

import gzip

import pytest

from scripts import build_sample
from tests.madeup import replies, warcs
from tests.madeup.replies import Reply, page, redirect


def archive(site, pages=2):
    return warcs.compressed(warcs.record(f"http://{site}/{n}", page()) for n in range(pages))


def pages_by_site(run):
    return {site: int(row["pages"]) for site, row in run.sites.items()}


@pytest.mark.parametrize(
    ("name", "pages", "tables", "over_ten_rows", "status"),
    [
        ("aut-example.warc.gz", 94, 594, 56, 0),
        ("resiliparse-warcfile.warc.gz", 16, 49, 4, 0),
        ("whirlwind-whirlwind.warc.gz", 1, 4, 1, 0),
        ("warcio-example-iana.org-chunked.warc", 1, 1, 0, 0),
        ("warcio-example-trunc.warc", 1, 0, 0, 1),
        ("warcio-example.arc.gz", 1, 0, 0, 0),
    ],
)
def test_real_archives(shared, census, name, pages, tables, over_ten_rows, status):
    run = census(source=shared / "data" / "warc" / name)
    total = run.summary["total"]
    assert (total["pages"], total["tables"]) == (pages, tables)
    assert (total["data_tables_2005"], run.status, run.stderr) == (over_ten_rows, status, "")


def test_the_bundled_sample_is_what_its_script_builds():
    assert gzip.decompress(build_sample.TARGET.read_bytes()) == b"".join(build_sample.records())


def test_every_capture_counts_and_nothing_is_parked_or_duplicate(census):
    parked = warcs.record("http://www.sale.example/", "<title>This domain is for sale</title>")
    many = [warcs.record("http://blog.big.example/", page())] * 12
    (census.folder / "a.warc").write_bytes(b"".join([parked, *many]))
    (census.folder / "deep").mkdir()
    (census.folder / "deep" / "b.WARC.GZ").write_bytes(archive("big.example"))
    run = census(source=census.folder)
    assert pages_by_site(run) == {"big.example": 14, "sale.example": 1}
    assert set(run.outcomes.values()) == {"ok"}
    assert run.sites["sale.example"]["title"] == "This domain is for sale"
    assert census(source=census.folder).status == 0  # its own report is no new input
    assert pages_by_site(census(source=census.folder / "**" / "*.GZ", out="glob")) == {
        "big.example": 2
    }


def test_a_folder_of_html_is_one_site_and_a_changed_file_is_other_input(census):
    folder = census.folder / "My Site"
    (folder / "sub").mkdir(parents=True)
    (folder / "index.html").write_text(page(title="Crème"), encoding="cp1252")
    (folder / "sub" / "b #1.HTM").write_text(page(), encoding="utf-16")
    (folder / "notes.txt").write_text(page())
    run = census(source=folder)
    (site,) = run.sites.values()
    assert (site["site"], site["group"], site["title"]) == ("My Site", "m", "Crème")
    assert (site["pages"], site["tables"], site["data_tables"]) == ("2", "4", "2")
    (folder / "index.html").write_text(page(title="Cream"))
    assert census(source=folder).status == 2


def test_a_file_that_is_no_archive_is_named(census):
    (census.folder / "bad.warc").write_text("<html>404</html>")
    alone = census(source=census.folder / "bad.warc", out="alone")
    assert (alone.status, "bad.warc: not a WARC or ARC file" in alone.stdout) == (2, True)
    (census.folder / "good.warc.gz").write_bytes(archive("a.example"))
    together = census(source=census.folder / "*.warc*")
    assert (together.status, pages_by_site(together)) == (1, {"a.example": 2})


def test_a_remote_listing_is_streamed_and_resumed_after_a_broken_download(web, census):
    big = warcs.compressed(warcs.record(f"http://b.example/{n}", page()) for n in range(900))
    broken = replies.raw(replies.head(200, {"Content-Length": len(big)}) + big[: len(big) // 2])
    paths = [f"crawl-data/CC/segments/{name}.warc.gz" for name in ("a", "b", "gone")]
    base = web.serve(
        {
            "/mirror/crawl-data/CC/warc.paths.gz": gzip.compress("\n".join(paths).encode()),
            f"/mirror/{paths[0]}": replies.in_turn(Reply("", 503), archive("a.example")),
            f"/mirror/{paths[1]}": replies.in_turn(broken, big),
        }
    )
    source = f"{base}/mirror/crawl-data/CC/warc.paths.gz"
    first = census(source=source)
    assert (first.status, "b.warc.gz to its end" in first.stderr) == (3, True)
    assert 0 < pages_by_site(first)["b.example"] < 900
    web.hits.clear()
    second = census(source=source)
    assert (second.status, pages_by_site(second)) == (1, {"a.example": 2, "b.example": 900})
    assert "gone.warc.gz: cannot be read: the server answered 404" in second.stdout
    assert census(source=source).status == 1
    assert [hit.path for hit in web.hits] == [f"/mirror/{paths[1]}"]


def test_a_local_listing_prefers_local_copies(web, census):
    base = web.serve({"/crawl-data/far.warc.gz": archive("far.example")})
    folder = census.folder / "crawl-data"
    folder.mkdir()
    (folder / "near.warc.gz").write_bytes(archive("near.example"))
    listing = b"crawl-data/near.warc.gz\r\ncrawl-data/far.warc.gz\r\n"
    (folder / "warc.paths.gz").write_bytes(gzip.compress(listing))
    run = census(source=folder / "warc.paths.gz", settings={"WEBSTUDY_COMMON_CRAWL_URL": base})
    assert pages_by_site(run) == {"far.example": 2, "near.example": 2}


def test_a_remote_listing_cannot_lead_to_a_file(web, census):
    base = web.serve({"/warc.paths": "file:///etc/passwd"})
    run = census(source=f"{base}/warc.paths")
    assert (run.status, "leads away from its own server" in run.stderr) == (3, True)


def test_a_remote_archive_is_fetched_through_the_same_guard_as_a_page(web, census):
    base = web.serve({"/a.warc.gz": archive("inside.example")})
    moved = {"/in.warc.gz": redirect(f"{base}/a.warc.gz"), "/out.warc.gz": redirect("/a.warc.gz")}
    web.add("files.test", moved | {"/a.warc.gz": archive("a.example")})
    for proxy in (False, True):
        run = census(source="https://files.test/out.warc.gz", out=f"out-{proxy}", proxy=proxy)
        assert (run.status, pages_by_site(run)) == (0, {"a.example": 2})
    led_in = census(source="https://files.test/in.warc.gz", out="in")
    typed = census(source=f"{base}/a.warc.gz", out="typed", settings={"WEBSTUDY_PUBLIC_ONLY": True})
    assert [(x.status, "private address" in x.stderr) for x in (led_in, typed)] == [(3, True)] * 2
    assert web.paths("127.0.0.1") == []


def test_an_archived_page_is_known_as_a_browser_knows_it(census):
    records = [
        warcs.record("http://a.example/203", page(), 203),
        warcs.record("http://a.example/untyped", page(), headers={"Content-Type": None}),
        warcs.record("http://a.example/last", page(), headers={"content-type": "text/plain"}),
        warcs.record("http://a.example/picture", b"GIF89a", headers={"Content-Type": None}),
    ]
    (census.folder / "a.warc").write_bytes(b"".join(records))
    run = census(source=census.folder / "a.warc")
    assert (run.status, pages_by_site(run)) == (0, {"a.example": 2})
