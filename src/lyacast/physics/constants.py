"""Physical constants, in cgs unless named otherwise."""

import math

C_KMS = 299_792.458
C_ANGSTROM = C_KMS * 1e13  # Å/s
MPC_CM = 3.085_677_581_491_367e24
FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))  # of a Gaussian

LYA_WAVELENGTH = 1215.67  # Å
LYA_OSCILLATOR_STRENGTH = 0.4164
LYA_DECAY_RATE = 6.265e8  # 1/s
CLASSICAL_CROSS_SECTION = 0.0265401  # πe²/mₑc, cm²/s
