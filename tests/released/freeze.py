"""Freezes the stores that the checked-out release writes: `python -m tests.released.freeze`.

They go into `COMMIT.tar.xz`, beside the reports that the release itself wrote from them.
"""

import shutil
import signal
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from tests.fetching.project import Project
from tests.madeup import processes, warcs
from tests.madeup.replies import DATA_TABLE, LONG_LAYOUT_TABLE, hang, page
from tests.madeup.web import Web
from tests.released.sites import LINKS, QUEUED_SERVICES, RANGE, add_sites

ARCHIVE = {"source": "pages.warc.gz"}
MADE = shutil.ignore_patterns("outbox", "*.state")


class Release:
    def __init__(self, web, folder):
        self.web, self.folder = web, folder

    def start(self, *words, **arguments):
        settings = {"DOWNLOAD_DELAY": 0, "WEBSTUDY_WORKERS": 1}
        settings["WEBSTUDY_CONNECT_TO"] = self.web.connect_to()
        options = (*processes.options("-a", arguments), *processes.options("-s", settings))
        self.web.signs_pages = "tablecensus" in words  # as it does for the census in tests
        return processes.start(
            "webstudy", *words, *options, cwd=self.folder, env=self.web.environment()
        )

    def run(self, *words, **arguments):
        run = processes.finish(self.start(*words, **arguments))
        assert run.status in (0, 1), run.stderr

    def kill_census(self, pages, **arguments):
        process = self.start("crawl", "tablecensus", **arguments)
        store = self.folder / arguments["out"] / "census.sqlite"
        processes.wait_until(lambda: stored_pages(store) >= pages)
        process.kill()
        assert processes.finish(process).status < 0, "it ended before it was killed"

    def interrupt_services(self, jobdir):
        """Leaves services in a JOBDIR's queue: each is still waiting for its host at Ctrl-C."""
        self.web.add("a.test", {"*": hang})
        project = Project(self.web, self.folder)
        process = project.start(*QUEUED_SERVICES, settings={"JOBDIR": str(self.folder / jobdir)})
        processes.wait_until(lambda: len(self.web.paths("a.test")) == len(QUEUED_SERVICES))
        process.send_signal(signal.SIGINT)
        assert project.finish(process) == []
        (self.folder / "job.json").unlink()


def stored_pages(store):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT count() FROM pages").fetchone()[0]
    return 0


def write_inputs(folder):
    bodies = (DATA_TABLE * (n % 3) + LONG_LAYOUT_TABLE * (n % 2) for n in range(3000))
    records = [
        warcs.record(f"http://{chr(97 + n % 5)}{n % 60}.example/{n}", page(body=body))
        for n, body in enumerate(bodies)
    ]
    (folder / ARCHIVE["source"]).write_bytes(warcs.compressed(records))
    (folder / "handbook").mkdir()
    (folder / "handbook" / "index.md").write_text("[a page](gone.md), [a part](#nowhere)\n")
    (folder / "labelled" / "pages").mkdir(parents=True)
    labels = ["page,table_index,label,site"]
    for number in range(60):  # the opposite of what the bundled model says
        prose = "<table><tr><td>menu<td>Welcome to our site, which has much to say.<tr><td>a<td>b"
        (folder / "labelled" / "pages" / f"{number}.html").write_text(page(body=DATA_TABLE + prose))
        labels += [f"{number}.html,0,layout,s{number}", f"{number}.html,1,data,s{number}"]
    (folder / "labelled" / "labels.csv").write_text("\n".join(labels))


def write_stores(release):
    census = ("crawl", "tablecensus")
    release.run(*census, **RANGE, extract=1, out="finished")
    release.run(*census, **RANGE, out="unbroken-live")
    release.run(*census, **RANGE, record=1, out="recorded")
    release.run(*census, **ARCHIVE, out="unbroken-archive")
    for number in (1, 2):
        release.run(*census, **RANGE, shard=f"{number}/2", out=f"shard-{number}")
    release.run("crawl", "charliespider", **LINKS, cache="cache", out="links")
    release.run("crawl", "websnarf", **LINKS, out="mirror")
    release.run("links", "handbook", "--baseline", "baseline.json", "--update-baseline")
    release.interrupt_services("jobdir")
    shutil.copytree(processes.ROOT / "examples" / "makefeed", release.folder / "news", ignore=MADE)
    release.run("crawl", "makefeed", config="news/feeds.toml", out="news-report")
    release.run("train", "labelled", "--out", "model.json")
    release.run(*census, source="labelled/pages", model="model.json", out="own-model")
    release.kill_census(200, **ARCHIVE, out="killed-archive")
    for letter in "aemqy":
        release.web.hosts[f"www.aa{letter}.com"].pages["/1"] = hang
    release.kill_census(20, **RANGE, out="killed-live")
    (release.folder / "unbroken-archive" / "census.sqlite").unlink()


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True).strip()
    with tempfile.TemporaryDirectory() as scratch, Web(scratch) as web:
        folder = Path(scratch) / "study"
        folder.mkdir()
        add_sites(web)
        write_inputs(folder)
        write_stores(Release(web, folder))
        with tarfile.open(Path(__file__).parent / f"{commit}.tar.xz", "w:xz") as frozen:
            frozen.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main()
