"""Reading spectra: one reader a format, behind the table in formats.py."""
