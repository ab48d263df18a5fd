"""Response models: click probabilities from learned weights, with or without PyTorch."""
