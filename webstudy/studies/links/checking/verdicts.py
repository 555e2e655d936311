"""The kinds of problem that a link can have, their severities, and the rule for fragments."""

import re
from collections.abc import Container
from urllib.parse import unquote

BROKEN = "broken"
UNVERIFIED = "unverified"
WARNING = "warning"
SEVERITIES = (BROKEN, UNVERIFIED, WARNING)
_KINDS = {
    BROKEN: "missing fragment dns refused invalid redirect_loop bad_redirect",
    UNVERIFIED: "timeout rate_limited server_error blocked robots http_error reset tls network "
    "dns_error private limit unreadable outage unchecked masked needs_build",
    WARNING: "redirect soft_404 content_base local_file",
}
SEVERITY = {kind: severity for severity, kinds in _KINDS.items() for kind in kinds.split()}
"""The severity of each kind of problem. docs/links.md explains the kinds."""

NEEDS_BUILD = "needs_build"
"""The kind of a link in a site's source whose target only a build can know."""
NO_CONNECTION_KINDS = frozenset({"dns", "refused"})
"""These mean a dead link only if the host has not answered in the same check."""
SITE_DOWN_KINDS = frozenset(
    {"dns_error", "tls", "network", "reset", "timeout", "server_error", "rate_limited"}
)
"""A working site gives these for a few of its pages at most."""
OUTAGE_KINDS = NO_CONNECTION_KINDS | SITE_DOWN_KINDS | {"blocked", "http_error"}
"""Every page of a site may get one of these while the site is down, or has shut us out."""

_TEXT_DIRECTIVE = re.compile(":~:.*")


def needs_anchor(fragment: str) -> bool:
    """True if a fragment only works if the page has an anchor of that name."""
    name = _TEXT_DIRECTIVE.sub("", fragment)
    # A script reads #/page and #!page as routes.
    return bool(name) and name.lower() != "top" and not name.startswith(("/", "!"))


def has_anchor(fragment: str, anchors: Container[str]) -> bool:
    """True if a fragment works on a page that has these anchors."""
    name = _TEXT_DIRECTIVE.sub("", fragment)
    return not needs_anchor(fragment) or name in anchors or unquote(name) in anchors
