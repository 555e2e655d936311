"""Chooses what the pages of a census show of its figures, and draws the charts."""
