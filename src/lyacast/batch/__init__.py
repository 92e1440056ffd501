"""Many inputs: chunks, workers and resuming."""
