"""The package keeps to its layers, and declares exactly what it imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.madeup.processes import ROOT

UPPER = {
    "spiders",
    "pipelines",
    "middlewares",
    "settings",
    "commands",
    "linter",
    "web",
    "fetching",
    "rendering",
}
STUDIES = {"census", "links", "search", "feeds"}


def imports():
    """Each module's part of the package, with each name that it imports."""
    for path in (ROOT / "webstudy").rglob("*.py"):
        part = path.relative_to(ROOT).with_suffix("").parts[1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def canonical(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def test_no_layer_imports_one_above_it():
    own = {(part, name.split(".")[1]) for part, name in imports() if name.startswith("webstudy.")}
    assert {(a, b) for a, b in own if b in UPPER and a not in {*UPPER, "__main__"}} == set()
    assert {(a, b) for a, b in own if a != b and {a, b} <= STUDIES} == set()
    assert own & {("markup", "algebra"), ("pipelines", "spiders")} == set()


def test_what_is_imported_is_declared_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required, extras = project["dependencies"], project["optional-dependencies"]
    optional = [each for name in extras.keys() - {"dev"} for each in extras[name]]
    modules = {name.partition(".")[0] for _, name in imports()}
    providers = packages_distributions()
    built_in = {*sys.stdlib_module_names, "compression"}  # which came with Python 3.14
    imported = {canonical(providers[module][0]) for module in modules - {*built_in, "webstudy"}}
    assert imported - set(map(canonical, required + optional)) == set()
    assert set(map(canonical, required)) - imported == set()


def test_no_private_name_of_scrapy_or_twisted_is_imported():
    names = {name for _, name in imports() if name.startswith(("scrapy.", "twisted."))}
    assert {name for name in names if "._" in name} == set()
