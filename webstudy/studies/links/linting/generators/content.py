"""Reads a file of a generated site for its links, and for the anchors that it will have."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webstudy.studies.links.linting.generators.rules import Generator, SlugRule
from webstudy.studies.links.linting.generators.site import (
    SourceFile,
    changed,
    joined,
    read_source,
)
from webstudy.studies.links.linting.loose_files import is_markdown, is_mdx
from webstudy.studies.links.linting.markdown import (
    Heading,
    MarkdownFile,
    MarkdownLink,
    github_slug,
    parse_markdown,
)

# While a file is parsed, a tag's number between two private characters stands for the tag.
_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")
_LONE_PLACEHOLDERS = re.compile("(?m)^[ \t]*(?:\ue000\\d+\ue001[ \t]*)+(?=$|#)")
_WILDCARD = "zzwildcardzz"  # any generator's slug keeps this
_CODE = re.compile(r"(?ms)^[ \t>]*(`{3,}(?=[^`\n]*$)|~{3,}).*?^[ \t>]*\1|`[^`\n]+`")
_ATTRIBUTES = re.compile(r" \{(?:[: ]*\.|[^{}=]*=)[^{}]*\}$")
_ARGUMENT = re.compile(r'"([^"\n]+)"')
_ID = re.compile(r"""\s(?:id|name)=["']([^"'{}<>]+)["']""")
_HTML = (".html", ".htm")


class PageAnchors(NamedTuple):
    """The anchors that a page is sure to have, and globs for those that it may have."""

    certain: frozenset[str]
    possible: frozenset[str]


class PageContent(NamedTuple):
    """A parsed file. Its links are as they were written, and the rest has placeholders."""

    text: str
    parsed: MarkdownFile
    tags: list[str]


def read_content(rules: Generator, path: str, text: str) -> PageContent:
    """Parses Markdown in a generator's dialect, or HTML, with the tags of its templates."""
    tags: list[str] = []

    def placeholder(match: re.Match[str]) -> str:
        tags.append(match[0])
        return f"\ue000{len(tags) - 1}\ue001{_line_breaks(match)}"

    def restored(written: str) -> str:
        return _PLACEHOLDER.sub(lambda match: "".join(tags[int(match[1]) :][:1]), written)

    if rules.hidden:
        text = re.sub(rules.hidden, _line_breaks, text)
    source = changed(text, rules.rewrites) if is_markdown(path) else text
    if rules.tag:
        source = _LONE_PLACEHOLDERS.sub("", re.sub(rules.tag, placeholder, source))
    if is_markdown(path):
        parsed = parse_markdown(source, is_mdx=rules.is_mdx or is_mdx(path))
    elif path.endswith(".css"):
        parsed = _parse_css(source)
    else:
        parsed = _parse_html(source)
    links = [x._replace(written=restored(x.written), text=restored(x.text)) for x in parsed.links]
    return PageContent(text, parsed._replace(links=links), tags)


def anchors_of(file: SourceFile, content: PageContent) -> PageAnchors:
    """Returns the anchors of a page, with those of the files that it includes."""
    rules = file.site.rules
    headings: list[Heading] = []
    certain: set[str] = set()
    possible: set[str] = set()
    contents = {file.path: content}
    paths = [file.path]
    for path in paths:  # which grows
        text, parsed, tags = contents[path]
        prose = _CODE.sub(_without_code, text) if is_markdown(path) else text
        headings += parsed.headings
        ids = {_PLACEHOLDER.sub("*", each) for each in parsed.ids}
        # A template makes its ids of its arguments, unless it loops over data.
        if path != file.path and not (rules.loop and re.search(rules.loop, text)):
            ids = {each for each in ids if re.search(r"[^\W_]", each)}
        certain.update(ids, *(re.findall(pattern, prose) for pattern in rules.ids))
        arguments = _ARGUMENT.findall(" ".join(tags))
        possible.update(x for x in (*arguments, *map(github_slug, arguments)) if "*" not in x)
        for glob in _expansions(rules.possible_ids, prose):
            slug = "*".join(map(github_slug, glob.split("*")))
            possible.update((glob, slug) if glob == "*" or slug.strip("*-") else ())
        for name in _expansions(rules.includes, prose):
            included = _find_included(file, path, name.replace("\\_", "_"))  # a formatter's escape
            if included is None and is_markdown(name):
                possible.add("*")
            elif included and included not in contents:
                contents[included] = read_content(rules, included, read_source(included))
                paths.append(included)
    certain.update(heading.explicit_id for heading in headings if heading.explicit_id)
    for rule in rules.slugs:
        if file.site.scope.meets(rule.when):
            certain.update(_heading_anchors(headings, rule))
    possible.update(anchor for anchor in certain if "*" in anchor)
    return PageAnchors(frozenset(x for x in certain if "*" not in x), frozenset(possible))


