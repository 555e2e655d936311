"""Reads labelled tables: a folder with `pages/` and `labels.csv`, or a .tar.xz of one."""

import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from webstudy.pages.parsing import parse_html
from webstudy.runs.errors import BadInput
from webstudy.runs.spreadsheets import read_sheet
from webstudy.runs.user_files import decode_text
from webstudy.tables.classifier.decision import (
    apply_rules,
    is_data_by_2005_rule,
    is_data_by_two_row_rule,
)
from webstudy.tables.classifier.model import Model
from webstudy.tables.classifier.quick_features import Features, PageContext
from webstudy.tables.structure import find_tables

LABELS = "labels.csv"
_REQUIRED = ("page", "table_index", "label")


@dataclass(frozen=True, slots=True)
class LabelledTable:
    """One training example: a table's label, its features, and the baselines' verdicts."""

    corpus: str
    site: str
    page: str
    is_leaf: bool
    """Whether it holds no other table."""
    is_data: bool
    case: float | Features
    """The probability if a rule settles the table, or else the features of both stages."""
    kind: str
    by_2005_rule: bool
    by_two_row_rule: bool

    def probability(self, model: Model) -> float:
        """Returns what the classifier would say of this table if it had `model`."""
        if isinstance(self.case, dict):
            return model.probability(self.kind, self.case.copy, dict)  # the first has them all
        return self.case


def read_corpora(path: Path) -> Iterator[LabelledTable]:
    """Yields the labelled tables of a corpus, or of each corpus in a folder.

    Raises `BadInput` that names the file and line at fault.
    """
    if (path / LABELS).is_file():
        yield from _read_corpus(path.resolve().name, lambda name: (path / name).read_bytes())
    elif path.is_file() and tarfile.is_tarfile(path):
        yield from _read_tar(path)
    elif not path.exists():
        raise BadInput(f"there is no {path}")
    else:
        inside = sorted([*path.glob("*.tar*"), *(x.parent for x in path.glob(f"*/{LABELS}"))])
        if not inside:
            raise BadInput(f"{path} is not a folder with {LABELS} and pages/, nor a .tar.xz of one")
        for corpus in inside:
            yield from read_corpora(corpus)


def _read_tar(path: Path) -> Iterator[LabelledTable]:
    with tarfile.open(path) as archive:
        members = (
            (member.name, archive.extractfile(member)) for member in archive if member.isfile()
        )
        files = {Path(name): file.read() for name, file in members if file}
    root = next((name.parent for name in files if name.name == LABELS), None)
    if root is None:
        raise BadInput(f"{path} has no {LABELS} in it")
    yield from _read_corpus(path.name.partition(".tar")[0], lambda name: files[root / name])


def _read_corpus(corpus: str, read: Callable[[str], bytes]) -> Iterator[LabelledTable]:
    """Yields the tables of one corpus. `read` returns a file by its path within the corpus."""
    by_page = defaultdict(list)
    for line, row in _label_rows(corpus, read(LABELS)):
        by_page[row["page"]].append((f"{corpus}/{LABELS}, line {line}", row))
    for page, rows in sorted(by_page.items()):
        try:
            tables = find_tables(parse_html(read(f"pages/{page}")))
        except (OSError, KeyError):
            raise BadInput(f"{rows[0][0]}: cannot read pages/{page}") from None
        context = PageContext(tables)
        for where, row in rows:
            index = row["table_index"].removesuffix(".0")
            label = row["label"].lower()
            if label not in ("data", "layout"):
                raise BadInput(f"{where}: the label is data or layout, not {row['label']!r}")
            if not index.isdecimal() or int(index) >= len(tables):
                raise BadInput(
                    f"{where}: table_index is {index!r}, but it counts from 0, "
                    f"and the page has {len(tables)} tables"
                )
            table = tables[int(index)]
            case = apply_rules(table, context)
            yield LabelledTable(
                corpus=corpus,
                site=row.get("site") or page,
                page=page,
                is_leaf=not table.inner,
                is_data=label == "data",
                case=case
                if isinstance(case, float)
                else case.quick_features() | case.full_features(),
                kind="" if isinstance(case, float) else case.kind,
                by_2005_rule=is_data_by_2005_rule(table),
                by_two_row_rule=is_data_by_two_row_rule(table),
            )


def _label_rows(corpus: str, data: bytes) -> Iterator[tuple[int, dict[str, str]]]:
    name = f"{corpus}/{LABELS}"
    try:
        text = decode_text(data)
    except ValueError as error:
        raise BadInput(f"cannot read {name}: {error}") from None
    sheet = read_sheet(text, "table_index")
    if not set(_REQUIRED) <= set(sheet.headings):
        raise BadInput(f"{name} needs a header with the columns {', '.join(_REQUIRED)}")
    for row in sheet.rows:
        values = {heading: row.cell(column) for column, heading in enumerate(sheet.headings)}
        if values["label"]:  # a row without one is not labelled yet
            yield row.line, values
