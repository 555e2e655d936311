"""`webstudy links`."""

import difflib
import json
import re
import shlex
import signal
import socket
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO

import pytest

from tests.conftest import QUICK
from tests.madeup import processes, replies
from tests.madeup.forking import Fork
from tests.madeup.replies import Reply, page, redirect
from webstudy.runs.errors import BadInput
from webstudy.studies.links.linting.failures import LinkFailure
from webstudy.studies.links.linting.linter import lint
from webstudy.studies.links.linting.options import read_options
from webstudy.studies.links.linting.result import LintResult, format_result
from webstudy.studies.links.linting.schema import IgnoreEntry
from webstudy.studies.links.linting.suggestions import nearest_anchor


class Project:
    """A repository on disk, in which the linter runs against the made-up web."""

    def __init__(self, web, folder):
        self.web, self.top, self.scratch = web, folder / "project", folder / "scratch"
        (self.top / ".git").mkdir(parents=True)
        self.scratch.mkdir()

    def write(self, files):
        for name, content in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(content, encoding="utf-8")

    def start(self, words, inside=""):
        settings = QUICK | {"WEBSTUDY_CONNECT_TO": self.web.connect_to()}
        variables = {"TMPDIR": str(self.scratch), "SCRAPY_SETTINGS_MODULE": "webstudy.settings"}
        return Fork(
            *("scrapy", "links", *processes.options("-s", settings), *shlex.split(words)),
            env=self.web.environment() | variables,
            cwd=self.top / inside,
        )

    def lint(self, words, inside=""):
        return processes.finish(self.start(words, inside))

    def lint_files(self, targets, **options):
        """Lints in this process, which can check only the links between files."""
        stdout = StringIO()
        stderr = StringIO()
        with chdir(self.top), redirect_stdout(stdout), redirect_stderr(stderr):
            targets = shlex.split(targets)
            options = read_options(None, options.items(), targets)
            status = lint(targets, options, max_bytes=10_000, check_web=pytest.fail)
        return processes.Run(status, stdout.getvalue(), stderr.getvalue(), None)


@pytest.fixture
def repository(web, tmp_path):
    return Project(web, tmp_path)


def test_markdown_as_on_github_with_a_line_and_a_suggestion_for_each_failure(web, repository):
    sound = (
        "[a](../README.md#set-up) [b](/src/) [c](..#readme) [d](../src/a.py#L2) [e](#guide)\n"
        "[f](../README.md?plain=1#L1) [g](<my notes.md>) [h](/docs/my%20notes.md#user-content-é)\n"
    )
    wrong = (
        *(
            "instal.md#x",
            "Install.md",
            "install",
            "/README.md#setup",
            "logo.png",
            "/doc/install.md",
        ),
        *("#nothing-like-it", "../../elsewhere.md", "../../../issues/1", "http://other.test/gone"),
    )
    repository.write(
        {
            "README.md": "# Set up\n[unchecked here](gone.md)",
            "docs/guide.md": f"# Guide\n{sound}" + "\n".join(f"[x]({link})" for link in wrong),
            "docs/install.md": "",
            "docs/my notes.md": "# É",
            "docs/node_modules/x/README.md": "[x](gone)",
            "src/a.py": "",
            "art/logo.png": "",
        }
    )
    web.add("other.test", {})
    before = sorted(repository.top.rglob("*"))
    run = repository.lint(". guide.md ../src/a.py", inside="docs")
    assert run.stdout.splitlines() == [
        "guide.md:4: instal.md#x: no such file; did you mean install.md#x?",
        "guide.md:5: Install.md: the letter case differs: there is docs/install.md; "
        "did you mean install.md?",
        "guide.md:6: install: no such file; did you mean install.md?",
        "guide.md:7: /README.md#setup: the page has no anchor setup; "
        "did you mean /README.md#set-up?",
        "guide.md:8: logo.png: no such file; did you mean ../art/logo.png?",
        "guide.md:9: /doc/install.md: no such file; did you mean /docs/install.md?",
        "guide.md:10: #nothing-like-it: the page has no anchor nothing-like-it",
        "guide.md:11: ../../elsewhere.md: no such file",
        "guide.md:12: unverified: ../../../issues/1: not checked: it leads out of the repository",
        "guide.md:13: http://other.test/gone: 404 Not Found",
    ]
    assert "../src/a.py cannot be read" in run.stderr
    assert "18 links in 3 files: 9 broken, 1 unverified, 0 warnings." in run.stderr
    assert (run.status, sorted(repository.top.rglob("*"))) == (1, before)
    assert list(repository.scratch.iterdir()) == []


