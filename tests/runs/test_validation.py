import re

import pytest
from pydantic import Field, model_validator

from webstudy.runs.validation import InvalidKey, Schema, Text, Texts, validated


class Feed(Schema):
    title: Text = Field(examples=['"News"'])
    topics: Texts = []
    most: int = Field(1, ge=1, examples=[10])

    @model_validator(mode="after")
    def _has_room(self):
        if len(self.topics) > self.most:
            raise InvalidKey("topics", "there are too many")
        return self


class File(Schema):
    feeds: dict[str, Feed] = {}
    rules: list[Feed] = []


def test_one_text_stands_for_a_list():
    feed = validated(File, {"feeds": {"a": {"title": " A ", "topics": "x"}}}).feeds["a"]
    assert (feed.title, feed.topics) == ("A", ["x"])


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({}, 'feeds.a.title: it is missing, as in title = "News"'),
        ({"title": " "}, 'feeds.a.title: it is empty, as in title = "News"'),
        ({"titel": "A"}, "feeds.a.titel: there is no such key; did you mean title?"),
        ({"title": "A", "most": True}, "feeds.a.most: it must be a whole number, as in most = 10"),
        ({"title": "A", "most": 0}, "feeds.a.most: it must be 1 or more, as in most = 10"),
        ({"title": "A", "topics": ["x", 1]}, "feeds.a.topics[2]: it must be a text"),
        ({"title": "A", "topics": ["x", "y"]}, "feeds.a.topics: there are too many"),
        (3, "feeds.a: it must be a table"),
    ],
)
def test_a_mistake_is_named_by_its_key(feed, message):
    with pytest.raises(ValueError, match=f"^{re.escape(message)}$"):
        validated(File, {"feeds": {"a": feed}})


def test_the_tables_of_a_list_are_counted_from_one():
    with pytest.raises(ValueError, match=r"^rules\[2\]\.title: it is missing"):
        validated(File, {"rules": [{"title": "A"}, {}]})
