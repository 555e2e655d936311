"""From a verdict in the report to the page that was counted."""

import gzip
import re
import shutil
import zipfile

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, page
from webstudy.pages.compression import zstd_module
from webstudy.pages.parsing import parse_html
from webstudy.studies.census.archives.sources import find_sources
from webstudy.studies.census.evidence import copies, originals
from webstudy.studies.census.evidence.safe_copy import TARGET, safe_copy
from webstudy.studies.census.previews import PreviewSampler, read_preview
from webstudy.studies.census.results import reports
from webstudy.tables.structure import find_tables


def marked_texts(folder):
    """The start of the marked table in each copy that the report links to."""
    links = parse_html((folder / "report.html").read_text()).select("a[href^='copies/']")
    found = set()
    for name, _, target in (link.attr("href").partition("#") for link in links):
        found.add(parse_html((folder / name).read_bytes()).select_one(f"#{target} td").text)
    return found


def named_table(name):
    return DATA_TABLE.replace("<td>a", f"<td>{name}")


def records(name):
    date = {"WARC-Date": "2008-04-30T20:48:25Z"}
    return [
        warcs.record(f"http://{name}.com/none", "<p>"),
        warcs.record(f"http://{name}.com/", named_table(name), fields=date),
    ]


def report_again(folder):
    shutil.rmtree(folder / "copies")
    with reports.open_for_reading(folder) as store:
        reports.write_all_reports(store)
    return marked_texts(folder)


def with_a_dictionary(frames):
    zstd = zstd_module()
    dictionary = zstd.train_dict([b"".join(records(f"site{n}")) for n in range(200)], 1024)
    content = dictionary.dict_content
    first = b"\x5d\x2a\x4d\x18" + len(content).to_bytes(4, "little") + content
    return first + b"".join(zstd.compress(frame, zstd_dict=dictionary) for frame in frames)


def test_every_form_of_source_gives_copies_within_limits(census, monkeypatch):
    def wacz(name, packing):
        return warcs.zipped({"archive/a.warc.gz": warcs.compressed(records(name))}, packing)

    refers = {"WARC-Refers-To-Target-URI": "http://plain.com/"}
    refers["WARC-Refers-To-Date"] = "2008-04-30T20:48:25Z"
    seekable = {
        "plain": b"".join(records("plain")),
        "members": warcs.compressed(records("members")),
        "zstd": with_a_dictionary(records("zstd")),
        "stored": wacz("stored", zipfile.ZIP_STORED),
    }
    others = {
        "whole": gzip.compress(b"".join(records("whole"))),
        "deflated": wacz("deflated", zipfile.ZIP_DEFLATED),
        "nested": warcs.zipped({"a.wacz": wacz("nested", zipfile.ZIP_STORED)}),
    }
    saved = census.folder / "saved"
    saved.mkdir()
    for name, data in (seekable | others).items():
        (saved / f"{name}.warc").write_bytes(data)
    again = warcs.record("http://again.com/", "", kind="revisit", fields=refers)
    (saved / "again.warc").write_bytes(again)
    (saved / "file.html").write_text(named_table("file"))
    public = census.folder / "public"
    run = census(source=saved, publish=public)
    everything = {*seekable, *others, "file"}
    assert marked_texts(run.folder) == marked_texts(public) == everything
    assert "No&nbsp;saved" not in run.report()
    assert "http://plain.com/</span>, line 1, captured 2008-04-30." in run.report()

    for source in (public / "copies", f"{census.folder}/*/copies/*.html"):
        with pytest.raises(ValueError, match="there is no WARC, ARC or HTML file"):
            find_sources(str(source), "")

    with monkeypatch.context() as patch:
        patch.setattr(originals, "contents_of", lambda *_: iter(()))
        assert report_again(run.folder) == set(seekable)
    (saved / "file.html").write_text(named_table("edited"))
    (saved / "whole.warc").unlink()
    assert report_again(run.folder) == everything - {"file", "whole"}
    assert "only if a file on this machine still has the page" in run.report()
    for limit in ("MAX_SECONDS", "MAX_PAGE_CHARACTERS", "MAX_TOTAL_BYTES"):
        (run.folder / "copies").mkdir(exist_ok=True)
        with monkeypatch.context() as patch:
            patch.setattr(copies, limit, 0)
            assert report_again(run.folder) == set()
        assert "would exceed the limits" in run.report()


