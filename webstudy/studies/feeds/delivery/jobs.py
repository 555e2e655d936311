"""A delivery's input, its result and its error, which all kinds of destination share."""

import asyncio
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from pathlib import Path

from webstudy.studies.feeds.config import Feed
from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.state import FeedState


class DeliveryError(Exception):
    """A delivery has failed. `is_transient` says whether another attempt may succeed."""

    def __init__(self, why: str, *, is_transient: bool) -> None:
        super().__init__(why)
        self.is_transient = is_transient


@dataclass(frozen=True)
class UploadHistory:
    """What a feed's uploads must remember about its server, from one run to the next."""

    part_files_stay: bool = False
    """The account can neither rename nor delete a `.part` file, so it is sent no more of them."""
    unfinished: tuple[str, ...] = ()
    """The archives that were begun under their final names, and may be there in part."""


@dataclass
class DeliveryJob:
    """An archive to deliver, with what is known of earlier uploads to its destination."""

    archive: Path
    part_name: str
    """Its name until it is whole. A feed always has the same, so broken uploads do not pile up."""
    history: UploadHistory = field(default_factory=UploadHistory)
    save: Callable[[UploadHistory], None] = lambda history: None
    """Stores the history durably before it returns."""
    is_unconfirmed: bool = False
    """A server has not answered the request that would show the archive to the customer."""

    @property
    def may_have_arrived(self) -> bool:
        """True if the customer may have some of the stories, although the delivery failed."""
        return self.is_unconfirmed or bool(self.history.unfinished)

    def update_history(self, history: UploadHistory) -> None:
        """Replaces the history. It is saved first, in case the process is killed next."""
        if history != self.history:
            self.save(history)
            self.history = history

    def explain(self, failure: str) -> str:
        """Adds to the reason for a failure what may be lying on the customer's server."""
        if not self.history.unfinished:
            return failure
        warning = f"the customer may have an incomplete {', '.join(self.history.unfinished)}"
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


def new_job(feed: Feed, archive: Path, state: FeedState) -> DeliveryJob:
    """Makes a job whose upload history is kept in the state. Call it in the loop's thread."""
    loop = asyncio.get_running_loop()
    key = f"traces {digest(feed.name, feed.deliver.name)}"

    async def store(history: UploadHistory) -> None:
        with state.transaction():
            state.note(**{key: astuple(history)})

    def save(history: UploadHistory) -> None:
        # The state may be used only by the thread that has opened it.
        asyncio.run_coroutine_threadsafe(store(history), loop).result()

    part_files_stay, unfinished = state.fact(key) or astuple(UploadHistory())
    history = UploadHistory(part_files_stay, tuple(unfinished))
    return DeliveryJob(archive, f"{feed.slug}-{state.token}.part", history, save)
