"""Writes the results of a search for a reference manager, as BibTeX or RIS."""
