"""What agencies send: NITF, NewsML-G2, ninjs and wire files, with their kills and their rights."""

import json
from dataclasses import asdict

import pytest

from tests.studies.feeds.news import nitf, wire
from tests.studies.feeds.test_reading import only, read

DESK = {
    "headline": "Ferry sinks",
    "body": "<p>All were saved.</p>",
    "guid": "urn:wire:7",
    "byline": "Night Desk",
    "supplier": "Wire",
    "embargo": "2026-03-01T09:00:00Z",
    "expires": "2026-04-01T00:00:00Z",
    "serial": 3,
    "abstract": "No one is hurt.",
    "copyright": "© 2026 Wire",
    "usage_terms": "Not for radio.",
    "notes": "Adds the rescue.",
    "urgency": 2,
    "attachments": (("ferry.jpg", "image/*", "The ferry", "Harbour Office"),),
}


def g2(guid="a", meta="", about="<headline>Ferry sinks</headline>", content=None, kind="text"):
    content = page("<p>All were saved.</p>") if content is None else content
    return (
        f'<newsItem xmlns="http://iptc.org/std/nar/2006-10-01/" guid="{guid}" version="3"'
        f' xml:lang="en"><itemMeta><itemClass qcode="ninat:{kind}"/>{meta}</itemMeta>'
        f"<contentMeta>{about}</contentMeta><contentSet>{content}</contentSet></newsItem>"
    )


def page(body, kind="application/xhtml+xml"):
    html = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title>T</title></head>'
    return f'<inlineXML contenttype="{kind}">{html}<body>{body}</body></html></inlineXML>'


def photo(guid, meta=""):
    about = '<by>Harbour Office</by><description role="drol:caption">The ferry</description>'
    sizes = (
        '<remoteContent href="s.jpg" rendition="rnd:thumbnail"/><remoteContent href="ferry.jpg"/>'
    )
    return g2(guid, meta, about, sizes, "picture")


def message(*items):
    return f"<newsMessage><header/><itemSet>{''.join(items)}</itemSet></newsMessage>".encode()


def ninjs(**item):
    return json.dumps({"uri": "urn:wire:7", "type": "text"} | item).encode()


def with_head(data, head):
    return data.replace(b"</body.head>", f"{head}</body.head>".encode())


