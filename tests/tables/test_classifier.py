import csv
import json
import math
import random
import re
from argparse import Namespace

import pytest

from tests.madeup import processes
from tests.madeup.forking import Fork
from webstudy.commands.train import Command
from webstudy.tables import read_tables
from webstudy.tables.classifier.features import Cell
from webstudy.tables.classifier.model import bundled_model, load_model
from webstudy.tables.training import fitting
from webstudy.tables.training.corpus import read_corpora

PROSE = "Welcome to our site, which has much to say. " * 12


def table(text, head="td", attributes=""):
    text = re.sub(r"\[(\w+)\]", r'<a href="/\1">\1</a>', text)
    rows = [
        "".join(f"<{'td' if number else head}>{cell}" for cell in row.split("|"))
        for number, row in enumerate(text.split(" // "))
    ]
    return f"<table {attributes}><tr>{'<tr>'.join(rows)}</table>"


DATA = {
    "figures": table("Name|Age // Ann|31 // Bob|42"),
    "key and value": table("Colour:|Red // Weight:|3 kg // Made in:|Spain"),
    "long cells": table(f"Option|Meaning // -v|{PROSE} // -q|{PROSE}", "th"),
    "files": table("Name|Size|Date // [a]|3K|2020-01-01 // [b]|4K|2021-01-01", "th"),
    "ticks": table("Plan|Free|Pro // Export|✓|✓ // API|✗|✓ // SSO|✗|✓", "th"),
    "an order": table("Item|Count|Price // Tea|<input>|$3 // Jam|<input>|$4", "th"),
    "a table in one cell": table(f"a|b // 1|{table('x')} // 2|3", "th"),
    "declared": table("one", attributes="role=grid"),
}
LAYOUT = {
    "a form": table("Name:|<input> // Mail:|<input> // |<input type=submit>"),
    "a menu": table("[Home]|[About] // [Shop]|[Blog]"),
    "a frame": table(f"<img src=a>|<h1>Site</h1> // [Home]<br>[About]|<p>{PROSE}"),
    "a wrapper": table(f"Menu|{DATA['figures']} // Foot|Note"),
    "bullets": table("•|First point // •|Second point // •|Third"),
    "previous and next": table("[Prev]|[Up]|[Next] // Chapter 1|[Home]|Chapter 3"),
    "a long list": table(" // ".join(["An entry"] * 30)),
    "declared": table("Name|Age // Ann|31 // Bob|42", "th", 'role=" Presentation"'),
}


@pytest.mark.parametrize(("label", "cases"), [("data", DATA), ("layout", LAYOUT)])
def test_verdicts(label, cases):
    found = {name: read_tables(html)[0].label for name, html in cases.items()}
    assert found == dict.fromkeys(cases, label)


@pytest.mark.parametrize("html", [*DATA.values(), *LAYOUT.values()], ids=[*DATA, *LAYOUT])
def test_the_way_that_the_corpus_was_serialised_changes_nothing(html):
    bare = html.replace("<img src=a>", "<img ></img>").replace("<br>", "<br ></br>")
    spaced = re.sub("(<[^>]*>)", r"\n\1\n", bare)
    assert read_tables(spaced)[0].probability == read_tables(html)[0].probability


def test_a_bounded_number_of_cells_is_looked_at(monkeypatch):
    looked_at, build = [], Cell.__init__
    monkeypatch.setattr(Cell, "__init__", lambda cell, td: build(cell, looked_at.append(td) or td))
    html = table(" // ".join(["|".join("123456789" * 10)] * 500))
    assert (read_tables(html)[0].label, looked_at) == ("data", [])  # the quick features are enough
    monkeypatch.setattr("webstudy.tables.classifier.model.DECISIVE_SCORE", math.inf)
    assert (read_tables(html)[0].label, len(looked_at)) == ("data", 16 * 14)


def test_the_bundled_model_fits_the_features_as_they_are_now(shared):
    model = bundled_model()
    cases = [x for x in read_corpora(shared / "data" / "tables") if isinstance(x.case, dict)]
    right = sum((x.probability(model) >= 0.5) == x.is_data for x in cases)
    assert len(cases) > 1500
    assert right / len(cases) > 0.94


