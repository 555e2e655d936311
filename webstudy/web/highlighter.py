"""Marks a word in a page, and leads the page's links back to the highlighter."""

from urllib.parse import urlencode, urljoin

from webstudy.algebra import Markup, Page, PieceSet
from webstudy.pages.parsing import parse_html
from webstudy.pages.urls import web_url
from webstudy.runs.formatting import printable
from webstudy.runs.writers import report_template
from webstudy.studies.links.checking.url_attributes import REFRESH
from webstudy.web.phrases import pattern_for

MAX_MARKS = 10_000

# The page's own rules for a <mark>, or for any child of an element, must not move the text.
_STYLE = "all: unset; background: #ff0; color: #000; -webkit-text-fill-color: #000"
_FOR_A_BLANK = "display: contents"
_NOT_SHOWN = (
    "[hidden], template, select, datalist, iframe, noembed, noframes, dialog:not([open]), "
    "[style*='display:none' i], [style*='display: none' i]"
)
_REFRESH = "meta[http-equiv='refresh' i]"
_UNWANTED = f"script, base, {_REFRESH}, meta[http-equiv='content-security-policy' i]"
_BLOCKS = (
    "body p div td th li dt dd h1 h2 h3 h4 h5 h6 hr pre blockquote caption figcaption option "
    "section article header footer nav aside summary"
)
_ONWARD = Markup('<p>{}: <a href="{}">{}</a></p>')


def highlighted(body: bytes, content_type: str, url: str, word: str, own_url: str) -> str:
    """Returns the page without its scripts, and with each occurrence of `word` marked.

    `own_url` is the highlighter's address, to which the page's links will lead. It must be
    absolute, because the page gets its original address as its base.
    """
    source = parse_html(body, content_type, keep_source=True).to_source()
    page = _with_ways_onward(Page(source, url, xml=False))
    base = page.urljoin("")
    head = page.elem("head")[0]
    _lead_back(page, word, own_url)
    # The page no longer has the origin that these were meant for.
    for element in page.css("[crossorigin], [integrity]"):
        element.attrib.pop("crossorigin", None)
        element.attrib.pop("integrity", None)
    for element in page.css(_UNWANTED):
        element.delete()
    found = _occurrences(page, word)
    shown = found.not_overlap(page.css(_NOT_SHOWN))
    _mark(page, found[:MAX_MARKS])
    if not shown or len(found) > MAX_MARKS:
        facts = {
            "word": printable(word),
            "found": len(found),
            "shown": len(shown),
            "most": MAX_MARKS,
        }
        notice = report_template(__package__, "notice.html").render(
            url=url, front=urljoin(own_url, "/"), **facts
        )
        page.elem("body")[0].content.insert_before(Markup(notice))
    head.content.insert_before(Markup('<base href="{}">').format(base))
    return page.markup


def _occurrences(page: Page, word: str) -> PieceSet:
    for line_break in page.elem("br"):
        line_break.insert_before(" ")
    found = page.pat(pattern_for(word))
    blocks = page.para(_BLOCKS)
    # SVG does not draw a <mark>, nor the text in it.
    return (found.inside(blocks) | found & blocks).not_overlap(page.css("title, textarea, svg"))


def _mark(page: Page, found: PieceSet) -> None:
    """Marks the pieces without changing what the children of a flex box or a grid are.

    There a stretch of text is one child, and a mark in it would make three, without the spaces
    between them. So each such stretch gets one element around it, and no mark crosses a tag.
    """
    stretches = page.pcdata().overlap(found)
    divided = (stretches - found).filter(lambda stretch: not stretch.text.isspace())
    parts = [(part, part.text.isspace()) for part in found.intersect(stretches)]
    for stretch in divided:
        stretch.wrap("webstudy-text", style="all: unset")
    for part, is_blank in parts:
        part.wrap("mark", style=_FOR_A_BLANK if is_blank else _STYLE)


def _lead_back(page: Page, word: str, own_url: str) -> None:
    """Points each of the page's web links at the highlighter, with the same word."""
    for anchor, link in [(each, each.link) for each in page.css("a[href], area[href]")]:
        anchor.attrib.pop("target", None)
        url = web_url(link) if link else None
        if link and url:
            fragment = "".join(link.partition("#")[1:])
            anchor.attrib["href"] = f"{own_url}?{urlencode({'url': url, 'word': word})}{fragment}"


def _with_ways_onward(page: Page) -> Page:
    """Turns a frameset's frames, or a refresh, into links.

    Neither would work as it is: the highlighter may not be framed, and a sandbox stops a refresh.
    """
    if page.elem("frameset"):
        frames = filter(None, (frame.link for frame in page.elem("frame")))
        links = "".join(_ONWARD.format("A frame of this page", url, url) for url in frames)
        return Page(f"<!doctype html><title>Frames</title>{links}", page.url, xml=False)
    for meta in page.css(_REFRESH)[:1]:
        for written, _ in REFRESH.urls(meta.attrib.get("content", "")):
            url = page.urljoin(written)
            page.elem("body")[0].content.insert_before(_ONWARD.format("It leads on to", url, url))
    return page
