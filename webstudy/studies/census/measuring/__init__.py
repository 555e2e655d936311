"""Counts what the user asks for on each page: `measures=`. See docs/measures.md."""
