"""Hydrogen's recombination lines in case B, and the star formation that powers them."""

CASE_B_BALMER_RATIO = 2.86  # Hα / Hβ
CASE_B_LYA_RATIO = 8.7  # Lyα / Hα
SFR_PER_HALPHA = 5.5e-42  # M☉/yr per erg/s, as in Table 3 of Runnholm et al. 2020
