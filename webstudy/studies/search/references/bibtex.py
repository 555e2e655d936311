"""Writes entries of a BibTeX file, and finds those that a file has already."""

import re
import unicodedata
from itertools import count
from urllib.parse import quote, unquote

from webstudy.items import Author, Hit
from webstudy.studies.search.references.kinds import abstract_of, kind_of
from webstudy.studies.search.works import arxiv_id, doi_in

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}
# BibTeX counts a brace even after a backslash, so a lone one would take in the rest of the file.
_LONE_BRACES = {"{": r"{\textbraceleft}", "}": r"{\textbraceright}"}
_FORMULA = re.compile(r"(?<![\\$])(\$[^\s$](?:[^$]*[^\s$\\])?\$)(?![\d$])")
# A stranger's title may use only commands that need no package, and do nothing but draw.
_MATH_COMMANDS = frozenset(
    """
    alpha beta gamma delta epsilon varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
    tau upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    ell hbar infty partial nabla pm mp times cdot circ ast star dagger prime odot oplus otimes to
    rightarrow leftarrow leftrightarrow le leq ge geq ne neq ll gg sim simeq approx equiv propto in
    subset cup cap perp sum prod int sqrt frac log ln exp sin cos min max bar hat tilde vec dot
    overline widetilde mathrm mathbf mathit mathcal mathsf langle rangle ldots , ; ! { } % & # _
    """.split()  # noqa: SIM905
)
_ACCENTS = {
    "\u0300": "`",
    "\u0301": "'",
    "\u0302": "^",
    "\u0303": "~",
    "\u0304": "=",
    "\u0306": "u",
    "\u0307": ".",
    "\u0308": '"',
    "\u030a": "r",
    "\u030b": "H",
    "\u030c": "v",
    "\u0323": "d",
    "\u0327": "c",
    "\u0331": "b",
}
_LETTER_WITH_MARKS = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff][\u0300-\u036f\ufe20-\ufe2f]+")
_SMALL_WORDS = ("a", "an", "the", "on", "of", "in", "to", "for")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ENTRY_START = re.compile(r"@\w+\s*[{(]\s*([^\s,={}]+)\s*,")
_IDENTIFYING_FIELD = re.compile(r"""\b(url|doi|eprint)\s*=\s*[{"]+\s*([^\s{}"]+)""", re.IGNORECASE)


class BibTeX:
    """Writes the entries of one file, each with a key of its own."""

    line_end = "\n"

    def __init__(self, earlier: str) -> None:
        """`earlier` is the text that the file has already."""
        _, *parts = _ENTRY_START.split(earlier)
        self._keys = {key.lower() for key in parts[::2]}
        self.earlier_works = list(map(_identifiers_in, parts[1::2]))
        """The URL, DOI and arXiv identifier of each entry that the file has."""

    def lines(self, work: Hit) -> list[str]:
        """Returns the lines of a work's entry."""
        kind = kind_of(work)
        paper = arxiv_id(work)
        fields = {
            "author": " and ".join(map(_name, work.authors)),
            "title": _escaped_prose(work.title, has_tex=bool(paper), keeps_capitals=True),
            kind.venue_field: _escaped(work.venue),
            "year": str(work.year or ""),
            "volume": _escaped(work.volume),
            "number": _escaped(work.issue),
            "pages": re.sub(r"\s*[-–]+\s*", "--", _escaped(work.pages)),
            kind.publisher_field: _escaped(work.publisher),
            "doi": _verbatim(work.doi),
            "eprint": paper,
            "archiveprefix": "arXiv" if paper else "",
            "url": _verbatim(work.url),
            "abstract": _escaped_prose(abstract_of(work), has_tex=bool(paper)),
        }
        body = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
        return [f"@{kind.bibtex}{{{self._new_key(work)},", *body, "}"]

    def _new_key(self, work: Hit) -> str:
        """Makes a key such as `knuth1984literate`, with a number after it if it is taken."""
        name = "".join(_ascii_words(work.authors[0].family))[:30] if work.authors else ""
        words = (word for word in _ascii_words(work.title) if word not in _SMALL_WORDS)
        stem = f"{name}{work.year or ''}{next(words, '')[:30]}"
        if not stem[:1].isalpha():
            stem = f"ref{stem}"
        key = stem
        numbers = count(2)
        while key in self._keys:
            key = f"{stem}-{next(numbers)}"
        self._keys.add(key)
        return key


