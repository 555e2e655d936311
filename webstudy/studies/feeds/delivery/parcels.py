"""What is delivered, and what comes of trying."""

import asyncio
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from pathlib import Path

from webstudy.studies.feeds.config import Feed
from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.state import State


class Undeliverable(Exception):
    """A delivery has failed. `may_pass` says whether another try might succeed."""

    def __init__(self, why: str, *, may_pass: bool) -> None:
        super().__init__(why)
        self.may_pass = may_pass


@dataclass(frozen=True)
class Traces:
    """What a feed's uploads must remember about its server, from one run to the next."""

    keeps_drafts: bool = False
    """The account can neither rename nor delete a draft, so it is sent no more of them."""
    unfinished: tuple[str, ...] = ()
    """The archives that were begun under their final names, and may be there in part."""


@dataclass
class Parcel:
    """An archive to deliver, and the name that it has at its destination until it is whole."""

    archive: Path
    draft_name: str
    """It is the same for each edition of a feed, so that broken-off uploads do not pile up."""
    traces: Traces = field(default_factory=Traces)
    save: Callable[[Traces], None] = lambda traces: None
    """Stores the traces where the end of the process cannot lose them, and only then returns."""
    is_unconfirmed: bool = False
    """A server has not answered the request that would show the archive to the customer."""

    @property
    def may_have_arrived(self) -> bool:
        """Says whether the customer may have some of the stories, though the delivery failed."""
        return self.is_unconfirmed or bool(self.traces.unfinished)

    def remember(self, traces: Traces) -> None:
        if traces != self.traces:
            self.save(traces)
            self.traces = traces

    def explain(self, failure: str) -> str:
        """Adds to the reason for a failure what may be lying on the customer's server."""
        if not self.traces.unfinished:
            return failure
        warning = f"the customer may have an incomplete {', '.join(self.traces.unfinished)}"
        return f"{failure}; {warning}" if failure else warning


@dataclass
class Receipt:
    """How an archive was delivered."""

    name: str
    """The name that it has at its destination."""
    remarks: list[str] = field(default_factory=list)
    """What was done in another way than usual."""
    problems: list[str] = field(default_factory=list)
    """What the customer needs to be told."""


def parcel_for(feed: Feed, archive: Path, state: State) -> Parcel:
    """Makes a parcel whose traces are kept in the state. Call it in the event loop's thread."""
    loop = asyncio.get_running_loop()
    key = f"traces {digest(feed.name, feed.deliver.name)}"

    async def store(traces: Traces) -> None:
        with state.transaction():
            state.note(**{key: astuple(traces)})

    def save(traces: Traces) -> None:
        # The state may be used only by the thread that has opened it.
        asyncio.run_coroutine_threadsafe(store(traces), loop).result()

    keeps_drafts, unfinished = state.fact(key) or astuple(Traces())
    traces = Traces(keeps_drafts, tuple(unfinished))
    return Parcel(archive, f"{feed.slug}-{state.token}.part", traces, save)
