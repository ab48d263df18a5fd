"""Gradient descent, and the fitter of each response model. Its modules may need PyTorch."""
