"""Studies of the web on Scrapy. docs/api.md lists what is public."""

__version__ = "0.1.0"
