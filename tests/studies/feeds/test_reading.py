"""Wire files, NITF, RSS and Atom become stories."""

import codecs

import pytest

from tests.studies.feeds.news import AS_READ, AWKWARD, item, nitf, put, rss, wire
from webstudy.studies.feeds.body import from_html, plain_text, translate_tags
from webstudy.studies.feeds.readers.documents import read_document
from webstudy.studies.feeds.readers.sources import list_files, read_file


def read(data, **options):
    return read_document(data, "file", "folder", **options)


def only(data, **options):
    document = read(data, **options)
    assert (len(document.stories), document.problems) == (1, [])
    return document.stories[0]


def test_a_wire_file_like_the_articles():
    story = only(
        b".story 17\r\n.begin (header)\r\n\a\a\aMonument unveiled\r\n.begin (text)\r\n.rank 1\r\n"
        b"It is in Espa\xf1a, \x93at last\x94.\r\n.5 percent came.\r\n"
        b"<<Supplier&nbsp;X>>\r\n.end (text)\r\n.category: Art, Cities\r\n.date 1997-11-09\r\n\x1a"
    )
    assert story.headline == "Monument unveiled"
    assert story.text == "It is in España, “at last”.\n.5 percent came.\n<<Supplier\xa0X>>"
    assert (story.categories, story.published) == (("Art", "Cities"), "1997-11-09T00:00:00Z")


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\r\n", b"\n"),
        lambda data: data.replace(b"\r\n", b"\r"),
        lambda data: data.replace(b"\r\n", b"  \r\n"),
        lambda data: data.replace(b"\r\n", b"\r\r\n"),
        lambda data: b"\a\a\a" + data,
        lambda data: data + b"\0\0\x1a",
        lambda data: b"\r\n" + data.strip().replace(b".begin", b".BEGIN"),
        lambda data: data.decode("latin-1").encode("utf-8-sig"),
        lambda data: data.decode("latin-1").encode("utf-16"),
    ],
)
def test_a_wire_file_as_editors_save_it(saved):
    data = wire("Año", "One.", "Two.", id=7)
    assert only(saved(data)) == only(data)


def test_wrapped_lines_and_several_stories_in_one_wire_file():
    first = wire("A", "  " + "One " * 15, "line.", "  Two", "lines.", id=1)
    document = read(first + wire("", "Lost.") + wire("B", "x", "y", "", "z", id=2))
    stories = [(story.guid, story.text) for story in document.stories]
    assert stories == [("1", "One " * 15 + "line.\nTwo lines."), ("2", "x\ny\nz")]
    assert "story 2: there is no headline" in document.problems[0].what


@pytest.mark.parametrize(
    "data",
    [
        wire(f"\a{AWKWARD}", f"\0\x08{AWKWARD}\x1f"),
        nitf(f"\a{AWKWARD}", f"<p>{AWKWARD}&#7;\uffff\ufdd0\U0001ffff</p>"),
        nitf(f"<![CDATA[{AWKWARD}]]>", f"<p><![CDATA[{AWKWARD}]]></p>"),
        rss(item(AWKWARD, AWKWARD)),
        rss(f"<item><title>\a{AWKWARD}</title><description>{AWKWARD}&#1;</description></item>"),
        rss(item(AWKWARD, f"<p>{AWKWARD}&#8;</p>")),
    ],
)
def test_the_awkward_line_reads_right_from_every_source(data):
    story = only(data)
    assert (story.headline, story.text) == (AS_READ, AS_READ)


def test_what_is_no_entity_stays():
    line = "R&D; a&copy=1 &notit; &#; &amp;amp;"
    assert only(wire(line, "x")).headline == "R&D; a&copy=1 &notit; &#; &amp;"


@pytest.mark.parametrize(
    "root",
    [
        "<nitf>",
        '<nitf xmlns="http://iptc.org/std/NITF/2006-10-18/">',
        '\n<?xml version="1.0"?><!--<rss>--><!DOCTYPE nitf SYSTEM "nitf.dtd"><nitf>',
    ],
)
def test_nitf(root):
    body = (
        "<block><hl2>Why</hl2><p>Said <person>a <em>pilot</em></person>.</p></block><p/>"
        '<media media-type="image"><media-reference source="http://a.test/1.png"/>'
        "<media-object encoding='base64'>QUJD</media-object>"
        "<media-caption>Cap</media-caption></media>"
    )
    docdata = (
        '<doc-id id-string="7"/><date.issue norm="20260301T101500+0100"/>'
        '<key-list><keyword key="Space"/></key-list>'
    )
    story = only(nitf("Up <em>we</em> go", body, docdata, root))
    assert (story.headline, story.guid, story.categories) == ("Up we go", "7", ("Space",))
    assert story.published == "2026-03-01T09:15:00Z"
    assert story.body == "<h2>Why</h2><p>Said a <em>pilot</em>.</p>"
    assert story.attachments == (("http://a.test/1.png", "image/*", "Cap", ""),)


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-16", "utf-8-sig"])
def test_xml_in_other_encodings(encoding):
    for data in (nitf("Привет"), rss(item("Привет")).partition(b"?>")[2]):
        text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>{data.decode()}'
        assert only(codecs.encode(text, encoding)).headline == "Привет"


