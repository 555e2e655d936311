"""What the routes share: rendered templates, error pages and the limits on input."""

from aiohttp import web
from aiohttp.typedefs import Handler

from webstudy.runs.writers import report_template

BAD_URL = "The address must start with http:// or https://."
MAX_TEXT = 300
MAX_FORM_MEGABYTES = 16


def html_response(markup: str, status: int = 200, *, policy: str = "") -> web.Response:
    """Makes a response in UTF-8. `policy` replaces the default Content-Security-Policy."""
    return web.Response(
        body=markup.encode(errors="replace"),
        status=status,
        content_type="text/html",
        charset="utf-8",
        headers={"Content-Security-Policy": policy} if policy else None,
    )


def page(template: str, status: int = 200, /, **values: object) -> web.Response:
    """Renders one of the site's templates."""
    return html_response(report_template(__package__, template).render(**values), status)


def error_page(status: int, reason: str) -> web.Response:
    """Renders an error page, which links to the front page."""
    return page("error.html", status, reason=reason)


@web.middleware
async def errors_as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turns every HTTP error into an error page, since aiohttp's plain text has no way back."""
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge as error:
        why = f"The form is larger than {MAX_FORM_MEGABYTES} MB. Go back, and shorten its text."
        return error_page(error.status, why)
    except web.HTTPError as error:
        response = error_page(error.status, error.text or error.reason)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response


def query_number(request: web.Request, name: str) -> int:
    """Reads a whole number from the query, or gives 0 if there is none."""
    written = request.query.get(name, "")
    return int(written) if written.isdecimal() and len(written) < 10 else 0
