"""Hydrogen in front of a quasar, fitted together with the quasar's continuum."""
