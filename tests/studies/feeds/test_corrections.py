"""Which stories are one, which are corrections, and what a feed is owed from run to run."""

import itertools
import shutil
import sqlite3
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.studies.feeds import news
from tests.studies.feeds.news import item, nitf, rss, wire
from webstudy.runs.errors import BadInput
from webstudy.studies.feeds import state
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.desk.intake import store_documents
from webstudy.studies.feeds.editions.edition import GIVEN_UP, Edition
from webstudy.studies.feeds.editions.formats import load_format
from webstudy.studies.feeds.editions.selection import StorySelector
from webstudy.studies.feeds.readers.documents import read_document
from webstudy.studies.feeds.readers.sources import read_local_sources

TODAY = "2026-06-01T00:00:00Z"
MONDAY, TUESDAY = "Mon, 02 Mar 2026 10:00:00 GMT", "Tue, 03 Mar 2026 10:00:00 GMT"


class Runs:
    """BuildTrees and the state alone. Files are named SOURCE/NAME."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(
        self,
        files,
        delivers=True,
        date=TODAY,
        written=None,
        top=".",
        topics=None,
        documents=(),
        **feed,
    ):
        (self.folder / top).mkdir(parents=True, exist_ok=True)
        news.put(self.folder, {"feeds.toml": news.toml({"acme": feed}, [top], topics)})
        config = load_config(self.folder / "feeds.toml")
        with state.FeedState.open(self.folder / "state", write=True) as store:
            store.begin_run(["acme"])
            read = (read_document(data, x, x.split("/")[0]) for x, data in files.items())
            read = (x._replace(file_time=written or x.file_time) for x in read)
            store_documents(store, [*documents, *read], config.source_of)
            selector = StorySelector(config, store, 14 * state.DAY)
            list(selector.pool.load())
            self.edition = edition = Edition(config.feeds[0], date)
            selector.fill(edition)
            if delivers:
                store.record_delivery("acme", edition.stories, edition.caught_up_to)
        return sorted(x.headline + "*" * (x.id in edition.corrections) for x in edition.stories)


@pytest.fixture
def run(tmp_path):
    return Runs(tmp_path)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (rss(item("A", guid="tag:x,2026:1")), rss(item("A!", "Other", guid="tag:x,2026:1"))),
        (rss(item("A", guid="1")), rss(item("A", "Shorter", guid="1"))),
        (
            rss(item("A", guid="1", link="http://a.test/1")),
            rss(item("A!", guid="2", link="https://www.a.test/1/?utm_source=b")),
        ),
        (wire("A", "Text.", id=1), nitf("A", docdata='<doc-id id-string="9"/>')),
        (wire("A", "More on A."), rss(item("A", "<p>More  on <b>A</b>.", link="http://a.test/1"))),
    ],
)
def test_the_same_story_from_two_sources_is_one(run, tmp_path, one, other):
    assert len(run({"a/1": one, "b/1": other})) == 1
    assert run({"b/1": other}) == run({"a/1": one}) == []
    later = Runs(tmp_path / "later")
    assert (later({"a/1": one}), later({"a/1": one, "b/1": other})) == (["A"], [])


@pytest.mark.parametrize(
    "files",
    [
        {"a/1": rss(item("A", guid="1")), "b/1": rss(item("B", guid="1"))},
        {"a/1": wire("A", "x", id=1), "b/1": wire("B", "y", id=1)},
        {"a/1": wire("A", "x", id=1, source="P"), "a/2": wire("B", "y", id=1, source="Q")},
        {"a/1": wire("Markets", "Up."), "a/2": wire("Markets", "Down.")},
        {"a/1": rss(item("A", link="http://a.test/x"), item("B", link="http://a.test/x"))},
        {"a/1": rss(item("A", guid="urn:same"), item("B", guid="urn:same"))},
        {"a/1": rss(item("A", link="http://a.test/x#1"), item("B", link="http://a.test/x#2"))},
        {"a/1": rss(item("A", link="http://a.test/")), "b/1": rss(item("B", link="http://a.test"))},
        {"a/1": rss(item("Tides", "See.", guid="1"), item("Tides", "See.", guid="2"))},
        {"a/1": rss(item("Tides", "High."), item("Tides", "Low."))},
    ],
)
def test_different_stories_stay_apart(run, files):
    assert (len(run(files)), run(files)) == (2, [])


@pytest.mark.parametrize(
    ("first", "then", "headline"),
    [
        ({"a/1": wire("A", "5 dead")}, {"a/1": wire("A", "4 dead")}, "A*"),
        ({"a/1": wire("Teh", "Text")}, {"a/1": wire("The", "Text")}, "The*"),
        (
            {"a/1": wire("A", "x", id=1)},
            {"a/1": wire("A", "x", id=1), "a/2": wire("B", "y", id=1)},
            "B*",
        ),
        ({"a/1": rss(item("A", guid="1"))}, {"a/1": rss(item("B", guid="1"))}, "B*"),
        (
            {"a/1": rss(item("A", link="http://a.test/1"))},
            {"a/1": rss(item("B", link="http://a.test/1"))},
            "B*",
        ),
        (
            {"a/1": rss(item("A", guid="urn:1", pubDate=MONDAY))},
            {"b/1": rss(item("B", guid="urn:1", pubDate=TUESDAY))},
            "B*",
        ),
        ({"a/latest": wire("A", "x")}, {"a/latest": wire("B", "y")}, "B"),
    ],
)
def test_a_correction_is_sent_once(run, first, then, headline):
    assert len(run(first)) == 1
    assert (run(then), run(then)) == ([headline], [])


def test_a_correction_in_either_of_two_sources_is_sent(run):
    story, corrected = rss(item("A", "Long text", guid="urn:1")), rss(item("A", "x", guid="urn:1"))
    assert run({"a/1": story, "b/1": story}) == ["A"]
    assert run({"a/1": story, "b/1": corrected}) == ["A*"]
    assert run({"a/1": story, "b/1": corrected}) == run({"a/1": story}) == []


def test_what_is_no_correction(run):
    old, new = (rss(item(x, guid="1", pubDate=day)) for x, day in (("A", MONDAY), ("B", TUESDAY)))
    assert (run({"a/1": old}), run({"a/1": new})) == (["A"], ["B*"])
    assert run({"a/1": old}) == []
    assert run({"a/1": rss(item("B", "<i>More</i> on B.", guid="1", category="New"))}) == []
    assert run({"b/1": wire("C", "x")}) == ["C"]
    assert run({"b/renamed": wire("C", "x")}) == []


def test_an_earlier_version_counts_only_if_it_is_written_anew(run):
    first, second = ({"a/1": rss(item(title, guid="1"))} for title in "AB")
    assert (run(first, written=10), run(second, written=20)) == (["A"], ["B*"])
    assert (run(first, written=10), run(first, written=30)) == ([], ["A*"])


def test_a_feed_follows_the_text_that_it_has_had(run):
    def sources(full, teaser):
        texts = {"a/1": f"{full} dead, the police say", "b/1": teaser}
        return {name: rss(item("A", x, link="http://a.test/1")) for name, x in texts.items()}

    assert run(sources(10, "3 comments")) == ["A"]
    assert run(sources(10, "4 comments")) == []
    assert (run(sources(2, "5 comments")), run.edition.stories[0].text[:6]) == (["A*"], "2 dead")
    assert run(sources(2, "10 dead, the police say")) == []
    assert run(sources(2, "10 dead, the police say.")) == []


def test_a_correction_follows_its_story_out_of_the_topic_and_to_a_new_address(run):
    topics = {"acme": {"any": ["acme"]}}
    assert run({"a/1": rss(item("Acme fails", "x", guid="urn:1"))}, topics=topics, top="a")
    moved = {"b/1": rss(item("Apex fails", "x", guid="urn:1"))}
    assert run(moved, topics=topics, top="b") == ["Apex fails*"]
    assert [topic.title for topic in run.edition.tree] == ["Other corrections"]


def test_a_correction_in_the_same_file(run):
    first = wire("Teh", "x", id=1)
    assert (run({"a/1": first}), run({"a/1": first + wire("The", "y", id=1)})) == (
        ["Teh"],
        ["The*"],
    )


def test_an_id_a_link_or_a_headline_that_is_used_again(run):
    one, other = (" ".join(f"{word}{n}" for n in range(30)) for word in ("rain", "salad"))
    monday = {
        "a/1": wire("A", one, id=8),
        "a/daily": wire("Markets", one),
        "a/rss": rss(item("Storm", link="http://a.test/alert", pubDate=MONDAY)),
    }
    tuesday = {
        "a/1": monday["a/1"],
        "a/2": wire("B", other, id=8),
        "a/daily": wire("Markets", other),
        "a/rss": rss(item("Bridge", link="http://a.test/alert", pubDate=TUESDAY)),
    }
    assert len(run(monday, delivers=False)) == 3
    assert run(tuesday) == ["A", "B", "Bridge", "Markets", "Markets", "Storm"]
    assert run(tuesday) == run({"a/1": monday["a/1"]}, written=1) == []


@pytest.mark.parametrize("name", ["a/1", "a/2"])
def test_a_story_that_is_cancelled_while_it_waits(run, name):
    files = {"a/1": nitf("A", docdata='<doc-id id-string="1"/><date.release norm="20260701"/>')}
    notice = nitf("", "", '<doc-id id-string="1"/>')
    cancelled = {name: notice.replace(b"<docdata", b'<docdata management-status="canceled"')}
    assert run(files) == run(files | cancelled, date="2027") == run({}, date="2027") == []
    assert run.edition.waiting == 0


def test_a_tombstone_is_for_its_own_paper_in_whichever_file(run):
    tombstone = '<at:deleted-entry xmlns:at="http://purl.org/atompub/tombstones/1.0" ref="7"/>'
    run({"a/monday": rss(item("A", guid="7"))})
    rival = rss(item("B", guid="8"), tombstone).replace(b"Paper", b"Rival")
    assert run({"a/rival": rival}) == ["B"]
    assert run({"a/tuesday": rss(item("C", guid="9"), tombstone)}) == ["A", "C"]


def test_nothing_is_sent_from_a_source_that_was_removed(run):
    assert run({"a/1": wire("A", "x")}, top="a", delivers=False) == ["A"]
    assert run({}, top="b") == []


def test_a_story_that_leaves_its_source_undelivered_is_not_lost(run):
    assert run({"a/1": wire("A", "x")}, delivers=False) == ["A"]
    assert run({"a/1": wire("B", "y")}, delivers=False) == ["A", "B"]
    assert (run({}), run({})) == (["A", "B"], [])
    with sqlite3.connect(run.folder / "state" / "makefeed.sqlite") as db:
        assert db.execute("SELECT count(*) FROM texts").fetchone() == (0,)


def test_stories_over_the_maximum_wait_and_the_newest_go_first(run):
    files = {f"a/{day}": wire(f"S{day}", "x", date=f"2026-03-0{day}") for day in range(1, 6)}
    assert (run(files, max_stories=2), run.edition.waiting) == (["S4", "S5"], 3)
    assert [run({}, max_stories=2) for _ in range(3)] == [["S2", "S3"], ["S1"], []]


def test_an_embargo_is_kept(run):
    files = {"a/1": nitf("A", docdata='<date.release norm="20260701T120000Z"/>')}
    assert (run(files), run.edition.waiting) == ([], 1)
    assert run({}, date="2026-07-01T12:00:00Z") == ["A"]


@pytest.mark.parametrize("source", ["a", "b"])
def test_the_release_after_an_embargo_notice_has_a_higher_number(run, source):
    files = {"a/1": wire("A", "x", id=1)}
    run(files)
    files[f"{source}/1"] = wire("A", "x", id=1, embargo="2099-01-01T00:00Z")
    run(files)
    [notice] = run.edition.stories
    run(files, date="2099-01-02T00:00:00Z")
    [release] = run.edition.stories
    assert (notice.status, release.status) == ("withheld", "")
    assert 0 < notice.revision < release.revision
    entry = load_format("atom", run.folder).entry(release)
    assert "<updated>2099-01-01T00:00:00Z" in entry.markup  # or the tombstone would be later


def test_a_kill_gives_no_local_time_a_zone(run):
    run({"a/1": wire("A", "x", id=1, date="2099-03-02 16:15")})
    run({"a/2": wire("A", "x", id=1, date="2099-03-02 17:00", status="canceled")})
    [notice] = run.edition.stories
    assert notice.as_stated(notice.published) == "2099-03-02T16:15:00"
    assert not notice.date.startswith("2099")


@pytest.mark.parametrize("is_an_upgrade", [False, True])
def test_a_correction_is_not_lost_when_its_source_gets_a_zone(run, is_an_upgrade):
    def version(text, time, zone=None):
        data = rss(item("A", text, guid="1", updated=f"2026-03-02T{time}"))
        return [read_document(data, "a/1", "a", zone=zone)]

    if is_an_upgrade:
        (run.folder / "state").mkdir()
        with sqlite3.connect(run.folder / "state" / "makefeed.sqlite") as db:
            db.executescript((Path(__file__).parent / "state-2.sql").read_text())
            db.execute(
                "UPDATE texts SET json = json_set(json, '$.updated', '2026-03-02T16:15:00Z')"
            )
        with state.FeedState.open(run.folder / "state", write=True) as store:
            dates = {x.as_stated(x.updated) for x in map(store.stored_story, store.kills())}
        assert dates == {"2026-03-02T16:15:00"}
    run({}, documents=version("Five.", "16:15"))
    assert run({}, documents=version("Six.", "17:00", ZoneInfo("Australia/Sydney"))) == ["A*"]


def test_waiting_and_remembering_have_an_end(run, monkeypatch):
    def days_later(days):
        monkeypatch.setattr(state.time, "time", lambda: 1_800_000_000 + days * state.DAY)

    days_later(0)
    run({"a/0": wire("Sent", "x")})
    run({"a/1": wire("A", "x")}, delivers=False)
    days_later(15)
    assert (run({}), run.edition.count_kept_back(GIVEN_UP)) == ([], 1)
    assert (run({}), run.edition.count_kept_back(GIVEN_UP)) == ([], 0)
    days_later(399)
    assert run({"a/0": wire("Sent", "x")}) == []
    days_later(800)
    assert run({"a/0": wire("Sent", "x")}) == ["Sent"]


def test_only_the_chosen_topics_and_sources(run):
    topics = {"space": {"any": ["rocket"]}, "food": {"any": ["salad"]}}
    short, long = (rss(item("Rocket", text, guid="urn:1")) for text in ("Up", "Up and away"))
    files = {"a/1": short, "ab/1": long, "ab/2": wire("Rocket 2", "x"), "a/3": wire("Soup", "x")}
    assert run(files, delivers=False, topics=topics, sources=["a"]) == ["Rocket"]
    assert [(x.name, y[0].text) for x, y in run.edition.tree.items()] == [("space", "Up")]
    assert run(files, topics=topics) == ["Rocket", "Rocket 2"]
    assert "Up and away" in {story.text for story in run.edition.stories}


def test_a_state_of_format_1_still_knows_its_stories(run, monkeypatch):
    """The marks in it are digests, so this also holds the way they are made."""
    monkeypatch.setattr(state, "RETENTION", 10**12)
    (run.folder / "state").mkdir()
    with sqlite3.connect(run.folder / "state" / "makefeed.sqlite") as db:
        db.executescript((Path(__file__).parent / "state-1.sql").read_text())
    shutil.copytree(run.folder / "state", run.folder / "again" / "state")
    assert run(FORMAT_1) == []
    assert Runs(run.folder / "again")({f"c{x}": data for x, data in FORMAT_1.items()}) == []


def test_a_kill_finds_its_story_in_a_state_of_format_1(run, monkeypatch):
    monkeypatch.setattr(state, "RETENTION", 10**12)
    (run.folder / "state").mkdir()
    with sqlite3.connect(run.folder / "state" / "makefeed.sqlite") as db:
        db.executescript((Path(__file__).parent / "state-1.sql").read_text())
    assert run({"a/kill": b".source Post\n.kill 9\n"}) == ["B"]
    assert run.edition.stories[0].is_withdrawn


FORMAT_1 = {
    "a/1": wire("A", "x"),
    "a/2": nitf("B", docdata='<doc-id id-string="9"/>'),
    "b/1": rss(item("C", guid="urn:1"), item("D", link="http://a.test/d"), item("E")),
}


def version_of(key, number, status="usable", slug=None, guid=None):
    """A version as NTB sends it: with an id of its own, which ends in its number."""
    ids = f'<doc-id id-string="{guid or f"{key}_{number - 1:02}"}"/>'
    ids += f'<du-key key="{slug or key}" version="{number}"/>'
    file = nitf(f"{key} v{number}", docdata=ids)
    return {
        f"a/{key}-{number}": file.replace(
            b"<docdata", f'<docdata management-status="{status}"'.encode()
        )
    }


@pytest.mark.parametrize(
    "ids",
    [[{}] * 3, [{"slug": slug} for slug in "xyz"], [{"guid": guid} for guid in "xyz"]],
)
def test_versions_with_ids_of_their_own_are_one_story(run, ids):
    assert run(version_of("NTB1", 1, **ids[0])) == ["NTB1 v1"]
    assert run(version_of("NTB1", 2, **ids[1])) == ["NTB1 v2*"]
    assert run(version_of("NTB1", 3, "canceled", **ids[2])) == ["NTB1 v2"]
    assert run.edition.stories[0].is_withdrawn


@pytest.mark.parametrize("keys", [("NTB1", "NTB2"), ("X", "Y")])
def test_stories_that_only_share_a_slug_stay_apart(run, keys):
    one, other = (version_of(key, 1, slug="football") for key in keys)
    assert (run(one), run(one | other)) == ([f"{keys[0]} v1"], [f"{keys[1]} v1"])
    assert run(one | other) == []


def test_a_slug_whose_numbers_start_again_has_a_new_story(run):
    def story(guid, number, day):
        ids = f'<doc-id id-string="{guid}"/><du-key key="football" version="{number}"/>'
        return {f"a/{guid}": nitf(guid, docdata=f'{ids}<date.issue norm="2026030{day}T100000Z"/>')}

    assert (run(story("X", 2, day=2)), run(story("Y", 1, day=3))) == (["X"], ["Y"])


def test_ntb_numbers_its_versions_in_their_ids(run):
    files = [
        {f"a/{n}": nitf(f"V{n}", docdata=f'<doc-id id-string="NTB1_0{n}"/>')} for n in (1, 0, 2)
    ]
    assert list(map(run, files)) == [["V1"], [], ["V2*"]]


def with_status(guid, status):
    return wire("", id=guid, status=status)


FORMAT_2 = [
    version_of("NTB1", 1) | version_of("NTB2", 1) | {"a/c": wire("C", "x", id="c")},
    version_of("NTB1", 2) | version_of("NTB2", 2) | {"a/w": wire("W", "y", id="w")},
    version_of("NTB2", 3, "canceled") | version_of("NTB3", 2, "canceled"),
    {"a/kill-c": with_status("c", "canceled"), "a/kill-w": with_status("w", "withheld")},
    {"a/early": with_status("e", "canceled"), "a/c2": wire("C2", "z", id="c")},
]
"""What arrived in each of the runs that wrote state-2.sql. The files stayed in their folder."""


@pytest.mark.parametrize("do_files_stay", [True, False])
def test_a_state_of_format_2_sends_nothing_twice_and_forgets_no_kill(
    run, monkeypatch, do_files_stay
):
    def arrive(files):
        written = next(times)
        documents.extend(
            read_document(data, name, name[0])._replace(file_time=written)
            for name, data in files.items()
        )

    def sent(files):
        arrive(files)
        headlines = run({}, documents=documents)
        return headlines, sum(story.is_withdrawn for story in run.edition.stories)

    monkeypatch.setattr(state, "RETENTION", 10**12)
    (run.folder / "state").mkdir()
    with sqlite3.connect(run.folder / "state" / "makefeed.sqlite") as db:
        db.executescript((Path(__file__).parent / "state-2.sql").read_text())
    times = itertools.count(1)
    documents = []
    for files in FORMAT_2:
        arrive(files)
    if not do_files_stay:
        documents.clear()
    assert sent({}) == (["NTB2 v1", "NTB2 v2"], 2)  # the kill that had missed them
    killed = {
        "b/c": wire("C", "x"),
        "a/again": wire("C", "x", id="c"),
        "a/e": wire("E", "e", id="e"),
    }
    assert sent(killed | version_of("NTB3", 1)) == ([], 0)
    assert sent({"a/free": wire("W", "y", id="w")}) == (["W"], 0)
    assert sent(version_of("NTB1", 3)) == (["NTB1 v3*"], 0)
    assert sent(version_of("NTB1", 4, "canceled")) == (["NTB1 v1", "NTB1 v3"], 2)
    assert sent({}) == ([], 0)


def test_a_later_format_is_refused(run):
    run({})
    with sqlite3.connect(run.folder / "state" / "makefeed.sqlite") as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(BadInput, match="format version 99"):
        run({})


def test_a_folder_that_a_customer_chose_is_a_source_of_its_own(tmp_path):
    files = {f"stories/{name}/1": wire(name, "x", id=1) for name in ("a", "b")}
    feeds = {"one": {"sources": ["stories/a"]}, "all": {}}
    news.put(tmp_path, {"feeds.toml": news.toml(feeds), **files})
    config = load_config(tmp_path / "feeds.toml")
    documents = list(read_local_sources(config, (), max_bytes=1000))
    editions = [Edition(feed, TODAY) for feed in config.feeds]
    with state.FeedState.open(tmp_path / "state", write=True) as store:
        store.begin_run(feeds)
        store_documents(store, documents, config.source_of)
        selector = StorySelector(config, store, state.DAY)
        list(selector.pool.load())
        for edition in editions:
            selector.fill(edition)
    assert [document.problems for document in documents] == [[], []]
    assert [sorted(x.headline for x in each.stories) for each in editions] == [["a"], ["a", "b"]]
