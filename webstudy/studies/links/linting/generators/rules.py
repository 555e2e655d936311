"""The rules of each site generator, as generators.toml gives them.

A *key* is a dotted path into a configuration, in which `*` is any part and `**` any depth, and
`$x` the value of `x`.

A *template* is text with fields such as `{docs_dir|=docs}`: keys, of which the first that has a
value counts, and a default after `=`. A template has no value if one of its fields has none.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

TEST_DATA = re.compile(r"/_*(?:fixtures|goldens?|snapshots|testdata)_*/")
"""Matches the path of a test's sample, whose links are meant for another place."""


class FolderRule(NamedTuple):
    """A folder of a site's source."""

    path: str
    """A template, from the site's folder. `<language>` or `<version>` matches any name."""
    url: str = ""
    """A template for the URL that the folder is served at."""
    holds: Literal["pages", "static", "assets", "templates", "strays"] = "pages"
    """Assets may be linked to as static files are, but their own links are a build's concern.

    Strays lie outside the folders that are understood, so their URLs are not known.
    """
    type: str = ""
    """The value of the field `type` for its pages."""
    language: str = "{language}"
    when: Mapping[str, str] = {}
    under: str = ""
    """The first part that `url` must have, which is then left out."""
    each: Sequence[str] = ()
    """Keys. The rule is tried with the settings under each of them, and then with none."""


class UrlRule(NamedTuple):
    """One way to make a page's URL. The first that applies and has a value counts."""

    url: str
    when: Mapping[str, str] = {}
    """Templates, each with a regular expression that must match its whole value."""
    each: Sequence[str] = ()
    under: str = ""
    """A template for a path that the page must lie under."""


class SlugRule(NamedTuple):
    """One way to make an anchor of a heading."""

    replace: Sequence[Sequence[str]] = ()
    """Regular expressions with their replacements. Without any, the rule is GitHub's."""
    repeat: str = "-"
    """What comes before the number of a repeated heading."""
    is_ascii: bool = False
    keeps_case: bool = False
    when: Mapping[str, str] = {}


class UrlSource(NamedTuple):
    """URLs that have no file of their own, as globs from the top of the site."""

    url: str = "{value}"
    each: Sequence[str] = ()
    files: Sequence[str] = ()
    pattern: str = ""
    """A regular expression, whose group is a `value` wherever it matches in the `files`."""
    is_certain: bool = False
    """True for a redirect, and false for what a build may or may not make."""


class Generator(NamedTuple):
    """A site generator. Every list of pairs holds regular expressions and their replacements."""

    name: str
    configurations: Mapping[str, str]
    """The paths that its configuration may have, each with an expression that it must match."""
    folders: Sequence[FolderRule]
    urls: Sequence[UrlRule]
    slugs: Sequence[SlugRule]
    other_urls: Sequence[UrlSource] = ()
    more_configuration: Sequence[str] = ()
    """Globs for files whose names are keys: `languages.en.toml` holds `languages.en`."""
    base_url: str = ""
    adds_base_url: bool = False
    """True if a link that begins with a slash starts from the base URL, and not from the host."""

    page_extensions: Sequence[str] = ()
    """The types of file that become pages, besides Markdown."""
    index_names: Sequence[str] = ()
    """Templates for the names of a folder's own page, the preferred one first."""
    excluded: Sequence[str] = ()
    """Globs, as in .gitignore, for the files that are left out. `exclude_keys` give more."""
    exclude_keys: Sequence[str] = ()
    include_keys: Sequence[str] = ()
    partials: str = ""
    """Matches the path of a page that is only ever shown within others."""
    contents: str = ""
    """The file that must link to a page for it to be built."""
    front_matter_is_expected: bool = False
    """True if a file without front matter may be meant for GitHub."""
    path_changes: Sequence[Sequence[str]] = ()
    """What is changed in a page's path to make the fields `dir` and `name`."""
    tokens: Mapping[str, str] = {}
    """A template for each `:token` of a permalink."""
    url_changes: Sequence[Sequence[str]] = ()
    lower_case: Mapping[str, str] | None = None
    """The condition on which the URLs of pages are in lower case."""
    alias_keys: Sequence[str] = ()
    """Keys of the front matter that hold a page's other URLs."""
    defaults: Mapping[str, str] = {}
    """Templates for the `language` and the `version` that are left out of URLs."""
    version_folders: str = ""
    """A glob, which the name of a version completes. If there is none, it is the `current` one."""
    language_keys: Sequence[str] = ()
    translations_fall_back: bool = False
    has_bundles: bool = False
    """True if the files beside an index page are served below its URL."""
    mount_keys: Sequence[str] = ()
    """Keys that hold the place of a file from elsewhere, such as `content/about.md`."""
    page_plugins: Sequence[UrlSource] = ()
    """If one of these has a value, the build makes pages of its own."""

    file_links_in_html: bool = False
    """True if raw HTML may name a source file, as a Markdown link may."""
    rooted_file_links: str = "yes"
    """A template that has a value if `/page.md` names a file from the top of its folder."""
    misled_links: str = ""
    """Matches a link to a source file that the generator turns into a wrong URL."""
    file_endings: Sequence[str] = ()
    """What a link to a source file may leave out."""
    bundles_any_file: bool = False
    """True if any file that a page names is copied into the site, wherever it lies."""
    is_mdx: bool = False
    rewrites: Sequence[Sequence[str]] = ()
    """What turns its dialect into Markdown or MDX. The number of lines is kept."""
    hidden: str = ""
    tag: str = ""
    """Matches a tag of its template language."""
    link_changes: Sequence[Sequence[str]] = ()
    """What a link means: a `file:` or a `name:` of the source, or a URL of the `site:`."""
    setting: str = ""
    """Matches a tag that prints a setting, whose key is its group."""
    includes: Sequence[Sequence[str]] = ()
    include_folders: Sequence[str] = ()
    loop: str = ""
    ids: Sequence[str] = ()
    """Expressions whose group is an anchor."""
    possible_ids: Sequence[Sequence[str]] = ()
    """Expressions, each with a glob for the anchors that a build may make of what it matches."""


_TABLES = {
    "page_plugins": UrlSource,
    "folders": FolderRule,
    "urls": UrlRule,
    "slugs": SlugRule,
    "other_urls": UrlSource,
}


@cache
def generators() -> list[Generator]:
    """Reads the rules of all generators."""
    document = tomllib.loads(Path(__file__).with_name("generators.toml").read_text("utf-8"))
    for rules in document.values():
        for key, kind in _TABLES.items():
            rules[key] = [kind(**table) for table in rules.get(key, ())]
    return [Generator(name, **rules) for name, rules in document.items()]
