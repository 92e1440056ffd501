"""A reader for each format of spectrum file. `detect` tries them in turn."""
