"""When in doubt, hold and tell: embargoes and kills in words, private notes and drafts."""

import json

import pytest

from tests.studies.feeds import news
from tests.studies.feeds.news import nitf, wire
from tests.studies.feeds.test_reading import only, read
from webstudy.runs.errors import BadInput
from webstudy.studies.feeds.desk.editors import check_not_cut_off, read_rules
from webstudy.studies.feeds.desk.worded_kills import aim_kills
from webstudy.studies.feeds.readers.documents import read_document
from webstudy.studies.feeds.state import FeedState

PLACES = ("headline", "body_text", "ednote")


def ninjs(**fields):
    usual = {"uri": "a:1", "headline": "Fares rise", "body_text": "By a tenth."}
    return json.dumps(usual | fields).encode()


def g2(meta="", text="Up."):
    return (
        f'<newsItem guid="a:1"><itemMeta>{meta}</itemMeta><contentMeta><headline>A</headline>'
        f"</contentMeta><contentSet><inlineData>{text}</inlineData></contentSet></newsItem>"
    ).encode()


def outcome(data):
    document = read(data)
    [story] = document.stories
    return story.status or story.embargo, len(document.problems)


@pytest.mark.parametrize(
    ("words", "end"),
    [
        ("EMBARGOED UNTIL 00:01 GMT, 1 JANUARY 2099", "2099-01-01T00:01:00Z"),
        ("Embargoed until 0001 GMT 1 January 2099. Not for use before then.", "2099-01-01T00:01"),
        ("EMBARGOED UNTIL 1 JANUARY 2099: Nurses honoured", "2099-01-02T12:00:00Z"),
        ("Nurses honoured (embargo 2099-01-01 10:00 CET)", "2099-01-01T09:00:00Z"),
        ("This story is under embargo until 9:00 GMT on 1 May 2099.", "2099-05-01T09:00:00Z"),
        ("Sperrfrist: 1. Mai 2099, 10:00 Uhr MESZ", "2099-05-01T08:00:00Z"),
        ("Sous embargo jusqu'au 1 mai 2099 à 10h00", "2099-05-01T22:00:00Z"),
        ("Embargado hasta el 1 de mayo de 2099", "2099-05-02T12:00:00Z"),
        ("Embargo fino alle 12:00", "never"),
        ("Sperrefrist til kl. 12.00", "never"),
        ("Embargoed to 0001 Friday September 9", "never"),
        ("Embargoed until further notice, sent 2 March 2020", "never"),
        ("Embargoed until after the speech", "never"),
        ("Embargoed: Fares rise", "never"),
        ("Embargo: WHO reports on measles", "never"),
        ("*** STRICTLY EMBARGOED ***", "never"),
        ("[EMBARGO] Fares rise", "never"),
        ("HOLD FOR RELEASE", "never"),
        ("EMBARGO-Fares rise", "never"),
        ("Fares rise, embargoed until Friday", "never"),
        ("Onder embargo tot vrijdag", "never"),
        ("Embargoed until 2 March 2020 10:00 GMT. Extended to 1 May 2099.", "never"),
        ("Not for publication or broadcast before noon", "never"),
        ("Achtung Sperrfrist 18.00 Uhr", "never"),
    ],
)
def test_an_embargo_in_words_holds_and_is_told(words, end):
    for place in PLACES:
        embargo, problems = outcome(ninjs(**{place: words}))
        assert (embargo[: len(end)], problems) == (end, 1), place


def test_an_embargo_in_words_that_has_surely_ended_holds_nothing():
    for place in PLACES:
        data = ninjs(**{place: "EMBARGOED until 10:00 GMT 2 March 2020"})
        assert outcome(data) == ("2020-03-02T10:00:00Z", 0)
    both = ninjs(headline="EMBARGOED: A", ednote="Not for release until 2020-03-02T10:00Z")
    assert outcome(both) == ("2020-03-02T10:00:00Z", 0)


