"""What a user of parsel types gives what parsel gives."""

import random

import pytest
from parsel import Selector

from tests.markup.pages import random_html, random_set
from webstudy.algebra import Page

HTML = (
    "<html><head><title>T &amp; t</title><script>if (a < b) c()</script></head><body>"
    '<h1 class="x  y">Tea &lt; <b>jam</b>!</h1><p>a<!--c-->a<br>b</p>'
    '<ul id="u"><li><a href="/a?b&amp;c" title="">A</a></li><li>or <a href="/b">B</a></li></ul>'
    "<ul><li><a>none</a></li></ul></body></html>"
)


@pytest.mark.parametrize(
    "search",
    [
        lambda x: x.css("li"),
        lambda x: x.css("nothing"),
        lambda x: x.css("a::attr(href)"),
        lambda x: x.css("a::attr(title)"),
        lambda x: x.css("h1::attr(class)"),
        lambda x: x.css("h1::text"),
        lambda x: x.css("h1 ::text"),
        lambda x: x.css("::text"),
        lambda x: x.css("script::text"),
        lambda x: x.css("title::text, h1, a::attr(href)"),
        lambda x: x.css("li:contains('or') a::text"),
        lambda x: x.xpath("//a/@href"),
        lambda x: x.xpath("//p/text()"),
        lambda x: x.xpath("//p/text()[2]"),
        lambda x: x.xpath("//h1/node()"),
        lambda x: x.xpath(".//body/h1"),
        lambda x: x.xpath("/html/.."),
        lambda x: x.css("ul").css("li"),
        lambda x: x.css("ul").xpath("./li[1]"),
        lambda x: x.css("ul").xpath(".//a/@href"),
        lambda x: x.css("a").xpath("@href"),
        lambda x: x.css("a").css("a::attr(href)"),
        lambda x: x.css("li").css("::text"),
        lambda x: x.css("li").css("ul a::text"),
        lambda x: x.css("li")[1].xpath("text()"),
        lambda x: x.css("nothing").css("a::text"),
    ],
)
def test_the_same_as_parsel(search):
    def reading(found):
        each = [(x.get(), x.getall(), bool(x), str(x)) for x in found]
        return found.get(), found.get("no"), found.getall(), bool(found), each

    assert reading(search(Page(HTML))) == reading(search(Selector(HTML)))


@pytest.mark.parametrize("query", ["a", "h1", "nothing"])
def test_the_attributes_of_a_set_are_those_of_its_first_piece(query):
    assert Page(HTML).css(query).attrib == Selector(HTML).css(query).attrib


@pytest.mark.parametrize("query", ["//text()", "//b/text()[1]", "//*/text()[last()]", "//u/@id"])
def test_text_is_whole_after_edits(query):
    for seed in range(60):
        dice = random.Random(seed)
        page = Page(random_html(dice).replace("<script>a</script>", ""))
        pieces = list(random_set(dice, page).inside(page.elem("body")))
        for piece in dice.choices(pieces, k=4) if pieces else ():
            dice.choice([piece.wrap, piece.replace, piece.insert_after])("u")
            page.xpath(query)
            for wrapper in page.elem("u"):
                wrapper.attrib["id"] = str(dice.random())
            theirs = Selector(page.markup.replace("<br>", "<br/>"), type="xml")
            assert page.xpath(query).getall() == theirs.xpath(query).getall(), seed


def test_a_copy_of_the_tree_follows_edits_of_attributes_and_templates():
    page = Page("<template><p>abc</p></template>")
    page.pat("b")[0].replace("x")
    assert page.css("p").css("::text").getall() == ["axc"]
    page.elem("p")[0].attrib["id"] = "1"
    assert page.css("#\\31::text").getall() == ["axc"]


def test_xml():
    source = '<r xmlns:d="urn:d" id="1"><Item>a<![CDATA[<b>]]>c</Item><d:x>y</d:x></r>'
    ours, theirs = Page(source, xml=True), Selector(source, type="xml")
    assert ours.css("Item::text").getall() == theirs.css("Item::text").getall() == ["a<b>c"]
    for query in ("//Item/text()", "//n:x/text()", "/r/@*"):
        found = [each.xpath(query, namespaces={"n": "urn:d"}).getall() for each in (ours, theirs)]
        assert found[0] == found[1] != []
    feed = Page('<feed xmlns="urn:a"><title>t</title></feed>', xml=True)
    assert feed.css("title").xpath("text()").getall() == ["t"]


def test_text_and_attributes_are_pieces():
    page = Page(HTML)
    assert page.pat("Tea < j").get() == str(page.pat("Tea < j")[0]) == "Tea < j"
    assert page.pat("a < j").css("::text").getall() == ["a < ", "j"]
    (href,) = page.css("a::attr(href)").after(page.pat("or"))
    assert (href.get(), href.parent) == ("/b", page.elem("a")[1])
    page.css("h1::text")[0].replace("Toast, ")
    assert page.css("h1").get() == '<h1 class="x  y">Toast, <b>jam</b>!</h1>'


def test_a_relative_path_on_a_page_starts_above_the_root_element():
    assert Page("<p>a").xpath("html/body/p").getall() == ["<p>a</p>"]