def test_a_built_site_single_pages_and_a_url_in_one_call(web, repository):
    repository.write(
        {
            "public/index.html": page("about", "/docs/about#team", "/about.html", "/shop"),
            "public/about.html": "<p id=teams>",
            "other/index.html": "",
            "other/sub/page.html": page("/index.html", "../../public/about.html", "../sub/"),
        }
    )
    web.add("site.test", {"/": page("old", "next"), "/old": redirect("next", 301)})
    web.hosts["site.test"].pages["/next"] = "\n<a href=gone></a>"
    options = "--base-url https://pages.test/docs/ --extensions html -a external=0 --out kept"
    run = repository.lint(f"public http://site.test/ {options}")
    assert run.stdout.splitlines() == [
        "public/index.html:1: /docs/about#team: the page has no anchor team; "
        "did you mean /docs/about#teams?",
        "public/index.html:1: /about.html: the prefix /docs/ is missing: the folder serves this "
        "at /docs/about.html; did you mean /docs/about.html?",
        "public/index.html:1: unverified: /shop: not checked: it lies outside /docs/",
        "http://site.test/:1: warning: http://site.test/old: moved for good to "
        "http://site.test/next",
        "http://site.test/next:2: http://site.test/gone: 404 Not Found",
    ]
    assert len(list(repository.top.glob("kept/*/report.html"))) == 2
    single = repository.lint_files("other/sub/page.html")
    assert single.stdout == "other/sub/page.html:1: ../sub/: no index file\n"
    assert "/ was taken to be other/" in single.stderr


@pytest.mark.parametrize("words", ["site/blog", "site/blog site", ".", "'site/**/*.html'"])
def test_a_page_has_one_verdict_however_it_is_named(repository, words):
    pages = {"site/blog/index.html": page("../post.html", "../about.html", "/about.html")}
    repository.write(
        pages | dict.fromkeys(("site/index.html", "site/about.html", "site/blog/post.html"), "")
    )
    (line,) = repository.lint_files(words).stdout.splitlines()
    assert line.startswith("site/blog/index.html:1: ../post.html: no such file")


def test_what_is_left_out_of_a_folder_is_said(repository):
    subprocess.run(["git", "init", "-q"], cwd=repository.top, check=True)
    broken = dict.fromkeys(("build/a.md", "docs/drafts/a.md", "docs/a.rst"), "[x](gone)")
    repository.write(broken | {".gitignore": "build", "README.md": "# Use\n[x](docs) [y](#Use)"})
    repository.write({"site/index.html": "", "site/drafts/a.html": page("gone")})
    (repository.top / "docs" / "index.md").symlink_to("../README.md")
    run = repository.lint(". --exclude '^docs/drafts,site/drafts,^https?://'")
    assert (run.status, run.stdout.split(": ")[:3]) == (0, ["README.md:2", "warning", "#Use"])
    for said in ("Git ignores build/a.md", "docs/a.rst cannot be read", "has left out 2 files"):
        assert said in run.stderr
    assert repository.lint_files("build").status == 1
    assert repository.lint("docs/drafts/a.md --exclude drafts").status == 0


@pytest.mark.parametrize(
    ("wanted", "meant"),
    [("First Steps", "first-steps"), ("usge", "usage"), ("intro", "introduction"), ("api", None)],
)
def test_the_anchor_that_is_nearly_right(wanted, meant):
    anchors = frozenset({"first-steps", "usage", "introduction", "apidocs-of-it"})
    assert nearest_anchor(wanted, anchors) == meant


def test_suggestions_among_many_names_take_few_comparisons(repository, monkeypatch):
    names = [f"{word}-{n}-notes" for word in ("install", "usage", "faq") for n in range(100)]
    links = "[a](#isntall-57-notes) [b](#usage-7-ntoes) [c](d/fqa-42-notes.md)"
    repository.write({"a.md": "\n# ".join([links, *names])} | {f"d/{x}.md": "" for x in names})
    compared = []
    ratio = difflib.SequenceMatcher.real_quick_ratio
    monkeypatch.setattr(
        difflib.SequenceMatcher, "real_quick_ratio", lambda x: compared.append(x) or ratio(x)
    )
    meant = re.findall(r"did you mean (.*)\?", repository.lint_files("a.md").stdout)
    assert meant == ["#install-57-notes", "#usage-7-notes", "d/faq-42-notes.md"]
    assert 0 < len(compared) < 50


