"""Kinds of table that today's pages and generated manuals have, each in several spellings."""

import json
import random

import pytest

from webstudy.tables import read_tables
from webstudy.tables.classifier.model import TreeEnsemble, bundled_model

SOURCE = ["import os", "", "def main():", "    print(os.name)", "main()"]
PROSE = "This says at some length what the thing is for, and when to use it."
YES, NO = "<img src=y.png alt=yes>", "<img src=n.png alt=no>"


def a(text, attributes=""):
    return f"<a href=/x {attributes}>{text}</a>"


def code(text):
    return f"<code>{text}</code>"


def table(*rows, attributes="", head=()):
    """A cell is a <td> unless it opens with its own tag."""

    def line(row):
        return "<tr>" + "".join(x if x.startswith(("<th", "<td")) else f"<td>{x}" for x in row)

    top = f"<thead>{line(f'<th>{name}' for name in head)}<tbody>" if head else ""
    return f"<table {attributes}>{top}{''.join(map(line, rows))}</table>"


def column(*cells, **options):
    return table(*([cell] for cell in cells), **options)


def listing(number="{}", line="{}", lines=SOURCE, first=1):
    return [[number.format(n), line.format(text)] for n, text in enumerate(lines, first)]


def links(*names):
    return " · ".join(map(a, names))


def dial(back, forward):
    return table([a("Mar"), "APR", "May"], [back, "21", forward], ["2008", "2009", a("2011")])


DATA = {
    "one column under a thead": column(PROSE, PROSE, head=["Function"]),
    "one column under a th": column("<th>Planet", "Mars", "Venus", "Earth"),
    "one column of figures": column("<th>Mass", "1.5", "2.5", attributes="border=1 width=200"),
    "one column of links": column(a("Mars"), a("Venus"), head=["Planet"]),
    "one column of links under a th": column("<th>Planet", a("Mars"), a("Venus"), a("Earth")),
    "one column with one record": column(a("RFC 9110"), head=["Specification"]),
    "one column under a title": column("<th>Sizes", "<th>Inches", "10", "12", "14"),
    "one column of pictures": column("<img alt=Peru>", "<img alt=Chad>", head=["Flag"]),
    "links": table(["<th>Book", "<th>Author"], [a("Emma"), a("Austen")], [a("Kim"), a("Kipling")]),
    "links under sorting links": table(
        [a("Emma"), a("Austen")], [a("Kim"), a("Kipling")], head=[a("Book"), a("Author")]
    ),
    "links named like steps": table([a("next"), PROSE], [a("prev"), PROSE], head=["Type", "Use"]),
    "pictures": table(["Linux", a(YES), NO], ["BSD", YES, ""], head=["System", "x86", "ARM"]),
    "only pictures": table([YES, NO], [NO, YES], head=["x86", "ARM"]),
    "pictures under pictures": table([YES, NO], [NO, YES], head=["<img alt=A>", "<img alt=B>"]),
    "pictures under plain names": table(["", "x86", "ARM"], ["Linux", YES, NO], ["BSD", YES, YES]),
    "pictures beside row headers": table(["<th>Wi-Fi", YES], ["<th>GPS", NO], ["<th>NFC", YES]),
    "options": table([code("-v"), PROSE], [code("-q"), PROSE]),
    "parameters": table(["path", PROSE], ["max_size", f"{PROSE} {a('See')}"]),
    "parameters with remarks": table(["path", f"a {a('Path')} to read", ""], ["mode", PROSE, ""]),
    "parameters with directions": table(["[in]", "path", PROSE], ["", "size", PROSE]),
    "linked functions": table([a(code("run()")), PROSE], [a(code("stop()")), PROSE]),
    "fields": table([f"<th>{a('Syntax:')}", code("Listen port")], [f"<th>{a('Status:')}", "Core"]),
    "an infobox": table(
        ["<th colspan=2>Examplia"],
        ["<th>Capital", a("Port Ex")],
        ["<th>Languages", links("Exish", "Amplian")],
        ["<th>Population", "4,885,500"],
    ),
    "a ranking": table(*listing(lines=["Ann Lee (UK)", "Bob Ray", "Cy Young", "Di Moss"])),
    "numbered codes": table(*listing(line=code("{}"), lines=["EPERM", "ENOENT", "ESRCH"])),
    "numbered formulas": table(*listing(lines=["f(x)", "g(x)", "h(x)"]), head=["Step", "Call"]),
    "years and figures": table(["2008", "2009", "2010"], ["-", "21", "-"], ["4", "5", "6"]),
    "records by initial": table(
        ["<th>A"], [a("Aruba"), "106"], ["<th>B"], [a("Benin"), "13"], head=["Land", "People"]
    ),
    "a hidden tab": f"<div hidden>{table(['Tea', '3.50'], ['Jam', '4.20'], ['Pie', '6.00'])}</div>",
    "a bill of fare": table(["Tea", "$3"], ["Jam", "$4"], ["Pie", "$6"], attributes="class=menu"),
}
LAYOUT = {
    "a listing in one row": table(["<pre>1\n2</pre>", "<pre>a = 1\nb = 2</pre>"]),
    "a listing": table(*listing()),
    "a listing from the middle": table(*listing(a("{}"), code("{}"), first=120)),
    "a listing of words": table(*listing(line="<pre>{}</pre>", lines=["one", "two", "three"])),
    "a listing in a code block": f"<pre><code>{table(*listing(lines=['a b', 'c d']))}</code></pre>",
    "a listing numbered by th": table(*listing("<th>{}"), head=["Line", ""]),
    "a listing under its name": table(["<th colspan=2>main.py"], *listing()),
    "a listing in SQL": table(*listing(lines=["SELECT name", "FROM users", "WHERE age > 3"])),
    "a listing of settings": table(*listing(line=code("{}"), lines=["a:", "  b: 1", "  c: 2"])),
    "a long listing": table(*listing(lines=SOURCE * 40)),
    "a diff": table(
        ["<td colspan=3>@@ -1 +1 @@"],
        ["1", "1", "a = 1"],
        ["2", "", "-b = 2"],
        ["", "2", "+b = 3"],
        ["3", "3", "f(a)"],
    ),
    "a declaration": table(["int add", "(", "int", "a,"], ["", "", "int", "b"], ["", ")", "", ""]),
    "a page header": table(["<th colspan=3>2.1. Setup"], [a("Prev"), "<th>Basics", a("Next")]),
    "a page header of th": table(
        [f"<th>{a('Prev')}", "<th>Guide", f"<th>{a('Next')}"], ["1. Start", "2. Use", "3. End"]
    ),
    "a page footer in German": table(
        [a("Zurück", "accesskey=p"), "", a("Weiter", "accesskey=n")], ["1.1", a("Anfang"), "1.3"]
    ),
    "a first page's footer": table(["", "", a("<img alt=Next>")], ["Guide", "1.0", "1.1. Setup"]),
    "a navigation box": table(
        ["<th colspan=2>Rivers"],
        ["<th>North", links("Tyne", "Tees", "Wear")],
        ["<th>South", links("Exe", "Dart")],
    ),
    "a navigation box without th": table(
        ["<th colspan=2>Rivers"],
        ["North", links("Tyne", "Tees", "Wear")],
        ["South", links("Exe", "Dart", "Taw")],
    ),
    "a navigation box in columns": "<div role=navigation>"
    + table([links("Tyne", "Tees"), links("Exe", "Dart")], head=["North", "South"]),
    "a sidebar of topics": column("<th>Rivers", links("Tyne", "Tees", "Wear"), links("Exe", "Taw")),
    "a replay toolbar": dial(a("<img alt='Previous capture'>"), "<img alt='Next capture'>"),
    "a replay toolbar drawn by styles": dial(a("<span></span>"), "<span></span>"),
    "a replay toolbar with arrows": dial("◀", "▶"),
    "a hidden toolbar": "<div style='display: none'><div style='width: 9em'>"
    + table(["12 captures", "2004", "2019"], [a("<img>"), "10:45", a("<img>")]),
    "a note": column("<th>Note", PROSE, PROSE),
    "a note with an icon": table(["<td rowspan=2><img alt=Tip>", "<th>Tip"], [PROSE]),
    "footnotes": table([a("[1]"), PROSE], [a("[2]"), PROSE], ["[3]", "Ibid., 1994, 12."]),
    "an index": table(
        ["<th>A", "", ""],
        ["", a("abs"), a("Numbers")],
        ["<th>B", "", ""],
        ["", a("bind"), a("Sockets")],
        head=["", "Entry", "Section"],
    ),
    "a menu of chapters": table([f"• {a('Start')}:", "", PROSE], [f"• {a('Use')}:", "", PROSE]),
    "a sidebar": column("<th>Acme", a("Home"), a("Widgets"), a("Contact us")),
    "a placed sidebar": column("<th>Shop", a("Hats"), a("Bags"), attributes="width=140"),
    "a search box": column("<th>Find", "Words <input>", "<input type=submit> now"),
    "the links of a footer": table(
        ["<th>Shop", "<th>Company"], [a("Hats"), a("About us")], [a("Bags"), a("Careers")]
    ),
    "a gallery": table(["<img alt=Ann>", "<img alt=Bob>"], ["Ann", "Bob"]),
}


