"""Click models: from the scores of a slate's items to their click probabilities."""
