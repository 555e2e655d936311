"""What every study knows of a page: its URL, its headers, how it is parsed and why it failed."""
