"""`max_pages` with `source=`."""

import json
import random
from typing import NamedTuple

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, page
from webstudy.studies.census.archives.choosing import in_order_of_choice

PATHS = [f"/part{n % 3}/page{n}.html" for n in range(30)]
SITE = {
    "/": page(*PATHS, "/index.html"),
    **{path: page(title=path, body=DATA_TABLE * (n % 4)) for n, path in enumerate(PATHS)},
}
SITE["/index.html"] = SITE["/"]


class Saved(NamedTuple):
    url: str
    digest: str = ""


def order(site, *captures):
    return [capture.url for capture in in_order_of_choice(site, captures)]


def capture(url, body, year=2020, digest="", kind="response"):
    fields = {"WARC-Date": f"{year}-01-01T00:00:00Z", "WARC-Payload-Digest": digest}
    return warcs.record(url, body, kind=kind, fields=fields)


def paths(run, site):
    rows = (row for row in run.rows("pages.csv") if row["site"].endswith(site))
    return sorted(row["url"].rpartition(site)[2] for row in rows)


def test_the_home_page_comes_first_and_once():
    inner = [Saved(f"http://a.example{path}") for path in PATHS]
    homes = [Saved("http://a.example/index.html", "A"), Saved("https://www.a.example/", "A")]
    chosen = order("a.example", *inner, *homes)
    assert (chosen[0], len(chosen)) == ("https://www.a.example/", len(PATHS) + 1)


def test_without_its_own_home_page_a_site_has_that_of_its_largest_host():
    captures = [Saved(f"http://docs.a.example{path}") for path in [*PATHS, "/"]]
    assert order("a.example", Saved("http://b.a.example/"), *captures)[0] == captures[-1].url


def test_a_calendar_does_not_take_over():
    days = [Saved(f"http://a.example/calendar?day={n}") for n in range(500)]
    chosen = order("a.example", *days, *(Saved(f"http://a.example{path}") for path in PATHS))
    assert sum("calendar" in url for url in chosen[: len(PATHS) + 1]) == 1


def test_a_crawl_its_recording_an_archive_and_a_mirror_have_the_same_pages(web, census):
    census.signs_pages = False
    web.add("aaa.com", SITE)
    live = census(range="aaa-aaa", max_pages=6, record=1, out="live")
    records = [capture(f"https://www.aaa.com{path}", body) for path, body in SITE.items()]
    (census.folder / "a.warc").write_bytes(b"".join(records))
    for path in [*PATHS, "/index.html"]:
        file = census.folder / f"mirror/www.aaa.com{path}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(SITE[path])
    archive = census(source=census.folder / "a.warc", max_pages=6, out="archive")
    again = census(source=live.folder / "archive", max_pages=6, out="again")
    mirror = census(source=census.folder / "mirror", sites="folders", max_pages=6, out="mirror-out")
    expected = paths(live, "aaa.com")
    assert len(expected) == 6
    assert paths(archive, "aaa.com") == paths(again, "aaa.com") == expected
    assert paths(mirror, "aaa.com") == ["/index.html", *expected[1:]]
    assert archive.summary["total"] == live.summary["total"]


def test_every_output_has_the_chosen_pages_whatever_the_order_and_the_shards(census):
    sites = [f"{letter}.example" for letter in "abcd"]
    records = [capture(f"http://{site}{path}", SITE[path]) for site in sites for path in PATHS]
    # Each home page is a revisit of a page that is not chosen, and has a later capture too.
    records += [capture(f"http://{site}/", "", 2019, "sha1:A", "revisit") for site in sites]
    records += [capture(f"http://{site}/", "No table", 2021) for site in sites]
    records += [capture("http://a.example/?copy", DATA_TABLE * 7, digest="sha1:A")]
    for name in ("one", "other"):
        random.Random(name).shuffle(records)
        (census.folder / f"{name}.warc").write_bytes(b"".join(records))
    given = {"max_pages": 3, "extract": 1}
    feed = census.folder / "feed.jsonl"
    run = census("-O", feed, source=census.folder / "one.warc", **given)
    for number in "12":
        census(source=census.folder / "other.warc", shard=f"{number}/2", out=number, **given)
    merged = census.report("--merge", *(census.folder / x for x in "12"), "--out", out="merged")
    pages = {row["url"]: int(row["tables"]) for row in run.rows("pages.csv")}
    assert pages == {row["url"]: int(row["tables"]) for row in merged.rows("pages.csv")}
    assert run.summary["total"] == merged.summary["total"]
    assert run.rows("tables.csv") == merged.rows("tables.csv")
    assert [row["final_url"] for row in merged.sites.values()] == [f"http://{x}/" for x in sites]
    assert (len(pages), {pages[f"http://{site}/"] for site in sites}) == (12, {7})
    assert run.summary["total"]["tables"] == len(run.rows("tables.csv")) == sum(pages.values())
    assert {json.loads(line)["url"] for line in feed.read_text().splitlines()} == set(pages)
    assert len((run.folder / "tables.jsonl").read_text().splitlines()) == sum(pages.values())
    assert {row["url"] for row in run.rows("accessibility.csv")} <= set(pages)

    sampled = census.report("--sample", "1000", out=run.folder.name)
    assert len(sampled.rows("sample.csv")) == sum(pages.values())
    assert "cannot show" not in sampled.stdout


def test_each_year_of_a_trend_has_its_own_pages(census):
    records = [
        capture(f"http://a.example{path}", body, year)
        for year in (2024, 2002)
        for path, body in SITE.items()
    ]
    (census.folder / "a.warc").write_bytes(b"".join(records))
    run = census(source=census.folder / "a.warc", max_pages=4)
    assert [row["captured_at"][:4] for row in run.rows("pages.csv")] == ["2002"] * 4
    trend = census.report("--by", "year", out=run.folder.name)
    assert [row["pages"] for row in trend.rows("by-year.csv")] == ["4", "4", "8"]
    assert "max_pages holds for each year" in trend.stdout
    assert census(source=census.folder / "a.warc", max_pages=5).status == 2


def test_a_problem_of_a_page_that_is_not_chosen_is_no_finding(census):
    deep = capture("http://a.example/deep", "<table><tr><td>" * 200)
    (census.folder / "a.warc").write_bytes(deep + capture("http://a.example/", page()))
    runs = [census(source=census.folder / "a.warc", max_pages=n, out=str(n)) for n in (1, 2)]
    assert [run.status for run in runs] == [0, 1]
