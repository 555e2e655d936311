"""The table census: what to survey, how a page is counted, the store and the reports."""
