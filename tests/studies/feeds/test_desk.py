"""Kills, embargoes, expiry, the editors' file and dry runs."""

import itertools
import json
import signal
from pathlib import Path

import pytest

from tests.madeup.processes import wait_until
from tests.studies.feeds import news
from tests.studies.feeds.news import nitf, wire
from webstudy.runs.errors import BadInput
from webstudy.studies.feeds import state
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.desk.intake import store_documents
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.selection import StorySelector
from webstudy.studies.feeds.readers.documents import Document
from webstudy.studies.feeds.story import CANCELED, UNTIL_FURTHER_NOTICE, WITHHELD, Story

TODAY = "2026-06-01T00:00:00Z"
MONDAY, TUESDAY, WEDNESDAY = (f"2026-03-0{day}T10:00:00Z" for day in (2, 3, 4))
SIGNS = {"new": "", "corrected": "*", "withdrawn": "†"}
TOPICS = {"all": {"any": ["*"]}, "sport": {"any": ["match"]}}


def story(headline="A", guid="1", **fields):
    return Story(**{"headline": headline, "body": f"<p>On {headline}.</p>", "guid": guid} | fields)


def kill(guid="1", status=CANCELED, **fields):
    return Story(**{"headline": "", "body": "", "guid": guid, "status": status} | fields)


class Agency:
    """An agency whose sources hold files of one story, named SOURCE/NAME.FORMAT, until removed."""

    def __init__(self, folder, store):
        self.folder = folder
        self.store = store
        self.files = {}
        self.clock = itertools.count(1)

    def put(self, files):
        self.files |= {name: (original, next(self.clock)) for name, original in files.items()}
        return self

    def remove(self, *names):
        for name in names or list(self.files):
            del self.files[name]
        return self

    def run(self, editors="hold = []", delivers=True, now=TODAY, **feed):
        """Gives the edition's headlines in order, with the sign of each one's status."""
        config = 'editors = "editors.toml"\n' + news.toml({"acme": feed}, "abc", TOPICS)
        news.put(self.folder, {"feeds.toml": config, "editors.toml": editors, "a/.keep": ""})
        config = load_config(self.folder / "feeds.toml")
        documents = [
            Document(name, f"{Path(name).suffix} {name.split('/')[0]}", [original], [], written)
            for name, (original, written) in sorted(self.files.items(), key=lambda x: x[1][1])
        ]
        store = self.store
        store.begin_run(["acme"])
        self.notes = store_documents(store, documents, config.source_of)
        selector = StorySelector(config, store, 14 * state.DAY)
        list(selector.pool.load())
        self.edition = edition = Edition(config.feeds[0], now)
        selector.fill(edition)
        self.notes += selector.pool.decisions.notes
        self.problems = selector.pool.decisions.problems
        if delivers:
            store.record_delivery("acme", edition.stories, edition.caught_up_to)
        return [x.headline + SIGNS[edition.status_of(x)] for x in edition.stories]

    @property
    def kept_back(self):
        return {copy.headline: why for why, copy in self.edition.kept_back}


@pytest.fixture
def agency(tmp_path):
    with state.FeedState.open(tmp_path / "state", write=True) as store:
        yield Agency(tmp_path, store)


@pytest.mark.parametrize("name", ["a/story", "a/kill"])
@pytest.mark.parametrize(
    ("original", "notice"),
    [
        (story(), kill()),
        (story(), story(status=CANCELED)),
        (story(), kill(status=WITHHELD)),
        (story(published=MONDAY), kill(published=MONDAY)),
        (story(published=MONDAY), kill()),
        (story(updated=TUESDAY), kill(published=MONDAY)),
        (story(supplier="P"), kill()),
        (story(), kill(supplier="P")),
        (story(guid=""), story(guid="", status=CANCELED)),
    ],
)
def test_a_kill_is_passed_on_once_and_its_story_stays_dead(agency, name, original, notice):
    assert agency.put({"a/story": original}).run() == ["A"]
    (sent,) = agency.edition.stories
    assert agency.put({name: notice}).run() == ["A†"]
    (passed_on,) = agency.edition.stories
    assert (passed_on.id, "On A" in passed_on.body) == (sent.id, False)
    assert passed_on.revision > sent.revision
    assert (agency.run(), agency.notes) == ([], [])
    assert agency.remove(name).run() == agency.run() == []
    if notice.status == CANCELED:
        assert agency.put({"a/again": original}).run() == []


