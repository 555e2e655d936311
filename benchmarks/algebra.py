"""The markup algebra beside parsel, and how it scales.

python -m benchmarks.algebra [modern.tar.xz]
"""

import gc
import sys
import tarfile
import time

from parsel import Selector

from benchmarks.measure import verdict
from webstudy.algebra import Page

ROUNDS = 5
RELATIONS = ("before", "after", "inside", "contain")
OPERATORS = [*RELATIONS, "overlap", *(f"directly_{name}" for name in RELATIONS)]
OPERATORS += [*(f"not_{name}" for name in OPERATORS), "__or__", "__and__", "__sub__"]
OPERATORS += ["without", "intersect"]


def best_cpu_time(operation, prepare=lambda: None):
    """Returns the least CPU time of a few rounds, each on fresh input so that no cache is warm."""
    times = []
    for _ in range(ROUNDS):
        subject = prepare()
        gc.collect()
        began = time.process_time()
        operation(subject)
        times.append(time.process_time() - began)
    return min(times)


def compare_loading(archive):
    with tarfile.open(archive) as files:
        members = (x for x in files if x.isfile() and "/pages/" in x.name)
        pages = [files.extractfile(member).read().decode(errors="replace") for member in members]
    for xpath, query in {
        "//a[.//img]": lambda page: page.elem("a").contain(page.elem("img")),
        "//h2/following::a[1]": lambda page: page.elem("a").directly_after(page.elem("h2")),
        "//p[contains(., 'the')]": lambda page: page.elem("p").contain(page.pat("the")),
    }.items():
        ours = best_cpu_time(lambda _, query=query: [len(query(Page(html))) for html in pages])
        theirs = best_cpu_time(
            lambda _, xpath=xpath: [len(Selector(html).xpath(xpath)) for html in pages]
        )
        yield f"load and {xpath}, at most 3 times parsel: {ours / theirs:.2f}", ours <= 3 * theirs


def long_page(count):
    """Under each heading a link and a table in a table; one inner table in ten has the word."""
    return "".join(
        f"<h2>Part {n}</h2><p>Some words, <a href=/{n}>a link</a> and <a href=/>another</a>.</p>"
        f"<table><tr><td><table><tr><td>{'Other figures' if n % 10 else 'Stock Quotes'}<td>{n}"
        "</table></table>"
        for n in range(count)
    )


def compare_on_a_long_page():
    html = long_page(5000)
    selector = Selector(html)
    word = "contains(., 'Stock Quotes')"
    for xpath, query in {
        "//h2/following::a[1]": lambda page: page.elem("a").directly_after(page.elem("h2")),
        f"//table[{word} and not(.//table[{word}])]": lambda page: page.elem(
            "table"
        ).directly_contain(page.pat("Stock Quotes")),
    }.items():
        assert [piece.text for piece in query(Page(html))] == [
            "".join(element.itertext()) for element in selector.root.xpath(xpath)
        ]
        ours = best_cpu_time(query, lambda: Page(html))
        theirs = best_cpu_time(lambda _, xpath=xpath: selector.xpath(xpath))
        figure = f"{theirs / ours:.1f} ({1000 * ours:.1f} ms against {1000 * theirs:.0f})"
        yield f"at least 10 times as fast as {xpath}: {figure}", theirs >= 10 * ours


def check_scaling():
    operations = {name: lambda p, q, name=name: getattr(p, name)(q) for name in OPERATORS}
    operations["flatten"] = lambda p, q: p.flatten()
    operations["filter"] = lambda p, q: p.filter(lambda piece: piece.name)
    times = []
    for count in (400, 4000):
        page = Page(long_page(count))
        p = page.elem() | page.seq("p table")
        q = page.pat(r"\w+") | page.elem("table")
        times.append(
            {
                name: best_cpu_time(lambda _, w=w, p=p, q=q: w(p, q))
                for name, w in operations.items()
            }
        )
    growth = {name: times[1][name] / times[0][name] for name in operations}
    worst = max(growth, key=growth.get)
    print(", ".join(f"{name} {ratio:.1f}" for name, ratio in growth.items()))
    yield (
        f"ten times the pieces, at most 15 times: {growth[worst]:.1f} ({worst})",
        growth[worst] <= 15,
    )


def time_edits():
    def wrap_all(page):
        for word in page.pat("link|another"):
            word.wrap("mark")
        return page.markup

    html = long_page(5000)
    ratio = best_cpu_time(wrap_all, lambda: Page(html)) / best_cpu_time(lambda _: Page(html))
    print(f"10,000 wraps and the markup take {ratio:.1f} times as long as loading the page")


if __name__ == "__main__":
    archive = sys.argv[1] if sys.argv[1:] else "../shared/data/tables/modern.tar.xz"
    time_edits()
    verdict(dict([*compare_loading(archive), *compare_on_a_long_page(), *check_scaling()]))
