"""Proximate damped Lyα absorbers."""
