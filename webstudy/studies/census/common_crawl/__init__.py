"""Takes each site's pages from Common Crawl, through its static index. See docs/common-crawl.md."""
