"""Debian's sqlite3-doc 3.40.1: a real site with real breakage."""

from collections import Counter

import pytest

from tests.conftest import missing
from tests.madeup import nginx


@pytest.fixture
def docs():
    index = nginx.SQLITE_DOCS / "index.html"
    if not index.exists() or "3.40.1" not in index.read_text():
        missing("sqlite3-doc 3.40.1")
    return nginx.SQLITE_DOCS


@pytest.fixture
def url(docs, tmp_path):
    if not nginx.PROGRAM:
        missing("nginx")
    with nginx.serving(docs, tmp_path) as url:
        yield url


def kinds(run):
    return Counter(kind for _, kind in run.problems.values())


def test_as_a_folder(docs, charlie):
    run = charlie(root=docs, external=0)
    orphans = [row["page"] for row in run.rows("pages.csv") if row["orphan"] == "1"]
    assert kinds(run) == {"missing": 435, "fragment": 31}
    assert (run.summary["pages"], sum(name.endswith(".html") for name in orphans)) == (766, 9)


def test_over_http_and_a_mirror_has_no_breakage_of_its_own(url, snarf, charlie):
    mirror = snarf(url=url, external=0)
    assert kinds(mirror) == {"missing": 427, "fragment": 31}
    site = mirror.folder / "site"
    copy = charlie(root=site, external=0, out="check")
    assert copy.summary["pages"] == 766 - 9
    assert {target.removeprefix(f"{site.as_uri()}/") for target in copy.problems} == {
        target.removeprefix(url)
        for target, (_, kind) in mirror.problems.items()
        if kind == "fragment"
    }
