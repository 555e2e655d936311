"""The examples in the manual work."""

import doctest
import json
import re
import shutil

import pytest
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from tests.conftest import Runner
from tests.fetching import virtual
from tests.madeup import forking, processes, replies
from tests.madeup.processes import ROOT
from tests.madeup.web import Host, Web
from webstudy import services
from webstudy.studies.census.live.outcomes import MEANINGS
from webstudy.studies.census.store import CensusStore
from webstudy.studies.links.checking.verdicts import SEVERITY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README, EXTENDING = ROOT / "README.md", ROOT / "docs" / "extending.md"
END_OF_BLOCK = "-- the end of a block --"
# The tutorial stops its server in its last command, which a script that fails never reaches.
STOP_THE_SERVER = """trap '[ $? = 0 ] || ${server:+kill $server}' EXIT\n"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def assert_shown(shown, printed):
    """In what a page shows, `...` stands for any text, and the spacing may differ."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"{shown}\n{printed}"


def shown_outputs(page):
    """Each `output` block, with the number of the `sh` block before it."""
    number = -1
    for language, text in blocks(page, "(sh|output)"):
        if language == "sh":
            number += 1
        elif (page, number) != (README, -1):  # that of `make demo` has its own test
            yield number, text


@pages_with("sh")
def test_commands(page, tmp_path):
    shutil.copy(ROOT / "scrapy.cfg", tmp_path)
    made = shutil.ignore_patterns("outbox", "*.state")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=made)
    (tmp_path / "domains.txt").write_text("example.org\n")
    (tmp_path / "public").mkdir()
    (tmp_path / "public" / "index.html").write_text(replies.page())
    (tmp_path / "archives").mkdir()
    shutil.copy(ROOT / "webstudy" / "studies" / "census" / "sample.warc.gz", tmp_path / "archives")
    with Web(tmp_path, find_host=lambda name: Host({"*": replies.page()})) as web:
        script = STOP_THE_SERVER + f"echo '{END_OF_BLOCK}'\n".join(blocks(page, "sh"))
        environment = web.environment(proxy=True)
        if page == README:  # it runs every spider, here with the imports of a fresh process
            shell = processes.start("bash", "-ec", script, cwd=tmp_path, env=environment)
        else:
            shell = forking.start_script(script, tmp_path, environment)
        run = processes.finish(shell)
    assert run.status == 0, run.stderr
    printed = run.stdout.split(END_OF_BLOCK)
    for number, shown in shown_outputs(page):
        assert_shown(shown, printed[number])


def test_the_readme_shows_what_the_demo_prints(tmp_path):
    shutil.copy(ROOT / "scrapy.cfg", tmp_path)
    recipe = re.search(r"^demo:.*\n\t\$\(BIN\)/(.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    run = processes.finish(processes.start(*recipe[1].split(), cwd=tmp_path))
    assert run.status == 0, run.stderr
    assert_shown(blocks(README, "output")[0], run.stdout)


def test_the_readme_lists_every_page():
    manual = README.read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in manual] == []


@pages_with("pycon")
def test_python_sessions(page):
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, "", None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0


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


def test_the_classes_shown_are_those_of_the_examples():
    examples = "".join(path.read_text() for path in (ROOT / "examples").glob("*.py"))
    classes = [block for block in blocks(EXTENDING, "python") if block.startswith("class ")]
    assert [block for block in classes if block in examples] == classes != []


@pytest.fixture
def titles(web, tmp_path):
    web.add("a.test", {"/": replies.page(title="First")})
    runner = Runner(web, tmp_path, "titles")
    return lambda *flags, **given: runner("-s", "SPIDER_MODULES=examples.titles", *flags, **given)


def test_the_example_of_a_study(titles, tmp_path):
    run = titles("-O", tmp_path / "titles.json", urls="http://a.test/,http://a.test/gone")
    rows = [
        {"url": "http://a.test/", "title": "First", "failure": ""},
        {"url": "http://a.test/gone", "title": "", "failure": "status"},
    ]
    assert (run.status, run.summary["status"], run.summary["titles"]) == (1, "complete", 2)
    assert json.loads((run.folder / "titles.json").read_text()) == rows
    assert json.loads((tmp_path / "titles.json").read_text()) == rows
    again = titles(urls="http://a.test/")
    assert (again.status, again.stdout) == (0, "http://a.test/: First\n")


def test_the_example_of_a_study_refuses_a_bad_argument(titles):
    run = titles(urls="a.test")
    assert (run.status, run.stderr.count("\n"), run.folder.exists()) == (2, 1, False)


def test_the_steps_that_add_a_column(tmp_path):
    package = tmp_path / "webstudy"
    shutil.copytree(ROOT / "webstudy", package)
    field, value = (block.partition("+")[2] for block in blocks(EXTENDING, "diff"))
    field = field.replace("since=5", f"since={CensusStore.format.version + 1}")
    before, start, after = (package / "items.py").read_text().partition("class CountedTable(")
    (package / "items.py").write_text(before + start + after.replace("\n\n\n", f"\n{field}\n\n", 1))
    analysis = tmp_path / re.search(r"`(webstudy/\S+)`, where the", EXTENDING.read_text())[1]
    analysis.write_text(analysis.read_text().replace("CountedTable(\n", f"CountedTable(\n{value}"))
    (tmp_path / "page.html").write_text("<table border=1><tr><td>a</table><table><tr><td>b</table>")
    command = ("python", "-m", "webstudy", "crawl", "tablecensus")
    arguments = processes.options("-a", {"source": "page.html", "out": "run"})
    run = processes.finish(processes.start(*command, *arguments, cwd=tmp_path), tmp_path / "run")
    assert run.status == 0, run.stderr
    assert [row["has_border"] for row in run.rows("tables.csv")] == ["1", "0"]


def test_the_order_of_the_pipelines_is_as_described():
    text = (ROOT / "docs" / "development.md").read_text()
    loader = get_spider_loader(Settings({"SPIDER_MODULES": ["webstudy.spiders"]}))
    for name in loader.list():
        paths = getattr(loader.load(name), "pipelines", ())
        order = ", ".join(f"`{path.rpartition('.')[2]}`" for path in paths)
        assert not paths or re.search(rf"`{name}`.* \| {order} \|", text), name
