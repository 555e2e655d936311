"""`source=` in real processes."""

import gzip
from pathlib import Path

import pytest

from scripts import build_sample
from tests.madeup import warcs
from tests.madeup.processes import wait_until
from tests.madeup.replies import page
from webstudy.studies.census.archives.source_lists import read_source_list, split_list
from webstudy.studies.census.archives.sources import find_sources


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


@pytest.mark.parametrize(
    "items",
    [
        ["a,b.warc"],
        ["a", "a,b.warc", "sample", "a,*.warc", "missing.warc"],
        ["https://files.test/a,b.warc.gz", "missing.warc"],
        ["https://files.test/get?files=1.warc,2.warc", "a,b.warc"],
        ["https://files.test/1,2", "https://files.test/3", "sample"],
    ],
)
def test_a_list_is_split_at_the_commas_that_belong_to_no_path_or_url(items, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").mkdir()
    Path("a,b.warc").touch()
    assert list(split_list(",".join(items))) == list(split_list(", ".join(items) + ",")) == items


def test_a_list_has_each_file_once_and_names_a_missing_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.warc.gz").write_bytes(archive("a.example"))
    Path("link.warc.gz").symlink_to("a.warc.gz")
    Path("1.html").write_text(page())
    Path("m.csv").write_text("file,url\n1.html,http://b.example/")
    sources = read_source_list("*.html,a.warc.gz,m.csv,link.warc.gz,./m.csv", "", False).sources
    assert sorted(source.site for source in sources) == ["", "b.example"]
    assert read_source_list("m.csv,sample", "", False) == read_source_list(
        "sample,m.csv", "", False
    )
    assert read_source_list("m.csv,m.csv", "", False)[:2] == find_sources("m.csv", "")
    with pytest.raises(ValueError, match=r"^b\.warc: there is no such file"):
        read_source_list("a.warc.gz,b.warc", "", False)


def test_sources_of_different_forms_make_one_census(web, census):
    folder = census.folder
    (folder / "1.html").write_text(page())
    (folder / "old.csv").write_text("file,url,captured_at,kind\n1.html,a.example/,2002-05-01,shop")
    (folder / "more.csv").write_text("file,url,note,kind\n1.html,b.example/,seen,news")
    today = warcs.record("http://a.example/", page(), fields={"WARC-Date": "2026-01-01T00:00:00Z"})
    (folder / "now, all.warc").write_bytes(today)
    remote = {f"/{name}.warc.gz": archive(f"{name}.example") for name in "cde"}
    listings = {"/1.paths": "c.warc.gz\nd.warc.gz\ne.warc.gz\n", "/2.paths": "c.warc.gz\n"}
    web.add("files.test", remote | listings)
    urls = [f"http://files.test/{name}" for name in ("2.paths", "d.warc.gz", "1.paths")]
    files = [str(folder / name) for name in ("old.csv", "now, all.warc", "more.csv")]
    arguments = {"source": ",".join([files[0], *urls, *files[1:]]), "by": "year,kind,source"}
    for _ in ("begun", "resumed"):
        run = census(**arguments)
        assert (run.status, list(pages_by_site(run).values())) == (0, [2, 1, 2, 2, 2])
    pages = {
        key: {row["group"]: int(row["pages"]) for row in run.rows(f"by-{key}.csv")}
        for key in ("year", "kind", "source")
    }
    assert pages["year"] == {"2002": 1, "2026": 1, "unknown": 7, "total": 9}
    assert pages["kind"] == {"news": 1, "shop": 1, "unknown": 7, "total": 9}
    assert pages["source"]["http://files.test/e.warc.gz"] == 2
