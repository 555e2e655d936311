"""Writes entries of a BibTeX file, in UTF-8, and finds those that a file has already."""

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
_SMALL_WORDS = ("a", "an", "the", "on", "of", "in", "to", "for")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ENTRY_START = re.compile(r"@\w+\s*[{(]\s*([^\s,={}]+)\s*,")
_NAMING_FIELD = re.compile(r"""\b(url|doi|eprint)\s*=\s*[{"]+\s*([^\s{}"]+)""", re.IGNORECASE)


class BibTeX:
    """Writes the entries of one file, each with a key of its own."""

    line_end = "\n"

    def __init__(self, earlier: str) -> None:
        """`earlier` is the text that the file has already."""
        _, *parts = _ENTRY_START.split(earlier)
        self._keys = {key.lower() for key in parts[::2]}
        self.earlier_works = list(map(_named_work, parts[1::2]))

    def lines(self, work: Hit) -> list[str]:
        kind = kind_of(work)
        paper = arxiv_id(work)
        fields = {
            "author": " and ".join(map(_name, work.authors)),
            "title": _prose(work.title, has_tex=bool(paper), keeps_capitals=True),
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
            "abstract": _prose(abstract_of(work), has_tex=bool(paper)),
        }
        body = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
        return [f"@{kind.bibtex}{{{self._new_key(work)},", *body, "}"]

    def _new_key(self, work: Hit) -> str:
        """Makes a key such as `knuth1984literate`, with a number after it if it is taken."""
        name = "".join(_ascii_words(work.authors[0].family))[:30] if work.authors else ""
        words = (word for word in _ascii_words(work.title) if word not in _SMALL_WORDS)
        stem = f"{name}{work.year or ''}{next(words, '')[:30]}"
        key = stem = stem if stem[:1].isalpha() else f"ref{stem}"
        numbers = count(2)
        while key in self._keys:
            key = f"{stem}-{next(numbers)}"
        self._keys.add(key)
        return key


def _named_work(entry: str) -> tuple[str, str, str]:
    """Gives the URL, the DOI and the arXiv identifier of an entry, where it has them."""
    fields = {name.lower(): text.replace("\\", "") for name, text in _NAMING_FIELD.findall(entry)}
    url, doi = (_as_it_was(fields.get(name, "")) for name in ("url", "doi"))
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


def _prose(text: str, has_tex: bool, keeps_capitals: bool = False) -> str:
    """Escapes a title or an abstract. Those on arXiv have formulas in TeX, which stay formulas."""
    written = ""
    for position, piece in enumerate(_FORMULA.split(text) if has_tex else [text]):
        if position % 2 and _is_harmless(piece):
            written += f"{{{piece}}}" if keeps_capitals else piece
        elif keeps_capitals:  # or a style would turn DNA into dna
            written += re.sub(r"[^\W_]+", _guarded, _escaped(piece))
        else:
            written += _escaped(piece)
    return written


def _guarded(word: re.Match[str]) -> str:
    return f"{{{word[0]}}}" if any(map(str.isupper, word[0][1:])) else word[0]


def _is_harmless(formula: str) -> bool:
    commands = set(re.findall(r"\\([a-zA-Z]+|.)", formula))
    has_specials = re.search(r"(?<!\\)[%&#]|\^\^", formula)
    return commands <= _MATH_COMMANDS and not has_specials and not _lone_braces(formula)


def _escaped(text: str) -> str:
    lone = _lone_braces(text)
    return "".join(
        _LONE_BRACES[character] if position in lone else _ESCAPES.get(character, character)
        for position, character in enumerate(text)
    )


def _lone_braces(text: str) -> set[int]:
    """Gives the positions of the braces that have no partner."""
    lone: list[int] = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "}" and lone and text[lone[-1]] == "{":
            lone.pop()
        else:
            lone.append(brace.start())
    return set(lone)


def _verbatim(address: str) -> str:
    """A URL or a DOI is read as it stands, so it must only not end its field."""
    return re.sub(r"[{}\\]", lambda match: quote(match[0]), address)


def _as_it_was(address: str) -> str:
    """Undoes `_verbatim`."""
    return re.sub("%7B|%7D|%5C", lambda match: unquote(match[0]), address)
