import pytest

from webstudy.algebra import Page
from webstudy.web.highlighter import highlighted


def result(html, word="word", content_type="text/html"):
    return Page(highlighted(html.encode(), content_type, "http://a.test/", word, "http://us/h"))


@pytest.mark.parametrize(
    ("html", "word", "marked"),
    [
        ("word", "word", ["word"]),
        ("<p>New<br>York, new\n york", "new york", ["New <br>York", "new\n york"]),
        ("<table><tr><td>wo<td>rd<td>word</table><p>wo<p>rd wo<br>rd", "word", ["word"]),
        ("<title>wo</title>rd<svg><text>word</text></svg><style>word</style>", "word", []),
        ("a.c abc &lt;i&gt; <i>x</i>", "a.c", ["a.c"]),
        ("a.c abc &lt;i&gt; <i>x</i>", "<i>", ["&lt;i&gt;"]),
    ],
)
def test_what_is_marked(html, word, marked):
    marks = result(html, word).elem("mark")
    assert "".join(mark.text for mark in marks) == "".join(Page(x).text for x in marked)


def test_xhtml_keeps_its_body():
    html = '<html><head><title/><script src="a.js"/></head><body>a word</body></html>'
    page = result(html, content_type="application/xhtml+xml")
    assert [mark.text for mark in page.elem("mark")] == ["word"]


@pytest.mark.parametrize(
    "html", ["<frameset><frame src=a></frameset>", "<meta http-equiv=Refresh content='0;url=a'>"]
)
def test_frames_and_refreshes_become_links_through_the_highlighter(html):
    links = [a.link for a in result(html).elem("a")]
    assert links == ["http://us/h?url=http%3A%2F%2Fa.test%2Fa&word=word"]
