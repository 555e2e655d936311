"""What a spider tells the fetcher about where one request may go and what it wants back."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from scrapy.http import Response

from webstudy.services.referrers import Referrer

SCOPE = "webstudy_scope"
"""The key in `request.meta`. Without it, the hosts written in the service are trusted."""

ANSWERED_PRIVATELY = "webstudy_answered_privately"
"""The key in `response.meta` that says whether the answer came from a private address."""

SITEMAPS = "webstudy_sitemaps"
"""The key in `response.meta` for the sitemaps that the host's robots.txt names."""

UNDELAYED = "undelayed "
"""A `download_slot` whose name begins with this has no `DOWNLOAD_DELAY`."""


class ServerQueue(Protocol):
    """The requests that wait for one server's rate limit."""

    waiting: int


@dataclass(frozen=True, slots=True)
class Scope:
    """The bounds of one request and its redirects. A spider puts it in `request.meta[SCOPE]`."""

    trusted_hosts: Collection[str] = ()
    """The hosts that may have private addresses, because the user typed them."""

    from_private_host: bool = False
    """Whether the URL was found on a private host, in which case it may lead to another."""

    avoids: Callable[[str], bool] | None = None
    """Is given the target of each redirect, and returns True if that must not be fetched."""

    robots_txt_avoids: Callable[[str], bool] | None = None
    """Does the same as `avoids` for the redirects of robots.txt."""

    media_types: Collection[str] | None = None
    """If given, a body of any other type is not downloaded."""

    before_leg: Callable[[], Awaitable[object]] | None = None
    """Is awaited before each leg, with the leg's clock stopped: a rate limiter's `acquire`, say."""

    on_transfer: Callable[[], None] | None = None
    """Is called when the request has finished waiting in our own queues, and is sent."""

    on_response: Callable[[Response], None] | None = None
    """Is given each redirect and each final response, those of robots.txt too."""

    defer_if: Callable[[ServerQueue], bool] | None = None
    """Is called before a leg that has had no response yet queues for its server's rate limit. If it
    returns True, the leg fails as `crowded` instead, so that the caller can try it later."""

    fails_on_busy_robots_txt: bool = False
    """Whether a 408 or a 429 for robots.txt fails the leg. Otherwise it allows all, like a 404."""

    takes_cut_streams: bool = False
    """Whether a compressed body that the server has cut short, inside a correct length, is given as
    far as it goes and flagged "dataloss". Otherwise it fails as any cut body does."""

    is_repeat: bool = False
    """Whether this is a retry, which the HTTP cache must not answer with the same failure."""

    referrer: Referrer | None = None
    """The page that the Referer and Origin headers are to name, through every redirect."""
