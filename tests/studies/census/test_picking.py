"""Which pages stand for a site, and which hosts are one site."""

from collections import Counter
from itertools import permutations
from statistics import mean

import pytest

from tests.madeup.replies import DATA_TABLE, page, redirect
from tests.studies.census.simulation import SimulatedCensus, SimulatedSite
from tests.studies.census.test_choosing import Saved, order
from webstudy.pages.urls import web_url
from webstudy.studies.census.live import frontier
from webstudy.studies.census.picking import lot_of
from webstudy.studies.census.sites import Sites

MENU = [f"/{letter}" for letter in "abcdefghijkl"]


def walk(links_of, name="a.test"):
    """The paths of the ten pages that are picked, where `links_of(path)` gives a page's links."""
    links = frontier.SpreadLinks(name, lambda url: True)
    url = f"http://{name}/"
    paths = []
    while url and len(paths) < 10:
        paths.append(url.removeprefix(f"http://{name}"))
        links.add_page(url, url, links_of(paths[-1]))
        url = links.next_link()
    return paths


def beyond_the_menu(links_of):
    """Under each of many names, how many of the nine inner pages are not in the menu."""
    return [len(set(walk(links_of, f"site{n}.test")) - {"/", *MENU}) for n in range(20)]


@pytest.mark.parametrize(
    "url",
    [
        "https://www.a.test/x?id=1#top",
        "http://a.test:8080/x/?id=1",
        "http://a.test/x?utm_source=y&id=1&PHPSESSID=7",
        "http://a.test/x;jsessionid=AB12?id=1",
        f"http://a.test/x?sid={'f' * 32}&id=1",
    ],
)
def test_the_hash_ignores_what_differs_between_two_visits(url):
    assert lot_of("a.test", url)[:2] == lot_of("a.test", "http://a.test/x?id=1")[:2]


def test_sites_that_are_built_alike_pick_other_pages():
    assert len({tuple(walk(lambda path: MENU, f"{n}.test")) for n in "abcde"}) == 5


def test_a_crawl_that_knows_every_link_picks_as_an_archive_does():
    paths = ["/index.html", *MENU[:5], *(f"/c?month={n}" for n in range(20)), "/"]
    paths += ["/shop/red", "/shop/large", "/shop/red/large"]
    ordered = order("a.test", *(Saved(f"http://a.test{path}") for path in paths))
    assert [f"http://a.test{path}" for path in walk(lambda path: paths)] == ordered[:10]


@pytest.mark.parametrize(
    "form",
    [
        *("/cl?month={}", "/s?size={}&colour=red", "/s?colour_id=1&size_id={}"),
        *("/cl/{}/05/", "/cl/{}-05-17", "/cl/{}0517"),
        *("/day/{}", "/calendar.php?id={}", "/de/kalender/{}/list", "/search/word{}"),
    ],
)
def test_the_views_of_a_page_share_one_chance(form):
    views = [form.format(n) for n in range(2000, 2100)]
    assert max(beyond_the_menu(lambda path: MENU + views)) == 1
    assert len(walk(lambda path: views)) == 10


@pytest.mark.parametrize("form", ["/d/{}", "/c/{}/05/list", "/event.php?id={}"])
def test_pages_that_lead_to_ever_more_of_their_shape_share_one_chance(form):
    more = [form.format(n) for n in range(100)]
    assert max(beyond_the_menu(lambda path: more if path in more else [*MENU, more[0]])) == 2


@pytest.mark.parametrize("form", ["/news/2024/05/{}", "/index.php?id={}", "/?p={}"])
def test_numbered_articles_have_a_chance_each(form):
    articles = [form.format(n) for n in range(100, 208)]
    assert mean(beyond_the_menu(lambda path: MENU + articles)) > 7.5  # nine tenths is 8.1


def test_facets_that_combine_in_a_path_add_no_chance():
    words = ["red", "blue", "large", "small", "wool"]
    facets = [f"/shop/{'/'.join(x)}" for n in (1, 2, 3) for x in permutations(words, n)]
    picked = [path for n in "abcde" for path in walk(lambda path: MENU + facets, f"{n}.test")]
    assert max(path.count("/") for path in picked) == 2
    assert len(walk(lambda path: facets)) == 10


