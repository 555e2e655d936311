"""Decides what is news: new stories, copies, corrections, kills and what the editors hold."""
