"""Tasks: their definition, the reference ones, suites, and finding one by name."""
