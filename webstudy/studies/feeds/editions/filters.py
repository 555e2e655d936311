"""The Jinja filters that the templates of formats can use."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from unicodedata import bidirectional
from urllib.parse import quote

from markupsafe import Markup

from webstudy.studies.feeds.body import plain_text, translate_tags
from webstudy.studies.feeds.story import UNTIL_FURTHER_NOTICE, Attachment, Story, has_zone

PICTURE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"/>')
"""A picture in a story's body."""

_LIST_TAG = re.compile(r'<(/?[uo]l|li)(?: start="(-?\d+)")?>')
_ONE_FOLDER_UP = re.compile(r'(<[^<>]* (?:href|src|url)=")\.\./')

_RTL_LANGUAGES = {"ar", "ckb", "dv", "fa", "he", "iw", "ps", "sd", "syr", "ug", "ur", "yi"}
_RTL_SCRIPTS = re.compile("[\u0590-\u08ff\ufb1d-\ufefc\U0001e800-\U0001efff]")
_ASCII = bytes(range(128))
_SAMPLE_LENGTH = 1000
_BLOCK = re.compile(r"<(p|h2|ul|ol|table)(?=[ >])(.*?</\1>)", re.DOTALL)


def is_picture(attachment: Attachment) -> bool:
    return attachment.media_type.startswith("image/")


def _tags(body: str, vocabulary: Mapping[str, str] | None = None) -> Markup:
    """Marks a body as safe, with its tags translated by the `vocabulary` if there is one."""
    return Markup(translate_tags(body, vocabulary) if vocabulary else body)


def _illustrated(
    body: str,
    attachments: Iterable[Attachment],
    figure: Callable[[Attachment, str], str],
    vocabulary: Mapping[str, str] | None = None,
) -> Markup:
    """Writes a body as `tags` does, with each attachment as `figure(attachment, alt)` writes it.

    A picture that the body shows too stays in its place. Of the others, a first picture goes
    above the text, and the rest below it.
    """
    unplaced = {attachment.url: attachment for attachment in attachments}
    parts: list[str] = []
    done = 0
    for picture in PICTURE.finditer(body) if unplaced else ():
        url, alt = map(html.unescape, picture.groups())
        if url in unplaced:
            attachment = unplaced.pop(url)
            parts.append(_tags(body[done : picture.start()], vocabulary))
            parts.append(figure(attachment, alt or attachment.caption))
            done = picture.end()
    parts.append(_tags(body[done:], vocabulary))
    for number, attachment in enumerate(unplaced.values()):
        place = 0 if number == 0 and is_picture(attachment) else len(parts)
        parts.insert(place, figure(attachment, attachment.caption))
    return Markup("".join(parts))


def _numbered(body: str) -> str:
    """Gives each `li` a `mark`, which is its number or a dash, for a format without lists."""
    next_numbers: list[int | None] = []

    def add_mark(tag: re.Match[str]) -> str:
        if tag[1] == "li":
            number = next_numbers[-1]
            if number is None:
                return '<li mark="-">'
            next_numbers[-1] = number + 1
            return f'<li mark="{number}.">'
        if tag[1].startswith("/"):
            next_numbers.pop()
        else:
            next_numbers.append(int(tag[2] or 1) if tag[1] == "ol" else None)
        return tag[0]

    return _LIST_TAG.sub(add_mark, body)


def _from_the_root(markup: Markup) -> Markup:
    """Makes the paths in a story's markup fit for a file in the archive's root."""
    text = str(markup)  # or the pieces that are joined would be escaped
    return Markup(_ONE_FOLDER_UP.sub(r"\1", text) if '="../' in text else text)


def _time(stamp: str) -> str:
    """Writes a time for people, as in `2026-01-31 12:00 UTC`, with no more than it has."""
    parts = (stamp[:10], stamp[11:16], "UTC" if has_zone(stamp) else "")
    return " ".join(filter(None, parts))


def _zoned(date: str) -> str:
    """Gives a date only if it has a zone, for a format that has no other kind."""
    return date if has_zone(date) else ""


def _release(embargo: str) -> str:
    """Gives the time at which an embargo ends, or an empty text if it names none."""
    return "" if embargo == UNTIL_FURTHER_NOTICE else embargo


def _uri(url: str) -> str:
    """Escapes the characters that browsers leave in a URL but schemas refuse."""
    return re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", quote(url, safe="%:/?#@!$&'()*+,;=~"))


def _filled(record: Mapping[str, object]) -> dict[str, object]:
    """Drops the empty values of a mapping."""
    return {key: value for key, value in record.items() if value}


def _json(record: Mapping[str, object]) -> Markup:
    return Markup(json.dumps(_filled(record), ensure_ascii=False))


def direction_of(text: str, language: str = "", default: str = "ltr") -> str:
    """Returns `rtl` or `ltr` by the majority of a text's letters, or `default` if it has none.

    Sources seldom give the direction, and often name the wrong language. In a right-to-left
    language one such letter is enough, because foreign names can outnumber the rest.
    """
    start = text[:_SAMPLE_LENGTH]
    if not _has_rtl_script(start):
        return "ltr" if default == "ltr" or any(map(str.isalpha, start)) else default
    kinds = Counter(map(bidirectional, start))
    rtl_letters = kinds["R"] + kinds["AL"]
    ltr_letters = kinds["L"]
    if rtl_letters > ltr_letters or (
        rtl_letters and language.lower().split("-")[0] in _RTL_LANGUAGES
    ):
        return "rtl"
    return "ltr" if ltr_letters else default


def direction_of_story(story: Story) -> str:
    """Judges a story by its headline and the start of its text.

    A kill is judged by its headline alone, as its text is ours.
    """
    if story.is_withdrawn or not _has_rtl_script(story.headline + story.body):
        return direction_of(story.headline, story.language)
    return direction_of(f"{story.headline} {story.text}", story.language)


def with_block_directions(body: str, direction: str, language: str = "") -> str:
    """Gives a `dir` to each block of a body that runs against the `direction` of the whole."""
    if direction == "ltr" and not _has_rtl_script(body):
        return body

    def add_direction(block: re.Match[str]) -> str:
        own = direction_of(plain_text(block[0]), language, default=direction)
        return block[0] if own == direction else f'<{block[1]} dir="{own}"{block[2]}'

    return _BLOCK.sub(add_direction, body)


def _has_rtl_script(text: str) -> bool:
    # In most stories few letters are not ASCII, and it is quicker to search those alone.
    rest = text.encode(errors="ignore").translate(None, _ASCII).decode()
    return bool(_RTL_SCRIPTS.search(rest))


FILTERS: dict[str, Callable[..., object]] = {
    "directed": with_block_directions,
    "direction": direction_of,
    "filled": _filled,
    "from_the_root": _from_the_root,
    "illustrated": _illustrated,
    "json": _json,
    "numbered": _numbered,
    "release": _release,
    "story_direction": direction_of_story,
    "tags": _tags,
    "time": _time,
    "zoned": _zoned,
    "uri": _uri,
}