IN_EVERY_FORMAT = {
    "nitf": with_head(
        nitf(
            "Ferry sinks",
            '<p>All were saved.</p><media media-type="image"><media-reference source="ferry.jpg"/>'
            "<media-caption>The ferry</media-caption>"
            "<media-producer>Harbour Office</media-producer></media>",
            '<doc-id id-string="urn:wire:7"/><urgency ed-urg="2"/><du-key version="3"/>'
            '<date.release norm="20260301T100000+0100"/><date.expire norm="20260401T000000Z"/>'
            '<ed-msg info="Adds the rescue."/><doc.copyright year="2026" holder="Wire"/>'
            '<doc.rights limitations="Not for radio."/>',
        ),
        "<byline>Night Desk</byline><abstract><p>No one</p><p>is hurt.</p></abstract>",
    ),
    "newsml": message(
        g2(
            "urn:wire:7",
            '<provider qcode="nprov:Wire"/><embargoed>2026-03-01T10:00:00+01:00</embargoed>'
            "<expires>2026-04-01T00:00:00Z</expires><edNote>Adds the rescue.</edNote>"
            '<edNote pubconstraint="x:nonpublic">Call 555</edNote><link residref="p"/>',
            '<headline xml:lang="de">Fähre sinkt</headline><headline>Ferry sinks</headline>'
            '<urgency>2</urgency><creator qcode="user:nd"><name>nd</name></creator>'
            "<creator><name>Night Desk</name></creator>"
            '<description role="drol:summary">No one is hurt.</description>',
        ).replace(
            "<itemMeta>",
            "<rightsInfo><copyrightNotice>© 2026 Wire</copyrightNotice>"
            "<usageTerms>Not for radio.</usageTerms></rightsInfo><itemMeta>",
        ),
        photo("p"),
    ),
    "ninjs 1": ninjs(
        headline="Ferry sinks",
        body_text="All were saved.",
        byline="Night Desk",
        source="Wire",
        embargoed="2026-03-01T10:00:00+0100",
        expires="2026-04-01T00:00:00Z",
        version="3",
        description_html="<p>No one is hurt.</p>",
        copyrightnotice="© 2026 Wire",
        usageterms=["Not for radio."],
        ednote="Adds the rescue.",
        urgency="2",
        associations={
            "gone": None,
            "main": {
                "type": "picture",
                "description_text": "The ferry",
                "byline": "Harbour Office",
                "renditions": {"thumbnail": {"href": "s.jpg"}, "original": {"href": "ferry.jpg"}},
            },
        },
    ),
    "ninjs 3": ninjs(
        headlines=[{"role": "short", "value": "Sunk"}, {"role": "main", "value": "Ferry sinks"}],
        bodies=[{"contentType": "text/html", "value": "<h1>Ferry sinks</h1><p>All were saved."}],
        by="Night Desk",
        copyrightHolder="Wire",
        embargoedUntil="2026-03-01T10:00:00+01:00",
        expires="2026-04-01T00:00:00Z",
        version="3",
        descriptions=[{"value": "No one is hurt."}],
        copyrightNotice="© 2026 Wire",
        usageTerms="Not for radio.",
        edNote="Adds the rescue.",
        urgency=2,
        associations=[
            {
                "type": "picture",
                "descriptions": [{"value": "The ferry"}],
                "by": "Harbour Office",
                "renditions": [{"href": "s.jpg", "width": 9}, {"href": "ferry.jpg", "width": 90}],
            },
            {"type": "picture", "pubStatus": "canceled", "renditions": [{"href": "wrong.jpg"}]},
        ],
    ),
    "wire": wire(
        "Ferry sinks",
        "All were saved.",
        id="urn:wire:7",
        byline="Night Desk",
        source="Wire",
        embargo="until 1 Mar 2026 10:00 CET",
        expires="2026-04-01",
        version=3,
        abstract="No one is hurt.",
        copyright="© 2026 Wire",
        usage="Not for radio.",
        note="Adds the rescue.",
        urgency=2,
        picture="ferry.jpg",
        caption="The ferry",
        credit="Harbour Office",
    ),
}


@pytest.mark.parametrize("name", IN_EVERY_FORMAT)
def test_what_a_desk_relies_on(name):
    story = asdict(only(IN_EVERY_FORMAT[name]))
    assert {key: story[key] for key in DESK} == DESK


@pytest.mark.parametrize("status", ["canceled", "withheld"])
@pytest.mark.parametrize(
    ("name", "kill"),
    [
        ("nitf", '<docdata management-status="?"><doc-id id-string="urn:wire:7"/></docdata>'),
        ("nitf", '<docdata management-doc-idref="urn:wire:7" management-idref-status="?"/>'),
        ("newsml", g2("urn:wire:7", '<pubStatus qcode="stat:?"/><embargoed/>', "", "", "picture")),
        ("newsml", g2("urn:wire:7", '<pubStatus uri="http://cv.test/pubstatus/?"/>', "", "")),
        ("ninjs 3", '{"uri": "urn:wire:7", "pubStatus": "?"}'),
        ("ninjs 1", '{"uri": "urn:wire:7", "pubstatus": "?", "type": "picture", "embargoed": "x"}'),
        ("wire", ".id urn:wire:7\n.status ?\n"),
    ],
)
def test_a_bare_kill_has_the_id_and_the_scope_of_its_story(name, kill, status):
    kill = f"<nitf><head>{kill}</head></nitf>" if name == "nitf" else kill
    document = read(kill.replace("?", status).encode())
    assert [(x.guid, x.status, x.embargo) for x in document.stories] == [("urn:wire:7", status, "")]
    assert (document.scope, document.problems) == (read(IN_EVERY_FORMAT[name]).scope, [])


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b".kill 7\n", [("7", "canceled")]),
        (wire("A", "x", id=7, kill=""), [("7", "canceled")]),
        (wire("A", "x", id=7, kill="wrong man"), [("7", "canceled")]),
        (wire("A", "x", id=8, kill=7), [("7", "canceled"), ("8", "")]),
        (wire("A", "x", id=7, kill="no", embargo="none"), [("7", "")]),
        (
            nitf("A", docdata='<doc-id id-string="8"/>').replace(
                b"<docdata", b'<docdata management-doc-idref="7" management-idref-status="canceled"'
            ),
            [("7", "canceled"), ("8", "")],
        ),
    ],
)
def test_which_story_a_kill_names(data, told):
    document = read(data)
    assert ([(x.guid, x.status) for x in document.stories], document.problems) == (told, [])


