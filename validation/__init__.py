"""Accuracy studies on the reference data; run one with `python -m validation.NAME`."""
