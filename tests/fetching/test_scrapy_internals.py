"""Scrapy's internals are used in one module, and a Scrapy that lacks one stops the run."""

import ast
import os
import shutil
from pathlib import Path

import pytest
import scrapy
from scrapy.utils.misc import load_object

from tests.madeup import processes
from tests.madeup.replies import page
from webstudy.fetching import scrapy_internals
from webstudy.fetching.scrapy_internals import INTERNALS, check_internals
from webstudy.runs.errors import CannotContinue

THE_MODULE = Path(scrapy_internals.__file__)
INTERNAL_NAMES = {name for names in INTERNALS.values() for name in names}
# Our own classes use these words too. On Scrapy's objects, they can be reached only through
# `downloader`, `scraper` or `_slot`.
COMMON_WORDS = {"closing", "delay", "middleware", "queue", "slots"}
# These have an underscore, and are documented all the same.
NAMED_TUPLE_API = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
DOCUMENTED = {"os._exit", "etree._Element"}


@pytest.fixture(scope="module")
def modules():
    paths = THE_MODULE.parents[1].rglob("*.py")
    return {path: nodes_of(path.read_text(encoding="utf-8")) for path in paths}


def nodes_of(code):
    kinds = (ast.Attribute, ast.Call, ast.ClassDef, ast.ImportFrom)
    return [node for node in ast.walk(ast.parse(code)) if isinstance(node, kinds)]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def names_defined(nodes):
    """Yields the methods and attributes that a module's classes define."""
    for node in nodes:
        match node:
            case ast.ClassDef(body=body):
                yield from filter(None, (getattr(member, "name", None) for member in body))
                targets = (getattr(member, "target", None) for member in body)
                yield from (target.id for target in targets if isinstance(target, ast.Name))
            case ast.Attribute(ctx=ast.Store(), attr=name):
                yield name


def foreign_accesses(nodes, our_names):
    """Yields each use of Scrapy's internals, or of a private name that no class of ours defines."""
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name("self" | "cls")):
                continue
            case ast.Attribute(attr=name):
                pass
            case ast.Call(ast.Name("getattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
                pass
            case ast.ImportFrom(module=str(module)) if not module.startswith("webstudy"):
                parts = [*module.split("."), *(alias.name for alias in node.names)]
                if any(map(is_private, parts)):
                    yield ast.unparse(node)
                continue
            case _:
                continue
        is_internal = name in INTERNAL_NAMES - COMMON_WORDS
        is_foreign = is_private(name) and name not in our_names
        if (is_internal or is_foreign) and ast.unparse(node) not in DOCUMENTED:
            yield ast.unparse(node)


def test_no_other_module_touches_internals_or_a_private_attribute_of_a_library(modules):
    our_names = {name for nodes in modules.values() for name in names_defined(nodes)}
    our_names |= NAMED_TUPLE_API
    found = [
        f"{path.relative_to(processes.ROOT)}: {access}"
        for path, nodes in modules.items()
        if path != THE_MODULE
        for access in foreign_accesses(nodes, our_names)
    ]
    # Only `re` knows what a pattern means to it. tests/pages/test_patterns.py holds us to that.
    assert found == ["webstudy/pages/patterns.py: from re import _parser"]


@pytest.mark.parametrize(
    "code",
    [
        "crawler.engine.downloader.slots",
        "slot.lastseen += 1",
        "scraper.enqueue_scrape(response, request)",
        "response._encoding",
        "getattr(engine, '_slot')",
        "from scrapy.utils._compression import anything",
    ],
)
def test_the_search_finds_what_it_is_for(code):
    assert list(foreign_accesses(nodes_of(code), our_names=set()))


def test_the_list_has_all_that_the_module_uses_and_no_more(modules):
    nodes = [node for node in modules[THE_MODULE] if isinstance(node, ast.Attribute)]
    assert {node.attr for node in nodes} >= INTERNAL_NAMES
    owners = ("downloader", "scraper", "slot", "middleware", "middlewares")
    used = {node.attr for node in nodes if ast.unparse(node.value).endswith(owners)}
    used |= {node.attr for node in nodes if is_private(node.attr)}
    assert used - set(names_defined(modules[THE_MODULE])) <= INTERNAL_NAMES


def test_the_installed_scrapy_has_them_all():
    check_internals()


@pytest.mark.parametrize(
    "path",
    [
        "scrapy.core.downloader.Downloader._enqueue_request",
        "scrapy.core.downloader.Slot",
        "scrapy.core.scraper.Scraper.enqueue_scrape",
    ],
)
def test_a_missing_method_or_class_is_named(monkeypatch, path):
    owner, _, name = path.rpartition(".")
    monkeypatch.delattr(load_object(owner), name)
    with pytest.raises(CannotContinue, match=f"Scrapy {scrapy.__version__} has no {path}, which"):
        check_internals()


def test_a_scrapy_that_has_renamed_an_attribute_stops_the_run_at_the_start(web, census, tmp_path):
    library = tmp_path / "library"
    shutil.copytree(Path(scrapy.__file__).parent, library / "scrapy")
    source = library / "scrapy/core/downloader/__init__.py"
    source.write_text(source.read_text().replace("per_slot_settings", "_slot_settings"))
    web.add("a.test", page())
    env = {"PYTHONPATH": f"{library}{os.pathsep}{processes.environment()['PYTHONPATH']}"}
    run = census(names=["a.test"], env=env, popen={})
    assert (run.status, run.stderr.count("\n"), web.hits) == (3, 1, [])
    missing = "scrapy.core.downloader.Downloader.per_slot_settings"
    assert f"Scrapy {scrapy.__version__} has no {missing}" in run.stderr