def test_a_recording_gives_copies_also_when_it_is_replayed_or_merged(web, census, monkeypatch):
    names = [f"{letter}.com" for letter in "abcde"]
    for name in names:
        web.add(name, {"/": page("b", body="Home"), "/b": page(body=named_table(name))})
    shards = [census(names=names, record=1, shard=f"{n}/2", out=f"s{n}").folder for n in (1, 2)]
    merged = census.report("--merge", *shards, "--out", out="merged")
    replayed = census(source=f"{census.folder}/s?/archive", out="replayed")
    monkeypatch.setattr(originals, "contents_of", None)  # no recording is read through
    assert report_again(merged.folder) == report_again(replayed.folder) == set(names)


def test_a_long_line_gets_a_column_and_a_live_link_says_so(web, census):
    web.add("a.com", {"/": f"<title>A</title>\n{'é' * 300}{DATA_TABLE}"})
    web.add("b.com", {"/": f"<title>B</title>\n\n    {DATA_TABLE}"})
    run = census(names=["a.com", "b.com"])
    findings = run.rows("accessibility.csv")
    assert [(x["line"], x["column"]) for x in findings] == [("2", "301"), ("3", "5")]
    report = parse_html(run.report())
    text = " ".join(report.text.split())
    assert re.search(r"a.com/, line 2, column 301, captured \d{4}-\d\d-\d\d. No saved copy", text)
    assert "b.com/, line 3, captured" in text
    assert {x.text for x in report.select("a[href*='a.com']")} == {"Live\xa0page\xa0today"}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<th rowspan=2>n<th colspan=2>s<tr><th>a<th>b", "n:1x2 s:2x1 | a b"),
        ("<td colspan=100>t<tr><td>a<td>b", "t:2x1 | a b"),
        ("<td colspan=4>t<td colspan=3>u<tr>" + "<td>x" * 7, "t:4x1 u | x x x x x"),
        ("<td rowspan=3>a<td>b<tr><td><tr><td>c", "a:1x2 b | c"),
        ("<td><td rowspan=3><tr><tr><td>a<td>b", "a _ b"),
        ("<td rowspan=0>a<td>0" + "<tr><td>1" * 30, "a:1x5 0 | 1 | 1 | 1 | 1"),
        ("<th>a<th>b<tr><td hidden>key<td>1<td>2", "a b | 1 2"),
    ],
)
def test_an_example_keeps_each_cell_under_its_header(rows, expected):
    def shown(cell):
        spans = f":{cell.colspan}x{cell.rowspan}"
        return (cell.text or "_") + spans.replace(":1x1", "")

    (table,) = find_tables(parse_html(f"<table><tr>{rows}</table>"))
    preview = read_preview(PreviewSampler().make(table, (0, "a"), (True, True)))
    assert " | ".join(" ".join(map(shown, row)) for row in preview.rows) == expected


def test_a_copy_on_disk_shows_its_table_and_does_nothing(web, browser, tmp_path):
    out = web.serve({"*": "x"})
    active = f"""
        <meta http-equiv=refresh content='0;url={out}/refresh'><base href={out}/>
        <link rel=prefetch href={out}/a><script>document.title = 'ran'</script>
        <style>@import '{out}/b'; p {{ background: url({out}/c) }} .shut {{ display: none }}</style>
        <body background={out}/d onload="document.title = 'ran'"><img src={out}/e srcset={out}/f>
        <iframe src={out}/g></iframe><video poster={out}/h></video>
        <template><table></table></template>
        <noscript>
        <p title="</noscript><meta http-equiv=refresh content='0;url={out}/i'>"></noscript>
        <form action={out}/j><button formaction={out}/k>send</button>
        <input type=hidden value=sesame>
        </form><a href={out}/l ping={out}/m id={TARGET}>link</a>
        <div style='position: fixed; inset: 0; background: red; z-index: 9'></div>{"<br>" * 99}
    """
    hiding_places = (
        "<div class=shut>",
        "<div hidden style='display: none !important'>",
        "<details><summary>s</summary>",
        "<dialog><object><noscript>",
        "<svg><foreignObject>",
        "<div style='position: absolute; left: -9999px; height: 0; overflow: hidden; opacity: 0'>",
    )
    tab = browser.new_page()
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    for number, place in enumerate(hiding_places):
        path = tmp_path / f"{number}.html"
        path.write_text(safe_copy(f"{active}{LAYOUT_TABLE}{place}{DATA_TABLE}{'<br>' * 99}", 1))
        tab.goto(f"{path.as_uri()}#{TARGET}")
        table = tab.locator(f"#{TARGET}")
        box = table.bounding_box()
        middle = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
        assert table.evaluate("(x, at) => x.contains(document.elementFromPoint(...at))", middle)
        assert table.inner_text().split() == ["a", "1", "b", "2"]
    tab.get_by_text("send").click()
    tab.get_by_text("link").click()
    assert (tab.title(), web.hits, len(requests)) == ("Saved copy", [], len(hiding_places))
    assert "sesame" not in tab.content()
