"""Decides what each incoming story is: new, a duplicate, a correction or a kill.

story       One piece of news. It has an id of ours, which is its file's name in every edition.
copy        One source's rendering of a story. Two agencies that carry it make two copies.
version     A digest of a copy's headline, text and byline. A correction has a new one.
kill        A source's notice that a story must not be used. See `kills`.
guid        The id that a source gives a story.
scope       The part of a source within which guids are unique: an RSS or Atom feed, or one
            supplier's stories of one format in a folder.
name        What a source calls a story: a digest of the scope and the guid, or of its stand-in.
alias       The former id of a story that turned out to be the same as another.
origin      The file or URL that a copy was read from.

`intake.store_documents` is the way in, and `matching` has the rule of identity.
docs/stories.md has the rules as users see them.
"""
