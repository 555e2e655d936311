"""Sends a form as the HTML standard has a browser do. `submission.py` builds the request."""
