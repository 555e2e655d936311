"""The project's `scrapy` commands."""

import gc
import os

# This is the first of our code that a command runs. The imports to come make many objects and
# almost no garbage, and at the default threshold the collector takes a tenth of their time.
gc.set_threshold(10_000)
# NumPy would start a thread for each core, and they spin although we give them no work.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
