"""Stored files, which are written whole and say their kind and version."""
