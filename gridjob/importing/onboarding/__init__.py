"""A utility's first steps: proposing settings for its data, and checking that data."""
