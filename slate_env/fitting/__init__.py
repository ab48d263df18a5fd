"""Fitting models to logs. Only this part of `slate_env` imports PyTorch."""
