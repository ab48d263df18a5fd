"""Searches for the best slate, or the best item for a vector."""
