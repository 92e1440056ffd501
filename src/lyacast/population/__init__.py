"""Lyα of galaxy populations: luminosity functions and intensity maps."""
