"""Reads the sources on disk: which files of a folder count, and in which order."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from datetime import tzinfo
from itertools import chain
from pathlib import Path

from webstudy.studies.feeds import media
from webstudy.studies.feeds.config import FeedsConfig
from webstudy.studies.feeds.readers.documents import Document, read_document, unreadable_document

_IGNORED_NAME = re.compile(r"[.~#].*|.*(?:~|\.(?:part|tmp|swp|bak))|thumbs\.db|desktop\.ini", re.I)


def read_local_sources(
    config: FeedsConfig, own: Collection[Path], max_bytes: int
) -> Iterator[Document]:
    """Yields a document for each file of the sources on disk, once even if sources overlap.

    MakeFeed's own files may lie in a source's folder, and are skipped: the configuration, the
    outboxes, and the paths in `own`.
    """
    excluded = {*own, config.path, *(feed.deliver.path for feed in config.feeds)}
    if config.editors_file:
        excluded.add(config.editors_file)
    # A file or folder that a feed names as a source counts as a source of its own.
    named = chain(config.sources, *(feed.sources for feed in config.feeds))
    names_by_path = {source.path: source.name for source in named if not source.is_remote}
    seen: set[Path] = set()
    for source in config.sources:
        if source.is_remote:
            continue
        errors: list[OSError] = []
        for path in list_files(source.path, excluded, errors.append):
            if path in seen:
                continue
            seen.add(path)
            nearest = next(each for each in (path, *path.parents) if each in names_by_path)
            origin = source.name_of(path)
            zone = config.zone_of(origin)
            yield read_file(
                path, origin, names_by_path[nearest], max_bytes, zone, config.is_released
            )
        for error in errors:
            yield unreadable_document(str(error.filename), str(error.strerror))


def list_files(
    source: Path, excluded: Collection[Path], on_error: Callable[[OSError], None]
) -> list[Path]:
    """Lists a source's files at any depth, the oldest first, without hidden and temporary ones.

    `on_error` is called for each folder that cannot be listed.
    """
    if not source.is_dir():
        return [source]
    paths: list[Path] = []
    for folder, folders, files in os.walk(source, onerror=on_error):
        for names in (folders, files):
            wanted = (name for name in names if not _IGNORED_NAME.fullmatch(name))
            names[:] = sorted(name for name in wanted if Path(folder, name) not in excluded)
        paths += (Path(folder, name) for name in files)
    return sorted(paths, key=_modification_time)


def read_file(
    path: Path,
    origin: str,
    source: str,
    max_bytes: int,
    zone: tzinfo | None = None,
    is_released: Callable[[str], bool] | None = None,
) -> Document:
    """Reads the stories of a file. One that cannot be read gives a document with a problem."""
    try:
        if not path.is_file():
            why = "it is not a file" if path.exists() else "there is no such file or folder"
        elif max_bytes < path.stat().st_size:
            why = f"it has over {max_bytes:,} bytes (DOWNLOAD_MAXSIZE)"
        else:
            data = path.read_bytes()
            document = read_document(data, origin, source, zone=zone, is_released=is_released)
            return document._replace(file_time=_modification_time(path))
    except OSError as error:
        why = error.strerror or str(error)
    return unreadable_document(origin, why)


def without_media_files(documents: list[Document], config: FeedsConfig) -> list[Document]:
    """Drops the pictures and enclosures in a source's folder, which are not unreadable stories.

    A picture may arrive before the story that names it. That is expected only if some feed takes
    copies: otherwise a picture that no story names is still reported.
    """
    attached = {
        posixpath.normpath(posixpath.join(posixpath.dirname(document.origin), name))
        for document in documents
        for story in document.stories
        for attachment in story.attachments
        for name in media.possible_paths(attachment.url)
    }
    expects_pictures = any(feed.copies_pictures for feed in config.feeds)

    def is_a_media_file(document: Document) -> bool:
        is_attached = document.origin in attached
        if document.stories or not (expects_pictures or is_attached):
            return False
        if is_attached and media.is_media(media.type_by_name(document.origin)):
            return True
        return media.is_media_file(config.path.parent / document.origin)

    return [document for document in documents if not is_a_media_file(document)]


def _modification_time(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # reading it will say why
        return 0
