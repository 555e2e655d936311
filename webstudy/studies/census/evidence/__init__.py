"""Leads from a verdict to the page that was counted: for the report, and for labelling."""
