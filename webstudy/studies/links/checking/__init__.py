"""Crawls a site or a folder, finds its links, and checks each one."""
