"""The source of a generated site: its folders, its files, and the URLs that they will have.

Paths are absolute. A URL begins with a slash, is decoded, and starts from the site's base URL.
"""

import glob
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import translate
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from webstudy.runs.user_files import decode_text
from webstudy.studies.links.checking.tree import EntryKind, FileTree
from webstudy.studies.links.linting.generators.configuration import SettingLayers, parse_settings
from webstudy.studies.links.linting.generators.rules import (
    TEST_DATA,
    FolderRule,
    Generator,
    UrlSource,
)
from webstudy.studies.links.linting.loose_files import is_markdown
from webstudy.studies.links.linting.markdown import parse_markdown

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$", re.S | re.M)
_CAPTURE = re.compile(r"<(\w+)>")
_TOKEN = re.compile(r":([a-z_]+)(?:\[[^\]]*\])?")
_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>\d\d?)-(?P<day>\d\d?)")
_REPOSITORY_FILE = re.compile(r"(?i:readme)\.\w+|[A-Z_-]+\.\w+")
_MAIN_CONFIGURATIONS = ("config", "hugo")
_KEYS_OF_A_PAGE = ("title", "slug", "sidebar_label", "sidebar_position")
_NEVER_CONTENT = "node_modules"


class SourceFolder(NamedTuple):
    """A folder of the source, as a `FolderRule` and the configuration make it."""

    path: str
    url: str
    """Its URL without the language, and without a slash at the end."""
    language: str
    rule: FolderRule
    scope: SettingLayers


