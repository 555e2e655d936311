"""`scrapy report --sample` and `--labels`."""

import gzip

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, page
from webstudy.runs.errors import BadInput
from webstudy.studies.census.labelling.applied import changed_file, keep_labels
from webstudy.studies.census.labelling.sample_file import read_sample, write_sample
from webstudy.tables.training.corpus import read_corpora


def label(run, name, verdict):
    """Writes the sample again as a German spreadsheet would, with the labels filled in."""
    rows = run.rows("sample.csv")
    lines = [f"{x['page_id']};{x['url']};{x['table_index']};{verdict(x)};" for x in rows]
    text = "\r\n".join(["page_id;url;table_index;Label;Notiz", *lines])
    (run.folder / name).write_text(text, encoding="utf-8-sig", newline="")
    return run.folder / name


def copies(run):
    return [path.read_text("utf-8-sig") for path in (run.folder / "labelled" / "pages").iterdir()]


def test_a_sample_is_drawn_labelled_and_applied(census):
    run = census(source="sample")
    verdicts = {(x["page_id"], x["table_index"]): x["label"] for x in run.rows("tables.csv")}
    store = (run.folder / "census.sqlite").read_bytes()
    assert census.report("--sample", 60).status == 0
    drawn = run.rows("sample.csv")
    assert (list(drawn[0]), len(drawn)) == (["page_id", "url", "table_index", "label"], 60)
    assert {row["label"] for row in drawn} == {""}
    assert "has no label yet" in census.report("--labels", run.folder / "sample.csv").stderr

    agreeing = label(run, "agree.csv", lambda x: verdicts[x["page_id"], x["table_index"]].title())
    applied = census.report("--labels", agreeing)
    total, corrected = applied.summary["total"], applied.summary["corrected"]
    assert corrected.pop("low") < total["data_percent_low"]
    assert corrected.pop("high") > total["data_percent_high"]
    assert corrected == {
        "data_percent": total["data_percent"],
        "labelled": 60,
        "precision": 1,
        "recall": 1,
    }
    assert (applied.summary["notes"], len(list(read_corpora(run.folder / "labelled")))) == ([], 60)

    census.report("--labels", label(run, "sample.csv", lambda _: "data"))
    later = census.report("--by", "year")
    assert later.summary["corrected"]["data_percent"] == 100
    assert later.report().index("<strong>100%") < later.report().index("What share of all tables")
    smaller = census.report("--sample", 50)
    assert (smaller.status, "10 labels that this sample would lose" in smaller.stderr) == (2, True)
    census.report("--sample", 70)
    assert sorted(row["label"] for row in run.rows("sample.csv")) == [""] * 10 + ["data"] * 60
    assert "notiz" in run.rows("sample.csv")[0]
    assert "10 have no label" in census.report("--labels", run.folder / "sample.csv").stdout
    (run.folder / "sample.csv").unlink()
    assert "corrected" not in census.report("--sample", 20).summary
    assert (run.folder / "census.sqlite").read_bytes() == store


@pytest.mark.parametrize(
    ("name", "rows", "has_changed"),
    [
        ("mine.csv", "a#1,1,L,sorted\na#1,0,D,and noted\na#1,2,,", False),
        ("mine.csv", "a#1,0,data,\na#1,1,data,", True),
        ("mine.csv", "a#1,0,data,", True),
        ("mine.csv", "a#1,0,dtaa,", True),
        ("run/sample.csv", "a#1,0,,\na#1,5,,", False),
        ("run/sample.csv", "a#1,0,data,\na#1,1,layout,", False),
        ("run/sample.csv", "a#1,0,layout,", True),
        ("run/labelled/applied.csv", "a#1,0,layout,", True),
    ],
)
def test_a_change_of_the_applied_labels_is_noticed(tmp_path, name, rows, has_changed):
    folder, mine, header = tmp_path / "run", tmp_path / "mine.csv", "page_id,table_index,label,note"
    (folder / "labelled").mkdir(parents=True)
    mine.write_text(f"{header}\na#1,0,data,\na#1,1,layout,")
    keep_labels(folder, read_sample(mine), mine)
    (tmp_path / name).write_text(f"{header}\n{rows}")
    assert changed_file(folder) == (tmp_path / name if has_changed else None)
    (folder / "labelled" / "applied.json").unlink()  # as an earlier release has left it
    assert bool(changed_file(folder)) == (has_changed and name == "run/sample.csv")


