"""Turns a stored census into figures and reports, and merges or compares censuses."""
