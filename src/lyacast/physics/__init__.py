"""Constants and pure functions."""
