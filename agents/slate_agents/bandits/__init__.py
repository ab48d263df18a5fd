"""Agents that explore and exploit, for users who do not change."""
