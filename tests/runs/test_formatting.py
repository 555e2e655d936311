import pytest

from webstudy.runs.formatting import Figure, roughly


@pytest.mark.parametrize(
    ("figure", "words"),
    [
        ((54.31, 21.2, 85.4), "54% (21 to 85)"),
        ((0.533, 0.06, 1.98), "0.5% (0.1 to 2.0)"),
        ((8.951, 8.902, 8.999), "8.95% (8.90 to 9.00)"),
        ((0.3, 0.0002, 9.4), "0.3% (<0.01 to 9)"),
        ((99.7, 90.6, 99.9998), "99.7% (91 to >99.99)"),
        ((0.0004, 0.0001, 0.0011), "0.0004% (0.0001 to 0.0011)"),
        ((0, 0, 0.654), "0% (0 to 0.7)"),
        ((100, 69.2, 100), "100% (69 to 100)"),
        ((33.33,), "33%"),
        ((1234.5,), "1,234%"),
    ],
)
def test_a_figure_has_the_digits_that_its_interval_supports(figure, words):
    assert Figure(*figure).in_words("") == words


def test_a_count_without_an_interval_has_two_digits():
    assert list(map(roughly, (1_896_226.4, 0, 0.26))) == ["1,900,000", "0", "0.26"]
