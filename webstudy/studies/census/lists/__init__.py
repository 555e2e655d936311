"""Reads the names that a user lists. Every name is surveyed, or its loss is reported."""
