"""The agents that a command names, and snapshots of users' code."""
