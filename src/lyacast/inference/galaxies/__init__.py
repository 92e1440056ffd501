"""The IGM's transmission and neutral fraction, from galaxies' Lyα."""
