"""MakeFeed: stories, topics, formats, and packing and sending the feeds."""