def test_no_outside_entity_is_expanded(tmp_path, web):
    (tmp_path / "secret").write_text("SECRET")
    base = web.serve({"*": '<!ENTITY x "SECRET">'})
    for declared in (
        f'[<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]',
        f'[\n<!ENTITY x SYSTEM "{base}/x">\n]',
        f'[<!ENTITY % p SYSTEM "{base}/p"> %p;]',
        f'SYSTEM "{base}/dtd"',
    ):
        feed = rss("<item><title>A &x;</title></item>").partition(b"?>")[2]
        for root, data in (("nitf", nitf("A &x;")), ("rss", feed)):
            document = read(f"<!DOCTYPE {root} {declared}>\n".encode() + data)
            assert document.stories or document.problems
            assert "SECRET" not in repr(document)
    assert web.hits == []


def test_a_documents_own_entities_are_read_within_bounds():
    assert only(b'<!DOCTYPE nitf [<!ENTITY co "Acme">]>' + nitf("&co;")).headline == "Acme"
    laughs = "".join(f'\n<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    doctype = f'<!DOCTYPE x [<!ENTITY e0 "ha">{laughs}]>'.encode()
    for data in (nitf("&e10;"), rss("<item><title>&e10;</title></item>").partition(b"?>")[2]):
        assert len(repr(read(doctype + data))) < 2000
        assert len(repr(read(doctype.replace(b"\n", b"") + data))) < 2000


@pytest.mark.parametrize(
    ("html", "body"),
    [
        ("<script>a()</script><style>p{}</style><p onclick=a() style=x>Hi", "<p>Hi</p>"),
        ('<a href="jav&#9;ascript:a()">x</a><img src="data:a" onerror=a()>', "<p>x</p>"),
        ("<iframe src=x>y</iframe><svg><script>a</script></svg><form><u>z", "<p>z</p>"),
        (
            '<a href="../b?c&d"><b>x</b></a>',
            '<p><strong><a href="http://a.test/b?c&amp;d">x</a></strong></p>',
        ),
        (
            "a <b> b </b>\n c<br><br>d<div>e</div>f",
            "<p>a <strong>b </strong>c<br/><br/>d</p><p>e</p><p>f</p>",
        ),
        (
            "<h4>T</h4><ul><li><p>a<p>b<ol><li>c</ol><li></ul>",
            "<h2>T</h2><ul><li>a<br/>b<ol><li>c</li></ol></li></ul>",
        ),
        ("<pre>a &amp;lt;\n  <b>b</b></pre><q>c</q>", "<pre>a &amp;lt;\n  b</pre><p>“c”</p>"),
        (
            "<table><tr><td><table><tr><th colspan=2>a<td></table></table>",
            '<table><tr><th colspan="2">a</th><td></td></tr></table>',
        ),
        (
            "<p>a<img src=/p.png alt=P>b<img src=t width=1 height=1>",
            '<p>a</p><img src="http://a.test/p.png" alt="P"/><p>b</p>',
        ),
    ],
)
def test_html_is_sanitised_and_tidied(html, body):
    assert from_html(html, "http://a.test/news/1") == body


def test_a_list_keeps_its_first_number():
    body = from_html("<ul start=3><li>a<ol start=' 07'><li>b</ol></ul><ol start=x><li>c</ol>")
    assert body == '<ul><li>a<ol start="7"><li>b</li></ol></li></ul><ol><li>c</li></ol>'
    assert plain_text(body).split() == ["a", "b", "c"]
    bare = {"ul": "{}", "li": "{}"}
    assert translate_tags(body, bare | {"ol": "[{start}:{}]"}) == "a[7:b][1:c]"
    assert translate_tags(body, bare | {"ol": "{list}{}."}) == "a{list}b.{list}c."


def test_rss_links_titles_and_missing_parts():
    document = read(
        rss(
            item("A", "<a href=more>x</a>", link="/2026/a", pubDate="2 Mar 2026 10:00 +0100"),
            item("", "word " * 40, guid="17"),
            "<item><guid>3</guid></item>",
            item("B", link="javascript:a()"),
        ),
        url="http://feeds.test/rss",
    )
    first, second, third = document.stories
    assert (first.link, first.published) == ("http://feeds.test/2026/a", "2026-03-02T09:00:00Z")
    assert 'href="http://feeds.test/2026/more"' in first.body
    assert (second.headline, second.link, third.link) == ("word " * 15 + "word…", "", "")
    assert document.problems == [("file", "story 3: it has neither a headline nor a text")]


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        ("<description>Real</description><media:description>Caption</media:description>", "Real"),
        ("<description>Real</description><itunes:summary>Short</itunes:summary>", "Real"),
        ("<media:group><media:description>Only</media:description></media:group>", "Only"),
        (
            "<description>a&lt;b, says &lt;bob@a.test&gt;\n\nYes</description>",
            "a<b, says <bob@a.test>\nYes",
        ),
        ("<description><![CDATA[?a&copy=2]]></description>", "?a&copy=2"),
    ],
)
def test_the_text_of_an_item(inside, text):
    spaces = b'xmlns:media="http://search.yahoo.com/mrss/" xmlns:itunes="urn:itunes"'
    data = rss(f"<item><title>A</title>{inside}</item>").replace(b"<rss", b"<rss " + spaces)
    assert only(data).text == text


