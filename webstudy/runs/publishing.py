"""`-a publish=URI`: copies a run's reports to any place that Scrapy's feeds can reach."""

import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object
from w3lib.url import file_uri_to_path

from webstudy.runs.arguments import Argument, Arguments
from webstudy.runs.errors import CannotContinue
from webstudy.runs.folders import RunFiles, local_path, stores_in
from webstudy.runs.secrets import without_secrets
from webstudy.runs.writers import atomic_write

PUBLISH = {
    "publish": Argument(
        "'s3://bucket/reports/%(time)s'",
        "Also copies the reports to this folder: a path, or a file, ftp, ftps, s3 or gs URI.",
    )
}

_PLACEHOLDER = re.compile(r"%\(\w*\)[a-z]?")


class Publisher:
    """Copies files to the folder that `publish=` names."""

    def __init__(self, crawler: Crawler, arguments: Arguments, files: RunFiles) -> None:
        """Raises `BadInput` for a place that cannot be used, so that no crawl is made in vain."""
        self._crawler = crawler
        try:
            self._uri = _filled_in(arguments.get("publish"), crawler.spidercls.name)
            self._folder = _local_folder(self._uri)
            if self._folder:
                _check_folder(self._folder, files)
            else:
                self._storage_for("report.html")
        except (NotConfigured, OSError, ValueError) as error:
            raise arguments.bad("publish", without_secrets(str(error))) from None
        self.address = without_secrets(self._uri)

    def is_within(self, folder: Path) -> bool:
        """True if the copies would go to this folder, or below it."""
        return bool(self._folder and self._folder.resolve().is_relative_to(folder.resolve()))

    async def copy(self, path: Path, name: str) -> None:
        """Copies a file there, or raises `CannotContinue`."""
        try:
            if self._folder:
                _copy_whole(path, self._folder / name)
            else:
                await self._upload(path, name)
        except Exception as error:  # each storage has errors of its own
            why = without_secrets(f"{type(error).__name__}: {error}")
            raise CannotContinue(f"cannot publish the reports to {self.address}: {why}") from None

    async def _upload(self, path: Path, name: str) -> None:
        storage = self._storage_for(name)
        copy = storage.open(self._crawler.spider)
        with path.open("rb") as original:
            shutil.copyfileobj(original, copy)
        await ensure_awaitable(storage.store(copy))

    def _storage_for(self, name: str) -> Any:
        storages = self._crawler.settings.getwithbase("FEED_STORAGES")
        schemes = sorted(key for key in storages if storages[key] and key not in ("", "stdout"))
        parts = urlsplit(self._uri)
        if parts.scheme not in schemes:
            raise ValueError(f"it must be a path, or begin with one of {', '.join(schemes)}")
        if not parts.hostname or parts.query or parts.fragment:
            raise ValueError("it must have a host or a bucket, and no bare ? or #")
        uri = f"{self._uri.rstrip('/')}/{name}"
        storage = load_object(storages[parts.scheme])
        return build_from_crawler(storage, self._crawler, uri, feed_options={"overwrite": True})


def _filled_in(uri: str, spider: str) -> str:
    """Fills in `%(time)s` and `%(name)s`, in the form that they have in the URI of a feed."""
    now = datetime.now(UTC).replace(microsecond=0)
    values = {"%(time)s": now.isoformat().replace(":", "-"), "%(name)s": spider}
    for match in _PLACEHOLDER.finditer(uri):
        if match[0] not in values:
            raise ValueError(f"it may have {' and '.join(values)}, but not {match[0]}")
    return _PLACEHOLDER.sub(lambda match: values[match[0]], uri)


def _local_folder(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return Path(file_uri_to_path(uri))
    has_scheme = urlsplit(uri).scheme and not PureWindowsPath(uri).drive
    return None if has_scheme else local_path(uri)


def _check_folder(folder: Path, files: RunFiles) -> None:
    """Raises `ValueError` unless all that a copy would replace there is an earlier copy."""
    if stores_in(folder):
        raise ValueError("it is the folder of a run, which has reports of its own")
    objection = replace(files, store="", summary_keys=("status",)).conflict_reason(folder)
    if objection:
        raise ValueError(objection)


def _copy_whole(path: Path, target: Path) -> None:
    """Scrapy's own storage for files would let a reader see one half written."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with path.open("rb") as original, atomic_write(target) as copy:
        shutil.copyfileobj(original, copy.buffer)
