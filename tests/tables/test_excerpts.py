"""Parts of a page: the text around a table, and the visible text and tables of a piece."""

import json

import pytest

from webstudy.algebra import Markup, Page
from webstudy.studies.census.extracts import Extractor
from webstudy.tables import read_tables
from webstudy.tables.table import text_around

FEES = "<table><tr><th>Metres<th>Fee<tr><td><a href=8>8</a><td>1,200<tr><td>12<td>1,900</table>"


@pytest.mark.parametrize(
    ("html", "before", "after"),
    [
        ("<title>T</title>@", "", ""),
        ("<h1>A</h1>b<b>c</b><script>x</script><p hidden>x</p>@d <s>x</s><p>e", "A bc", "d e"),
        ("<table><tr><td>Menu<td>a@b</table>c", "Menu a", "b c"),
        ("a<div hidden>x</div><div hidden>b@c</div><div hidden>x</div>d", "a b", "c d"),
        ("a<details><summary>b</summary>c<div hidden>d@</div>e</details>f", "a b c d", "e f"),
        ("<body style='display: none'>a@b", "a", "b"),
        ("a<strike>b@</strike>c", "a b", "c"),
        ("words " * 900 + "end@" + "more " * 900, "words " * 166 + "end", "more " * 199 + "more"),
        ("a " + "茶" * 3000 + "@a " + "茶" * 3000, "茶" * 1000, "a " + "茶" * 998),
    ],
    ids=range(9),
)
def test_the_text_around_a_table(html, before, after):
    assert text_around(read_tables(html.replace("@", FEES))[-1]) == (before, after)


def test_the_context_crowds_no_table_out_of_an_extract():
    html = f"<table><td>{'茶' * 9}</table>" * 2500
    extractor = Extractor(0)
    records = [extractor.extract(table) for table in read_tables(html)]
    assert sum(map(len, records)) > 4_000_000
    assert json.loads(records[-1])["rows"] == [["茶" * 9]]


@pytest.mark.parametrize(
    ("html", "headings"),
    [
        ("<h1>A</h1><table><tr><th>a<th>b<tr><td>1<td><h2>In</h2><tr><td>2<td>3</table>@", "AA"),
        (
            "<h1>A</h1><table><caption><h2>In</h2></caption><tr><th>a<th>b<tr><td>1<td>2</table>@",
            "AA",
        ),
        ("<h1>A</h1><table role=table><tr><td><table role=none><td><h2>In</table></table>@", "AAA"),
        ("<h1>A</h1><table role=table><tr><td><h2>B</h2>@</table>@", "ABA"),
        ("<h1>A</h1><table role=none><tr><td><h2>B</h2><td>@</table>@", "ABB"),
    ],
)
def test_a_heading_in_a_data_table_heads_nothing_outside_it(html, headings):
    assert [table.heading for table in read_tables(html.replace("@", FEES))] == list(headings)


@pytest.mark.parametrize(
    "cell",
    [
        "$<s>9</s>4.00",
        "10<sup>5</sup><br>a <q>b</q><img alt=c><span hidden>x</span><script>x</script>",
        "<select><option>x<option selected>a</select><input value=b><input type=hidden value=x>",
        "<math><msqrt><mn>3</mn></msqrt></math><details><summary>a</summary>x</details>",
        "<input type=checkbox checked>",
    ],
)
def test_a_piece_reads_as_a_cell_does(cell):
    html = f"<table><tr><td>{cell}</table>"
    (piece,) = Page(html).elem("td")
    assert piece.visible_text == piece.content.visible_text == read_tables(html)[0].grid[0][0]


@pytest.mark.parametrize(
    ("html", "pattern", "text"),
    [
        ("Now $<s>9</s>4.00 only", r"\$[\d.]+", "$4.00"),
        ("<del>was <b>95</b></del>", "9", ""),
        ("<del>was 95</del> 80 now", "5 80", "80"),
        ("<div hidden><p>abc", "b", ""),
        ("<table><tr style='text-decoration: line-through'><td>abc", "b", ""),
        ("<p style='visibility: hidden'>x<b style='visibility: visible'>ab", "xa", "a"),
        ("<p>ab</p><p>cd</p>", "bc", "b c"),
        ("210<sup>56</sup>", "105", "10⁵"),
        ("<q>abc</q>", "b", "b"),
        ("<details><summary>ab</summary>cd</details>", "bc", "b"),
        ("<select><option>xx<optgroup><option selected>ab<option>yy</select>", "xaby", "ab"),
        ("<math><msqrt><mn>34</mn></msqrt></math>", "3", "3"),
        ('<o:p "=1><a<b>abc', "b", "b"),
        ("<template><p>abc</template>", "b", ""),
        ("<title>abc</title>", "b", ""),
    ],
)
def test_the_visible_text_of_a_match(html, pattern, text):
    page = Page(html)
    markup = page.markup
    assert (page.pat(pattern)[0].visible_text, page.markup) == (text, markup)


def test_the_visible_text_of_other_pieces():
    page = Page("<s><b>x</b></s><img alt=' a  b'><select><option>x<option selected>c</select>")
    (picture,) = page.elem("img")
    assert (page.elem("b")[0].visible_text, picture.content.visible_text) == ("", "")
    assert page.css("img::attr(alt)")[0].visible_text == picture.visible_text == "a b"
    assert [option.visible_text for option in page.elem("option")] == ["", "c"]
    picture.replace(Markup("1<s>2</s>3"))
    assert picture.visible_text == "13"
    picture.delete()
    assert picture.visible_text == ""
    feed = Page("<rss><title> a\n<![CDATA[b]]></title></rss>", xml=True)
    assert feed.elem("title")[0].visible_text == "a b"


def facts(tables):
    names = ("index", "line", "url", "probability", "heading", "grid", "links", "types")
    return [[getattr(table, name) for name in names] for table in tables]


def test_the_tables_of_a_page_or_a_piece_are_those_of_its_source():
    html = f"""<html lang=en><base href=/docs/><script>x</script><template>{FEES}</template>
        <h1>Dues</h1>{FEES}
        <div><table><tr><td>Menu<td>{FEES}</table></div>"""
    url = "https://a.example/"
    page = Page(html, url)
    markup = page.markup
    expected = facts(read_tables(html, url))
    assert facts(read_tables(page)) == facts(read_tables(page.elem("table"))) == expected
    assert facts(read_tables(page.elem("div")[0])) == expected[1:]
    assert facts(read_tables(page.elem("table")[-1])) == expected[2:]
    assert facts(read_tables(page.pat(r"(?s)Dues.*Menu")[0])) == expected[:1]
    assert read_tables(page.elem("tr")[1]) == read_tables(page.css("base::attr(href)")) == []
    assert read_tables(page, "https://b.example/")[0].links[1][0] == ["https://b.example/docs/8"]
    assert page.markup == markup


def test_a_table_is_read_as_the_page_was_at_the_call():
    page = Page(FEES)
    (first,) = read_tables(page)
    page.pat("Fee")[0].replace("Due")
    (second,) = read_tables(page)
    page.elem("th")[0].attrib["hidden"] = ""
    headers = [table.grid[0] for table in (first, second, *read_tables(page))]
    assert headers == [["Metres", "Fee"], ["Metres", "Due"], ["Due", ""]]


def test_a_table_in_xml():
    page = Page("<a><title/><table><tr><td/><td>1</td></tr></table></a>", xml=True)
    assert read_tables(page)[0].grid == read_tables(page.elem("table"))[0].grid == [["", "1"]]
