"""From logs to a world, with a report on how far to trust it."""
