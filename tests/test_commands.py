"""What every spider does alike: arguments, folders, exit statuses, the terminal."""

import gzip
import os
import pty
import re
import select

import pytest

from tests.madeup import processes, warcs
from tests.madeup.forking import Fork
from tests.madeup.replies import once, page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"maxpages": 5}, "unknown argument maxpages: did you mean max_pages"),
        ({"max_pages": "ten"}, "a good value is max_pages=10"),
        ({"range": "aaa-zz"}, "a good value is range=aaa-azz"),
        ({"match": "(a"}, "not a regular expression"),
        ({"extract": "all"}, "a good value is extract=1"),
        ({"model": os.devnull}, "not a model"),
        ({"tld": "c/m"}, "a good value is tld=org"),
        ({"domains": "no-such.txt"}, "domains=no-such.txt: No such file"),
        ({"domains": os.devnull}, "has no host name"),
        ({"source": "no-such/*.warc"}, "no such file or folder"),
        ({"source": ""}, "it is empty"),
        ({"source": "sample", "range": "a-b"}, "range= cannot be used with source="),
        ({"source": "sample", "settings": {"DOWNLOAD_TIMEOUT": "soon"}}, "bad setting"),
    ],
)
def test_a_bad_argument_stops_the_run_with_one_line(web, census, arguments, message):
    run = census(**arguments)
    assert (run.status, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr
    assert not run.folder.exists()
    assert web.looked_up == []


@pytest.mark.parametrize(
    ("words", "own"),
    [
        ("crawl tablecensus -a source=sample -O x.csv", {"studies.census", "tables"}),
        ("crawl charliespider -a root=. -O x.csv", {"studies.links"}),
        ("crawl metasearch -h", {"studies.search", "tables"}),
        ("crawl makefeed -h", {"studies.feeds"}),
        ("links --offline index.html", {"studies.links"}),
        ("version", set()),
    ],
)
def test_a_command_loads_only_its_own_study(tmp_path, words, own):
    (tmp_path / "index.html").write_text(page())
    code = (
        "import atexit, sys; from webstudy.__main__ import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    run = processes.finish(processes.start("python", "-c", code, *words.split(), cwd=tmp_path))
    products = set(re.findall(r"\bwebstudy\.(studies\.\w+|tables|web)\b", run.stderr))
    assert (run.status, "webstudy.__main__" in run.stderr) == (0, True)
    assert products <= own


def test_a_skipped_line_is_a_finding(web, census):
    web.add("xn--mnchen-3ya.de", page())
    run = census(names=["MÜNCHEN.de", "not a name", "www.münchen.de"])
    assert (run.status, run.summary["status"]) == (1, "complete")
    assert "names.txt, line 2: skipped" in run.stdout
    assert [(row["group"], row["outcome"]) for row in run.sites.values()] == [("m", "ok")]


def test_output_that_cannot_be_written(census):
    (census.folder / "file").touch()
    for run in (
        census(source="sample", out="file/run"),
        census("-O", census.folder / "file" / "pages.csv", source="sample"),
    ):
        assert run.status == 3
        assert run.stderr.startswith("webstudy: cannot write")
        assert "Traceback" not in run.stderr


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]])
def test_a_reader_that_has_gone_costs_nothing(census, closed):
    reading, writing = os.pipe()
    os.close(reading)
    export, chatty = census.folder / "pages.csv", {"WEBSTUDY_PROGRESS_INTERVAL": 0}
    run = census(
        "-O", export, source="sample", settings=chatty, popen=dict.fromkeys(closed, writing)
    )
    os.close(writing)
    assert (run.status, run.stderr or "", run.summary["status"]) == (0, "", "complete")
    assert len(export.read_text().splitlines()) == 1 + run.summary["total"]["pages"]


