"""The findings of accessibility."""

import pytest

from webstudy.studies.census.pages import Analysis, PageReader
from webstudy.studies.census.results.accessibility import PROBLEMS, problems_of
from webstudy.tables.accessibility import AuditFlags
from webstudy.tables.classifier.model import bundled_model

MADE_OF_DIVS = {"d0f69e-Failed-3"}


def problems(html):
    page = PageReader(Analysis(bundled_model())).read("a", "http://a/", html.encode(), "").page
    return [
        problem
        for x in page.tables
        for problem in problems_of(
            x.probability, x.is_data, x.has_header_cells, x.is_announced, x.audit
        )
    ]


def test_the_examples_of_the_act_rules(shared):
    examples = sorted((shared / "data" / "act").glob("*.html"))
    wrong = set()
    for path in examples:
        rule, outcome, _ = path.stem.split("-")
        found = problems(path.read_text())
        if any(rule in PROBLEMS[problem].rule for problem in found) != (outcome == "Failed"):
            wrong.add(path.stem)
    assert (len(examples), wrong) == (34, MADE_OF_DIVS)


@pytest.mark.parametrize(
    ("rows", "faults"),
    [
        ("<tr><th>a<th>b<tr><td>1<td>2", []),
        ("<tr><th>a<td>1<tr><th>b<td>2", []),
        ("<tr><th><th>b<tr><th>a<td>2", ["empty_header"]),
        ("<tr><th><img alt=a><th aria-label=b><tr><td>1<td>2", []),
        ("<tr><th>a<th>b<tr><td>1<td>2<tr><th>All<th>3", ["header_without_cells"]),
        ("<tr><th scope=row>a<th scope=row>b<tr><td>1<td>2", ["header_without_cells"]),
        ("<tr><th>a<th>b<tr><td headers=x>1<td><table><tr><td id=x></table>", ["bad", "header_w"]),
        ("<tr><th id=a>a<th>b<tr><td headers=a>1<td headers=''>2", []),
    ],
)
def test_faults_of_header_cells(rows, faults):
    found = problems(f"<table role=table>{rows}</table>")
    assert [name[: len(fault)] for name, fault in zip(found, faults, strict=True)] == faults
    assert problems(f"<div aria-hidden=true><table role=table>{rows}</table>") == []


@pytest.mark.parametrize(
    ("probability", "has_header_cells", "audit", "problem"),
    [
        (0.01, False, 0, "layout_announced_as_data"),
        (0.01, False, None, "layout_announced_as_data"),
        (0.01, True, 0, "review"),
        (0.01, False, AuditFlags.MAY_BE_DATA, "review"),
        (0.1, False, 0, "review"),
    ],
)
def test_role_presentation_is_advised_only_for_sure_layout(
    probability, has_header_cells, audit, problem
):
    assert problems_of(probability, False, has_header_cells, True, audit) == [problem]
    assert problems_of(probability, False, has_header_cells, False, audit) == []


def test_records_with_one_small_table_among_them_are_left_for_review():
    rows = "<tr><td>Tea<td>5<td>7" * 26
    assert problems(f"<table border=1>{rows}<tr><td><table><tr><td>a</table></table>") == ["review"]