@pytest.mark.parametrize("order", list(itertools.permutations(["story", "correction", "kill"])))
@pytest.mark.parametrize("runs_between", [False, True])
def test_whatever_order_they_come_in_a_feed_is_left_without_the_story(agency, order, runs_between):
    files = {"story": story(serial=1), "correction": story("B", serial=2), "kill": kill(serial=3)}
    got = []
    for name in order:
        agency.put({f"a/{name}": files[name]})
        got += agency.run() if runs_between else []
    got += agency.run() + agency.run()
    assert [headline.endswith("†") for headline in got] in ([], [False, True], [False, False, True])
    assert bool(got) == (runs_between and order[0] != "kill")


@pytest.mark.parametrize("name", ["a/kill", "a/kill.wire"])
@pytest.mark.parametrize(("of_the_kill", "of_the_story"), [("", ""), ("", "P"), ("P", "")])
@pytest.mark.parametrize("stays", [False, True])
def test_a_kill_that_overtakes_its_story(agency, name, of_the_kill, of_the_story, stays):
    assert agency.put({name: kill(supplier=of_the_kill)}).run() == []
    assert "which is no known story" in agency.notes[0]
    if not stays:
        agency.remove()
    assert agency.put({"a/story": story(supplier=of_the_story)}).run() == []
    assert agency.notes == ["a/story is not sent, since its story is withdrawn"]
    assert (agency.put({"b/twin": story(guid="77")}).run(), agency.notes) == ([], [])


def test_a_kill_that_has_overtaken_its_story_follows_it_into_another_source(agency):
    assert agency.put({"a/kill": kill(), "b/twin": story(guid="77")}).run() == ["A"]
    assert (agency.put({"a/story": story()}).run(), agency.run()) == (["A†"], [])


def test_a_kill_without_a_supplier_is_for_each_story_with_its_id_but_for_none_to_come(agency):
    agency.put({"a/1": story(supplier="P"), "a/2.wire": story("B", supplier="Q")}).run()
    assert sorted(agency.put({"a/kill": kill()}).run()) == ["A†", "B†"]
    assert agency.put({"a/3": story("C", supplier="R"), "b/1": story("D")}).run(sources=["a"]) == [
        "C"
    ]
    assert agency.put({"a/another": kill()}).run(sources=["a"]) == ["C†"]


def test_a_kill_names_a_story_whose_text_is_forgotten(agency):
    agency.put({"a/1": story(link="http://paper.test/1", supplier="P")}).run()
    assert agency.remove().run() == agency.run() == agency.run() == []
    assert agency.put({"a/kill": kill(supplier="Q")}).run() == []
    assert agency.put({"a/kill": kill()}).run() == ["A†"]
    assert agency.edition.stories[0].link == "http://paper.test/1"


def test_a_kill_reaches_a_feed_that_was_away_long_after_the_story_has_left(agency, monkeypatch):
    def days_later(days):
        monkeypatch.setattr(state.time, "time", lambda: 1_800_000_000 + days * state.DAY)

    days_later(0)
    agency.put({"a/story": story(supplier="P")}).run()
    agency.remove().run()
    days_later(20)
    assert agency.put({"a/kill": kill(headline="Kill")}).run(delivers=False) == ["A†"]
    days_later(60)
    assert (agency.remove().run(), agency.run()) == (["A†"], [])


def test_a_kill_holds_for_every_copy_of_its_story_and_for_no_other_story(agency):
    others = {"a/2": story("B", "2"), "a/3": story("C", "3", supplier="P"), "c/1": story("D", "2")}
    agency.put({"a/1": story(), "b/1": story(guid="77")} | others).run()
    kills = {"a/k1": kill(), "a/k2": kill("2"), "a/k3": kill("3", supplier="Q")}
    assert sorted(agency.put(kills).run(sources=["b"], max_stories=1)) == ["A†", "B†"]
    assert agency.remove(*kills, "a/1").run() == agency.run() == []


