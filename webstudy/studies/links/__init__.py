"""Link checking and mirroring: references, verdicts, the site graph, the reports."""
