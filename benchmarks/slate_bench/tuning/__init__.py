"""Bayesian optimisation of settings (Snoek, Larochelle and Adams, 2012)."""