def test_a_time_of_release_explains_the_words_unless_it_is_earlier():
    fields = {"firstcreated": "2020-03-01T09:00Z", "embargoed": "2020-03-02T09:00:00Z"}
    assert outcome(ninjs(ednote="Embargoed to 0900 Monday", **fields)) == (fields["embargoed"], 0)
    later = ninjs(ednote="Embargo extended to 2099-01-01T00:00Z", **fields)
    assert outcome(later) == ("2099-01-01T00:00:00Z", 1)
    fields["embargoed"] = fields["firstcreated"]
    assert outcome(ninjs(ednote="Embargoed to 0900 Monday", **fields)) == ("never", 1)


@pytest.mark.parametrize(
    "words",
    [
        "UN extends arms embargo until 31 May 2099",
        "Embargo on oil ends",
        "Embargo lifted after 30 years",
        "Embargo to end in 2099",
        "Embargo until 2099, ministers say",
        "Embargoed oil reaches port",
        "Cuba stays under embargo",
        "Sin embargo, el 3 de mayo sale",
        "Sperrfrist beim Arbeitslosengeld droht",
        "Storms kill five",
        "STORMS KILL FIVE",
        "KILL THE BILL MARCH GROWS",
        "Kill switch found in buses",
        "KILL BILL star dies",
        "Do not use before reading the label",
        "AIM, SHOOT, KILL",
        "Troop withdrawal: what comes next",
        "WITHDRAWAL OF TROOPS BEGINS",
        "The report on the crash has been withdrawn, the ministry said.",
        "Embargo: what it means for Cuba",
        "Report withdrawn: ministry admits error",
        "Tsunami: alert withdrawn",
        '"This article has been retracted," the journal wrote.',
        "'Kill, kill, kill': court hears of orders",
        "Editor's note: this is the first of three parts.",
    ],
)
def test_news_in_the_same_words_goes_out(words):
    assert outcome(ninjs(headline=words, body_text=words)) == ("", 0)


@pytest.mark.parametrize(
    "note",
    [
        "EMBARGO LIFTED",
        "The embargo has been lifted. Was embargoed until 1 May 2099.",
        "No embargo",
        "Embargo: none",
        "Sperrfrist aufgehoben",
        "Embargo levé",
        "Adds comment on the arms embargo",
        "Sin embargo, sale",
        "CORRECTS: STORMS KILL FIVE, NOT SIX",
        "Updates the number killed",
        "Adds troop withdrawal",
        "Replaces the story that had a KILL",
    ],
)
def test_a_note_that_holds_nothing(note):
    assert outcome(ninjs(ednote=note)) == ("", 0)


@pytest.mark.parametrize(
    "note",
    [
        "The embargo has not been lifted",
        "Embargo lifted at 10:00",
        "Please respect the embargo",
        "KILL the story of the ferry",
        "Please kill the second picture",
        "KILL: replaces story 7",
        "Adds Smith (withdrawn)",
        "This story must not be used.",
    ],
)
def test_a_note_that_leaves_a_doubt(note):
    assert outcome(ninjs(ednote=note)) == ("never", 1)


@pytest.mark.parametrize(
    "words",
    [
        "KILL KILL KILL. The mayor was not arrested.",
        "KILL: Fares rise",
        "MANDATORY KILL",
        "KILL KILL KILL FARES RISE",
        "Mandatory kill - Fares rise",
        "BC-Fares-Rise, KILL",
        "This story has been withdrawn.",
        "Diese Meldung wird zurückgezogen.",
    ],
)
def test_a_kill_in_words_is_a_kill(words):
    for place in PLACES:
        assert outcome(ninjs(**{place: words})) == ("canceled", 0), place


@pytest.mark.parametrize("words", ["WITHDRAWAL-Tides", "Tides (WITHDRAWN)", "ANNULATION: Tides"])
def test_a_label_that_may_be_news_kills_only_the_story_with_that_headline(tmp_path, words):
    assert outcome(ninjs(ednote=words)) == ("canceled", 0)
    assert outcome(ninjs(body_text=words)) == ("never", 1)
    kill = read_document(wire(words, "Wrong.", id=1), "a/2", "a")
    for earlier, result in (("Tides", ("canceled", "", 0)), ("Fares", ("", "never", 1))):
        story = read_document(wire(earlier, "Text.", id=1), "a/1", "a")
        with FeedState.open(tmp_path, write=True) as state:
            state.begin_run(["f"])
            _, aimed = aim_kills(state, [story, kill], lambda origin: "a")
        assert (aimed.stories[0].status, aimed.stories[0].embargo, len(aimed.problems)) == result


