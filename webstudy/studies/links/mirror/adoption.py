"""Takes over a copy that has no mirror.sqlite, so that its files too outlast a passing fault.

Earlier releases kept no originals. These are worked out from the copy, by leading its links back
to the URLs in files.csv.
"""

import csv
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from webstudy.pages.urls import absolute_url, evident_address, host_of, is_private, without_port
from webstudy.runs.errors import BadInput
from webstudy.studies.links.mirror.rewriting import Destination, rewritten
from webstudy.studies.links.mirror.site_folder import SITE, WORK, SiteFolder, digest
from webstudy.studies.links.mirror.sprites import Sprite
from webstudy.studies.links.mirror.store import MirrorStore, Original
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.store import LinkStore

SIGNPOST_START = b'<!doctype html>\n<meta http-equiv="refresh" content="0; url='


def is_an_earlier_copy(folder: Path) -> bool:
    """Says whether a `site/` that no store vouches for was made by websnarf all the same."""
    was_killed = (folder / WORK).is_dir() and (folder / LinkStore.format.file_name).exists()
    return was_killed or (folder / "files.csv").exists()


def listed_files(folder: Path) -> list[dict[str, str]]:
    """Gives the rows of the folder's files.csv, or none if that is missing or is not ours."""
    try:
        with (folder / "files.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
    except (OSError, ValueError, csv.Error):
        return []
    rows = [row for row in rows if row.get("url") and row.get("path") and row.get("bytes")]
    for row in rows:  # a path that looked like a formula was escaped
        if not (folder / SITE / row["path"]).exists():
            row["path"] = row["path"].removeprefix("'")
    return rows


def arguments_of(folder: Path) -> dict[str, str]:
    """Gives the arguments of the folder's last run, or none if its store cannot be read."""
    with suppress(BadInput), LinkStore.open(folder, write=False) as links:
        return dict(links.fact("arguments") or {})
    return {}


def adopt(store: MirrorStore, site: SiteFolder) -> None:
    """Fills the store from the copy in its folder, and from that copy's reports."""
    present = set(site.names())
    rows = listed_files(store.folder)
    back = _WayBack({row["path"]: row["url"] for row in rows})
    ours = set()
    for row in rows:
        if row["path"] not in present:
            continue
        body = (site.path / row["path"]).read_bytes()
        if str(len(body)) == row["bytes"]:  # or else the user has edited it
            ours.add((row["path"], digest(body)))
        file = _original(row["url"], 200, {"Content-Type": row.get("media_type") or ""})
        if store.original(file.url) is None:
            body, _ = rewritten(file, body, back)
            store.put(file._replace(size=len(body)), body)
    if "index.html" in present - back.urls.keys():
        signpost = (site.path / "index.html").read_bytes()
        if signpost.startswith(SIGNPOST_START):
            ours.add(("index.html", digest(signpost)))
    with suppress(BadInput):  # without the check's store, only the redirects are lost
        _adopt_redirects(store)
    store.note_written(ours)


def _adopt_redirects(store: MirrorStore) -> None:
    with LinkStore.open(store.folder, write=False) as links:
        if links.fact("url") is None:
            return
        findings = Findings(links)
    for number, answer in findings.answers.items():
        url = findings.urls[number]
        if answer.location is not None:
            target = findings.urls[answer.location]
            fragment = f"#{answer.location_fragment}" if answer.location_fragment else ""
        else:  # a directory and its index.html may have shared a file
            target = f"{url}index.html" if url.endswith("/") else url.removesuffix("index.html")
            fragment = ""
            if answer.status != 200 or store.original(target) is None:
                continue
        if store.original(url) is None:
            store.put(_original(url, 302, {"Location": target + fragment}), b"")


def _original(url: str, status: int, headers: dict[str, str]) -> Original:
    address = evident_address(without_port(host_of(url)))
    return Original(url, status, headers, was_private=address is not None and is_private(address))


class _WayBack:
    """The `Surroundings` in which each link between the files of a copy leads to its original."""

    def __init__(self, urls: dict[str, str]) -> None:
        self.urls = urls
        self._paths = {url: path for path, url in urls.items()}

    def destination(self, own: str, base: str, written: str) -> Destination:
        on_disk = absolute_url(written, f"file:///{quote(self._paths[own])}") or ""
        path, mark, fragment = on_disk.removeprefix("file:///").partition("#")
        url = self.urls.get(unquote(path))
        return Destination(url + mark + fragment if url and written[:1] != "#" else written)

    def body(self, file: Original) -> bytes:
        raise NotImplementedError  # no destination has a file

    def sprite(self, file: Original) -> Sprite:
        raise NotImplementedError

    def is_used_as_mask(self, variable: str) -> bool:
        return False
