"""The arguments of a link check or a mirror, read and checked."""

import fnmatch
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from webstudy.pages.patterns import RunawayPattern, TimedPattern
from webstudy.pages.urls import host_of, web_url, without_login
from webstudy.runs.arguments import RENDER_MODES, Argument, Arguments
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.formatting import printable

CRAWL_ARGUMENTS = {
    "url": Argument("https://example.org/docs/", "The page to start from."),
    "recursive": Argument("0", "Takes only that page, with what it needs to display."),
    "external": Argument("0", "Contacts no other host."),
    "include": Argument(
        "/docs/", "Takes only URLs that match one of these regular expressions.", "\n"
    ),
    "exclude": Argument(r"'/private/|\.pdf$'", "Leaves out URLs that match one of these.", "\n"),
    "header": Argument(
        "'Authorization: Bearer TOKEN'",
        "A header for the start page's host only. In one value, each header has a line.",
        "\n",
        is_secret=True,
    ),
    "cookie": Argument(
        "session=VALUE", "A cookie for the start page's host only.", "; ", is_secret=True
    ),
    "max_depth": Argument("100", "How many links to go from the start. The default is 100."),
    "max_pages": Argument("200000", "How many URLs of the site to take. The default is 200000."),
}
CHECK_ARGUMENTS = CRAWL_ARGUMENTS | {
    "root": Argument("public/", "A folder to check, instead of a URL."),
    "base_url": Argument("https://example.org/", "The address that the folder is served at."),
    "start": Argument("home.html", "The folder's start page, if that is not its index file."),
    "extensions": Argument("html", "Lets the folder serve about.html for /about.", ","),
    "accept": Argument("403,500-599", "Statuses that count as fine.", ","),
    "cache": Argument(".link-cache", "A folder that keeps other hosts' good answers."),
    "find": Argument("'audio/*'", "Lists the linked files of these media types in found.csv.", ","),
    "render": Argument(
        "auto", "Runs scripts in a browser too: never (the default), auto or always."
    ),
}
FOLDER_URL = "http://folder.invalid/"
"""Stands for a folder that has no `base_url`, so that links resolve as on a server."""
OTHER_HOSTS = "_hosts"
"""The directory of a mirror that holds the files from other hosts."""
# Why a URL is left out. These are stored, and are keys of `why_not_checked` in summary.json.
FILTERED = "left out by include or exclude"
EXTERNAL = "on other hosts"
IGNORED = "ignored by a rule"

_BETWEEN_PATTERNS = re.compile(r",(?![^{\[(]*[}\])])")  # a comma that is not within brackets
_MEDIA_TYPES = re.compile(r"[\w*.+-]+(?:/[\w*.+-]+)?(?:, ?[\w*.+/-]+)*")
_STATUS_RANGE = re.compile(r"(?P<first>\d{3})(?:(?:-|\.\.=?)(?P<last>\d{3}))?")


@dataclass(frozen=True)
class Plan:
    """What the user asked of a link check or a mirror: where to start, and how far to go."""

    arguments: dict[str, str]
    """The arguments as they were given, with the secrets hidden."""
    url: str
    """The start page, or the address of the root folder."""
    root: Path | None = None
    recursive: bool = True
    external: bool = True
    include: tuple[re.Pattern[str], ...] = ()
    exclude: tuple[re.Pattern[str], ...] = ()
    extensions: tuple[str, ...] = ()
    accepted: frozenset[int] = frozenset()
    """The statuses that count as fine."""
    login: dict[str, str] = field(default_factory=dict, repr=False)
    """The headers for the start page's host. Read them through `login_for`."""
    max_depth: int = 100
    max_pages: int = 200_000
    render: str = "never"
    path_in_project: str = ""
    """The path of the root folder within its project, if that is known."""

    def excludes(self, url: str) -> bool:
        """True if a URL matches `exclude`."""
        return self._matches(self.exclude, url)

    def admits(self, url: str) -> bool:
        """True if a URL passes `include` and `exclude`."""
        return not self.excludes(url) and (not self.include or self._matches(self.include, url))

    def why_left_out(self, url: str, *, is_ignored: bool) -> str:
        """Says why a link that leads out of a folder is not to be checked, or returns ""."""
        if is_ignored:
            return IGNORED
        if not self.admits(url):
            return FILTERED
        return "" if self.external else EXTERNAL

    def login_for(self, url: str) -> dict[str, str]:
        """Returns the login's headers for a URL on the start page's host, and none for others.

        A login that was given for https is never sent over http.
        """
        is_downgrade = self.url.startswith("https:") and url.startswith("http:")
        return self.login if host_of(url) == host_of(self.url) and not is_downgrade else {}

    def _matches(self, patterns: tuple[re.Pattern[str], ...], url: str) -> bool:
        """Looks for the patterns in a URL. For a file of the folder, it looks in its path too.

        A pattern that runs away ends the run, since a guess might fetch what the user has excluded.
        """
        if not patterns:
            return False
        texts = [] if url.startswith(FOLDER_URL) else [url]
        if self.root and url.startswith(self.url):
            written = url.removeprefix(self.url)
            decoded = unquote(written)
            paths = {written, decoded, f"{self.path_in_project}/{decoded}".lstrip("/")}
            texts += [*paths, *(f"/{path}" for path in paths)]
        try:
            return any(
                timed.search(text) for timed in map(TimedPattern, patterns) for text in texts
            )
        except RunawayPattern as error:
            where = url.removeprefix(FOLDER_URL)
            raise CannotContinue(printable(f"{error} on {where}: simplify it")) from None