@pytest.mark.parametrize("words", ["ELIMINATION: Spain out", "This alert has been withdrawn."])
def test_published_words_that_are_mostly_news_never_kill(words):
    assert outcome(ninjs(headline=words)) == outcome(ninjs(body_text=words)) == ("never", 1)


def test_a_kill_in_a_feed_spares_the_substitute_that_follows_it(tmp_path):
    feed = news.rss(
        news.item("A", guid="3", pubDate="2026-03-02T11:00Z"),
        news.item("KILL: A", guid="2", pubDate="2026-03-02T10:00Z"),
        news.item("A", guid="1", pubDate="2026-03-02T09:00Z"),
    )
    with FeedState.open(tmp_path, write=True) as state:
        state.begin_run(["f"])
        [aimed] = aim_kills(state, [read(feed)], lambda origin: "a")
    assert [kill.guid for kill in aimed.kills_in_words] == ["1"]


def test_the_editors_release_words_that_are_news_but_no_other_notice(makefeed):
    headline = "WITHDRAWAL: Troops leave"
    files = {
        "stories/1": wire(headline, "Text.", id=1),
        "stories/2": wire(headline, "Other words.", id=2, note="Embargoed"),
        "editors.toml": "hold = []",
    }
    makefeed.set_up({"f": {}}, files)
    config = makefeed.folder / "feeds.toml"
    config.write_text(f'editors = "editors.toml"\n{config.read_text()}')
    assert len(makefeed(out="held").rows("problems.csv")) == 2
    news.put(makefeed.folder, {"editors.toml": f'release = ["{headline.lower()}"]'})
    assert [row["where"] for row in makefeed(out="free").rows("problems.csv")] == ["stories/2"]
    assert makefeed.delivered("f") == [[headline]]


def in_every_format(words):
    entry = f'<entry xmlns="http://www.w3.org/2005/Atom"><id>a:1</id><title>{words}</title></entry>'
    feed = {"version": "jsonfeed.org", "items": [{"id": "1", "content_text": words}]}
    return [
        wire("A", words, "Up.", id=1),
        wire("A", "Up.", id=1, note=words),
        f"{words}\n".encode() + wire("A", "Up.", id=1),
        nitf("A", f"<hl2>In May</hl2><p>{words}</p>"),
        nitf("A", docdata=f'<ed-msg info="{words}"/>'),
        g2(f'<edNote role="x:private">{words}</edNote>'),
        g2(f'<edNote pubconstraint="x:nonpublic">{words}</edNote>'),
        ninjs(ednotes=[{"ednote": words, "is_publishable": False}]),
        ninjs(body_text=f"Eds: {words}\nUp."),
        news.rss(news.item("A", words, guid="1")),
        entry.encode(),
        json.dumps(feed).encode(),
    ]


def test_words_count_in_every_format():
    for data in in_every_format("EMBARGOED until noon"):
        assert outcome(data) == ("never", 1), data
    for data in in_every_format("MANDATORY KILL"):
        assert outcome(data) == ("canceled", 0), data


def test_one_items_private_note_does_not_hold_the_next():
    items = g2('<edNote role="x:private">Embargoed</edNote>') + g2().replace(b"a:1", b"a:2")
    stories = read(b"<newsMessage>" + items + b"</newsMessage>").stories
    assert [story.embargo for story in stories] == ["never", ""]