def test_a_size_limit_of_0_is_no_limit(web, census, charlie):
    unlimited = {"DOWNLOAD_MAXSIZE": 0}
    (census.folder / "site").mkdir()
    (census.folder / "site" / "index.html").write_text(page("gone.html"))
    packed = warcs.record(
        "http://a.example/", gzip.compress(page().encode()), headers={"Content-Encoding": "gzip"}
    )
    (census.folder / "site" / "a.warc").write_bytes(packed)
    web.add("aaa.com", page())
    saved = census(source=census.folder / "site", settings=unlimited)
    live = census(range="aaa-aaa", settings=unlimited, out="live")
    assert [(x.status, x.summary["total"]["tables"]) for x in (saved, live)] == [(0, 4), (0, 2)]
    check = charlie(root=census.folder / "site", settings=unlimited, out="check")
    assert (check.status, check.summary["broken"]) == (1, 1)


@pytest.mark.parametrize("name", ["report.html", "sites.csv", "summary.json"])
def test_no_command_writes_over_a_file_of_the_users(census, name):
    shard = census(source="sample", shard="1/1", out="shard").folder
    (census.folder / "run").mkdir()
    (census.folder / "run" / name).write_text("mine")
    for run in (
        census(source="sample"),
        census.report("--merge", shard, "--out"),
        census.report("--compare", shard, shard, "--out"),
    ):
        assert (run.status, name in run.stderr) == (2, True)
        assert [(x.name, x.read_text()) for x in run.folder.iterdir()] == [(name, "mine")]


def test_a_comparison_replaces_an_earlier_one_but_not_a_changes_csv_of_the_users(census):
    old = census(source="sample", out="old").folder
    assert [census.report("--compare", old, old, "--out").status for _ in range(2)] == [0, 0]
    (census.folder / "run" / "summary.json").write_text("{}")
    assert census.report("--compare", old, old, "--out").status == 2


def test_the_console_script_alone_lists_the_spiders():
    run = processes.finish(Fork("webstudy"))
    assert run.status == 0
    assert "tablecensus     Counts the data tables" in run.stdout
    assert all(
        name in run.stdout for name in ("charliespider", "makefeed", "metasearch", "websnarf")
    )


def test_help_explains_the_arguments_of_one_spider():
    one, general, unknown = (
        processes.finish(Fork("scrapy", "crawl", *name, "-h")) for name in (["websnarf"], [], ["x"])
    )
    assert (one.status, general.status, unknown.status) == (0, 0, 2)
    assert "-a recursive=0\n      Takes only that page" in one.stdout
    assert "root=" not in one.stdout
    assert ("--logfile" in general.stdout, "websnarf" in general.stdout) == (True, True)


def test_the_console_script_works_anywhere_and_each_run_gets_a_new_folder(tmp_path):
    command = ("webstudy", "crawl", "tablecensus", "-a", "source=sample")
    started = [processes.start(*command, cwd=tmp_path) for _ in range(2)]
    runs = [processes.finish(process) for process in started]
    assert [(run.status, run.stderr) for run in runs] == [(0, ""), (0, "")]
    summaries = list(tmp_path.glob("reports/tablecensus/*/summary.csv"))
    sample = (processes.ROOT / "reports" / "sample-summary.csv").read_text()
    assert [path.read_text() for path in summaries] == [sample, sample]


def test_a_small_crawl_imports_no_large_library_for_nothing(web, census):
    web.add("a.com", page())
    run = census(names=["a.com"], popen={}, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition(" ")[2] for line in run.stderr.splitlines()}
    assert (run.status, imported & {"aiohttp", "numpy", "turbohtml"}) == (0, {"turbohtml"})


def test_a_terminal_gets_a_progress_bar(web, census):
    ours, theirs = pty.openpty()
    shown = bytearray()

    def is_half_done():
        if select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return b"1 of 2 names, 1 page" in shown

    web.add("aaa.com", page())
    web.add("aab.com", once(is_half_done, page()))
    run = census(range="aaa-aab", popen={"stderr": theirs}, env={"TERM": "xterm"})
    os.close(ours)
    os.close(theirs)
    assert (run.status, run.outcomes) == (0, {"aaa.com": "ok", "aab.com": "ok"})
    assert "━".encode() in shown


def test_an_export_that_scrapy_cannot_store_fails_the_run(census):
    run = census("-O", "nowhere://x/a.csv", source="sample")
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert "cannot write the export" in run.stderr
