"""Makes a `Link` of a reference as it is written, in whatever kind of file."""

from functools import lru_cache

from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import absolute_url, without_login
from webstudy.runs.secrets import without_logins
from webstudy.studies.links.items import Link

PARSED_TYPES = HTML_TYPES | {"text/css"}
"""The media types in which `extraction.read` finds links."""
MAX_TEXT = 100


def resolve_link(
    written: str, base: str, line: int, text: str, is_needed: bool, referrer_policy: str = ""
) -> Link | None:
    """Makes a `Link` of a reference as it is written. Returns None for `mailto:` and the like."""
    # Keep only the part of the base that matters, so that pages share the cache of `_resolved`.
    root, folder = _root_and_folder(base)
    first = written.lstrip()[:1]
    if first == "/":
        base = root
    elif first not in "#?":
        base = folder
    resolved = _resolved(written, base)
    if resolved is None:
        return None
    target, fragment, flaw, login = resolved
    return Link(target, fragment, line, text, is_needed, flaw, referrer_policy, written, login)


@lru_cache(maxsize=250_000)
def _resolved(written: str, base: str) -> tuple[str, str, str, bytes] | None:
    """Returns a reference's target, fragment, flaw and login, or None if it is not to the web."""
    url = absolute_url(written, base)
    if url is None:
        return without_logins(written.strip()), "", "invalid", b""
    target, _, fragment = url.partition("#")
    if target.startswith(("http:", "https:")):
        target, login = without_login(target)
        return target, fragment, "", login
    return (target, "", "local_file", b"") if target.startswith("file:") else None


@lru_cache(maxsize=16)
def _root_and_folder(base: str) -> tuple[str, str]:
    root = "/".join(base.split("/", 3)[:3])
    folder = base.partition("?")[0].rpartition("/")[0] + "/"
    return root, folder