def test_labels_that_are_not_of_the_sample(census):
    run = census(source="sample")
    first, path = run.rows("tables.csv")[0], census.folder / "labels.csv"
    for line, why in (
        (f"{first['page_id']},http://other.example/,0,data", "line 2: "),
        (f"{first['page_id']},,99,data", "there is no table 99"),
    ):
        path.write_text(f"page_id,url,table_index,label\n{line}")
        refused = census.report("--labels", path)
        assert (refused.status, why in refused.stderr, "another" in refused.stderr) == (
            2,
            True,
            True,
        )
    path.write_text(f"page_id,url,table_index,label\n{first['page_id']},,0,data")
    picked, unlabelled = census.report("--labels", path).summary["notes"]
    assert ("picked at random" in picked, "They are not corrected" in unlabelled) == (True, True)
    assert census.report("--sample", "0").status == 2
    assert (
        census.report("--labels", path.rename(run.folder / "labelled" / "labels.csv")).status == 2
    )
    assert "uncorrected" in census.report("--compare", run.folder).stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_what_a_user_has_added_to_the_sample_is_written_back(tmp_path, encoding):
    path, header = tmp_path / "s.csv", "page_id,url,table_index,label"
    text = f"{header},note,note,,\na#1,u,0,unsure,première,b,c,d\na#1,u,1,L,,,,\n"
    path.write_text(text, encoding=encoding)
    write_sample(path, read_sample(path))
    assert path.read_text("utf-8") == text
    path.write_text(f"{header},Label\na#1,u,0,data,")
    with pytest.raises(BadInput, match="two columns called label"):
        read_sample(path)


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ("a#1,u,0,dtaa", "line 2: a label is data, layout or empty"),
        ("a#1,u,0,data\0\0", "it is not text"),
        ("a#1,u,x,data", "line 2: table_index"),
        ("a#1,u,0,data\na#1,u,0.0,L", "line 3: this table has the other label"),
    ],
)
def test_a_bad_line_is_named(tmp_path, lines, why):
    (tmp_path / "s.csv").write_text(f"page_id,url,table_index,label\n{lines}")
    with pytest.raises(BadInput, match=why):
        read_sample(tmp_path / "s.csv")


def test_pages_are_copied_from_every_kind_of_source(census):
    folder = census.folder / "saved"
    folder.mkdir()

    def records(name):
        latin = {"Content-Type": "text/html; charset=koi8-r"}
        digest = {"WARC-Payload-Digest": f"sha1:{name}"}
        body = f"{name} щи{DATA_TABLE}".encode("koi8-r")
        return [
            warcs.record(f"http://{name}.com/none", "<p>"),
            warcs.record(f"http://{name}.com/", body, headers=latin, fields=digest),
            warcs.record(f"http://{name}.com/again", "", kind="revisit", fields=digest),
        ]

    (folder / "a.warc.gz").write_bytes(warcs.compressed(records("members")))
    (folder / "b.warc.gz").write_bytes(gzip.compress(b"".join(records("whole"))))
    (folder / "c.wacz").write_bytes(warcs.zipped({"archive/c.warc": b"".join(records("zipped"))}))
    (folder / "d.html").write_text(f"file щи{LAYOUT_TABLE}")
    (folder / "e.html").write_text(LAYOUT_TABLE)
    census(source=folder, out="saved/run")
    (folder / "e.html").write_text(LAYOUT_TABLE * 2)
    run = census.report("--sample", 100, out="saved/run")
    assert sorted(text.partition("<")[0] for text in copies(run)) == [
        f"{name} щи"
        for name in ("file", "members", "members", "whole", "whole", "zipped", "zipped")
    ]
    assert "cannot show 1 of them" in run.stdout
    assert census(source=folder, out="again").summary["total"]["pages"] == 11


def test_a_live_census_has_copies_only_from_its_recording(web, census):
    web.add("a.com", {"/": page("b", title="Home"), "/b": page(title="Inner")})
    census(names=["a.com"], record=1)
    census(names=["a.com"], out="unrecorded")
    asked = len(web.hits)
    assert len(set(copies(census.report("--sample", 9)))) == 2
    assert "cannot show 4 of them" in census.report("--sample", 9, out="unrecorded").stdout
    assert len(web.hits) == asked
