"""Makes an engine from an OpenSearch 1.1 description document."""

import re
from dataclasses import replace

from webstudy.algebra import Page, Piece
from webstudy.pages.urls import host_of, web_url
from webstudy.services import get
from webstudy.services.scope import ANSWERED_PRIVATELY, SCOPE, Scope
from webstudy.studies.search.client import Downloader
from webstudy.studies.search.engine import Engine

_FEED_TYPES = ("application/atom+xml", "application/rss+xml")
_PARAMETERS = {
    "searchTerms": "{query}",
    "count": "{count}",
    "startIndex": "{offset}",
    "startPage": "{page}",
    "language": "*",
    "inputEncoding": "UTF-8",
    "outputEncoding": "UTF-8",
}


async def fetch_engine(url: str, download: Downloader) -> tuple[Engine, Scope]:
    """Fetches a description, or a page that links to one, and makes its engine.

    It also returns the scope for the engine's requests: a description from a public host must not
    send them to a private address. Raises `ServiceFailure` or `ValueError` if there is no engine.
    """
    scope = Scope({host_of(url)})
    for _ in range(2):
        response = await download(get(url), {SCOPE: scope, "dont_obey_robotstxt": True})
        scope = replace(scope, from_private_host=response.meta[ANSWERED_PRIVATELY])
        linked = _linked_description(response.body, response.url)
        if not linked:
            break
        url = linked
    engine = engine_of(response.body, response.url)
    engine.hosts({})  # refuses a template that gives no valid URL
    return engine, scope


def _linked_description(body: bytes, url: str) -> str | None:
    """Returns the URL of the OpenSearch description that an HTML page links to, if any."""
    links = Page(body, url, xml=False).css("link[rel~=search][type*=opensearchdescription]")
    return next((web_url(link.link or "") for link in links), None)


def engine_of(body: bytes, url: str) -> Engine:
    """Makes the engine of a description, or raises `ValueError` with why it cannot be asked."""
    elements = Page(body, xml=True).elem()

    def named(name: str) -> list[Piece]:
        return [x for x in elements if (x.name or "").rpartition(":")[2] == name]

    if not named("OpenSearchDescription"):
        raise ValueError("it is not an OpenSearch description")
    rights = {right.text.strip().lower() for right in named("SyndicationRight")}
    if rights & {"closed", "private"}:
        raise ValueError("its SyndicationRight does not allow showing its results")
    feeds = [
        x.attrib
        for x in named("Url")
        if x.attrib.get("type", "").partition(";")[0].strip() in _FEED_TYPES
        and "results" in x.attrib.get("rel", "results").split()
        and x.attrib.get("method", "get").lower() == "get"
    ]
    if not feeds:
        raise ValueError("it offers no results as RSS or Atom")
    feed = feeds[0]
    template = re.sub(r"\{([^{}?]*)(\?)?\}", _translate_parameter, feed.get("template", ""))
    start, brace, rest = template.partition("{")
    # Only the part before the first placeholder is resolved. The _ stands in for the rest.
    address = web_url(start + "_", url)
    # A stranger's template must not read our environment.
    if address is None or "{query}" not in template or "${" in template:
        raise ValueError("its template is no web address with {searchTerms}")
    return Engine(
        name=next((x.text.strip() for x in named("ShortName")), "") or url,
        url=[address.removesuffix("_") + brace + rest],
        format="xml",
        results="xpath:/feed/entry | /rss/channel/item",
        fields={
            "url": "xpath:link[not(@rel) or @rel='alternate']/@href | link/text()"
            " | guid[not(../link or @isPermaLink='false')]/text()",
            "title": "xpath:title",
            "snippet": "xpath:description | summary | content",
            "authors": "xpath:author/name | creator",
            "year": "xpath:published | pubDate | date",
            "venue": "xpath:publicationName",
            "doi": "xpath:doi",
        },
        html=["snippet"],
        empty="xpath:/feed | /rss/channel",
        # A short page is not the last, as a server is free to ignore {count}.
        more="xpath:/*" if "{offset}" in template or "{page}" in template else "",
        total="xpath://totalResults",
        first_offset=max(0, int(feed.get("indexOffset", "1"))),
        first_page=max(0, int(feed.get("pageOffset", "1"))),
        page_size=50,
        max_results=100_000,
        interval=0.2,
        robots=False,
    )


def _translate_parameter(match: re.Match[str]) -> str:
    """Turns an OpenSearch parameter, such as `{startPage?}`, into our placeholder or a value."""
    name, is_optional = match.groups()
    if name not in _PARAMETERS and not is_optional:
        raise ValueError(f"its template needs {match[0]}, which is not part of OpenSearch")
    if is_optional and name == "language":
        return ""
    return _PARAMETERS.get(name, "")