@pytest.fixture
def labels(tmp_path):
    """Labelled the other way round, so that only a model that has learnt can get them right."""
    folder, rng = tmp_path / "mine", random.Random(1)
    (folder / "pages").mkdir(parents=True)
    rows = [["Page", "Table_Index", "Label", "Site"]]
    for number in range(40):
        figures = table(f"Name|Age // Ann|{rng.randrange(99)} // Bob|{rng.randrange(99)}")
        (folder / "pages" / f"{number}.html").write_text(figures + LAYOUT["a menu"] + table("x"))
        rows += [[f"{number}.html", *x, number // 2] for x in ((0, "Layout"), (1, "data"), (2, ""))]
    with (folder / "labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return folder


@pytest.fixture
def train(monkeypatch, capsys):
    """Runs the command in this process. Cross-validation fits 50 models, so they have few trees."""
    monkeypatch.setitem(fitting.QUICK_STAGE, "num_iterations", 15)
    monkeypatch.setitem(fitting.FULL_STAGE, "num_iterations", 5)

    def train(labels):
        out = labels.parent / "model.json"
        command = Command()
        command.run([str(labels)], Namespace(out=str(out)))
        return processes.Run(command.exitcode, *capsys.readouterr(), None), out

    return train


def test_users_train_their_own_model_and_pass_it(labels, train, census):
    run, model = train(labels)
    assert (run.status, run.stderr) == (0, "")
    for method in ("by site", "by page", "random"):
        assert re.search(f"model, {method} +1.000 +1.000 +1.000", run.stdout)
    assert "2005 rule" in run.stdout
    assert read_tables(DATA["figures"], model=model)[0].label == "layout"
    own = census(source=labels / "pages" / "0.html", model=model)
    assert [row["label"] for row in own.rows("tables.csv")] == ["layout", "data", "layout"]
    assert census(source=labels / "pages" / "0.html").status == 2  # one model to a census


def test_training_with_the_real_settings(labels):
    examples = list(read_corpora(labels))
    model = fitting.fit(examples)
    assert all((x.probability(model) >= 0.5) == x.is_data for x in examples)


def test_the_command_replaces_no_model_that_was_not_named(labels, tmp_path):
    (tmp_path / "model.json").write_text("mine")
    run = processes.finish(Fork("webstudy", "train", labels, cwd=tmp_path))
    assert (run.status, "give --out model.json" in run.stderr) == (2, True)
    assert (tmp_path / "model.json").read_text() == "mine"


def test_the_command_refuses_a_folder_without_labels(tmp_path):
    run = processes.finish(Fork("scrapy", "train", tmp_path, "--out", tmp_path / "model.json"))
    assert (run.status, "is not a folder with labels.csv" in run.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_labels_and_a_model_in_any_encoding(tmp_path, encoding):
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages" / "größe.html").write_text(DATA["figures"])
    rows = "page,table_index,label,site\ngröße.html,0,data,müller.de"
    (tmp_path / "labels.csv").write_text(rows, encoding)
    assert [(x.page, x.site) for x in read_corpora(tmp_path)] == [("größe.html", "müller.de")]
    (tmp_path / "m.json").write_text(bundled_model().as_json({}), encoding)
    assert load_model(tmp_path / "m.json").trees == bundled_model().trees


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("page,table_index,label\0\0", "it is not text"),
        ("page,label\n", "needs a header with the columns"),
        ("page,table_index,label\n0.html,0,maybe", "line 2: the label is data or layout"),
        ("page,table_index,label\n0.html,7,data", "the page has 3 tables"),
        ("page,table_index,label\nno.html,0,data", "cannot read pages/no.html"),
        ("page,table_index,label\n0.html,0,data", "too few tables"),
    ],
)
def test_bad_labels_are_named(labels, train, rows, message):
    (labels / "labels.csv").write_text(rows)
    run, model = train(labels)
    assert (run.status, message in run.stderr, model.exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a model"),
        ({"version": 9}, "format version 9"),
        ({"trees": [["no such feature", 1, 0.5, 0.5]]}, "makes no sense"),
        ({"glance_trees": [["entries", 1, 0.5, 0.5]]}, "makes no sense"),  # of the second stage
        ({"trees": [["rows", 1, 0.5]]}, "makes no sense"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, change, message):
    (tmp_path / "m.json").write_text(json.dumps(json.loads(bundled_model().as_json({})) | change))
    with pytest.raises(ValueError, match=message):
        read_tables("", model=tmp_path / "m.json")
