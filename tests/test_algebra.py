"""The algebra as users meet it."""

import doctest
import json
import re
import subprocess
import sys
import tarfile

import pytest
import turbohtml
from scrapy.http import HtmlResponse, XmlResponse

from tests.madeup import processes, replies
from tests.madeup.forking import Fork
from webstudy import algebra
from webstudy.algebra import Markup, Page
from webstudy.markup import operators, searchable

FEED = (
    '<?xml version="1.0" encoding="ISO-8859-1"?><feed xmlns:d="urn:d"><Item id="1">é<d:x/></Item>'
    "<item><![CDATA[a<b]]></item><script>text</script></feed>"
)


@pytest.mark.parametrize("module", [algebra, operators, searchable])
def test_the_examples_in_the_docstrings(module):
    failed, attempted = doctest.testmod(module, extraglobs={"Page": Page})
    assert (failed, attempted > 0) == (0, True)


def test_the_articles_listing_two_gives_listing_three(shared):
    article = (shared / "sources" / "webl-article-1999.txt").read_text()
    page = Page(re.search("<html>.*</html>", article)[0])
    links, words = page.elem("a"), page.pat("(W|w)eb")
    printed = [
        *(link.link for link in links if link.link),
        f"name = {links[0].attrib['name']}",
        *(word.markup for word in words),
        f"= {len(words)} times.",
        *(f"{item.parts[0].text} -- {item.parts[2].text}" for item in page.seq("b # i")),
    ]
    listing_three = re.search("^http://.* times\\. .*$", article, re.MULTILINE)[0]
    assert "".join("".join(printed).split()) == "".join(listing_three.split())


def wrapping_keeps_the_text(page, name):
    before = Page(page.markup).text
    for word in page.pat(r"\b\w++\s+the\s+\w+")[:20]:
        assert word.text == word.group()
        word.wrap("mark")
    assert Page(page.markup).text == before, name


def test_every_real_page(shared):
    count = 0
    for archive in (shared / "data" / "tables").glob("*.tar.xz"):
        with tarfile.open(archive) as files:
            for member in (x for x in files if x.isfile() and "/pages/" in x.name):
                source = files.extractfile(member).read()
                page, count = Page(source), count + 1
                assert len(page.elem("table")) == len(page.css("table"))
                if count % 3 == 0:
                    wrapping_keeps_the_text(page, member.name)
    assert count > 1200


def test_deep_and_large_pages():
    deep = "<div>" * 20_000 + "w😀rd" + "</div>" * 20_000
    for page in (Page(deep), Page(deep, xml=True)):
        divs, (word,) = page.elem("div"), page.pat("😀r")
        assert len(divs) == len(divs.intersect(divs)) == 20_000
        assert list(divs.directly_contain(word)) == [word.parent]
        word.wrap("b")
        assert "w<b>😀r</b>d" in page.markup
    large = Page(f"<p>{'Some words. ' * 20}<a href=x>link</a>" * 10_000)
    assert len(large.elem("a").directly_after(large.pat("words"))) == 10_000


def test_xml_keeps_case_prefixes_and_its_encoding():
    page = Page(FEED.encode("latin-1"))
    assert [item.text for item in page.elem("Item") | page.elem("script")] == ["é", "text"]
    assert page.elem("d:x") == page.xpath("//n:x", namespaces={"n": "urn:d"})
    page.pat("<")[0].wrap("Mark", Kind="x")
    page.elem("Item")[0].content.replace(Markup("<d:Y/>"))
    assert Page(page.markup, xml=True).text == "a<btext"
    assert '<Item id="1"><d:Y/></Item>' in page.markup
    assert '<Mark Kind="x">&lt;</Mark>' in page.markup
    with pytest.raises(ValueError, match="cannot read the XML, at line 2"):
        Page("<a>\n<b></a>", xml=True)
    assert not Page(f'<?xml version="1.0"?>\n<!--{"x" * 2000}--><html><p>a<br>').is_xml
    assert Page('<?xml version="1.0"?><htmlUrl><![CDATA[<html>]]></htmlUrl>').is_xml


