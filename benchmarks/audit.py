"""The findings of accessibility beside those of axe-core, on a folder of pages.

python -m benchmarks.audit AXE_MIN_JS [FOLDER]
Get the script with `npm install axe-core`. Chromium gets the pages without any file they refer to.
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.request import url2pathname

from playwright.sync_api import sync_playwright

from tests.madeup import processes
from tests.tables.chromium import NO_NETWORK, launch_options
from webstudy.pages.parsing import as_text

OURS = {
    "td-headers-attr": "bad_headers_attribute",
    "th-has-data-cells": "header_without_cells",
    "empty-table-header": "empty_header",
    "td-has-header": "no_header_cells",
}
ASK_AXE = """async rules => {
    const tables = [...document.querySelectorAll("table")];
    const found = await axe.run({runOnly: rules, elementRef: true, iframes: false});
    return [...found.violations, ...found.incomplete].flatMap(rule =>
        rule.nodes.map(node => [rule.id, tables.indexOf(node.element.closest("table"))]));
}"""


def by_axe(script, urls):
    found = set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options(shutil.which("chromium")))
        tab = browser.new_context(offline=True).new_page()
        for url in urls:
            body = Path(url2pathname(url.removeprefix("file://"))).read_bytes()
            tab.set_content(NO_NETWORK + as_text(body, ""), wait_until="domcontentloaded")
            tab.evaluate(f"window.axe || (() => {{ {script} }})()")
            found |= {(OURS[rule], url, at) for rule, at in tab.evaluate(ASK_AXE, list(OURS))}
    return found


def main(axe, folder="/usr/share/doc/sqlite3"):
    with tempfile.TemporaryDirectory(prefix="audit-") as out:
        arguments = processes.options("-a", {"source": folder, "out": out})
        run = processes.finish(
            processes.start("scrapy", "crawl", "tablecensus", *arguments), Path(out)
        )
        ours = {
            (x["problem"], x["url"], int(x["table_index"])) for x in run.rows("accessibility.csv")
        }
        tables = [row["url"] for row in run.rows("tables.csv")]
    theirs = by_axe(Path(axe).read_text(), dict.fromkeys(tables))
    print(f"{len(tables):,} tables on {len(set(tables)):,} pages")
    sides = {"both": ours & theirs, "only we": ours - theirs, "only axe": theirs - ours}
    for side, found in sides.items():
        print(side, dict(Counter(problem for problem, _, _ in found)))
    for side in ("only we", "only axe"):
        for problem, url, index in sorted(sides[side]):
            print(f"{side}: {problem} {url}, table {index}")


if __name__ == "__main__":
    main(*sys.argv[1:])
