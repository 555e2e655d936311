"""Lets a simulation of thousands of intervals use SciPy's beta quantile, which is far faster."""

from itertools import count

import pytest
from scipy.special import betaincinv

from webstudy.studies.census.results import intervals

CHECKED_EVERY = 50


def use_fast_quantiles(monkeypatch):
    """Replaces our quantile by SciPy's, and checks on a share of the calls that the two agree."""
    ours = intervals._beta_quantile
    calls = count()

    def quantile(probability, a, b):
        exact = float(betaincinv(a, b, probability))
        if next(calls) % CHECKED_EVERY == 0:
            assert ours(probability, a, b) == pytest.approx(exact, abs=5e-5)
        return exact

    monkeypatch.setattr(intervals, "_beta_quantile", quantile)
