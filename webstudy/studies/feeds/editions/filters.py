"""The Jinja filters that the templates of formats can use."""

import html
import json
import re
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import quote

from markupsafe import Markup

from webstudy.studies.feeds.body import translated
from webstudy.studies.feeds.editions.direction import directed, direction_of, direction_of_story
from webstudy.studies.feeds.story import UNTIL_FURTHER_NOTICE, Attachment

PICTURE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"/>')
"""A picture in a story's body."""

_LIST_TAG = re.compile(r'<(/?[uo]l|li)(?: start="(-?\d+)")?>')
_ONE_FOLDER_UP = re.compile(r'(<[^<>]* (?:href|src|url)=")\.\./')


def is_picture(attachment: Attachment) -> bool:
    return attachment.media_type.startswith("image/")


def _tags(body: str, vocabulary: Mapping[str, str] | None = None) -> Markup:
    return Markup(translated(body, vocabulary) if vocabulary else body)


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

    def marked(tag: re.Match[str]) -> str:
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

    return _LIST_TAG.sub(marked, body)


def _from_the_root(markup: Markup) -> Markup:
    """Makes the paths in a story's markup fit for a file in the archive's root."""
    text = str(markup)  # or the pieces that are joined would be escaped
    return Markup(_ONE_FOLDER_UP.sub(r"\1", text) if '="../' in text else text)


def _time(stamp: str) -> str:
    """Writes a time for people, as in `2026-01-31 12:00 UTC`."""
    return f"{stamp[:10]} {stamp[11:16]} UTC"


def _release(embargo: str) -> str:
    """Gives the time at which an embargo ends, or an empty text if it names none."""
    return "" if embargo == UNTIL_FURTHER_NOTICE else embargo


def _uri(url: str) -> str:
    """Escapes the characters that browsers leave in a URL but schemas refuse."""
    return re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", quote(url, safe="%:/?#@!$&'()*+,;=~"))


def _filled(record: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in record.items() if value}


def _json(record: Mapping[str, object]) -> Markup:
    return Markup(json.dumps(_filled(record), ensure_ascii=False))


FILTERS: dict[str, Callable[..., object]] = {
    "directed": directed,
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
    "uri": _uri,
}