def test_a_kill_that_names_no_story_is_a_problem():
    assert "does not say which story" in read(b".kill\n").problems[0].what


@pytest.mark.parametrize(
    ("head", "body", "text"),
    [
        ("<dateline><story.date>20260301T1000</story.date></dateline>", "<p>Up.</p>", "Up."),
        ("<dateline>Oslo, <chron>1 May</chron></dateline>", "<p>Up.</p>", "Oslo, 1 May\nUp."),
        ("<dateline>Oslo, <story.date>20260301T1000</story.date></dateline>", "Up.", "Oslo\nUp."),
        ("<dateline>1 Mar 2026 10:00 GMT</dateline>", "<p>Up.</p>", "Up."),
        ("<dateline>Oslo Mar 1 W</dateline>", "OSLO, Mar 1 W - Up.", "OSLO, Mar 1 W - Up."),
        ("<dateline>Oslo:</dateline>", "<p>Oslo: Up.</p>", "Oslo: Up."),
        ("", "<hl2>Ships</hl2><hl1>Ferry sinks</hl1><p>Up.</p>", "Ships\nUp."),
        ("<dateline>2026-03-01 10:00 GMT</dateline>", "<p>Up.</p>", "Up."),
        ("<dateline>Oslo, Norway</dateline>", "<p>OSLO (W) — Up.</p>", "OSLO (W) — Up."),
        ("<dateline>OSLO</dateline>", "<p>(W) - Oslo, 1 May - Up.</p>", "(W) - Oslo, 1 May - Up."),
        ("<dateline>Oslo</dateline>", "<p>Oslo has voted.</p>", "Oslo\nOslo has voted."),
        ("<hedline><hl2>FERRY SINKS</hl2><hl2>In fog</hl2></hedline>", "<p>Up.</p>", "In fog\nUp."),
        ("", "<block><hl2>Ferry sinks</hl2></block><p>Up.</p>", "Up."),
        ("", "<p>Ferry sinks</p>", "Ferry sinks"),
        ("", "<img source='a.jpg'/><p>Up.</p><note type='npa'><p>Check</p></note>", "Up."),
    ],
)
def test_nitf_metadata_is_not_the_text(head, body, text):
    assert only(with_head(nitf("Ferry sinks", body), head)).text == text


WRAPPED = (
    "The harbour office said on Monday that all on board had\nbeen saved.\n   It thanked them."
)
UNWRAPPED = "The harbour office said on Monday that all on board had been saved.\nIt thanked them."


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (
            page(
                '<header><ul class="slugline"><li>Ships</li></ul><time>1.3.2026</time>'
                "<h1>Ferry sinks</h1><p>Lead</p></header>"
                '<p><span class="dateline">OSLO</span>Up.</p>'
            ),
            "Lead\nOSLO Up.",
        ),
        (page("<p>It&amp;#39;s <Firm>up</Firm>.</p><p/>", "xhtml/xml"), "It's up."),
        (page(f"<p>{WRAPPED}</p>"), UNWRAPPED),
        (page("Bare &lt;b&gt; text"), "Bare <b> text"),
        (
            f'<inlineData contenttype="text/plain"><![CDATA[<p>{WRAPPED}</p>]]></inlineData>',
            UNWRAPPED,
        ),
        ("<inlineData>One.\nTwo.</inlineData>", "One.\nTwo."),
        ('<inlineData contenttype="text/html" encoding="enc:base64">PHA+VXA=</inlineData>', "Up"),
        (f"<inlineXML>{nitf('Other', '<p>Up.</p>').decode()}</inlineXML>", "Up."),
        (
            '<inlineXML contenttype="application/ttnitf+xml"><BODY><TEXT>'
            "<RUBRIK>Ferry sinks</RUBRIK><DAT><ORT>Sea</ORT></DAT><P>Up.</P><CITAT>Yes</CITAT>"
            "<BYLINE>Night Desk</BYLINE><BILD><BILDFIL>http://a.test/1</BILDFIL>"
            "<BILDTEXT><P>Cap</P></BILDTEXT></BILD></TEXT></BODY></inlineXML>",
            "Up.\nYes\nNight Desk",
        ),
    ],
)
def test_the_content_of_a_newsml_item(content, text):
    story = only(g2(content=content).encode())
    assert (story.headline, story.text) == ("Ferry sinks", text)


