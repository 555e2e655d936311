"""The page on which a sample is labelled."""

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE


def test_labelling_by_keyboard(web, census, serve, browser):
    outside = web.serve({"*": "x"})
    hostile = (
        f"<meta http-equiv=refresh content='0;url={outside}/refresh'><script>document.write('ran')"
        f"</script><link rel=stylesheet href={outside}/a.css><img src={outside}/a.png>"
        f"<style>.shut {{ display: none }}</style><a href={outside}/link>link</a>{'<br>' * 200}"
        f"<h2>Context</h2><div class=shut>{DATA_TABLE}</div>"
    )
    archive = census.folder / "a.warc"
    archive.write_bytes(b"".join(warcs.record(f"http://{x}.com/", hostile) for x in "abc"))
    census(source=archive, out="reports/run")
    run = census.report("--sample", 3, out="reports/run")
    site, tab = serve(), browser.new_page()

    def press(key):
        with tab.expect_navigation():
            tab.keyboard.press(key)
        return [row["label"] for row in run.rows("sample.csv")]

    tab.goto(site.url)
    with tab.expect_navigation():
        tab.get_by_role("link", name="Label its sample").click()
    frame = tab.frame_locator("iframe")
    frame.locator("table").wait_for(state="visible")
    assert 0 < frame.locator("table").bounding_box()["y"] < tab.viewport_size["height"]
    assert frame.locator("body").inner_text().split()[:2] == ["link", "Context"]
    frame.locator("table").click()
    tab.locator("h1:focus").wait_for()
    assert press("d") == ["data", "", ""]
    assert press("s") == ["data", "", ""]
    assert press("L") == ["data", "", "layout"]
    assert "1 table still without a label" in tab.inner_text("main")
    press("ArrowRight")
    press("ArrowLeft")
    assert "You labelled it data" in tab.inner_text("main")
    assert press("l") == ["layout", "", "layout"]
    assert web.hits == []

    forged = {"page_id": "a.com#1", "table_index": 0, "label": "data"}
    assert site.post("label/run", token="x", **forged).status_code == 403
    assert site.post("label/run", **forged | {"table_index": 5}).status_code == 409
    assert (
        site.get("label/other").status_code == site.get("label-frame/run", n=9).status_code == 404
    )