def test_sarif_places_a_page_on_the_web_by_a_relative_path(tmp_path):
    source = "https://site.test:8443/a?b=c"
    failure = LinkFailure(source, 2, "broken", "missing", "x", "x", "", 404, "404 Not Found")
    sarif = json.loads(format_result(LintResult([], failures=[failure]), "sarif", tmp_path))
    (result,) = sarif["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]["artifactLocation"]
    assert place == {"uri": "site.test%3A8443/a%3Fb%3Dc"}
    assert result["message"]["text"] == f"{source}: x: 404 Not Found"


def test_mdx_files_are_read_and_linked_to(repository):
    repository.write({"a.md": "[x](b.mdx#b) [y](b.mdx#none)", "b.mdx": "# B\n\n[z](gone.md)"})
    assert repository.lint_files(".").stdout.splitlines() == [
        "a.md:1: b.mdx#none: the page has no anchor none",
        "b.mdx:3: gone.md: no such file",
    ]


def test_settings_and_ignore_rules_from_pyproject(web, repository):
    settings = """
        [tool.webstudy.links]
        accept = [403, "500-599"]
        ignore = [
            "http://shy.test/*",
            { target = "docs/api/*", source = "docs/a.md", reason = "It is built later." },
            { fragment = "tab-*" },
            { source = "docs/old" },
        ]
    """
    links = ("http://shy.test/x", "http://other.test/", "api/x.md", "#tab-1", "#y", "gone#tab-1")
    text = "\n".join(f"[x]({link})" for link in links)
    files = {"docs/a.md": text, "docs/b.md": "[x](api/x.md)", "docs/old/c.md": text}
    repository.write(files | {"pyproject.toml": settings})
    web.add("other.test", Reply("", 403))
    web.add("shy.test", {})
    run = repository.lint(". --format json", inside="docs")
    result = json.loads(run.stdout)
    assert [(row["source"], row["line"], row["target"]) for row in result["problems"]] == [
        ("docs/a.md", 5, "docs/a.md#y"),
        ("docs/a.md", 6, "docs/gone"),
        ("docs/b.md", 1, "docs/api/x.md"),
    ]
    assert (result["ignored"], result["why_not_checked"]) == (6, {"ignored by a rule": 1})
    assert (run.status, web.paths("shy.test")) == (1, [])


@pytest.mark.parametrize(
    ("rule", "is_covered"),
    [
        ({"target": "docs/b.md#caf*"}, True),
        ({"target": ["x", "./docs"], "fragment": "#café"}, True),
        ({"source": "**/*.md"}, True),
        ({"source": "docs/**/a.md"}, True),
        ({"source": "docs\\a.md"}, True),
        ({"source": "a.md"}, False),
        ({"target": "docs/b"}, False),
        ({"target": "docs/b.md", "source": "README.md"}, False),
    ],
)
def test_what_a_rule_covers(rule, is_covered):
    rules = IgnoreEntry.model_validate(rule).rules()
    assert any(x.matches("docs/a.md", ["docs/b.md"], "caf%C3%A9") for x in rules) == is_covered


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("ofline = true", "did you mean offline"),
        ("ignore = [{ url = 'x' }]", "ignore[1].url: there is no such key"),
        ("ignore = [{ reason = 'x' }]", "ignore[1]: it needs a target, a fragment or a source"),
        ("ignore = ['x', { source = '' }]", "ignore[2].source: it is empty"),
        ("ignore = [{ source = [] }]", "ignore[1].source: it needs at least 1"),
        ("ignore = [7]", "ignore[1].target: it must be a text"),
        ("root = ['a', 'b']", 'root: it must be a text, as in root = "public/"'),
        ("exclude = ['a', ' ']", "exclude: it is empty"),
        ("root = ", "is not TOML"),
    ],
)
def test_a_bad_file_of_settings_is_named_with_the_cause(tmp_path, settings, message):
    (tmp_path / "own.toml").write_text(settings, encoding="utf-8-sig")
    with pytest.raises(BadInput, match=f"own.toml.* {re.escape(message)}"):
        read_options(tmp_path / "own.toml", [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_and_a_baseline_are_read_however_they_were_saved(repository, encoding):
    repository.write({"a.md": "[x](größe.md) [y](müller.md) [z](new.md)"})
    settings = """
        _comment = 1.5
        baseline = "known.json"
        base-url = "http://site.test/"
        offline = true
        max_depth = 3
        accept = 403
        exclude = []
        ignore = "größe.md"
    """
    baseline = '{"version": 1, "problems": [{"source": "a.md", "target": "müller.md"}]}'
    (repository.top / "webstudy-links.toml").write_text(settings, encoding)
    (repository.top / "known.json").write_text(baseline, encoding)
    assert repository.lint_files(".").stdout == "a.md:1: new.md: no such file\n"


def test_a_baseline_may_name_a_file_whose_name_is_not_utf_8(repository):
    repository.write({"a.md": "[x](%FF.md)"})
    repository.write({"known.json": repository.lint_files(".", format="json").stdout})
    assert repository.lint_files(".", baseline="known.json").status == 0


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ("# A", "is not a baseline"),
        ("[]", "it must be a table"),
        ('{"version": 2}', "version: it is of a later release"),
        ('{"version": 1, "problems": [{"source": "a"}]}', "problems[1].target: it is missing"),
    ],
)
def test_a_bad_baseline_is_named_with_the_cause(repository, baseline, message):
    repository.write({"a.md": "", "known.json": baseline})
    with pytest.raises(BadInput, match=f"known.json.* {re.escape(message)}"):
        repository.lint_files(".", baseline="known.json")


