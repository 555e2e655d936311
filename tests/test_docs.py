"""The examples in the manual work."""

import doctest
import json
import re
import shutil
from pathlib import Path

import pytest

from tests.fetching import virtual
from tests.madeup import processes, replies
from tests.madeup.processes import ROOT
from tests.madeup.web import Host, Web
from webstudy import services
from webstudy.census.live.outcomes import MEANINGS
from webstudy.links.verdicts import SEVERITY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("sh")
def test_commands(page, tmp_path):
    shutil.copy(ROOT / "scrapy.cfg", tmp_path)
    made = shutil.ignore_patterns("outbox", "*.state")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=made)
    (tmp_path / "domains.txt").write_text("example.org\n")
    (tmp_path / "public").mkdir()
    (tmp_path / "public" / "index.html").write_text(replies.page())
    (tmp_path / "archives").mkdir()
    shutil.copy(ROOT / "webstudy" / "census" / "sample.warc.gz", tmp_path / "archives")
    with Web(tmp_path, find_host=lambda name: Host({"*": replies.page()})) as web:
        script = "".join(blocks(page, "sh"))
        shell = processes.start(
            "bash", "-ec", script, cwd=tmp_path, env=web.environment(proxy=True)
        )
        run = processes.finish(shell)
    assert run.status == 0, run.stderr


@pages_with("pycon")
def test_python_sessions(page):
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, "", None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / Path(target or page.name)).read_text()
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        headings = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        assert not anchor or anchor in headings


def test_every_outcome_is_explained():
    text = (ROOT / "docs" / "census.md").read_text()
    assert [outcome for outcome in MEANINGS if f"`{outcome}`" not in text] == []


def webl_examples():
    text = (ROOT / "docs" / "services.md").read_text()
    return dict(re.findall(r"^\| ([a-g]) \| .* \| `(.*)` \|$", text, re.MULTILINE))


@pytest.mark.parametrize(
    ("letter", "a", "b", "ending", "started"),
    [
        ("a", (1, True), (1, True), ("a", 1), "a"),
        ("b", (1, True), (1, True), ("a", 1), "a"),
        ("c", (1, False), (2, True), ("b", 3), "ab"),
        ("d", (5, True), (2, True), ("b", 2), "ab"),
        ("e", (50, True), (20, True), (None, 10), "ab"),
        ("f", (20, False), (20, False), (None, 70), "abab"),
        ("g", (10, False), (1, True), (None, 70), "aaaa"),
    ],
)
def test_webls_examples_on_a_virtual_clock(letter, a, b, ending, started):
    urls = {"a": virtual.host("a", *a).url, "b": virtual.host("b", *b).url}
    service = eval(webl_examples()[letter], vars(services) | urls)
    result = virtual.run(services.timeout(70, service))
    assert (result.ending, "".join(name for name, _ in result.started)) == (ending, started)


def test_webls_examples_over_sockets(web, project):
    expressions = []
    for letter, expression in webl_examples().items():
        first = replies.in_turn(replies.reset, "a") if letter in "cfg" else "a"
        second = replies.Reply("", 500) if letter == "f" else "b"
        web.add(f"{letter}.a.test", {"/": replies.hang if letter in "de" else first})
        web.add(f"{letter}.b.test", {"/": second})
        expressions.append(re.sub(r"get\(([ab])", rf"get('http://{letter}.\1.test/'", expression))
    assert "".join(result["text"] for result in project(*expressions)) == "aabbbaa"
    assert web.paths("b.a.test") == ["/?q=java"]


def test_the_mirrors_example(web, tmp_path):
    base = web.serve({"/a": replies.hang, "/b": replies.page(title="Mirror")})
    arguments = processes.options("-a", {"a": f"{base}/a", "b": f"{base}/b"})
    command = ("scrapy", "runspider", ROOT / "examples" / "mirrors.py", "-o", "-:json")
    run = processes.finish(processes.start(*command, *arguments, cwd=tmp_path))
    assert json.loads(run.stdout) == [{"url": f"{base}/b", "title": "Mirror"}]


def test_every_kind_of_link_problem_is_explained():
    text = (ROOT / "docs" / "links.md").read_text()
    assert [kind for kind in SEVERITY if f"`{kind}`" not in text] == []
