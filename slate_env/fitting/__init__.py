"""Fitting a world to logs, and evaluating the fit."""
