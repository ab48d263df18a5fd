"""Measuring an agent in the true world, while it trains and afterwards."""
