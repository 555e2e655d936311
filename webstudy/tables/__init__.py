"""HTML tables: their structure, and whether they hold data. Imports no Scrapy."""
