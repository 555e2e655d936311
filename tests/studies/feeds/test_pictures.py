"""`pictures = "copy"`: what goes into the archive, and what never does."""

import asyncio
import os
import posixpath
import re
import signal
from types import SimpleNamespace

import pytest
from scrapy.http import Response
from scrapy.settings import Settings

from tests.fetching.virtual import FOR_EVER, now, on_virtual_clock
from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, in_turn, once, redirect, text
from tests.studies.feeds import news
from tests.studies.feeds.customers import outcomes
from tests.studies.feeds.news import FORMATS, item, rss
from tests.studies.feeds.test_editions import story
from webstudy.spiders.makefeed import MakeFeed
from webstudy.studies.feeds import media
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.pictures import PictureCopier
from webstudy.studies.feeds.media import NotCopied
from webstudy.studies.feeds.readers.sources import read_local_sources, without_media_files


def png(name, size=100):
    return (b"\x89PNG\r\n\x1a\n" + name.encode()).ljust(size, b".")


def picture(name, size=100):
    return Reply(png(name, size), headers={"Content-Type": "image/png"})


def showing(headline, *urls):
    return item(headline, f"<p>On {headline}.</p>" + "".join(f'<img src="{x}">' for x in urls))


def archive_of(makefeed, feed):
    [archive] = (makefeed.folder / "outbox" / feed).iterdir()
    return news.unpacked(archive)


def pictures_in(files):
    return sorted(data for name, data in files.items() if name.startswith("pictures/"))


def reasons(run):
    return sorted(row["what"].partition(" not copied: ")[2] for row in run.rows("problems.csv"))


@pytest.mark.parametrize(
    ("data", "labels", "kind", "suffix"),
    [
        (png("a"), ["text/html"], "image/png", "png"),
        (b"sound", ["application/octet-stream", "image/*", "Audio/MPEG; x=y"], "audio/mpeg", "mp3"),
        (b"a,b", ["text/csv"], "text/csv", "csv"),
        (b"alert(1)", ["text/html"], "text/html", "bin"),
        (b"words", ["../../x"], "application/octet-stream", "bin"),
    ],
)
def test_a_copy_is_named_by_its_content(tmp_path, data, labels, kind, suffix):
    file = media.save_copy(data, labels, tmp_path)
    assert re.fullmatch(rf"pictures/[0-9a-f]{{24}}\.{suffix}", file.path)
    assert (file.media_type, file.data) == (kind, data)


@pytest.mark.parametrize(
    "data", [b"", b"\n<!doctype html>Log in", b"\xef\xbb\xbf<svg/>", "<p>".encode("utf-16")]
)
def test_markup_and_nothing_are_no_pictures(tmp_path, data):
    with pytest.raises(NotCopied):
        media.save_copy(data, ["image/png"], tmp_path)


def test_a_story_names_only_files_in_its_source(tmp_path):
    source = tmp_path / "stories"
    names = ("secret.png", "stories/day/a b.png", "stories/logo.png", "stories/.hidden/x.png")
    news.put(tmp_path, dict.fromkeys(names, "x"))
    (source / "day" / "out.png").symlink_to(tmp_path / "secret.png")
    (source / "day" / "up").symlink_to(tmp_path)
    (source / "day" / "loop").symlink_to("loop")
    os.mkfifo(source / "day" / "pipe.png")

    def found(reference):
        try:
            return media.find_local_file(source / "day" / "story.xml", reference, source).name
        except NotCopied as why:
            return str(why)

    assert [found(x) for x in ("a b.png", "a%20b.png", "..\\logo.png")] == [
        *("a b.png", "a b.png", "logo.png")
    ]
    outside = ("../../secret.png", "%2e%2e/%2e%2e/secret.png", "out.png", "up/secret.png")
    for reference in (*outside, str(tmp_path / "secret.png")):
        assert found(reference) == "it is outside the folder of its source"
    assert found("../.hidden/x.png") == "it is a hidden file"
    for reference in ("gone.png", "loop", "pipe.png", "a\0", "x" * 300, "."):
        assert found(reference) == "there is no such file"


def test_pictures_from_the_web_are_fetched_once_for_the_stories_that_go_out(web, makefeed):
    private = web.serve({"/secret.png": picture("secret")})
    good = ("http://img.test/a.png?x=../../b", "http://img.test/same.png")
    bad = [f"http://img.test/{x}.png" for x in ("gone", "login", "big", "inward", "no/robots")]
    stories = rss(
        showing("Ferry", *good, *bad, f"{private}/secret.png"),
        showing("Ferry again", good[0]),
        showing("Salad", "http://img.test/unwanted.png"),
    )
    web.add("paper.test", {"/rss": stories})
    pictures = {
        "/robots.txt": text("User-agent: *\nDisallow: /no/"),
        "/a.png?x=../../b": picture("a"),
        "/same.png": picture("a"),
        "/login.png": "<!doctype html>Log in",
        "/big.png": picture("big", 1_100_000),
        "/inward.png": redirect(f"{private}/secret.png"),
    }
    web.add("img.test", pictures)
    feeds = {name: {"format": name, "pictures": "copy"} for name in FORMATS}
    feeds |= {"tar": {"pictures": "copy", "archive": "tar.gz"}, "linked": {}}
    makefeed.set_up(feeds, sources=["http://paper.test/rss"], topics={"port": {"any": ["ferry"]}})

    assert (makefeed(dry_run=1).status, web.paths("img.test")) == (0, [])
    run = makefeed(settings={"WEBSTUDY_PICTURE_MEGABYTES": 1})
    assert (run.status, run.stderr, run.summary["results"]["delivered"]) == (1, "", len(feeds))
    assert [reason.split(" (")[0] for reason in reasons(run)] == [
        *(f"it cannot be fetched: {x}" for x in ("private", "private", "robots", "status")),
        "it has over 1,048,576 bytes",
        "it is a web page or other markup, such as SVG, which may hold a script",
    ]
    assert sorted(web.paths("img.test")) == sorted([*pictures, "/gone.png"])
    for name in feeds.keys() - {"linked"}:
        files = archive_of(makefeed, name)
        assert pictures_in(files) == [png("a")]
        written = b"".join(data for path, data in files.items() if path.startswith("stories/"))
        paths = re.findall(r"\.\./pictures/[\w.]+", written.decode())
        assert [files[posixpath.normpath(f"stories/{x}")] for x in paths] == [png("a")] * 3
        assert bad[0].encode() in written
    linked = archive_of(makefeed, "linked")
    assert not any(b"pictures/" in data for data in linked.values())


