"""`planner`: fit a Bayesian click model, and search it for the best slate."""
