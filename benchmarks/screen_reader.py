"""How often `announced_as_data` agrees with Chromium, on the labelled pages.

python -m benchmarks.screen_reader [FOLDER OF .tar.xz]
"""

import shutil
import sys
import tarfile
from collections import Counter
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.tables import chromium
from webstudy.pages.parsing import parse_html
from webstudy.tables.accessibility import is_announced_as_data
from webstudy.tables.structure import find_tables

EVERY = 10


def compare(browser, archive):
    counts = Counter()
    with tarfile.open(archive) as files:
        pages = [member for member in files if member.isfile() and "/pages/" in member.name]
        for member in pages[::EVERY]:
            document = parse_html(files.extractfile(member).read())
            document.remove("meta, link, iframe, frame, object, embed")
            theirs = chromium.announced(browser, document.html)
            ours = [is_announced_as_data(table) for table in find_tables(document)]
            if len(ours) == len(theirs):
                counts.update(
                    pair for pair in zip(ours, theirs, strict=True) if pair[1] is not None
                )
    agreed = counts[True, True] + counts[False, False]
    print(
        f"{archive.name}: {agreed:,} of {counts.total():,} agree; "
        f"only we say data of {counts[True, False]}, only Chromium of {counts[False, True]}"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "../shared/data/tables")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**chromium.launch_options(shutil.which("chromium")))
        for archive in sorted(folder.glob("*.tar.xz")):
            compare(browser, archive)