@pytest.mark.parametrize(("label", "cases"), [("data", DATA), ("layout", LAYOUT)])
def test_verdicts(label, cases):
    assert [name for name, html in cases.items() if read_tables(html)[0].label != label] == []


def model_file(folder, **changes):
    content = json.loads(bundled_model().as_json({})) | changes
    path = folder / "model.json"
    path.write_text(json.dumps({key: value for key, value in content.items() if value is not None}))
    return path


def test_a_model_without_kinds_judges_tables_with_headers_by_its_trees(tmp_path):
    model = model_file(tmp_path, kinds=None, glance_trees=[-5.0])
    assert read_tables(DATA["links"], model=model)[0].label == "layout"


@pytest.mark.parametrize("kinds", [[], {"terms": 2}, {"terms": "1"}, {"no such kind": 1}])
def test_bad_kinds_are_refused(tmp_path, kinds):
    with pytest.raises(ValueError, match="kinds that makes no sense"):
        read_tables("", model=model_file(tmp_path, kinds=kinds))


def test_packed_trees_score_as_walked_ones_do():
    rng = random.Random(1)

    def grow(depth):
        if not depth or rng.random() < 0.2:
            return rng.random()
        return [rng.choice("abc"), rng.randrange(5), grow(depth - 1), grow(depth - 1)]

    def walk(node, values):
        while isinstance(node, list):
            node = node[2] if values[node[0]] <= node[1] else node[3]
        return node

    trees = [grow(rng.randrange(6)) for _ in range(100)]
    ensemble = TreeEnsemble(trees)
    for _ in range(50):
        values = {name: rng.randrange(-1, 6) for name in "abc"}
        assert ensemble.score(values) == pytest.approx(sum(walk(tree, values) for tree in trees))