def test_a_package_gives_its_pictures_and_its_embargo_to_its_text():
    references = "".join(f'<group><itemRef residref="{name}"/></group>' for name in "apqz")
    package = (
        '<packageItem guid="k"><itemMeta><embargoed>2099-01-01T00:00:00Z</embargoed></itemMeta>'
        f"<groupSet>{references}</groupSet></packageItem>"
    )
    early = photo("q", "<embargoed>2099-01-01T00:00:00Z</embargoed>").replace("ferry.", "early.")
    document = read(message(package, g2("a"), photo("p"), early))
    [story] = document.stories
    assert (story.attachments, story.embargo) == (DESK["attachments"], "2099-01-01T00:00:00Z")
    assert document.problems == []
    assert [remark.what for remark in document.remarks] == [
        "item k: it is a package, and the file lacks 1 of its items",
        "item a: its picture q is not released, and is left out",
    ]


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (photo("b"), "item b: it is a picture item, not a text story"),
        ('<planningItem guid="b"/>', "item b: it is a planning item"),
        ('<conceptItem guid="b"/>', "item b: it is a concept item"),
        (g2("b", about="", content=""), "item b: it has neither a headline nor a text"),
        (g2("b", content='<remoteContent href="b.txt"/>'), "not in the file, but at b.txt"),
        (g2("b", content='<inlineXML contenttype="x/score"><s>1</s></inlineXML>'), "is x/score"),
        (g2("b", about="<headline>Open"), "item 2: it is not well-formed XML"),
        (g2("b")[:-30], "item 2: it is not well-formed XML"),
    ],
)
def test_one_bad_item_of_a_message_costs_only_itself(bad, why):
    stories, [problem] = read(message(g2("a"), bad, g2("c")))[2:4]
    assert [story.guid for story in stories] == ["a", "c"]
    assert why in problem.what


def test_newsml_fetches_no_entity(web):
    base = web.serve({"*": "SECRET"})
    doctype = f'<!DOCTYPE newsMessage SYSTEM "{base}/d" [<!ENTITY x SYSTEM "{base}/x">]>'
    document = read(doctype.encode() + message(g2(about="<headline>&x;</headline>"), g2("b")))
    assert ([story.guid for story in document.stories], web.hits) == (["b"], [])
    assert "outside entities are never read" in document.problems[0].what


def test_ninjs_in_an_envelope_with_bad_items():
    good = {"uri": "a:1?token=5", "altids": {"itemid": "1"}, "headline": "A", "body_html": "x"}
    elsewhere = {"uri": "a:2", "headline": "B", "renditions": {"nitf": {"href": "http://a.test/2"}}}
    items = [{"item": good}, 5, {"uri": "a:3", "type": "event"}, elsewhere]
    document = read(json.dumps({"data": {"items": items}}).encode("utf-16"))
    assert [(story.guid, story.text) for story in document.stories] == [("1", "x")]
    assert [problem.what for problem in document.problems] == [
        "item 2: it is not a ninjs item",
        "item 3: it is an event item, not a text story",
        "item 4: its text is not in the file, but at http://a.test/2",
    ]


