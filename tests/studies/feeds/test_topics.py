import random

import pytest

from tests.studies.feeds import news
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.editions.topics import Topic, TopicMatcher


def is_in(folder, table, text, categories=()):
    news.put(folder, {"feeds.toml": news.toml({"a": {}}, ["."], {"space": table})})
    sorter = TopicMatcher(load_config(folder / "feeds.toml").topics)
    return sorter.topics_of(text.split("|"), categories) == {"space"}


@pytest.mark.parametrize(
    ("table", "within", "without"),
    [
        ({"any": ["rocket", "orbit"]}, "A ROCKET's fall", "sprocket rockets"),
        ({"any": "rocket*"}, "Rocketry", "sprocket"),
        ({"any": ["launch pad"]}, "the launch-\npad", "launch|pad launch padding"),
        ({"any": ["launch pad*"]}, "launch pads", "relaunch pad"),
        ({"all": ["a", "b"], "any": ["c", "d"]}, "d b a", "a b"),
        ({"all": ["a", "b"]}, "b|a", "a"),
        ({"any": ["rocket"], "none": ["salad"]}, "rocket", "rocket|salad"),
        ({"none": ["salad"]}, "anything", "salad"),
        ({"any": ["AT&T", "C++"]}, "c++", "C at the"),
        ({"any": ["Straße"]}, "STRASSE", "Strassen"),
        ({"any": ["火箭"]}, "长征火箭发射", "火车箭头"),
    ],
)
def test_words(tmp_path, table, within, without):
    assert (is_in(tmp_path, table, within), is_in(tmp_path, table, without)) == (True, False)


def test_a_storys_own_categories(tmp_path):
    assert is_in(tmp_path, {"any": ["rocket"]}, "Moon", ["SPACE"])
    assert is_in(tmp_path, {"title": "The sky"}, "Moon", ["the sky"])
    assert is_in(tmp_path, {"any": ["rocket"]}, "Moon", ["Rocket science"])
    assert is_in(tmp_path, {"categories": ["Astronomy"]}, "Moon", ["astronomy"])
    assert not is_in(tmp_path, {"categories": ["Astronomy"]}, "Astronomy", ["space"])
    assert not is_in(tmp_path, {"none": ["moon"]}, "Moon", ["space"])


def test_the_index_agrees_with_asking_each_topic():
    dice = random.Random(8)
    words = ["a", "ab", "abc", "b", "bc", "c"]

    def terms():
        phrases = (" ".join(dice.choices(words, k=dice.randint(1, 2))) for _ in range(2))
        return frozenset(x + dice.choice(["", "*"]) for x in phrases if dice.random() < 0.5)

    def has(text, term):
        return f" {term[:-1]}" in f" {text}" if term[-1] == "*" else f" {term} " in f" {text} "

    topics = [Topic(str(n), "", "", terms(), terms(), terms()) for n in range(200)]
    sorter = TopicMatcher(topics)
    for text in (" ".join(dice.choices(words, k=4)) for _ in range(200)):
        assert sorter.topics_of([text], []) == {
            x.name
            for x in topics
            if (x.any or x.all or x.none)
            and (not x.any or any(has(text, term) for term in x.any))
            and all(has(text, term) for term in x.all)
            and not any(has(text, term) for term in x.none)
        }
