"""The mirror: keeps what was downloaded, and writes it as a site that works from disk."""
