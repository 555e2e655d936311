"""Adopts a copy that has no mirror.sqlite, so that its files too survive a transient failure.

Earlier releases did not store the responses. They are rebuilt from the copy, by pointing its links
back at the URLs in files.csv.
"""

import csv
import io
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from webstudy.pages.urls import absolute_url, evident_address, host_of, is_private, without_port
from webstudy.runs.errors import BadInput
from webstudy.runs.user_files import read_text
from webstudy.studies.links.mirror.rewriting import Destination, Sprite, rewrite
from webstudy.studies.links.mirror.site_folder import SITE, WORK, SiteFolder, digest
from webstudy.studies.links.mirror.store import MirrorStore, StoredResponse
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.store import LinkStore

REDIRECT_PAGE_START = b'<!doctype html>\n<meta http-equiv="refresh" content="0; url='


def is_an_earlier_copy(folder: Path) -> bool:
    """True if the other files in the folder show that websnarf made its `site/`."""
    was_killed = (folder / WORK).is_dir() and (folder / LinkStore.format.file_name).exists()
    return was_killed or (folder / "files.csv").exists()


def listed_files(folder: Path) -> list[dict[str, str]]:
    """Returns the rows of the folder's files.csv, or none if that is missing or is not ours."""
    try:
        rows = list(csv.DictReader(io.StringIO(read_text(folder / "files.csv"))))
    except (OSError, ValueError, csv.Error):
        return []
    rows = [row for row in rows if row.get("url") and row.get("path") and row.get("bytes")]
    for row in rows:  # a path that looked like a formula was escaped
        if not (folder / SITE / row["path"]).exists():
            row["path"] = row["path"].removeprefix("'")
    return rows


def copied_url(folder: Path) -> str | None:
    """Returns the address from which the folder's last run started, if its store can be read."""
    with suppress(BadInput), LinkStore.open(folder, write=False) as links:
        url: str | None = links.fact("url")
        return url
    return None


def adopt(store: MirrorStore, site: SiteFolder) -> None:
    """Fills the store from the copy in its folder, and from that copy's reports."""
    present = set(site.names())
    rows = listed_files(store.folder)
    resolver = _OriginalUrlResolver({row["path"]: row["url"] for row in rows})
    ours = set()
    for row in rows:
        if row["path"] not in present:
            continue
        body = (site.path / row["path"]).read_bytes()
        if str(len(body)) == row["bytes"]:  # or else the user has edited it
            ours.add((row["path"], digest(body)))
        file = _stored_response(row["url"], 200, {"Content-Type": row.get("media_type") or ""})
        if store.response(file.url) is None:
            body, _ = rewrite(file, body, resolver)
            store.put(file._replace(size=len(body)), body)
    if "index.html" in present - resolver.urls.keys():
        index_page = (site.path / "index.html").read_bytes()
        if index_page.startswith(REDIRECT_PAGE_START):
            ours.add(("index.html", digest(index_page)))
    with suppress(BadInput):  # without the check's store, only the redirects are lost
        _adopt_redirects(store)
    store.set_written(ours)


def _adopt_redirects(store: MirrorStore) -> None:
    with LinkStore.open(store.folder, write=False) as links:
        if links.fact("url") is None:
            return
        findings = LinkFindings(links)
    for url_id, result in findings.results.items():
        url = findings.urls[url_id]
        if result.location is not None:
            target = findings.urls[result.location]
            fragment = f"#{result.location_fragment}" if result.location_fragment else ""
        else:  # a directory and its index.html may have shared a file
            target = f"{url}index.html" if url.endswith("/") else url.removesuffix("index.html")
            fragment = ""
            if result.status != 200 or store.response(target) is None:
                continue
        if store.response(url) is None:
            store.put(_stored_response(url, 302, {"Location": target + fragment}), b"")


def _stored_response(url: str, status: int, headers: dict[str, str]) -> StoredResponse:
    address = evident_address(without_port(host_of(url)))
    was_private = address is not None and is_private(address)
    return StoredResponse(url, status, headers, was_private=was_private)


class _OriginalUrlResolver:
    """A `LinkResolver` that points each link between the files of a copy at its original URL."""

    def __init__(self, urls: dict[str, str]) -> None:
        self.urls = urls
        self._paths = {url: path for path, url in urls.items()}

    def destination(self, own: str, base: str, written: str) -> Destination:
        on_disk = absolute_url(written, f"file:///{quote(self._paths[own])}") or ""
        path, mark, fragment = on_disk.removeprefix("file:///").partition("#")
        url = self.urls.get(unquote(path))
        if not url or written.startswith("#"):
            return Destination(written)
        return Destination(url + mark + fragment)

    def body(self, file: StoredResponse) -> bytes:
        raise NotImplementedError  # no destination has a file

    def sprite(self, file: StoredResponse) -> Sprite:
        raise NotImplementedError

    def is_used_as_mask(self, variable: str) -> bool:
        return False
