"""Spectra in the general containers: text, tables and images."""