def _identifiers_in(entry: str) -> tuple[str, str, str]:
    """Returns the URL, the DOI and the arXiv identifier of an entry, where it has them."""
    fields = {
        name.lower(): text.replace("\\", "") for name, text in _IDENTIFYING_FIELD.findall(entry)
    }
    url = _from_verbatim(fields.get("url", ""))
    doi = _from_verbatim(fields.get("doi", ""))
    return url, doi_in(doi), fields.get("eprint", "")


def _ascii_words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN_LETTERS))
    return re.findall("[a-z0-9]+", letters.encode("ascii", "ignore").decode())


def _name(author: Author) -> str:
    """Writes `Family, Suffix, Given`. Braces keep an organisation's name in one piece."""
    if not author.given:
        return f"{{{_escaped(author.family)}}}"
    parts = map(_escaped, filter(None, (author.family, author.suffix, author.given)))
    return ", ".join(f"{{{x}}}" if re.search(r"(?i),|\band\b", x) else x for x in parts)


def _escaped_prose(text: str, has_tex: bool, keeps_capitals: bool = False) -> str:
    """Escapes a title or an abstract. Those on arXiv have formulas in TeX, which stay formulas."""
    written = ""
    for position, piece in enumerate(_FORMULA.split(text) if has_tex else [text]):
        if position % 2 and _is_safe_formula(piece):
            written += f"{{{piece}}}" if keeps_capitals else piece
        elif keeps_capitals:  # or a style would turn DNA into dna
            written += re.sub(r"[^\W_]+", _protect_capitals, _escaped(piece))
        else:
            written += _escaped(piece)
    return written


def _protect_capitals(word: re.Match[str]) -> str:
    return f"{{{word[0]}}}" if any(map(str.isupper, word[0][1:])) else word[0]


def _is_safe_formula(formula: str) -> bool:
    """True if a formula from the web can stay TeX: it only draws, and ends no field early."""
    commands = set(re.findall(r"\\([a-zA-Z]+|.)", formula))
    has_specials = re.search(r"(?<!\\)[%&#]|\^\^", formula)
    return commands <= _MATH_COMMANDS and not has_specials and not _lone_braces(formula)


def _escaped(text: str) -> str:
    # LaTeX cannot read an accent that is a character of its own.
    text = unicodedata.normalize("NFC", text)
    lone = _lone_braces(text)
    escaped = "".join(
        _LONE_BRACES[character] if position in lone else _ESCAPES.get(character, character)
        for position, character in enumerate(text)
    )
    return _LETTER_WITH_MARKS.sub(_with_accent_commands, escaped)


def _with_accent_commands(match: re.Match[str]) -> str:
    """Writes a Latin letter for which Unicode has no one character. A mark that TeX lacks goes."""
    decomposed = unicodedata.normalize("NFD", match[0])
    letter = decomposed[0]
    for mark in decomposed[1:]:
        if mark in _ACCENTS:
            letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
    return f"{{{letter}}}"


def _lone_braces(text: str) -> set[int]:
    """Returns the positions of the braces that have no partner."""
    lone: list[int] = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "}" and lone and text[lone[-1]] == "{":
            lone.pop()
        else:
            lone.append(brace.start())
    return set(lone)


def _verbatim(address: str) -> str:
    """Escapes a URL or a DOI. TeX reads it verbatim, so only braces and backslashes need care."""
    return re.sub(r"[{}\\]", lambda match: quote(match[0]), address)


def _from_verbatim(address: str) -> str:
    """Undoes `_verbatim`."""
    return re.sub("%7B|%7D|%5C", lambda match: unquote(match[0]), address)
