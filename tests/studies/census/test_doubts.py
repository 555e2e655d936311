"""A spoilt run is not news: shared home pages, doubts, and comparisons with a doubtful run."""

import asyncio
import json
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, Reply, page
from webstudy.items import CountedPage, FailedPage, SurveyedName
from webstudy.studies.census.live.inspection import SitePage, inspect_page
from webstudy.studies.census.pages import Analysis, FetchedPage, PageReader
from webstudy.studies.census.results.doubts import doubts_against, doubts_in_hindsight, own_doubts
from webstudy.studies.census.shared_pages import HashedHome, with_many_owners
from webstudy.studies.census.store import CensusStore
from webstudy.tables.classifier.model import bundled_model

NAMES = [f"{label}.com" for label in ("the", "ata", "web", "oak", "page", "xn--bcher-kva")]


def shared_among(names, body_of):
    reader = PageReader(Analysis(bundled_model()))
    homes = []
    for number, name in enumerate(names):
        body = body_of(name, number).encode()
        fetched = FetchedPage(f"https://www.{name}/", "text/html; charset=utf-8", body)
        summary = inspect_page(reader, SitePage(name, fetched, True, ""))
        if summary.page_hash and not summary.has_inner_links:
            homes.append(HashedHome(name, name, summary.page_hash))
    return with_many_owners(homes)


@pytest.mark.parametrize(
    "varying",
    [
        lambda name, n: "",
        lambda name, n: f"<title>WWW.{name.upper()}</title>Write to info@{name}.",
        lambda name, n: f"<p>访问{name.encode().decode('idna')}被拒绝",
        lambda name, n: f"<a href='https://wall.test/{quote(f'http://{name}/', '')}?n={n}'>Why</a>",
        lambda name, n: f"<a href=/>Again</a> <a href='http://{name}/#top'>Top</a>",
        lambda name, n: f"<p>At 2026-03-0{n + 1}T1{n}:00:00Z, or Mon, {n + 9} Mar 2026 {n}:15 PM",
        lambda name, n: f"<p>From 192.0.2.{n} or 2001:db8::{n}",
        lambda name, n: f"<p>Request ID: <b>{'abcdef'[n]}</b> <p>Incident {n} <p>{n}f3a9c20d1",
    ],
)
def test_a_page_is_shared_whatever_is_filled_in(varying):
    def wall(name, number):
        return f"{varying(name, number)}<p>Ask data.com for the web page.{LAYOUT_TABLE}"

    assert shared_among(NAMES, wall) == set(NAMES)


def test_a_page_is_shared_if_it_has_the_name_without_its_suffix():
    names = [f"{label}.com" for label in ("ash", "elm", "fir", "oak", "yew")]
    assert len(shared_among(names, lambda name, _: f"<h1>All about {name[:3].title()}</h1>")) == 5


@pytest.mark.parametrize(
    "body_of",
    [
        lambda name, n: DATA_TABLE,
        lambda name, n: "<a href=/about>About us</a>",
        lambda name, n: f"<h1>{name}</h1><p>We sell {'ale ham jam oil rye tea'.split()[n]}.",  # noqa: SIM905
        lambda name, n: f"<h1>{name}</h1><p>Call 555-010{n}.",
        lambda name, n: f"<p>{name}卖{'茶酒米油盐糖'[n]}",
        lambda name, n: f"<frameset><frame src=https://host.test/{'abcdef'[n]}></frameset>",
        lambda name, n: "<noscript>Turn it on</noscript><div id=root></div><script src=/a.js>",
    ],
)
def test_real_sites_on_one_template_stay_sites(body_of):
    assert shared_among(NAMES, body_of) == set()


@pytest.mark.parametrize(
    "names",
    [
        NAMES[:4],
        [f"{part}.uni.test" for part in "abcdef"],
        [f"acme.{suffix}" for suffix in ("com", "org", "net", "de", "co.uk", "com.au")],
    ],
)
def test_few_or_related_names_may_share_a_page(names):
    assert shared_among(names, lambda name, n: "<p>Welcome") == set()


def test_the_aliases_of_a_listed_site_are_no_further_owners():
    assert with_many_owners(HashedHome(name, "oak.com", "same") for name in NAMES) == set()
    assert len(with_many_owners(HashedHome(name, "wall.test", "same") for name in NAMES)) == 6


@pytest.fixture
def stored(tmp_path):
    """Stores a census from an outcome for each name, or from its inner pages and their failures."""

    def surveyed(name, result):
        if isinstance(result, str) and result != "ok":
            return SurveyedName(name, result)
        inner, *failures = [0] if result == "ok" else result
        pages = (CountedPage("", "", ()),) * (1 + inner)
        failed = tuple(FailedPage("", *each) for each in failures)
        return SurveyedName(name, "ok", "", "url", "", name, pages, failed_pages=failed)

    def store_of(*results):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        store = stack.enter_context(CensusStore.open(folder, write=True))
        for number, result in enumerate(results):
            name = f"site{number}.test"
            with store.transaction():
                store.db.execute("INSERT INTO names (name) VALUES (?)", [name])
            asyncio.run(store.add_name(surveyed(name, result), runs=[{"started": "2026-01-01"}]))
        return store

    with ExitStack() as stack:
        yield store_of


FORBIDDEN = ("blocked", "403 Forbidden")
DEAD = ("http_error", "404 Not Found")


