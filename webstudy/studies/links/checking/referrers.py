"""Works out the Referer header that a browser would send when it follows a reference."""

from scrapy.spidermiddlewares import referer
from turbohtml import Document, Element

from webstudy.pages.urls import origin_of

WITH_OWN_POLICY = "[referrerpolicy], [rel~=noreferrer i]"
"""Selects the elements for which `policy_of_element` has an answer."""

_POLICIES = {
    policy.name: policy
    for policy in (
        referer.NoReferrerPolicy(),
        referer.NoReferrerWhenDowngradePolicy(),
        referer.SameOriginPolicy(),
        referer.OriginPolicy(),
        referer.StrictOriginPolicy(),
        referer.OriginWhenCrossOriginPolicy(),
        referer.StrictOriginWhenCrossOriginPolicy(),
        referer.UnsafeUrlPolicy(),
    )
}
_DEFAULT = "strict-origin-when-cross-origin"
_OLD_NAMES = {
    "never": "no-referrer",
    "always": "unsafe-url",
    "default": _DEFAULT,
    "origin-when-crossorigin": "origin-when-cross-origin",
}
_LONGEST = 4096


def referrer(source: str, policy: str, target: str) -> str:
    """Gives the header for a request from the file `source`, or "" if none is to be sent."""
    if not source:
        return ""
    if len(source) > _LONGEST:
        source = f"{origin_of(source)}/"
    return _POLICIES[policy or _DEFAULT].referrer(source, target) or ""


def policy_in(written: str) -> str:
    """Gives the last known policy in a list such as a Referrer-Policy header, or "" for none."""
    names = (name.strip().lower() for name in reversed(written.split(",")))
    return next((name for name in names if name in _POLICIES), "")


def policy_of_page(document: Document) -> str:
    """Gives the policy that the page's `<meta name=referrer>` sets, or "" for none."""
    written = (
        (meta.attr("content") or "").lower() for meta in document.select("meta[name=referrer i]")
    )
    return policy_in(",".join(_OLD_NAMES.get(name, name) for name in written))


def policy_of_element(element: Element) -> str:
    """Gives the policy that an element sets for its own references, or "" for none."""
    relations = element.attr("rel")
    if relations and "noreferrer" in relations.lower().split():
        return "no-referrer"
    written = element.attr("referrerpolicy")
    return policy_in(written) if written else ""
