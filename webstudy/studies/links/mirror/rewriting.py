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
from webstudy.studies.links.checking.extraction import base_url, encode_query
from webstudy.studies.links.checking.url_attributes import (
    CSS,
    URL,
    UrlAttribute,
    UrlSyntax,
    url_attributes,
)
from webstudy.studies.links.mirror.editing import BYTE_ORDER_MARKS, Edit, EncodedText, HtmlEditor
from webstudy.studies.links.mirror.store import StoredResponse

MAX_EMBEDDED_BYTES = 512 * 1024

# What a browser will not load from disk, as the column `blocked_on_disk` names it.
MODULES = "module scripts"
SPRITES = "icons from an SVG file"
EMBEDS = "large masks or subtitles"
SVG_ASSETS = "files that an SVG file refers to"

# A browser fetches what these name with CORS, which it refuses to every file on disk.
_CORS_PROPERTY = re.compile(
    r"(?:-webkit-)?(?:mask.*|shape-outside|clip-path|filter|backdrop-filter|fill|stroke|marker.*)"
)
_SECURITY_ATTRIBUTES = ("integrity", "crossorigin")
_IMPORTS_A_FILE = re.compile(r"""\b(?:import|from)\s*\(?\s*["'`](?!https?:|data:)""")
_CALLS_IMPORT = re.compile(r"""(?<![\w.$])import\(\s*["'`]\.{0,2}/""")
_SVG_LOADS_A_FILE = re.compile(
    rb"""<(?:image|use|script|feImage)\s[^<>]*?href\s*=\s*["'](?!["'#]|data:|https?:)"""
)
_ENCODING_DECLARATION = "head meta[charset], head meta[http-equiv=content-type i]"
_PRESCANNED_BYTES = 1024
# What these load or send is in the page's encoding, unless it names another.
_INHERITS_ENCODING = "script, link[rel~=stylesheet i], style, form, iframe, frame"
_PLACEHOLDER = re.compile(r"\{\{|\$\{|<%")
_SVG_REFERENCE = re.compile(r"""(url\((?:&quot;|['\s])*#|\shref="#|\sxlink:href="#)([^\s"'&)]+)""")
_SVG_ID = re.compile(r'(\sid=")([^"]+)')
# In a page these would run, or would be looked for in the wrong place.
_CANNOT_BE_INLINED = re.compile(
    r"""<(?:script|foreignObject)|\son\w+=|href="(?!#|data:)|url\((?!(?:&quot;|['\s])*#)""",
    re.IGNORECASE,
)


class Sprite:
    """An SVG file of icons. On disk a browser refuses `<use>` of it, so its icons are inlined."""

    def __init__(self, body: bytes) -> None:
        document = parse_html(body, "text/html; charset=utf-8")
        self._has_style_sheet = document.select_one("style") is not None
        self._parts: dict[str, Element] = {}
        for element in document.select("svg[id], svg [id]"):
            self._parts.setdefault(element.attr("id") or "", element)

    def definitions(self, icon: str, prefix: str) -> str | None:
        """Returns `<defs>` with an icon and what it refers to, with `prefix` before each id.

        Returns None if the icon would not look the same in a page.
        """
        if self._has_style_sheet or icon not in self._parts:
            return None
        markup = ""
        stack = [icon]
        while stack:
            name = stack.pop()
            part = self._parts[name].html if name in self._parts else ""
            if part not in markup:
                markup += part
                stack += (found[2] for found in _SVG_REFERENCE.finditer(part))
        if _CANNOT_BE_INLINED.search(markup):
            return None
        for pattern in (_SVG_ID, _SVG_REFERENCE):
            markup = pattern.sub(rf"\1{prefix}\2", markup)
        return f"<defs>{markup}</defs>".encode("ascii", "xmlcharrefreplace").decode()


class Destination(NamedTuple):
    """Where a reference leads from disk: how it is to be written, and the copied file if any."""

    written: str
    file: StoredResponse | None = None


