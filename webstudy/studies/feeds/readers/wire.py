"""Wire files: a headline and a text, among lines of metadata that start with a period."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from mimetypes import guess_type

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.cleanup import plain
from webstudy.studies.feeds.readers.article import PICTURE
from webstudy.studies.feeds.readers.findings import Findings, joined, kill_of, quoted, serial_of
from webstudy.studies.feeds.readers.lines import from_text
from webstudy.studies.feeds.story import CANCELED, Attachment, Story, Unreadable, language_of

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


class _Lines:
    """The sections and the metadata of one story."""

    def __init__(self, text: str) -> None:
        self.sections: dict[str, list[str]] = {}
        self.metadata = defaultdict[str, list[str]](list)
        self.attachments: list[Attachment] = []
        self._outside: list[str] = []
        self._among_the_text: dict[str, str] = {}
        self._understood = {*_PICTURE_KEYS, "enclosure", "caption", "credit"}
        section = self._outside
        for line in text.split("\n"):
            is_indented_marker = line.lstrip().lower().startswith(_INDENTED)
            found = _METADATA.fullmatch(line.lstrip() if is_indented_marker else line)
            if not found:
                section.append(line)
                continue
            key = (found[1] or "").lower()
            value = plain(found[2] or "")
            if key == "begin":
                name, _, rest = value.removeprefix("(").partition(")")
                section = self.sections.setdefault(name.strip().lower(), [])
                section.append(rest)
            elif key == "end":
                section = self._outside
            elif key:
                if section is not self._outside:
                    self._among_the_text[line] = key
                self._note(key, value[1:-1] if value[:1] + value[-1:] == "()" else value)

    def _note(self, key: str, value: str) -> None:
        self.metadata[key].append(value)
        if key in (*_PICTURE_KEYS, "enclosure"):
            media_type = PICTURE if key in _PICTURE_KEYS else guess_type(value)[0] or ""
            self.attachments.append(Attachment(value, media_type))
        elif key == "caption" and self.attachments:
            self.attachments[-1] = self.attachments[-1]._replace(caption=value)
        elif key == "credit" and self.attachments:
            self.attachments[-1] = self.attachments[-1]._replace(credit=value)

    def values(self, *keys: str) -> list[str]:
        self._understood.update(keys)
        return [value for key in keys for value in self.metadata.get(key, ())]

    def value(self, *keys: str) -> str:
        return next(filter(None, self.values(*keys)), "")

    def left_out(self) -> list[str]:
        """Returns the lines of words that are neither text nor metadata that has been asked for."""
        lines = [line for line, key in self._among_the_text.items() if key not in self._understood]
        for name, section in self.sections.items():
            lines += section if name not in ("header", "text") else ()
        return list(filter(_WORDS.search, lines + self._outside))


def is_one(start: str) -> bool:
    """Says whether a file that starts so is a wire file. A kill needs no header."""
    return bool(_HEADER.search(start) or (start.startswith(".") and _BARE_KILL.search(start)))


def read(text: str, found: Findings) -> None:
    """Reads the stories and the kills of a wire file."""
    pieces, disputed = _split(text)
    for number, piece in enumerate(pieces, 1):
        with found.item(f"story {number}" if len(pieces) > 1 else ""):
            lines = _Lines(piece)
            before = disputed[number - 1]
            after = disputed[number]
            if _has_a_bare_kill(before) or _has_a_bare_kill(after):
                raise Unreadable(
                    "a kill between two stories may be meant for either: put its .id first"
                )
            releases = [x for x in after.values(*_EMBARGO_KEYS) if not _NO.fullmatch(x)]
            if releases:
                lines.metadata["embargo"] += releases
                found.remark("the .embargo after its end may be meant for it, so it is held too")
            _read_story(lines, found)
            for line in lines.left_out()[:1]:
                found.remark(f"its line {quoted(line)} is not part of its text, and is left out")


def _split(text: str) -> tuple[list[str], list[_Lines]]:
    """Cuts a file into its stories, and gives the lines at each cut that may belong to either side.

    The lines between two stories belong to the second, unless each story is followed by its `.id`.
    """
    headers = [header.start() for header in _HEADER.finditer(text)]
    if len(headers) < 2:
        return [text], [_Lines(""), _Lines("")]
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
    elif not _Lines(bottom).metadata:
        # Only a blank line then shows that lines may belong to the story before them.
        gaps = [_BLANK_LINE.split(gap)[0] if _BLANK_LINE.search(gap) else "" for gap in gaps]
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return pieces, [_Lines(_ID.split(gap)[0]) for gap in ("", *gaps, "")]


def _has_a_bare_kill(lines: _Lines) -> bool:
    return bool(kill_of(lines.value("status", "pubstatus"))) or "" in _killed(lines, "")


def _read_story(lines: _Lines, found: Findings) -> None:
    status = lines.value("status", "pubstatus")
    lists = lines.values(*_CATEGORY_KEYS)
    story = Story(
        headline=plain(" ".join(lines.sections.get("header", ()))),
        body=from_text("\n".join(lines.sections.get("text", ()))),
        guid=lines.value("id"),
        link=web_url(lines.value("url", "link")) or "",
        byline=joined(lines.values("byline") or lines.values("author"), ", "),
        supplier=lines.value("source", "supplier"),
        language=language_of(lines.value("language")),
        categories=tuple(name.strip() for line in lists for name in re.split("[,;]", line) if name),
        published=found.date(".date", lines.value("date")),
        expires=found.date(".expires", lines.value("expires", "expire", "expiry")),
        status=kill_of(status),
        serial=serial_of(lines.value("version")),
        abstract=joined(lines.values("abstract", "summary")),
        copyright=joined(lines.values("copyright")),
        usage_terms=joined(lines.values("usage", "usage_terms", "usage-terms", "terms", "rights")),
        notes=joined(lines.values("note", "notes", "ednote")),
        urgency=found.urgency(lines.value("urgency", "priority")),
        attachments=found.attachments(lines.attachments),
    )
    killed = _killed(lines, story.guid)
    if story.status and len(set(lines.values("id"))) > 1:
        raise Unreadable("it is a kill with several lines .id: give each kill a file or a header")
    for guid in killed:
        is_another = story.guid not in ("", guid)
        notice = replace(story, headline="", body="", link="") if is_another else story
        found.add(replace(notice, guid=guid, status=CANCELED))
    if killed and (story.guid in ("", *killed) or not story.body):
        return
    if not story.status:
        if "text" not in lines.sections or not story.headline:
            raise Unreadable("there is no headline between .begin (header) and .begin (text)")
        story = replace(story, embargo=_embargo(lines, status, found))
    found.add(story)


def _killed(lines: _Lines, own: str) -> list[str]:
    """Returns the ids that `.kill` names. Alone or with a reason, it names the story's own."""
    kills = [line for line in lines.values("kill") if not _NO.fullmatch(line)]
    is_an_id = re.compile(r"\S*\d\S*" if own else r"(?!yes$|true$)\S+").fullmatch
    return list(dict.fromkeys(line if is_an_id(line) else own for line in kills))


def _embargo(lines: _Lines, status: str, found: Findings) -> str:
    releases = [line for line in lines.values(*_EMBARGO_KEYS) if not _NO.fullmatch(line)]
    if "" in releases or (status.lower() == "embargoed" and not releases):
        return found.hold("it is embargoed with no time of release")
    if status.lower() not in ("", "usable", "embargoed"):
        found.remark(f"its .status, {quoted(status)}, is unknown, and is ignored")
    return max((found.embargo(".embargo", _UNTIL.sub("", x)) for x in releases), default="")
