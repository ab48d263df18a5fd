"""From agents and tasks to results: one run, its process, and many of them at once."""
