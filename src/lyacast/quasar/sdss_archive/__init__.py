"""Choosing SDSS spectra from a catalogue, and downloading them."""
