"""`webstudy links`: the link checker with the habits of a linter. See docs/links.md."""
