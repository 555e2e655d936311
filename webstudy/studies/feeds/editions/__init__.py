"""Builds each customer's edition: its stories by topic, its pictures and its files."""
