"""Reads wire files: a headline and a text, among lines of metadata that start with a period."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from mimetypes import guess_type

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.cleanup import clean_line
from webstudy.studies.feeds.readers.articles import ANY_IMAGE, body_from_text
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    join_distinct,
    kill_status,
    shortened,
    whole_number,
)
from webstudy.studies.feeds.story import CANCELED, Attachment, Story, Unreadable, language_tag

_HEADER = re.compile(r"^[ \t]*\.begin[ \t]*\(header\)", re.IGNORECASE | re.MULTILINE)
_BARE_KILL = re.compile(r"^\.(?:kill|status)\b", re.IGNORECASE | re.MULTILINE)
# A letter must follow, or ".5 percent" and "...and" would be lost.
_METADATA = re.compile(r"\.([A-Za-z][\w-]*)[ \t]*[:=]?(.*)|\.[ \t]*")
_WORDS = re.compile(r"\b(?:[^\W\d]+ ){3}[^\W\d]")
_ID = re.compile(r"^\.id\b", re.IGNORECASE | re.MULTILINE)
_INDENTED = (".begin", ".end", ".embargo")
_END = re.compile(r"^\.end\b.*\n", re.IGNORECASE | re.MULTILINE)
_BLANK_LINE = re.compile(r"^[ \t]*\n", re.MULTILINE)
_CATEGORY_KEYS = ("category", "categories", "topic", "topics", "keywords")
_EMBARGO_KEYS = ("embargo", "embargoed", "embargo-until", "embargo_until", "release", "hold")
_PICTURE_KEYS = ("picture", "photo", "image")
_NO = re.compile(r"no|none|false|now|(?:for )?immediate(?:ly| release)?", re.IGNORECASE)
_UNTIL = re.compile(r"^(?:until|till|to)\s+", re.IGNORECASE)


class _WireSections:
    """The sections and the metadata of one story."""

    def __init__(self, text: str) -> None:
        self.sections: dict[str, list[str]] = {}
        self.metadata = defaultdict[str, list[str]](list)
        self.attachments: list[Attachment] = []
        self._outside: list[str] = []
        self._keys_inside_sections: dict[str, str] = {}
        self._used_keys = {*_PICTURE_KEYS, "enclosure", "caption", "credit"}
        section = self._outside
        for line in text.split("\n"):
            is_indented_marker = line.lstrip().lower().startswith(_INDENTED)
            match = _METADATA.fullmatch(line.lstrip() if is_indented_marker else line)
            if not match:
                section.append(line)
                continue
            key = (match[1] or "").lower()
            value = clean_line(match[2] or "")
            if key == "begin":
                name, _, rest = value.removeprefix("(").partition(")")
                section = self.sections.setdefault(name.strip().lower(), [])
                section.append(rest)
            elif key == "end":
                section = self._outside
            elif key:
                if section is not self._outside:
                    self._keys_inside_sections[line] = key
                self._add_metadata(key, value[1:-1] if value[:1] + value[-1:] == "()" else value)

    def _add_metadata(self, key: str, value: str) -> None:
        self.metadata[key].append(value)
        if key in (*_PICTURE_KEYS, "enclosure"):
            media_type = ANY_IMAGE if key in _PICTURE_KEYS else guess_type(value)[0] or ""
            self.attachments.append(Attachment(value, media_type))
        elif key == "caption" and self.attachments:
            self.attachments[-1] = self.attachments[-1]._replace(caption=value)
        elif key == "credit" and self.attachments:
            self.attachments[-1] = self.attachments[-1]._replace(credit=value)

    def values(self, *keys: str) -> list[str]:
        self._used_keys.update(keys)
        return [value for key in keys for value in self.metadata.get(key, ())]

    def value(self, *keys: str) -> str:
        return next(filter(None, self.values(*keys)), "")

    def unused_lines(self) -> list[str]:
        """Returns the lines that are neither text nor metadata that has been read."""
        lines = [
            line for line, key in self._keys_inside_sections.items() if key not in self._used_keys
        ]
        for name, section in self.sections.items():
            lines += section if name not in ("header", "text") else ()
        return lines + self._outside


def is_wire_file(start: str) -> bool:
    """True if a file that starts so is a wire file. A kill needs no header."""
    return bool(_HEADER.search(start) or (start.startswith(".") and _BARE_KILL.search(start)))


def read(text: str, collector: StoryCollector) -> None:
    """Reads the stories and the kills of a wire file."""
    pieces, ambiguous = _split_stories(text)
    for number, piece in enumerate(pieces, 1):
        with collector.item(f"story {number}" if len(pieces) > 1 else ""):
            lines = _WireSections(piece)
            before = ambiguous[number - 1]
            after = ambiguous[number]
            if _has_a_bare_kill(before) or _has_a_bare_kill(after):
                raise Unreadable(
                    "a kill between two stories may be meant for either: put its .id first"
                )
            releases = [x for x in after.values(*_EMBARGO_KEYS) if not _NO.fullmatch(x)]
            if releases:
                lines.metadata["embargo"] += releases
                collector.remark(
                    "the .embargo after its end may be meant for it, so it is held too"
                )
            _read_story(lines, collector)
            for line in list(filter(_WORDS.search, lines.unused_lines()))[:1]:
                collector.remark(
                    f"its line {shortened(line)} is not part of its text, and is left out"
                )


def _split_stories(text: str) -> tuple[list[str], list[_WireSections]]:
    """Cuts a file into its stories, and returns too the lines at each cut that are ambiguous.

    Metadata may stand before its story or after it. The lines between two stories are given to the
    second, unless each story is followed by its `.id`. The second list has one entry more than the
    first: story `n` lies between its entries `n` and `n + 1`.
    """
    headers = [header.start() for header in _HEADER.finditer(text)]
    if len(headers) < 2:
        return [text], [_WireSections(""), _WireSections("")]
    cuts = [
        max((end.end() for end in _END.finditer(text, previous, header)), default=header)
        for previous, header in pairwise(headers)
    ]
    gaps = [text[cut:header] for cut, header in zip(cuts, headers[1:], strict=True)]
    top = text[: headers[0]]
    bottom = _END.split(text)[-1]
    if all(map(_ID.search, (*gaps, bottom))) and not _ID.search(top):
        cuts = headers[1:]
        gaps = [""] * len(gaps)
    elif not _WireSections(bottom).metadata:
        # Only a blank line then shows that lines may belong to the story before them.
        gaps = [_BLANK_LINE.split(gap)[0] if _BLANK_LINE.search(gap) else "" for gap in gaps]
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return pieces, [_WireSections(_ID.split(gap)[0]) for gap in ("", *gaps, "")]


def _has_a_bare_kill(lines: _WireSections) -> bool:
    """True if the lines have a kill that names no id, and so means the story they belong to."""
    return bool(kill_status(lines.value("status", "pubstatus"))) or "" in _killed_ids(lines, "")


def _read_story(lines: _WireSections, collector: StoryCollector) -> None:
    """Adds a story, the kills in its metadata, or both if it kills another story than itself."""
    status = lines.value("status", "pubstatus")
    lists = lines.values(*_CATEGORY_KEYS)
    collector.language = language_tag(lines.value("language"))
    story = Story(
        headline=clean_line(" ".join(lines.sections.get("header", ()))),
        body=body_from_text("\n".join(lines.sections.get("text", ()))),
        guid=lines.value("id"),
        link=web_url(lines.value("url", "link")) or "",
        byline=join_distinct(lines.values("byline") or lines.values("author"), ", "),
        supplier=lines.value("source", "supplier"),
        language=collector.language,
        categories=tuple(name.strip() for line in lists for name in re.split("[,;]", line) if name),
        published=collector.read_date(".date", lines.value("date")),
        expires=collector.read_date(".expires", lines.value("expires", "expire", "expiry")),
        status=kill_status(status),
        serial=whole_number(lines.value("version")),
        abstract=join_distinct(lines.values("abstract", "summary")),
        copyright=join_distinct(lines.values("copyright")),
        usage_terms=join_distinct(
            lines.values("usage", "usage_terms", "usage-terms", "terms", "rights")
        ),
        notes=join_distinct(map(collector.read_note, lines.values("note", "notes", "ednote"))),
        urgency=collector.read_urgency(lines.value("urgency", "priority")),
        attachments=collector.read_attachments(lines.attachments),
    )
    collector.heed(*lines.values("private", "internal", "advisory", "eds"))
    collector.heed_labels(*lines.values("slug", "slugline"), *lines.unused_lines())
    killed = _killed_ids(lines, story.guid)
    if story.status and len(set(lines.values("id"))) > 1:
        raise Unreadable("it is a kill with several lines .id: give each kill a file or a header")
    for guid in killed:
        is_another = story.guid not in ("", guid)
        notice = replace(story, headline="", body="", link="") if is_another else story
        collector.add(replace(notice, guid=guid, status=CANCELED))
    if killed and (story.guid in ("", *killed) or not story.body):
        return
    if not story.status:
        if "text" not in lines.sections or not story.headline:
            raise Unreadable("there is no headline between .begin (header) and .begin (text)")
        story = replace(story, embargo=_embargo(lines, status, collector))
    collector.add(story)


def _killed_ids(lines: _WireSections, own: str) -> list[str]:
    """Returns the ids that the `.kill` lines name. `own` is the story's own `.id`.

    `.kill 0412` names another story. `.kill` alone or with a reason, as in `.kill libel`, names
    this one. Where the story has an id of its own, only a word with a digit is taken for another.
    """
    kills = [line for line in lines.values("kill") if not _NO.fullmatch(line)]
    is_an_id = re.compile(r"\S*\d\S*" if own else r"(?!yes$|true$)\S+").fullmatch
    return list(dict.fromkeys(line if is_an_id(line) else own for line in kills))


def _embargo(lines: _WireSections, status: str, collector: StoryCollector) -> str:
    releases = [line for line in lines.values(*_EMBARGO_KEYS) if not _NO.fullmatch(line)]
    if "" in releases or (status.lower() == "embargoed" and not releases):
        return collector.hold_indefinitely("it is embargoed with no time of release")
    if status.lower() not in ("", "usable", "embargoed"):
        collector.remark(f"its .status, {shortened(status)}, is unknown, and is ignored")
    return max(
        (collector.read_embargo(".embargo", _UNTIL.sub("", x)) for x in releases), default=""
    )
