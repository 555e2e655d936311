"""`scrapy crawl charliespider -a root=`."""

import random

import pytest

from tests.madeup.replies import page
from webstudy.studies.links.checking import tree
from webstudy.studies.links.results.structure import positions


@pytest.fixture
def site(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_text(content, encoding="utf-8")
        return tmp_path / "site"

    return write


def test_links_resolve_as_on_a_linux_server_and_orphans_are_found(site, charlie):
    good = ("sub", "sub/#x", "/a b é.html?q", "sub//index.html", "../s.css")
    root = site(
        {
            "index.html": page(
                *good, "Sub/index.html", "img/", "sub#y", "../../etc/passwd", "loop"
            ),
            "sub/index.html": page("..", body="<p id=x>"),
            "a b é.html": "",
            "s.css": "p { background: url(img/used.png) }",
            "img/used.png": "",
            "img/unused.png": "",
            "old/one.html": page("two.html", "gone.html", "/"),
            "old/two.html": "",
            ".git/HEAD": "",
        }
    )
    (root / "sub" / "up").symlink_to(root)
    (root / "loop").symlink_to("loop")
    run = charlie(root=root, out="site/report")
    assert {url.removeprefix(root.as_uri()): kind for url, (_, kind) in run.problems.items()} == {
        "/Sub/index.html": "missing",
        "/img/": "missing",
        "/sub#y": "fragment",
        "/etc/passwd": "missing",
        "/loop": "missing",
        "/old/gone.html": "missing",
    }
    assert "the letter case differs: there is sub/index.html" in run.stdout
    assert (run.folder / "pages.csv").read_text().splitlines() == [
        "page,inbound,outbound,depth,orphan,weblet,cycle",
        "a b é.html,1,0,1,0,,",
        "img/unused.png,0,0,,1,,",
        "img/used.png,1,0,2,0,,",
        "index.html,2,3,0,0,,1",
        "old/one.html,0,2,,1,1,",
        "old/two.html,1,0,,1,1,",
        "s.css,1,1,1,0,,",
        "sub/index.html,1,1,1,0,,1",
    ]


def test_base_url_other_hosts_and_find(site, web, charlie):
    base = "https://site.test/docs/"
    links = (
        f"{base}a.mp3",
        "http://site.test/docs/b.ogg",
        "/docs/gone.mp3",
        "/shop",
        "//other.test/",
    )
    web.add("site.test", {"/shop": page()})
    web.add("other.test", {})
    root = site({"home.html": page(*links), "a.mp3": "", "b.ogg": "", "unlinked.mp3": ""})
    run = charlie(root=root, base_url=base[:-1], start="home.html", find="audio/*")
    assert set(run.problems) == {f"{base}gone.mp3", "https://other.test/"}
    assert [row["url"] for row in run.rows("found.csv")] == [f"{base}a.mp3", f"{base}b.ogg"]
    assert (web.paths("site.test"), run.summary["orphans"]) == (["/robots.txt", "/shop"], 1)


def test_a_crowded_directory_gets_a_notice(site, monkeypatch):
    assert tree.MAX_FILES_PER_DIRECTORY == 10_000
    monkeypatch.setattr(tree, "MAX_FILES_PER_DIRECTORY", 2)
    files = tree.FileTree(site(dict.fromkeys(("a", "b", "many/a", "many/b", "many/c"), "")))
    assert len(list(files.walk())) == 5
    assert files.notices == ["the directory many/ has 3 files, over 2"]


def test_the_graph_against_its_definitions():
    for seed in range(200):
        dice, files = random.Random(seed), range(12)
        edges = [[b for b in files if a != b and dice.random() < 0.1] for a in files]
        reach = [{a} for a in files]
        for _ in files:
            reach = [seen.union(*(edges[b] for b in seen)) for seen in reach]
        found = list(positions(edges, 0))
        for a in files:
            assert found[a].orphan == (a not in reach[0])
            ring = {b for b in reach[a] if a in reach[b]}
            assert {b for b in files if found[a].cycle and found[b].cycle == found[a].cycle} == (
                ring if len(ring) > 1 else set()
            )
            for b in edges[a]:
                if found[a].orphan and found[b].orphan:
                    assert found[a].weblet == found[b].weblet is not None
                elif not found[a].orphan:
                    assert found[b].depth <= found[a].depth + 1
