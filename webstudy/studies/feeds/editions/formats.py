"""A format is one template: built in, or the user's. docs/delivery.md says what it defines."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, TemplateError
from markupsafe import Markup

from webstudy.runs.user_files import read_text
from webstudy.runs.writers import templates_of
from webstudy.studies.feeds.editions.files import EditionFile
from webstudy.studies.feeds.editions.filters import FILTERS, direction_of_story, is_picture
from webstudy.studies.feeds.story import StoryCopy, excerpt

_TEMPLATES = resources.files(__package__) / "templates"
_TEASER_LENGTH = 200


class RenderedStory(NamedTuple):
    """A story that is marked up in a format. Templates know it as an `entry`."""

    story: StoryCopy
    file: EditionFile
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
        self._entries: dict[StoryCopy, RenderedStory] = {}
        self.extras = [self._file(*each) for each in getattr(template, "extras", {}).items()]

    @property
    def marked_up(self) -> int:
        """How many stories have been marked up in this format so far."""
        return len({story.key for story in self._entries})

    def entry(self, story: StoryCopy) -> RenderedStory:
        """Marks the story up, or returns the entry that was made for an earlier feed.

        A story with copied pictures is not the same as that story with linked ones.
        """
        entry = self._entries.get(story)
        if entry is None:
            file = self._file(f"stories/{story.id}.{self._suffix}", self._template.story(story))
            file.headline = story.headline
            teaser = excerpt(story.text, _TEASER_LENGTH)
            entry = RenderedStory(story, file, teaser, direction_of_story(story))
            self._entries[story] = entry
        return entry

    def story_page(
        self, edition: object, entry: RenderedStory, topics: Sequence[object]
    ) -> EditionFile:
        """Returns a story's file for one edition. All share one, unless there is `framed_story`."""
        if not hasattr(self._template, "framed_story"):
            return entry.file
        file = self._file(entry.path, self._template.framed_story(edition, entry, topics))
        file.headline = entry.story.headline
        return file

    def page_path(self, topic_slug: str = "") -> str:
        """Returns the path in the archive of a topic's page, or without a topic of the index."""
        stem = f"topics/{topic_slug}" if topic_slug else "index"
        return f"{stem}.{self._pages._suffix}"

    def topic_page(self, slug: str, edition: object, topic: object) -> EditionFile:
        return self._pages._file(self.page_path(slug), self._pages._template.topic(edition, topic))

    def index_page(self, edition: object) -> EditionFile:
        return self._pages._file(self.page_path(), self._pages._template.index(edition))

    def _file(self, path: str, text: str) -> EditionFile:
        encoding = "ascii" if getattr(self._template, "ascii", False) else "utf-8"
        return EditionFile(path, f"{text.strip()}\n".encode(encoding, "xmlcharrefreplace"))


def load_format(name: str, folder: Path) -> Format:
    """Loads a built-in format, or a template in `folder`. A bad one raises `ValueError`."""
    known = sorted(x.name.removesuffix(".j2") for x in _TEMPLATES.iterdir() if ".j2" in x.name)
    if name not in known and not name.endswith(".j2"):
        raise ValueError(f"it is {', '.join(known)} or a template's file NAME.j2, not {name}")
    try:
        if name in known:
            return Format(name, _environment().get_template(f"{name}.j2").module)
        source = read_text(folder / name)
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
