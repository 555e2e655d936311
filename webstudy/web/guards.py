"""Keeps other web sites, and the pages that we fetch, away from the site."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from webstudy.pages.urls import evident_address, without_port

FOR_A_FETCHED_PAGE = "sandbox; script-src 'none'; object-src 'none'; frame-ancestors 'none'"
_FETCHES_NOTHING = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
FOR_A_SAVED_PAGE = f"sandbox; {_FETCHES_NOTHING}; form-action 'none'; frame-ancestors 'self'"
FOR_A_FRAME_OF_OURS = f"{_FETCHES_NOTHING}; frame-ancestors 'self'"
_FOR_OUR_PAGES = f"{_FETCHES_NOTHING}; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _FOR_OUR_PAGES,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def for_a_page_with_a_script(nonce: str) -> str:
    """Gives the policy of a page of ours that has a script, and may fetch or frame our others."""
    return f"{_FOR_OUR_PAGES}; script-src 'nonce-{nonce}'; frame-src 'self'; connect-src 'self'"


def guard(own_name: str, token: str, ask_again: Handler) -> Middleware:
    """Makes the middleware that refuses requests which another site may have caused.

    `own_name` is the host name that we serve under, and every form must carry the `token`.
    A form with another token may be from before a restart. It is never acted on, but `ask_again`
    may show it to the user, unless the browser says that another site has sent it.
    """

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point a name of its own at us, and then read us as its own origin.
        name = without_port(request.host).lower()
        if name != own_name.lower() and evident_address(name) is None:
            raise web.HTTPForbidden(text="Ask for this site by its address, or as localhost.")
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign and request.headers.get("Sec-Fetch-Dest") != "document":
            raise web.HTTPForbidden(text="Another site may link to this one, and no more.")
        if request.method == "POST":
            given = str((await request.post()).get("token", "")).encode(errors="replace")
            is_current = secrets.compare_digest(given, token.encode())
            if is_foreign or not given or (not is_current and _names_another_origin(request)):
                raise web.HTTPForbidden(text="This form is not ours.")
            if not is_current:
                return await ask_again(request)
        return await handler(request)

    return check


def _names_another_origin(request: web.Request) -> bool:
    # Our own forms send "null", because our pages give no referrer.
    return request.headers.get("Origin", "null") not in ("null", f"http://{request.host}")


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    """Adds the security headers to a response, except those that it has set itself."""
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
