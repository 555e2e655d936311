"""Queries for arXiv, what makes hits one paper, and what is read of a paper."""

import json
import re
from itertools import permutations

import pytest
from scrapy.http import Response

from tests.madeup.processes import ROOT
from webstudy.items import Author, EngineAnswer, Hit
from webstudy.studies.search.arxiv import search_query
from webstudy.studies.search.authors import authors_in
from webstudy.studies.search.config import load_engines
from webstudy.studies.search.replies import read_reply
from webstudy.studies.search.works import fuse, group_by_work

ENGINES = load_engines(None)


def test_the_queries_in_the_manual():
    section = (ROOT / "docs" / "search.md").read_text().split("## ")[1]
    examples = dict(re.findall(r"\| `(.*)` \| `(.*)` \|", section))
    assert examples["au:knuth"] == "au:knuth"
    assert {typed: search_query(typed) for typed in examples} == examples


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ('ti:"a b" AND (au:x OR au:y) ANDNOT cat:cs.AI',) * 2,
        ("“a b” Author:Müller ti: c", 'all:"a b" AND au:Müller AND ti:c'),
        ("a NOT b c", "(all:a ANDNOT all:b) AND all:c"),
        ("a -b AND NOT c", "(all:a ANDNOT all:b) ANDNOT all:c"),
        ("-a b", "all:b ANDNOT all:a"),
        ("(a OR b)(c d)", "(all:a OR all:b) AND (all:c AND all:d)"),
        ("BERT: pre-training & ORACLE?", "all:BERT AND all:pre-training AND all:ORACLE"),
        ("std::map SU(2)", 'all:"std::map" AND all:"SU(2)"'),
        ('1) 5" (disk OR', "all:1 AND all:5 AND (all:disk)"),
    ],
)
def test_a_query_in_arxivs_syntax(typed, sent):
    assert search_query(typed) == sent


@pytest.mark.parametrize("typed", ["() &", "a OR NOT b", "(" * 1000 + "a"])
def test_a_query_that_arxiv_cannot_be_asked(typed):
    with pytest.raises(ValueError, match=r"no word|OR NOT|parentheses"):
        search_query(typed)


def test_one_paper_under_all_its_addresses_and_different_ones_apart():
    papers = [
        "arxiv.org/abs/2001.00001 www.arxiv.org/abs/2001.00001v2?context=cs"
        " export.arxiv.org/pdf/2001.00001v1 arxiv.org/pdf/2001.00001v12.pdf#page=2"
        " arxiv.org/html/2001.00001v1/ doi.org/10.48550/arXiv.2001.00001"
        " dx.doi.org/10.48550%2FARXIV.2001.00001",
        "arxiv.org/abs/math/0309136 arxiv.org/pdf/math.GT/0309136v2"
        " doi.org/10.48550/arXiv.math/0309136",
        "arxiv.org/abs/hep-th/0309136",
        "arxiv.org/abs/2001.0000",
        "arxiv.org/html/2001.00001v1/x1.png",
        "notarxiv.org/abs/2001.00001",
        "doi.org/10.5555/av1",
        "doi.org/10.5555/av2",
    ]
    hits = [Hit(f"https://{url}", "One title") for paper in papers for url in paper.split()]
    found = [" ".join(hits[at].url[8:] for at in group) for group in group_by_work(hits)]
    assert found == papers


def test_two_preprints_that_give_one_doi_stay_apart():
    hits = [Hit(f"https://arxiv.org/abs/2001.0000{n}", "", doi="10.5555/volume") for n in (1, 2)]
    assert group_by_work([*hits, Hit("https://doi.org/10.5555/volume", "")]) == [[0], [1], [2]]


def test_what_the_engines_know_of_a_paper_is_merged_in_any_order():
    quill = Author("Quill", "Ada")
    preprint = Hit("https://arxiv.org/abs/2001.00001v1", "Paper", "", "10.5555/A", (quill,), 2020)
    article = Hit(
        "https://doi.org/10.5555/a", "P", "Text", "10.5555/a", (), 2022, "Notes", "article"
    )
    links = ("https://arxiv.org/pdf/2001.00001", "https://doi.org/10.48550/arXiv.2001.00001")
    other = Hit("https://a.test/", "Other")
    answers = [
        EngineAnswer("a", "ok", (*(Hit(url, "Look!") for url in links), other), 0),
        EngineAnswer("b", "ok", (preprint._replace(type="preprint"),), 0),
        EngineAnswer("c", "ok", (article,), 0),
    ]
    for order in permutations(answers):
        paper, second = fuse("q", order, {}, 10)
        assert (paper.title, paper.snippet, paper.score) == ("Paper", "Text", round(3 / 61, 6))
        cited = (paper.authors, paper.year, paper.venue, paper.doi)
        assert cited == (["Ada Quill"], 2022, "Notes", "10.5555/a")
        assert (second.score, second.authors, second.year) == (round(1 / 62, 6), [], None)


@pytest.mark.parametrize(
    ("text", "authors"),
    [
        ("Ada B. van der Quill", [("van der Quill", "Ada B.", "")]),
        ("Ada Quill, Jr.", [("Quill", "Ada", "Jr.")]),
        ("Quill Reed, Ada Bo; Cy", [("Quill Reed", "Ada Bo", ""), ("Cy", "", "")]),
        ("A Quill, B Reed and C Ink", [("Quill", "A", ""), ("Reed", "B", ""), ("Ink", "C", "")]),
        ("Quill, A. and Reed, B.", [("Quill", "A.", ""), ("Reed", "B.", "")]),
        ("The Ink and Pen Collaboration", [("The Ink and Pen Collaboration", "", "")]),
        (" : ", []),
    ],
)
def test_names(text, authors):
    assert authors_in(text) == authors


def test_markup_in_a_record_of_crossref():
    work = {
        "DOI": "10.5555/1",
        "title": ["CO<sub>2</sub> &amp;amp; &lt;i&gt;E. coli&lt;/i&gt;\n"],
        "container-title": ["If x<y"],
        "subtitle": [
            "<mml:math><mml:msup><mml:mi>n</mml:mi><mml:mn>2</mml:mn></mml:msup></mml:math>"
        ],
        "abstract": "<jats:title>Abstract</jats:title><jats:p>One.</jats:p><jats:p>Two.</jats:p>",
        "author": [{"name": "Pens &amp; Ink"}, {"given": "Åsa", "family": "Quill Reed"}],
        "issued": {"date-parts": [[None]]},
    }
    body = json.dumps({"message": {"items": [work]}}).encode()
    (hit,) = read_reply(ENGINES["crossref"], Response("https://e.test/", body=body)).hits
    assert (hit.title, hit.snippet, hit.venue) == ("CO₂ & E. coli: n²", "One. Two.", "If x<y")
    assert (hit.authors, hit.year) == ((Author("Pens & Ink"), Author("Quill Reed", "Åsa")), None)


@pytest.mark.parametrize(
    ("name", "file", "at", "expected"),
    [
        ("arxiv", "search-page1.atom", 0, (3, 2022, "Artificial", "10.1109/ICSTW55395.2022.00035")),
        ("crossref", "search.json", 1, (1, 2012, "Ecology", "10.1093/obo/9780199830060-0023")),
    ],
)
def test_recorded_papers(shared, name, file, at, expected):
    body = (shared / "data" / "search" / name / file).read_bytes()
    hit = read_reply(ENGINES[name], Response("https://e.test/", body=body)).hits[at]
    assert (len(hit.authors), hit.year, hit.venue[:10], hit.doi) == expected
