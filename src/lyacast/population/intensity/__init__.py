"""Lyα intensity maps and their power spectra."""
