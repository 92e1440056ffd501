"""Choosing a sample of quasars, training either kind of model on it, and measuring the errors."""
