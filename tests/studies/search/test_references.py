"""`-O hits.bib` and `-O hits.ris`."""

import re

import pytest

from tests.studies.search.stand_ins import arxiv, crossref, preprint
from webstudy.items import Author, Hit
from webstudy.studies.search.references.bibtex import BibTeX
from webstudy.studies.search.references.kinds import kind_of
from webstudy.studies.search.references.ris import Ris

AUTHORS = (Author("Quïll", "Åsa", "Jr."), Author("Pens, Ink and Paper"))
ARTICLE = Hit("https://a.test/a_b?{", "The DNA of R&D", "", "10.5555/a_b", AUTHORS, 2001, "Notes")


class Editing:
    def process_item(self, item):
        return item | {"year": 1999} if item["title"] == "Alone" else item


def test_an_article_in_both_formats():
    article = ARTICLE._replace(pages="3-14")
    assert BibTeX("").lines(article) == [
        "@article{quill2001dna,",
        "  author = {Quïll, Jr., Åsa and {Pens, Ink and Paper}},",
        r"  title = {The {DNA} of R\&D},",
        "  journal = {Notes},",
        "  year = {2001},",
        "  pages = {3--14},",
        "  doi = {10.5555/a_b},",
        "  url = {https://a.test/a_b?%7B},",
        "}",
    ]
    assert Ris("").lines(article) == [
        *("TY  - JOUR", "AU  - Quïll, Åsa, Jr.", "AU  - Pens Ink and Paper,"),
        *("TI  - The DNA of R&D", "T2  - Notes", "PY  - 2001", "SP  - 3", "EP  - 14"),
        *("DO  - 10.5555/a_b", "UR  - https://a.test/a_b?{", "ER  - "),
    ]


@pytest.mark.parametrize("writer", [BibTeX, Ris])
def test_an_entry_is_known_again_in_its_file(writer):
    text = writer.line_end.join(writer("").lines(ARTICLE))
    assert writer(text).earlier_works[0] == (ARTICLE.url, ARTICLE.doi, "")


@pytest.mark.parametrize(
    ("host", "title", "written"),
    [
        ("a.test", "5% $x_1$ #~", r"5\% \$x\_1\$ \#\textasciitilde{}"),
        ("a.test", "} {a} {", r"{\textbraceright} \{a\} {\textbraceleft}"),
        ("arxiv.org", r"$\alpha_{s}$ for $5 or $6", r"{$\alpha_{s}$} for \$5 or \$6"),
        ("arxiv.org", r"$\input{x}$", r"\$\textbackslash{}input\{x\}\$"),
    ],
)
def test_only_a_harmless_formula_from_arxiv_stays_tex(host, title, written):
    lines = BibTeX("").lines(Hit(f"https://{host}/abs/2001.00001", title))
    assert lines[1] == f"  title = {{{written}}},"


def test_keys_are_unique_and_ascii():
    writer = BibTeX("@Book{Quill2001DNA,\n title = {Mine}}")
    works = (ARTICLE, ARTICLE, Hit("https://a.test/", "Теория"), Hit("https://a.test/", "理论"))
    keys = [writer.lines(work)[0].partition("{")[2] for work in works]
    assert keys == ["quill2001dna-2,", "quill2001dna-3,", "ref,", "ref-2,"]


@pytest.mark.parametrize(
    ("details", "types"),
    [
        ({"type": "book-chapter", "venue": "A Book"}, ("incollection", "CHAP")),
        ({"type": "preprint", "venue": "A Workshop"}, ("inproceedings", "CONF")),
        ({"type": "preprint"}, ("misc", "UNPB")),
        ({}, ("misc", "ELEC")),
    ],
)
def test_kinds(details, types):
    assert kind_of(Hit("https://a.test/", "", **details))[:2] == types


