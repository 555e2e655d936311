"""Writes superscripts, subscripts and MathML on one line, so that no value changes."""

import re

from turbohtml import Element

from webstudy.tables.styles import APART

_SIGNS = "0123456789+-−–=()"
_SHIFTED = {
    "sup": str.maketrans(_SIGNS + "nikxy", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱᵏˣʸ"),
    "sub": str.maketrans(_SIGNS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎"),
}
_MARKS = {"sup": "^", "sub": "_"}
_FOOTNOTE = re.compile(r"(?:\[[^][]*\]\s*)+")
_ONE_TERM = re.compile(r"\d+(?:[.,]\d+)*|.|\([^()]*\)")
_ROOTS = {"2": "√", "3": "∛", "4": "∜"}
_MAX_DEPTH = 60
_NOT_DRAWN = ("annotation", "annotation-xml", "mphantom", "none", "mprescripts")
_SCRIPTS = {
    "msup": ("sup",),
    "msub": ("sub",),
    "msubsup": ("sub", "sup"),
    "mover": ("sup",),
    "munder": ("sub",),
    "munderover": ("sub", "sup"),
}


def shifted(text: str, shift: str, *, is_math: bool = False) -> str:
    """Writes what is raised (`sup`) or lowered (`sub`), such that it never joins a number.

    Unicode's own digits and signs are used if they suffice. In running text, letters such as the
    `st` of `1st` and a footnote's `[1]` stay as they are. Anything else becomes `^(…)` or `_(…)`.
    """
    core = " ".join(text.split())
    table = _SHIFTED[shift]
    if all(ord(character) in table or character in ", " for character in core):
        return text.translate(table)
    has_digits = any(character.isdigit() for character in core)
    if not is_math and (_FOOTNOTE.fullmatch(core) or not has_digits):
        return text
    return f"{_MARKS[shift]}({core})"


def formula(math: Element) -> str:
    """Writes a `<math>` element as text, as in `1 1/2`, `√3` or `10⁴`."""
    return _tidied(_written(math, 0))


def _written(element: Element, depth: int) -> str:
    tag = element.tag
    children = [child for child in element.children if isinstance(child, Element)]
    if tag in _NOT_DRAWN:
        return ""
    if tag == "mspace":
        return " "
    if depth > _MAX_DEPTH:
        return " ".join(element.stripped_strings)
    if tag == "mn":
        return element.text.strip()
    if tag in ("mi", "mo", "ms", "mtext") or not children:
        text = element.text
        return text if tag == "mtext" else text.strip().replace("\u2064", " ")  # an invisible plus
    parts = [_written(child, depth + 1) for child in children]
    if tag in ("semantics", "maction"):
        return parts[0]
    return _built(element, parts) or _in_a_row(children, parts)


def _built(element: Element, parts: list[str]) -> str:
    """Writes the elements that put their parts anywhere but side by side."""
    tag = element.tag
    if tag == "mfrac" and len(parts) == 2:
        has_line = (element.attr("linethickness") or "1").strip("0.ptxem")
        return APART + ("/" if has_line else " ").join(map(_term, parts)) + APART
    if tag == "msqrt":
        return f"√{_term(''.join(parts))}{APART}"
    if tag == "mroot" and len(parts) == 2:
        base, degree = map(_term, parts)
        return f"{_ROOTS[degree]}{base}{APART}" if degree in _ROOTS else f"{base}^(1/{degree})"
    if tag in _SCRIPTS:
        scripts = zip(map(_tidied, parts[1:]), _SCRIPTS[tag], strict=False)
        base = _term(parts[0]) if _tidied(parts[0])[-1:] not in ")]" else parts[0]
        return base + "".join(_script(text, shift) for text, shift in scripts)
    if tag == "mmultiscripts":
        return _with_many_scripts(element, parts)
    if tag == "mfenced":
        fences = (element.attrs.get(name, usual) for name, usual in (("open", "("), ("close", ")")))
        return ", ".join(parts).join(str(fence or "") for fence in fences)
    if tag in ("mtable", "mtr"):
        return ("; " if tag == "mtable" else " ").join(parts)
    return ""


def _with_many_scripts(element: Element, parts: list[str]) -> str:
    tags = [child.tag for child in element.children if isinstance(child, Element)]
    split = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
    after, before = (
        "".join(_script(_tidied(text), ("sub", "sup")[at % 2]) for at, text in enumerate(scripts))
        for scripts in (parts[1:split], parts[split + 1 :])
    )
    return f"{APART * bool(before)}{before}{parts[0]}{after}"


def _script(text: str, shift: str) -> str:
    return text if text in "′″*°" else shifted(text, shift, is_math=True)


def _in_a_row(children: list[Element], parts: list[str]) -> str:
    text = ""
    for child, part in zip(children, parts, strict=True):
        is_second_number = text[-1:].isdigit() and part[:1].isdigit() and child.tag != "mtext"
        if child.tag == "mfrac" and text.endswith(("/", "÷")):
            part = _term(part)
        text += f" {part}" if is_second_number else part
    return text


def _term(text: str) -> str:
    text = _tidied(text)
    return text if not text or _ONE_TERM.fullmatch(text) else f"({text})"


def _tidied(text: str) -> str:
    spaced = re.sub(rf"(?<=[\w)]){APART}+(?=[\w(√∛∜])", " ", text)
    return " ".join(spaced.replace(APART, "").split())
