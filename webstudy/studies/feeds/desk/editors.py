"""The editors' file, in which people pin, hold, drop, withdraw and re-file single stories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, ValidationInfo, model_validator

from webstudy.items import Problem
from webstudy.pages.urls import page_key, web_url
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted, printable, suggestion
from webstudy.runs.user_files import parse_toml, read_text
from webstudy.runs.validation import InvalidKey, Schema, Texts, validated
from webstudy.studies.feeds.state import FeedState
from webstudy.studies.feeds.story import StoryCopy

_LIST_KEYS = ("pin", "hold", "drop", "withdraw", "release")
_STORY_ID = re.compile(r"(?:stories/)?([0-9a-f]{16})(?:\.\w+)?", re.IGNORECASE)
_TO_PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys('"‘’‚“”„‹›«»`´ʼ', "'") | dict.fromkeys("‐‑–—", "-") | {"\\": "/", "\xad": ""}
)
_EXAMPLES = ['["A headline"]']


class EditorRule(NamedTuple):
    """One entry of the editors' file."""

    action: str
    name: str
    """How the editors name the story: by its headline, link, file, guid or id."""
    topics: tuple[str, ...] = ()

    def releases(self, line: str) -> bool:
        """`release` names words and not a story, so that a later, real notice still counts."""
        return self.action == "release" and _normalize(self.name) == _normalize(line)


@dataclass
class EditorDecisions:
    """The editors' rules as they apply in one run, by the ids of the stories."""

    pinned: dict[str, int] = field(default_factory=dict)
    """The rank of each pinned story, where 0 is the top."""
    held: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    withdrawn: set[str] = field(default_factory=set)
    topics: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add(self, rule: EditorRule, story_id: str) -> None:
        if rule.action == "pin":
            self.pinned.setdefault(story_id, len(self.pinned))
        elif rule.action == "refile":
            self.topics[story_id] = rule.topics
        else:
            sets = {"hold": self.held, "drop": self.dropped, "withdraw": self.withdrawn}
            sets[rule.action].add(story_id)


class _EditorsFile(Schema):
    """The editors' file as it is written. Its context is the names of the topics."""

    pin: Texts = Field([], examples=_EXAMPLES)
    hold: Texts = Field([], examples=_EXAMPLES)
    drop: Texts = Field([], examples=_EXAMPLES)
    withdraw: Texts = Field([], examples=_EXAMPLES)
    release: Texts = Field([], examples=_EXAMPLES)
    refile: dict[str, Texts] = Field({})

    @model_validator(mode="after")
    def _check_refile(self, info: ValidationInfo) -> Self:
        known = info.context or ()
        for name, topics in self.refile.items():
            if name in _LIST_KEYS:  # in TOML, every key after [refile] belongs to that table
                raise InvalidKey(name, "it must stand above [refile]")
            for topic in topics:
                if topic not in known:
                    why = f"there is no topic {topic}; {suggestion(topic, known)}"
                    raise InvalidKey(f"refile.{name}", why)
        return self