def test_one_entry_for_a_paper_and_none_for_what_the_file_has(web, search):
    published = preprint("2001.00001v2", "Both", doi="10.5555/A", summary="word " * 200)
    entries = [published, preprint("2001.00002", "Alone"), preprint("2001.00003", "Known")]
    web.add("export.arxiv.org", {"*": arxiv(entries)})
    article = {"DOI": "10.5555/a", "type": "journal-article", "container-title": ["Notes"]}
    article |= {"author": [{"name": "Pens, Inc."}, {"given": "Åsa", "family": "Quill"}]}
    web.add("api.crossref.org", {"*": crossref([article | {"issued": {"date-parts": [[2022]]}}])})
    bib, ris, csv, queries, config = (
        search.folder / name for name in ("a.bib", "a.ris", "a.csv", "q.txt", "e.toml")
    )
    bib.write_text('@misc{quill1999alone, eprint = "2001.00003v1"}')
    queries.write_text("markup algebra\nau:quill\n")
    config.write_text("[engines.arxiv]\ninterval = 0\n[engines.crossref]\ninterval = 0")
    run = search(
        *("-o", bib, "-o", ris, "-o", csv),
        queries=queries,
        config=config,
        engines="arxiv,crossref",
        settings={"ITEM_PIPELINES": f'{{"{__name__}.Editing": 1}}'},
    )
    assert (run.status, run.stderr) == (0, "")
    assert re.findall(r"(?m)^@\w+\{[^,]+", bib.read_text()) == [
        *("@misc{quill1999alone", "@article{pensinc2022both", "@misc{quill1999alone-2")
    ]
    assert "a.bib, which had them: 1 result" in run.stdout
    assert re.findall(rb"TI  - (.*)\r\n", ris.read_bytes()) == [b"Both", b"Alone", b"Known"]
    assert ris.read_text().count("word") == 200
    for table in (csv, run.folder / "results.csv"):
        heading, first = table.read_text().splitlines()[:2]
        assert heading.endswith(",score,authors,year,venue,doi")
        assert first.endswith(',"Pens, Inc.; Åsa Quill",2022,Notes,10.5555/a')
    assert 'Åsa Quill · 2022 · Notes · <a href="https://doi.org/10.5555/a"' in run.report()


def test_a_library_keeps_its_encoding(web, search):
    titles = ("Known", "Größe", "Теория")
    entries = [preprint(f"2001.0000{n}", title) for n, title in enumerate(titles)]
    web.add("export.arxiv.org", {"*": arxiv(entries)})
    mine = '@misc{mine, author = {Müller}, eprint = "2001.00000"}\r\n'
    encodings = ("utf-8", "utf-16-le", "utf-16-be", "windows-1252")
    libraries = {search.folder / f"{encoding}.bib": encoding for encoding in encodings}
    before = {search.folder / "packed.bib": b"PK\3\4\0\0\0\0\10\0\0\0"}
    for path, encoding in libraries.items():
        before[path] = ("\ufeff" * ("utf" in encoding) + mine).encode(encoding)
    for path, data in before.items():
        path.write_bytes(data)
    run = search(*(word for path in before for word in ("-o", path)), q="a", engines="arxiv")
    for path, encoding in libraries.items():
        assert path.read_bytes().startswith(before[path])
        added = re.findall(r"title = \{(.*)\}", path.read_text(encoding))
        assert added == (["Größe", "Теория"] if "utf" in encoding else ["Größe"])
    assert (search.folder / "packed.bib").read_bytes() == before[search.folder / "packed.bib"]
    assert (run.status, len(run.summary["faults"])) == (3, 2)
    assert "windows-1252 lacks" in run.stderr
    assert "packed.bib: it is not text" in run.stderr


def test_another_spider_refuses_the_format(web, charlie):
    (bib := charlie.folder / "a.bib").write_text("mine")
    run = charlie("-O", bib, url="http://a.test/")
    assert (run.status, web.hits, bib.read_text()) == (2, [], "mine")
    assert "only metasearch writes .bib files" in run.stderr
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("family", "written"),
    [
        ("Lefe\u0300vre", "Lefèvre"),
        ("O\u0323\u0300s\u0323un", "{\\`{\\d{O}}}ṣun"),
        ("Mart\u0131\u0301n", "Mart{\\'{ı}}n"),
        ("T\ufe20s\ufe21vet", "{T}{s}vet"),
    ],
)
def test_no_accent_is_a_character_of_its_own(family, written):
    work = Hit("https://a.test/", "T", authors=(Author(family, "A"),))
    assert f"  author = {{{written}, A}}," in BibTeX("").lines(work)
