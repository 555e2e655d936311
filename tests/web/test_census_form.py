"""How pasted text is read."""

import pytest

from webstudy.runs.errors import BadInput
from webstudy.studies.census.lists.domains import read_domains
from webstudy.web.census_form import MAX_CHARACTERS, MAX_NAMES, MAX_WORDS, CensusForm


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a.com, b.org\r\nc.net d.net", ["a.com", "b.org", "c.net", "d.net"]),
        ("Firm\tWebsite\r\nMüller\tmüller.de", ["xn--mller-kva.de"]),
        ("https://lists.test/names.txt", ["lists.test"]),
        ("PK\3\4\na.com", ["a.com"]),
        ("here.org", ["here.org"]),
    ],
)
def test_the_census_gets_the_pasted_names(tmp_path, monkeypatch, text, names):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here.org").write_text("from-a-file.org")
    CensusForm.of_names(text, "").save(tmp_path / "run", text)
    domains = CensusForm.saved_in(tmp_path / "run").arguments(tmp_path / "run")["domains"]
    entries = read_domains(domains, download=pytest.fail).entries
    assert [each.name for each in entries if hasattr(each, "name")] == names


@pytest.mark.parametrize(
    ("text", "column", "why"),
    [
        (" \n", "", "Paste some names"),
        (__file__, "", "no site in this text"),
        ("a.com\0", "", "not text"),
        ("Site,Owner\na.com,me", "Shop", "no such column"),
        ("\n".join(f"a{n}.com" for n in range(MAX_NAMES + 1)), "", "5,001 names"),
        ("a.com\n" * (MAX_WORDS + 1), "", "50,001 words"),
        ("a.com, " * MAX_NAMES + "b.com", "", "5,001 words or cells in one line"),
        ("a" * (MAX_CHARACTERS + 1), "", "1,000,001 characters"),
    ],
    ids=range(8),
)
def test_text_of_no_use_is_refused(text, column, why):
    with pytest.raises(BadInput, match=why):
        CensusForm.of_names(text, column)
