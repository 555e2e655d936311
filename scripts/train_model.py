"""Makes the bundled model: python scripts/train_model.py ../shared/data

The labels in labels/ come without their pages. This puts those for training together with
theirs, from the data folder or from Debian's packages, and runs `scrapy train` on all corpora.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LABELS = ROOT / "labels"
MODEL = ROOT / "webstudy" / "tables" / "model.json"
DEBIAN_DOCS = Path("/usr/share/doc")
# In another release of a manual, the same index may be another table.
RELEASES = {"python3.11-doc": "3.11.2-", "sqlite3-doc": "3.40.1-"}


def check_packages() -> None:
    for package, release in RELEASES.items():
        query = ["dpkg-query", "--show", "--showformat=${Version}", package]
        found = subprocess.run(query, capture_output=True, text=True, check=False).stdout
        if not found.startswith(release):
            sys.exit(f"The labels are for Debian 12's {package}: apt-get install {package}")


def assemble(name: str, read: Callable[[str], bytes], parent: Path) -> Path:
    """Writes the corpus for one file of labels, and returns its folder."""
    labels = LABELS / f"{name}.csv"
    corpus = parent / name
    with labels.open(encoding="utf-8", newline="") as file:
        pages = {row["page"] for row in csv.DictReader(file)}
    for page in sorted(pages):
        target = corpus / "pages" / page
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(read(page))
    shutil.copy(labels, corpus / "labels.csv")
    return corpus


def packed_pages(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        files = ((Path(member.name).name, archive.extractfile(member)) for member in archive)
        return {name: file.read() for name, file in files if file}


def main() -> int:
    parser = argparse.ArgumentParser(description="Train the bundled table classifier.")
    parser.add_argument("data", type=Path, help="the folder that holds tables/ and pages/")
    parser.add_argument("--out", type=Path, default=MODEL, help="the model file to write")
    options = parser.parse_args()
    data = options.data.resolve()
    mix = data / "pages" / "modern-mix.tar.xz"
    if not mix.is_file():
        parser.error(f"there is no {mix}")
    check_packages()
    with tempfile.TemporaryDirectory() as folder:
        corpora = [
            data / "tables",
            assemble("modern-mix", packed_pages(mix).__getitem__, Path(folder)),
            assemble("manuals", lambda page: (DEBIAN_DOCS / page).read_bytes(), Path(folder)),
        ]
        train = [sys.executable, "-m", "scrapy", "train", *corpora, "--out", options.out.resolve()]
        return subprocess.run(train, cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