def test_a_withheld_story_comes_back_when_it_is_released(agency):
    agency.put({"a/1": story()}).run()
    for turn in range(2):
        assert agency.put({f"a/hold{turn}": kill(status=WITHHELD)}).run() == ["A†"]
        assert (agency.put({f"a/free{turn}": story()}).run(), agency.run()) == (["A"], [])


def test_an_id_that_is_used_again_after_a_kill_is_a_new_story(agency):
    agency.put({"a/1": story()}).run()
    agency.put({"a/2": kill()}).run(delivers=False)
    assert (agency.put({"a/3": story("B")}).run(), agency.run()) == (["A†", "B"], [])
    assert (agency.put({"a/4": kill()}).run(), agency.run()) == (["B†"], [])


def test_expiry_and_an_embargo_hold_whichever_copy_has_them(agency):
    longer = {"body": "<p>The longer of two texts.</p>"}
    agency.put({"a/1": story(guid="urn:1", expires=TODAY), "b/1": story(guid="urn:1", **longer)})
    agency.put({"a/2": story("B", "urn:2", embargo="2027"), "b/2": story("B", "urn:2", **longer)})
    agency.put({"a/3": story("C", "3", embargo="2027", expires="2027-06")})
    assert agency.put({"a/4": story("D", "4", expires="2027")}).run() == ["D"]
    assert agency.kept_back == {"A": "expired", "B": "embargoed", "C": "embargoed"}
    assert agency.run(now="2028") == ["B"]


@pytest.mark.parametrize("is_removed", [False, True])
def test_new_usage_terms_reach_those_who_have_the_story(agency, is_removed):
    assert agency.put({"a/1": story()}).run() == ["A"]
    for terms in ("No online use", "Germany out", ""):
        if is_removed:
            assert agency.remove().run() == agency.run() == []
        assert agency.put({"a/2": story(usage_terms=terms)}).run() == ["A*"]
        assert agency.edition.stories[0].usage_terms == terms
        assert agency.run() == []


def test_a_file_that_was_left_behind_restores_no_terms(agency):
    agency.put({"a/1": story(usage_terms="Free")}).run()
    assert agency.put({"a/2": story(usage_terms="No online use")}).run() == ["A*"]
    assert agency.remove("a/2").run() == agency.run() == []


def test_terms_that_an_earlier_release_has_not_kept_are_not_new(agency):
    agency.put({"a/1": story(usage_terms="Free")}).run()
    assert agency.remove().run() == agency.run() == []
    with agency.store.transaction():
        agency.store.db.execute("UPDATE copies SET gist = json_remove(gist, '$.usage_terms')")
    assert agency.put({"a/1": story(usage_terms="Free")}).run() == []


@pytest.mark.parametrize(
    ("changed", "notice", "release"),
    [
        ({"a/1": story(embargo="2099")}, "A†", "A"),
        ({"a/1": story("Secret", embargo="2099")}, "A withdrawn story†", "Secret"),
        ({"b/1": story(embargo="2099")}, "A†", "A"),
    ],
)
def test_a_new_embargo_withholds_the_story_until_it_ends(agency, changed, notice, release):
    agency.put({"a/1": story()}).run()
    assert agency.put(changed).run() == [notice]
    assert [(x.status, x.embargo) for x in agency.edition.stories] == [(WITHHELD, "2099")]
    assert [topic.title for topic in agency.edition.tree] == ["Withdrawn stories"]
    assert agency.remove().run() == agency.run() == []
    assert agency.run(now="2100") == [release]
    assert agency.run(now="2100") == []


def test_the_time_limits_of_a_copy_outlast_its_stay_in_its_source(agency):
    longer = {"body": "<p>The longer of two texts.</p>"}
    limited = {
        "a/1": story(guid="urn:1", embargo="2027"),
        "a/2": story("B", "urn:2", expires=TODAY),
    }
    limited["a/3"] = story("C", "urn:3", embargo=UNTIL_FURTHER_NOTICE)
    twins = {f"b/{n}": story(x, f"urn:{n}", **longer) for n, x in enumerate("ABC", 1)}
    assert agency.put(limited | twins).run() == []
    agency.remove(*limited)
    assert [x for _ in range(4) for x in agency.run()] == ["C"]
    assert agency.run(now="2028") == ["A"]


