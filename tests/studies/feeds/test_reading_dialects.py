"""The ways in which single agencies write the standards, or depart from them."""

import json

import pytest

from tests.studies.feeds.news import item, nitf, rss, wire
from tests.studies.feeds.test_reading import only, read
from tests.studies.feeds.test_reading_agencies import (
    DESK,
    UNWRAPPED,
    WRAPPED,
    g2,
    message,
    ninjs,
    page,
    photo,
    with_head,
)

RESULTS = "Results on Monday\nNorth 1 South 2\nEast 0 West 0"
MEDIA = (
    '<media media-type="Image"><media-reference source="ferry.jpg"/>'
    "<media-caption>The ferry</media-caption></media>"
)


def package(groups, meta=""):
    inside = f"<itemMeta>{meta}</itemMeta><groupSet>{groups}</groupSet>"
    return f'<packageItem guid="k">{inside}</packageItem>'


def remarks_on(data):
    return [remark.what for remark in read(data).remarks]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (WRAPPED, UNWRAPPED),
        (RESULTS, RESULTS),
        ("All were\n    saved by\n    a trawler.", "All were saved by a trawler."),
    ],
)
def test_one_paragraph_that_is_written_in_lines(written, text):
    assert only(nitf("A", f"<block><p>{written}</p></block>")).text == text
    assert only(g2(content=page(written)).encode()).text == text


def test_line_breaks_that_only_wrap_a_paragraph():
    line = "The harbour office said on Monday that all on board had"
    assert only(nitf("A", f"<p>{line} <br/>been saved.</p>")).text == f"{line} been saved."
    assert only(nitf("A", f"<p>{line}<br/>Desk</p>")).text == f"{line}\nDesk"


@pytest.mark.parametrize("empty", ["<title/>", '<script src="a.js"/>', '<iframe src="a" />'])
def test_an_empty_element_of_xhtml_swallows_no_text(empty):
    markup = f"<p>One</p>{empty}<p>Two</p>"
    assert only(ninjs(headline="A", body_xhtml=markup)).text == "One\nTwo"
    assert only(rss(item("A", markup))).text == "One\nTwo"


@pytest.mark.parametrize(
    "data",
    [
        nitf("A", "<![CDATA[<p>One</p><p>Two</p>]]>"),
        nitf("A", "<p>One</p><p>Two</p>").replace(b"body.content", b"block"),
        ninjs(headline="A", body_text="<p>One</p><p>Two</p>"),
        ninjs(headlines={"value": "A"}, bodies={"value": "One\nTwo"}),
        g2(content="<inlineData>Short</inlineData>" + page("<p>One</p><p>Two</p>")).encode(),
    ],
)
def test_a_text_in_an_unusual_place(data):
    assert only(data).text == "One\nTwo"


def test_a_part_of_an_nitf_document_as_the_body():
    block = f"<block><hl2>Why</hl2><p>Fog.</p>{MEDIA}</block>"
    body = f"<body><body.content>{block}</body.content></body>"
    for data in (
        ninjs(headline="A", body_nitf=block),
        g2(content=f'<inlineXML contenttype="application/nitf+xml">{block}</inlineXML>').encode(),
        g2(content=f"<inlineXML>{body}</inlineXML>").encode(),
    ):
        story = only(data)
        assert story.body == "<h2>Why</h2><p>Fog.</p>"
        assert story.attachments == (("ferry.jpg", "image/*", "The ferry", ""),)


@pytest.mark.parametrize(
    ("head", "byline"),
    [
        ("<byline><person>Desk A</person><person>Desk B</person></byline>", "Desk A, Desk B"),
        ("<byline><name.given>A</name.given><name.family>Desk</name.family></byline>", "A Desk"),
        ("<byline>By A DESK</byline><byline class='normalized_byline'>D</byline>", "By A DESK"),
    ],
)
def test_the_byline_of_nitf(head, byline):
    assert only(with_head(nitf("A"), head)).byline == byline


def test_ansa_has_its_subheading_in_the_byline():
    data = with_head(nitf("A"), "<byline>In fog</byline><distributor>ANSA</distributor>")
    assert only(data).byline == "In fog"
    story = only(data.replace(b"<head>", b'<head><meta name="writer"/>'))
    assert (story.byline, story.body) == ("", "<h2>In fog</h2><p>Text.</p>")


def test_nitf_facts_outside_their_usual_attributes():
    docdata = (
        '<date.expire>2026-04-01</date.expire><ed-msg>Check.</ed-msg><correction info="New name."/>'
        '<pubdata date.publication="20260301T100000Z"/>'
    )
    story = only(nitf("A", docdata=f'<doc-id id-string="7"/>{docdata}'))
    assert (story.published, story.expires) == ("2026-03-01T10:00:00Z", "2026-04-01T00:00:00Z")
    assert story.notes == "Check. New name."
    assert only(nitf("A", docdata=docdata)).published == ""


def test_ranked_headlines_and_a_header_with_a_notice_of_embargo():
    about = (
        '<headline rank="3">Ships</headline><headline rank="1">Ferry sinks</headline>'
        '<creator><name>n.desk</name></creator><contributor qcode="user:n.desk"/>'
    )
    header = '<header><b class="embargoed">Not before noon</b><h1>Ferry sinks</h1></header>'
    meta = "<memberOf><name>Europe</name></memberOf>"
    story = only(g2(meta=meta, about=about, content=page(f"{header}<p>Up.</p>")).encode())
    assert (story.headline, story.text, story.byline) == ("Ferry sinks", "Up.", "")
    assert story.categories == ("Europe",)


