"""RSS, Atom and JSON Feed: what was misread in them, and what their extensions say."""

import json

import pytest

from tests.studies.feeds.news import item, nitf, rss, wire
from tests.studies.feeds.test_reading import only, read

SPACES = (
    'xmlns:m="http://search.yahoo.com/mrss/" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    ' xmlns:dcterms="http://purl.org/dc/terms/" xmlns:at="http://purl.org/atompub/tombstones/1.0"'
    ' xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd" xmlns:x="urn:x"'
)
OWN = "<title>Fares rise</title><link>http://paper.test/1</link><description>Real</description>"


def channel(*items):
    data = rss(*(f"<item>{inside}</item>" for inside in items))
    return data.replace(b"<rss", f"<rss {SPACES}".encode())


def atom(inside):
    return f'<feed xmlns="http://www.w3.org/2005/Atom" {SPACES}>{inside}</feed>'.encode()


@pytest.mark.parametrize(
    "wrapper",
    [
        "<image>?</image>",
        "<related>?</related>",
        "<x:more>?</x:more>",
        "<category>?</category>",
        "<dc:relation>?</dc:relation>",
        "<related><item>?</item></related>",
        "<source url='http://a.test/'>A</source><m:title>Logo</m:title>",
        "<m:content url='http://a.test/1'><m:description>Caption</m:description></m:content>",
        "<m:content url='http://a.test/1'>?</m:content>",
    ],
)
def test_a_nested_element_replaces_nothing(wrapper):
    other = "<title>Logo</title><link>http://a.test/</link><description>Dusk</description>"
    nested = wrapper.replace("?", f"{other}<pubDate>2020-01-01</pubDate><author>B</author>")
    for inside in (OWN + nested, nested + OWN):
        story = only(channel(inside))
        told = story.headline, story.link, story.text, story.published, story.byline
        assert told == ("Fares rise", "http://paper.test/1", "Real", "", "")


def test_what_is_nested_in_an_author_or_in_the_text_replaces_nothing():
    about = "<name>Desk</name><link>http://a.test/</link><description>Life</description>"
    story = only(channel(f"{OWN}<author>{about}</author>"))
    assert (story.link, story.text, story.byline) == ("http://paper.test/1", "Real", "Desk")
    drawing = "<p>One</p><svg><title>Logo</title></svg><p>Two</p>"
    assert only(channel(OWN.replace("Real", drawing))).text == "One\nTwo"


def test_an_entry_whose_content_is_nitf():
    content = nitf("A", "<p>Up.</p>", '<doc-id id-string="7"/><date.release norm="20990101Z"/>')
    inside = f'<summary>Short</summary><content type="text/xml">{content.decode()}</content>'
    story = only(atom(f"<entry><id>a:1</id><title>A</title>{inside}</entry>"))
    assert (story.guid, story.text, story.abstract) == ("a:1", "Up.", "Short")
    assert story.embargo == "2099-01-01T00:00:00Z"


def test_a_story_that_lacks_its_text_is_remarked_on():
    for data in (
        atom('<entry><title>A</title><content type="html" src="http://a.test/1"/></entry>'),
        b'{"version": "https://jsonfeed.org/version/1", "items": [{"title": "A", "text": "x"}]}',
        nitf("A", ""),
    ):
        [remark] = read(data).remarks
        assert "text" in remark.what


def test_a_relative_link_after_the_id():
    entry = atom('<entry><id>urn:a:1</id><title>A</title><link href="/p/saw"/></entry>')
    assert only(entry, url="http://a.test/log/feed").link == "http://a.test/p/saw"
    assert (
        only(channel("<title>A</title><guid>7</guid><link>p</link>")).link == "http://paper.test/p"
    )
    assert "its link, /p/saw, is not a web address" in read(entry).remarks[0].what


