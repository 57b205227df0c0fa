"""Files to input tables."""