def read_rules(path: Path, topics: Collection[str]) -> tuple[list[EditorRule], str]:
    """Reads the editors' file, and returns its rules and its text.

    Any mistake raises `BadInput` and so stops the run, since a held story would otherwise go out.
    """
    try:
        text = read_text(path)
        if not text:  # as after a full disk, or in the middle of a save
            raise ValueError("it is empty; to hold no story, write hold = []")
        written = validated(_EditorsFile, parse_toml(text), topics)
    except OSError as error:
        raise BadInput(f"cannot read the editors' file {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    rules: list[EditorRule] = []
    for action in _LIST_KEYS:
        rules += (EditorRule(action, name) for name in dict.fromkeys(getattr(written, action)))
    for name, chosen in written.refile.items():
        rules.append(EditorRule("refile", name.strip(), tuple(dict.fromkeys(chosen))))
    return rules, text


def check_not_cut_off(path: Path, rules: list[EditorRule], text: str, state: FeedState) -> None:
    """Raises `BadInput` if the file is only the start of what it was, and so lets a story go.

    TOML that is cut off at the end of a line is still valid, so only the last run can tell.
    """
    # A state from an earlier release has the names, but not what was ordered for them.
    earlier_text, earlier_names = state.fact("editors_file") or ("", state.fact("orders") or ())
    names = [rule.name for rule in rules if rule.action in ("hold", "drop")]
    lost = set(earlier_names) - {*names, *(x.name for x in rules if x.action == "withdraw")}
    if lost and earlier_text.startswith(text.strip()):
        raise BadInput(
            f'{path}: it is blank or cut off, and no longer keeps "{printable(min(lost))}" back;'
            " if that is meant, write hold = [] or drop = [] in place of the entry"
        )
    with state.transaction():
        state.note(editors_file=[text.strip(), names])


def apply_rules(
    rules: list[EditorRule], stories: Mapping[str, list[StoryCopy]], state: FeedState
) -> EditorDecisions:
    """Finds the stories that the rules name, and records the matches in the state.

    A rule that has never matched is reported as a problem, since a typo lets a story go out.
    """
    decisions = EditorDecisions()
    rules = [rule for rule in rules if rule.action != "release"]  # the readers apply those
    # A withdrawal outlasts its entry, or tidying the file would send the story again.
    withdrawn = _present_ids(state.fact("withdrawn") or (), state)
    matches = _match_names([rule.name for rule in rules], stories, state)
    named: dict[str, list[str]] = {}
    for rule in rules:
        story_ids = matches[rule.name]
        if rule.action == "withdraw":
            story_ids = named[rule.name] = _named_once(rule.name, story_ids, state, decisions)
        for story_id in story_ids:
            decisions.add(rule, story_id)
        if story_ids:
            decisions.notes += _describe_match(rule, story_ids, state)
        else:
            what = f'{rule.action}: no story has the id, link, file or headline "{rule.name}"'
            decisions.problems.append(Problem("the editors' file", printable(what)))
    decisions.withdrawn.update(x for x in withdrawn if state.rows("story", x))
    with state.transaction():
        state.note(orders=matches, withdrawals=named, withdrawn=sorted(decisions.withdrawn))
    return decisions


def _named_once(
    name: str, fitting: list[str], state: FeedState, decisions: EditorDecisions
) -> list[str]:
    """Returns the stories that an entry of `withdraw` means: those that it fitted first.

    A withdrawal cannot be undone, so it must not reach next week's story with the same headline.
    """
    first = _present_ids((state.fact("withdrawals") or {}).get(name, ()), state)
    if first and set(fitting) - set(first):
        decisions.notes.append(f'a later story also fits "{name}", and is not withdrawn')
    return first or fitting


def _present_ids(story_ids: Iterable[str], state: FeedState) -> list[str]:
    """Replaces the id of each story that has been merged into another since."""
    return list(dict.fromkeys(map(state.present_id, story_ids)))


def _match_names(
    names: list[str], stories: Mapping[str, list[StoryCopy]], state: FeedState
) -> dict[str, list[str]]:
    """Returns the ids of the stories that each name means.

    A name keeps the stories that it has matched in earlier runs, even if their headlines change.
    """
    if not names:
        return {}
    ids_by_name = defaultdict[str, list[str]](list)
    for copy in chain(*stories.values()):
        its_names = (copy.uri, copy.guid, copy.series, copy.link, copy.origin, copy.headline)
        for name in filter(None, its_names):
            ids_by_name[_normalize(name)].append(copy.id)
    earlier_matches: dict[str, list[str]] = state.fact("orders") or {}
    matches = {}
    for name in names:
        ids = [*earlier_matches.get(name, ()), *ids_by_name.get(_normalize(name), ())]
        as_id = _STORY_ID.fullmatch(name)
        if as_id and state.rows("story", state.present_id(as_id[1].lower())):
            ids.append(as_id[1].lower())
        matches[name] = _present_ids(ids, state)
    # That search is slow, and a name from an earlier run has seen each story that has left since.
    unmatched = [name for name, ids in matches.items() if not ids and name not in earlier_matches]
    return matches | _match_removed_stories(unmatched, state)


def _match_removed_stories(names: list[str], state: FeedState) -> dict[str, list[str]]:
    """Matches names against the stories that are no longer in any source.

    Each name gets only the last to leave, as a headline such as "Weather" may fit a year of them.
    """
    if not names:
        return {}
    wanted = set(map(_normalize, names))
    latest: dict[str, str] = {}
    for story_id, *its_names in state.names_of_removed_copies():
        for name in wanted.intersection(map(_normalize, its_names)):
            latest.setdefault(name, story_id)
        if len(latest) == len(wanted):
            break
    return {name: [latest[_normalize(name)]] for name in names if _normalize(name) in latest}


def _describe_match(rule: EditorRule, story_ids: list[str], state: FeedState) -> Iterator[str]:
    """Yields a note on what a rule has matched, and on whether it is too late for some feeds."""
    rows = state.rows("story", story_ids[-1])
    if not rows:  # it was forgotten long ago
        return
    latest = max(rows, key=lambda row: row.seen)
    headline = state.stored_story(latest).headline or rule.name
    more = f" and {counted(len(story_ids) - 1, 'other')}" if len(story_ids) > 1 else ""
    feeds = state.count_feeds_with(story_ids) if rule.action in ("hold", "drop") else 0
    too_late = f", but it has gone to {counted(feeds, 'feed')} already" if feeds else ""
    yield f'the editors {rule.action} "{headline}"{more}{too_late}'


def _normalize(name: str) -> str:
    """Removes what differs with how a name is typed: case, spaces, quotes, tracking parameters."""
    url = web_url(name) if name.lower().startswith(("http://", "https://")) else None
    if url:
        return page_key(url) + name.partition("#")[2]
    plain = unicodedata.normalize("NFKC", name.translate(_TO_PLAIN_PUNCTUATION))
    return " ".join(plain.casefold().split()).removeprefix("./")
