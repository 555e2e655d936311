"""The part of the web that a check follows links in, and the limits that end a crawler trap."""

from collections import Counter
from urllib.parse import unquote

from webstudy.pages.urls import host_of
from webstudy.studies.links.plan import Plan

MAX_URL_LENGTH = 8000
MAX_REPEATS = 4
MAX_QUERIES = 10_000


class Area:
    """The host and the directory whose pages are read for more links."""

    def __init__(self, plan: Plan, landed: str) -> None:
        """`landed` is the URL at which the start page's redirects end."""
        self._plan = plan
        self._host = host_of(landed)
        asked = _path(plan.url)
        found = _path(landed)
        # /docs may turn out to be a directory; / may lead to /en/ and still mean the whole site.
        candidates = (f"{asked}/", _directory(asked), _directory(found))
        self._directory = next(each for each in candidates if found.startswith(each))
        self._queries: Counter[str] = Counter()
        self._pages = 0

    def has(self, url: str) -> bool:
        return host_of(url) == self._host and f"{_path(url)}/".startswith(self._directory)

    def is_own_host(self, url: str) -> bool:
        """Says whether a URL is on the start page's host, before or after its redirects."""
        return host_of(url) in (self._host, host_of(self._plan.url))

    def limit_hit(self, url: str, depth: int) -> str:
        """Counts a new URL of the area, and says which limit it is past, if any."""
        plan = self._plan
        path = _path(url)
        if depth > plan.max_depth:
            return f"over {plan.max_depth:,} links from the start (max_depth)"
        if len(url) > MAX_URL_LENGTH:
            return f"over {MAX_URL_LENGTH:,} characters long"
        if (
            path.count("/") > MAX_REPEATS
            and Counter(path.split("/")[1:]).most_common(1)[0][1] > MAX_REPEATS
        ):
            return f"a part of its path occurs over {MAX_REPEATS} times"
        if "?" in url:
            self._queries[path] += 1
            if self._queries[path] > MAX_QUERIES:
                return f"over {MAX_QUERIES:,} queries of one path"
        self._pages += 1
        return f"over {plan.max_pages:,} URLs (max_pages)" if self._pages >= plan.max_pages else ""


def _path(url: str) -> str:
    return "/" + unquote(url.partition("?")[0].split("/", 3)[3])


def _directory(path: str) -> str:
    return path.rpartition("/")[0] + "/"