@pytest.mark.parametrize("table", ["tool.webstudy", "tool.webstudy.link"])
def test_settings_in_a_misnamed_table_are_not_passed_over(tmp_path, monkeypatch, table):
    (tmp_path / "pyproject.toml").write_text(f"[{table}]\noffline = true")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=r"not in the table \[tool\.webstudy\.links\]"):
        read_options(None, [])


def test_a_baseline_fails_only_on_new_breaks(web, repository):
    web.add("other.test", {})
    repository.write({"a.md": "[x](old.md) [y](#z) [w](http://other.test/)", "d/b.md": "[x](o)"})
    assert repository.lint(". --baseline known.json --update-baseline").status == 0
    repository.write({"a.md": "moved\n[x](old.md)\n[w](http://other.test/) [n](new.md)"})
    run = repository.lint("--offline --baseline ../known.json .. ", inside="d")
    assert (run.status, run.stdout) == (1, "../a.md:3: new.md: no such file\n")
    assert ("2 in the baseline" in run.stderr, "1 mended link" in run.stderr) == (True, True)
    repository.lint("project/a.md --offline --baseline project/known.json --update-baseline", "..")
    known = json.loads((repository.top / "known.json").read_text())["problems"]
    assert [row["target"] for row in known] == ["http://other.test/", "new.md", "old.md", "d/o"]


def test_the_formats_for_programs(repository):
    repository.write({"a, b.md": "\n[x](100%.md)"})
    assert repository.lint_files(".", format="github").stdout == (
        "::error file=a%2C b.md,line=2,title=broken link (missing)"
        "::a, b.md:2: 100%25.md: no such file\n"
    )
    (run,) = json.loads(repository.lint_files(".", format="sarif").stdout)["runs"]
    place = {"artifactLocation": {"uri": "a%2C%20b.md"}, "region": {"startLine": 2}}
    assert run["results"] == [
        {
            "ruleId": run["tool"]["driver"]["rules"][0]["id"],
            "level": "error",
            "message": {"text": "100%.md: no such file"},
            "locations": [{"physicalLocation": place}],
        }
    ]
    repository.write({"known.json": repository.lint_files(".", format="json").stdout})
    assert repository.lint_files(".", baseline="known.json").status == 0


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        ("a.md empty", {}, "the folder empty holds no Markdown"),
        ("empty/notes.txt", {}, "cannot be read"),
        ("a.md b.md", {}, "there is no file or folder b.md"),
        (".", {"exclude": "md$"}, "exclude leaves out every file"),
        ("~nobody.md", {}, "there is no file or folder ~nobody.md"),
        ("a.md", {"baseline": "none.json"}, "make it with --update-baseline"),
        ("http://site.test/", {"offline": "1"}, "cannot be checked offline"),
    ],
)
def test_what_cannot_be_checked_is_refused(repository, targets, options, message):
    repository.write({"a.md": "# A", "empty/notes.txt": ""})
    with pytest.raises(BadInput, match=message):
        repository.lint_files(targets, **options)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "name the files"),
        ("a.md --ofline", 2, "there is no option --ofline"),
        ("a.md -a max_depth=banana", 2, "must be a whole number"),
        ("a.md big.md -s DOWNLOAD_MAXSIZE=50", 3, "big.md was not read"),
        ("http://nowhere.test/ a.md", 3, "nothing was checked"),
    ],
)
def test_what_was_not_checked_never_passes(repository, words, status, message):
    repository.write({"a.md": "# A", "big.md": "word " * 20})
    run = repository.lint(words)
    assert (run.status, run.stdout, message in run.stderr) == (status, "", True)