@pytest.mark.parametrize(
    "ages",
    [[{"serial": n} for n in (1, 2, 3)], [{"updated": x} for x in (MONDAY, TUESDAY, WEDNESDAY)]],
)
def test_a_version_that_is_out_of_date_ends_no_embargo_and_corrects_nothing(agency, ages):
    agency.put({"a/2": story(embargo="2027", **ages[1])}).run()
    agency.remove().put({"a/1": story(embargo=MONDAY, **ages[0])})
    assert agency.run() == agency.run() == []
    assert agency.remove().put({"a/3": story(**ages[2])}).run() == ["A"]
    assert agency.remove().run() == agency.run() == []
    assert agency.put({"a/late": story("Draft", **ages[0])}).run() == []


@pytest.mark.parametrize("kill_comes_first", [False, True])
def test_a_kill_holds_for_an_earlier_version_from_another_source(agency, kill_comes_first):
    batches = [{"a/1": story(serial=1), "a/2": story("B", serial=2)}, {"a/kill": kill(serial=3)}]
    for files in reversed(batches) if kill_comes_first else batches:
        agency.put(files).run()
    assert agency.put({"b/twin": story(guid="77")}).run() == []


RAIN, SALAD = ("<p>" + " ".join(f"{x}{n}" for n in range(30)) + "</p>" for x in ("rain", "salad"))


def test_a_reused_id_is_a_new_story_though_the_earlier_text_is_forgotten(agency):
    agency.put({"a/monday": story(body=RAIN, serial=3)}).run()
    assert agency.remove().run() == agency.run() == []
    assert agency.put({"a/tuesday": story("B", body=SALAD, serial=1)}).run() == ["B"]
    assert agency.remove().run() == agency.run() == []
    assert agency.put({"a/better": story("C", body=f"{SALAD}<p>More.</p>")}).run() == ["C*"]
    assert agency.put({"a/late": kill(headline="A")}).run() == ["A†"]
    assert agency.run() == []


@pytest.mark.parametrize(("date", "sent"), [("2026-03-02T12:00:00Z", "B*"), (WEDNESDAY, "B")])
def test_the_next_version_of_the_same_day_may_be_written_anew(agency, date, sent):
    agency.put({"a/1": story(body=RAIN, serial=1, updated=MONDAY)}).run()
    assert agency.put({"a/2": story("B", body=SALAD, serial=2, updated=date)}).run() == [sent]


def test_two_stories_that_turn_out_to_be_one_keep_their_file_names(agency):
    agency.put({"a/1": story(), "b/1": story("B", "77")})
    assert sorted(agency.run()) == ["A", "B"]
    ids = {x.id for x in agency.edition.stories}
    assert agency.put({"a/2": story("B")}).run() == ["B*"]
    assert agency.put({"a/3": story("C")}).run('hold = "77"') == []
    assert (agency.run(), {x.id for x in agency.edition.stories}) == (["C*", "C*"], ids)
    agency.put({"a/kill": kill()}).run()
    assert {x.id for x in agency.edition.stories if x.is_withdrawn} == ids


def test_only_the_source_of_a_kill_can_say_that_its_words_are_another_story(agency):
    assert agency.put({"a/1": story(), "a/2": story(guid="2")}).run() == ["A", "A"]
    assert agency.put({"a/kill": kill("2")}).run() == ["A†"]
    assert agency.run() == []


def test_a_kill_lasts_as_long_as_its_story_is_in_a_source(agency, monkeypatch):
    agency.put({"a/1": story(), "a/kill": kill()}).run()
    agency.remove("a/kill")
    start = state.time.time()
    for days in (300, 600, 602):
        monkeypatch.setattr(state.time, "time", lambda days=days: start + days * state.DAY)
        assert agency.run() == []


def test_a_second_kill_in_the_same_words_has_its_own_number(agency):
    agency.put({"a/1": story(serial=1)}).run()
    assert agency.put({"a/2": kill(status=WITHHELD, serial=2)}).run() == ["A†"]
    agency.remove().put({"a/4": kill(status=WITHHELD, serial=4)}).run()
    assert agency.remove().put({"a/3": story("B", serial=3)}).run() == []
    assert agency.put({"a/5": story("C", serial=5)}).run() == ["C"]


