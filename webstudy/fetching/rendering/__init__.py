"""`-a render=`: runs a fetched page's scripts in a browser. See docs/rendering.md.

Playwright is imported only when the first page needs it.
"""
