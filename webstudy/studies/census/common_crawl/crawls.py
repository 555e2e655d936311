"""The names of Common Crawl's crawls, and where the index of each lies."""

import re

# The three crawls from before 2013 are named by their years, and the others by year and week.
_CRAWL = re.compile(r"CC-MAIN-20\d\d-(?:[0-5]\d|20\d\d)|CC-MAIN-2012", re.ASCII)


def read_crawls(text: str) -> tuple[str, ...]:
    """Reads names with commas between them, and gives each once, the oldest first.

    It raises ValueError with the reason if one is not the name of a crawl.
    """
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if not _CRAWL.fullmatch(name.upper()):
            raise ValueError(f"{name!r} is not a crawl's name, which is CC-MAIN-YEAR-WEEK")
    return tuple(sorted({name.upper() for name in names}))


def index_path(crawl: str, file: str = "cluster.idx") -> str:
    """Gives the path of one file of a crawl's index, below the server's URL."""
    return f"cc-index/collections/{crawl}/indexes/{file}"
