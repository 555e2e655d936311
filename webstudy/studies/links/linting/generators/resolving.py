"""Follows a link from a file of a generated site, as a link to a source file or as a URL."""

import posixpath
import re
from collections.abc import Iterator
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from webstudy.studies.links.checking.folder import INDEX_FILES
from webstudy.studies.links.checking.tree import EntryKind
from webstudy.studies.links.linting.generators.content import (
    PageAnchors,
    PageContent,
    anchors_of,
    has_readable_anchors,
    ids_in_templates,
    read_content,
)
from webstudy.studies.links.linting.generators.site import (
    GeneratedSite,
    SourceFile,
    changed,
    joined,
    read_source,
    url_key,
)
from webstudy.studies.links.linting.loose_files import is_markdown
from webstudy.studies.links.linting.markdown import MarkdownLink

_PARTS = re.compile(r"(?s)(?:@(?P<form>file|name|site):)?(?P<path>[^?#]*)[^#]*#?(?P<fragment>.*)")
_ELSEWHERE = re.compile(r"[a-zA-Z][a-zA-Z\d+.-]*:|//")
_ANY_TAG = re.compile(r"\{[{%]|[%}]\}|\$\{")
_FILE_TYPE = re.compile(r"\.(?!html$)[a-zA-Z]\w*$")
_ABOVE = "/~above~" * 16


class Outcome(StrEnum):
    FOUND = "found"
    MISSING = "missing"
    UNBUILT = "unbuilt"
    """The file is there, but the site will not have it at that address."""
    NEEDS_BUILD = "needs_build"
    ELSEWHERE = "elsewhere"


class LinkEnd(NamedTuple):
    """Where a link leads."""

    outcome: Outcome
    path: str
    """The file, or where it would be. For a link that leads elsewhere, its URL."""
    fragment: str = ""
    anchors: frozenset[str] | None = None
    """The anchors of the built page, if the link has a fragment and they can be known."""


class SiteResolver:
    """Reads the files of generated sites, each once, and follows their links."""

    def __init__(self) -> None:
        self._contents: dict[SourceFile, PageContent] = {}
        self._anchors: dict[SourceFile, PageAnchors] = {}
        self._template_ids: dict[GeneratedSite, set[str]] = {}

    def content(self, file: SourceFile, text: str | None = None) -> PageContent:
        if file not in self._contents:
            text = read_source(file.path) if text is None else text
            self._contents[file] = read_content(file.site.rules, file.path, text)
        return self._contents[file]

    def resolve(self, source: SourceFile, link: MarkdownLink) -> LinkEnd:
        written = _evaluated(source, link.written.strip())
        if _ANY_TAG.search(written):
            return LinkEnd(Outcome.NEEDS_BUILD, source.path)
        if _ELSEWHERE.match(written):
            return LinkEnd(Outcome.ELSEWHERE, written)
        parts = _PARTS.match(written)
        assert parts
        fragment = parts["fragment"]
        if not parts["path"] and parts["form"] != "site":
            return self._with_anchor([source], fragment)
        search = _Search(source, unquote(parts["path"]), parts["form"] or "", link)
        files = list(search.source_files()) or list(search.served_files())
        if not files:
            return LinkEnd(search.outcome_without_file(), search.likely_path)
        end = self._with_anchor(files, fragment)
        # Without the base URL, such a link works only where the site is served at the top.
        if search.lacks_base() and (end.anchors is None or unquote(fragment) in end.anchors):
            return LinkEnd(Outcome.NEEDS_BUILD, end.path)
        return end

    def _with_anchor(self, files: list[SourceFile], fragment: str) -> LinkEnd:
        """Chooses the first of the files that a link may mean which has its anchor."""
        first = files[0]
        if not fragment or not (has_readable_anchors(first.path) or first.is_page):
            return LinkEnd(Outcome.FOUND, first.path)
        name = unquote(fragment)
        readable = [file for file in files if has_readable_anchors(file.path)]
        for file in readable:
            if name in self._anchors_of(file).certain:
                return LinkEnd(Outcome.FOUND, file.path, fragment, self._anchors[file].certain)
        if readable != files or any(self._may_have(file, name) for file in files):
            return LinkEnd(Outcome.NEEDS_BUILD, first.path)
        return LinkEnd(Outcome.FOUND, first.path, fragment, self._anchors[first].certain)

    def _anchors_of(self, file: SourceFile) -> PageAnchors:
        if file not in self._anchors:
            self._anchors[file] = anchors_of(file, self.content(file))
        return self._anchors[file]

    def _may_have(self, file: SourceFile, anchor: str) -> bool:
        if file.site not in self._template_ids:
            self._template_ids[file.site] = ids_in_templates(file)
        if file.is_template or anchor in self._template_ids[file.site]:
            return True
        return any(fnmatchcase(anchor, each) for each in self._anchors[file].possible)


