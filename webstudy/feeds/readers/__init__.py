"""A reader for each format that stories come in, and what the readers share."""