class LinkResolver(Protocol):
    """What rewriting one file needs to know of the rest of the copy."""

    def destination(self, own: str, base: str, written: str) -> Destination:
        """Returns where a reference in the file of the URL `own` is to lead."""

    def body(self, file: StoredResponse) -> bytes:
        """Returns a file as it was served."""

    def sprite(self, file: StoredResponse) -> Sprite:
        """Returns an SVG file, parsed."""

    def is_used_as_mask(self, variable: str) -> bool:
        """True if a mask anywhere in the copy takes its picture from this CSS variable."""


def rewrite(file: StoredResponse, body: bytes, site: LinkResolver) -> tuple[bytes, set[str]]:
    """Returns a file's bytes for the copy, and what in it a browser will not load from disk."""
    if file.media_type == "text/css":
        sheet = _StyleSheetRewriter(file, site)
        return sheet.rewrite(body), sheet.blocked
    if file.media_type in HTML_TYPES:
        page = _PageRewriter(file, site)
        return page.rewrite(body), page.blocked
    return body, set()


class _FileRewriter:
    def __init__(self, file: StoredResponse, site: LinkResolver) -> None:
        self._file = file
        self._site = site
        self.blocked: set[str] = set()

    def _url_edits(
        self, value: str, syntax: UrlSyntax, destination: Callable[[str], Destination]
    ) -> list[Edit]:
        """Returns an edit of `value` for each URL in it that has to change."""
        edits = []
        for each in syntax.spans(value):
            found = destination(each.url)
            needs_cors = _CORS_PROPERTY.fullmatch(each.property)
            is_embedded = found.file and (needs_cors or self._site.is_used_as_mask(each.property))
            new = self._as_data_url(found) if is_embedded else found.written
            if new != each.url:
                edits.append(Edit(each.start, each.end, syntax.escape(new)))
        return edits

    def _as_data_url(self, found: Destination) -> str:
        """Returns a copied file as a `data:` URL, which needs no CORS, unless it is too large."""
        assert found.file
        if found.file.size > MAX_EMBEDDED_BYTES:
            self.blocked.add(EMBEDS)
            return found.written
        data = b64encode(self._site.body(found.file)).decode()
        _, mark, fragment = (absolute_url(found.written, "file:///") or "").partition("#")
        return f"data:{found.file.media_type};base64,{data}{mark}{fragment}"


class _StyleSheetRewriter(_FileRewriter):
    def rewrite(self, body: bytes) -> bytes:
        url = self._file.url
        charset = charset_of(self._file.content_type)
        source = EncodedText(body, css.encoding_of(body, charset))
        edits = self._url_edits(source.text, CSS, lambda x: self._site.destination(url, url, x))
        new = source.edited(edits)
        is_plain = source.text.isascii() and not source.encoding.startswith("utf-16")
        if not charset or is_plain or _has_bom(new):
            return new
        # On disk there is no header, and a sheet that names no encoding is read in its page's.
        if body.startswith(b'@charset "') and css.encoding_of(body, None) == source.encoding:
            return new
        rule = f'@charset "{source.encoding}";'.encode()
        return BYTE_ORDER_MARKS.get(source.encoding, rule) + new


