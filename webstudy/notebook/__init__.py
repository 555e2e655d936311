"""A census from Python, as in a notebook. `webstudy` itself exports these names."""

from webstudy.notebook.census import Census, open_census
from webstudy.notebook.running import run_census

__all__ = ["Census", "open_census", "run_census"]