@pytest.mark.parametrize(
    "host", ["", "https://A.test:443", "http://0x7f.1", "http://a.test:x", "/"]
)
@pytest.mark.parametrize(
    "path", ["", "/", "/a/b.c/", "/a/../b", "/a/.", "//a", "/é", "/a\n", "/a b"]
)
def test_a_link_is_resolved_as_a_browser_does(host, path):
    base = "http://me@b.test:81/x/y?z"
    assert frontier._resolve(host + path, base) == web_url(host + path, base)


def test_a_page_with_too_many_links_gives_a_sample_from_all_over(monkeypatch):
    monkeypatch.setattr(frontier, "MAX_LINKS_PER_PAGE", 5)
    paths = walk(lambda path: [f"/{n}" for n in range(1000)] if path == "/" else [])
    assert (len(paths), max(int(path[1:]) for path in paths[1:]) > 100) == (6, True)


def test_transient_failures_change_no_page_and_cost_few_fetches():
    paths = ["/", *(f"/{a}{b}" for a in "abcdefghij" for b in "abcdefghijklmnopqrst")]
    links = {path: (paths * 2)[n * 7 % 200 :][:40] for n, path in enumerate(paths)}
    runs = [
        SimulatedCensus({"a.com": SimulatedSite(links=links, replies=replies)}).run()
        for replies in ({}, {path: [500, 200] for path in paths})
    ]
    steady, flaky = ([page.url for page in run.results["a.com"].pages] for run in runs)
    assert (len(steady), flaky) == (10, steady)
    assert (
        len({request.url for request in runs[1].requests}) <= 45
    )  # 30 on a guess, 10 that count, and robots.txt


@pytest.mark.parametrize(
    ("listed", "host", "site"),
    [
        ("uni.test", "law.uni.test", "uni.test"),
        ("law.uni.test", "www.law.uni.test", "law.uni.test"),
        ("law.uni.test", "blog.law.uni.test:8443", "law.uni.test"),
        ("law.uni.test", "www.uni.test", "uni.test"),
        ("law.uni.test", "art.uni.test", "art.uni.test"),
        ("law.uni.test", "shop.other.test", "other.test"),
        ("law.uni.test uni.test", "art.uni.test", "uni.test"),
        ("law.uni.test uni.test", "law.uni.test.", "law.uni.test"),
        ("a.test:81 a.test:82", "www.a.test:82", "a.test:82"),
        ("a.test:81", "a.test:82", "a.test:82"),
    ],
)
def test_a_host_belongs_to_the_nearest_listed_name(listed, host, site):
    names = set(listed.split())
    assert Sites(names - {"uni.test"}, names.__contains__).of(host) == site


def test_copies_cost_no_further_fetches(web, census):
    census.signs_pages = False
    web.add("aaa.com", {"/robots.txt": "", "*": page(*(f"/{n}" for n in range(50)))})
    run = census(range="aaa-aaa")
    fetched = [hit for hit in web.hits if hit.path != "/robots.txt"]
    assert (len(run.rows("pages.csv")), len(fetched)) == (1, 10)


def test_listed_hosts_and_copies_in_shards_and_in_a_recording(web, census):
    census.signs_pages = False
    names = ["law.uni.test", "uni.test", "art.uni.test", "old.uni.test"]
    for number, name in enumerate(names[:3], 1):
        home = page("index.html", *(f"//{x}/" for x in names), body=DATA_TABLE * number)
        web.add(name, {"/": home, "/index.html": home})
    web.add("old.uni.test", redirect("https://art.uni.test/"))
    for shard in (1, 2):
        census(names=names, shard=f"{shard}/2", record=1, out=f"shard{shard}")
    census(names=names, shard="2/2", record=1, pick="first", out="first")
    folders = [census.folder / name for name in ("shard1", "shard2", "first")]
    merged = census.report("--merge", *folders[:2], "--out", out="merged")
    replayed = census(source=census.folder / "shard*" / "archive" / "*.gz", out="replayed")
    for run in (merged, replayed):
        tables = Counter(row["site"] for row in run.rows("tables.csv"))
        assert tables == {"law.uni.test": 1, "uni.test": 2, "art.uni.test": 3}
        assert run.outcomes["old.uni.test"] == "duplicate"
        assert "up to 10 pages of a site" in run.report()
        assert "(pick=spread)" in run.report()
    mixed = census.report("--merge", *folders[::2], "--out", out="mixed")
    assert (mixed.status, "differ in pick=" in mixed.stderr) == (2, True)