def read_plan(arguments: Arguments) -> Plan:
    """Makes the plan from a spider's arguments, or raises `BadInput` for the first bad one."""
    arguments.exclude("url", "root", "base_url", "start", "extensions")
    arguments.exclude("root", "recursive", "header", "cookie", "max_depth", "max_pages")
    folder = arguments.get("root")
    root = Path(folder).expanduser().resolve() if folder else None
    if root is None and not arguments.get("url"):
        raise BadInput(
            f"give the page to start from, as in -a url={CRAWL_ARGUMENTS['url'].example}"
        )
    if root and not root.is_dir():
        raise arguments.bad("root", "there is no such folder")
    render = arguments.choice("render", *RENDER_MODES)
    if root and render != "never":
        raise BadInput("render= cannot be used with root=: serve the folder, and give its url=")
    key = "base_url" if root else "url"
    url = web_url(arguments.get(key, FOLDER_URL))
    if url is None:
        raise arguments.bad(key, "it must start with http:// or https://")
    url, authorization = without_login(url)
    login = _login(arguments, url, authorization)
    shown = dict(arguments.given)
    if key in shown:
        shown[key] = url
    if root:
        url = url.partition("?")[0].rstrip("/") + "/"
    if not _MEDIA_TYPES.fullmatch(arguments.get("find", "*")):
        raise arguments.bad("find", "it is not a media type")
    return Plan(
        arguments=shown,
        url=url,
        root=root,
        recursive=arguments.flag("recursive", True),
        external=arguments.flag("external", True),
        include=_patterns(arguments, "include"),
        exclude=_patterns(arguments, "exclude"),
        extensions=_extensions(arguments),
        accepted=_statuses(arguments),
        login=login,
        max_depth=arguments.count("max_depth", Plan.max_depth),
        max_pages=arguments.count("max_pages", Plan.max_pages),
        render=render,
    )


def _login(arguments: Arguments, url: str, authorization: bytes) -> dict[str, str]:
    """Collects the login's headers from the URL's password, `cookie` and `header`."""
    login = {"Authorization": authorization.decode()} if authorization else {}
    if cookie := arguments.get("cookie"):
        login["Cookie"] = cookie
    for line in arguments.get("header").splitlines():
        name, colon, value = line.partition(":")
        login[name.strip().title() if colon else ""] = value.strip()
    if not login:
        return login
    from webstudy.services import get  # it imports Scrapy, which a check of files does without

    try:
        get(url, headers=login)
    except ValueError:
        # The message leaves out the value, which is a secret.
        example = CRAWL_ARGUMENTS["header"].example
        raise BadInput(f"bad argument header or cookie: a good value is header={example}") from None
    return login


def _patterns(arguments: Arguments, key: str) -> tuple[re.Pattern[str], ...]:
    """Compiles a list of regular expressions. One that begins with * is a glob."""
    lines = arguments.get(key).splitlines()
    parts = [part.strip() for line in lines for part in _BETWEEN_PATTERNS.split(line)]
    written = [fnmatch.translate(part) if part.startswith("*") else part for part in parts if part]
    try:
        return tuple(map(re.compile, written))
    except re.error as error:
        raise arguments.bad(key, f"it is not a regular expression ({error})") from None


def _extensions(arguments: Arguments) -> tuple[str, ...]:
    words = arguments.get("extensions").replace(",", " ").split()
    extensions = [word.removeprefix(".") for word in words]
    if not all(map(str.isalnum, extensions)):
        raise arguments.bad("extensions", "it takes the endings of file names")
    return tuple(extensions)


def _statuses(arguments: Arguments) -> frozenset[int]:
    """Reads `accept`, in which a range is written as 500-599, 500..599, 500..=599 or 5xx."""
    statuses: set[int] = set()
    for part in arguments.get("accept").replace(",", " ").split():
        as_a_range = re.sub(r"^(\d)xx$", r"\g<1>00-\g<1>99", part)
        match = _STATUS_RANGE.fullmatch(as_a_range)
        if not match:
            raise arguments.bad("accept", "it takes status codes, and ranges of them")
        first = int(match["first"])
        last = int(match["last"] or first)
        statuses.update(range(first, last + 1))
    return frozenset(statuses)
