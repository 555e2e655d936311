"""Collects what a reader finds in a document, by rules that hold for every format alike."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.body import plain_text
from webstudy.studies.feeds.cleanup import clean_line
from webstudy.studies.feeds.dates import (
    earliest_possible_utc,
    latest_possible_utc,
    names_only_a_day,
    parse_datetime,
)
from webstudy.studies.feeds.readers import notices
from webstudy.studies.feeds.story import (
    CANCELED,
    MAX_HEADLINE,
    UNTIL_FURTHER_NOTICE,
    WITHHELD,
    Attachment,
    Story,
    Unreadable,
    excerpt,
    headline_or_excerpt,
    iso_timestamp,
)

_KILL_STATUSES = {
    **dict.fromkeys(("canceled", "cancelled", "kill", "killed", "withdrawn", "deleted"), CANCELED),
    **dict.fromkeys(("withheld", "withhold", "hold"), WITHHELD),
}
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:|//")
_RELATIVE_FILE = re.compile(r"^file:(?:///(?=\./)|(?!/))")
_PARAGRAPH = re.compile(r"<(p|h2)>.*?</\1>", re.DOTALL)
_YEAR = re.compile(r"(?<!to )(?<!until )\b20\d\d\b(?! ?[A-Z]{3})")  # not the time 2030 GMT
_LEAD_LINES = 4
"""A subheading, a dateline and a byline may stand before the first paragraph."""
_DAY = timedelta(days=1)
_MAX_QUOTE = 60


class StoryCollector:
    """Collects the stories of one document, its problems, and remarks on it.

    A problem is a story that is skipped or held back, and makes the exit status 1. A remark is a
    detail that was left out of a story, and is only a note in the report. The `read_` methods parse
    one value, and record a remark or a problem if it is bad. Their `name` is what the message calls
    that value.
    """

    def __init__(
        self,
        url: str = "",
        zone: tzinfo | None = None,
        is_released: Callable[[str], bool] | None = None,
    ) -> None:
        """`is_released` tells whether the editors say that a line or a note is no notice."""
        self._is_released = is_released or (lambda line: False)
        self.url = url
        """Where the document came from, or empty for a file."""
        self.language = ""
        """That of the document, in which the names of months are read. A reader sets it."""
        self._zone = zone
        self._vague_dates: dict[str, str] = {}
        self.stories: list[Story] = []
        self.problems: list[str] = []
        self.remarks: list[str] = []
        self.kills_in_words: list[Story] = []
        """Such a kill may have an id of its own, and not that of the story that it means."""
        self.held_unless_aimed: dict[Story, Story] = {}
        """For each of those that may be news, the story that it is if it fits no earlier one."""
        self._asides: list[str] = []
        self._slugs: list[str] = []
        self._label = ""

    @contextmanager
    def item(self, label: str = "") -> Iterator[None]:
        """Turns any error in the block into a problem, so that a bad item costs only itself.

        The `label`, such as `story 3`, is put before the problems and remarks from the block.
        """
        outer = self._label
        self._label += f"{label}: " if label else ""
        remarks_before = len(self.remarks)
        asides_before = len(self._asides)
        slugs_before = len(self._slugs)
        try:
            yield
        except Exception as error:  # whatever a parser raises
            del self.remarks[remarks_before:]
            self.problem(_describe_error(error))
        finally:
            self._label = outer
            del self._asides[asides_before:]
            del self._slugs[slugs_before:]

    def problem(self, what: str) -> None:
        self.problems.append(self._label + what)

    def remark(self, what: str) -> None:
        self.remarks.append(self._label + what)

    def add(self, story: Story) -> None:
        """Adds a story or a kill. A story without a headline gets its first words as one."""
        dates = self._vague_dates.keys() & {story.published, story.updated, story.expires}
        story = replace(story, vague_dates={date: self._vague_dates[date] for date in dates})
        story = self._with_notes_out_of_text(story)
        if not story.status:
            story = self._with_notices_obeyed(story)
        if not story.status:
            self.stories.append(
                replace(story, headline=headline_or_excerpt(story.headline, story.body))
            )
            return
        if not (story.guid or story.link):
            if not story.headline:
                raise Unreadable("it is a kill that does not say which story it kills")
            self.remark("it is a kill without an id, so its story is known only by its words")
        self.stories.append(replace(story, headline=story.headline[:MAX_HEADLINE]))

    def read_note(self, text: str, role: str = "", may_be_passed_on: bool = True) -> str:
        """Returns an editor's note, or "" for a private one, whose embargo or kill still counts."""
        self.heed(text)
        return text if may_be_passed_on and not notices.is_private(text, role) else ""

    def heed(self, *texts: str) -> None:
        """Takes notes to editors, whose words may embargo or kill the current item."""
        self._asides += distinct_lines(texts)

    def heed_labels(self, *texts: str) -> None:
        """Like `heed`, for a slug or a second headline, where the same words may be news."""
        self._slugs += distinct_lines(texts)

    def _with_notes_out_of_text(self, story: Story) -> Story:
        """Moves paragraphs such as `Eds: Adds quotes.` from a story's text to its notes."""
        notes = [story.notes]

        def take_out(paragraph: re.Match[str]) -> str:
            text = clean_line(plain_text(paragraph[0]))
            if not notices.is_a_note(text):
                return paragraph[0]
            notes.append(self.read_note(text))
            return ""

        body = _PARAGRAPH.sub(take_out, story.body)
        return replace(story, body=body, notes=join_distinct(notes))

    def _with_notices_obeyed(self, story: Story) -> Story:
        """Gives a story the kill or the embargo that it has only in words."""
        notes = self._unreleased(self._asides)
        lead = distinct_lines(story.text.split("\n", _LEAD_LINES)[:_LEAD_LINES])
        lines = self._unreleased([story.headline, story.abstract, *lead, *self._slugs])
        kill = notices.kill_in(notes, lines, story.headline)
        if kill and kill.status:
            headline = notices.without_kill_label(story.headline) or story.headline
            killed = replace(story, headline=headline, status=kill.status, embargo="")
            self.kills_in_words.append(killed)
            if kill.may_be_news:
                self.held_unless_aimed[killed] = replace(story, embargo=UNTIL_FURTHER_NOTICE)
            return killed
        if kill:
            why = f'"{shortened(kill.words)}" may be a kill, of this story or of another'
            return replace(story, embargo=self.hold_indefinitely(why))
        terms = self._unreleased([story.usage_terms])
        embargoes = notices.embargoes_in(notes, [*lines, *terms], self.language)
        if not embargoes or story.embargo == UNTIL_FURTHER_NOTICE:
            return story
        return replace(story, embargo=self._end_of_worded_embargo(story, embargoes))

    def _unreleased(self, lines: Iterable[str]) -> list[str]:
        return [line for line in distinct_lines(lines) if not self._is_released(line)]

    def _end_of_worded_embargo(self, story: Story, embargoes: list[notices.WordedEmbargo]) -> str:
        """Returns the latest time of release that the words and the story's own field give."""
        # Some agencies fill that field with the time of issue, which says nothing of an embargo.
        has_a_field = story.embargo > (story.published or story.updated)
        end = story.embargo
        for words, moment, _ in [each for each in embargoes if each.names_a_time] or embargoes:
            why = f'it is embargoed in words, "{shortened(words)}"'
            if moment is None:
                years = _YEAR.findall(words)
                if has_a_field and max(years, default="") <= story.embargo:
                    continue
                return self.hold_indefinitely(f"{why}, with no certain time of release")
            if self._zone and not moment.tzinfo:
                moment = moment.replace(tzinfo=self._zone, fold=1)
            earliest = moment if moment.tzinfo else earliest_possible_utc(moment - _DAY)
            if has_a_field and story.embargo >= iso_timestamp(earliest):
                continue  # the field gives the same time, and exactly
            latest = iso_timestamp(moment if moment.tzinfo else latest_possible_utc(moment))
            if latest > end and is_in_future(latest):
                self.problem(f"{why}, so it is held back until {latest}")
            end = max(end, latest)
        return end

    def read_date(self, name: str, text: str) -> str:
        """Reads a date. One that cannot be read is absent, with a remark."""
        moment = parse_datetime(text, self.language)
        if moment is None:
            if text.strip():
                self.remark(
                    f"its {name}, {shortened(text)}, is not a certain date, and is left out"
                )
            return ""
        zone = moment.tzinfo or self._zone
        date = iso_timestamp(moment.replace(tzinfo=zone or UTC))
        if names_only_a_day(text, moment):
            self._vague_dates[date] = moment.date().isoformat()
        elif zone is None:
            self._vague_dates[date] = moment.isoformat(timespec="seconds")
        return date

    def read_embargo(self, name: str, text: str) -> str:
        """Reads the end of an embargo. One without a zone lasts until it has ended everywhere."""
        if not text.strip():
            return ""
        moment = parse_datetime(text, self.language)
        if moment is None:
            return self.hold_indefinitely(f"its {name}, {shortened(text)}, is not a certain date")
        if moment.tzinfo:
            return iso_timestamp(moment)
        if self._zone:  # of an hour that the end of summer time repeats, it takes the second
            return max(iso_timestamp(moment.replace(tzinfo=self._zone, fold=x)) for x in (0, 1))
        end = iso_timestamp(latest_possible_utc(moment))
        if is_in_future(end):
            self.remark(
                f"its {name}, {shortened(text)}, has no time zone, so it is held until {end}"
            )
        return end

    def hold_indefinitely(self, why: str) -> str:
        """Records a problem, and returns an embargo without an end.

        The story is still stored, so that it replaces any earlier version that is waiting to go
        out.
        """
        self.problem(f"{why}, so it is held back")
        return UNTIL_FURTHER_NOTICE

    def embargo_for_status(self, status: str, name: str, text: str) -> str:
        """Returns the embargo that follows from a publishing status and a time of release."""
        if kill_status(status):
            return ""
        word = status.lower()
        if word in ("", "usable") or (word == "embargoed" and text.strip()):
            return self.read_embargo(name, text)
        return self.hold_indefinitely(f"its status is {shortened(status)}")

    def read_urgency(self, text: str) -> int | None:
        text = text.strip()
        if re.fullmatch("0?[1-9]", text):
            return int(text)
        if text:
            self.remark(f"its urgency, {shortened(text)}, is not from 1 to 9, and is left out")
        return None

    def read_link(self, written: str, base: str = "") -> str:
        """Makes a story's link absolute. It keeps the fragment, by which blogs name an entry."""
        link = web_url(written, base or self.url or None) if written else ""
        if link is None:
            self.remark(f"its link, {shortened(written)}, is not a web address, and is left out")
        fragment = "".join(written.partition("#")[1:])
        return link + clean_line(fragment).replace(" ", "%20") if link else ""

    def read_attachments(
        self, given: Iterable[Attachment], base: str = ""
    ) -> tuple[Attachment, ...]:
        """Returns each attachment once, with its address made absolute unless it is a path."""
        by_url: dict[str, Attachment] = {}
        for attachment in given:
            url = _attachment_address(attachment.url.strip(), base or self.url)
            if url:
                by_url[url] = _merge_attachments(url, by_url.get(url, attachment), attachment)
            else:
                name = shortened(attachment.url or attachment.caption) or "without a name"
                self.remark(f"its attachment {name} has no usable address, and is left out")
        return tuple(by_url.values())


