"""A quasar's intrinsic Lyα line from the red side of its spectrum."""