def test_a_withholding_does_not_soften_a_cancellation(agency):
    agency.put({"a/1": story(serial=1)}).run()
    agency.put({"a/4": kill(serial=4)}).run(delivers=False)
    agency.remove().put({"a/2": kill(status=WITHHELD, serial=2)}).run()
    assert [x.status for x in agency.edition.stories] == [CANCELED]
    assert agency.remove().put({"a/3": story(serial=3)}).run() == []


def test_a_date_in_the_future_does_not_make_a_version_the_latest(agency):
    agency.put({"a/1": story(published="2999-01-01T00:00:00Z")}).run()
    assert agency.put({"a/2": story("B", published=MONDAY)}).run() == ["B*"]
    assert agency.remove("a/2").run() == []


def test_editors_withdraw_no_later_story_with_the_same_headline(agency):
    rules = 'withdraw = "Lottery"'
    agency.put({"a/1": story("Lottery", body="<p>1 2 3</p>")}).run()
    assert agency.run(rules) == ["Lottery†"]
    agency.put({"a/2": story("Lottery", "2", body="<p>7 8 9</p>")})
    agency.put({"b/1": story("Lottery", "77", body="<p>1 2 3</p>")})
    assert (agency.run(rules), agency.edition.stories[0].text) == (["Lottery"], "7 8 9")
    assert 'a later story also fits "Lottery", and is not withdrawn' in agency.notes
    assert agency.run(rules) == agency.run() == []


def test_editors_pin_hold_drop_and_refile(agency):
    agency.put(
        {
            "a/1": story("Old", "1", published=MONDAY),
            "a/2": story("Don’t run", "2", published=TUESDAY),
            "a/3": story("Junk", "3", link="http://paper.test/junk"),
            "a/4": story("Chess", "4", published=TUESDAY),
            "a/5": story("New", "5", published=WEDNESDAY),
        }
    )
    rules = """
        pin = ["1"]
        hold = ["don't  RUN"]
        drop = ["https://www.paper.test/junk?utm_source=x"]
        refile = { "a/4" = "sport" }
    """
    assert agency.run(rules, delivers=False, max_stories=2) == ["Old", "New"]
    assert agency.kept_back == {
        "Don’t run": "on_hold",
        "Junk": "dropped",
        "Chess": "over_max_stories",
    }
    assert (agency.run(rules), agency.problems) == (["Old", "New", "Chess"], [])
    tree = {
        topic.name: [x.headline for x in copies] for topic, copies in agency.edition.tree.items()
    }
    assert tree == {"all": ["Old", "New"], "sport": ["Chess"]}
    assert agency.put({"a/2": story("Run", "2", published=TUESDAY)}).run(rules) == []
    assert (agency.remove().run(rules), agency.problems) == ([], [])
    assert agency.run() == ["Run"]


def test_editors_withdraw_a_story_by_its_file_name_and_a_typo_is_a_problem(agency):
    agency.put({"a/1": story()}).run()
    rules = f'withdraw = "stories/{agency.edition.stories[0].id}.html"\ndrop = "Tpyo"'
    agency.remove().run()
    assert (agency.run(rules), agency.run(rules)) == (["A†"], [])
    assert [what for _, what in agency.problems] == [
        'drop: no story has the id, link, file or headline "Tpyo"'
    ]


def test_a_withdrawal_by_the_editors_outlasts_its_entry(agency):
    agency.put({"a/1": story()}).run()
    assert agency.run('withdraw = "A"', delivers=False) == ["A†"]
    assert (agency.run(), agency.run()) == (["A†"], [])


def test_of_the_stories_that_have_left_a_name_means_the_last(agency):
    for day in "12":
        agency.put({f"a/{day}": story("Weather", day, body=f"<p>Day {day}.</p>")}).run()
        assert agency.remove().run() == agency.run() == []
    assert agency.run('hold = "weather"') == []
    assert agency.notes == ['the editors hold "Weather", but it has gone to 1 feed already']
    assert (agency.run('withdraw = "Weather"'), agency.problems) == (["Weather†"], [])
    assert agency.edition.stories[0].guid == "2"


