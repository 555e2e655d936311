"""Counts saved pages: finds the sources, reads their records and shares them out to workers."""
