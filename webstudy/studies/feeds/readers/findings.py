"""What a reader finds in a document, and the rules that hold for every format alike."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.cleanup import plain
from webstudy.studies.feeds.dates import latest_meaning, moment_of
from webstudy.studies.feeds.story import (
    CANCELED,
    MAX_HEADLINE,
    UNTIL_FURTHER_NOTICE,
    WITHHELD,
    Attachment,
    Story,
    Unreadable,
    date_of,
    headline_of,
    opening,
    stamp,
)

_KILLS = {
    **dict.fromkeys(("canceled", "cancelled", "kill", "killed", "withdrawn", "deleted"), CANCELED),
    **dict.fromkeys(("withheld", "withhold", "hold"), WITHHELD),
}
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:|//")
_RELATIVE_FILE = re.compile(r"^file:(?:///(?=\./)|(?!/))")
_EMBARGO_IN_WORDS = re.compile(r"(?<!sin )embarg|sperre?frist|hold for release", re.I)
_EMBARGO_IN_A_HEADLINE = re.compile(r"\W*(?:embargoed\b|(?:embargo|sperre?frist) ?[:\d])", re.I)
_KILL_IN_WORDS = re.compile(r"\bKILL\b")
_QUOTED = 60


class Findings:
    """Collects the stories of one document, its problems, and remarks on it.

    A problem is a story that is lost or held back. A remark is a detail that was left out of one.
    """

    def __init__(self, url: str = "") -> None:
        self.url = url
        """Where the document came from, or empty for a file."""
        self.stories: list[Story] = []
        self.problems: list[str] = []
        self.remarks: list[str] = []
        self._label = ""

    @contextmanager
    def item(self, label: str = "") -> Iterator[None]:
        """Names what is found in one item, and lets whatever goes wrong cost only that item."""
        outer = self._label
        self._label += f"{label}: " if label else ""
        remarks_before = len(self.remarks)
        try:
            yield
        except Exception as error:  # whatever a parser raises
            del self.remarks[remarks_before:]
            self.problem(_reason(error))
        finally:
            self._label = outer

    def problem(self, what: str) -> None:
        self.problems.append(self._label + what)

    def remark(self, what: str) -> None:
        self.remarks.append(self._label + what)

    def add(self, story: Story) -> None:
        """Keeps a story, with its first words as the headline if it has none, or keeps a kill."""
        if not story.status:
            self._check_words(story)
            self.stories.append(replace(story, headline=headline_of(story.headline, story.body)))
            return
        if not (story.guid or story.link):
            if not story.headline:
                raise Unreadable("it is a kill that does not say which story it kills")
            self.remark("it is a kill without an id, so its story is known only by its words")
        self.stories.append(replace(story, headline=story.headline[:MAX_HEADLINE]))

    def _check_words(self, story: Story) -> None:
        """Remarks on an embargo or a kill that an agency has only put into words."""
        if not story.embargo and _EMBARGO_IN_WORDS.search(story.notes):
            self.remark("its notes speak of an embargo, but it has no time of release")
        elif not story.embargo and _EMBARGO_IN_A_HEADLINE.match(story.headline):
            self.remark("its headline speaks of an embargo, but it has no time of release")
        if _KILL_IN_WORDS.search(story.notes):
            self.remark("its notes speak of a kill, but its status does not, so nothing is killed")

    def date(self, name: str, text: str) -> str:
        """Reads a date. One that cannot be read is absent, with a remark."""
        date = date_of(text)
        if text.strip() and not date:
            self.remark(f"its {name}, {quoted(text)}, is not a certain date, and is left out")
        return date

    def embargo(self, name: str, text: str) -> str:
        """Reads the end of an embargo, so that no reading of it could be later."""
        if not text.strip():
            return ""
        moment = moment_of(text)
        if moment is None:
            return self.hold(f"its {name}, {quoted(text)}, is not a certain date")
        if moment.tzinfo:
            return stamp(moment)
        end = stamp(latest_meaning(moment))
        if is_ahead(end):
            self.remark(f"its {name}, {quoted(text)}, has no time zone, so it is held until {end}")
        return end

    def hold(self, why: str) -> str:
        """Returns an embargo without an end.

        The story is still kept, so that it takes the place of an earlier version that is waiting.
        """
        self.problem(f"{why}, so it is held back")
        return UNTIL_FURTHER_NOTICE

    def release(self, status: str, name: str, text: str) -> str:
        """Returns the embargo that follows from a publishing status and a time of release."""
        if kill_of(status):
            return ""
        word = status.lower()
        if word in ("", "usable") or (word == "embargoed" and text.strip()):
            return self.embargo(name, text)
        return self.hold(f"its status is {quoted(status)}")

    def urgency(self, text: str) -> int | None:
        text = text.strip()
        if re.fullmatch("0?[1-9]", text):
            return int(text)
        if text:
            self.remark(f"its urgency, {quoted(text)}, is not from 1 to 9, and is left out")
        return None

    def link(self, written: str, base: str = "") -> str:
        """Makes a story's link absolute. It keeps the fragment, by which blogs name an entry."""
        link = web_url(written, base or self.url or None) if written else ""
        if link is None:
            self.remark(f"its link, {quoted(written)}, is not a web address, and is left out")
        fragment = "".join(written.partition("#")[1:])
        return link + plain(fragment).replace(" ", "%20") if link else ""

    def attachments(self, given: Iterable[Attachment], base: str = "") -> tuple[Attachment, ...]:
        """Returns each attachment once, with its address made absolute unless it is a path."""
        kept: dict[str, Attachment] = {}
        for attachment in given:
            url = _address(attachment.url.strip(), base or self.url)
            if not url:
                name = quoted(attachment.url or attachment.caption) or "without a name"
                self.remark(f"its attachment {name} has no usable address, and is left out")
                continue
            if url in kept and kept[url].media_type.endswith("*") and attachment.media_type:
                kept[url] = kept[url]._replace(media_type=attachment.media_type)
            details = zip(kept.get(url, attachment)[1:], attachment[1:], strict=True)
            kept[url] = Attachment(url, *(plain(first or later) for first, later in details))
        return tuple(kept.values())


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "its markup nests too deep"
    return str(error) if isinstance(error, Unreadable) else f"{type(error).__name__}: {error}"


def _address(reference: str, base: str) -> str:
    if not reference:
        return ""
    path = _RELATIVE_FILE.sub("", reference)
    if base or _SCHEME.match(path):
        return web_url(path, base or None) or ""
    return plain(path)


def kill_of(status: str) -> str:
    """Returns `CANCELED` or `WITHHELD` for a publishing status that kills, else an empty text."""
    return _KILLS.get(status.strip().lower(), "")


def is_ahead(embargo: str) -> bool:
    """Says whether an embargo has yet to end."""
    return embargo > stamp(datetime.now(UTC))


def serial_of(version: str) -> int:
    return int(version) if re.fullmatch(r"\s*[0-9]{1,18}\s*", version) else 0


def distinct(texts: Iterable[str]) -> tuple[str, ...]:
    """Returns the texts that are not empty, each once and as one line."""
    return tuple(dict.fromkeys(filter(None, map(plain, texts))))


def joined(texts: Iterable[str], separator: str = " ") -> str:
    return separator.join(distinct(texts))


def quoted(text: str) -> str:
    """Shortens a source's words for a message."""
    return opening(text.strip(), _QUOTED)


def not_a_story(kind: str) -> Unreadable:
    """Returns the error for an item that is a picture, an event or the like."""
    article = "an" if kind[:1] in tuple("aeiou") else "a"
    return Unreadable(f"it is {article} {quoted(kind)} item, not a text story")
