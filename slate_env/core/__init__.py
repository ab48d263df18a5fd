"""What a world is: its base classes, its requests, and the limits on its sizes."""
