"""What is particular to arXiv: the identifiers of its papers, and the syntax of its queries."""

import re
from collections.abc import Iterator
from itertools import accumulate
from urllib.parse import unquote, urlsplit

# An old identifier may name a subject class, as math.GT/0309136 does, which is no part of it.
_ID = r"(?:(\d{4}\.\d{4,5})|([a-z-]+)(?:\.[a-z-]+)?(/\d{7}))(?:v\d+)?"
_VIEWS = r"abs|pdf|html|ps|format|src|e-print|ftp/arxiv/papers/\d{4}"
_PATH = re.compile(rf"/(?:{_VIEWS})/(?:arxiv:)?{_ID}(?:\.pdf)?/?")
_DOI = re.compile(rf"10\.48550/arxiv\.{_ID}")

_FIELDS = "all abs au cat co doi id jr rn ti submittedDate lastUpdatedDate"
_PREFIXES = {name.lower(): name for name in _FIELDS.split()}
_PREFIXES |= {"abstract": "abs", "author": "au", "title": "ti"}
_OPERATORS = {"AND": "AND", "OR": "OR", "ANDNOT": "ANDNOT", "NOT": "ANDNOT"}
_TOKEN = re.compile(
    rf"""(?P<operator>{"|".join(_OPERATORS)})(?=[\s("]|$)
    | (?P<minus>(?<![^\s(])-(?=[^\W\d]|["(]))?
      (?: (?P<prefix>(?ai:{"|".join(_PREFIXES)})):(?=\S) | (?P<spaced>{"|".join(_PREFIXES)}):\s+ )?
      (?P<term> "[^"]*" | \[\S+\sTO\s\S+?\] | [()] | (?:[^\s"()]|(?<=\w)\([^\s"()]*\))+ )""",
    re.VERBOSE,
)
_QUOTES = str.maketrans("“”„«»", '"""""')
_MAX_DEPTH = 50


def id_in_url(url: str) -> str:
    """Returns the identifier of the paper that a URL shows in any form or version, or else ""."""
    parts = urlsplit(url)
    is_arxiv = f".{parts.hostname}".endswith(".arxiv.org")
    return _identifier(_PATH, unquote(parts.path)) if is_arxiv else ""


def id_in_doi(doi: str) -> str:
    """Returns the identifier in one of the DOIs that arXiv registers itself, or else ""."""
    return _identifier(_DOI, doi)


def _identifier(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.fullmatch(text.lower())
    return "".join(match.groups("")) if match else ""


def search_query(typed: str) -> str:
    """Writes a query in arXiv's syntax, such that all its words are needed.

    Left to itself, arXiv would join them by OR. This raises `ValueError` if the query cannot be
    put to arXiv.
    """
    tokens = _TOKEN.finditer(typed.translate(_QUOTES))
    query = _translate_group(tokens, "all:", depth=0)
    if not query:
        raise ValueError("the query has no word to search for")
    # A query that is already valid syntax is passed on as it is, with its own parentheses.
    steps = (1 if bracket == "(" else -1 for bracket in re.findall("[()]", typed))
    depths = [0, *accumulate(steps)]
    is_balanced = min(depths) == depths[-1] == 0
    has_same_terms = re.findall(r"[^\s()]+", query) == re.findall(r"[^\s()]+", typed)
    return typed if has_same_terms and is_balanced else query


def _translate_group(tokens: Iterator[re.Match[str]], default_prefix: str, depth: int) -> str:
    """Translates the tokens up to the end of the present parentheses."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"the query has more than {_MAX_DEPTH} levels of parentheses")
    chains: list[list[str]] = []  # each has terms, and the operators that were typed between them
    operator = ""
    for token in tokens:
        if token["term"] == ")" and depth:
            break
        if token["operator"] or token["minus"]:
            earlier = operator
            operator = _OPERATORS[token["operator"] or "NOT"]
            if (earlier, operator) == ("OR", "ANDNOT"):
                raise ValueError("arXiv has no OR NOT")
        term = _translate_term(token, tokens, default_prefix, depth)
        if not term:
            continue
        if chains and operator:
            chains[-1] += [operator, term]
        else:
            chains.append([operator, term] if operator == "ANDNOT" else [term])
        operator = ""
    if len(chains) > 1 and chains[0][0] == "ANDNOT":  # an exclusion needs something before it
        chains[-1] += chains[0]
        del chains[0]
    return " AND ".join(_join_chain(chain, is_alone=len(chains) == 1) for chain in chains)


def _translate_term(
    token: re.Match[str], rest: Iterator[re.Match[str]], default_prefix: str, depth: int
) -> str:
    """Translates a word, phrase, range or group in parentheses. Mere punctuation gives ""."""
    named = token["prefix"] or token["spaced"]
    text = token["term"] or ""
    prefix = f"{_PREFIXES[named.lower()]}:" if named else default_prefix
    if text == "(":
        # arXiv gives the prefix before parentheses to each word within them.
        inner = _translate_group(rest, "" if named else default_prefix, depth + 1)
        if not inner:
            return ""
        return f"{prefix}({inner})" if named else f"({inner})"
    if not any(map(str.isalnum, text)):
        return ""
    if text.startswith('"') or " TO " in text:
        return prefix + text.replace("\\", " ")
    word = text.strip(",;:.?!").lstrip("+").replace("\\", "")
    needs_quotes = word in _OPERATORS or re.search(r"[:()\[\]]", word)
    return f'{prefix}"{word}"' if needs_quotes else prefix + word


def _join_chain(chain: list[str], is_alone: bool) -> str:
    """Adds the parentheses that keep an OR or an exclusion from taking in the words after it."""
    text = ""
    is_excluding = False
    for part in chain:
        if part in _OPERATORS:
            text = f"({text})" if is_excluding else text
            is_excluding = part == "ANDNOT"
        text = f"{text} {part}".lstrip()
    return text if is_alone or {"OR", "ANDNOT"}.isdisjoint(chain) else f"({text})"
