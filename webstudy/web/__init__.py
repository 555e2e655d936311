"""`scrapy serve`: the forms, the list of runs and the highlighter. See docs/serve.md."""
