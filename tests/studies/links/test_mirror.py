"""`scrapy crawl websnarf`."""

import random
from pathlib import PurePosixPath

import pytest

from tests.madeup.replies import Reply, page, redirect
from webstudy.studies.links.mirror.file_names import file_names

SVG = Reply(
    '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>',
    headers={"Content-Type": "image/svg+xml"},
)


def sheet(css):
    return Reply(css, headers={"Content-Type": "text/css"})


def test_a_picture_that_was_first_met_as_a_link_is_followed_to_another_host(web, snarf):
    early, late = "<a href=early><img src=early></a>", "<a href=late>late</a><a href=1>1</a>"
    pages = {"/": early + late, "/1": page("2"), "/2": "<img src=late>"}
    pages |= {"/early": redirect("http://cdn.test/early.svg"), "/late": redirect("/hop")}
    web.add("site.test", pages | {"/hop": redirect("http://cdn.test/late.svg")})
    web.add("cdn.test", {"*": SVG})
    run = snarf(url="http://site.test/")
    copied = {row["url"] for row in run.rows("files.csv") if row["path"].startswith("_hosts/")}
    assert (run.status, copied) == (0, {"http://cdn.test/early.svg", "http://cdn.test/late.svg"})


def test_the_target_of_such_a_redirect_is_fetched_once(web, snarf):
    pages = {"/": page("late", "1"), "/1": page("2"), "/2": page("3"), "/3": "<img src=late>"}
    web.add("site.test", pages | {"/late": redirect("/late.svg"), "/late.svg": SVG})
    assert snarf(url="http://site.test/").status == 0
    assert web.paths("site.test").count("/late.svg") == 1


def test_a_mirror_replaces_no_folder_of_the_users(tmp_path, web, snarf):
    web.add("site.test", {"/": page()})
    (mine := tmp_path / "own" / "site").mkdir(parents=True)
    (mine / "mine.txt").write_text("mine")
    run = snarf(url="http://site.test/", out="own")
    assert (run.status, (mine / "mine.txt").read_text()) == (2, "mine")
    assert "is not a copy that websnarf made" in run.stderr


@pytest.mark.parametrize(
    ("name", "media_type", "ending"),
    [
        ("a.css.gz", "text/css", ".css"),
        ("a.CSS", "text/css", ""),
        ("converted.svg", "image/png", ".png"),
        ("converted.jpg", "image/png", ""),
        ("a.svg", "text/plain", ""),
        ("counter.png", "text/javascript", ".js"),
        ("a.mjs", "application/javascript", ""),
        ("a.html", "application/x-unknown", ".bin"),
    ],
)
def test_a_name_tells_a_browser_what_the_file_is(name, media_type, ending):
    url = f"http://site.test/{name}"
    assert file_names({url: media_type}, url) == {url: name + ending}


def test_no_url_writes_outside_the_folder_or_over_anothers_file():
    parts = (
        "a",
        "A",
        "a.html",
        "index.html",
        "",
        "%2e%2e%2f..",
        "%2Fetc",
        "%5C",
        "%00",
        "con",
        "é",
    )
    parts += ("e%CC%81", "a.", "_hosts", "b.test", "x" * 300, "%FF", "%FE", "a%3Fq")
    for seed in range(100):
        dice = random.Random(seed)
        urls = {
            f"http://{dice.choice('ab')}.test/{'/'.join(dice.choices(parts, k=dice.randint(1, 3)))}"
            f"{dice.choice(['', '?q', '?Q'])}": dice.choice(["text/html", "image/png", ""])
            for _ in range(60)
        }
        names = file_names(urls, next(iter(urls)))
        paths = {PurePosixPath(name.casefold()) for name in names.values()}
        assert len(paths) == len(urls)
        assert not paths & {parent for path in paths for parent in path.parents}
        for name in names.values():
            assert all(0 < len(part.encode()) < 256 and part[0] != "." for part in name.split("/"))
            assert not set(name) & set("\\\0:?")
