"""What a forecast means for a planner: reasons, losses and remedies."""
