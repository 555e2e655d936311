"""What the other tables of a page say about each one."""

from collections import Counter

from webstudy.tables.structure import TableNode


class Surroundings:
    """Gives the features that depend on the whole page, such as how many tables are alike."""

    def __init__(self, tables: list[TableNode]) -> None:
        self._tables = tables
        self._builds: Counter[object] = Counter()
        self._frames = 0

    def features(self, table: TableNode) -> dict[str, float]:
        if not self._builds:  # most pages have only obvious cases, and never get here
            self._builds.update(map(_build, self._tables))
            self._frames = sum(bool(each.inner) or len(each.rows) < 2 for each in self._tables)
        return {
            "depth": table.depth,
            "tables_on_page": len(self._tables),
            "frames_on_page": self._frames,
            "tables_built_alike": self._builds[_build(table)],
        }


def _build(table: TableNode) -> object:
    """Returns a key that is equal for tables which are built alike."""
    if len(table.rows) < 2:
        return table.longest_row, table.longest_row, frozenset(table.element.attrs)
    return len(table.rows[0]), max(map(len, table.rows[:16])), frozenset(table.element.attrs)
