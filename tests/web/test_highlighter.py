import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request

from tests.madeup import processes, replies
from tests.madeup.replies import Reply, redirect
from webstudy.algebra import Page
from webstudy.runs.errors import CannotContinue
from webstudy.web import highlighter
from webstudy.web.highlighter import highlight, phrase_pattern
from webstudy.web.highlighting import HighlightRoute


def result(html, word="word", content_type="text/html"):
    return Page(highlight(html.encode(), content_type, "http://a.test/", word, "http://us/h"))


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
    links = [a.link for a in result(html).css("p a")]
    assert links == ["http://us/h?url=http%3A%2F%2Fa.test%2Fa&word=word"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("don't", "DON’T"),
        ('"so"', "„so“"),
        ("e-mail 1-2", "e\u2011mail\u00a01–2"),
        ("a b", "a\u200b\u202f\n b"),
        ("hyphen", "hy\u00adphen"),
        ("office...", "oﬃce…"),
        ("office", "ofﬁce"),
        ("café", "cafe\u0301"),
    ],
)
def test_typography_makes_no_difference(one, other):
    assert phrase_pattern(one).fullmatch(other)
    assert phrase_pattern(other).fullmatch(one)


@pytest.mark.parametrize(("typed", "text"), [("don't", "dont"), ("a-b", "a.b"), ("a b", "ab")])
def test_other_text_is_not_matched(typed, text):
    assert not phrase_pattern(typed).search(text)


@pytest.mark.parametrize(
    ("html", "said"),
    [
        ("<p>a word", ""),
        ("<title>word</title><p>nothing", "“word” was not found"),
        ("<p hidden>word<input value=word><iframe src=a></iframe>", "this page that are hidden"),
        ("<input type=hidden value=word><iframe hidden></iframe>", "was not found"),
        ("<input type=submit value='A word'>", "cannot be marked"),
        ("<input placeholder=word>", "cannot be marked"),
        ("<select><option>word</select>", "cannot be marked"),
        ("<svg><text>word</text></svg>", "cannot be marked"),
        ("<button>word</button><input value=word><iframe src=a></iframe>", ""),
        ("<iframe src=a></iframe>", "those are not searched.\nSearch frame 1"),
        ("<iframe srcdoc=word></iframe>", "may be in a frame"),
        ("<frameset><frame src=a></frameset>", "may be in a frame"),
        ("word word word word", "occurs 4 times. Only the first 3 are marked"),
    ],
)
def test_a_notice_says_what_the_marks_do_not_show(html, said, monkeypatch):
    monkeypatch.setattr(highlighter, "MAX_MARKS", 3)
    notice = "".join(piece.text for piece in result(html).elem("webstudy-notice"))
    assert (said in notice, bool(notice)) == (True, bool(said))


def test_a_fault_of_our_own_gets_a_page_that_says_so():
    fetcher = Mock(held_for=lambda url: 0, fetch=Mock(side_effect=CannotContinue("no <memory>")))
    request = make_mocked_request("GET", "/highlight?url=http://a.test/&word=w", {"Host": "us"})
    with ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop
        answer = thread.submit(asyncio.run, HighlightRoute(fetcher).show(request)).result()
    assert answer.status == 500
    assert re.search(r'(?s)on this server.*no &lt;memory&gt;.*value="http://a.test/"', answer.text)


def test_a_wait_is_told_and_a_reader_who_leaves_frees_the_place(web, serve):
    web.add("busy.test", {"/": Reply("", 429, {"Retry-After": "50"})})
    web.add("site.test", {"/": "a", "/onward": redirect("http://busy.test/")})
    slow = [f"slow{number}.test" for number in range(4)]
    for host in slow:
        web.add(host, {"/": replies.hang})
    site = serve(DOWNLOAD_TIMEOUT=600)
    for url in ("http://busy.test/", "http://busy.test/other", "http://site.test/onward"):
        answer = site.get("highlight", url=url, word="a")
        assert re.search(r"busy\.test .*\(Retry-After\)\. Waiting", answer.text)
    assert web.paths("busy.test") == ["/"]
    again = site.get(answer.headers["Refresh"].partition("url=/")[2])
    assert (again.status_code, "Refresh" in again.headers) == (503, False)

    readers = [HTTPConnection(site.url.split("/")[2]) for _ in slow]
    for reader, host in zip(readers, slow, strict=True):
        reader.request("GET", f"/highlight?word=a&url=http://{host}/")
    processes.wait_until(lambda: all(map(web.paths, slow)))
    assert site.get("highlight", url="http://site.test/", word="a").status_code == 503
    for reader in readers:
        reader.close()
    # Sooner than the highlighter's own limit would end them.
    processes.wait_until(lambda: all(x.closed_at for x in web.hits if x.host in slow), seconds=40)
    assert site.get("highlight", url="http://site.test/", word="a").status_code == 200
