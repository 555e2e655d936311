"""Studies of the web on Scrapy. docs/api.md lists what is public."""

__version__ = "0.2.0"
