"""The records of the link checker and the mirror.

They are apart from `webstudy.items`, since defining all of those would slow the linter's start.
"""

from dataclasses import dataclass
from typing import NamedTuple


class Link(NamedTuple):
    """One reference from a page to a URL, with the line and the text that it has there."""

    target: str
    """The absolute URL without its fragment, or the text as written if that is not a URL."""
    fragment: str
    line: int
    text: str
    is_needed: bool = False
    """Whether the page needs the target in order to display, as it does an image."""
    flaw: str = ""
    """The kind of problem, if there is one in the reference itself rather than in its target."""
    referrer_policy: str = ""
    """The referrer policy that the element, its page or the page's headers name, if any."""
    written: str = ""
    """The reference as the page has it. It is not stored."""
    login: bytes = b""
    """Any `user:password@` of the reference, as an Authorization header. It is not stored."""


@dataclass(slots=True)
class Resource:
    """What came of checking one URL. The target of a redirect is a resource of its own."""

    url: str
    status: int | None = None
    kind: str = ""
    """The kind of problem, if there is one."""
    detail: str = ""
    location: str = ""
    media_type: str = ""
    role: str = ""
    """It is `file` for a part of the site, `sitemap` for a sitemap, and otherwise empty."""
    anchors: frozenset[str] | None = None
    links: tuple[Link, ...] = ()
    rendered: bool | None = None
    """Whether the browser managed to render it, or None if it was not sent to the browser."""
    why_unrendered: str = ""
    location_login: bytes = b""
    """What `Link.login` is for a link. No URL of a check has a login in it."""
    fingerprint: str = ""
    """Of a page's text, by which the next check sees whether it has become another."""


@dataclass(frozen=True, slots=True)
class Resources:
    """The item of a link check or a mirror: a batch of checked URLs that are stored together."""

    resources: tuple[Resource, ...]
    known: int
    """How many URLs there are to check, so far."""


class ProblemRow(NamedTuple):
    """The record that a link check exports for each problem. `source` is the linking page."""

    severity: str
    kind: str
    target: str
    source: str
    line: int
    link_text: str
    status: int | None
    detail: str


@dataclass(frozen=True, slots=True)
class FileRow:
    """The record that Websnarf exports for each file that it has copied."""

    url: str
    path: str
    media_type: str
    bytes: int
    kept_because: str = ""
    """The fault for which the file is still that of an earlier run, if it is."""
    blocked_on_disk: str = ""
    """What a browser will not load for this file from disk, if anything."""
