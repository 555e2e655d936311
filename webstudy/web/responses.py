"""Makes the site's own pages, and reads what several of them are asked with."""

from aiohttp import web
from aiohttp.typedefs import Handler

from webstudy.runs.writers import report_template

BAD_URL = "The address must start with http:// or https://."
MAX_TEXT = 300


def page(template: str, status: int = 200, /, **values: object) -> web.Response:
    body = report_template(__package__, template).render(**values).encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def refusal(status: int, reason: str) -> web.Response:
    """Says why a request is refused, on a page that leads to the front."""
    return page("refusal.html", status, reason=reason)


@web.middleware
async def errors_as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Shows every HTTP error as a refusal, since aiohttp's plain text leads nowhere."""
    try:
        return await handler(request)
    except web.HTTPError as error:
        response = refusal(error.status, error.text or error.reason)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response


def number_in(request: web.Request, name: str) -> int:
    """Reads a whole number from the query, or gives 0 if there is none."""
    written = request.query.get(name, "")
    return int(written) if written.isdecimal() and len(written) < 10 else 0
