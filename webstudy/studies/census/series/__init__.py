"""Censuses over time: `-a series=DIR`, and the trend that it and `scrapy report --trend` write."""
