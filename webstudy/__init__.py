"""Studies of the web on Scrapy. docs/api.md lists what is public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from webstudy.notebook import Census, open_census, run_census

__version__ = "0.2.0"
__all__ = ["Census", "open_census", "run_census"]


def __getattr__(name: str) -> object:
    """Imports the census at its first use, since every command and library imports this module."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from webstudy import notebook

    return getattr(notebook, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