def test_a_source_on_the_intranet_may_name_its_pictures(web, makefeed):
    stories = Reply(rss(showing("Canteen", "a.png")), headers={"ETag": '"1"'})
    pages = {"/rss": in_turn(stories, Reply("", 304)), "/a.png": picture("a")}
    sources = [f"{web.serve(pages)}/rss"]
    for feed in ("first", "after-a-304"):
        makefeed.set_up({feed: {"pictures": "copy"}}, sources=sources)
        assert (makefeed().status, pictures_in(archive_of(makefeed, feed))) == (0, [png("a")])


def test_pictures_beside_a_story_in_a_folder(makefeed):
    def naming(name, kind="image"):
        return (
            f'<media media-type="{kind}"><media-reference source="{name}"/>'
            "<media-caption>The quay</media-caption><media-producer>Post</media-producer></media>"
        )

    body = naming("quay.png") + naming("../secret.png") + naming("other.txt", "audio")
    files = {
        "stories/a.xml": news.nitf("Ferry", f"<p>It sails.</p>{body}"),
        "stories/quay.png": png("quay"),
        "stories/early.png": png("its story is yet to come"),
        "stories/other.txt": news.wire("Salad", "Not for this customer."),
        "secret.png": png("secret"),
    }
    feeds = {"acme": {"pictures": "copy"}, "linked": {}}
    makefeed.set_up(feeds, files, topics={"port": {"any": ["ferry"]}})
    run = makefeed()
    assert reasons(run) == [
        "it is outside the folder of its source",
        "only pictures, sound, video and PDF files are taken from a folder",
    ]
    files = archive_of(makefeed, "acme")
    assert pictures_in(files) == [png("quay")]
    assert sum(data.count("<figcaption>The quay · <small".encode()) for data in files.values()) == 1
    assert "linked goes without 3 files" in run.stdout

    makefeed.set_up({"linked": {}})
    config = load_config(makefeed.folder / "feeds.toml")
    documents = without_media_files(list(read_local_sources(config, (), 10_000)), config)
    assert [where for each in documents for where, _ in each.problems] == ["stories/early.png"]


async def copy_pictures(folder, urls, fetch, **limits):
    """Copies the pictures of one story. Gives their contents, and the problems."""
    settings = Settings(MakeFeed.custom_settings)
    settings.update({f"WEBSTUDY_{name}": value for name, value in limits.items()})
    gallery = story("a", body="".join(f'<img src="{url}" alt=""/>' for url in urls))
    edition = Edition(SimpleNamespace(name="acme"), "", stories=[gallery])
    problems = []
    copier = PictureCopier(None, settings, folder, fetch, lambda _, x: problems.append(x), ())
    await copier.add_pictures(edition)
    return [file.data for file in edition.picture_files().values()], problems


@on_virtual_clock
async def test_the_limits_of_a_story_and_an_edition(tmp_path):
    fetched = []

    async def fetch(url, meta):
        fetched.append(url)
        return Response(url, body=png(url, 400_000))

    urls = [f"http://img.test/{n}.png" for n in range(7)]
    limits = {"STORY_PICTURES": 5, "EDITION_MEGABYTES": 1}
    copies, problems = await copy_pictures(tmp_path, urls, fetch, **limits)
    assert (copies, fetched) == ([png(url, 400_000) for url in urls[:2]], urls[:3])
    assert [re.search(r"WEBSTUDY_(\w+)", x)[1] for x in problems] == list(limits)
    assert [problem[:7] for problem in problems] == ["2 files", "3 files"]


@on_virtual_clock
async def test_a_server_that_never_answers_costs_only_its_own_pictures(tmp_path):
    async def fetch(url, meta):
        await asyncio.sleep(FOR_EVER if "slow" in url else 1)
        return Response(url, body=png("quick"))

    urls = ["http://slow.test/a.png", "http://slow.test/b.png", "http://quick.test/c.png"]
    copies, problems = await copy_pictures(tmp_path, urls, fetch)
    assert (copies, now()) == ([png("quick")], 300)
    why = "the 300 s for pictures are up (WEBSTUDY_PICTURES_TIMEOUT)"
    assert [problem.partition(" not copied: ")[2] for problem in problems] == [why] * 2


def test_a_run_that_is_stopped_while_it_waits_for_a_picture(web, makefeed):
    web.add("slow.test", {"/a.png": once(lambda: False, "")})
    stories = rss(showing("Ferry", "http://slow.test/a.png"))
    makefeed.set_up({"acme": {"pictures": "copy"}}, {"stories/a.rss": stories})
    process = makefeed.start()
    wait_until(lambda: "/a.png" in web.paths("slow.test"))
    process.send_signal(signal.SIGINT)
    run = makefeed.finish(process)
    assert (run.status, outcomes(run), makefeed.delivered("acme")) == (
        3,
        {"acme": ("stopped", "")},
        [],
    )
    assert "Traceback" not in run.stderr
