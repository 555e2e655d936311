"""Recognises a page whose content is yet to be made by its scripts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Document, Element

from webstudy.pages.parsing import SHORT_TEXT, texts_in

RENDERED_TYPE = "text/html; charset=utf-8"

_NEXT_TO_NO_TEXT = 200
_FEW_LINKS = 5
_NOT_CONTENT = frozenset({"iframe", "noframes", "noscript", "script", "style", "svg", "template"})
_EXECUTABLE_TYPE = re.compile(r"|module|.*(?:java|ecma)script.*|text/babel", re.IGNORECASE)
_MOUNT_POINTS = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #q-app, #react-root, #swagger-ui, "
    "app-root, router-outlet, router-view, [ng-view], [ui-view], [data-reactroot]"
)
_LOADING = re.compile(
    r"(?:loading|please wait|wird geladen|chargement|cargando)(?:[\w ,]{0,30}(?:\.\.\.|…))?\W*",
    re.IGNORECASE,
)
_MAKES_A_TABLE = re.compile(
    r"""<table\b|(?:createElement|append)\(\s*["'`]table["'`]|\.insertRow\(|\.DataTable\(""",
    re.IGNORECASE,
)


class Rendering(NamedTuple):
    """What a browser made of a page."""

    body: bytes = b""
    """The page after its scripts have run. Its content type is `RENDERED_TYPE`."""
    failure: str = ""
    """If rendering failed, this says why, and there is no body."""
    redirect_target: str | None = None
    """Where the page tried to send its visitor."""


def needs_scripts(document: Document) -> bool:
    """Guesses whether a page lacks content that its scripts would add, for `render=auto`.

    The signs are a table that is yet to be filled or, on a page with little text, a loading notice,
    a framework's empty root element, a request for JavaScript, or almost no text or links.
    """
    scripts = [
        x for x in document.select("script") if _EXECUTABLE_TYPE.fullmatch(x.attr("type") or "")
    ]
    body = document.find("body")
    if not scripts or body is None:
        return False
    if _awaits_its_table(document, scripts):
        return True
    texts = []
    length = 0
    for text in _texts(body):
        texts.append(text)
        length += len(text)
        if length > SHORT_TEXT:
            return False
    if any(map(_LOADING.fullmatch, texts)):
        return True
    if has_empty_mount_point(document):
        return True
    if document.select_one("td"):
        return False
    if any("javascript" in notice.text.lower() for notice in document.select("noscript")):
        return True
    return length < _NEXT_TO_NO_TEXT and len(document.select("a[href]")) < _FEW_LINKS


def has_empty_mount_point(document: Document) -> bool:
    """Says whether the page has a framework's root element with nothing in it yet."""
    return any(not any(_texts(mount)) for mount in document.select(_MOUNT_POINTS))


def rendering_added_nothing(served: Document, rendered: Document) -> bool:
    """Says whether the page is as empty as before its scripts ran, with no new link or cell."""
    before, after = (len(each.select("a[href], td")) for each in (served, rendered))
    return after <= before and needs_scripts(rendered)


def shows_nothing(document: Document) -> bool:
    """Says whether the page is blank, apart from any notice that it is loading."""
    body = document.find("body")
    if body is None or body.select_one("img, svg, canvas, video, iframe, input, table"):
        return False
    return all(map(_LOADING.fullmatch, _texts(body)))


def _awaits_its_table(document: Document, scripts: list[Element]) -> bool:
    cells = document.iter_elements(("td",))
    if any(not _LOADING.fullmatch(cell.text.strip()) for cell in cells):
        return False
    return bool(document.find("table")) or any(_MAKES_A_TABLE.search(x.text) for x in scripts)


def _texts(element: Element) -> Iterator[str]:
    return texts_in(element, without=_NOT_CONTENT)
