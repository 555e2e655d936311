"""Reads a manifest: a CSV file that gives each saved page its URL, and perhaps its date."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from webstudy.pages.urls import host_of, site_of, web_url
from webstudy.runs.secrets import without_logins
from webstudy.runs.spreadsheets import Row, read_sheet
from webstudy.runs.user_files import read_text
from webstudy.studies.census.archives.headers import original_capture, utc_time

_RESERVED_HEADINGS = ("file", "url", "captured_at")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)")
_DAY_FIRST = re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})")
_SHORT_HOUR = re.compile(r"^ (?=\d:)")


class ManifestRow(NamedTuple):
    """One row of a manifest. If it has no `file`, it cannot be used and `problem` says why."""

    file: Path | None
    problem: str = ""
    site: str = ""
    url: str = ""
    captured_at: str = ""
    columns: tuple[tuple[str, str], ...] = ()
    """The cells in the user's own columns, each after its heading."""


def read_manifest(path: Path) -> Iterator[ManifestRow]:
    """Yields each row of a manifest, or raises ValueError if the file is not one."""
    sheet = read_sheet(read_text(path), "file")
    if not {"file", "url"} <= set(sheet.headings):
        raise ValueError("a manifest needs a header with the columns file and url")
    for row in sheet.rows:
        yield _read_row(row, sheet.headings, path)


def _read_row(row: Row, headings: list[str], manifest: Path) -> ManifestRow:
    cells = {name: without_logins(row.cell(at)) for at, name in enumerate(headings) if name}
    where = f"line {row.line} of {manifest.name}"
    url = _url(cells["url"])
    file = _find_file(manifest.parent, cells["file"])
    if not cells["file"]:
        return ManifestRow(None, f"{where} is not counted: it names no file")
    if url is None:
        return ManifestRow(None, f"{where} is not counted: it has no http or https URL")
    if file is None:
        return ManifestRow(None, f"{where} is not counted: there is no file {cells['file']}")
    if any(cell.strip() for cell in row.cells[len(headings) :]):
        return ManifestRow(None, f"{where} is not counted: it has more cells than the header")
    date = cells.get("captured_at", "")
    time = _time(date)
    problem = ""
    if date and not time:
        problem = f"{where} is counted without its date: write {date} like 2024-02-29"
    url, time = original_capture(url, time)
    site = site_of(host_of(web_url(url) or url))
    columns = tuple(pair for pair in cells.items() if pair[0] not in _RESERVED_HEADINGS)
    return ManifestRow(file, problem, site, url, time, columns)


def _url(written: str) -> str | None:
    lacks_scheme = "://" not in written and "." in written.partition("/")[0]
    return web_url(without_logins(f"http://{written}") if lacks_scheme else written)


def _time(written: str) -> str:
    """Reads a date as spreadsheets write it too, unless day and month could be mistaken."""
    date = _YEAR_FIRST.match(written) or _DAY_FIRST.match(written)
    if date:
        rest = _SHORT_HOUR.sub(" 0", written[date.end() :]).removesuffix(" UTC")
        written = f"{date['year']}-{date['month']:0>2}-{date['day']:0>2}{rest}"
    return utc_time(written)


def _find_file(folder: Path, name: str) -> Path | None:
    spellings = (folder / each for each in _spellings(name))
    return next(filter(os.path.isfile, spellings), None)


def _spellings(written: str) -> Iterator[str]:
    """Yields the names that a file may have on disk, whose encoding need not be the manifest's."""
    for name in (written, written.replace("\\", "/")):
        yield name
        yield unicodedata.normalize("NFC", name)
        yield unicodedata.normalize("NFD", name)
        for encoding in ("cp1252", "latin-1"):
            with suppress(UnicodeEncodeError):
                yield os.fsdecode(name.encode(encoding))
