"""Adds what a page's scripts made to what its source has."""

from webstudy.items import Resource
from webstudy.pages.challenges import is_challenge_page
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.studies.links.checking import extraction


def add_rendering(resource: Resource, rendering: Rendering, encoding: str | None) -> None:
    """Adds the links and anchors of the rendered page to the resource.

    `encoding` is that of the page's source. A link that is not in the source gets the line 0.
    """
    resource.rendered = not rendering.failure
    resource.why_unrendered = rendering.failure
    if rendering.failure:
        return
    made = Resource(resource.url, media_type="text/html")
    document = extraction.read(made, rendering.body, RENDERED_TYPE, query_encoding=encoding)
    links = [link._replace(line=0) for link in made.links]
    if rendering.leads_to:
        sent = extraction.link_to(rendering.leads_to, resource.url, 0, "a script's redirect", False)
        links += filter(None, [sent])
    written = {(link.target, link.fragment) for link in resource.links}
    resource.links += tuple(x for x in links if (x.target, x.fragment) not in written)
    resource.anchors = frozenset[str]().union(resource.anchors or (), made.anchors or ())
    if document:
        extraction.mark_false_front(resource, document, is_challenge_page(document, rendering.body))
