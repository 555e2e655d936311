"""Checks a project's files, of which some are the source of a generated site."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from webstudy.runs.user_files import decode_text
from webstudy.studies.links.checking.resolving import MAX_TEXT, resolve_link
from webstudy.studies.links.checking.verdicts import NEEDS_BUILD
from webstudy.studies.links.items import Link, Resource
from webstudy.studies.links.linting.generators.resolving import LinkEnd, Outcome, SiteResolver
from webstudy.studies.links.linting.generators.site import SourceFile, joined
from webstudy.studies.links.linting.loose_files import (
    BUILT,
    LooseFiles,
    anchors_on_github,
    is_markdown,
)
from webstudy.studies.links.linting.markdown import MarkdownLink
from webstudy.studies.links.plan import Plan


class SourceFiles(LooseFiles):
    """`sources` has the names of the files that follow a generator's rules, and not GitHub's.

    A page has other anchors on its site than on GitHub. So the target of a link from a site is a
    file's URL with a query, and has a result of its own.
    """

    def __init__(
        self,
        plan: Plan,
        top: Path,
        roots: Mapping[str, str],
        max_bytes: int,
        sources: Mapping[str, SourceFile],
    ) -> None:
        super().__init__(plan, top, roots, max_bytes)
        self._sources = sources
        self._resolver = SiteResolver()
        self._results: dict[str, Resource] = {}

    def extract(self, resource: Resource, name: str, body: bytes) -> None:
        source = self._sources.get(name)
        if source is None:
            super().extract(resource, name, body)
            return
        text = decode_text(body) if is_markdown(name) else None
        parsed = self._resolver.content(source, text).parsed
        resource.anchors = anchors_on_github(name, parsed)
        links = (self._link(source, link) for link in parsed.links)
        resource.links = tuple(filter(None, links))

    def check_url(self, url: str) -> list[Resource]:
        if url in self._results:
            return [self.without_file(self._results[url])]
        return super().check_url(url)

    def root_relative_link(self, name: str, page: str) -> str:
        source = self._sources.get(page)
        file = source and source.site.file(joined(self.tree.root.as_posix(), name))
        return file.site.base + file.url if file else super().root_relative_link(name, page)

    def _link(self, source: SourceFile, link: MarkdownLink) -> Link | None:
        destination = self._resolver.resolve(source, link)
        text = link.text[:MAX_TEXT]
        if destination.outcome is Outcome.ELSEWHERE:
            resolved = resolve_link(
                destination.path, self.plan.url, link.line, text, link.is_needed
            )
            # A generator leaves such a bare URL as text, although GitHub makes a link of it.
            if not resolved or (resolved.flaw == "invalid" and link.text == link.written):
                return None
            return resolved._replace(written=link.written)
        name = posixpath.relpath(destination.path, self.tree.root)
        target = self.url_of("" if name == "." else name)
        if self.plan.admits(target):
            result = self._result(target, name, destination, source.site.rules.name)
            target = self._results.setdefault(result.url, result).url
        fragment = destination.fragment
        return Link(target, fragment, link.line, text, link.is_needed, written=link.written)

    def _result(self, url: str, name: str, destination: LinkEnd, generator: str) -> Resource:
        if destination.anchors is not None:
            return Resource(url + BUILT, anchors=destination.anchors)
        url = f"{url}?{destination.outcome}"
        if destination.outcome is Outcome.NEEDS_BUILD:
            return Resource(url, None, NEEDS_BUILD, f"only a build with {generator} can tell")
        if destination.outcome is Outcome.UNBUILT:
            why = f"the file is there, but {generator} does not publish it at this address"
            return Resource(url, None, "missing", why)
        return self.missing(url, name) if destination.outcome is Outcome.MISSING else Resource(url)