def test_ctrl_c_prints_what_is_known_and_starts_no_other_check(web, repository):
    web.add("slow.test", replies.hang)
    web.add("site.test", page())
    repository.write({"a.md": "[x](gone.md) [y](http://slow.test/)"})
    process = repository.start("a.md http://site.test/")
    processes.wait_until(lambda: "/" in web.paths("slow.test"))
    process.send_signal(signal.SIGINT)
    run = processes.finish(process)
    assert (run.status, run.stdout) == (3, "a.md:1: gone.md: no such file\n")
    assert (web.paths("site.test"), list(repository.scratch.iterdir())) == ([], [])


def test_the_hook_runs_the_command_as_pre_commit_does(repository):
    lines = (processes.ROOT / ".pre-commit-hooks.yaml").read_text().splitlines()
    hook = dict(line[2:].split(": ", 1) for line in lines)
    repository.write({"a.md": "[x](b.md#c) [y](http://nowhere.test/)", "b.md": "# C"})
    words = (*hook["entry"].split(), hook["args"].strip("[]"), "a.md")
    run = processes.finish(processes.start(*words, cwd=repository.top))
    assert (run.status, run.stdout) == (0, "")
    assert "Not checked: 1 URL on other hosts." in run.stderr


def imported_by(repository, *words):
    """Runs the console script, and gives its outcome and the packages that it has imported."""
    variables = repository.web.environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    process = processes.start("webstudy", "links", *words, cwd=repository.top, env=variables)
    run = processes.finish(process)
    return run, set(re.findall(r"^import time:.*\| +(\w+)", run.stderr, re.MULTILINE))


@pytest.mark.parametrize(
    ("words", "unneeded"),
    [
        ("--offline a.md", {"turbohtml", "jinja2", "rich", "lxml", "chardet", "filelock"}),
        ("b.md c.html --format json --out kept", set()),
    ],
)
def test_files_are_checked_without_the_crawler(repository, words, unneeded):
    files = {"a.md": "[é](gone) http://a.test/", "b.md": "<img src=gone>", "c.html": page("gone")}
    repository.write(files)
    run, packages = imported_by(repository, *words.split())
    assert (run.status, "pyromark" in packages) == (1, True)
    assert packages & {"scrapy", "twisted", "numpy", "pydantic", *unneeded} == set()


def test_the_console_script_starts_the_crawler_for_a_link_to_the_web(repository):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        repository.write({"a.md": f"[x](gone)\nSee {url}."})
        run, packages = imported_by(repository, "a.md")
    assert [line.split(": ")[:2] for line in run.stdout.splitlines()] == [
        ["a.md:1", "gone"],
        ["a.md:2", url],
    ]
    assert (run.status, "scrapy" in packages) == (1, True)
    assert sorted(path.name for path in repository.top.iterdir()) == [".git", "a.md"]


def test_reports_without_the_crawler_replace_only_our_own(repository):
    repository.write({"a.md": "[x](gone)", "mine/report.html": ""})
    for _ in range(2):
        assert repository.lint_files("a.md", out="kept").status == 1
    summary = json.loads((repository.top / "kept" / "summary.json").read_text())
    assert (summary["status"], summary["broken"], summary["notices"]) == ("complete", 1, [])
    with pytest.raises(BadInput, match="files of yours"):
        repository.lint_files("a.md", out="mine")
