"""The login's headers, with the cookies that the site sets beside the login's own."""

from scrapy.http import Response

from webstudy.studies.links.plan import Plan


class Login:
    """Supplies the user's login headers, and keeps the cookies that the site adds to them.

    Scrapy's cookie jar is not used, as it would share the login's cookie with every port of the
    host.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._given = {_name(each) for each in plan.login.get("Cookie", "").split(";")}
        self._set: dict[str, str] = {}

    def headers_for(self, url: str) -> dict[str, str]:
        headers = self._plan.login_for(url)
        if "Cookie" not in headers:
            return headers
        return headers | {"Cookie": "; ".join([headers["Cookie"], *self._set.values()])}

    def keep_cookies(self, url: str, response: Response | None) -> None:
        """Remembers the cookies that a response sets, except any that the user gave."""
        if response is None or "Cookie" not in self._plan.login_for(url):
            return
        for line in response.headers.getlist("Set-Cookie"):
            cookie = line.decode(errors="replace").partition(";")[0].strip()
            if cookie.isprintable() and _name(cookie) not in self._given:
                self._set[_name(cookie)] = cookie


def _name(cookie: str) -> str:
    return cookie.partition("=")[0].strip()
