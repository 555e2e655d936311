"""Follows the links in the source of a site as its generator would, without running anything.

`generators.toml` holds all that differs between generators, and `rules` reads it. `finding` finds
a file's site, `configuration` reads its settings, `site` knows its files and their URLs, `content`
reads a page, and `resolving` follows a link.
"""
