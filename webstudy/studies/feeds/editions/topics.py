"""Sorts stories into topics, in a time that does not grow with the number of topics."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

EVERYTHING = "*"

# Scripts without spaces: each character counts as a word, so any run of them is a phrase.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+[+#]*|[{_UNSPACED}]")


@dataclass(frozen=True, slots=True)
class Topic:
    """A subject that feeds can take, and the terms that put a story in it or keep it out.

    The terms are in the form that `normalize_term` gives.
    """

    name: str
    slug: str
    title: str
    any: frozenset[str] = frozenset()
    all: frozenset[str] = frozenset()
    none: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()


def normalize_term(text: str) -> str:
    """Normalises a term to lower-case words with single spaces, and any final `*`."""
    term = " ".join(_words(text))
    return f"{term}*" if text.rstrip().endswith("*") else term


class TopicMatcher:
    """Indexes the topics by their terms, so that a story is read only once for all of them."""

    def __init__(self, topics: Iterable[Topic]) -> None:
        self._by_term = defaultdict[str, list[Topic]](list)
        self._by_category = defaultdict[str, list[Topic]](list)
        self._by_first_word = defaultdict[str, set[str]](set)
        self._by_stem = defaultdict[str, set[str]](set)
        for topic in topics:
            for term in (topic.any | topic.all) or ([EVERYTHING] if topic.none else []):
                self._by_term[term].append(topic)
            for category in topic.categories:
                self._by_category[category].append(topic)
            for term in topic.any | topic.all | topic.none:
                first = term.partition(" ")[0]
                index = self._by_stem if first.endswith("*") else self._by_first_word
                index[first.removesuffix("*")].add(term)
        self._stem_lengths = {len(stem) for stem in self._by_stem} - {0}

    def topics_of(self, texts: Iterable[str], categories: Iterable[str]) -> set[str]:
        """Returns the names of a story's topics. No phrase runs from one text into the next."""
        categories = list(categories)
        found = self._terms_in([_words(text) for text in (*texts, *categories)])
        by_words = (
            topic
            for term in found
            for topic in self._by_term.get(term, ())
            if topic.all <= found and (topic.any & found or not topic.any)
        )
        by_category = (
            x for name in categories for x in self._by_category.get(normalize_term(name), ())
        )
        return {topic.name for topic in (*by_words, *by_category) if not topic.none & found}

    def _terms_in(self, texts: list[list[str]]) -> set[str]:
        """Returns the terms of any topic that occur in the texts, which are lists of words."""
        words = set[str]().union(*texts)
        whole = " \n ".join(["", *map(" ".join, texts), ""])
        found = {EVERYTHING}
        for word in self._by_first_word.keys() & words:
            found.update(
                term
                for term in self._by_first_word[word]
                if term == word or f" {term} ".removesuffix("* ") in whole
            )
        stems = {word[:length] for length in self._stem_lengths for word in words}
        return found.union(*(self._by_stem[stem] for stem in self._by_stem.keys() & stems))


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("\xad", ""))
