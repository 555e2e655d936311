"""The package keeps to its layers, and declares exactly what it imports."""

import ast
import graphlib
import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from itertools import chain

from packaging.requirements import Requirement

from tests.madeup.processes import ROOT
from webstudy import __version__

# Each part may import only those on earlier lines.
LAYERS = """
    runs pages items
    markup tables services
    algebra
    fetching
    studies
    exports middlewares parquet pipelines settings spider_loader
    spiders
    web notebook
    commands
    __main__
"""
PACKAGE = ROOT / "webstudy"


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def imports():
    """Each module, with each name that it imports."""
    for module, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def own_imports():
    """Each pair of a module and a module of ours that it imports from."""
    pairs = {(a, b if b in MODULES else b.rpartition(".")[0]) for a, b in imports()}
    return {(a, b) for a, b in pairs if b in MODULES and "webstudy" not in (a, b)}


def canonical(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def test_no_layer_imports_one_above_it():
    lines = LAYERS.strip().splitlines()
    height = {part: number for number, line in enumerate(lines) for part in line.split()}
    upwards = {
        (a, b) for a, b in own_imports() if height[a.split(".")[1]] < height[b.split(".")[1]]
    }
    assert upwards == set()


def test_no_study_imports_another():
    pairs = {(a, b) for a, b in own_imports() if ".studies." in a and ".studies." in b}
    assert {(a, b) for a, b in pairs if a.split(".")[2] != b.split(".")[2]} == set()


def test_what_is_imported_is_declared_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required, extras = project["dependencies"], project["optional-dependencies"]
    optional = [each for name in extras.keys() - {"dev"} for each in extras[name]]
    modules = {name.partition(".")[0] for _, name in imports()}
    providers = packages_distributions() | {"backports": ["backports.zstd"]}  # absent from 3.14 on
    built_in = {*sys.stdlib_module_names, "compression"}  # which came with Python 3.14
    imported = {canonical(providers[module][0]) for module in modules - {*built_in, "webstudy"}}
    assert imported - set(map(canonical, required + optional)) == set()
    assert set(map(canonical, required)) - imported == set()


def test_no_circle_of_imports():
    sorter = graphlib.TopologicalSorter()
    for module, imported in own_imports():
        sorter.add(module, imported)
    assert set(sorter.static_order()) <= MODULES.keys()  # a circle raises CycleError


def test_no_folder_has_over_twenty_modules():
    sizes = Counter(path.parent for path in PACKAGE.rglob("*.py"))
    assert {folder for folder, size in sizes.items() if size > 20} == set()


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    del names["Command"]  # Scrapy's name for the class of every command
    assert [name for name, count in names.items() if count > 1] == []


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
    pins = {canonical(line): line.partition("==")[2] for line in lines}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = chain(project["dependencies"], *project["optional-dependencies"].values())
    for wanted in map(Requirement, declared):
        assert wanted.name == "webstudy" or pins[canonical(wanted.name)] in wanted.specifier


def test_the_changelog_begins_with_this_version():
    releases = re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert releases[0] == __version__


def test_one_name_is_assigned_a_line():
    def is_paired(node):
        sides = (node.targets[0], node.value) if isinstance(node, ast.Assign) else (node,)
        return all(isinstance(side, ast.Tuple) for side in sides) and len(sides) == 2

    assert [
        (x, node.lineno) for x in MODULES for node in ast.walk(MODULES[x]) if is_paired(node)
    ] == []


def test_no_private_name_of_scrapy_or_twisted_is_imported():
    names = {name for _, name in imports() if name.startswith(("scrapy.", "twisted."))}
    assert {name for name in names if "._" in name} == set()
