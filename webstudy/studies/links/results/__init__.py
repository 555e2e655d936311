"""Reads a stored link check, and writes its reports."""
