"""From feeder states to calibrated fault probabilities."""
