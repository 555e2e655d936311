"""Marks a word in a page, and points the page's links back at the highlighter."""

import re
import unicodedata
from urllib.parse import urlencode, urljoin

from webstudy.algebra import Markup, Page, PieceSet
from webstudy.pages.parsing import parse_html
from webstudy.pages.urls import web_url
from webstudy.runs.formatting import printable
from webstudy.runs.writers import report_template
from webstudy.studies.links.checking.url_attributes import REFRESH

MAX_MARKS = 10_000

# The page's own rules for a <mark>, or for any child of an element, must not move the text.
_STYLE = "all: unset; background: #ff0; color: #000; -webkit-text-fill-color: #000"
_STYLE_OF_A_BLANK = "display: contents"
_HIDDEN = (
    "[hidden], template, datalist, noembed, noframes, dialog:not([open]), "
    "[style*='display:none' i], [style*='display: none' i]"
)
_NO_MARK_SHOWN = f"{_HIDDEN}, select, iframe"
_TEXT_WITHOUT_MARKS = "select, textarea, svg text"
_INPUT_WITH_TEXT = "input:not({})".format(
    ", ".join(f"[type={kind} i]" for kind in ("hidden", "password", "checkbox", "radio", "image"))
)
_FRAMES = "frame, iframe, object[data], embed[src]"
_REFRESH = "meta[http-equiv='refresh' i]"
_UNWANTED = f"script, base, {_REFRESH}, meta[http-equiv='content-security-policy' i]"
_BLOCKS = (
    "body p div td th li dt dd h1 h2 h3 h4 h5 h6 hr pre blockquote caption figcaption option "
    "section article header footer nav aside summary"
)
_LINK_PARAGRAPH = Markup('<p>{}: <a href="{}">{}</a></p>')

# The characters of one group match each other.
_LOOKALIKES = ("'‘’‚‛′ʼʹʻ`´‹›＇", '"“”„‟″«»＂', "-‐‑‒–—―−﹘﹣－")
# Soft hyphens, spaces and joiners of no width, and marks of direction.
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ", "...": "…"}

_PLAIN = str.maketrans(
    {ligature: letters for letters, ligature in _LIGATURES.items()} | dict.fromkeys(_INVISIBLE)
)
_UNIT = re.compile("|".join([*map(re.escape, _LIGATURES), "."]), re.IGNORECASE)
_ANY_INVISIBLE = f"[{_INVISIBLE}]*+"


def highlight(body: bytes, content_type: str, url: str, word: str, own_url: str) -> str:
    """Returns the page without its scripts, and with each occurrence of `word` marked.

    `own_url` is the highlighter's address, to which the page's links will lead. It must be
    absolute, because the page gets its original address as its base.
    """
    source = parse_html(body, content_type, keep_source=True).to_source()
    page = Page(source, url, xml=False)
    frames = [_through_highlighter(link, word, own_url) for link in _frame_links(page)]
    page = _with_frames_and_refresh_as_links(page)
    base = page.urljoin("")
    head = page.elem("head")[0]
    _rewrite_links(page, word, own_url)
    # The page no longer has the origin that these were meant for.
    for element in page.css("[crossorigin], [integrity]"):
        element.attrib.pop("crossorigin", None)
        element.attrib.pop("integrity", None)
    for element in page.css(_UNWANTED):
        element.delete()
    found = _find_occurrences(page, word)
    shown = found.not_overlap(page.css(_NO_MARK_SHOWN))
    is_unmarkable = not shown and _is_shown_unmarkable(page, word)
    _mark(page, found[:MAX_MARKS])
    if not shown or len(found) > MAX_MARKS:
        notice = report_template(__package__, "notice.html").render(
            url=url,
            front=urljoin(own_url, "/"),
            word=printable(word),
            found=len(found),
            shown=len(shown),
            is_unmarkable=is_unmarkable,
            frames=frames,
            max_marks=MAX_MARKS,
        )
        page.elem("body")[0].content.insert_before(Markup(notice))
    head.content.insert_before(Markup('<base href="{}">').format(base))
    return page.markup


def _find_occurrences(page: Page, word: str) -> PieceSet:
    """Finds the word wherever it can be marked, but not across paragraphs or cells."""
    for line_break in page.elem("br"):
        line_break.insert_before(" ")
    found = page.pat(phrase_pattern(word))
    blocks = page.para(_BLOCKS)
    # SVG does not draw a <mark>, nor the text in it.
    return (found.inside(blocks) | found & blocks).not_overlap(page.css("title, textarea, svg"))


