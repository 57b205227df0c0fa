"""A grid whose true fault probabilities are known."""
