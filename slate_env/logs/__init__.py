"""Logged slates, and what can be read from them without a model."""