def _is_shown_unmarkable(page: Page, word: str) -> bool:
    """True if the word is on a button, in a form's field or in SVG, where no mark is drawn."""
    hidden = page.css(_HIDDEN)
    texts = [each.text for each in page.css(_TEXT_WITHOUT_MARKS).not_overlap(hidden)]
    for field in page.css(f"{_INPUT_WITH_TEXT}, textarea").not_overlap(hidden):
        texts.append(field.attrib.get("value") or field.attrib.get("placeholder", ""))
    return any(map(phrase_pattern(word).search, texts))


def _frame_links(page: Page) -> list[str | None]:
    """Lists where each visible frame leads. One whose page is written inline leads nowhere."""
    frames = page.css(_FRAMES).not_overlap(page.css(_HIDDEN))
    return [None if "srcdoc" in frame.attrib else frame.link for frame in frames]


def _mark(page: Page, found: PieceSet) -> None:
    """Wraps the pieces in `<mark>` without disturbing the layout of a flex box or a grid.

    In those, a stretch of text is one item. A mark inside it would split it into three, and the
    spaces between them would vanish. So the stretch is first wrapped in one neutral element, and
    no mark crosses a tag.
    """
    stretches = page.pcdata().overlap(found)
    divided = (stretches - found).filter(lambda stretch: not stretch.text.isspace())
    parts = [(part, part.text.isspace()) for part in found.intersect(stretches)]
    for stretch in divided:
        stretch.wrap("webstudy-text", style="all: unset")
    for part, is_blank in parts:
        part.wrap("mark", style=_STYLE_OF_A_BLANK if is_blank else _STYLE)


def _rewrite_links(page: Page, word: str, own_url: str) -> None:
    """Points each of the page's web links at the highlighter, with the same word."""
    for anchor, link in [(each, each.link) for each in page.css("a[href], area[href]")]:
        anchor.attrib.pop("target", None)
        if target := _through_highlighter(link, word, own_url):
            anchor.attrib["href"] = target


def _through_highlighter(link: str | None, word: str, own_url: str) -> str:
    """Returns the highlighter's address for a link, or "" if that does not lead to the web."""
    url = web_url(link) if link else None
    if not (link and url):
        return ""
    fragment = "".join(link.partition("#")[1:])
    return f"{own_url}?{urlencode({'url': url, 'word': word})}{fragment}"


def _with_frames_and_refresh_as_links(page: Page) -> Page:
    """Turns a frameset's frames, or a refresh, into links.

    Neither would work as it is: the highlighter may not be framed, and a sandbox stops a refresh.
    """
    if page.elem("frameset"):
        frames = filter(None, (frame.link for frame in page.elem("frame")))
        links = "".join(_LINK_PARAGRAPH.format("A frame of this page", url, url) for url in frames)
        return Page(f"<!doctype html><title>Frames</title>{links}", page.url, xml=False)
    for meta in page.css(_REFRESH)[:1]:
        for written, _ in REFRESH.urls(meta.attrib.get("content", "")):
            url = page.urljoin(written)
            page.elem("body")[0].content.insert_before(
                _LINK_PARAGRAPH.format("It leads on to", url, url)
            )
    return page


def phrase_pattern(phrase: str) -> re.Pattern[str]:
    """Makes the pattern that finds a typed phrase in typeset text.

    Letter case, curly quotes, kinds of dash and space, ligatures and soft hyphens do not matter.
    """
    plain = " ".join(unicodedata.normalize("NFC", phrase).translate(_PLAIN).split())
    loose = _ANY_INVISIBLE.join(map(_variants_pattern, _UNIT.findall(plain)))
    return re.compile(f"{re.escape(phrase)}|{loose}" if loose else re.escape(phrase), re.IGNORECASE)


def _variants_pattern(unit: str) -> str:
    """Returns the pattern for one character, or for several that may be set as one."""
    if unit == " ":
        return rf"\s[\s{_INVISIBLE}]*+"
    if len(unit) > 1:
        first = unit[0]
        rest = map(_variants_pattern, _UNIT.findall(unit[1:]))
        apart = _ANY_INVISIBLE.join([re.escape(first), *rest])
        return f"(?:{apart}|{_LIGATURES.get(unit.lower(), apart)})"
    for group in _LOOKALIKES:
        if unit in group:
            return f"[{re.escape(group)}]"
    decomposed = unicodedata.normalize("NFD", unit)
    if decomposed == unit:
        return re.escape(unit)
    return f"(?:{re.escape(unit)}|{re.escape(decomposed)})"
