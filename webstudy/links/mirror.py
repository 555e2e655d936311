"""Keeps what was downloaded, and then writes it as a site that works from disk."""

import codecs
import hashlib
import posixpath
import shutil
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import quote

import turbohtml

from webstudy.items import FileRow
from webstudy.links import css
from webstudy.links.extraction import as_sent, base_of, link_to
from webstudy.links.file_names import file_names
from webstudy.links.findings import Findings
from webstudy.links.url_attributes import url_attributes
from webstudy.links.visiting import Visit
from webstudy.pages.headers import HTML_TYPES, charset_of, content_base, content_type_of
from webstudy.pages.parsing import parse_html
from webstudy.runs.errors import BadInput
from webstudy.runs.store import disk_errors

SITE = "site"


def refuse_to_replace_others(folder: Path) -> None:
    """Raises `BadInput` if the folder has a `site` that is not an earlier mirror."""
    if (folder / SITE).exists() and not (folder / "files.csv").exists():
        raise BadInput(f"{folder / SITE} is not a copy that websnarf made: give another out=")


class Mirror:
    """Holds the downloads in a hidden folder until all are there and links can be rewritten."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._work = folder, folder / ".unfinished"
        self._headers: dict[str, tuple[str, str, str]] = {}
        shutil.rmtree(self._work, ignore_errors=True)

    def keep(self, visit: Visit) -> None:
        """Saves the body of a successful visit, unless it is a challenge to robots."""
        resource, response = visit
        if response is None or not 200 <= response.status < 300 or resource.kind == "blocked":
            return
        base = content_base(response)
        self._headers[resource.url] = resource.media_type, content_type_of(response), base
        with disk_errors(self._folder):
            self._work.mkdir(exist_ok=True)
            self._download(resource.url).write_bytes(response.body)

    def write(self, findings: Findings, start: str) -> list[FileRow]:
        """Writes the site, and returns a row for each file.

        The copy appears whole, in place of any earlier one.
        """
        twins = self._twins(start)
        types = {url: headers[0] for url, headers in self._headers.items() if url not in twins}
        names = file_names(types, start)
        leads_to = {}
        for url, ending in zip(findings.urls, findings.endings, strict=True):
            final = findings.urls[ending.final]
            name = names.get(twins.get(final, final))
            if name:
                leads_to[url] = name, ending.fragment
        site, rows = self._work / SITE, []
        with disk_errors(self._folder):
            for url, name in sorted(names.items()):
                body = self._rewritten(url, partial(_relative, leads_to, name))
                (site / name).parent.mkdir(parents=True, exist_ok=True)
                (site / name).write_bytes(body)
                self._download(url).unlink()
                rows.append(FileRow(url, name, self._headers[url][0], len(body)))
            if not (site / "index.html").exists():
                (site / "index.html").write_text(_signpost(names[start]), encoding="utf-8")
            if (self._folder / SITE).exists():
                (self._folder / SITE).rename(self._work / "earlier")
            site.rename(self._folder / SITE)
        return rows

    def clear_up(self) -> None:
        shutil.rmtree(self._work, ignore_errors=True)

    def _twins(self, start: str) -> dict[str, str]:
        """Finds each directory that is the same page as its index.html, so they share a file."""
        twins = {}
        for url in self._headers:
            index = f"{url}index.html"
            if url.endswith("/") and index in self._headers:
                first, second = (self._download(each).read_bytes() for each in (url, index))
                if first == second:
                    twins.update({url: index} if index == start else {index: url})
        return twins

    def _download(self, url: str) -> Path:
        return self._work / hashlib.sha256(url.encode()).hexdigest()

    def _rewritten(self, url: str, relative: Callable[[str, str], str]) -> bytes:
        body = self._download(url).read_bytes()
        media_type, content_type, content_base = self._headers[url]
        if media_type == "text/css":
            sheet = css.decode(body, charset_of(content_type))
            try:
                return _encoded(css.rewritten(sheet, partial(relative, url)))
            except RecursionError:  # reported as unreadable when it was fetched
                return body
        if media_type not in HTML_TYPES:
            return body
        document = parse_html(body, content_type, keep_source=True)
        base = base_of(document, url, content_base)
        _rewrite(document, lambda written: relative(base, as_sent(written, document.encoding)))
        if document.encoding and not body.isascii() and document.encoding.lower() != "utf-8":
            # A script is read in the encoding of its page, which is about to change.
            for script in document.select("script[src]:not([charset])"):
                script.attrs["charset"] = document.encoding
        return _encoded(document.to_source())


def _rewrite(document: turbohtml.Document, change: Callable[[str], str]) -> None:
    for element, attribute, value, syntax, _ in list(url_attributes(document)):
        new = syntax.rewritten(value, change)
        if new == value:
            continue
        if attribute:
            element.attrs[attribute] = new
        else:
            element.text = new
    for base in document.select("base[href]"):
        del base.attrs["href"]
    # A rewritten sheet has another hash, and a browser refuses CORS for files on disk.
    for element in document.select("[integrity], [crossorigin]"):
        for attribute in ("integrity", "crossorigin"):
            element.attrs.pop(attribute, None)
    for frame in document.select("iframe[srcdoc]"):
        inner = parse_html(frame.attr("srcdoc") or "")
        _rewrite(inner, change)
        frame.attrs["srcdoc"] = inner.html


def _relative(leads_to: dict[str, tuple[str, str]], own: str, base: str, written: str) -> str:
    """Rewrites a link in the file `own` to lead to the copy, or without one to the original."""
    link = link_to(written, base, 0, "", False)
    if link is None or link.flaw:
        return written
    name, fragment = leads_to.get(link.target, ("", ""))
    ending = f"#{fragment or link.fragment}" if fragment or link.fragment else ""
    if not name:
        return link.target + ending
    if name == own and written.startswith("#"):
        return written
    return quote(posixpath.relpath(f"/{name}", posixpath.dirname(f"/{own}"))) + ending


def _encoded(text: str) -> bytes:
    """Encodes as UTF-8, with a byte-order mark to outrank any encoding that the text declares."""
    return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode(errors="replace")


def _signpost(name: str) -> str:
    """Returns an index.html that sends the browser on to the start page."""
    target = escape(quote(name))
    return (
        f'<!doctype html>\n<meta http-equiv="refresh" content="0; url={target}">\n'
        f'<title>Mirror</title>\n<a href="{target}">The start page</a>\n'
    )
