"""The made-up sites that the frozen stores were crawled from. Resuming one needs them unchanged."""

from tests.madeup.replies import DATA_TABLE, LONG_LAYOUT_TABLE, Reply, page, redirect

RANGE = {"range": "aaa-aaz", "max_pages": 3}
LINKS = {"url": "http://site.test/"}
QUEUED_SERVICES = (
    "retry(timeout(600, get(a + 'retry')), attempts=2)",
    "fallback(fail(), check(get(a + 'check'), has_table))",
    "race(stall(), limit(600, 1, post(a + 'race', {'q': 'word'})))",
    "hedge(600, Request(a + 'hedge'), head(b))",
)


def add_sites(web):
    for number in range(26):
        name = f"www.aa{chr(97 + number)}.com"
        body = DATA_TABLE * (number % 4) + LONG_LAYOUT_TABLE * (number % 3)
        if number % 10 == 3:
            web.add(name, redirect("https://www.aaw.com/"))
        elif number % 10 != 7:
            web.add(name, {"*": page("1", "2", "3", body=body)})
    home = page("/old", "/gone", "/a#nowhere", "http://other.test/", "http://other.test/gone")
    web.add("site.test", {"/": home, "/a": page("/"), "/old": redirect("/a", 301)})
    web.add("other.test", Reply(page(), headers={"Cache-Control": "max-age=2592000"}))
