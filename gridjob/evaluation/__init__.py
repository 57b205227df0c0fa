"""How far past forecasts held up: frames in, frames out."""
