"""What an edition says in each format: kills, rights and notes, attachments, lists, direction."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import feedparser
import pytest
from lxml import etree

from tests.conftest import missing
from tests.studies.feeds import news
from tests.studies.feeds.news import FORMATS
from tests.studies.feeds.schemas import ninjs_validator, nitf_schema
from webstudy.studies.feeds.editions import archive
from webstudy.studies.feeds.editions.edition import Edition, EditionEnded
from webstudy.studies.feeds.editions.filters import direction_of, with_block_directions
from webstudy.studies.feeds.editions.formats import load_format
from webstudy.studies.feeds.editions.topics import Topic
from webstudy.studies.feeds.media import MediaFile
from webstudy.studies.feeds.readers.documents import read_document
from webstudy.studies.feeds.story import (
    CANCELED,
    UNTIL_FURTHER_NOTICE,
    WITHHELD,
    Attachment,
    StoryCopy,
)

NOON = "2026-03-01T12:00:00Z"
PORT, FERRIES = Topic("port", "port", "The port"), Topic("ferries", "ferries", "Ferries")


def story(name, **fields):
    usual = {"headline": f"Story {name}", "body": "<p>The text.</p>", "date": NOON}
    usual["timestamp"] = NOON
    known = {"version": "1", "revision": 0, "earlier": frozenset(), "seen": 1, "origin": "a"}
    return StoryCopy(key=name, id=name, **usual | known | fields)


FACTS = {
    "abstract": "Fares <rise> & fall.",
    "copyright": '© 2026 The "Valley" Post',
    "usage_terms": "Not for resale & no archive",
    "notes": "Call the <desk> first",
    "urgency": 2,
    "embargo": "2026-02-28T06:00:00Z",
    "expires": "2036-04-01T00:00:00Z",
}
FULL = story(
    "full",
    body='<p>The text.</p><img src="http://a.test/in.png?a&amp;b" alt="A gull"/>'
    '<ol start="7"><li>Seven<ul><li>Aside</li></ul></li><li>Eight</li></ol>',
    attachments=(
        Attachment("http://a.test/quay.jpg", "image/jpeg", "The quay & a ferry", "Photo: <Post>"),
        Attachment("http://a.test/talk.mp3", "audio/mpeg", "The interview", "Radio Valley"),
        Attachment("beside.png", "image/*", "On disk", "Nobody"),
    ),
    **FACTS,
)
KILLS = [
    story(
        status,
        status=status,
        body="<p>It is withdrawn.</p>",
        notes="Wrong ferry",
        revision=1,
        embargo=UNTIL_FURTHER_NOTICE,
    )
    for status in (CANCELED, WITHHELD)
]
COPIES = {
    url: MediaFile(f"pictures/{name}", kind, 1, Path())
    for url, name, kind in (
        ("http://a.test/in.png?a&b", "1.png", "image/png"),
        ("http://a.test/quay.jpg", "2.jpg", "image/jpeg"),
        ("beside.png", "3.png", "image/png"),
    )
}
HEBREW = "המעבורת יצאה מהנמל"


def edition_of(kind, stories, topics=(PORT,), **fields):
    kind = load_format(kind, Path()) if isinstance(kind, str) else kind
    feed = SimpleNamespace(name="acme", title="Acme", format=kind)
    edition = Edition(feed, NOON, 1, stories, dict.fromkeys(topics, stories), **fields)
    for stage in (archive.mark_up_stories, archive.add_pages, archive.check_edition):
        list(stage(edition))
    return edition


def text_of(edition, name):
    return edition.files[edition.entries[name].path].data.decode()


def tree_of(edition, name):
    return etree.fromstring(text_of(edition, name).encode())


def everything(kind):
    copied = story("copied", body=FULL.body, attachments=FULL.attachments)
    return edition_of(kind, [*KILLS, FULL, copied], pictures={"copied": COPIES})


def test_nitf_and_ninjs_are_valid(shared):
    as_nitf, as_ninjs = everything("nitf"), everything("ninjs")
    for name in as_nitf.entries:
        nitf_schema(shared).assertValid(tree_of(as_nitf, name))
        ninjs_validator(shared).validate(json.loads(text_of(as_ninjs, name)))


def test_sgml_is_valid(tmp_path):
    program = shutil.which("onsgmls") or missing("onsgmls (OpenSP)")
    news.put(tmp_path, {path: file.data for path, file in everything("sgml").files.items()})
    for name in ("canceled", "full", "copied"):
        files = (tmp_path / "story.dcl", tmp_path / "stories" / f"{name}.sgml")
        parsed = subprocess.run([program, "-s", *files], capture_output=True)
        assert (parsed.returncode, parsed.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("html", '<meta name="status" content="STATUS"/>'),
        ("wml", '<meta name="status" content="STATUS"/>'),
        ("nitf", '<docdata management-status="STATUS">'),
        ("ninjs", '"pubStatus": "STATUS"'),
        ("sgml", ' status="STATUS"'),
        ("atom", '<nar:pubStatus qcode="stat:STATUS"/>'),
    ],
)
def test_each_format_says_a_kill_in_its_own_way(kind, words):
    edition = everything(kind)
    rows = csv.DictReader(io.StringIO(edition.files["manifest.csv"].data.decode()))
    assert [row["status"] for row in rows] == ["withdrawn", "withdrawn", "new", "new"]
    for status in (CANCELED, WITHHELD):
        text = text_of(edition, status)
        assert words.replace("STATUS", status) in text
        assert ("Wrong ferry" in text) == (kind not in ("html", "wml"))
        assert "never" not in text
        assert "<correction" not in text
    topic = edition.files[edition.feed.format.page_path("port")].data.decode()
    assert topic.count("Withdrawn: " if kind == "atom" else "(withdrawn)") == 2


def test_atom_has_a_tombstone_and_a_notice_for_readers_that_know_none():
    edition = everything("atom")
    tombstone = tree_of(edition, CANCELED)
    assert tombstone.tag == "{http://purl.org/atompub/tombstones/1.0}deleted-entry"
    assert dict(tombstone.attrib) == {"ref": KILLS[0].uri, "when": NOON}
    index = edition.files["index.atom"].data
    order = [etree.QName(x).localname for x in etree.fromstring(index)][-6:]
    assert order == ["deleted-entry"] * 2 + ["entry"] * 4
    parsed = feedparser.parse(io.BytesIO(index))
    assert (parsed.bozo, parsed.feed.title) == (False, "Acme")
    notice, _, full, copied = parsed.entries
    assert (notice.id, notice.updated) == (KILLS[0].uri, NOON)
    assert notice.title == "Withdrawn: Story canceled"
    assert (full.title, full.summary) == (FULL.headline, FULL.abstract)
    assert (full.rights, full.validity_end) == (FULL.copyright, FULL.expires)
    assert copied.enclosures[0].href == "pictures/2.jpg"


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_carries_the_rights_notes_and_attachments(kind):
    edition = everything(kind)
    if kind == "ninjs":
        values = str(json.loads(text_of(edition, "full")))
    else:
        values = "\n".join(tree_of(edition, "full").xpath("//@* | //text()"))
    for name, value in FACTS.items():
        is_compact = kind == "nitf" and name in ("embargo", "expires")
        written = value.replace("-", "").replace(":", "") if is_compact else str(value)
        is_kept_back = name == "notes" and kind in ("html", "wml")
        assert (written in values) != is_kept_back
    for attachment in FULL.attachments[:2]:
        assert all(x in values for x in (attachment.url, attachment.caption, attachment.credit))
    assert "beside.png" not in values
    copied = text_of(edition, "copied")
    assert all(f"../{file.path}" in copied for file in COPIES.values())
    assert [url for url in ("in.png", "quay.jpg", "talk.mp3") if url in copied] == ["talk.mp3"]


@pytest.mark.parametrize("kind", ["html", "wml", "nitf"])
def test_the_editors_notes_are_never_text(kind):
    for file in everything(kind).files.values():
        if file.path != "manifest.csv":
            shown = "".join(etree.fromstring(file.data).itertext())
            assert FULL.notes not in shown
            assert "Wrong ferry" not in shown


@pytest.mark.parametrize("kind", ["nitf", "ninjs", "atom"])
def test_what_we_write_reads_back(kind):
    edition = everything(kind)

    def read_back(name):
        document = read_document(text_of(edition, name).encode(), "", "")
        assert document.problems == []
        [read] = document.stories
        return read

    full = read_back("full")
    assert {name: getattr(full, name) for name in FACTS} == FACTS
    assert (full.headline, full.text) == (FULL.headline, FULL.text)
    assert '<ol start="7">' in full.body
    assert set(FULL.attachments[:2]) <= set(full.attachments)
    assert "../pictures/2.jpg" in [x.url for x in read_back("copied").attachments]
    kill = read_back(CANCELED)
    assert (kill.status, kill.guid, kill.notes) == (CANCELED, KILLS[0].uri, "Wrong ferry")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        *((kind, '<ol start="7">') for kind in ("html", "atom", "sgml")),
        ("nitf", '<ol seqnum="7">'),
        ("ninjs", r"<ol start=\"7\">"),
        ("wml", "7. Seven<br/>\n- Aside<br/><br/>\n8. Eight"),
    ],
)
def test_a_list_keeps_its_first_number(kind, words):
    assert words in text_of(edition_of(kind, [FULL]), "full")


def test_a_picture_that_is_in_the_body_too_gets_its_caption_there():
    gull = Attachment("http://a.test/in.png?a&b", "image/png", "A gull at dawn", "The Post")
    page = tree_of(edition_of("html", [story("a", body=FULL.body, attachments=(gull,))]), "a")
    [picture] = page.xpath("//img")
    assert picture.get("alt") == "A gull"
    assert "".join(picture.getparent().itertext()) == "A gull at dawn · The Post"
    assert picture.getparent().getprevious().text == "The text."


def test_checkfeed_sees_a_picture_that_is_not_in_the_archive():
    edition = everything("html")
    edition.pictures = {}
    with pytest.raises(EditionEnded, match="dangling link to pictures/"):
        list(archive.check_edition(edition))


def test_a_page_has_the_topics_and_the_correction_of_its_own_feed():
    html, changed = load_format("html", Path()), story("a", revision=1)
    first = tree_of(edition_of(html, [changed], (PORT, FERRIES), corrections={"a"}), "a")
    second = tree_of(edition_of(html, [changed], (FERRIES,)), "a")
    assert html.marked_up == 1
    assert first.xpath("//nav/a/text()") == ["All topics", "The port", "Ferries"]
    assert second.xpath("//nav/a/@href") == ["../index.html", "../topics/ferries.html"]
    assert [x.xpath("//strong/text()") for x in (first, second)] == [["Corrected."], []]
    assert first.xpath("//time/text()") == ["2026-03-01 12:00 UTC"]


@pytest.mark.parametrize(
    ("text", "language", "direction"),
    [
        (HEBREW, "", "rtl"),
        ("BBC: غادرت العبّارة الميناء", "en-US", "rtl"),
        ("Microsoft Windows חדש", "he-IL", "rtl"),
        ("The sign says שלום to all", "", "ltr"),
        ("An English story on an Arabic site", "ar", "ltr"),
        ("2026", "", "ltr"),
    ],
)
def test_the_direction_goes_by_the_letters(text, language, direction):
    assert direction_of(text, language) == direction


def test_only_a_block_that_runs_against_its_story_gets_a_direction():
    body = f'<p>{HEBREW}</p><ol start="2"><li>Ferry</li></ol><p>2026</p><pre>x</pre>'
    assert with_block_directions(body, "rtl") == body.replace("<ol", '<ol dir="ltr"')
    assert with_block_directions(body, "ltr") == body.replace("<p>", '<p dir="rtl">', 1)
