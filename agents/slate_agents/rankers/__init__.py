"""Agents that score items, and fill the slate by those scores."""
