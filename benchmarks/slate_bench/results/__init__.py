"""The record of a run, its folder, and the rows and ranks that records make."""
