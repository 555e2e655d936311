import re

import pytest
from scrapy.settings import Settings

from webstudy.runs.arguments import Argument, Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.validation import check_numeric_settings


def given(text):
    return Arguments({"x": text}, {"x": Argument("5", "")})


def test_values_are_read_in_any_case_and_defaults_stand_in():
    assert given(" 12 ").count("x", 1) == 12
    assert [given(x).flag("x") for x in ("YES", "True", "1", "no", "0")] == [1, 1, 1, 0, 0]
    assert given("Auto").choice("x", "never", "auto") == "auto"
    assert (given("1").count("y", 7), given("1").choice("y", "a", "b")) == (7, "a")


@pytest.mark.parametrize(
    ("text", "method", "more", "reason"),
    [
        ("ten", "count", [1], "it must be a whole number"),
        ("1.5", "count", [1], "it must be a whole number"),
        ("0", "count", [1], "it must be 1 or more"),
        ("9" * 12, "count", [1], "it must be at most 999,999,999"),
        ("all", "flag", [], "it must be 1 or 0"),
        ("d", "choice", ["a", "b", "c"], "it must be a, b or c"),
    ],
)
def test_a_bad_value_is_named_with_its_reason_and_a_good_one(text, method, more, reason):
    message = f"bad argument x={text}: {reason}; a good value is x=5"
    with pytest.raises(BadInput, match=f"^{re.escape(message)}$"):
        getattr(given(text), method)("x", *more)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("DOWNLOAD_TIMEOUT", 0, "more than 0"),
        ("DOWNLOAD_DELAY", "inf", "a number"),
        ("DOWNLOAD_DELAY", "-1", "0 or more"),
        ("WEBSTUDY_WORKERS", "1.5", "a whole number"),
    ],
)
def test_a_bad_setting_is_named_with_its_reason(name, value, reason):
    with pytest.raises(BadInput, match=f"bad setting {name}={value}: it must be {reason};"):
        check_numeric_settings(Settings({name: value}))


def test_a_whole_number_that_is_accepted_can_be_read():
    settings = Settings({"WEBSTUDY_WORKERS": "2.0"})
    check_numeric_settings(settings)
    assert settings.getint("WEBSTUDY_WORKERS") == 2
