"""Surveys live sites: finds each home page, follows its links and gives the name an outcome."""
