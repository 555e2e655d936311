"""Reads the dates that sources write. A date is right or absent: no part of it is made up."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

# The libraries ignore these names, or guess at ambiguous ones such as IST and AST, which are left
# out. The North American names have the meaning that RFC 822 gives them.
_ZONES_BY_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3.5: "NST",
    -3: "ADT BRT ART",
    -2.5: "NDT",
    0: "Z UT UTC GMT WET",
    1: "CET MEZ MET BST WEST WAT",
    2: "CEST MESZ MEST EET SAST CAT",
    3: "EEST MSK EAT IDT TRT",
    5: "PKT",
    7: "WIB ICT",
    8: "HKT SGT AWST PHT MYT WITA",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_HOURS = {name: hours for hours, names in _ZONES_BY_HOURS.items() for name in names.split()}
_REGIONS = {"ET": "America/New_York", "CT": "America/Chicago", "PT": "America/Los_Angeles"}
# Trying all of dateparser's languages takes seconds, and some give one name to different months.
_LANGUAGES = "en de fr es it pt nl sv da nb fi pl ru uk tr el hu ro ja zh ko ar he id"
_LONGEST = 100

_ISO = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]\d\d(?::?\d\d){0,2}(?:[.,]\d+)?)?", re.I)
_MAIL = re.compile(
    r"(?:[a-z]+, ?)?\d\d? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) (?:\d\d){1,2}"
    r" \d\d?:\d\d(?::\d\d)?",
    re.I,
)
_ZONED = re.compile(
    r"(?P<time>\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]\.?m\b\.?)?+(?: Uhr| h\b)?+"
    r"|\d ?[ap]m\b|\dT\d\d(?=[Z+-])"
    r"|\d[T ]\d{4}(?:\d\d)?(?:\.\d+)?|^\d{4}-?\d\d-?\d\d(?=[+Z]|-\d\d:?\d\d$))"
    r" ?(?:(?:GMT|UTC?)? ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: [a-z]{3,4}$)?"
    r"|\(?(?P<name>[a-z]+(?:/[\w/-]+)?)\)?)(?: ?\(.*\))?(?![\w:])",
    re.I,
)
_LEAP_SECOND = re.compile(r"(?<=:59:)60")
_BARE_CLOCK = re.compile(r"(?<=\d{4} )([01]\d|2[0-3])([0-5]\d)(?= [A-Z]{2,4}$)")
_WEEKDAY = re.compile(r"^[^\W\d]+(?:-feira)?\.?(?:, ?| )(?=\d\d?\.?[ -](?:de )?[^\W\d]{3})")
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d/.-])(\d\d?)([/.-])(\d\d?)\2(?=\d{4}\b)")
_MONTH_AFTER_YEAR = re.compile(r"\d{4}[/.-](\d\d)")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


@lru_cache(maxsize=1024)
def moment_of(text: str) -> datetime | None:
    """Reads a date, with its zone if it names one. It gives None for what it cannot be sure of."""
    text = " ".join(text.split())
    if not text or len(text) > _LONGEST:
        return None
    text = _BARE_CLOCK.sub(r"\1:\2", _LEAP_SECOND.sub("59", text))
    try:
        text, zone = _without_zone(text)
        moment = _local_time(text)
    except (ValueError, OverflowError, LookupError, OSError):
        return None
    if moment is None or not 1000 < moment.year < 9999:  # the ends stand for "no date"
        return None
    return moment.replace(tzinfo=zone)


def _without_zone(text: str) -> tuple[str, tzinfo | None]:
    """Takes the zone out of a date. A word after the time that is no known zone stays."""
    for found in _ZONED.finditer(text):
        zone = _zone(found)
        if zone:
            return text[: found.end("time")] + text[found.end() :], zone
    return text, None


def _zone(found: re.Match[str]) -> tzinfo | None:
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-offset if found["sign"] == "-" else offset)
    name = found["name"]
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    return ZoneInfo(_REGIONS.get(name, name)) if "/" in name or name in _REGIONS else None


def _local_time(text: str) -> datetime | None:
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    if _MAIL.fullmatch(text):
        return parsedate_to_datetime(text)
    return _in_any_form(_WEEKDAY.sub("", text))  # Italian's "mar" is both Tuesday and March


def _in_any_form(text: str) -> datetime | None:
    years = set(map(int, _YEAR.findall(text)))
    month = _MONTH_AFTER_YEAR.match(text)
    if not years or (month and int(month[1]) > 12):  # dateparser would take that for the day
        return None
    order = "YMD" if text[:4].isdigit() else "DMY"
    numbers = _DAY_OR_MONTH_FIRST.search(text)
    if numbers and numbers[2] != ".":
        first, second = int(numbers[1]), int(numbers[3])
        if first != second and max(first, second) <= 12:
            return None
        order = "DMY" if first > 12 else "MDY"

    import dateparser  # it is slow to load, and few sources need it

    settings = {
        "STRICT_PARSING": True,
        "PARSERS": ["absolute-time"],
        "DATE_ORDER": order,
        "TIMEZONE": "UTC",
    }
    moment: datetime | None = dateparser.parse(
        text, languages=_LANGUAGES.split(), settings=settings
    )
    # A zone that is still there is one that it has guessed.
    return moment if moment and not moment.tzinfo and moment.year in years else None


def latest_meaning(moment: datetime) -> datetime:
    """Returns the time at which the last place on earth reaches a time that has no zone."""
    return moment.replace(tzinfo=UTC) + timedelta(hours=12)


def earliest_meaning(moment: datetime) -> datetime:
    """Returns the time at which the first place on earth reaches a time that has no zone."""
    return moment.replace(tzinfo=UTC) - timedelta(hours=14)