def test_responses_and_links():
    html = '<base href="/docs/"><a href=" a//b#c">мир</a><img src=//cdn.example/i><a href=http://[>'
    headers = {"Content-Type": "text/html; charset=koi8-r"}
    page = Page.from_response(
        HtmlResponse("https://a.example/x", body=html.encode("koi8-r"), headers=headers)
    )
    assert page.text == "мир"
    assert [piece.link for piece in page.css("a, img")] == [
        "https://a.example/docs/a//b#c",
        "https://cdn.example/i",
        "http://[",
    ]
    assert Page("<a href=a>").elem("a")[0].link == "a"
    feed = XmlResponse("http://a.example/", body=b"<A/>", headers={"Content-Type": "text/xml"})
    assert Page.from_response(feed).elem()[0].name == "A"


def test_reading_a_piece():
    page = Page("<p id=1>on <!-- -->2026<b>-12</b><br><template><i>t</i></template></p>")
    (p,), (date,) = page.elem("p"), page.pat(r"(?P<year>\d+)-(\d+)")
    assert (date.groups, date.group("year"), date.name) == (("2026", "12"), "2026", None)
    assert (date.markup, date.parent, page.elem("html")[0].parent) == ("2026<b>-12</b>", p, None)
    assert [child.name or child.text for child in p.children] == ["on 2026", "b", "br", "template"]
    assert [child.name for child in page.elem("template")[0].children] == ["i"]
    assert (date | page.pat("2026-12"))[0].groups == date.groups  # the left piece survives
    assert date in page.pat("2026-12")
    assert repr(p) == "<Piece <p> 'on 2026-12t'>"
    assert repr(page.pat(r"\d")) == "<PieceSet of 6: '2', '0', '2', …>"
    assert turbohtml.parse(page.markup).html == page.markup


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda page: page.elem("a").inside(Page("").elem()), ValueError, "different pages"),
        (lambda page: page.elem("a").after("CITE"), TypeError, "page.pat"),
        (lambda page: page.elem("a b"), ValueError, "css"),
        (lambda page: page.seq(""), ValueError, "b # i"),
        (lambda page: page.para("br, p"), ValueError, "br p"),
        (lambda page: page.css("a::text b"), ValueError, "cannot read the CSS selector"),
        (lambda page: page.xpath("count(//a)"), ValueError, "use len"),
        (lambda page: page.xpath("//comment()"), ValueError, "parsel.Selector"),
        (lambda page: page.xpath("//a/@*"), ValueError, "read .attrib"),
        (lambda page: page.css("body").xpath("//a"), ValueError, "with a dot"),
        (lambda page: page.css("a").xpath(".."), ValueError, "page.xpath"),
        (lambda page: page.css("a").xpath("self::a"), ValueError, "page.xpath"),
        (lambda page: page.css("a")[0].xpath("../text()"), ValueError, "page.xpath"),
        (lambda page: page.css("a::attr(id)")[0].delete(), TypeError, "parent.attrib"),
        (lambda page: page.css("a").re_first("l"), AttributeError, "pat"),
        (lambda page: page.css("a").extract(), AttributeError, "getall"),
        (lambda page: page.css("a").text, AttributeError, "each piece"),
        (lambda page: page.get(), AttributeError, "markup"),
        (lambda page: page.elem("a")[3], IndexError, "the set has 1"),
        (lambda page: Page(page), TypeError, "from_response"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(Page("<a href=x id=y>link</a><!---->."))


def test_it_imports_no_scrapy():
    code = "import sys, webstudy.algebra; print({'scrapy', 'twisted'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_scrapy_shell_in_one_line(web):
    url = web.serve({"/": replies.page("/a", title="Shell")})
    code = "__import__('webstudy.algebra').algebra.Page.from_response(response).elem('a')[0].link"
    run = processes.finish(Fork("scrapy", "shell", url, "-c", code))
    assert (run.stdout, run.stderr) == (f"{url}/a\n", "")


def test_the_example_spider(web, tmp_path):
    html = "<h2>One</h2><p><a href=/1>first</a><a href=/no>no</a><h2>Two</h2><a href=2>second</a>"
    url = web.serve({"/": replies.in_turn(replies.reset, html)})
    command = ("scrapy", "runspider", processes.ROOT / "examples" / "headlines.py", "-o", "-:json")
    run = processes.finish(Fork(*command, "-a", f"url={url}", cwd=tmp_path))
    assert json.loads(run.stdout) == [
        {"heading": "One", "link": f"{url}/1"},
        {"heading": "Two", "link": f"{url}/2"},
    ]
