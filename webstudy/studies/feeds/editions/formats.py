"""A format is one template: built in, or the user's. docs/feed-formats.md says what it defines."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, TemplateError
from markupsafe import Markup

from webstudy.runs.writers import templates_of
from webstudy.studies.feeds.editions.direction import direction_of_story
from webstudy.studies.feeds.editions.files import File
from webstudy.studies.feeds.editions.filters import FILTERS, is_picture
from webstudy.studies.feeds.story import Copy, opening

_TEMPLATES = resources.files(__package__) / "templates"
_TEASER = 200


class Entry(NamedTuple):
    """A story as the pages of an edition see it."""

    story: Copy
    file: File
    teaser: str
    direction: str

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def markup(self) -> Markup:
        return Markup(self.file.data.decode())


class Format:
    """Writes stories and pages by one template. All feeds of a format share one instance.

    If the template lacks a macro for topic pages or the index, both pages are written as HTML.
    """

    def __init__(self, name: str, template: Any) -> None:
        self.name = name
        self._template = template
        self._suffix = getattr(template, "suffix", None)
        if not isinstance(self._suffix, str) or not re.fullmatch("[a-z0-9]+", self._suffix):
            raise ValueError(f'{name} must set a suffix, as in {{% set suffix = "xml" %}}')
        if not hasattr(template, "story"):
            raise ValueError(f"{name} must have a {{% macro story(story) %}}")
        has_pages = hasattr(template, "topic") and hasattr(template, "index")
        self._pages = self if has_pages else load_format("html", Path())
        self._entries: dict[Copy, Entry] = {}
        self.extras = [self._file(*each) for each in getattr(template, "extras", {}).items()]

    @property
    def marked_up(self) -> int:
        """How many stories have been marked up in this format so far."""
        return len({story.key for story in self._entries})

    def entry(self, story: Copy) -> Entry:
        """Marks the story up, or returns the entry that was made for an earlier feed.

        A story with copied pictures is not the same as that story with linked ones.
        """
        entry = self._entries.get(story)
        if entry is None:
            file = self._file(f"stories/{story.id}.{self._suffix}", self._template.story(story))
            file.headline = story.headline
            teaser = opening(story.text, _TEASER)
            entry = self._entries[story] = Entry(story, file, teaser, direction_of_story(story))
        return entry

    def story_page(self, edition: object, entry: Entry, topics: Sequence[object]) -> File:
        """Gives a story's file for one edition, which all share unless the format frames it."""
        if not hasattr(self._template, "framed_story"):
            return entry.file
        file = self._file(entry.path, self._template.framed_story(edition, entry, topics))
        file.headline = entry.story.headline
        return file

    def page_path(self, topic_slug: str = "") -> str:
        """Returns the path in the archive of a topic's page, or without a topic of the index."""
        stem = f"topics/{topic_slug}" if topic_slug else "index"
        return f"{stem}.{self._pages._suffix}"

    def topic_page(self, slug: str, edition: object, topic: object) -> File:
        return self._pages._file(self.page_path(slug), self._pages._template.topic(edition, topic))

    def index_page(self, edition: object) -> File:
        return self._pages._file(self.page_path(), self._pages._template.index(edition))

    def _file(self, path: str, text: str) -> File:
        encoding = "ascii" if getattr(self._template, "ascii", False) else "utf-8"
        return File(path, f"{text.strip()}\n".encode(encoding, "xmlcharrefreplace"))


def load_format(name: str, folder: Path) -> Format:
    """Loads a built-in format, or a template in `folder`. A bad one raises `ValueError`."""
    known = sorted(x.name.removesuffix(".j2") for x in _TEMPLATES.iterdir() if ".j2" in x.name)
    if name not in known and not name.endswith(".j2"):
        raise ValueError(f"it is {', '.join(known)} or a template's file NAME.j2, not {name}")
    try:
        if name in known:
            return Format(name, _environment().get_template(f"{name}.j2").module)
        source = (folder / name).read_text(encoding="utf-8-sig")
        return Format(name, _environment().from_string(source).module)
    except OSError as error:
        raise ValueError(f"cannot read {folder / name}: {error.strerror}") from None
    except TemplateError as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise ValueError(f"{name}{line}: {error}") from None


@cache
def _environment() -> Environment:
    templates = templates_of(__package__)
    templates.filters.update(FILTERS)
    templates.tests["picture"] = is_picture
    return templates