class GeneratedSite:
    """The constructor raises `OSError` or `ValueError` if the configuration cannot be read."""

    def __init__(self, rules: Generator, root: str, configuration: str, tree: FileTree) -> None:
        self.rules = rules
        self.root = root
        self.tree = tree
        path = f"{root}/{configuration}"
        self.configuration = read_source(path)
        settings = _read_settings(path)
        more = (path for pattern in rules.more_configuration for path in self.glob(pattern))
        self.scope = SettingLayers(settings, *map(_read_named_settings, more), {"site": settings})
        base_url = self.scope.fill(rules.base_url)
        self.base = f"/{urlsplit(base_url or '').path.strip('/')}".rstrip("/")
        self.contents = joined(root, self.scope.fill(rules.contents) or "")
        self.has_whole_host = bool(base_url) and not self.base
        self.default_language = self.scope.fill(rules.defaults.get("language", "")) or ""
        self.languages = {
            each.fill("{locale|key}") for each in self.scope.each(rules.language_keys)
        }
        folders: dict[str, SourceFolder] = {}
        for rule in rules.folders:
            for scope in (*self.scope.each(rule.each), self.scope):
                for folder in self._folders(rule, scope):
                    folders.setdefault(folder.path, folder)
        self.folders = sorted(folders.values(), key=lambda folder: -len(folder.path))
        self._excluded = _globs([*rules.excluded, *self.scope.texts(rules.exclude_keys)])
        self._included = _globs(self.scope.texts(rules.include_keys))
        self._files: dict[str, SourceFile | None] = {}
        self._ignored_in = cache(_read_gitignore)

    def glob(self, pattern: str) -> list[str]:
        """Returns the paths that match a glob from the site's folder."""
        found = glob.glob(pattern, root_dir=self.root, recursive=True)  # noqa: PTH207
        return sorted(joined(self.root, path) for path in found)

    def is_file(self, path: str) -> bool:
        return self.tree.kind(path) is EntryKind.FILE

    def folder_of(self, path: str) -> SourceFolder | None:
        return next((each for each in self.folders if path.startswith(f"{each.path}/")), None)

    def file(self, path: str) -> "SourceFile | None":
        """Returns the file at a path, unless there is none or the build leaves it out."""
        if path not in self._files:
            folder = self.folder_of(path)
            is_used = folder and self.is_file(path) and not self._is_excluded(path, folder)
            self._files[path] = SourceFile(self, folder, path) if folder and is_used else None
        return self._files[path]

    def template(self, path: str) -> "SourceFile":
        """Takes a file outside the site's folders as one of its templates."""
        return self._outside(path, FolderRule("", holds="templates"))

    def stray(self, path: str) -> "SourceFile":
        return self._outside(path, FolderRule("", holds="strays"))

    def stray_page(self, path: str) -> "SourceFile | None":
        """Returns Markdown that is a page or a test's sample of one, but in no known folder."""
        if not is_markdown(path) or not path.startswith(f"{self.root}/") or "/.github/" in path:
            return None
        file = self.stray(path)
        is_a_sample = TEST_DATA.search(path.removeprefix(self.root))
        is_a_page = is_a_sample or SettingLayers(file.front_matter).texts(_KEYS_OF_A_PAGE)
        return file if is_a_page else None

    def _outside(self, path: str, rule: FolderRule) -> "SourceFile":
        return SourceFile(
            self, SourceFolder(posixpath.dirname(path), "", "", rule, self.scope), path
        )

    def language_prefix(self, language: str) -> str:
        return "" if language in ("", self.default_language) else f"/{language}"

    @cached_property
    def pages(self) -> list["SourceFile"]:
        paths = (
            f"/{name}"
            for folder in self.folders
            if folder.rule.holds == "pages"
            for name in self.tree.walk(folder.path[1:], self._is_skipped)
        )
        files = map(self.file, dict.fromkeys(filter(self.is_page_type, paths)))
        return [file for file in files if file and file.is_page and file.is_published]

    def is_page_type(self, path: str) -> bool:
        return is_markdown(path) or path.endswith(tuple(self.rules.page_extensions))

    @cached_property
    def pages_by_url(self) -> dict[str, list["SourceFile"]]:
        """The pages by the `url_key` of their URLs."""
        pages = defaultdict(list)
        for page in self.pages:
            pages[url_key(page.url)].append(page)
        return dict(pages)

    @cached_property
    def pages_by_name(self) -> dict[str, list["SourceFile"]]:
        """The pages of all languages by their `logical_path`, and by their bare names."""
        pages = defaultdict(list)
        for page in self.pages:
            path = page.logical_path
            named = posixpath.dirname(path) if page.is_index else posixpath.splitext(path)[0]
            for name in {path, posixpath.basename(path), posixpath.basename(named)}:
                pages[name.lower()].append(page)
        return dict(pages)

    @cached_property
    def redirects(self) -> set[str]:
        """The `url_key` of each URL that is known to lead on to another."""
        sources = (each for each in self.rules.other_urls if each.is_certain)
        urls = [url for each in sources for url in self._urls(each)]
        for page in self.pages if self.rules.alias_keys else ():
            for alias in SettingLayers(page.front_matter).texts(self.rules.alias_keys):
                prefix = self.language_prefix(page.language)
                urls += (alias, f"{prefix}/{alias}", joined(url_key(page.url), f"../{alias}"))
        return set(map(url_key, urls))

    @cached_property
    def redirect_globs(self) -> re.Pattern[str]:
        return _url_globs(url for url in self.redirects if "*" in url)

    @cached_property
    def possible_urls(self) -> re.Pattern[str]:
        """Matches the `url_key` of each URL that a build may make without a file."""
        sources = (each for each in self.rules.other_urls if not each.is_certain)
        urls = [url for each in sources for url in self._urls(each)]
        return _url_globs([*urls, *(page.url for page in self.pages if "*" in page.url)])

    @cached_property
    def has_page_plugin(self) -> bool:
        return any(any(self._urls(sign)) for sign in self.rules.page_plugins)

    @cached_property
    def mounted_files(self) -> set[str]:
        """The single files that the configuration puts into the site, in lower case."""
        paths = (f"/{x.partition('/')[2].lower()}" for x in self.scope.texts(self.rules.mount_keys))
        return {path for path in paths if posixpath.splitext(path)[1]}

    @cached_property
    def folders_of_pages(self) -> set[str]:
        """The URLs that have a page directly below them."""
        return set(map(posixpath.dirname, self.pages_by_url))

    @cached_property
    def listed(self) -> set[str] | None:
        """The pages in the table of contents, or None if pages need not be in one."""
        contents = self.contents
        if not self.is_file(contents):
            return None
        links = parse_markdown(read_source(contents)).links
        return {joined(posixpath.dirname(contents), unquote(link.written)) for link in links}

    def is_ignored_by_git(self, path: str) -> bool:
        """True if a .gitignore names what is absent of a path, as it does what a script makes."""
        absent = Path(path)
        while not self.tree.kind(absent.parent.as_posix()):
            absent = absent.parent
        for folder in absent.parents:
            ignored = self._ignored_in(folder, absent.suffix == "")
            if ignored.match(absent.relative_to(folder).as_posix()):
                return not self.tree.kind(absent.as_posix())
            if (folder / ".git").exists():
                break
        return False

    def _folders(self, rule: FolderRule, scope: SettingLayers) -> Iterator[SourceFolder]:
        template = scope.fill(rule.path)
        if template is None or not scope.meets(rule.when):
            return
        shape = _CAPTURE.sub(r"(?P<\1>[^/]+)", re.escape(joined(self.root, template)))
        for path in self.glob(_CAPTURE.sub("*", glob.escape(template)) or "."):
            match = re.fullmatch(shape, path)
            if not match or self.tree.kind(path) is not EntryKind.DIRECTORY:
                continue
            inner = scope.within({"version": "current", **match.groupdict()})
            is_latest = inner.text("version") == self._latest_version(inner)
            inner = inner.within({"latest": ""} if is_latest else {})
            url = joined("/", inner.fill(rule.url) or "").rstrip("/")
            under = f"/{rule.under}".rstrip("/")
            if f"{url}/".startswith(f"{under}/"):
                language = inner.fill(rule.language) or ""
                real_path = Path(path).resolve().as_posix()
                yield SourceFolder(real_path, url.removeprefix(under), language, rule, inner)

    def _latest_version(self, scope: SettingLayers) -> str | None:
        """A version that has no folder is copied from the current one before the build."""
        version = scope.fill(self.rules.defaults.get("version", ""))
        if version and not self.glob(self.rules.version_folders + glob.escape(version)):
            return "current"
        return version

    def _is_excluded(self, path: str, folder: SourceFolder) -> bool:
        name = path.removeprefix(f"{folder.path}/")
        is_excluded = self._excluded.match(name) and not self._included.match(name)
        return folder.rule.holds == "pages" and bool(is_excluded)

    def _is_skipped(self, directory: Path) -> bool:
        path = directory.as_posix()
        folder = self.folder_of(path)
        return directory.name == _NEVER_CONTENT or not folder or self._is_excluded(path, folder)

    def _urls(self, source: UrlSource) -> Iterator[str]:
        scopes = list(self.scope.each(source.each)) if source.each else [self.scope]
        if source.files:
            globs = (scope.fill(pattern) or "" for scope in scopes for pattern in source.files)
            texts = (read_source(path) for pattern in globs for path in self.glob(pattern))
            values = (value for text in texts for value in re.findall(source.pattern, text))
            scopes = [self.scope.within({"value": value}) for value in values]
        for url in filter(None, (scope.fill(source.url) for scope in scopes)):
            yield from (url, url.removeprefix(self.base))
            if is_markdown(url):  # a redirect may be given as the page that was there
                yield SourceFile(self, self.folders[-1], f"{self.folders[-1].path}/{url}").url


