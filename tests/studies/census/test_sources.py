"""`source=` in real processes."""

import gzip
from pathlib import Path

import pytest

from scripts import build_sample
from tests.madeup import warcs
from tests.madeup.processes import wait_until
from tests.madeup.replies import page


def archive(site, pages=2):
    return warcs.compressed(warcs.record(f"http://{site}/{n}", page()) for n in range(pages))


def pages_by_site(run):
    return {site: int(row["pages"]) for site, row in run.sites.items()}


def wait_for_progress(process, text):
    """Waits until a running fork has written `text` to its standard error, which is a file."""
    wait_until(lambda: text in Path(f"/proc/{process.pid}/fd/2").read_text())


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
