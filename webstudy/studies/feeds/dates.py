"""Parses the dates that sources write. A date is right or absent: no part of it is guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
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
    3: "EEST MSK МСК EAT IDT TRT",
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
_REGIONS = {
    "ET": "America/New_York",
    "CT": "America/Chicago",
    "MT": "America/Denver",
    "PT": "America/Los_Angeles",
}
# Trying all of dateparser's languages takes seconds, and some give one name to different months.
_LANGUAGES = (
    "en de fr es it pt nl sv da nb fi pl ru uk tr el hu ro ja zh ko ar he id cs bg ca hi hr"
)
_MAX_LENGTH = 100
# Years outside these are of the Persian, Islamic or Thai calendar, or stand for "no date".
_YEARS = range(1600, 2400)

_ISO = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]\d\d(?::?\d\d){0,2}(?:[.,]\d+)?)?", re.I)
_MONTHS = (
    "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    "|january|february|march|april|june|july|august|september|october|november|december"
)
_MAIL = re.compile(
    rf"(?:[a-z]+, ?)?\d\d?([ -])(?:{_MONTHS})\1(?:\d\d){{1,2}}"
    r" \d\d?:\d\d(?::\d\d)?",
    re.I,
)
_ZONED = re.compile(
    r"(?P<time>\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]\.?m\b\.?)?+(?: Uhr| h\b)?+"
    r"|\d ?[ap]m\b|\dT\d\d(?=[Z+-])"
    r"|\d[T ]\d{4}(?:\d\d)?(?:\.\d+)?|^\d{4}-?\d\d-?\d\d(?=[+Z]|-\d\d:?\d\d$))"
    r" ?(?:(?:GMT|UTC?)? ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: [a-z]{3,4}$)?"
    r"|\(?(?P<name>[^\W\d]+(?:/[\w/-]+)?)\)?)(?: ?\(.*\))?(?![\w:])",
    re.I,
)
# Each of these notations is rewritten as one that the libraries read.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        "\N{MINUS SIGN}": "-",
        r"(?<=:59:)60": "59",  # a leap second
        r"(?<=[+-]\d\d:\d\d)\[[\w/+-]+\]$": "",  # +02:00[Europe/Rome]
        r"(?<=:\d\d) 00:?00$": " UTC",
        r"^(\d{8})(\d{6})$": r"\1T\2",
        r"(?i)\b([ap])\. m\.": r"\1m",
        r"(?i)(?<![\d:])(?:((?:1[3-9]|2[0-3]):[\d:]+) ?pm|(00:[\d:]+) ?am)\b": r"\1\2",
        r"(?<=\d{4} )([01]\d|2[0-3])([0-5]\d)(?= [A-Z]{2,4}$)": r"\1:\2",  # 2026 0001 GMT
        r"^([01]\d|2[0-3])([0-5]\d)(?= [A-Z]{2,4} .*\d{4})": r"\1:\2",  # 0001 GMT 1 May 2026
        r"(?<= )([01]?\d|2[0-3])[h.]([0-5]\d)(?= [A-Z]{2,4}$)": r"\1:\2",  # 9h30 CET
    }.items()
]
_END_OF_DAY = re.compile(r"(?<=[T ])24(?=:00(?::00)?(?![\d:.]))")
# dateparser gives a date for each of these, and it may be the wrong one.
_AMBIGUOUS = re.compile(
    r"(?i:\bmidnight\b)"  # at the start of the day, or at its end
    r"|\d:\d\d [A-Y]$"  # a military zone
    r"|(?<![\d:-])\d\d?[-–]\d\d?(?:,| [^\W\d]+) \d{4}"  # several days
)
# These are other months in Croatian than in Polish or Czech.
_AMBIGUOUS_MONTH = re.compile(r"\b(?:lip|lis|listopad[au]?|srp)\b", re.I)
_TIME_OF_DAY = re.compile(r"(?<![+-])\b\d\d?:\d|\dT\d|\d{14}|\d ?[ap]\.? ?m\b", re.I)
_WEEKDAY = re.compile(r"^[^\W\d]+(?:-feira)?\.?(?:, ?| )(?=\d\d?\.?[ -](?:de )?[^\W\d]{3})")
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d:/.-])(\d\d?)([/. -])(\d\d?)\2(?=\d{4}\b)")
_MONTH_AFTER_YEAR = re.compile(r"\d{4}[/.-](\d\d)")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


@lru_cache(maxsize=1024)
def parse_datetime(text: str, language: str = "") -> datetime | None:
    """Parses a date, with its zone if it names one. Returns None if it is at all ambiguous.

    A month's name is looked for in the `language` first, which is a tag such as `hr-HR`.
    """
    text = " ".join(text.split())
    if not text or len(text) > _MAX_LENGTH or _AMBIGUOUS.search(text):
        return None
    for notation, replacement in _REWRITES:
        text = notation.sub(replacement, text)
    text, days_later = _END_OF_DAY.subn("00", text, count=1)
    try:
        text, zone = _split_zone(text)
        moment = _parse_local_time(text, language.partition("-")[0].lower())
    except (ValueError, OverflowError, LookupError, OSError):
        return None
    if moment is None or moment.year not in _YEARS:
        return None
    return moment.replace(tzinfo=zone) + timedelta(days=days_later)


def _split_zone(text: str) -> tuple[str, tzinfo | None]:
    """Takes the zone out of a date. A word after the time that is no known zone stays."""
    for match in _ZONED.finditer(text):
        zone = _zone(match)
        if zone:
            return text[: match.end("time")] + text[match.end() :], zone
    return text, None


def _zone(match: re.Match[str]) -> tzinfo | None:
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        return timezone(-offset if match["sign"] == "-" else offset)
    name = match["name"]
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    return ZoneInfo(_REGIONS.get(name, name)) if "/" in name or name in _REGIONS else None


def _parse_local_time(text: str, language: str) -> datetime | None:
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    if _MAIL.fullmatch(text):
        return parsedate_to_datetime(text.replace("-", " "))
    text = _WEEKDAY.sub("", text)  # Italian's "mar" is both Tuesday and March
    moment = None
    if language:
        with suppress(ValueError):  # dateparser does not know the language
            moment = _parse_with_dateparser(text, [language])
    if moment is None and not _AMBIGUOUS_MONTH.search(text):
        return _parse_with_dateparser(text, _LANGUAGES.split())
    return moment


def _parse_with_dateparser(text: str, languages: list[str]) -> datetime | None:
    """Parses any other notation, unless day and month could be swapped, as in 03/09/2024."""
    years = set(map(int, _YEAR.findall(text)))
    month = _MONTH_AFTER_YEAR.match(text)
    if not years or (month and int(month[1]) > 12):  # dateparser would take that for the day
        return None
    order = "YMD" if text[:4].isdigit() else "DMY"
    numbers = _DAY_OR_MONTH_FIRST.search(text)
    if numbers and numbers[2] != ".":
        first = int(numbers[1])
        second = int(numbers[3])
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
    moment: datetime | None = dateparser.parse(text, languages=languages, settings=settings)
    # A zone that is still there is one that it has guessed.
    return moment if moment and not moment.tzinfo and moment.year in years else None


def names_only_a_day(text: str, moment: datetime) -> bool:
    """True if the text that was parsed as `moment` has no time of day."""
    return moment.time() == time.min and not _TIME_OF_DAY.search(text)


def latest_possible_utc(moment: datetime) -> datetime:
    """Returns when a time without a zone is reached in the last zone on earth, UTC-12."""
    return moment.replace(tzinfo=UTC) + timedelta(hours=12)


def earliest_possible_utc(moment: datetime) -> datetime:
    """Returns when a time without a zone is reached in the first zone on earth, UTC+14."""
    return moment.replace(tzinfo=UTC) - timedelta(hours=14)
