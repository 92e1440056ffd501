"""One reader for each survey or pipeline whose files have a layout of their own."""
