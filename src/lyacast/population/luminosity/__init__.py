"""Lyα luminosity functions."""