@pytest.mark.parametrize("name", ["'Cafe\u0301' shuts...", "«CAFÉ» shuts…", "./a/1", "A\\1"])
def test_a_name_may_be_typed_in_other_ways(agency, name):
    agency.put({"a/1": story("„Café“ shuts…")})
    assert (agency.run(f"hold = {json.dumps(name)}"), agency.problems) == ([], [])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('hodl = ["A"]', "hodl: there is no such key; did you mean hold"),
        ("hold = [412]", "hold: it must be a text, as in hold = "),
        ('[refile]\nA = "sprt"', "refile.A: there is no topic sprt; did you mean sport"),
        ('[refile]\nhold = ["A"]', "hold: it must stand above"),
        ("refile = 1", "refile: it must be a table"),
        ("[refile]\nA = 1", "refile.A.*: it must be a text"),
        ("hold = [A]", "is not TOML"),
        ("", "it is empty"),
    ],
)
def test_a_mistake_in_the_editors_file_stops_the_run(agency, rules, message):
    with pytest.raises(BadInput, match=f"editors.toml.* {message}") as mistake:
        agency.run(rules)
    assert str(mistake.value).count(".toml") == 1


ID = '<doc-id id-string="1"/>'
KILL = nitf("Kill", "", ID).replace(b"<docdata", b'<docdata management-status="canceled"')


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dry_run_shows_what_the_next_run_sends_and_changes_nothing(makefeed):
    makefeed.set_up({"one": {}, "two": {"format": "nitf"}}, {"stories/a": nitf("A", docdata=ID)})
    assert [row["result"] for row in makefeed(dry_run=1).rows("feeds.csv")] == ["previewed"] * 2
    assert sorted(x.name for x in makefeed.folder.iterdir()) == ["feeds.toml", "run", "stories"]
    makefeed(feeds="one")
    news.put(makefeed.folder, {"stories/kill": KILL, "stories/b": wire("B", "Text.", date="soon")})
    before = files_in(makefeed.folder / "feeds.state"), files_in(makefeed.folder / "outbox")
    dry = makefeed(dry_run=1)
    shown = [(row["feed"], row["status"], row["headline"]) for row in dry.rows("preview.csv")]
    assert shown == [("one", "withdrawn", "A"), ("one", "new", "B"), ("two", "new", "B")]
    assert (
        files_in(makefeed.folder / "feeds.state"),
        files_in(makefeed.folder / "outbox"),
    ) == before
    assert ("- withdrawn" in dry.stdout, "This is a dry run" in dry.report()) == (True, True)
    real = makefeed()
    last = {feed: max((makefeed.folder / "outbox" / feed).iterdir()) for feed in ("one", "two")}
    sent = [(x, row["status"], row["headline"]) for x in last for row in news.manifest(last[x])]
    assert (sent, real.status, (real.folder / "preview.csv").exists()) == (shown, 0, False)
    assert [row["withdrawn"] for row in real.rows("feeds.csv")] == ["1", "0"]
    assert "Note: stories/b: its .date, soon, is not a certain date" in real.stdout
    again = makefeed()
    assert (again.status, again.summary["results"]["unchanged"]) == (0, 2)


def test_a_kill_follows_a_delivery_whose_end_is_not_known(web, makefeed):
    silent = {"deliver": f"ftp://127.0.0.1:{web.ports['silent']}/"}
    feeds = {"unsure": silent, "failed": {"deliver": "ftp://${UNSET}@127.0.0.1/"}}
    makefeed.set_up(feeds, {"stories/a": nitf("A", docdata=ID)})
    assert makefeed(feeds="failed").status == 1
    process = makefeed.start(feeds="unsure")
    wait_until(lambda: web.hits)
    process.send_signal(signal.SIGKILL)
    makefeed.finish(process)
    makefeed.set_up({"unsure": {}, "failed": {}}, {"stories/kill": KILL})
    assert [row["withdrawn"] for row in makefeed().rows("feeds.csv")] == ["1", "0"]
