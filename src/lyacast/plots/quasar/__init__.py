"""Figures of quasars' lines, their absorbers and the models' errors."""
