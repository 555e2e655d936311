"""Random pages, and a slow, plain model of them: a list of atoms."""

import turbohtml

NESTING = ("div", "span", "b", "i", "section")


def random_html(dice, size=25, names=NESTING):
    def content(depth):
        nonlocal size
        pieces = []
        while size > 0 and dice.random() < (0.95 if depth == 0 else 0.72):
            size -= 1
            kind = dice.random()
            if kind < 0.45:
                name = dice.choice(names)
                pieces.append(f"<{name}>{content(depth + 1)}</{name}>")
            else:
                texts = ["a", "ab", "ba b", " ", "😀a", "&amp;"] * 2
                pieces.append(dice.choice([*texts, "<br>", "<!--a-->", "<script>a</script>"]))
        return "".join(pieces)

    return f"<body>{content(0)}"


def atoms(html):
    """("<", name), (">", name), ("!", ""), ("c", character), or ("s", character) in a script."""

    def of(node, kind):
        for child in node.children:
            if isinstance(child, turbohtml.Element):
                yield "<", child.tag
                yield from of(child, "s" if child.tag in ("script", "style") else "c")
                yield ">", child.tag
            elif isinstance(child, turbohtml.Text):
                yield from ((kind, character) for character in child.data)
            else:
                yield "!", ""

    return list(of(turbohtml.parse(html), "c"))


def element_ranges(run):
    opened = []
    for offset, (kind, _) in enumerate(run):
        if kind == "<":
            opened.append(offset)
        elif kind == ">":
            yield opened.pop(), offset + 1


def text(run):
    return "".join(character for kind, character in run if kind == "c")


def ranges(pieces):
    return [(piece.start, piece.end) for piece in pieces]


def random_set(dice, page, empties=True):
    """Nested, overlapping, touching, starting together and empty: all of them occur."""
    searches = [
        page.elem,
        lambda: page.elem(dice.choice(NESTING)),
        lambda: page.pat(dice.choice(["a", ".", "..", "a.*?b", "b.{0,4}"])),
        page.pcdata,
        lambda: page.seq(dice.choice(["# b", "i #", "# span #", "div div"])),
        lambda: page.para(dice.choice(["b br", "div", "- span"])),
    ]
    found = dice.choice(searches)()
    while dice.random() < 0.6:
        found |= dice.choice(searches)()
    for element in page.elem() if empties and dice.random() < 0.3 else ():
        found |= element.content
    share = dice.choice([0.3, 0.7, 1])
    return found.filter(lambda piece: dice.random() < share)
