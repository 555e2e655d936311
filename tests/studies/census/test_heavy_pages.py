"""A heavy page is counted in another process, within bounds."""

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, once, page


def test_other_sites_are_surveyed_while_a_heavy_page_is_counted(web, census):
    web.add("aaa.com", {"/": page("after", body=DATA_TABLE * 4000), "/after": page()})
    has_begun = once(lambda: "/" in web.paths("aaa.com"), page(*"123456789"))
    web.add("aab.com", {"/": has_begun, "*": page()})
    run = census(range="aaa-aab")
    assert (run.status, run.stderr) == (0, "")
    assert (run.sites["aaa.com"]["tables"], run.sites["aab.com"]["pages"]) == ("4002", "10")
    assert web.hits[-1].path == "/after"


@pytest.mark.parametrize(
    "bound", [{"WEBSTUDY_PAGE_SECONDS": 0.2}, {"WEBSTUDY_PAGE_MEGABYTES": 150}]
)
def test_a_page_that_exceeds_a_bound_is_named(web, census, bound):
    heavy = page(body=DATA_TABLE * 200_000)
    web.add("aaa.com", {"/": page("heavy", "light"), "/heavy": heavy, "/light": page()})
    web.add("aab.com", heavy)
    run = census(range="aaa-aab", settings=bound)
    assert (run.status, run.stderr) == (1, "")
    assert (run.sites["aaa.com"]["pages"], run.outcomes["aab.com"]) == ("2", "limit")
    (failed,) = run.rows("failed_pages.csv")
    assert (failed["outcome"], *bound) == ("limit", failed["detail"].rpartition("(")[2][:-1])


@pytest.mark.parametrize(
    ("bound", "workers"),
    [({"WEBSTUDY_PAGE_SECONDS": 0.2}, 1), ({"WEBSTUDY_PAGE_MEGABYTES": 150}, 2)],
)
def test_the_bounds_hold_for_an_archive(census, tmp_path, bound, workers):
    pages = {"a": page(), "b": page(body=DATA_TABLE * 200_000), "c": page()}
    records = (warcs.record(f"http://{name}.com/", body) for name, body in pages.items())
    (archive := tmp_path / "a.warc.gz").write_bytes(warcs.compressed(records))
    run = census(source=archive, settings=bound | {"WEBSTUDY_WORKERS": workers})
    assert (run.status, run.stderr, list(run.sites)) == (1, "", ["a.com", "c.com"])
    (row,) = run.rows("problems.csv")
    assert (row["where"], *bound) == ("http://b.com/", row["what"].rpartition("(")[2][:-1])


def test_a_large_saved_page_with_no_table_is_not_heavy(census, tmp_path):
    record = warcs.record("http://a.com/", page(body="<p>words" * 500_000))
    (archive := tmp_path / "a.warc").write_bytes(record)
    run = census(source=archive, settings={"WEBSTUDY_PAGE_SECONDS": 0.001})
    assert (run.status, run.sites["a.com"]["pages"]) == (0, "1")
