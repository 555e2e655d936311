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
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:\.\d+)?[eE]\+?\d\d?")  # R writes 100000 as 1e+05
_WHOLE_NUMBER = re.compile(r"#?(\d{1,3}(?:[,. '’]\d{3})+|\d{1,18})(?:[.,]0{1,2})?")


@dataclass(frozen=True)
class Grouping:
    """One way to divide a census. A site may have pages in several groups."""

    key: str
    """What the user calls it in `by=`."""
    meaning: str
    """Completes "Tables by …" in the report."""
    value_sql: str
    """The SQL for the value that decides the group."""
    join: str = ""
    """The SQL of any join that `value_sql` needs."""
    is_per_page: bool = False
    """False if the value belongs to the name, so that a name without pages has a group too."""
    group_function: str = "as_group"
    """The function in `SQL_FUNCTIONS` that maps the value to its group, or empty for none."""
    is_rank: bool = False
    """True if its groups are bands of ranks."""

    @property
    def group_sql(self) -> str:
        """The SQL for the name of a page's group."""
        return f"{self.group_function}({self.value_sql})"

    def sort_key(self, group: str) -> tuple[Any, ...]:
        """Sorts groups naturally, with 9 before 10, and the leftovers and the total last."""
        is_leftover = group == UNKNOWN or (self == LETTER and group == OTHER_GROUP)
        parts = re.split(r"((?:^-)?\d{1,15}(?:\.\d{1,15})?)", group.casefold())
        words = [float(part) if at % 2 else part for at, part in enumerate(parts)]
        return group == TOTAL, is_leftover, words, group


EVERYTHING = Grouping(TOTAL, "nothing", f"'{TOTAL}'", group_function="")
LETTER = Grouping(
    "letter", "the first letter of the site's name", "names.name", group_function="group_of"
)
SOURCE = Grouping(
    "source",
    "the file that holds the page",
    "coalesce(file || '#' || archive, file, archive)",
    # With a LIMIT, SQLite calls the function once for each source rather than for each page.
    "LEFT JOIN (SELECT id AS source_id, display_location(location) AS file FROM sources LIMIT -1)"
    " ON source_id = pages.source",
    is_per_page=True,
)
PAGE_FACTS = (
    Grouping("year", "the year of capture", "substr(captured_at, 1, 4)", is_per_page=True),
    Grouping("month", "the month of capture", "substr(captured_at, 1, 7)", is_per_page=True),
    Grouping("lang", "the language that the page declares", "lang", is_per_page=True),
    Grouping("generator", "the product that made the page", "generator", is_per_page=True),
)
_TLD = Grouping("tld", "the last label of the site's name", "names.name", group_function="tld_of")


def known_groupings(headings: Sequence[str], is_manifest: bool) -> dict[str, Grouping]:
    """Returns every grouping of a census by its key.

    `headings` are those of the user's own columns, in the list of names or in the manifest. Such a
    column replaces a built-in grouping with the same key.
    """
    known = {each.key: each for each in (_TLD, *PAGE_FACTS, SOURCE, LETTER)}
    for number, heading in reversed(list(enumerate(headings))):
        key = grouping_key(heading)
        if key and key not in (LETTER.key, TOTAL):
            known[key] = _user_column_grouping(key, number, is_manifest)
    return known


def read_groupings(keys: str, headings: Sequence[str], is_manifest: bool) -> list[Grouping]:
    """Parses the comma-separated keys of `by=`. Raises `ValueError` for an unknown one."""
    known = known_groupings(headings, is_manifest)
    spelt = map(grouping_key, keys.split(","))
    wanted = list(dict.fromkeys(key for key in spelt if key))
    if keys and not wanted:
        raise ValueError("it names no key")
    for key in wanted:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            raise ValueError(f"there is no key {key}{hint}: this census has {', '.join(known)}")
    return [known[key] for key in wanted]


def grouping_key(heading: str) -> str:
    """Turns a column's heading into a key that is safe in an argument and in a file name."""
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*", unicodedata.normalize("NFC", heading).lower())
    return "_".join(words)[:_LONGEST_KEY]


def _user_column_grouping(key: str, number: int, is_manifest: bool) -> Grouping:
    """Groups by the user's column at index `number`. A rank is grouped in bands."""
    is_rank = bool(re.fullmatch(r"(?:.*_|global|tld|tranco)?rank", key))
    group_function = "rank_band" if is_rank else "as_group"
    meaning = f"the column {key} of the {'manifest' if is_manifest else 'list'}"
    if is_manifest:
        value_sql = f"json_extract(nullif(sources.facts, ''), '$.columns[{number}][1]')"
        return Grouping(
            key,
            meaning,
            value_sql,
            "JOIN sources ON sources.id = pages.source",
            True,
            group_function,
            is_rank,
        )
    group = f"{group_function}(json_extract(cells, '$[{number}]'))"
    listed = f"SELECT DISTINCT name AS listed, {group} AS own_group FROM listings"
    join = f"LEFT JOIN ({listed}) ON listed = names.name"
    value_sql = f"coalesce(own_group, '{UNKNOWN}')"
    return Grouping(key, meaning, value_sql, join, group_function="", is_rank=is_rank)


def _as_group(value: str | None) -> str:
    """Makes a value printable, and keeps it from being mistaken for the total row."""
    group = printable(unicodedata.normalize("NFC", value or "")) or UNKNOWN
    return f"{group} (a value)" if group == TOTAL else group


def _rank_band(value: str | None) -> str:
    """Returns `1 to 10`, `11 to 100` and so on. A spreadsheet would take `1-10` for a date."""
    text = " ".join((value or "").split())
    if _SCIENTIFIC_NOTATION.fullmatch(text):
        text = f"{float(text):.0f}"
    written = _WHOLE_NUMBER.fullmatch(text)
    rank = int(re.sub(r"\D", "", written[1])) if written else 0
    if not rank:
        return UNKNOWN
    last = 10 ** len(str(rank - 1))
    first = 1 if last == 10 else last // 10 + 1
    return f"{first} to {last}"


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
