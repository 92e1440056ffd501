"""The `lyacast galaxy` commands."""
