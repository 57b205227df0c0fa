"""Feeder states and outcomes as of a moment: frames in, frames out."""
