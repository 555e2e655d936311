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