def ids_in_templates(file: SourceFile) -> set[str]:
    """Returns the ids that the templates of a file's site may put around it."""
    site = file.site
    folders = (folder.path[1:] for folder in site.folders if folder.rule.holds == "templates")
    names = (name for folder in folders for name in site.tree.walk(folder))
    return {
        x for name in names if name.endswith(_HTML) for x in _ID.findall(read_source(f"/{name}"))
    }


def has_readable_anchors(path: str) -> bool:
    return is_markdown(path) or path.endswith(_HTML)


def _without_code(match: re.Match[str]) -> str:
    """Drops a block of code. Of a span, which may be a term, it keeps only the words."""
    return "" if match[1] else re.sub(r"[^\w -]", "", match[0])


def _line_breaks(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _parse_css(text: str) -> MarkdownFile:
    from webstudy.studies.links.checking.css import urls_in  # slow to load

    links = [MarkdownLink(written, line, is_needed=True) for written, line in urls_in(text)]
    return MarkdownFile(links, [], frozenset(), None, False)


def _parse_html(text: str) -> MarkdownFile:
    # Loading the HTML parser takes longer than checking a small project that has no HTML.
    from webstudy.pages.parsing import parse_html
    from webstudy.studies.links.checking.extraction import anchors_in, written_links

    document = parse_html(text)
    links = [MarkdownLink(*link, is_html=True) for link in written_links(document)]
    return MarkdownFile(links, [], anchors_in(document), None, False)


def _expansions(pairs: Iterable[Iterable[str]], text: str) -> Iterator[str]:
    for pattern, template in pairs:
        yield from (match.expand(template) for match in re.finditer(pattern, text))


def _find_included(file: SourceFile, includer: str, name: str) -> str | None:
    site = file.site
    if not has_readable_anchors(name):
        return None
    templates = filter(None, map(site.scope.fill, site.rules.include_folders))
    folders = (posixpath.dirname(includer), file.folder.path)
    others = (joined(site.root, template) for template in templates)
    paths = (joined(folder, name) for folder in (*folders, *others))
    return next(filter(site.is_file, paths), None)


def _heading_anchors(headings: Iterable[Heading], rule: SlugRule) -> Iterator[str]:
    repeats: dict[str, int] = {}
    for heading in headings:
        if heading.explicit_id or heading.is_html:
            continue
        title = _ATTRIBUTES.sub("", heading.title)
        first = _slug(_PLACEHOLDER.sub(_WILDCARD, title).strip(), rule)
        slug = first
        while slug in repeats:
            repeats[first] += 1
            slug = f"{first}{rule.repeat}{repeats[first]}"
        repeats[slug] = 0
        yield re.sub(f"-*{_WILDCARD}-*", "*", slug)


def _slug(title: str, rule: SlugRule) -> str:
    if not rule.replace:
        return github_slug(title)
    if rule.is_ascii:
        title = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return changed(title if rule.keeps_case else title.lower(), rule.replace)
