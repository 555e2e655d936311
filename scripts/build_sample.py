"""Builds the archive of `source=sample`, and an earlier one: python scripts/build_sample.py

The sites are made up, under the reserved .example domain, in the styles of three decades.
"""

import gzip
import random
import uuid
from pathlib import Path

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "webstudy" / "studies" / "census" / "sample.warc.gz"
EARLIER = ROOT / "examples" / "notebook" / "2006.warc.gz"

SITES = {
    "allotments": "tables", "anglers": "tables", "aquarium": "modern", "archery": "mixed",
    "astronomy": "mixed", "athletics": "modern", "atlas": "tables", "auctions": "mixed",
    "autoparts": "tables", "aviary": "modern", "awnings": "tables", "bakery": "modern",
    "bicycles": "mixed", "boatyard": "tables", "choir": "tables", "cinema": "modern",
    "dairy": "mixed", "ferries": "modern", "museum": "mixed", "orchard": "tables",
    "theatre": "modern", "weather": "mixed", "zoo": "tables", "24hours": "modern",
}  # fmt: skip
EARLIER_STYLES = {"tables": "tables", "mixed": "tables", "modern": "mixed"}
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
GOODS = ("Gift card", "Guide", "Mug", "Poster", "Calendar", "Tote bag", "Badge", "Map", "Cap")


def grid(caption, header, rows):
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>\n" for row in rows)
    return f"<table border=1><caption>{caption}</caption>\n<tr>{head}</tr>\n{body}</table>"


def hours(rng):
    rows = [(day, f"{rng.randint(7, 10)}:00", f"{rng.randint(16, 20)}:30") for day in DAYS]
    return grid("Opening hours", ("Day", "Opens", "Closes"), rows)


def prices(rng):
    goods = rng.sample(GOODS, rng.randint(3, len(GOODS)))
    rows = [(good, rng.randint(1, 40), f"€{rng.randint(2, 30)}.50") for good in goods]
    return grid("Shop", ("Article", "In stock", "Price"), rows)


def history(rng):
    years = range(2005, 2005 + rng.randint(6, 20))
    rows = [(year, rng.randint(40, 900), rng.randint(2, 30)) for year in years]
    return grid("Year by year", ("Year", "Members", "Events"), rows)


def story(rng):
    return f"<p>We opened in {rng.randint(1950, 2000)}, and visitors are welcome all year.</p>"


CONTENTS = {"hours": hours, "prices": prices, "history": history, "about": story, "news": story}


def page(site, style, content, paths, rng):
    links = [f'<a href="/{path}.html">{path.title()}</a>' for path in paths]
    heading = f"<h1>{site.title()}</h1>"
    if style == "modern":
        body = f"<header>{heading}<nav>{' '.join(links)}</nav></header><main>{content}</main>"
    elif style == "mixed":
        bar = "".join(f"<td>{link}</td>" for link in links)
        body = f"{heading}<table width=100%><tr>{bar}</tr></table>{content}"
    else:
        gap = '<tr><td height=4><img src="/gap.gif" alt=""></td></tr>' * rng.randint(0, 1)
        menu = "".join(f"<tr><td>{link}</td></tr>{gap}" for link in links)
        body = (
            f"<table width=760 cellpadding=0><tr><td colspan=2 bgcolor=#ccddee>{heading}</td></tr>"
            f"<tr><td width=140 valign=top><table>{menu}</table></td>"
            f"<td>{content}</td></tr></table>"
            "<table width=760><tr><td align=center><small>Thanks for calling in.</small></table>"
        )
    return f"<!doctype html>\n<html lang=en><title>{site.title()}</title>\n{body}\n</html>\n"


def record(url, html, year):
    http = f"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n{html}".encode()
    capture = url if year == 2026 else f"{url} {year}"
    header = (
        f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\n"
        f"WARC-Record-ID: <{uuid.uuid5(uuid.NAMESPACE_URL, capture).urn}>\r\n"
        f"WARC-Date: {year}-01-01T00:00:00Z\r\nContent-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(http)}\r\n\r\n"
    )
    return header.encode() + http + b"\r\n\r\n"


def records(year=2026):
    for site, todays_style in SITES.items():
        style = todays_style if year == 2026 else EARLIER_STYLES[todays_style]
        rng = random.Random(site)
        paths = rng.sample(list(CONTENTS), rng.randint(2, len(CONTENTS)))
        home = page(site, style, story(rng), paths, rng)
        yield record(f"https://www.{site}.example/", home, year)
        for path in paths:
            html = page(site, style, CONTENTS[path](rng), paths, rng)
            yield record(f"https://www.{site}.example/{path}.html", html, year)


if __name__ == "__main__":
    for path, year in ((TARGET, 2026), (EARLIER, 2006)):
        path.write_bytes(b"".join(gzip.compress(data, mtime=0) for data in records(year)))
