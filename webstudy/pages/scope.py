"""What a spider tells the fetcher about where one request may go and what it wants back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

SCOPE = "webstudy_scope"
"""The key in `request.meta`. Without it, the hosts written in the service are trusted."""

ANSWERED_PRIVATELY = "webstudy_answered_privately"
"""The key in `response.meta` that says whether the answer came from a private address."""

SITEMAPS = "webstudy_sitemaps"
"""The key in `response.meta` for the sitemaps that the host's robots.txt names."""

UNDELAYED = "undelayed "
"""Begins the name of a `download_slot` that has no `DOWNLOAD_DELAY`."""


@dataclass(frozen=True, slots=True)
class Scope:
    trusted_hosts: Collection[str] = ()
    """Hosts that the user typed: they may have private addresses."""

    from_private_host: bool = False
    """The URL was found on a private host, so it may lead to another."""

    avoids: Callable[[str], bool] | None = None
    """Says of a redirect's target that it is not to be fetched."""

    robots_txt_avoids: Callable[[str], bool] | None = None
    """The same for a redirect of robots.txt."""

    media_types: Collection[str] | None = None
    """If given, a body of any other type is not downloaded."""

    on_transfer: Callable[[], None] | None = None
    """Called when a request leaves our own queues."""