@pytest.mark.parametrize(
    "data",
    [
        g2('<edNote role="sttnote:private">Secret</edNote><edNote>Adds.</edNote>'),
        nitf("A", docdata='<ed-msg msg-type="internal" info="Secret"/><ed-msg info="Adds."/>'),
        ninjs(ednote=["Private: Secret", {"role": "private", "value": "Secret"}, "Adds."]),
        b".note INTERNAL - Secret\n" + wire("A", "Up.", "Private note: Secret", note="Adds."),
        news.rss(
            '<item xmlns:n="n:n"><title>A</title><n:edNote role="private">Secret</n:edNote>'
            "<n:edNote>Adds.</n:edNote></item>"
        ),
    ],
)
def test_a_private_note_is_in_no_part_of_a_story(data):
    story = only(data)
    assert story.notes == "Adds."
    assert "Secret" not in repr(story)


def test_a_note_in_the_text_is_no_part_of_it():
    story = only(wire("A", "Eds: Adds quotes.", "Up."))
    assert (story.text, story.notes) == ("Up.", "Eds: Adds quotes.")


def post(**fields):
    own = "".join(f"<w:{name}>{value}</w:{name}>" for name, value in fields.items())
    item = f"<item><title>Secret</title><guid>b:1</guid><description>Secret</description>{own}"
    namespace = b'<rss xmlns:w="http://wordpress.org/export/1.2/" '
    return news.rss(f"{item}</item>").replace(b"<rss ", namespace)


def test_only_the_public_posts_of_a_wordpress_export_go_out():
    assert outcome(post(status="publish", post_type="post", post_password="")) == ("", 0)
    states = ("draft", "auto-draft", "private", "pending", "future", "trash", "inherit")
    for data in (*(post(status=x) for x in states), post(status="publish", post_password="x")):
        assert outcome(data) == ("withheld", 0)
        assert "Secret" not in repr(read(data))
    menu = read(post(status="publish", post_type="nav_menu_item"))
    assert (menu.stories, len(menu.problems)) == ([], 1)


def test_shortcodes_are_no_part_of_a_post():
    text = b'[dropcap]A[/dropcap]n eror [sic] [ed note].[gallery ids="1"]</description>'
    data = post(status="publish").replace(b"Secret</description>", text)
    assert only(data).text == "An eror [sic] [ed note]."


@pytest.mark.parametrize(
    ("text", "is_cut_off"),
    [
        (" \n", True),
        ("# Ours\n", True),
        ('# Ours\npin = ["B"]\n', True),
        ("hold = []", False),
        ('# Ours\npin = ["B"]\n# hold = ["A"]', False),
    ],
)
def test_an_editors_file_that_is_cut_off_lifts_no_hold(tmp_path, text, is_cut_off):
    path = tmp_path / "editors.toml"
    with FeedState.open(tmp_path, write=True) as state:

        def check(text):
            path.write_text(text)
            try:
                check_not_cut_off(path, *read_rules(path, ()), state)
            except BadInput as error:
                return str(error)
            return ""

        assert check("\n") == check('# Ours\npin = ["B"]\nhold = ["A"]\n') == ""
        assert ['keeps "A" back' in check(text) for _ in range(2)] == [is_cut_off] * 2


def test_a_kill_in_words_withdraws_its_story_or_is_told(makefeed):
    headlines = {1: "Mayor held", 2: "Fares rise", 3: "Tides", 4: "Tides"}
    files = {
        f"stories/{n}": wire(x, f"Text {n}.", id=n, note="Call us") for n, x in headlines.items()
    }
    makefeed.set_up({"old": {}}, files)
    makefeed()
    [archive] = (makefeed.folder / "outbox/old").iterdir()
    assert b"Call us" not in b"".join(news.unpacked(archive).values())
    kills = {
        "stories/5": wire("Mayor held", "Text 1.", id=1, note="KILL KILL KILL"),
        "stories/6": wire("KILL: Fares rise", "They do not.", id=6),
        "stories/7": wire("KILL: Tides", "They are wrong.", id=7),
    }
    makefeed.set_up({"old": {}, "new": {}}, kills)
    for out in ("second", "third"):
        run = makefeed(out=out)
        assert [row["where"] for row in run.rows("problems.csv")] == ["stories/7"]
    assert makefeed.delivered("old")[1:] == [["Fares rise", "Mayor held"]]
    assert makefeed.delivered("new") == [["Tides", "Tides"]]
