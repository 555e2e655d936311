"""The census of an archive of today's pages, one in five of which has a table.

python -m benchmarks.todays_pages [ROUNDS [CORPUS]]
Needs `pip install fastwarc resiliparse`, for the script of an expert that is its peer.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import census_inputs as inputs
from benchmarks.census_speed import ARCHIVE_PAGES, Bench, show
from benchmarks.measure import verdict

FILES = 8


def main(rounds="3", corpus="../shared/data/pages/modern-mix.tar.xz"):
    with tempfile.TemporaryDirectory(prefix="todays-pages-") as name:
        bench = Bench(Path(corpus), Path(name), int(rounds))
        whole = bench.warc(ARCHIVE_PAGES)
        collection = Path(name) / "collection"
        ours, expert = bench.in_turn(
            lambda: bench.census({"WEBSTUDY_WORKERS": 1}, source=whole),
            lambda: bench.peer("expert", whole),
        )
        times = show("census with one worker", ours) / show("the expert's script", expert)
        collection.mkdir()
        for number in range(FILES):
            inputs.write_archive(
                collection / f"{number}.warc.gz", bench.pages, 2 * ARCHIVE_PAGES // FILES
            )
        one, two = bench.in_turn(
            lambda: bench.census_on(1, source=collection),
            lambda: bench.census_on(2, source=collection),
        )
        show("1 core", one)
        show("2 cores", two)
    gain = one.seconds / two.seconds
    verdict(
        {
            f"at most 1.25 times the CPU of the expert's script: {times:.2f}": times <= 1.25,
            f"2 cores 1.7 times as fast as 1: {gain:.2f}": gain >= 1.7,
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