def test_a_caption_in_the_page_stays_with_its_picture():
    picture = '<div class="g2item g2picture"><img src="s.jpg"/><p>The ferry</p></div>'
    text = g2(meta='<link residref="p"/>', content=page(f"<p>Up.</p>{picture}"))
    story = only(message(text, photo("p")))
    assert (story.text, story.attachments) == ("Up.", DESK["attachments"])


def test_groups_that_refer_to_each_other_and_a_picture_that_is_only_a_reference():
    groups = (
        '<group id="top"><groupRef idref="1"/><groupRef idref="2"/></group>'
        '<group id="1"><itemRef residref="a"/></group>'
        '<group id="2"><itemRef residref="b"/><groupRef idref="3"/><groupRef idref="2"/></group>'
        '<group id="3"><itemRef href="ferry.jpg" contenttype="image/jpeg"/></group>'
    )
    document = read(message(package(groups, "<expires>2026-04-01</expires>"), g2("a"), g2("b")))
    assert [len(story.attachments) for story in document.stories] == [0, 1]
    assert {story.expires for story in document.stories} == {"2026-04-01T00:00:00Z"}
    assert (document.problems, document.remarks) == ([], [])


def test_a_picture_has_its_own_expiry_and_terms():
    text = g2(meta='<link residref="p"/>')
    expired = message(text, photo("p", "<expires>2020-01-01T00:00:00Z</expires>"))
    assert only(expired).attachments == ()
    assert remarks_on(expired) == ["item a: its picture p has expired, and is left out"]
    killed = '<link href="a.jpg" contenttype="image/jpeg"><pubStatus qcode="s:canceled"/></link>'
    assert only(g2(meta=killed).encode()).attachments == ()
    picture = {"type": "picture", "uri": "http://a.test/1.jpg", "usageterms": "No sales."}
    story = only(ninjs(headline="A", usageterms="Not for radio.", associations=[picture]))
    assert story.attachments[0].url == "http://a.test/1.jpg"
    assert story.usage_terms == "Not for radio. Picture: No sales."


def test_the_kill_of_a_package():
    parts = [{"uri": "a:1", "version": "9"}, {"uri": "a:2", "pubstatus": "usable"}]
    composite = ninjs(type="composite", pubstatus="canceled", associations=parts)
    told = [(story.guid, story.status, story.serial) for story in read(composite).stories]
    assert told == [("urn:wire:7", "canceled", 0), ("a:1", "canceled", 0)]
    assert remarks_on(composite) == ["it is killed, but its association a:2 is not"]
    killed = package('<group><itemRef residref="a"/></group>', '<pubStatus qcode="s:canceled"/>')
    assert remarks_on(message(killed, g2("a"))) == ["item a: its package is killed, but it is not"]


def test_the_json_of_dpa():
    picture = {"type": "image", "caption": "The ferry", "creditline": "Harbour Office"}
    entry = {
        "format": "digitalwires@0.9",
        "type": "composite",
        "urn": "urn:wire:7",
        "version_created": "2026-03-01T08:00:00Z",
        "embargoed": "2026-03-01T10:00:00+01:00",
        "headline": "Ferry sinks",
        "teaser": "No one is hurt.",
        "article_html": "<section><p>All were saved.</p></section>",
        "infobox_html": None,
        "ednotes": [{"ednote": "Adds the rescue."}, {"ednote": "555", "is_publishable": False}],
        "associations": [picture | {"renditions": [{"url": "ferry.jpg"}]}],
    }
    story = only(json.dumps(entry).encode())
    for name in ("guid", "headline", "body", "abstract", "embargo", "notes", "attachments"):
        assert getattr(story, name) == DESK[name]
    assert story.updated == "2026-03-01T08:00:00Z"


@pytest.mark.parametrize(
    ("between", "at_the_end", "is_the_first_held"),
    [
        ("?\n", "", False),
        ("\n?\n", "", False),
        (".id 2\n?\n\n", "", False),
        ("?\n\n.id 2\n", "", True),
        ("?\n", ".category z\n", True),
    ],
)
def test_an_embargo_between_two_wire_stories(between, at_the_end, is_the_first_held):
    between = between.replace("?", ".embargo 2099-01-01T00:00Z")
    document = read(wire("A", "x") + between.encode() + wire("B", "y") + at_the_end.encode())
    assert [bool(story.embargo) for story in document.stories] == [is_the_first_held, True]
    assert bool(document.remarks) == is_the_first_held


def test_a_kill_between_two_wire_stories_kills_neither():
    document = read(wire("A", "x", id=1) + b".kill\n\n" + wire("B", "y", id=2))
    assert (document.stories, len(document.problems)) == ([], 2)


def test_wire_stories_that_are_followed_by_their_ids():
    data = wire("A", "x") + b".id 1\n.embargo 2099-01-01T00:00Z\n" + wire("B", "y") + b".id 2\n"
    assert [(x.guid, bool(x.embargo)) for x in read(data).stories] == [("1", True), ("2", False)]


def test_words_of_a_wire_file_that_are_left_out_are_remarked_on():
    assert remarks_on(wire("A", "x", ".byline By the night desk", ".rank 1")) == []
    for data in (wire("A", ".NET shares fell on Monday"), wire("A", "x") + b"It sank at noon."):
        [remark] = remarks_on(data)
        assert "is not part of its text" in remark