class SourceFile:
    """A file in one of a site's folders: a page, a file that is copied, or a template."""

    def __init__(self, site: GeneratedSite, folder: SourceFolder, path: str) -> None:
        self.site = site
        self.folder = folder
        self.path = path
        self.name = path.removeprefix(f"{folder.path}/")
        self.is_page = folder.rule.holds == "pages" and site.is_page_type(path)
        partials = site.rules.partials
        is_partial = self.is_page and bool(partials and re.search(partials, self.name))
        self.is_template = folder.rule.holds == "templates" or is_partial
        self.is_stray = folder.rule.holds == "strays"
        self.language = folder.language
        stem, extension = posixpath.splitext(self.name)
        plain_stem, _, suffix = stem.rpartition(".")
        if self.is_page and suffix in site.languages:
            self.language = suffix
            stem = plain_stem
        self._stem = stem
        self.logical_path = f"{folder.url}/{stem}{extension}"
        """A path that a page shares with its translations."""

    @property
    def is_published(self) -> bool:
        listed = self.site.listed
        is_unlisted = self.is_page and listed is not None and self.path not in listed
        return not (self.is_template or is_unlisted)

    @property
    def is_content(self) -> bool:
        """False for Markdown that is written to be read on GitHub."""
        if not is_markdown(self.path):
            return True
        if self.is_page and _REPOSITORY_FILE.fullmatch(self.name) and self.may_be_for_github:
            return self.is_index
        return self.folder.rule.holds in ("pages", "templates")

    @property
    def may_be_for_github(self) -> bool:
        return self.site.rules.front_matter_is_expected and self.front_matter is None

    @cached_property
    def front_matter(self) -> Any:
        """It is None if the file has none, and empty if that cannot be read."""
        match = _FRONT_MATTER.match(read_source(self.path))
        if not match:
            return None
        try:
            return parse_settings(match[2], ".toml" if match[1] == "+++" else ".yml") or {}
        except ValueError:
            return {}

    @cached_property
    def is_index(self) -> bool:
        """True if this is its folder's own page, and no other file has a better claim."""
        directory, name = posixpath.split(self._stem)
        scope = SettingLayers({"parent": posixpath.basename(directory)})
        for index in (scope.fill(template) or "" for template in self.site.rules.index_names):
            if name.lower() == index.lower():
                return True
            other = posixpath.join(self.folder.path, directory, index)
            if self.site.is_file(f"{other}.md") or self.site.is_file(f"{other}.html"):
                break
        return False

    @cached_property
    def url(self) -> str:
        """Its URL, with `*` for a part that only a build can know."""
        site = self.site
        prefix = site.language_prefix(self.language)
        if not self.is_page:
            return f"{prefix}{self.folder.url}/{self.name}"
        scope = self._scope()
        url = _TOKEN.sub(lambda match: self._token(match[1], scope), self._permalink(scope))
        url = changed(f"{prefix}/{url}", site.rules.url_changes)
        if site.rules.lower_case is not None and scope.meets(site.rules.lower_case):
            url = url.lower()
        return joined("/", url).rstrip("/") + ("/" if url.endswith("/") else "")

    def _scope(self) -> SettingLayers:
        rules = self.site.rules
        directory, name = posixpath.split(changed(self._stem, rules.path_changes))
        outer, parent = posixpath.split(directory)
        fields: dict[str, Any] = {
            "type": self.folder.rule.type,
            "root": self.folder.url,
            "file": posixpath.basename(self._stem),
            "extension": posixpath.splitext(self.name)[1],
            "collection": self.folder.url[1:] or None,
            "dir": directory,
            "name": name,
            "is_index": self.is_index,
            "section": directory.partition("/")[0],
            # An index page goes by the name of its folder.
            "page_dir": outer if self.is_index else directory,
            "page_name": parent if self.is_index else name,
        }
        # Reading front matter is slow, and some generators make no use of it.
        if rules.tokens or any("page." in rule.url for rule in rules.urls):
            fields["page"] = self.front_matter
            fields["has_front_matter"] = self.front_matter is not None
            categories = SettingLayers(self.front_matter).texts(["categories", "category"])
            fields["categories"] = "/".join(" ".join(categories).lower().split()) or None
        scope = self.folder.scope.within(fields)
        date = _DATE.search(f"{scope.text('page.date')} {self.name.replace('/', '-')}")
        parts = date.groupdict() if date else {}
        return scope.within({key: value.zfill(2) for key, value in parts.items()})

    def _permalink(self, scope: SettingLayers) -> str:
        for rule in self.site.rules.urls:
            for each in reversed(list(scope.each(rule.each))) if rule.each else [scope]:
                under = joined(self.site.root, each.fill(rule.under) or "")
                is_under = not rule.under or f"{self.path}/".startswith(f"{under}/")
                url = each.fill(rule.url) if is_under and each.meets(rule.when) else None
                if url:
                    return url
        return self.logical_path

    def _token(self, name: str, scope: SettingLayers) -> str:
        value = scope.fill(self.site.rules.tokens.get(name, "*"))
        return "*" if value is None else value


