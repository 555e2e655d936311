"""The classifier on generated manuals that it was not trained on. The tables are model-labelled.

python -m benchmarks.manuals
Needs the packages of Debian 12 that labels/other-manuals.csv names.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from benchmarks.measure import verdict
from webstudy.tables import read_tables

LABELS = Path(__file__).parent.parent / "labels" / "other-manuals.csv"
INSTALLED = Path("/usr/share")


def main():
    with LABELS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    missing = sorted({row["package"] for row in rows if not (INSTALLED / row["page"]).exists()})
    if missing:
        sys.exit(f"First run: apt-get install --no-install-recommends {' '.join(missing)}")
    found = Counter()
    for row in rows:
        table = read_tables((INSTALLED / row["page"]).read_bytes())[int(row["table_index"])]
        found[row["label"], table.label] += 1
    right = found["data", "data"]
    false = found["layout", "data"]
    missed = found["data", "layout"]
    print(f"{len(rows)} tables: P {right / (right + false):.3f}, R {right / (right + missed):.3f}")
    score = 2 * right / (2 * right + false + missed)
    verdict({f"an F1 of 0.98: {score:.3f}": score >= 0.98})


if __name__ == "__main__":
    main()
