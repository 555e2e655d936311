"""Corrects a census for its classifier, from a labelled sample. See docs/classifier.md."""
