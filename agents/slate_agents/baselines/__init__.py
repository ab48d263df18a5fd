"""Simple agents that any other should be compared with."""
