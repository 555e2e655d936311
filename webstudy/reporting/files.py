"""Writes CSV, JSON and HTML files in such a way that nobody sees one half written."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TextIO

from jinja2 import Environment, FunctionLoader, StrictUndefined

from webstudy.reporting.text import counted, inert_cell, number, span


@contextmanager
def whole_file(path: Path) -> Iterator[TextIO]:
    """Opens a temporary file, which replaces `path` only if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a CSV file, and escapes any cell that a spreadsheet would run as a formula."""
    write_unescaped_csv(path, columns, (map(inert_cell, row) for row in rows))


def write_unescaped_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Writes cells as they are. The caller must have escaped any that could be a formula."""
    with whole_file(path) as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)


def write_json(path: Path, value: object) -> None:
    with whole_file(path) as file:
        json.dump(value, file, indent=2)
        file.write("\n")


def write_json_lines(path: Path, records: Iterable[object]) -> None:
    with whole_file(path) as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_html(path: Path, template: str, **values: object) -> None:
    """Fills one of this package's templates with the values, and writes it to `path`."""
    with whole_file(path) as file:
        file.writelines(_templates().get_template(template).generate(values))


def rendered(template: str, **values: object) -> str:
    """Fills one of this package's templates with the values, and gives the HTML as text."""
    return _templates().get_template(template).render(values)


def templates_of(package: str) -> Environment:
    """Loads a package's `templates` folder. Values are escaped, and a missing one is an error."""
    folder = resources.files(package) / "templates"  # works inside a Scrapyd egg too
    return Environment(
        loader=FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _templates() -> Environment:
    templates = templates_of(__package__)
    templates.filters |= {"number": number, "counted": counted}
    templates.globals["span"] = span
    return templates