def joined(folder: str, path: str) -> str:
    """Returns the normal form of a path from a folder, even if the path begins with a slash."""
    return "/" + posixpath.normpath(f"{folder}/{path}").lstrip("/")


def changed(text: str, changes: Iterable[Sequence[str]]) -> str:
    for pattern, replacement in changes:
        text = re.sub(pattern, replacement, text)
    return text


def url_key(url: str) -> str:
    """Returns what the URLs of one page share: `/a`, `/a/` and `/a/index.html` are the same."""
    return joined("/", url).removesuffix("/index.html") or "/"


def read_source(path: str) -> str:
    """Returns a file's text, or none if it cannot be read: that is reported where it is checked."""
    try:
        return decode_text(Path(path).read_bytes())
    except (OSError, ValueError):
        return ""


def _read_settings(path: str) -> Any:
    return parse_settings(decode_text(Path(path).read_bytes()), Path(path).suffix)


def _read_named_settings(path: str) -> Any:
    """Returns the settings of a file under the keys that its name has, unless it repeats them."""
    settings = _read_settings(path)
    keys = [key for key in Path(path).stem.split(".") if key not in _MAIN_CONFIGURATIONS]
    if isinstance(settings, dict) and list(settings) == keys[:1]:
        return settings
    for key in reversed(keys):
        settings = {key: settings}
    return settings


def _read_gitignore(folder: Path, is_for_folders: bool) -> re.Pattern[str]:
    lines = read_source(f"{folder}/.gitignore").splitlines()
    # A type of file, such as *.html, says nothing about one page.
    names = (line for line in lines if not line.startswith(("*.", "!", "#")) and line.strip("*/"))
    return _globs((x for x in names if is_for_folders or not x.endswith("/")), ("",))


def _globs(patterns: Iterable[str], endings: Sequence[str] = ("", "/*")) -> re.Pattern[str]:
    """Matches a path that a glob names, and by default all that lies under it."""
    lines = (line.strip() for pattern in patterns for line in pattern.splitlines())
    globs: list[str] = []
    for line in filter(None, lines):
        name = line.removeprefix("./").removeprefix("**/").strip("/")
        starts = [name] if "/" in line.rstrip("/") else [name, f"*/{name}"]
        globs += (start + end for start in starts for end in endings)
    return any_glob(globs)


def _url_globs(urls: Iterable[str]) -> re.Pattern[str]:
    # A rule for every URL is a page for errors, or for an app, and says nothing of any one link.
    return any_glob(url_key(url) for url in urls if url.strip("/*"))


def any_glob(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, dict.fromkeys(globs))) or "(?!)")
