"""Gradient descent, and each response model's fitter. It alone here needs PyTorch."""
