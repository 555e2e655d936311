import random
from operator import attrgetter

import pytest

from tests.markup.pages import NESTING, random_html, random_set, ranges
from webstudy.algebra import Markup, Page


def body(page):
    return page.elem("body")[0].content.markup


@pytest.mark.parametrize(
    ("html", "edit", "expected"),
    [
        ("W<b>e</b>b", lambda w: w.wrap("u"), "<u>W<b>e</b>b</u>"),
        ("<b>a We</b>b", lambda w: w.wrap("u"), "<b>a <u>We</u></b><u>b</u>"),
        ("Web", lambda w: w.wrap("a", name="n", class_='"'), '<a name="n" class="&quot;">Web</a>'),
        ("<b>a We</b>b!", lambda w: w.delete(), "<b>a </b>!"),
        ("a W<b>e</b>b!", lambda w: w.replace("<x> &"), "a &lt;x&gt; &amp;!"),
        ("Web", lambda w: w.replace(Markup("<i>open")), "<i>open</i>"),
        ("<b>We</b>b", lambda w: (w.insert_before("("), w.insert_after(")")), "<b>(We</b>b)"),
        ("<b>Web</b>", lambda w: w.insert_after(w.parent), "<b>Web<b>Web</b></b>"),
        ("<b>Web</b>", lambda w: w.parent.content.insert_after("!"), "<b>Web!</b>"),
        ("<textarea>Web</textarea>", lambda w: w.wrap("u"), "<textarea>Web</textarea>"),
        (
            "<table><tr><td>W</td><td>e</td><td>b</table>",
            lambda w: w.wrap("u"),
            "<table><tbody><tr><td><u>W</u></td><td><u>e</u></td><td><u>b</u></td></tr></tbody></table>",
        ),
        (
            "<table><tr><td>Web</table>",
            lambda w: (w.parent.insert_after("x"), w.parent.insert_before(Markup("<th>h"))),
            "<table><tbody><tr><th>h</th><td>Web</td><td>x</td></tr></tbody></table>",
        ),
    ],
)
def test_an_edit(html, edit, expected):
    page = Page(html)
    edit(page.pat("Web")[0])
    assert body(page) == expected


def test_pieces_found_earlier_stay_usable():
    page = Page("<p>the Web is wide</p><p>gone</p>")
    phrase, word, sets = page.pat("Web is")[0], page.pat("Web")[0], page.elem("p")
    word.replace("Net")
    assert (word.text, phrase.text) == ("Net", "Net is")
    word.insert_before("big ")
    (mark,) = phrase.wrap("mark")
    assert (mark.markup, mark.parent, word.parent) == ("<mark>Net is</mark>", sets[0], mark)
    inner = page.pat("on")[0]
    sets[1].delete()
    assert (inner.text, sets[1].markup, len(inner.wrap("b")), len(sets[1].elem())) == ("", "", 0, 0)
    assert list(sets.contain(word)) == [sets[0]]


def test_attributes():
    page = Page('<a class="x  y" href=a hidden>link</a>')
    (link,) = page.elem("a")
    assert link.attrib == {"class": "x  y", "href": "a", "hidden": ""}
    link.attrib["href"] = 'b"'
    del link.attrib["class"]
    assert body(page) == '<a href="b&quot;" hidden="">link</a>'
    link.attrib = {"ID": "1"}
    assert body(page) == '<a id="1">link</a>'


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda page: page.pat("a")[0].wrap("b onclick=x"), ValueError),
        (lambda page: page.pat("a")[0].wrap("script"), ValueError),
        (lambda page: page.pat("a")[0].replace(5), TypeError),
        (lambda page: page.pat("a")[0].replace("\0"), ValueError),
        (lambda page: page.pat("a")[0].attrib.update(id="1"), TypeError),
        (lambda page: page.elem("script")[0].content.replace("</script>"), ValueError),
    ],
)
def test_a_refused_edit_changes_nothing(edit, error):
    page = Page("<p>ab<script>x</script>")
    before = page.markup
    with pytest.raises(error):
        edit(page)
    assert page.markup == before


SOUP = (
    *NESTING,
    "p",
    "a",
    "li",
    "pre",
    "table",
    "tr",
    "td",
    "td",
    "select",
    "title",
    "svg",
    "template",
)


@pytest.mark.parametrize("names", [NESTING, SOUP], ids=["nested", "soup"])
def test_after_any_edits_the_markup_reads_back_as_the_expected_text(names):
    for seed in range(250):
        dice = random.Random(seed)
        page = Page(random_html(dice, names=names).replace("<script>a</script>", ""))
        if Page(page.markup).text != page.text:
            continue  # some tag soup does not survive even being written out
        pieces = [*random_set(dice, page), *page.elem()]
        for _ in range(12):
            piece = dice.choice(pieces)
            before = page.text
            ahead = page.elem("html").without(page.elem("html").without(piece)) or [piece]
            place = len(page.pat("(?s).").before(ahead[0]))
            head, own, tail = before[:place], piece.text, before[place + len(piece.text) :]
            assert head + own + tail == before
            new = dice.choice(["x<&", "y\r\nz", Markup("<i>m</i>n")])
            inserted = "mn" if isinstance(new, Markup) else new
            if new == Markup("<i>m</i>n") and piece.parent and "title" in page.markup:
                new = inserted
            edit = dice.choice(["wrap", "insert_before", "insert_after", "replace", "delete"])
            made = getattr(piece, edit)(*{"wrap": ["u"], "delete": []}.get(edit, [new]))
            pieces += [*(made or ()), *page.pat("[xm].")[:1]]
            own = {
                "wrap": own,
                "insert_before": inserted + own,
                "insert_after": own + inserted,
                "replace": inserted,
                "delete": "",
            }[edit]
            assert page.text == head + own + tail, (seed, edit)
            assert Page(page.markup).text.strip() == page.text.strip(), (seed, edit, page.markup)
        assert all(start <= end for start, end in ranges(pieces))


