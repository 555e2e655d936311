"""Turns sources into stories.

`sources` lists the files on disk and `polling` fetches the URLs. `documents` detects the format of
each, and calls the `read` of its reader: `syndication` (RSS and Atom), `jsonfeed`, `nitf`,
`newsml`, `ninjs` or `wire`. A reader hands its stories to a `collector.StoryCollector`. The other
modules are what the readers share.
"""
