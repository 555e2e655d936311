"""The project's `scrapy` commands."""

import gc

# This is the first of our code that a command runs. The imports to come make many objects and
# almost no garbage, and at the default threshold the collector takes a tenth of their time.
gc.set_threshold(10_000)