@pytest.mark.parametrize(
    ("authors", "byline"),
    [
        ("<dc:creator>Desk A</dc:creator><dc:creator>Desk B</dc:creator>", "Desk A, Desk B"),
        ("<author>a@a.test (Desk A)</author><author>b@a.test (Desk B)</author>", "Desk A, Desk B"),
        ("<author><name>A</name><uri>u</uri></author><author><name>B</name></author>", "A, B"),
        ("<authors><author>Desk A</author><author>Desk B</author></authors>", "Desk A, Desk B"),
        ("<author>a@a.test (Desk A)</author>", "a@a.test (Desk A)"),
        ("<author>a@a.test</author><dc:creator>Desk A</dc:creator>", "Desk A"),
    ],
)
def test_every_author_is_named_once(authors, byline):
    assert only(channel(OWN + authors)).byline == byline


def test_windows_punctuation_however_it_is_encoded():
    for data in (rss(item("?")), nitf("?"), b'{"uri": "a:b", "headline": "?"}'):
        for written in ("It\x92s 1\x962".encode(), b"It\x92s 1\x962", "It’s 1–2".encode()):
            assert (
                only(
                    data.replace(b">?", b">" + written).replace(b'"?"', b'"%s"' % written)
                ).headline
                == "It’s 1–2"
            )
    assert only(wire("?", "x").replace(b"?", "Año’s".encode())).headline == "Año’s"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('<content type="CDATA"><![CDATA[<p>Мост</p>]]></content>', "Мост"),
        ('<content type="application/xml"><a><p>Open</p></a></content>', "Open"),
        ('<content type="application/x-news">It is open.</content>', "It is open."),
        ('<content type="application/octet-stream">T3Blbg==</content>', "Open"),
    ],
)
def test_content_of_an_unknown_type(content, text):
    assert only(atom(f"<entry><title>A</title>{content}</entry>")).text == text


def test_binary_content_is_said_to_be_left_out():
    entry = '<entry><title>A</title><content type="image/png">iVBORw0KGgo=</content></entry>'
    [story], [problem] = read(atom(entry))[2:4]
    assert (story.body, "image/png is not text" in problem.what) == ("", True)


def test_the_extensions_of_an_entry():
    story = only(
        atom(
            "<rights>© Paper</rights><entry><title>A</title><summary>Short</summary>"
            '<content>Long</content><link rel="license" href="http://a.test/terms"/>'
            "<dcterms:valid>start=2026-03-01T10:00+01:00;end=2026-04-01T00:00Z</dcterms:valid>"
            "<x:edNote>Check</x:edNote><x:urgency>3</x:urgency>"
            '<link rel="enclosure" href="a.mp3" type="audio/mpeg" title="Talk"/>'
            '<link rel="enclosure" href="big.jpg" type="image/jpeg"/>'
            '<m:group><m:content url="small.jpg" width="9"/><m:content url="big.jpg" width="90"/>'
            '<m:description>Dusk</m:description><m:credit>Desk</m:credit><m:thumbnail url="t"/>'
            '</m:group><m:content url="gone.jpg"><m:status state="deleted"/></m:content>'
            '<m:content url="early.jpg"><dcterms:valid>start=2099-01-01</dcterms:valid></m:content>'
            "</entry>"
        ),
        url="http://a.test/",
    )
    assert (story.text, story.abstract, story.copyright) == ("Long", "Short", "© Paper")
    assert (story.usage_terms, story.notes, story.urgency) == ("http://a.test/terms", "Check", 3)
    assert (story.embargo, story.expires) == ("2026-03-01T09:00:00Z", "2026-04-01T00:00:00Z")
    assert story.attachments == (
        ("http://a.test/big.jpg", "image/jpeg", "Dusk", "Desk"),
        ("http://a.test/a.mp3", "audio/mpeg", "Talk", ""),
    )


