"""Meta-search: engines as data, their replies, and rank fusion."""
