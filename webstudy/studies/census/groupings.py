"""The keys by which a census can be grouped, each as the SQL that gives a page's group."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ada_url import idna

from webstudy.pages.urls import literal_address, without_port
from webstudy.runs.formatting import printable
from webstudy.studies.census.names import OTHER_GROUP, group_of

TOTAL = "total"
UNKNOWN = "unknown"

_LONGEST_KEY = 60
_POWER = re.compile(r"\d(?:\.\d+)?[eE]\+?\d\d?")  # R writes 100000 as 1e+05
_WHOLE_NUMBER = re.compile(r"#?(\d{1,3}(?:[,. '’]\d{3})+|\d{1,18})(?:[.,]0{1,2})?")


@dataclass(frozen=True)
class Grouping:
    """One way to divide a census. A site may have pages in several groups."""

    key: str
    meaning: str
    raw: str
    """The SQL for the value that decides the group."""
    join: str = ""
    is_of_pages: bool = False
    """Whether the value is a page's. If it is a name's, names without pages have a group too."""
    to_group: str = "as_group"
    """The function in `SQL_FUNCTIONS` that makes a group of the value, if it needs one."""

    @property
    def value(self) -> str:
        return f"{self.to_group}({self.raw})"

    def place_of(self, group: str) -> tuple[Any, ...]:
        """Sorts groups as a reader would, with 9 before 10, and what is left over at the end."""
        is_rest = group == UNKNOWN or (self == LETTER and group == OTHER_GROUP)
        parts = re.split(r"((?:^-)?\d{1,15}(?:\.\d{1,15})?)", group.casefold())
        words = [float(part) if at % 2 else part for at, part in enumerate(parts)]
        return group == TOTAL, is_rest, words, group


EVERYTHING = Grouping(TOTAL, "nothing", f"'{TOTAL}'", to_group="")
LETTER = Grouping(
    "letter", "the first letter of the site's name", "names.name", to_group="group_of"
)
SOURCE = Grouping(
    "source",
    "the file that holds the page",
    "coalesce(file || '#' || archive, file, archive)",
    # With a LIMIT, SQLite calls `shown` once for each source rather than for each page.
    "LEFT JOIN (SELECT id AS filed, shown(location) AS file FROM sources LIMIT -1)"
    " ON filed = pages.source",
    is_of_pages=True,
)
PAGE_FACTS = (
    Grouping("year", "the year of capture", "substr(captured_at, 1, 4)", is_of_pages=True),
    Grouping("month", "the month of capture", "substr(captured_at, 1, 7)", is_of_pages=True),
    Grouping("lang", "the language that the page declares", "lang", is_of_pages=True),
    Grouping("generator", "the product that made the page", "generator", is_of_pages=True),
)
_TLD = Grouping("tld", "the last label of the site's name", "names.name", to_group="tld_of")


def known_groupings(headings: Sequence[str], is_manifest: bool) -> dict[str, Grouping]:
    """Gives every grouping by its key. A column of the user's takes the place of ours."""
    known = {each.key: each for each in (_TLD, *PAGE_FACTS, SOURCE, LETTER)}
    for number, heading in reversed(list(enumerate(headings))):
        key = key_of(heading)
        if key and key not in (LETTER.key, TOTAL):
            known[key] = _own_column(key, number, is_manifest)
    return known


def read_groupings(keys: str, headings: Sequence[str], is_manifest: bool) -> list[Grouping]:
    """Reads keys with commas between them, or raises ValueError for one that is unknown."""
    known = known_groupings(headings, is_manifest)
    wanted = list(dict.fromkeys(filter(None, map(key_of, keys.split(",")))))
    if keys and not wanted:
        raise ValueError("it names no key")
    for key in wanted:
        if key not in known:
            close = "".join(
                f" (did you mean {x}?)" for x in difflib.get_close_matches(key, known, 1)
            )
            raise ValueError(f"there is no key {key}{close}: this census has {', '.join(known)}")
    return [known[key] for key in wanted]


def key_of(heading: str) -> str:
    """Spells a heading so that it can be typed as an argument, and be a part of a file's name."""
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*", unicodedata.normalize("NFC", heading).lower())
    return "_".join(words)[:_LONGEST_KEY]


def _own_column(key: str, number: int, is_manifest: bool) -> Grouping:
    is_rank = re.fullmatch(r"(?:.*_|global|tld|tranco)?rank", key)
    to_group = "rank_band" if is_rank else "as_group"
    meaning = f"the column {key} of the {'manifest' if is_manifest else 'list'}"
    if is_manifest:
        raw = f"json_extract(nullif(sources.facts, ''), '$.columns[{number}][1]')"
        return Grouping(
            key, meaning, raw, "JOIN sources ON sources.id = pages.source", True, to_group
        )
    group = f"{to_group}(json_extract(cells, '$[{number}]'))"
    listed = f"SELECT DISTINCT name AS listed, {group} AS own_group FROM listings"
    join = f"LEFT JOIN ({listed}) ON listed = names.name"
    return Grouping(key, meaning, f"coalesce(own_group, '{UNKNOWN}')", join, to_group="")


def _as_group(value: str | None) -> str:
    group = printable(unicodedata.normalize("NFC", value or "")) or UNKNOWN
    return f"{group} (a value)" if group == TOTAL else group


def _rank_band(value: str | None) -> str:
    """Gives `1 to 10`, `11 to 100` and so on. A spreadsheet would take `1-10` for a date."""
    text = " ".join((value or "").split())
    written = _WHOLE_NUMBER.fullmatch(f"{float(text):.0f}" if _POWER.fullmatch(text) else text)
    rank = int(re.sub(r"\D", "", written[1])) if written else 0
    if not rank:
        return UNKNOWN
    last = 10 ** len(str(rank - 1))
    return f"{1 if last == 10 else last // 10 + 1} to {last}"


def _tld_of(name: str) -> str:
    hostname = without_port(name).rstrip(".").lower()
    _, dot, label = hostname.rpartition(".")
    if not dot or literal_address(hostname) or not re.fullmatch(r"[^\W\d_]+|xn--[\w-]+", label):
        return UNKNOWN
    return _as_group(idna.decode(label) if label.startswith("xn--") else label)


SQL_FUNCTIONS: dict[str, Callable[[Any], str]] = {
    "group_of": group_of,
    "as_group": _as_group,
    "rank_band": _rank_band,
    "tld_of": _tld_of,
}