def test_an_embargo_holds_in_a_feed_that_is_not_well_formed():
    valid = "<dcterms:valid>2099-01-01T00:00Z/</dcterms:valid>"
    data = channel(f"<title>A</title><description>a<br>b</description>{valid}", "<title>B</title>")
    for damaged in (data, data.replace(b"xmlns:dcterms", b"xmlns:other")):
        assert [story.embargo for story in read(damaged).stories] == ["2099-01-01T00:00:00Z", ""]


@pytest.mark.parametrize(
    ("updated", "status"),
    [("2026-03-01", "canceled"), ("2026-03-02", "canceled"), ("2026-03-03", "")],
)
def test_a_tombstone_kills_an_entry_that_is_no_newer(updated, status):
    tombstone = '<at:deleted-entry ref="a:1" when="2026-03-02T00:00:00Z"/>'
    entry = f"<entry><id>a:1</id><title>A</title><updated>{updated}</updated></entry>"
    story = only(atom(tombstone + entry))
    assert (story.guid, story.headline, story.status) == ("a:1", "A", status)


def test_a_tombstone_alone():
    data = f'<at:deleted-entry {SPACES} ref="a:1"><at:comment>Wrong</at:comment></at:deleted-entry>'
    story = only(b'<?xml version="1.0"?>' + data.encode())
    assert (story.guid, story.status, story.notes) == ("a:1", "canceled", "Wrong")


def test_json_feed():
    first = {
        "id": 1,
        "url": "/1",
        "title": "a <b> c",
        "content_html": "<a href=more>x</a>",
        "summary": "Short",
        "image": "1.png",
        "date_published": "2026-03-01T10:00:00+01:00",
        "authors": [{"name": "Desk A"}, {"name": "Desk B"}],
        "tags": ["Ships"],
        "attachments": [{"url": "1.mp3", "mime_type": "audio/mpeg", "title": "Talk"}],
    }
    feed = {
        "version": "https://jsonfeed.org/version/1.1",
        "title": "Paper",
        "author": {"name": "P"},
    }
    items = [first, None, {"id": "2", "content_text": "One <b>\nTwo"}]
    document = read(json.dumps(feed | {"items": items}).encode("utf-8-sig"), url="http://a.test/f")
    one, two = document.stories
    assert (one.guid, one.link, one.headline) == ("1", "http://a.test/1", "a <b> c")
    assert one.body == '<p><a href="http://a.test/more">x</a></p>'
    assert (one.byline, one.abstract, one.categories) == ("Desk A, Desk B", "Short", ("Ships",))
    assert [x.url for x in one.attachments] == ["http://a.test/1.png", "http://a.test/1.mp3"]
    assert (one.published, one.supplier) == ("2026-03-01T09:00:00Z", "Paper")
    assert (two.headline, two.byline, document.scope) == ("One <b> Two", "P", "file")
    assert document.problems == [("file", "story 2: it is not a JSON object")]


ATOM_LINK = '<link xmlns="http://www.w3.org/2005/Atom" href="http://paper.test/{}" {}/>'
DUBLIN_CORE = '<dc:{0} xmlns:dc="http://purl.org/dc/elements/1.1/">Other</dc:{0}>'


@pytest.mark.parametrize("is_first", [True, False])
def test_an_items_own_link_and_text_win(is_first):
    others = ATOM_LINK.format("cy", 'rel="alternate" hreflang="cy"')
    others += "".join(map(DUBLIN_CORE.format, ("description", "title")))
    children = others + OWN if is_first else OWN + others
    story = only(f"<rss><channel><item>{children}</item></channel></rss>".encode())
    assert (story.headline, story.link, story.text) == ("Fares rise", "http://paper.test/1", "Real")


@pytest.mark.parametrize("own", ["", 'hreflang="en-GB"'])
def test_an_entrys_link_is_not_a_translations(own):
    links = [("cy", 'hreflang="cy"'), ("1", own), ("de", 'hreflang="de"')]
    entry = f"<entry><title>A</title>{''.join(ATOM_LINK.format(*x) for x in links)}</entry>"
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">{entry}</feed>'
    assert only(feed.encode()).link == "http://paper.test/1"
