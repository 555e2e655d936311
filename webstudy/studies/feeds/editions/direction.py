"""Which way a story's text runs. Sources seldom say, and often name the wrong language."""

import re
from collections import Counter
from unicodedata import bidirectional

from webstudy.studies.feeds.body import plain_text
from webstudy.studies.feeds.story import Story

_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "iw", "ps", "sd", "syr", "ug", "ur", "yi"}
_LEFTWARD_SCRIPTS = re.compile("[\u0590-\u08ff\ufb1d-\ufefc\U0001e800-\U0001efff]")
_ASCII = bytes(range(128))
_CHARACTERS_TO_JUDGE_BY = 1000
_BLOCK = re.compile(r"<(p|h2|ul|ol|table)(?=[ >])(.*?</\1>)", re.DOTALL)


def direction_of(text: str, language: str = "", otherwise: str = "ltr") -> str:
    """Gives `rtl` or `ltr`, by the most of a text's letters, or `otherwise` if it has none.

    In a language that runs from right to left, one such letter is enough, because foreign names
    can outnumber the rest.
    """
    start = text[:_CHARACTERS_TO_JUDGE_BY]
    if not _may_run_leftward(start):
        return "ltr" if otherwise == "ltr" or any(map(str.isalpha, start)) else otherwise
    kinds = Counter(map(bidirectional, start))
    leftward = kinds["R"] + kinds["AL"]
    rightward = kinds["L"]
    if leftward > rightward or (leftward and language.lower().split("-")[0] in _RIGHT_TO_LEFT):
        return "rtl"
    return "ltr" if rightward else otherwise


def direction_of_story(story: Story) -> str:
    """Judges a story by its headline and the start of its text.

    A kill is judged by its headline alone, as its text is ours.
    """
    if story.is_withdrawn or not _may_run_leftward(story.headline + story.body):
        return direction_of(story.headline, story.language)
    return direction_of(f"{story.headline} {story.text}", story.language)


def directed(body: str, direction: str, language: str = "") -> str:
    """Gives a `dir` to each block of a body that runs against the `direction` of the whole."""
    if direction == "ltr" and not _may_run_leftward(body):
        return body

    def with_its_own(block: re.Match[str]) -> str:
        own = direction_of(plain_text(block[0]), language, otherwise=direction)
        return block[0] if own == direction else f'<{block[1]} dir="{own}"{block[2]}'

    return _BLOCK.sub(with_its_own, body)


def _may_run_leftward(text: str) -> bool:
    # In most stories few letters are not ASCII, and it is quicker to search those alone.
    rest = text.encode(errors="ignore").translate(None, _ASCII).decode()
    return bool(_LEFTWARD_SCRIPTS.search(rest))
