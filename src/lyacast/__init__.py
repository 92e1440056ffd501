"""Predict the Lyα light that a source emitted, and measure the hydrogen that absorbed it."""

import lazy_loader

# The public names are listed once, in __init__.pyi, and load on first use to keep start-up instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
