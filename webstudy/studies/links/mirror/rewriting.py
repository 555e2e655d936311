"""Rewrites a page or a style sheet for its place on disk, changing as few bytes as it can."""

import html
import re
from base64 import b64encode
from collections.abc import Callable
from typing import NamedTuple, Protocol
from urllib.parse import unquote

from turbohtml import Document, Element

from webstudy.pages.headers import HTML_TYPES, XHTML, charset_of
from webstudy.pages.parsing import parse_html, with_end_tags
from webstudy.pages.urls import absolute_url
from webstudy.studies.links.checking import css
from webstudy.studies.links.checking.extraction import as_sent, base_of
from webstudy.studies.links.checking.url_attributes import (
    CSS,
    URL,
    Syntax,
    UrlAttribute,
    url_attributes,
)
from webstudy.studies.links.mirror.markup import Markup
from webstudy.studies.links.mirror.source import BYTE_ORDER_MARKS, Edit, Source
from webstudy.studies.links.mirror.sprites import Sprite
from webstudy.studies.links.mirror.store import Original

MAX_EMBEDDED_BYTES = 512 * 1024

MODULES = "module scripts"
SPRITES = "icons from an SVG file"
EMBEDS = "large masks or subtitles"
DRAWINGS = "files that an SVG file refers to"

# A browser fetches what these name with CORS, which it refuses to every file on disk.
_CORS_PROPERTY = re.compile(
    r"(?:-webkit-)?(?:mask.*|shape-outside|clip-path|filter|backdrop-filter|fill|stroke|marker.*)"
)
_CHECKS = ("integrity", "crossorigin")
_IMPORTS_A_FILE = re.compile(r"""\b(?:import|from)\s*\(?\s*["'`](?!https?:|data:)""")
_CALLS_IMPORT = re.compile(r"""(?<![\w.$])import\(\s*["'`]\.{0,2}/""")
_DRAWING_LOADS_A_FILE = re.compile(
    rb"""<(?:image|use|script|feImage)\s[^<>]*?href\s*=\s*["'](?!["'#]|data:|https?:)"""
)
_DECLARATION = "head meta[charset], head meta[http-equiv=content-type i]"
_PRESCANNED_BYTES = 1024
# What these load or send is in the page's encoding, unless it names another.
_HEIRS_OF_THE_ENCODING = "script, link[rel~=stylesheet i], style, form, iframe, frame"
_PLACEHOLDER = re.compile(r"\{\{|\$\{|<%")


class Destination(NamedTuple):
    """Where a reference leads from disk: how it is to be written, and the copied file if any."""

    written: str
    file: Original | None = None


class Surroundings(Protocol):
    """What a file has to know of the rest of the copy."""

    def destination(self, own: str, base: str, written: str) -> Destination:
        """Says where a reference in the file of the URL `own` is to lead."""

    def body(self, file: Original) -> bytes: ...

    def sprite(self, file: Original) -> Sprite: ...

    def is_used_as_mask(self, variable: str) -> bool: ...


def rewritten(file: Original, body: bytes, site: Surroundings) -> tuple[bytes, set[str]]:
    """Gives a file's bytes for the copy, and names what in it a browser won't load from disk."""
    if file.media_type == "text/css":
        sheet = _Sheet(file, site)
        return sheet.rewritten(body), sheet.blocked
    if file.media_type in HTML_TYPES:
        page = _Page(file, site)
        return page.rewritten(body), page.blocked
    return body, set()


class _Rewriter:
    def __init__(self, file: Original, site: Surroundings) -> None:
        self._file = file
        self._site = site
        self.blocked: set[str] = set()

    def _edits(
        self, value: str, syntax: Syntax, destination: Callable[[str], Destination]
    ) -> list[Edit]:
        edits = []
        for each in syntax.written(value):
            found = destination(each.url)
            needs_cors = _CORS_PROPERTY.fullmatch(each.property)
            is_embedded = found.file and (needs_cors or self._site.is_used_as_mask(each.property))
            new = self._embedded(found) if is_embedded else found.written
            if new != each.url:
                edits.append(Edit(each.start, each.end, syntax.escaped(new)))
        return edits

    def _embedded(self, found: Destination) -> str:
        """Gives a copied file as a `data:` URL, which needs no CORS, unless it is too large."""
        assert found.file
        if found.file.size > MAX_EMBEDDED_BYTES:
            self.blocked.add(EMBEDS)
            return found.written
        data = b64encode(self._site.body(found.file)).decode()
        _, mark, fragment = (absolute_url(found.written, "file:///") or "").partition("#")
        return f"data:{found.file.media_type};base64,{data}{mark}{fragment}"


