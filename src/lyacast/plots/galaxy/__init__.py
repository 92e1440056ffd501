"""Figures of galaxies' Lyα and its uses."""
