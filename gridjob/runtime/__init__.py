"""What the job runs on: the daemon, deadlines, workers, logs and the private cluster."""
