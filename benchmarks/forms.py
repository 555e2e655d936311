"""How often `submit` sends what Chromium sends, for the forms of real pages.

python -m benchmarks.forms [FOLDER OF DATA]

Each form's action is rewritten to lead to loopback, and its first text field is filled in.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.census_inputs import read_pages
from tests.forms_in_chromium import collector, sent_by_chromium, sent_by_us
from tests.madeup.replies import Reply
from tests.madeup.web import Web
from tests.tables.chromium import launch_options
from webstudy.algebra import Page
from webstudy.services import Session, get, submit

CORPORA = ("pages/modern-mix.tar.xz", "tables/wang-hu-2002.tar.xz")
EVERY = 3
FORMS_OF_A_PAGE = 5
HEADERS = {
    "Content-Type": "text/html",
    "Content-Security-Policy": "default-src 'none'; frame-src 'self'; form-action 'self'",
}


def rewritten(html):
    """The first of two attributes counts, and a <link> with no `rel` has no effect."""
    html = re.sub(rb"(?i)<form(?=[\s>])", b'<form action="/to"', html)
    html = re.sub(rb"(?i)(?=\sformaction\s*=)", b' formaction="/to"', html)
    return re.sub(rb"(?i)<(?:base\s|meta(?=[^>]*(?:refresh|security-policy)))", b"<link ", html)


def values_for(form):
    fields = form.css("input[name]:is([type=text], [type=search], :not([type])):not([disabled])")
    name = fields.attrib.get("name")
    is_alone = form.css("[name]::attr(name)").getall().count(name) == 1
    return {name: "café à 5 €"} if name and is_alone else {}


def compare(web, tab, corpus):
    hits = []
    agreed = total = 0
    pages = [page for page in read_pages(corpus) if b"<form" in page.lower()][::EVERY]
    for html in pages:
        base = web.serve({"/": Reply(rewritten(html), headers=HEADERS), "/to": collector(hits)})
        tab.goto(base)
        with Session({"METAREFRESH_ENABLED": False}) as session:
            forms = Page.from_response(session.run(get(base))).xpath(
                "//form[not(ancestor::template)]"
            )
            for number, form in enumerate(forms[:FORMS_OF_A_PAGE]):
                if form.attrib.get("method") == "dialog":
                    continue
                values = values_for(form)
                assert submit(form, values).url.startswith(f"{base}/to")
                ours = sent_by_us(session, hits, form, values)
                theirs = sent_by_chromium(tab, hits, number, values)
                total += 1
                agreed += ours == theirs
                if ours != theirs:
                    print(f"  ours:     {ours!r:.600}\n  Chromium: {theirs!r:.600}")
    print(f"{corpus.name}: {agreed:,} of {total:,} forms agree, on {len(pages):,} pages")


if __name__ == "__main__":
    data = Path(sys.argv[1] if sys.argv[1:] else "../shared/data")
    with tempfile.TemporaryDirectory() as folder, Web(folder) as web, sync_playwright() as driver:
        browser = driver.chromium.launch(**launch_options(shutil.which("chromium")))
        tab = browser.new_page(java_script_enabled=False)
        for corpus in CORPORA:
            compare(web, tab, data / corpus)
