"""The files and arguments that a user gives to a search."""

import pytest

from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.studies.search.job import ARGUMENTS, read_job


def queries(folder, text, name="list.csv"):
    (folder / name).write_bytes(text.encode())
    return read_job(Arguments({"queries": folder / name}, ARGUMENTS), {}).queries


@pytest.mark.parametrize(
    "text",
    [
        'tables\n"""café"", crème"\n',
        '\ufeffQuery\r\ntables\r\n\r\n"""café"", crème"\r\n',
        'tables,\n,\n"""café"", crème",\n',
        'sep=;\nOur list;\nid;query\n1;tables\n2;"""café"", crème"\n;\n',
        'query\tnote\ntables\ta, b\n"""café"",\ncrème"\t\n',
    ],
)
def test_a_list_from_a_spreadsheet(tmp_path, text):
    assert queries(tmp_path, text) == ["tables", '"café", crème']


def test_quotes_in_plain_text_stay_and_columns_need_a_heading(tmp_path):
    assert queries(tmp_path, '"a phrase"\nquery\n', "list.txt") == ['"a phrase"', "query"]
    with pytest.raises(BadInput, match="none is headed query"):
        queries(tmp_path, "1,tables\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_every_encoding_gives_what_utf_8_gives(tmp_path, encoding):
    files = {
        "list.txt": "Müller café\r\n",
        "list.csv": "id;query\r\n1;Müller café\r\n",
        "e.toml": "[engines.github]\r\nparams = { topic = 'Müller café' }\r\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode(encoding))
    for name in ("list.txt", "list.csv"):
        given = {"queries": tmp_path / name, "config": tmp_path / "e.toml", "engines": "github"}
        job = read_job(Arguments(given, ARGUMENTS), {})
        assert job.queries == [job.engines[0].params["topic"]] == ["Müller café"]


def test_a_list_that_is_not_text_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"queries=.*not text"):
        queries(tmp_path, "PK\3\4\0\0\0\0\10\0\0\0", "list.txt")


@pytest.mark.parametrize(
    ("key", "value"),
    [("deadline", "0"), ("deadline", "inf"), ("max_wait", "-1"), ("max_wait", "a")],
)
def test_a_bad_number_of_seconds(key, value):
    with pytest.raises(BadInput, match=f"bad argument {key}="):
        read_job(Arguments({"queries": "q.txt", key: value}, ARGUMENTS), {})


OWN = '[engines.mine]\nlike = "wikipedia"\nurl = "https://wiki.test/api"\n'


@pytest.mark.parametrize(
    ("config", "environment", "named", "asked"),
    [
        (OWN, {}, {}, "mine"),
        (OWN, {"SEARXNG_URL": "http://a.test"}, {}, "searxng mine"),
        (OWN, {}, {"engines": "mine,arxiv"}, "mine arxiv"),
        ('[engines.github]\nurl = "https://git.test/search"', {}, {}, "github"),
        ("[engines.arxiv]\ninterval = 5", {"SEARXNG_URL": "http://a.test"}, {}, "searxng"),
        (
            "[engines.arxiv]\ninterval = 5",
            {},
            {},
            "wikipedia hackernews stackexchange arxiv crossref github",
        ),
    ],
)
def test_with_an_engine_of_ones_own_no_public_one_is_asked(
    tmp_path, config, environment, named, asked
):
    (tmp_path / "e.toml").write_text(config)
    given = {"q": "merger", "config": tmp_path / "e.toml"} | named
    job = read_job(Arguments(given, ARGUMENTS), environment)
    assert [engine.name for engine in job.engines] == asked.split()


def test_no_public_engine_stands_in_for_an_own_one_that_lacks_its_key(tmp_path):
    (tmp_path / "e.toml").write_text(OWN + 'headers = { Key = "${MY_KEY}" }')
    with pytest.raises(BadInput, match="mine needs the environment variable MY_KEY"):
        read_job(Arguments({"q": "merger", "config": tmp_path / "e.toml"}, ARGUMENTS), {})
