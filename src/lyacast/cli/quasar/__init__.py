"""The `lyacast quasar` commands."""
