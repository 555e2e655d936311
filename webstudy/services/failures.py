"""The types that describe why a service failed. Import them from `webstudy.services`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from scrapy.http import Response

MAX_LEGS_KEPT = 100
MAX_LEGS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class FailedLeg:
    """One attempt that a service made, and why it failed. docs/services.md lists the kinds."""

    kind: str
    detail: str
    url: str = ""
    """The URL that was asked for; empty for `stall` and `fail`."""
    final_url: str = ""
    """The URL that redirects had led to when the attempt failed."""
    response: Response | None = field(default=None, repr=False, compare=False)
    connected: bool = False
    """Whether a connection to a host was made."""
    answered: bool = False
    """Whether a host sent any HTTP response, even if only for robots.txt or as a redirect."""
    robots_txt: Response | None = field(default=None, repr=False, compare=False)
    """The error that robots.txt was answered with, if that is why. It is not public."""

    @property
    def status(self) -> int | None:
        return None if self.response is None else self.response.status

    def __str__(self) -> str:
        route = self.url if self.final_url in ("", self.url) else f"{self.url} -> {self.final_url}"
        return f"{route} {self.kind} ({self.detail})".lstrip()


class ServiceFailure(Exception):
    """Raised when a service gives no response. `legs` holds its failed attempts, in order.

    An errback receives it as `failure.value`.
    """

    def __init__(self, legs: Iterable[FailedLeg]) -> None:
        # An endless retry must not collect failures without end.
        self.legs = tuple(legs)[-MAX_LEGS_KEPT:]
        super().__init__(self.legs)

    def __str__(self) -> str:
        earlier = len(self.legs) - MAX_LEGS_SHOWN
        shown = "; ".join(map(str, self.legs[-MAX_LEGS_SHOWN:]))
        return f"{earlier} earlier legs; {shown}" if earlier > 0 else shown
