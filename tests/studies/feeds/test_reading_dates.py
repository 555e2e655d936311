"""A date is right or absent, and an embargo never ends early."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.studies.feeds.news import item, manifest, nitf, put, rss, toml, unpacked, wire
from tests.studies.feeds.test_reading import only, read
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.readers.collector import StoryCollector
from webstudy.studies.feeds.story import Story


def as_stated(text, zone=None, language=""):
    collector = StoryCollector(zone=zone and ZoneInfo(zone))
    collector.language = language
    collector.add(Story(headline="A", body="", published=collector.read_date("date", text)))
    (story,) = collector.stories
    return story.as_stated(story.published)


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("2024/03/09 08:00:00", "2024-03-09T08:00:00"),
        ("2024.03.09 08:00", "2024-03-09T08:00:00"),
        ("09.03.2024 08:00", "2024-03-09T08:00:00"),
        ("13/03/2024", "2024-03-13"),
        ("3/13/2024 9:30:00 p.m.", "2024-03-13T21:30:00"),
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
        ("20240514+0200", "2024-05-14"),
        ("20240514T000000+02:00", "2024-05-13T22:00:00Z"),
        ("2024-05-14+02:00", "2024-05-14"),
        ("2024-05-14T10-02", "2024-05-14T12:00:00Z"),
        ("2026-07-14T09:30:00\N{MINUS SIGN}05:00", "2026-07-14T14:30:00Z"),
        ("2026-07-14T09:30:00+02:00[Europe/Paris]", "2026-07-14T07:30:00Z"),
        ("2026-07-14T24:00:00Z", "2026-07-15T00:00:00Z"),
        ("20260714093000", "2026-07-14T09:30:00"),
        ("Tuesday, 14-Jul-26 09:30:00 GMT", "2026-07-14T09:30:00Z"),
        ("Tue, 14 July 26 09:30:00 0000", "2026-07-14T09:30:00Z"),
        ("Tue, 14 Jul 2026 13:30:00 PM +0100", "2026-07-14T12:30:00Z"),
        ("Tue, 14 Jul 2026 00:30:00 AM +0000", "2026-07-14T00:30:00Z"),
        ("Tue, 14 Jul 2026 12:00:00 AM +0000", "2026-07-14T00:00:00Z"),
        ("Tue, 14 Jul 2026 09:15:00 PM +0000", "2026-07-14T21:15:00Z"),
        ("0001 GMT July 14 2026", "2026-07-14T00:01:00Z"),
        ("14 juillet 2026 09h30 CEST", "2026-07-14T07:30:00Z"),
        ("14 de julio de 2026 9:30 p. m.", "2026-07-14T21:30:00"),
        ("14 июля 2026, 09:30 МСК", "2026-07-14T06:30:00Z"),
        ("14. října 2026", "2026-10-14"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
    ],
)
def test_dates_as_sources_write_them(text, date):
    assert as_stated(text) == date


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
    assert as_stated(text) == ""


@pytest.mark.parametrize(
    ("text", "by_language"),
    [
        ("pet, 14 lip 2024", {"hr": "2024-06-14", "pl": "2024-07-14", "en": "", "": ""}),
        ("14 listopada 2024", {"hr-HR": "2024-10-14", "pl": "2024-11-14", "sr": "", "xx": ""}),
        ("14 srp 2024", {"hr": "2024-07-14", "cs": "2024-08-14", "": ""}),
        ("14 mag 2024", {"en": "2024-05-14", "xx": "2024-05-14"}),
    ],
)
def test_a_month_is_read_in_the_feeds_language_or_not_at_all(text, by_language):
    assert {language: as_stated(text, language=language) for language in by_language} == by_language


def test_a_feed_declares_the_language_of_its_dates():
    feed = rss(item("A", pubDate="14 lis 2024 10:00:00 +0200"))
    croatian = feed.replace(b"<channel>", b"<channel><language>hr</language>")
    assert (only(croatian).published, only(feed).published) == ("2024-10-14T08:00:00Z", "")


def test_the_zone_of_a_source():
    texts = ("20260302T161500", "20260702T161500", "20260302T161500Z", "2026-03-02")
    assert [as_stated(text, "Australia/Sydney") for text in texts] == [
        *("2026-03-02T05:15:00Z", "2026-07-02T06:15:00Z", "2026-03-02T16:15:00Z", "2026-03-02")
    ]
    collector = StoryCollector(zone=ZoneInfo("Europe/Oslo"))
    assert collector.read_embargo("embargo", "2099-10-25 02:30") == "2099-10-25T01:30:00Z"


def test_no_format_invents_a_date_or_a_zone(makefeed, tmp_path):
    formats = ("html", "nitf", "ninjs", "atom", "sgml", "wml")
    local = '<date.issue norm="20260302T161500"/>'
    files = {
        "stories/a.xml": nitf("Local", "<p>One.</p>", local),
        "stories/b.xml": nitf("Undated", "<p>Two.</p>"),
        "stories/sydney/c.xml": nitf("Sydney", "<p>Three.</p>", local),
    }
    makefeed.set_up({name: {"format": name, "deliver": f"{name}/"} for name in formats}, files)
    with (tmp_path / "feeds.toml").open("a") as config:
        config.write('\n[zones]\n"stories/sydney" = "australia/sydney"\n')
    assert makefeed().status == 0
    today = datetime.now(UTC).strftime("%Y-?%m-?%d")
    for name in formats:
        (archive,) = (tmp_path / name).glob("*.zip")
        assert [(row["headline"], row["date"]) for row in manifest(archive)] == [
            *(("Local", "2026-03-02T16:15:00"), ("Sydney", "2026-03-02T05:15:00Z"), ("Undated", ""))
        ]
        files = unpacked(archive)
        stories = b"".join(files[row["file"]] for row in manifest(archive)).decode()
        assert not re.search(r"16:?15(:?00Z| UTC)", stories)
        assert bool(re.search(today, stories)) == (name == "atom")  # which needs `updated`


@pytest.mark.parametrize(
    ("zones", "why"),
    [('"stories/" = "Mars/Base"', "no time zone Mars/Base"), ('"x/" = "UTC"', "not among the")],
)
def test_a_zone_that_is_of_no_use(tmp_path, zones, why):
    put(tmp_path, {"stories/a": "", "feeds.toml": f"{toml({'a': {}})}\n[zones]\n{zones}"})
    with pytest.raises(ValueError, match=f"zones: .*{why}"):
        load_config(tmp_path / "feeds.toml")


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
