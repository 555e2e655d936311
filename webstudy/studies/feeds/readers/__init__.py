"""A reader for each format that stories come in, and what the readers share.

`feeds.reading` picks one of `syndication`, `jsonfeed`, `nitf`, `newsml`, `ninjs` and `wire`, and
calls its `read` with a `Findings`, which collects the stories and what is to be said about them.
"""
