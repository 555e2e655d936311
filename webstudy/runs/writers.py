"""Writes CSV, JSON and HTML files in such a way that nobody sees one half written."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from webstudy.runs.formatting import counted, escape_formula, number, percentage, roughly

if TYPE_CHECKING:  # Jinja is slow to import, and not every run writes HTML
    from jinja2 import Environment, Template


@contextmanager
def atomic_write(path: Path) -> Iterator[TextIO]:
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
    write_unescaped_csv(path, columns, (map(escape_formula, row) for row in rows))


def write_unescaped_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Writes cells as they are. The caller must have escaped any that could be a formula."""
    with atomic_write(path) as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        json.dump(value, file, indent=2)
        file.write("\n")


def write_json_lines(path: Path, records: Iterable[object]) -> None:
    with atomic_write(path) as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_html(path: Path, template: "Template", **values: object) -> None:
    """Fills a template with the values, and writes it to `path`."""
    with atomic_write(path) as file:
        file.writelines(template.generate(values))


def report_template(package: str, name: str) -> "Template":
    """Loads a package's template, which may build on the shared base.html and parts.html."""
    return _report_templates(package).get_template(name)


def templates_of(*packages: str) -> "Environment":
    """Loads from the packages' `templates` folders. Values are escaped, and must be defined."""
    from importlib import resources

    from jinja2 import Environment, FunctionLoader, StrictUndefined

    # Unlike Jinja's own PackageLoader, this works inside a Scrapyd egg too.
    folders = [resources.files(package) / "templates" for package in packages]

    def source(name: str) -> str | None:
        files = (folder / name for folder in folders)
        return next((file.read_text("utf-8") for file in files if file.is_file()), None)

    return Environment(
        loader=FunctionLoader(source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _report_templates(package: str) -> "Environment":
    from webstudy.runs.launching.program import command

    templates = templates_of(package, __package__)
    templates.filters |= {"number": number, "counted": counted}
    templates.filters |= {"percentage": percentage, "roughly": roughly}
    templates.globals["command"] = command
    return templates