def test_the_texts_of_a_composite_ninjs_item():
    text = {"uri": "a:1", "type": "text", "headline": "A", "body_text": "x"}
    picture = {"type": "picture", "renditions": {"main": {"href": "http://a.test/1.jpg"}}}
    parts = {"main": text, "side": picture}
    story = only(ninjs(type="composite", embargoed="2099-01-01T00:00Z", associations=parts))
    assert (story.guid, story.embargo) == ("a:1", "2099-01-01T00:00:00Z")
    assert story.attachments[0].url == "http://a.test/1.jpg"


def test_the_best_of_several_ninjs_bodies():
    figure = '<figure><img src="http://a.test/1"><i class="credit">Desk</i><figcaption>Cap</figure>'
    bodies = [
        {"role": "teaser", "contentType": "text/html", "value": "<p>Look</p>"},
        {"contentType": "text/plain", "value": "All were saved"},
        {"contentType": "text/html", "value": f"<p>All <b>were</b> saved</p>{figure}"},
        {"contentType": "application/xml", "value": "<own>All were saved</own>"},
    ]
    document = read(ninjs(bodies=bodies))
    [story] = document.stories
    assert story.body == "<p>All <strong>were</strong> saved</p>"
    assert story.attachments == (("http://a.test/1", "image/*", "Cap", "Desk"),)
    assert document.remarks[0].what == "its other body, teaser, is left out"
    embedded = [{"contentType": "text/vnd.IPTC.NITF", "value": nitf("A", "<p>Up.</p>").decode()}]
    assert only(ninjs(bodies=embedded)).text == "Up."


def test_a_status_that_is_not_usable_holds_a_story():
    [story], [problem] = read(ninjs(headline="A", pubstatus="draft"))[2:4]
    assert (story.embargo, problem.what) == ("never", "its status is draft, so it is held back")


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (
            b"\x16\x16\x01a0412\x1fxx---\r\nr i\x13\x11 BC-Ferry 03-01 0100\r\n\x02Up",
            "it is ANPA 1312,",
        ),
        (b"a0412-----\nr i BC-Ferry   03-01 0100\n^Ferry sinks<", "it is ANPA 1312,"),
        (b"\x01abc0412 3 i 93  wire 0007\r\nFerry\r\n\x02Up\x03", "it is IPTC 7901,"),
        (b'<?xml version="1.0"?><NewsML><NewsItem><nitf/></NewsItem></NewsML>', "it is NewsML 1,"),
        (b"ZCZC0412\nFerry sinks\nNNNN", "it is a teletype format"),
        (ninjs(headline="A", article_html="<p>Up.</p>"), "its text is in article_html"),
        (ninjs(headline="A", bodies=["Up."]), "its text is in bodies"),
        (b"<Bulletin/>", "it is XML whose root is <Bulletin>"),
        (b'{"name": "x", "type": "object"}', "it is JSON of another kind"),
        (ninjs(headline="A")[:-3], "it is not well-formed JSON"),
        (ninjs(type="picture", headline="A", body_text="x"), "it is a picture item"),
        (b'<packageItem><itemRef residref="a"/></packageItem>', "it is a package that only refers"),
    ],
)
def test_what_is_not_read_is_named(data, why):
    stories, [problem] = read(data)[2:4]
    assert (stories, why in problem.what) == ([], True)


def test_the_examples_of_the_standards(shared):
    folder = shared / "data/feeds"
    for path in (folder / "ninjs/examples").iterdir():
        story = only(path.read_bytes())
        assert (story.headline[:10], story.body.count("<p>")) == ("Captain of", 4)
        assert len(story.attachments) == (2 if "multimedia" in path.name else 0)
    listings = {int(x.name.split("_")[1]): x.read_bytes() for x in (folder / "newsml-g2").iterdir()}
    assert only(listings[1]).embargo == "2018-10-23T12:00:00Z"
    assert [only(listings[n]).body.count("<p>") for n in (2, 22, 25)] == [2, 6, 1]
    assert [read(listings[n]).stories for n in (3, 6, 24)] == [[], [], []]
    assert only((folder / "json/jsonfeed_spec_1.json").read_bytes()).published[:10] == "2017-05-17"
