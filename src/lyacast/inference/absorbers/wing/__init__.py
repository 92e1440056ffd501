"""The damping wing of a neutral IGM."""
