"""Makes the site's own pages."""

from aiohttp import web

from webstudy.reporting.files import rendered


def page(template: str, status: int = 200, /, **values: object) -> web.Response:
    body = rendered(template, **values).encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def refusal(status: int, reason: str, original: str = "") -> web.Response:
    """Says why a request is refused. `original` is a URL that the visitor may go to instead."""
    return page("refusal.html", status, reason=reason, original=original)
