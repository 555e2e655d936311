"""A list of queries as a spreadsheet saves it."""

import csv
import re

_HEADING = re.compile(r"q|quer(?:y|ies)|search(?:[ _]?terms?)?|keywords?|terms?", re.IGNORECASE)
_TITLE_ROWS = 10


def query_column(lines: list[str]) -> list[str]:
    """The column under a heading such as `query`, or else the only one. Raises `ValueError`."""
    lines = [line for line in lines if not re.fullmatch(r"sep=.\s*", line)]
    readings = [list(csv.reader(lines, delimiter=x, skipinitialspace=True)) for x in ",;\t"]
    for rows in sorted(readings, key=lambda rows: -max(map(len, rows[:_TITLE_ROWS]), default=0)):
        for y, row in enumerate(rows[:_TITLE_ROWS]):
            for x, cell in enumerate(row):
                if _HEADING.fullmatch(cell.strip()):
                    return [below[x] for below in rows[y + 1 :] if x < len(below)]
    if any(cell.strip() for row in readings[0] for cell in row[1:]):
        raise ValueError("it has several columns, and none is headed query")
    return [row[0].rstrip(";\t") for row in readings[0] if row]
