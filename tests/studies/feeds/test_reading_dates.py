"""A date is right or absent, and an embargo never ends early."""

from datetime import UTC, datetime

import pytest

from tests.studies.feeds.news import item, nitf, rss, wire
from tests.studies.feeds.test_reading import only, read
from webstudy.studies.feeds.story import normalize_date


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("2024/03/09 08:00:00", "2024-03-09T08:00:00Z"),
        ("2024.03.09 08:00", "2024-03-09T08:00:00Z"),
        ("09.03.2024 08:00", "2024-03-09T08:00:00Z"),
        ("13/03/2024", "2024-03-13T00:00:00Z"),
        ("3/13/2024 9:30:00 p.m.", "2024-03-13T21:30:00Z"),
        ("Tue, 14 Jul 2026 09:30:00 CEST", "2026-07-14T07:30:00Z"),
        ("Tue, 14 Jul 26 09:30:00 JST", "2026-07-14T00:30:00Z"),
        ("Tue, 14 Jul 2026 9:30 PM EST", "2026-07-15T02:30:00Z"),
        ("Tue, 14 Jul 2026 12:30:00 AM +05:30", "2026-07-13T19:00:00Z"),
        ("Tue Jul 14 2026 09:30:00 GMT+0200 (CEST)", "2026-07-14T07:30:00Z"),
        ("Tue Jul 14 09:30:00 CEST 2026", "2026-07-14T07:30:00Z"),
        ("July 14, 2026 at 9am ET", "2026-07-14T13:00:00Z"),
        ("14 Jul 2026 0001 BST", "2026-07-13T23:01:00Z"),
        ("2026-01-14 09:30 Europe/Rome", "2026-01-14T08:30:00Z"),
        ("mar, 14 mag 2024 10:00:00 +0200", "2024-05-14T08:00:00Z"),
        ("14. Mai 2024, 10:00 Uhr MESZ", "2024-05-14T08:00:00Z"),
        ("20240514T100000+0200", "2024-05-14T08:00:00Z"),
        ("20240514+0200", "2024-05-13T22:00:00Z"),
        ("2024-05-14T10-02", "2024-05-14T12:00:00Z"),
        ("2026-07-14T09:30:00\N{MINUS SIGN}05:00", "2026-07-14T14:30:00Z"),
        ("2026-07-14T09:30:00+02:00[Europe/Paris]", "2026-07-14T07:30:00Z"),
        ("2026-07-14T24:00:00Z", "2026-07-15T00:00:00Z"),
        ("20260714093000", "2026-07-14T09:30:00Z"),
        ("Tuesday, 14-Jul-26 09:30:00 GMT", "2026-07-14T09:30:00Z"),
        ("Tue, 14 July 26 09:30:00 0000", "2026-07-14T09:30:00Z"),
        ("Tue, 14 Jul 2026 13:30:00 PM +0100", "2026-07-14T12:30:00Z"),
        ("Tue, 14 Jul 2026 00:30:00 AM +0000", "2026-07-14T00:30:00Z"),
        ("Tue, 14 Jul 2026 12:00:00 AM +0000", "2026-07-14T00:00:00Z"),
        ("Tue, 14 Jul 2026 09:15:00 PM +0000", "2026-07-14T21:15:00Z"),
        ("0001 GMT July 14 2026", "2026-07-14T00:01:00Z"),
        ("14 juillet 2026 09h30 CEST", "2026-07-14T07:30:00Z"),
        ("14 de julio de 2026 9:30 p. m.", "2026-07-14T21:30:00Z"),
        ("14 июля 2026, 09:30 МСК", "2026-07-14T06:30:00Z"),
        ("14. října 2026", "2026-10-14T00:00:00Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
    ],
)
def test_dates_as_sources_write_them(text, date):
    assert normalize_date(text) == date


@pytest.mark.parametrize(
    "text",
    [
        *("ieri", "March 2024", "Tue Mar 2024", "2024", "2024-03", "9 March", "10:00 2024"),
        *("03/09/2024", "2024/13/01", "2024-02-30", "0001-01-01T00:00:00", "1720000000"),
        *("04 07 2026", "1405/04/23", "2569-07-14", "14. listopada 2026.", "14-16 July 2026"),
        "July 14, 2026 midnight",
        *(f"Tue, 14 Jul 2026 09:30:00 {zone}" for zone in ("IST", "M", "XYZ", "+9999", "No/Where")),
    ],
)
def test_what_is_not_certain_is_no_date(text):
    assert normalize_date(text) == ""


def test_a_date_that_is_left_out_is_a_remark_and_no_problem():
    document = read(rss(*(item(f"Story {n}", pubDate="ieri") for n in range(9))))
    assert ({story.published for story in document.stories}, document.problems) == ({""}, [])
    first, *_, last = (remark.what for remark in document.remarks)
    assert first.startswith("story 1: its date of publication, ieri, is not a certain date")
    assert last == "5 more details are left out"


EMBARGOED = {
    "wire": lambda time: wire("A", "x", embargo=time),
    "nitf": lambda time: nitf("A", docdata=f'<date.release norm="{time}"/>'),
    "newsml": lambda time: (
        f"<newsItem><itemMeta><embargoed>{time}</embargoed></itemMeta>"
        "<contentMeta><headline>A</headline></contentMeta></newsItem>"
    ).encode(),
    "ninjs 1": lambda time: f'{{"uri": "a:b", "headline": "A", "embargoed": "{time}"}}'.encode(),
    "ninjs 3": lambda time: (
        f'{{"uri": "a:b", "headlines": [{{"value": "A"}}], "embargoedUntil": "{time}"}}'
    ).encode(),
    "rss": lambda time: rss(
        '<item><title>A</title><t:valid xmlns:t="http://purl.org/dc/terms/">'
        f"start={time}; scheme=W3C-DTF</t:valid></item>"
    ),
}


@pytest.mark.parametrize("embargoed", EMBARGOED.values(), ids=EMBARGOED)
def test_an_embargo_never_ends_early(embargoed):
    assert only(embargoed("2099-01-01T12:00:00+02:00")).embargo == "2099-01-01T10:00:00Z"
    assert only(embargoed("2020-01-01T12:00:00")).embargo == "2020-01-02T00:00:00Z"
    without_a_zone = read(embargoed("2099-01-01"))
    assert [story.embargo for story in without_a_zone.stories] == ["2099-01-01T12:00:00Z"]
    assert (without_a_zone.problems, "no time zone" in str(without_a_zone.remarks)) == ([], True)
    for time in ("after the speech", "1 Jan 2020 12:00 IST"):
        [story], [problem] = read(embargoed(time))[2:4]
        assert story.embargo == "never"
        assert time in problem.what


def test_an_embargo_without_a_time_holds():
    ninjs = b'{"uri": "a:b", "headline": "A", "embargoed": true}'
    for data in (EMBARGOED["wire"](""), EMBARGOED["newsml"](""), ninjs):
        [story], [problem] = read(data)[2:4]
        assert (story.embargo, problem.what[-12:]) == ("never", "is held back")


def test_a_release_at_the_local_time_of_issue_is_no_embargo():
    def issued(time):
        return nitf("A", docdata=f'<date.issue norm="{time}"/><date.release norm="{time}"/>')

    assert only(issued(f"{datetime.now(UTC):%Y-%m-%d %H:%M}")).embargo == ""
    assert read(issued("2099-01-01 10:00")).stories[0].embargo == "2099-01-01T22:00:00Z"