class _Sheet(_Rewriter):
    def rewritten(self, body: bytes) -> bytes:
        url = self._file.url
        charset = charset_of(self._file.content_type)
        source = Source(body, css.encoding_of(body, charset))
        edits = self._edits(source.text, CSS, lambda x: self._site.destination(url, url, x))
        new = source.edited(edits)
        is_plain = source.text.isascii() and not source.encoding.startswith("utf-16")
        if not charset or is_plain or new.startswith(tuple(BYTE_ORDER_MARKS.values())):
            return new
        # On disk there is no header, and a sheet that names no encoding is read in its page's.
        if body.startswith(b'@charset "') and css.encoding_of(body, None) == source.encoding:
            return new
        rule = f'@charset "{source.encoding}";'.encode()
        return BYTE_ORDER_MARKS.get(source.encoding, rule) + new


class _Page(_Rewriter):
    def rewritten(self, body: bytes) -> bytes:
        file = self._file
        served = parse_html(body, file.content_type)
        self._encoding = served.encoding or "utf-8"
        self._is_guessed = served.encoding_confidence != "certain"
        if file.media_type == XHTML:  # the copy is read as HTML
            body = with_end_tags(body)
        source = Source(body, self._encoding)
        page = Markup(source.text)
        self._rewrite(page, base_of(page.document, file.url, file.content_base))
        mark = b""
        if self._has_to_name_its_encoding(source, page):
            mark = BYTE_ORDER_MARKS.get(source.encoding, b"")
            if not mark:
                page.begin_head_with(f'<meta charset="{source.encoding}">')
        new = source.edited(page.edits)
        return new if new.startswith(tuple(BYTE_ORDER_MARKS.values())) else mark + new

    def _has_to_name_its_encoding(self, source: Source, page: Markup) -> bool:
        """Says whether a browser might misread the page, or what it loads, with no header."""
        if self._is_guessed:
            # From disk a browser recognises UTF-8, but may take the © of windows-1252 for Cyrillic.
            is_evident = source.encoding == "utf-8" or source.text.isascii()
            return not is_evident and not source.text.startswith("<?xml")  # that may name it
        if source.mark or not charset_of(self._file.content_type):
            return False
        if source.encoding.startswith("utf-16"):
            return True
        # Past the head, a browser looks for a declaration only at the very start of the file.
        is_in_the_head = page.document.select_one(_DECLARATION) is not None
        on_disk = parse_html(source.edited(())[: None if is_in_the_head else _PRESCANNED_BYTES])
        if on_disk.encoding_confidence == "certain":
            return on_disk.encoding != self._encoding
        # A link's query is sent in that encoding too, even if it is spelt with `&eacute;`.
        is_plain = html.unescape(source.text).isascii()
        return not is_plain or page.document.select_one(_HEIRS_OF_THE_ENCODING) is not None

    def _rewrite(self, page: Markup, base: str) -> None:
        document = page.document
        for found in url_attributes(document):
            if found.element.tag != "form" or found.attribute != "action":
                self._rewrite_attribute(page, found, base)
        self._send_forms_to_the_original(page, base)
        for element in document.select("base[href]"):
            page.remove(element, "href")
        # A policy names the hosts and the hashes of the original, so it would block the copy.
        for element in document.select("meta[http-equiv=content-security-policy i]"):
            page.remove(element, "http-equiv")
        if _loads_modules(document):
            self.blocked.add(MODULES)
        for frame in document.select("iframe[srcdoc]"):
            inner = Markup(frame.attr("srcdoc") or "")
            self._rewrite(inner, base)
            page.edit_value(frame, "srcdoc", inner.edits)

    def _rewrite_attribute(self, page: Markup, found: UrlAttribute, base: str) -> None:
        element, attribute, value, syntax, _ = found

        def destination(written: str) -> Destination:
            sent = as_sent(written, self._encoding)
            new = self._site.destination(self._file.url, base, sent)
            is_for_a_script = not new.file and _PLACEHOLDER.search(written)
            return Destination(written, new.file) if new.written == sent or is_for_a_script else new

        edits = self._edits(value, syntax, destination)
        if syntax is URL and attribute != "background" and element.tag != "a":
            edits = self._unblocked(page, element, value, destination(value)) or edits
        page.edit_value(element, attribute, edits)
        if element.tag == "a" or syntax is CSS:
            return
        if edits or any(destination(written).file for written, _ in syntax.urls(value)):
            self._drop_checks(page, element)

    def _unblocked(
        self, page: Markup, element: Element, value: str, found: Destination
    ) -> list[Edit]:
        """Lets an element load its file from disk, and gives any edit of its URL that it takes."""
        if found.file is None:
            return []
        new = None
        if element.tag == "script":
            self._mend_script(page, element, found.file)
        elif element.tag == "track":
            new = self._embedded(found)
        elif element.tag == "use":
            new = self._lift_icon(page, element, found.file, found.written.partition("#")[2])
        elif element.tag in ("object", "embed", "iframe", "frame"):  # unlike an <img>, these load
            is_drawing = found.file.media_type == "image/svg+xml"
            if is_drawing and _DRAWING_LOADS_A_FILE.search(self._site.body(found.file)):
                self.blocked.add(DRAWINGS)
        return [Edit(0, len(value), new)] if new else []

    def _drop_checks(self, page: Markup, element: Element) -> None:
        # A rewritten sheet has another hash, and a browser refuses CORS for files on disk.
        for name in _CHECKS:
            page.remove(element, name)
        if element.tag in ("source", "track") and isinstance(element.parent, Element):
            page.remove(element.parent, "crossorigin")

    def _mend_script(self, page: Markup, script: Element, file: Original) -> None:
        if _is_a_module(script):
            self.blocked.add(MODULES)
        elif charset_of(file.content_type):
            # Without its header, a script is read in the encoding that the page gives it.
            body = self._site.body(file)
            given = script.attr("charset") or self._encoding
            own, inherited = (css.decode(body, x) for x in (charset_of(file.content_type), given))
            if own != inherited or (self._is_guessed and not body.isascii()):
                page.set(script, "charset", css.encoding_of(body, charset_of(file.content_type)))

    def _lift_icon(self, page: Markup, use: Element, file: Original, icon: str) -> str | None:
        """Puts the icon that a `<use>` names into the page, and gives the URL that it has there."""
        if use.source_location is None:
            return None
        if file.url == self._file.url:
            return (absolute_url(f"#{icon}", "file:///") or "").removeprefix("file:///")
        # Each use gets its own, since a gradient is not drawn from a drawing that is hidden.
        prefix = f"copy{use.source_location.start_tag.start_offset}-"
        definitions = self._site.sprite(file).definitions(unquote(icon), prefix)
        if definitions is None or not icon.isascii():
            self.blocked.add(SPRITES)
            return None
        page.insert_before(use, definitions)
        return f"#{prefix}{icon}"

    def _send_forms_to_the_original(self, page: Markup, base: str) -> None:
        """Makes every form's target absolute, as no file on disk can answer a form."""
        for selector, attribute in (
            ("form:not([method=dialog i])", "action"),
            ("button[formaction], input[formaction]", "formaction"),
        ):
            for element in page.document.select(selector):
                written = element.attr(attribute) or ""
                sent = as_sent(written, self._encoding)
                # In a copy that is being taken over, an action may lead to a file of the copy.
                found = self._site.destination(self._file.url, base, sent)
                meant = sent if found.file else found.written
                target = absolute_url(meant, base) if written else self._file.url
                if target and target != absolute_url(sent) and not _PLACEHOLDER.search(written):
                    page.set(element, attribute, target)


def _is_a_module(script: Element) -> bool:
    return (script.attr("type") or "").strip().lower() == "module"


def _loads_modules(document: Document) -> bool:
    """Says whether a page loads modules in another way than by the `src` of a script."""
    for script in document.select("script:not([src])"):
        if (_IMPORTS_A_FILE if _is_a_module(script) else _CALLS_IMPORT).search(script.text):
            return True
    return document.select_one("link[rel~=modulepreload i]") is not None
