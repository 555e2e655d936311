"""Works out the Referer header that a browser would send when it follows a reference."""

from turbohtml import Document, Element

from webstudy.pages.urls import origin_of

WITH_OWN_POLICY = "[referrerpolicy], [rel~=noreferrer i]"
"""Selects the elements for which `policy_of_element` has an answer."""

# Each policy, with the name of Scrapy's class for it.
_POLICIES = {
    "no-referrer": "NoReferrerPolicy",
    "no-referrer-when-downgrade": "NoReferrerWhenDowngradePolicy",
    "same-origin": "SameOriginPolicy",
    "origin": "OriginPolicy",
    "strict-origin": "StrictOriginPolicy",
    "origin-when-cross-origin": "OriginWhenCrossOriginPolicy",
    "strict-origin-when-cross-origin": "StrictOriginWhenCrossOriginPolicy",
    "unsafe-url": "UnsafeUrlPolicy",
}
_DEFAULT = "strict-origin-when-cross-origin"
_LEGACY_NAMES = {
    "never": "no-referrer",
    "always": "unsafe-url",
    "default": _DEFAULT,
    "origin-when-crossorigin": "origin-when-cross-origin",
}
_MAX_LENGTH = 4096


def referrer(source: str, policy: str, target: str) -> str:
    """Returns the Referer for a request from `source` to `target`, or "" if none is sent."""
    from scrapy.spidermiddlewares import referer  # reading a page from disk needs no Scrapy

    if not source:
        return ""
    if len(source) > _MAX_LENGTH:
        source = f"{origin_of(source)}/"
    rules: referer.ReferrerPolicy = getattr(referer, _POLICIES[policy or _DEFAULT])()
    return rules.referrer(source, target) or ""


def parse_policy(written: str) -> str:
    """Returns the last known policy in a list such as a Referrer-Policy header, or "" for none."""
    names = (name.strip().lower() for name in reversed(written.split(",")))
    return next((name for name in names if name in _POLICIES), "")


def policy_of_page(document: Document) -> str:
    """Returns the policy that the page's `<meta name=referrer>` sets, or "" for none."""
    metas = document.select("meta[name=referrer i]")
    written = ((meta.attr("content") or "").lower() for meta in metas)
    return parse_policy(",".join(_LEGACY_NAMES.get(name, name) for name in written))


def policy_of_element(element: Element) -> str:
    """Returns the policy that an element sets for its own references, or "" for none."""
    relations = element.attr("rel")
    if relations and "noreferrer" in relations.lower().split():
        return "no-referrer"
    written = element.attr("referrerpolicy")
    return parse_policy(written) if written else ""
