"""What MakeFeed writes in NITF, ninjs and Atom is read back as the same story."""

from dataclasses import asdict, replace
from pathlib import Path

import pytest

from tests.studies.feeds.news import AS_READ
from tests.studies.feeds.test_reading import only
from webstudy.studies.feeds.body import from_html
from webstudy.studies.feeds.editions.formats import load_format
from webstudy.studies.feeds.story import Attachment, StoryCopy

BODY = (
    "<h2>Why</h2><p><b>A</b> <i>b</i> <code>c</code> <del>d</del> H<sub>2</sub>O &lt;b&gt;<br>"
    '<a href="http://a.test/?a&amp;b">e</a></p><img src="http://a.test/in.png" alt="In">'
    "<ol start=3><li>f<ul><li>g</ul></ol><blockquote>h</blockquote><pre>i\n  j</pre>"
    "<table><tr><th colspan=2>k<tr><td>l<td>m</table>"
)
STORY = StoryCopy(
    headline=AS_READ,
    body=from_html(BODY),
    link="http://a.test/1",
    byline="Night Desk",
    language="en-GB",
    categories=("Ships", "Fog"),
    published="2026-03-01T08:00:00Z",
    embargo="2026-03-01T09:00:00Z",
    expires="2026-04-01T00:00:00Z",
    abstract="No one is hurt.",
    copyright="© 2026 Wire",
    usage_terms="Not for radio.",
    notes="Adds the rescue.",
    urgency=2,
    attachments=(
        Attachment("http://a.test/1.jpg", "image/*", "The ferry", "Harbour Office"),
        Attachment("../pictures/2.png", "image/png"),
        Attachment("http://a.test/3.mp3", "audio/mpeg", "Talk"),
    ),
    key="k",
    id="i",
    version="v",
    revision=0,
    earlier=frozenset(),
    date="2026-03-01T08:00:00Z",
    timestamp="2026-03-01T08:00:00Z",
    seen=1,
    origin="o",
)


def read_back(story, name):
    return only(load_format(name, Path()).entry(story).file.data)


@pytest.mark.parametrize("name", ["nitf", "ninjs", "atom"])
def test_a_story_and_its_kill_read_back(name):
    story = asdict(read_back(STORY, name))
    assert story.pop("guid") == STORY.uri
    del story["updated"], story["serial"], story["supplier"]
    assert story == {key: getattr(STORY, key) for key in story}
    kill = read_back(replace(STORY, status="withheld", body="", attachments=()), name)
    assert (kill.guid, kill.status, kill.headline) == (STORY.uri, "withheld", STORY.headline)
