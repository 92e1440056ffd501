"""A galaxy's Lyα from its other properties."""