def _evaluated(source: SourceFile, written: str) -> str:
    """Replaces the tags of a link whose meaning is known."""
    site = source.site
    written = changed(written, site.rules.link_changes)
    if not site.rules.setting:
        return written
    return re.sub(site.rules.setting, lambda match: site.scope.text(match[1]) or match[0], written)


class _Search:
    """Looks for the target of one link. Its `form` is the one that a tag has given it, if any."""

    def __init__(self, source: SourceFile, path: str, form: str, link: MarkdownLink) -> None:
        self._source = source
        self._site = source.site
        self._rules = source.site.rules
        self._path = f"/{path}" if form == "site" else path
        self._form = form
        self._link = link
        self._is_rooted = self._path.startswith("/")
        start = source.folder.path if self._is_rooted else posixpath.dirname(source.path)
        self.likely_path = joined(start, self._path)
        self._names_a_file = form in ("file", "name")

    def source_files(self) -> Iterator[SourceFile]:
        """Yields the file that the link names by its path, if the generator allows that."""
        site = self._site
        rules = self._rules
        if self._source.is_stray and site.is_file(self.likely_path):
            yield site.file(self.likely_path) or site.stray(self.likely_path)
            return
        is_left_alone = self._link.is_html and not rules.file_links_in_html
        if self._is_rooted and not site.scope.fill(rules.rooted_file_links):
            is_left_alone = True
        if rules.misled_links and re.search(rules.misled_links, self._path):
            is_left_alone = self._source.path != site.contents
        if not self._names_a_file and (is_left_alone or self._form):
            return
        for path in self._paths_on_disk():
            file = site.file(path)
            if file and file.is_published:
                yield file
                return
            if rules.bundles_any_file and site.is_file(path) and not is_markdown(path):
                yield SourceFile(site, self._source.folder, path)
                return
        if site.languages or rules.file_endings or self._form == "name":
            yield from self._pages_by_name()
        if rules.file_endings and not self._names_a_file:
            yield from self.served_files()

    def _paths_on_disk(self) -> list[str]:
        """Returns the paths that the link may name: from its page, or from a folder around it."""
        source = self._source
        may_start_higher = self._form == "file" or self._rules.bundles_any_file
        if not may_start_higher or self._path.startswith("."):
            return [self.likely_path]
        around = (x.path for x in self._site.folders if source.path.startswith(f"{x.path}/"))
        return [self.likely_path, *(joined(x, self._path) for x in (*around, self._site.root))]

    def _pages_by_name(self) -> list[SourceFile]:
        """Finds a page in any folder of the source's language, or else in another language."""
        source = self._source
        names = []
        if not self._is_rooted:
            folder = posixpath.dirname(source.logical_path)
            names.append(joined(folder, self._path))
            if self._rules.has_bundles and source.logical_path.endswith("/index.md"):
                names.append(joined(posixpath.dirname(folder), self._path))  # a leaf bundle's
        if self._is_rooted or self._names_a_file:
            names.append(joined("/", self._path))
        if self._is_rooted and self._rules.bundles_any_file:
            names.insert(0, joined(source.folder.url, self._path))
        endings = ("", *self._rules.file_endings)
        names = [name.rstrip("/") + ending for name in names for ending in endings]
        if self._form == "name":
            names.append(self._path.strip("/"))
        for name in names:
            pages = self._site.pages_by_name.get(name.lower(), [])
            if pages and (self._names_a_file or is_markdown(name)):
                return [page for page in pages if page.language == source.language] or pages
        return []

    def served_files(self) -> Iterator[SourceFile]:
        """Yields the files that are served at the link's URL."""
        site = self._site
        for url in self._urls():
            key = url_key(url)
            keys = [key] if url.endswith("/") else [key, f"{key}.html"]
            yield from (page for each in keys for page in site.pages_by_url.get(each, ()))
            paths = (path for each in keys for path in self._paths_served_at(each))
            for path in filter(site.tree.kind, dict.fromkeys(paths)):
                files = (site.file(each) for each in (path, *(f"{path}/{x}" for x in INDEX_FILES)))
                yield from (x for x in files if x and x.is_published and not x.is_page)

    def _paths_served_at(self, url: str) -> Iterator[str]:
        site = self._site
        for folder in site.folders:
            for prefix in {folder.url, site.language_prefix(folder.language) + folder.url}:
                if f"{url}/".startswith(f"{prefix}/"):
                    yield joined(folder.path, url.removeprefix(prefix))
        parent = url
        while self._rules.has_bundles and parent != "/":
            parent = posixpath.dirname(parent)
            for page in site.pages_by_url.get(parent, ()):
                if page.is_index:
                    yield joined(posixpath.dirname(page.path), url.removeprefix(parent))

    def _urls(self) -> list[str]:
        """Returns the URLs that the link may mean: none if it leaves the site, or names a file."""
        site = self._site
        if self._names_a_file or (self._source.is_stray and not self._is_rooted):
            return []
        if self._is_rooted:
            has_base = self._form != "site" and self._has_base()
            url = joined("/", self._path.removeprefix(site.base) if has_base else self._path)
            urls = [site.language_prefix(self._source.language) + url, url]
            if self._rules.adds_base_url:
                urls.append(joined("/", self._path))
        else:
            top = _ABOVE + site.base if site.base else ""
            url = joined(top + posixpath.dirname(self._source.url), self._path)
            urls = [url.removeprefix(top) or "/"] if f"{url}/".startswith(f"{top}/") else []
        for url in list(urls):
            language, _, rest = url[1:].partition("/")
            is_shared = self._rules.translations_fall_back or language == site.default_language
            if language in site.languages and (is_shared or self._link.is_needed):
                urls.append(f"/{rest}")
        ending = "/" if self._path.endswith("/") else ""
        return [url + ending for url in dict.fromkeys(urls)]

    def _has_base(self) -> bool:
        return f"{self._path}/".startswith(f"{self._site.base}/")

    def lacks_base(self) -> bool:
        """True for a link to another part of the host than the site's."""
        is_as_written = self._is_rooted and not (self._form or self._rules.adds_base_url)
        return is_as_written and not self._has_base() and not is_markdown(self._path)

    def _leaves_the_site(self) -> bool:
        """True if the link may be meant for another site on the same host."""
        site = self._site
        if self.lacks_base():
            first = "/" + self._path.split("/")[1]
            return not any(f"{url}/".startswith(f"{first}/") for url in site.folders_of_pages)
        url = joined(_ABOVE + posixpath.dirname(self._source.url), self._path)
        climbs_out = not self._is_rooted and not f"{url}/".startswith(f"{_ABOVE}/")
        return climbs_out and not site.has_whole_host

    def outcome_without_file(self) -> Outcome:
        """Judges a link that leads to no file of the site."""
        site = self._site
        source = self._source
        keys = [url_key(url) for url in self._urls()]
        pages = (f"{key.removesuffix('.md')}.html" for key in keys)
        if not site.redirects.isdisjoint((*keys, *pages)):
            return Outcome.FOUND
        kind = site.tree.kind(self.likely_path)
        if kind and source.may_be_for_github:
            return Outcome.FOUND
        # A link to a source file or an image is not excused by what may lie at some URL.
        is_for_a_file = self._names_a_file or is_markdown(self._path) or self._link.is_needed
        is_processed = source.is_template or source.folder.rule.holds == "assets"
        if (
            (is_processed and not (is_for_a_file and is_markdown(source.path)))
            or (source.is_stray and self._depends_on_its_place())
            or (self._leaves_the_site() and (kind or not is_for_a_file))
            or (not is_for_a_file and self._is_a_possible_url(keys))
            or (self._rules.has_bundles and self._is_a_section(keys))
            or self._is_mounted(keys)
            or self._may_be_made(keys)
        ):
            return Outcome.NEEDS_BUILD
        return Outcome.UNBUILT if kind is EntryKind.FILE else Outcome.MISSING

    def _depends_on_its_place(self) -> bool:
        """False for an image, and for a relative path to a file, which mean the same anywhere."""
        is_a_url = self._is_rooted or not _FILE_TYPE.search(self._path)
        return is_a_url and not self._link.is_needed

    def _is_a_possible_url(self, urls: list[str]) -> bool:
        site = self._site
        parts = (url[1:].partition("/") for url in urls)
        untranslated = [f"/{rest}" for language, _, rest in parts if language in site.languages]
        if any(map(site.possible_urls.match, urls + untranslated)):
            return True
        return any(map(site.redirect_globs.match, urls)) and not self._is_among_files(urls)

    def _is_a_section(self, urls: list[str]) -> bool:
        """True for a top folder of pages, which is given a list of them if it has no index."""
        sections = (url for url in urls or [joined("/", self._path)] if url.count("/") == 1)
        paths = (path for url in sections for path in self._paths_served_at(url))
        return any(self._site.tree.kind(path) is EntryKind.DIRECTORY for path in paths)

    def _is_mounted(self, urls: list[str]) -> bool:
        folder = "/" if self._is_rooted else posixpath.dirname(self._source.logical_path)
        paths = (*urls, joined(folder, self._path))
        endings = ("", *self._rules.file_endings)
        return any(x.lower() + end in self._site.mounted_files for x in paths for end in endings)

    def _is_among_files(self, urls: list[str]) -> bool:
        """True if the source has other pages or files in the folder of one of these URLs."""
        parents = set(map(posixpath.dirname, urls))
        paths = (path for parent in parents for path in self._paths_served_at(parent))
        return bool(parents & self._site.folders_of_pages) or any(map(self._site.tree.kind, paths))

    def _may_be_made(self, urls: list[str]) -> bool:
        """True if a script or a plug-in may make the target."""
        site = self._site
        is_a_path = self._names_a_file or (is_markdown(self._path) and not self._is_rooted)
        paths = [] if is_a_path else [path for url in urls for path in self._paths_served_at(url)]
        if is_a_path or not self._is_rooted:
            paths.append(self.likely_path)
        if any(site.is_ignored_by_git(path + end) for path in paths for end in ("", ".md")):
            return True
        if not site.has_page_plugin or self._link.is_needed:
            return False
        # A plug-in fills folders of its own, or makes pages that the configuration names.
        name = re.escape(posixpath.basename(self.likely_path))
        if re.search(rf"[\s/'\"]{name}(?:\.md|/|(?<=\.md))['\"]?$", site.configuration, re.M):
            return True
        if is_a_path:
            return not site.tree.kind(posixpath.dirname(self.likely_path))
        return not self._is_among_files(urls)
