"""Writes superscripts, subscripts and MathML on one line, so that 10⁵ never becomes 105."""

import re
from itertools import cycle

from turbohtml import Element

from webstudy.tables.styles import DIGIT_SEPARATOR

_SIGNS = "0123456789+-−–=()"
_UNICODE_SCRIPTS = {
    "sup": str.maketrans(_SIGNS + "nikxy", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱᵏˣʸ"),
    "sub": str.maketrans(_SIGNS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎"),
}
_ASCII_MARKS = {"sup": "^", "sub": "_"}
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


def format_script(text: str, position: str, *, is_math: bool = False) -> str:
    """Writes what is raised (`sup`) or lowered (`sub`), such that it never joins a number.

    Unicode's own digits and signs are used if they suffice. In running text, letters such as the
    `st` of `1st` and a footnote's `[1]` stay as they are. Anything else becomes `^(…)` or `_(…)`.
    """
    stripped = " ".join(text.split())
    table = _UNICODE_SCRIPTS[position]
    if all(ord(character) in table or character in ", " for character in stripped):
        return text.translate(table)
    has_digits = any(character.isdigit() for character in stripped)
    if not is_math and (_FOOTNOTE.fullmatch(stripped) or not has_digits):
        return text
    return f"{_ASCII_MARKS[position]}({stripped})"


def mathml_text(math: Element) -> str:
    """Writes a `<math>` element as text, as in `1 1/2`, `√3` or `10⁴`."""
    return _tidy_spaces(_element_text(math, 0))


def _element_text(element: Element, depth: int) -> str:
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
    parts = [_element_text(child, depth + 1) for child in children]
    if tag in ("semantics", "maction"):
        return parts[0]
    return _two_dimensional_text(element, parts) or _join_inline(children, parts)


def _two_dimensional_text(element: Element, parts: list[str]) -> str:
    """Formats a fraction, root, script, fence or matrix. Returns "" for any other element."""
    tag = element.tag
    if tag == "mfrac" and len(parts) == 2:
        has_line = (element.attr("linethickness") or "1").strip("0.ptxem")
        fraction = ("/" if has_line else " ").join(map(_parenthesised, parts))
        return f"{DIGIT_SEPARATOR}{fraction}{DIGIT_SEPARATOR}"
    if tag == "msqrt":
        return f"√{_parenthesised(''.join(parts))}{DIGIT_SEPARATOR}"
    if tag == "mroot" and len(parts) == 2:
        base, degree = map(_parenthesised, parts)
        if degree in _ROOTS:
            return f"{_ROOTS[degree]}{base}{DIGIT_SEPARATOR}"
        return f"{base}^(1/{degree})"
    if tag in _SCRIPTS:
        scripts = zip(map(_tidy_spaces, parts[1:]), _SCRIPTS[tag], strict=False)
        base = _parenthesised(parts[0]) if _tidy_spaces(parts[0])[-1:] not in ")]" else parts[0]
        return base + "".join(_math_script(text, position) for text, position in scripts)
    if tag == "mmultiscripts":
        return _multiscripts_text(element, parts)
    if tag == "mfenced":
        opening = element.attrs.get("open", "(") or ""
        closing = element.attrs.get("close", ")") or ""
        return f"{opening}{', '.join(parts)}{closing}"
    if tag in ("mtable", "mtr"):
        return ("; " if tag == "mtable" else " ").join(parts)
    return ""


def _multiscripts_text(element: Element, parts: list[str]) -> str:
    tags = [child.tag for child in element.children if isinstance(child, Element)]
    split = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
    after = _script_pairs(parts[1:split])
    before = _script_pairs(parts[split + 1 :])
    return f"{DIGIT_SEPARATOR * bool(before)}{before}{parts[0]}{after}"


def _script_pairs(scripts: list[str]) -> str:
    """Formats the children of `<mmultiscripts>`, which alternate between sub- and superscript."""
    pairs = zip(scripts, cycle(("sub", "sup")))
    return "".join(_math_script(_tidy_spaces(text), position) for text, position in pairs)


def _math_script(text: str, position: str) -> str:
    return text if text in "′″*°" else format_script(text, position, is_math=True)


def _join_inline(children: list[Element], parts: list[str]) -> str:
    """Joins parts that stand side by side, with a space wherever two numbers would run together."""
    text = ""
    for child, part in zip(children, parts, strict=True):
        is_second_number = text[-1:].isdigit() and part[:1].isdigit() and child.tag != "mtext"
        if child.tag == "mfrac" and text.endswith(("/", "÷")):
            part = _parenthesised(part)
        text += f" {part}" if is_second_number else part
    return text


def _parenthesised(text: str) -> str:
    """Puts parentheses around a text unless it is a single term."""
    text = _tidy_spaces(text)
    return text if not text or _ONE_TERM.fullmatch(text) else f"({text})"


def _tidy_spaces(text: str) -> str:
    spaced = re.sub(rf"(?<=[\w)]){DIGIT_SEPARATOR}+(?=[\w(√∛∜])", " ", text)
    return " ".join(spaced.replace(DIGIT_SEPARATOR, "").split())
