"""Figures of result objects; the only package that imports matplotlib."""
