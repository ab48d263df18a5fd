"""Worlds: the maths of how users answer slates, batched and free of environments."""