class _PageRewriter(_FileRewriter):
    def rewrite(self, body: bytes) -> bytes:
        file = self._file
        served = parse_html(body, file.content_type)
        self._encoding = served.encoding or "utf-8"
        self._is_guessed = served.encoding_confidence != "certain"
        if file.media_type == XHTML:  # the copy is read as HTML
            body = with_end_tags(body)
        source = EncodedText(body, self._encoding)
        page = HtmlEditor(source.text)
        self._rewrite_document(page, base_url(page.document, file.url, file.content_base))
        bom = b""
        if self._needs_encoding_declaration(source, page):
            bom = BYTE_ORDER_MARKS.get(source.encoding, b"")
            if not bom:
                page.prepend_to_head(f'<meta charset="{source.encoding}">')
        new = source.edited(page.edits)
        return new if _has_bom(new) else bom + new

    def _needs_encoding_declaration(self, source: EncodedText, page: HtmlEditor) -> bool:
        """True if a browser might misread the page, or what it loads, with no header."""
        if self._is_guessed:
            # From disk a browser recognises UTF-8, but may take the © of windows-1252 for Cyrillic.
            is_evident = source.encoding == "utf-8" or source.text.isascii()
            return not is_evident and not source.text.startswith("<?xml")  # that may name it
        if source.bom or not charset_of(self._file.content_type):
            return False
        if source.encoding.startswith("utf-16"):
            return True
        # Past the head, a browser looks for a declaration only at the very start of the file.
        is_in_the_head = page.document.select_one(_ENCODING_DECLARATION) is not None
        body = source.edited(())
        on_disk = parse_html(body if is_in_the_head else body[:_PRESCANNED_BYTES])
        if on_disk.encoding_confidence == "certain":
            return on_disk.encoding != self._encoding
        # A link's query is sent in that encoding too, even if it is written with `&eacute;`.
        is_plain = html.unescape(source.text).isascii()
        return not is_plain or page.document.select_one(_INHERITS_ENCODING) is not None

    def _rewrite_document(self, page: HtmlEditor, base: str) -> None:
        document = page.document
        for found in url_attributes(document):
            if found.element.tag != "form" or found.attribute != "action":
                self._rewrite_attribute(page, found, base)
        self._rewrite_forms(page, base)
        for element in document.select("base[href]"):
            page.remove(element, "href")
        # A policy names the hosts and the hashes of the original, so it would block the copy.
        for element in document.select("meta[http-equiv=content-security-policy i]"):
            page.remove(element, "http-equiv")
        if _loads_modules(document):
            self.blocked.add(MODULES)
        for frame in document.select("iframe[srcdoc]"):
            inner = HtmlEditor(frame.attr("srcdoc") or "")
            self._rewrite_document(inner, base)
            page.edit_value(frame, "srcdoc", inner.edits)

    def _rewrite_attribute(self, page: HtmlEditor, found: UrlAttribute, base: str) -> None:
        element, attribute, value, syntax, _ = found

        def destination(written: str) -> Destination:
            sent = encode_query(written, self._encoding)
            new = self._site.destination(self._file.url, base, sent)
            is_a_template = not new.file and _PLACEHOLDER.search(written)
            if new.written == sent or is_a_template:
                return Destination(written, new.file)
            return new

        edits = self._url_edits(value, syntax, destination)
        if syntax is URL and attribute != "background" and element.tag != "a":
            edits = self._make_loadable(page, element, value, destination(value)) or edits
        page.edit_value(element, attribute, edits)
        if element.tag == "a" or syntax is CSS:
            return
        if edits or any(destination(written).file for written, _ in syntax.urls(value)):
            self._remove_security_attributes(page, element)

    def _make_loadable(
        self, page: HtmlEditor, element: Element, value: str, found: Destination
    ) -> list[Edit]:
        """Lets an element load its file from disk, and returns any edit of its URL for that."""
        if found.file is None:
            return []
        new = None
        if element.tag == "script":
            self._fix_script(page, element, found.file)
        elif element.tag == "track":
            new = self._as_data_url(found)
        elif element.tag == "use":
            new = self._inline_icon(page, element, found.file, found.written.partition("#")[2])
        elif element.tag in ("object", "embed", "iframe", "frame"):  # unlike an <img>, these load
            is_svg = found.file.media_type == "image/svg+xml"
            if is_svg and _SVG_LOADS_A_FILE.search(self._site.body(found.file)):
                self.blocked.add(SVG_ASSETS)
        return [Edit(0, len(value), new)] if new else []

    def _remove_security_attributes(self, page: HtmlEditor, element: Element) -> None:
        # A rewritten sheet has another hash, and a browser refuses CORS for files on disk.
        for name in _SECURITY_ATTRIBUTES:
            page.remove(element, name)
        if element.tag in ("source", "track") and isinstance(element.parent, Element):
            page.remove(element.parent, "crossorigin")

    def _fix_script(self, page: HtmlEditor, script: Element, file: StoredResponse) -> None:
        if _is_a_module(script):
            self.blocked.add(MODULES)
            return
        charset = charset_of(file.content_type)
        if not charset:
            return
        # Without its header, a script is read in the encoding that the page gives it.
        body = self._site.body(file)
        inherited = script.attr("charset") or self._encoding
        is_misread = css.decode(body, charset) != css.decode(body, inherited)
        if is_misread or (self._is_guessed and not body.isascii()):
            page.set(script, "charset", css.encoding_of(body, charset))

    def _inline_icon(
        self, page: HtmlEditor, use: Element, file: StoredResponse, icon: str
    ) -> str | None:
        """Copies the icon that a `<use>` names into the page, and returns its URL there."""
        if use.source_location is None:
            return None
        if file.url == self._file.url:
            return (absolute_url(f"#{icon}", "file:///") or "").removeprefix("file:///")
        # Each use gets its own, since a gradient is not drawn from an <svg> that is hidden.
        prefix = f"copy{use.source_location.start_tag.start_offset}-"
        definitions = self._site.sprite(file).definitions(unquote(icon), prefix)
        if definitions is None or not icon.isascii():
            self.blocked.add(SPRITES)
            return None
        page.insert_before(use, definitions)
        return f"#{prefix}{icon}"

    def _rewrite_forms(self, page: HtmlEditor, base: str) -> None:
        document = page.document
        for element in document.select("form"):
            self._rewrite_action(page, element, "action", element.attr("action"), base)
        for button in document.select(":is(button, input):is([formaction], [formmethod])"):
            form = _form_of(button, document)
            inherited = form.attr("action") if form is not None else None
            has_own = button.attr("formaction") is not None
            if has_own or _method_of(button, form) != _method_of(form):
                written = button.attr("formaction") if has_own else inherited
                self._rewrite_action(page, button, "formaction", written, base, form)

    def _rewrite_action(
        self,
        page: HtmlEditor,
        element: Element,
        attribute: str,
        written: str | None,
        base: str,
        form: Element | None = None,
    ) -> None:
        """Leads a GET to the copy of its target, whose scripts may answer it, as in a manual.

        Any other form goes to the original, as no file on disk can answer it.
        """
        method = _method_of(element, form)
        if method == "dialog" or _PLACEHOLDER.search(written or ""):
            return
        own = self._file.url
        sent = encode_query(written or "", self._encoding)
        found = self._site.destination(own, base if sent else own, sent)
        if found.file and method == "get":
            target: str | None = found.written
        else:
            # In a copy that is being adopted, `found` has the original of a file of the copy.
            target = absolute_url(sent if found.file else found.written, base) if sent else own
        is_inherited = element.attr(attribute) is None and form is not None
        if target is not None and (is_inherited or target not in (sent, absolute_url(sent))):
            page.set(element, attribute, target)


def _form_of(button: Element, document: Document) -> Element | None:
    name = button.attr("form")
    if name is None:
        return button.closest("form")
    return next((form for form in document.select("form") if form.attr("id") == name), None)


def _method_of(*button_and_form: Element | None) -> str:
    """Returns `get`, `post` or `dialog`, as the first of the elements that names one has it."""
    named = (
        x.attr("method" if x.tag == "form" else "formmethod")
        for x in button_and_form
        if x is not None
    )
    method = next((name.lower() for name in named if name is not None), "get")
    return method if method in ("post", "dialog") else "get"


def _has_bom(body: bytes) -> bool:
    return body.startswith(tuple(BYTE_ORDER_MARKS.values()))


def _is_a_module(script: Element) -> bool:
    return (script.attr("type") or "").strip().lower() == "module"


def _loads_modules(document: Document) -> bool:
    """True if a page loads modules in another way than by the `src` of a script."""
    for script in document.select("script:not([src])"):
        if (_IMPORTS_A_FILE if _is_a_module(script) else _CALLS_IMPORT).search(script.text):
            return True
    return document.select_one("link[rel~=modulepreload i]") is not None
