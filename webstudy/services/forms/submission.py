"""Makes the request with which a browser would send a form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scrapy.http import Response
from turbohtml import Element
from w3lib.encoding import html_body_declared_encoding

from webstudy.markup.tree import Tree
from webstudy.pages.headers import XHTML, content_type_of, header, media_type
from webstudy.pages.parsing import as_text, with_end_tags
from webstudy.pages.urls import evident_address, host_of, is_private, web_url, without_port
from webstudy.services.forms import encoding
from webstudy.services.forms.controls import read_controls
from webstudy.services.forms.filling import fill_in
from webstudy.services.forms.owners import controls_of, live_elements
from webstudy.services.referrers import Referrer
from webstudy.services.scope import ANSWERED_PRIVATELY, Scope


@dataclass(frozen=True, slots=True)
class Submission:
    """The request for a form that is filled in."""

    method: str
    url: str
    body: bytes
    headers: dict[str, str]
    scope: Scope


def submission_of(piece: Any, values: Mapping[str, object]) -> Submission:
    """Fills in a form, which is a `Piece` of the algebra, and returns its request."""
    page = piece.page
    tree: Tree = page._tree
    response: Response | None = page._response
    form: Element = piece._element
    if tree.is_xml or form not in live_elements(tree.document, "form"):
        raise ValueError("submit(): a browser sends no form that is in XML or in a <template>")
    controls = read_controls(controls_of(form, tree.document, _source_text(page._source, response)))
    button = fill_in(controls, values)

    def attribute(name: str) -> str:
        overriding = button and button.element.attr(f"form{name}")
        return (form.attr(name) if overriding is None else overriding) or ""

    method = attribute("method").lower()
    if method == "dialog":
        raise ValueError("submit(): this form only closes a dialog, and sends nothing")
    page_label = _encoding_of(tree, response)
    action = encoding.with_encoded_query(attribute("action"), encoding.first_charset([page_label]))
    url = _target(page, action.strip())
    accepted = re.split(r"[\s,]+", form.attr("accept-charset") or "")
    charset = encoding.first_charset([*accepted, page_label])
    entries = [entry for control in controls for entry in control.entries(charset)]
    scope = _scope(web_url(page.url or ""), response, _referrer_policies(form, tree, response))
    if method != "post":
        query = encoding.urlencoded(entries, charset)
        return Submission("GET", f"{url.partition('?')[0]}?{query}", b"", {}, scope)
    body, content_type = encoding.encoded_body(entries, attribute("enctype").lower(), charset)
    return Submission("POST", url, body, {"Content-Type": content_type}, scope)


def _source_text(source: str | bytes, response: Response | None) -> str:
    """Returns the characters that the parser has read, by which its positions count."""
    content_type = content_type_of(response) if response else ""
    if isinstance(source, bytes):
        return as_text(source, content_type)
    return with_end_tags(source) if media_type(content_type) == XHTML else source


def _encoding_of(tree: Tree, response: Response | None) -> str:
    """Returns the encoding in which the page was read, or for text, the one that it declares."""
    if tree.document.encoding:
        return tree.document.encoding
    declarations = "".join(meta.html for meta in tree.document.select("meta[charset],[http-equiv]"))
    codec = getattr(response, "encoding", None) or html_body_declared_encoding(declarations)
    return encoding.label_of_codec(codec or "utf-8")


def _target(page: Any, action: str) -> str:
    # With no action a form goes to its own page, whatever <base> says.
    url = web_url(page.urljoin(action) if action else page.url or "")
    if url:
        return url
    if page.url is None and ":" not in action:
        raise ValueError("submit(): the page has no URL: use Page.from_response or Page(…, url=)")
    raise ValueError(f"submit(): the form is sent to {action or page.url!r:.200}, not by http(s)")


def _referrer_policies(form: Element, tree: Tree, response: Response | None) -> list[str]:
    """Returns the policies that the page states, of which a later one overrides an earlier."""
    policies = header(response, "Referrer-Policy").split(",") if response else []
    metas = live_elements(tree.document, "meta[name=referrer i]")
    policies += [meta.attr("content") or "" for meta in metas]
    return [*policies, "no-referrer"] if form.matches("[rel~=noreferrer i]") else policies


def _scope(page_url: str | None, response: Response | None, policies: list[str]) -> Scope:
    """The page chose the action, so that is trusted no more than a redirect from the page."""
    if page_url is None:
        return Scope()
    referrer = Referrer.of(page_url, policies)
    host = host_of(page_url)
    was_sent = response and response.request and "cached" not in response.flags
    if response and was_sent and ANSWERED_PRIVATELY in response.meta:
        return Scope(from_private_host=response.meta[ANSWERED_PRIVATELY], referrer=referrer)
    # Where the page came from is not known, so its own host counts as one that the user typed.
    address = evident_address(without_port(host))
    return Scope((host,), address is not None and is_private(address), referrer=referrer)
