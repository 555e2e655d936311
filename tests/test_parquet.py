"""`-O records.parquet`."""

import io
from datetime import UTC, datetime

import pytest
from pyarrow import parquet

from tests.conftest import Runner
from tests.madeup.processes import ROOT
from tests.madeup.replies import Reply, page
from webstudy import parquet as exporting

TYPES = {"at": datetime, "is_cut": bool, "share": float, "status": int, "authors": list}


def exported(records, **options):
    file = io.BytesIO()
    exporter = exporting.ParquetExporter(file, TYPES, **options)
    for record in records:
        exporter.export_item(record)
    exporter.finish_exporting()
    return parquet.ParquetFile(file)


def types_in(file):
    return {field.name: str(field.type) for field in file.schema_arrow}


def test_the_types_do_not_depend_on_the_values():
    full = {"at": "2024-02-29T13:05:00Z", "is_cut": 1, "share": 2, "status": 1, "authors": ["a"]}
    blank = dict.fromkeys(TYPES) | {"at": "", "authors": []}
    assert types_in(exported([])) == types_in(exported([blank])) == types_in(exported([full]))
    (row,) = exported([full]).read().to_pylist()
    assert (row["at"], row["is_cut"]) == (datetime(2024, 2, 29, 13, 5, tzinfo=UTC), True)


def test_groups_of_rows_whose_columns_a_pipeline_has_changed(monkeypatch):
    monkeypatch.setattr(exporting, "_ROWS_IN_A_GROUP", 2)
    records = [{"status": None}] * 2 + [{"status": 1}] * 2 + [{"status": 0.5, "mine": "=1"}]
    file = exported(records)
    assert file.num_row_groups == 3
    assert file.read().to_pydict() == {
        "status": [None, None, 1, 1, 0.5],
        "mine": [None, None, None, None, "=1"],
    }


def test_chosen_fields():
    file = exported([{"status": 1, "share": 2}], fields_to_export={"share": "Share", "x": "X"})
    assert file.read().to_pylist() == [{"Share": 2.0, "X": None}]


@pytest.mark.parametrize("kind", ["pages", "tables", "sites", "summary"])
def test_a_census(census, tmp_path, kind):
    run = census(
        "-O", tmp_path / "a.parquet", "-O", tmp_path / "a.csv", source="sample", export=kind
    )
    file = parquet.ParquetFile(tmp_path / "a.parquet")
    rows = run.rows(tmp_path / "a.csv")
    assert (list(types_in(file)), file.metadata.num_rows) == (list(rows[0]), len(rows))
    assert types_in(file)["run_started_at"] == "timestamp[us, tz=UTC]"


def test_the_other_spiders(web, tmp_path):
    web.add("a.com", page())
    no_hits = Reply('{"hits": []}', headers={"Content-Type": "application/json"})
    web.add("hn.algolia.com", {"*": no_hits})
    feeds = {"config": ROOT / "examples" / "makefeed" / "feeds.toml", "dry_run": 1}
    for spider, arguments, column, kind in (
        ("charliespider", {"url": "https://a.com/"}, "status", "int64"),
        ("websnarf", {"url": "https://a.com/"}, "bytes", "int64"),
        ("metasearch", {"q": "x", "engines": "hackernews"}, "authors", "list<element: string>"),
        ("makefeed", feeds, "index_seconds", "double"),
    ):
        path = tmp_path / f"{spider}.parquet"
        run = Runner(web, tmp_path, spider)("-O", path, out=spider, **arguments)
        assert (run.status, types_in(parquet.ParquetFile(path))[column]) == (0, kind), run.stderr


def test_no_file_is_spoilt_by_adding_to_it(census, tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    run = census("-o", tmp_path / "a.parquet", source="sample")
    assert (run.status, "cannot be added to" in run.stderr) == (2, True)
    assert (tmp_path / "a.parquet").read_bytes() == b"PAR1"
