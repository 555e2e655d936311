"""Protects the site from other sites (CSRF, DNS rebinding) and from the pages that it fetches."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from webstudy.pages.urls import evident_address, without_port

FETCHED_PAGE_POLICY = "sandbox; script-src 'none'; object-src 'none'; frame-ancestors 'none'"
_NO_FETCHES = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
SAVED_PAGE_POLICY = f"sandbox; {_NO_FETCHES}; form-action 'none'; frame-ancestors 'self'"
LABELLED_PAGE_POLICY = SAVED_PAGE_POLICY.replace("sandbox", "sandbox allow-same-origin")
OWN_FRAME_POLICY = f"{_NO_FETCHES}; frame-ancestors 'self'"
_DEFAULT_POLICY = f"{_NO_FETCHES}; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _DEFAULT_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def script_policy(nonce: str) -> str:
    """Returns the Content-Security-Policy for a page of ours that has an inline script."""
    return f"{_DEFAULT_POLICY}; script-src 'nonce-{nonce}'; frame-src 'self'; connect-src 'self'"


def cross_site_guard(own_name: str, token: str, on_stale_form: Handler) -> Middleware:
    """Makes the middleware that refuses requests which another site may have caused.

    `own_name` is the host name that we serve under, and every form must carry the CSRF `token`.
    A form with another token may be from before a restart. It is never acted on, but
    `on_stale_form` may show it again, unless the browser says that another site has sent it.
    """

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # DNS rebinding: another site can point its own name at us, and read us as its origin.
        name = without_port(request.host).lower()
        if name != own_name.lower() and evident_address(name) is None:
            raise web.HTTPForbidden(text="Ask for this site by its address, or as localhost.")
        is_cross_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_cross_site and request.headers.get("Sec-Fetch-Dest") != "document":
            raise web.HTTPForbidden(text="Another site may link to this one, and no more.")
        if request.method == "POST":
            given = str((await request.post()).get("token", "")).encode(errors="replace")
            is_current = secrets.compare_digest(given, token.encode())
            if is_cross_site or not given or (not is_current and _names_another_origin(request)):
                raise web.HTTPForbidden(text="This form is not ours.")
            if not is_current:
                return await on_stale_form(request)
        return await handler(request)

    return check


def _names_another_origin(request: web.Request) -> bool:
    # Our own forms send "null", because our pages give no referrer.
    return request.headers.get("Origin", "null") not in ("null", f"http://{request.host}")


async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    """Adds the security headers to a response, except those that it has set itself."""
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