def _merge_attachments(url: str, first: Attachment, later: Attachment) -> Attachment:
    """Fills the gaps in one mention of a file from a later one. `image/*` counts as a gap."""
    is_type_known = first.media_type and not first.media_type.endswith("*")
    media_type = first.media_type if is_type_known else later.media_type or first.media_type
    return Attachment(
        url,
        clean_line(media_type),
        clean_line(first.caption or later.caption),
        clean_line(first.credit or later.credit),
    )


def _describe_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "its markup nests too deep"
    return str(error) if isinstance(error, Unreadable) else f"{type(error).__name__}: {error}"


def _attachment_address(reference: str, base: str) -> str:
    if not reference:
        return ""
    path = _RELATIVE_FILE.sub("", reference)
    if base or _SCHEME.match(path):
        return web_url(path, base or None) or ""
    return clean_line(path)


def kill_status(status: str) -> str:
    """Returns `CANCELED` or `WITHHELD` if a source's publishing status is a kill, or else ""."""
    return _KILL_STATUSES.get(status.strip().lower(), "")


def is_in_future(timestamp: str) -> bool:
    """True if a story's timestamp, such as its embargo, has yet to come."""
    return timestamp > iso_timestamp(datetime.now(UTC))


def whole_number(text: str) -> int:
    """Parses a version number, a rank or a width. Anything but digits gives 0."""
    return int(text) if re.fullmatch(r"\s*[0-9]{1,18}\s*", text) else 0


def distinct_lines(texts: Iterable[str]) -> tuple[str, ...]:
    """Returns the texts that are not empty, each once and as one line."""
    return tuple(dict.fromkeys(filter(None, map(clean_line, texts))))


def join_distinct(texts: Iterable[str], separator: str = " ") -> str:
    """Joins the texts that are not empty, each once."""
    return separator.join(distinct_lines(texts))


def shortened(text: str) -> str:
    """Shortens a source's words for a message."""
    return excerpt(text.strip(), _MAX_QUOTE)


def not_a_story(kind: str) -> Unreadable:
    """Returns the error for an item that is a picture, an event or the like."""
    article = "an" if kind[:1] in tuple("aeiou") else "a"
    return Unreadable(f"it is {article} {shortened(kind)} item, not a text story")
