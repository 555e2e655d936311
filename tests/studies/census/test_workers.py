"""Archives on several cores and on a Dask cluster give the figures of one process."""

import gzip
import os
import random
import signal
import subprocess
import threading

import psutil
import pytest

from tests.madeup import processes, warcs
from tests.madeup.processes import wait_until
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, Reply, once, page
from tests.studies.census.test_shards import assert_same
from tests.studies.census.test_sources import wait_for_progress

PATIENT = {"DOWNLOAD_TIMEOUT": 300}
ALONE, TWO = {"WEBSTUDY_WORKERS": 1}, PATIENT | {"WEBSTUDY_WORKERS": 2}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Archives:
    """Six of 50 pages on disk and on the web, where all but the first two wait to be let go."""

    def __init__(self, web, folder):
        dice, self.folder, self.go = random.Random(1), folder, threading.Event()
        pages = {}
        for number in range(6):
            bodies = (DATA_TABLE * dice.randrange(2) + LAYOUT_TABLE for _ in range(50))
            urls = (f"http://s{dice.randrange(40)}.com/{number}/{n}" for n in range(50))
            data = warcs.compressed(map(warcs.record, urls, (page(body=x) for x in bodies)))
            (folder / f"{number}.warc.gz").write_bytes(data)
            reply = Reply(data)
            pages[f"/{number}.warc.gz"] = reply if number < 2 else once(self.go.is_set, reply)
        listing = gzip.compress("\n".join(path[1:] for path in pages).encode())
        self.listing = web.serve(pages | {"/warc.paths.gz": listing}) + "/warc.paths.gz"
        self._web = web

    def wait_until_two_workers_are_held(self):
        held = {f"/{number}.warc.gz" for number in range(2, 6)}
        wait_until(lambda: len(held & {hit.path for hit in self._web.hits}) > 1, seconds=200)


@pytest.fixture
def archives(web, tmp_path_factory):
    return Archives(web, tmp_path_factory.mktemp("archives"))


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "popen_loky" in " ".join(child.cmdline())]


def is_running(worker):
    try:
        return worker.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_cores_give_the_same_however_their_run_is_ended(census, archives):
    alone = census(source=archives.folder, out="alone", settings=ALONE)
    assert (alone.status, alone.summary["total"]["pages"]) == (0, 300)
    together = census(source=archives.folder, out="together", settings=TWO)
    assert_same(alone, together)
    assert together.stderr == ""

    for victim, how, status in (
        ("worker", signal.SIGKILL, 3),
        ("parent", signal.SIGINT, 3),
        ("parent", signal.SIGKILL, -9),
    ):
        census.web.hits.clear()
        process = census.start(source=archives.listing, settings=TWO)
        archives.wait_until_two_workers_are_held()
        workers = workers_of(process)
        assert len(workers) == 2
        os.kill(workers[0].pid if victim == "worker" else process.pid, how)
        run = census.finish(process)
        assert (run.status, "Traceback" in run.stderr) == (status, False)
        assert ("a worker process failed" in run.stderr) == (victim == "worker")
        wait_until(lambda workers=workers: not any(map(is_running, workers)))
    archives.go.set()
    assert_same(alone, census(source=archives.listing, settings=TWO))


def test_workers_read_many_files_themselves(census, tmp_path):
    (folder := tmp_path / "archives").mkdir()
    for number in range(4):
        pages = (page(body=DATA_TABLE * n + " " * 250_000) for n in range(5))
        data = b"".join(warcs.record(f"http://s{n}.com/{number}", x) for n, x in enumerate(pages))
        (folder / f"{number}.warc").write_bytes(data[: -100 if number == 2 else None])
    alone = census(source=folder, out="alone", settings=ALONE)
    assert (alone.status, alone.summary["total"]["pages"]) == (1, 19)
    assert_same(alone, census(source=folder, settings=TWO))


def assert_waits_are_shown_until_no_worker_is_left(census, address, last_worker):
    pages = {"/warc.paths": "a.warc\nb.warc", "*": Reply("", 503)}
    source = census.web.serve(pages) + "/warc.paths"
    settings = PATIENT | {"WEBSTUDY_PROGRESS_INTERVAL": 0.1, "WEBSTUDY_ARCHIVE_PAUSE": 0.2}
    process = census.start(source=source, cluster=address, settings=settings, out="waiting")
    wait_for_progress(process, ".warc: the server answered 503")
    last_worker.kill()
    wait_for_progress(process, f"the cluster at {address} has none\n")
    process.send_signal(signal.SIGINT)
    assert census.finish(process).status == 3


def test_a_dask_cluster_that_loses_its_workers(web, census, archives, tmp_path):
    port = processes.free_port()
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    local += ("--dashboard-address", "127.0.0.1:0")
    commands = [
        ("scheduler", "--port", port),
        *[("worker", address, "--nthreads", 1, "--no-nanny")] * 2,
    ]
    daemons = [processes.start("dask", *x, *local, cwd=tmp_path, **QUIET) for x in commands]
    try:
        alone = census(source=archives.folder, out="alone", settings=ALONE)
        process = census.start(source=archives.listing, cluster=address, settings=PATIENT)
        archives.wait_until_two_workers_are_held()
        daemons[1].kill()
        archives.go.set()
        streamed = census.finish(process)
        assert streamed.stderr == ""
        assert_same(alone, streamed)
        assert len(web.hits) > 7  # what the dead worker had was streamed again
        measures = tmp_path / "own" / "measures.toml"
        measures.parent.mkdir()
        measures.write_text("[measures.all]\ncount = 'py:own.count'")
        measures.with_name("own.py").write_text("count = lambda page: page.elem('table')")
        sent = census(source=archives.folder, cluster=address, measures=measures, out="sent")
        assert sent.figures() == alone.figures()
        assert sent.summary["measures"][0]["count"] == sent.summary["total"]["tables"]
        assert_waits_are_shown_until_no_worker_is_left(census, address, daemons[2])
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
    run = census(source="sample", cluster=address, out="none", settings={"DOWNLOAD_TIMEOUT": 0.1})
    assert (run.status, run.stderr.count("\n")) == (3, 1)
    assert f"no Dask scheduler answers at {address}" in run.stderr