@pytest.mark.parametrize(
    ("results", "doubt"),
    [
        (["dns"] * 60 + ["parked"] * 30 + ["blocked"] * 8 + ["ok"] * 2, ""),
        ([], ""),
        (["dns", "pending"], ""),
        (["dns", "parked", "dns"], "No name turned out to be a site (dns 2, parked 1)."),
        (["dns"] * 20 + ["robots"] * 11 + ["ok"], "Of 12 names that answered, 11 turned us away"),
        ([[0, FORBIDDEN]] * 12, "on 12 sites, 12 inner pages were refused or failed (blocked 12)"),
        ([[0, ("timeout", ""), ("http_error", "503")]] * 10 + [[9]] * 2, "on 10 sites, 20 inner"),
        ([[1, *[FORBIDDEN] * 9]] * 12, "12 could be counted"),
        ([[0, *[FORBIDDEN] * 30], [1], [1]], ""),
        ([[0, FORBIDDEN], "ok"], ""),
        ([[0, DEAD, DEAD, ("robots", "forbidden"), ("dns", "")]] * 12, ""),
    ],
)
def test_the_doubts_of_one_census(stored, results, doubt):
    found = own_doubts(stored(*results))
    assert [doubt in each for each in found] == ([True] if doubt else [])


def test_the_doubts_of_a_census_beside_another(stored):
    good = stored(*["ok"] * 6, "dns", "dns")
    half = stored("ok", "ok", "ok", "blocked", "robots", "timeout", "blocked", "blocked")
    most = stored("ok", "ok", "blocked", "blocked", "robots", "timeout", "ok", "ok")
    assert doubts_against(half, good) == []
    assert doubts_against(most, good) == [
        "Of 6 sites that answered the census of 2026-01-01, 4 refused this one or gave it no site "
        "(blocked 2, robots 1, timeout 1)."
    ]
    assert doubts_in_hindsight(most, good) == doubts_against(most, good)
    assert doubts_against(stored("ok", *["pending"] * 5), good) == []
    assert doubts_against(stored("ok", "ok"), good) == []
    assert doubts_in_hindsight(stored("ok", *["parked"] * 5), good) == []


def test_filters_of_every_kind_in_shards_and_in_a_replay(web, census):
    kinds = {
        "plain": lambda name: f"<title>{name}</title><p>Not here.{LAYOUT_TABLE}",
        "everywhere": lambda name: {"*": f"<p>No {name} for you. <a href=/why>Why?</a>"},
        "away": lambda name: Reply("", 302, {"Location": f"https://wall.test/?for={name}"}),
        "linked": lambda name: {"/": "<a href=/more>More</a>", "/more": page()},
    }
    web.add("wall.test", "<p>Walled off.")
    expected = {}
    for kind, pages_of in kinds.items():
        for name in (f"{kind}{letter}.test" for letter in "abcde"):
            web.add(name, pages_of(name))
            expected[name] = "ok" if kind == "linked" else "placeholder"
    whole = census(names=expected, record=1, out="whole")
    assert (whole.status, whole.summary["doubts"], whole.outcomes) == (0, [], expected)
    assert (whole.summary["total"]["pages"], len(whole.rows("pages.csv"))) == (10, 10)
    assert {row["site"] for row in whole.rows("tables.csv")} <= {x for x in expected if "link" in x}
    assert len(whole.rows("failures.csv")) == 15
    assert census(source=whole.folder / "archive", out="replay").outcomes == expected
    shards = [census(names=expected, shard=f"{n}/2", out=f"shard{n}").folder for n in (1, 2)]
    merged = census.report("--merge", *shards, "--out", out="merged")
    assert merged.rows("sites.csv") == whole.rows("sites.csv")


def test_a_doubt_comes_first_and_a_comparison_gives_no_verdict(web, census):
    names = [f"{letter}.test" for letter in "abcdefghijkl"]
    for name in names:
        web.add(name, {"/": page("/more", body=LAYOUT_TABLE), "/more": page(body=DATA_TABLE)})
    good = census(names=names, out="good")
    assert (good.status, good.summary["doubts"]) == (0, [])
    for name in names:
        web.hosts[name].pages["/more"] = Reply("", 403)
    for run in (census(names=names, out="spoilt"), census.report(out="spoilt")):
        (doubt,) = run.summary["doubts"]
        assert (run.status, run.summary["status"]) == (1, "complete")
        assert run.stdout.startswith(f"Doubt: {doubt}")
        assert run.report().index(doubt) < run.report().index("hold data")

    diff = census.report("--compare", good.folder, run.folder, "--out", out="diff")
    assert (diff.status, diff.summary["doubts"]) == (1, [f"The new census: {doubt}"])
    assert {v for k, v in diff.summary["total"].items() if k.endswith("verdict")} == {"unknown"}
    assert diff.stdout.startswith("Doubt: ")
    assert doubt in diff.report()
    assert "than chance" not in json.dumps(diff.summary) + diff.stdout + diff.report()


def test_a_filter_that_redirects_to_a_site_of_its_own_is_a_doubt(web, census):
    web.add("wall.test", {"/": "<p>Walled off. <a href=/help>Help</a>", "/help": "<p>Ask us."})
    for name in NAMES[:5]:
        web.add(name, Reply("", 302, {"Location": "https://wall.test/"}))
    run = census(names=NAMES[:5])
    assert (run.status, "5 unrelated names lead to one other site" in run.stdout) == (1, True)
