"""Decides for each URL between the site's answer and the one that an earlier run has stored."""

import time

from scrapy import Request
from scrapy.http import Response

from webstudy.items import Resource
from webstudy.pages.headers import content_type_of, header
from webstudy.services.scope import ANSWERED_PRIVATELY
from webstudy.studies.links.checking.visiting import Visit
from webstudy.studies.links.mirror import doubts
from webstudy.studies.links.mirror.store import MirrorStore, Original
from webstudy.studies.links.plan import Plan

RESUME_SECONDS = 24 * 60 * 60

# No other header is stored, so no cookie is.
_STORED_HEADERS = ("Content-Base", "Refresh", "Referrer-Policy", "ETag", "Last-Modified", "Vary")
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def may_pass(resource: Resource) -> bool:
    """Says whether a visit failed in a way that does not show the file to be gone or forbidden."""
    if resource.kind == "robots":
        return not resource.detail.startswith("forbidden")
    return resource.kind not in ("", "missing", "soft_404", "unreadable")


class Downloads:
    """Holds what this run has got for each URL, and why any of it is from an earlier run."""

    def __init__(self, store: MirrorStore, plan: Plan, *, has_copy: bool) -> None:
        self._store = store
        self._plan = plan
        self._has_copy = has_copy
        self.found: dict[str, Original] = {}
        self.kept: dict[str, str] = {}
        """The fault for which each URL has its earlier answer."""
        self.resumed: set[str] = set()
        self.unchanged: set[str] = set()

    def conditions(self, url: str) -> dict[str, str]:
        """Gives the headers that ask for a file only if it differs from the stored one."""
        earlier = self._store.original(url)
        login = self._plan.login_for(url)
        if earlier is None or earlier.location or earlier.had_login != bool(login):
            return {}
        validators = dict(earlier.headers)
        varies = earlier.headers.get("Vary", "").lower()
        if any(name.lower() in varies for name in login):  # the login may be someone else's now
            validators.pop("Last-Modified", None)
        return {
            condition: validators[name]
            for name, condition in _CONDITIONS.items()
            if name in validators and validators[name].isascii() and validators[name].isprintable()
        }

    def of_the_stopped_run(self, url: str) -> Response | None:
        """Gives the answer that a stopped run has just had, where that saves asking again.

        A redirect may set a cookie, and nothing shows whether a login is still the same.
        """
        earlier = self._store.original(url)
        if earlier is None or earlier.resumable_since is None or url in self.found:
            return None
        if earlier.location or earlier.had_login or self._plan.login_for(url):
            return None
        if not 0 <= time.time() - earlier.resumable_since < RESUME_SECONDS:
            return None
        self.resumed.add(url)
        self.found[url] = earlier
        return self._response(earlier)

    def confirmed(self, url: str, not_modified: Response) -> Response:
        """Gives the stored file that a 304 stands for, or the 304 if it was not asked for."""
        earlier = self._store.original(url)
        if earlier is None or not self.conditions(url):
            return not_modified
        self.unchanged.add(url)
        was_private = bool(not_modified.meta.get(ANSWERED_PRIVATELY))
        return self._response(earlier._replace(was_private=was_private))

    def has_file(self, url: str) -> bool:
        earlier = self._store.original(url)
        return earlier is not None and not earlier.location

    def doubt(self, url: str, visit: Visit) -> str:
        """Says why a good answer should not replace the copy's file of `url`, if there is cause."""
        answer, response = visit
        if not self._has_copy or response is None or answer.kind or answer.location:
            return ""
        earlier = self._store.original(url)
        if earlier is None or earlier.location:
            return ""
        return doubts.about_a_file(earlier, answer, response.body)

    def forget_the_new(self) -> None:
        """Forgets what this run has downloaded, so that no later run takes it for a good file."""
        self._store.forget(self.found.keys() - self.unchanged - self.kept.keys())

    def fall_back(self, failed: Resource) -> Response | None:
        """Takes the earlier answer for a URL that has failed, if there is one."""
        earlier = self._store.original(failed.url)
        if earlier is None:
            return None
        self.found[failed.url] = earlier
        self.kept[failed.url] = failed.detail or failed.kind
        return self._response(earlier)

    def take(self, visit: Visit) -> None:
        """Stores a file or a redirect, and forgets a URL that has turned out to be neither."""
        resource, response = visit
        url = resource.url
        self.kept.pop(url, None)
        if response is None or not (resource.location or 200 <= response.status < 300):
            self.found.pop(url, None)
            self._store.forget([url])
        elif url not in self.resumed:
            body = b"" if resource.location else response.body
            headers = {"Location": resource.location} if resource.location else _headers(response)
            had_login = bool(self._plan.login_for(url))
            self.found[url] = Original(
                url, response.status, headers, len(body), visit.was_private, had_login, time.time()
            )
            self._store.put(self.found[url], body)

    def _response(self, original: Original) -> Response:
        return Response(
            original.url,
            status=original.status,
            headers=original.headers,
            body=self._store.body(original.url),
            request=Request(original.url, meta={ANSWERED_PRIVATELY: original.was_private}),
        )


def _headers(response: Response) -> dict[str, str]:
    headers = {name: header(response, name) for name in _STORED_HEADERS}
    headers["Content-Type"] = content_type_of(response)
    if headers["Last-Modified"] == header(response, "Date"):
        del headers["Last-Modified"]  # the file may change again within that second
    return {name: value for name, value in headers.items() if value}
