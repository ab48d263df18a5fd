"""Policies, the loop that rolls them out, and the logs that it gives."""
