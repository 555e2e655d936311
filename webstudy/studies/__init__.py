"""The four products: the table census, the link checker, MakeFeed and meta-search.

Each has its spider in `webstudy.spiders`. None imports another.
"""