def test_edits_without_a_search_between_them_do_the_same():
    for seed in range(100):
        results = []
        for look in (False, True):
            dice = random.Random(seed)
            page = Page(random_html(dice))
            pieces = [*random_set(dice, page), *page.pat(".")]
            for piece in dice.choices(pieces, k=10) if pieces else ():
                edit = dice.choice([piece.wrap, piece.replace, piece.insert_after])
                edit("u")
                if look:
                    assert piece.end <= page.elem("html")[0].end
            results.append(
                (page.markup, [(x.text, len(x.elem()), len(x.pcdata())) for x in pieces])
            )
        assert results[0] == results[1]


def test_a_thousand_edits_do_not_number_the_page_again():
    page = Page("<p>" + "a word " * 1000)
    words = page.pat("word")
    for number in range(len(words)):
        (mark,) = words[number].wrap("mark", title=words[number].text)
        (inner,) = mark.pat("or")
        assert page._tree.cached_index is None
        inner.replace(mark.parent.name)
    assert page.text == "a wpd " * 1000


def test_a_replaced_element_stands_for_its_replacement():
    page = Page("<a href=old @click=x>b</a><i>c</i>")
    link, italic = page.css("a, i")
    link.attrib = {**link.attrib, "id": "1"}
    link.replace(Markup("<a href=new>x</a>"))
    italic.replace("text")
    assert (link.link, link, italic.name) == ("new", page.elem("a")[0], None)


@pytest.mark.parametrize("html", ["<pre>a\nb</pre>", "<textarea>a\nb</textarea>"])
def test_a_leading_line_break_survives(html):
    page = Page(html)
    (word,) = page.pat("a")
    word.delete()
    assert Page(page.markup).text == "\nb"
    word.replace("z")
    assert Page(page.markup).text == "z\nb"


def test_searches_and_operators_within_a_piece_do_not_number_the_page_again():
    page = Page("<p>foo <a href=x>foo</a></p>" * 3)
    for p in page.elem("p"):
        p.insert_before("!")
        p.pat("foo").not_inside(p.content.elem("a"))[0].wrap("b")
        assert page._tree.cached_index is None
    assert body(page) == '!<p><b>foo</b> <a href="x">foo</a></p>' * 3


@pytest.mark.parametrize("content", ["x", Markup("<title>x</title>")])
@pytest.mark.parametrize(
    ("html", "name", "edit", "in_head", "in_body"),
    [
        ("a", "head", "replace", "{}", "a"),
        ("<head></head>a", "head", "replace", "{}", "a"),
        ("<meta>a", "head", "replace", "{}", "a"),
        ("a", "head", "content.replace", "{}", "a"),
        ("a", "head", "insert_before", "{}", "a"),
        ("<meta>a", "head", "insert_before", "{}<meta>", "a"),
        ("a", "head", "insert_after", "", "{}a"),
        ("<meta>", "body", "replace", "<meta>", "{}"),
        ("<meta>", "body", "content.replace", "<meta>", "{}"),
        ("<meta>a", "body", "insert_before", "<meta>", "{}a"),
        ("<meta>", "body", "insert_after", "<meta>", "{}"),
        ("", "html", "replace", "", "{}"),
        ("<meta>a", "html", "replace", "", "{}"),
        ("<meta>a", "html", "content.replace", "", "{}"),
        ("a", "html", "insert_before", "{}", "a"),
        ("a<b></b>c", "b", "replace", "", "a{}c"),
        ("a<b></b>c", "b", "content.replace", "", "a<b>{}</b>c"),
    ],
)
def test_content_goes_in_the_head_or_the_body(html, name, edit, in_head, in_body, content):
    page = Page(html)
    attrgetter(edit)(page.elem(name)[0])(content)
    assert page.markup == f"<html><head>{in_head}</head><body>{in_body}</body></html>".format(
        content
    )


def test_an_emptied_element_can_be_replaced_again():
    page = Page("<title>t</title>a")
    (head,) = page.elem("head")
    head.delete()
    for title in ("one", "two"):
        head.replace(Markup("<title>{}</title>").format(title))
        assert head.markup == f"<head><title>{title}</title></head>"
    xml = Page("<!--c--><r/>", xml=True)
    xml.elem("r")[0].replace("x")
    assert xml.markup.endswith("<r>x</r>")


def test_columns_stay_in_their_group():
    page = Page("<table><colgroup></colgroup></table>")
    page.elem("colgroup")[0].content.replace(Markup("<col>"))
    assert body(page) == "<table><colgroup><col></colgroup></table>"