def test_one_item_that_nests_too_deep_costs_no_other():
    document = read(rss(item("A", "<blockquote>" * 500 + "</b>x"), item("B")))
    assert [story.headline for story in document.stories] == ["B"]
    assert document.problems == [("file", "story 1: its markup nests too deep")]


def test_nitf_that_would_run_together_or_go_out_too_soon():
    body = (
        "<block class='lead_paragraph'><p>Up</p></block><block class='full_text'>"
        "<p>Up <num>3<frac><numer>1</numer><denom>2</denom></frac></num></p></block>"
    )
    more = b"<byline><person>Desk</person><byttl>Wire</byttl></byline><dateline>OSLO</dateline>"
    story = only(nitf("A<br/>B", body).replace(b"</body.head>", more + b"</body.head>"))
    assert (story.headline, story.byline, story.text) == ("A B", "Desk Wire", "OSLO\nUp 3 1/2")
    [story], [problem] = read(nitf("A", docdata='<date.release norm="noon"/>'))[2:4]
    assert story.embargo == "never"
    assert problem.what == "its date.release, noon, is not a certain date, so it is held back"


def test_a_feed_that_is_cut_off_gives_its_whole_stories():
    document = read(rss(item("A"), item("B"), item("C", "Half a sentence"))[:-50])
    assert [story.headline for story in document.stories] == ["A", "B"]
    assert "cut off" in document.problems[0].what


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "it is not RSS"),
        (b"<!doctype html><html><p>Log in", "it is not RSS"),
        (b"/etc/hostname", "it is not RSS"),
        (b".begin (header)\r\nA\r\n", "there is no headline between"),
        (nitf("A")[:-9], "not well-formed XML"),
        (nitf("A" * 1001), "over 1,000 characters"),
    ],
)
def test_what_cannot_be_read_is_named(data, why):
    stories, [(where, what)] = read(data)[2:4]
    assert (stories, where) == ([], "file")
    assert why in what


def test_folders_and_the_size_limit(tmp_path):
    names = ("a.txt", "sub/b", ".c", "d.part", "e.txt~", "Thumbs.db", ".git/f", "outbox/g.zip")
    put(tmp_path, dict.fromkeys(names, wire("A", "x" * 100)))
    found = list_files(tmp_path, {tmp_path / "outbox"}, pytest.fail)
    assert sorted(found) == [tmp_path / "a.txt", tmp_path / "sub" / "b"]
    assert "over 99 bytes" in read_file(found[0], "a", ".", 99).problems[0].what


def test_real_feeds(shared):
    documents = {x.name: read(x.read_bytes()) for x in (shared / "data/feeds/rss").iterdir()}
    assert [document.problems for document in documents.values()] == [[]] * 5
    first = {name: document.stories[0] for name, document in documents.items()}
    assert "Glasfaserförderung" in first["rss_1.0_iso8859.xml"].headline
    assert "cpx.golem.de" not in first["rss_1.0_iso8859.xml"].body
    assert "(codename “bullseye”)" in first["rss_1.0_debian.xml"].text
    assert first["atom_example_6.xml"].body.count("<li>") == 5
    assert first["rss_2.0_bbc.xml"].published == "2021-02-25T10:15:00Z"
    assert first["rss_2.0_spiegel.xml"].language == "de"
