"""A file of a feed, and what can be seen by reading it as a customer's program would."""

import json
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

import turbohtml
from lxml import etree

_UNCHECKED = ("txt", "md", "csv", "css", "dtd", "dcl", "xsl")
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
_ATOM = {"atom": "http://www.w3.org/2005/Atom", "at": "http://purl.org/atompub/tombstones/1.0"}
_REFERENCES = etree.XPath("//@href | //@src", smart_strings=False)
_ENTRIES = etree.XPath(
    "/*/atom:entry/atom:id/text() | /*/at:deleted-entry/@ref", namespaces=_ATOM, smart_strings=False
)
_OUTSIDE = re.compile(r"[A-Za-z][\w+.-]*:|//")


class FileInspection(NamedTuple):
    """What parsing a file has shown: what is wrong with it, or else what it refers to."""

    flaw: str = ""
    links: tuple[str, ...] = ()
    """The paths in the archive that it refers to."""
    entries: tuple[str, ...] = ()
    """The ids of the stories that stand in it or are withdrawn by it, if it is an Atom feed."""


@dataclass(eq=False)
class EditionFile:
    """One file of an edition's archive. A story's file knows the headline that it must show."""

    path: str
    data: bytes
    headline: str = ""

    @cached_property
    def inspection(self) -> FileInspection:
        """Parses the file, only once even if it is a story's that many feeds share."""
        try:
            text, references, entries = self._read()
        except (ValueError, etree.XMLSyntaxError) as error:
            return FileInspection(f"is not well formed: {getattr(error, 'msg', error)}")
        word = max(re.findall(r"\w+", self.headline), key=len, default="")
        if not self.data.strip() or (word not in text and word.casefold() not in text.casefold()):
            return FileInspection(
                f"is incomplete: it lacks {'its headline' if word else 'all text'}"
            )
        inside = (re.split("[#?]", x)[0] for x in references if not _OUTSIDE.match(x))
        folder = posixpath.dirname(self.path)
        links = (posixpath.normpath(posixpath.join(folder, unquote(x))) for x in inside if x)
        return FileInspection("", tuple(links), tuple(entries))

    def _read(self) -> tuple[str, list[str], list[str]]:
        """Parses the file by its suffix, and returns its text, its links and its Atom entries."""
        suffix = self.path.rpartition(".")[2]
        if suffix in _UNCHECKED:
            return self.data.decode(), [], []
        if suffix == "json":
            return str(json.loads(self.data)), [], []
        if suffix in ("html", "htm"):
            page = turbohtml.parse(self.data.decode())
            if page.errors:
                raise ValueError(f"{page.errors[0].code}, line {page.errors[0].line}")
            linking = page.select("[href], [src]")
            return page.text, [x.attr("href") or x.attr("src") or "" for x in linking], []
        root = etree.fromstring(self.data, _PARSER)
        text = etree.tostring(root, method="text", encoding="unicode") if self.headline else ""
        return text, _REFERENCES(root), _ENTRIES(root)
