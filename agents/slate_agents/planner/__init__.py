"""`planner`: learn a click model with its uncertainty, and search it for the best slate."""
