"""The steps of the job: train, score, evaluate, and what decides when they run."""
