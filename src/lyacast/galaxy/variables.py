"""The quantities that a galaxy table can hold, in lyacast's own names and units."""

from dataclasses import dataclass
from math import inf

from lyacast.physics.cosmology import MAX_REDSHIFT


@dataclass(frozen=True)
class Variable:
    """One measured quantity.

    Attributes:
        label: its name for a person.
        unit: the unit of `Galaxies.values`, as astropy spells it; "" for none.
        typical: where the middle of any real sample lies. A column outside means something else.
        possible: a single value outside is dropped, and its row flagged.
        positive: whether zero and negative values are dropped too.
    """

    label: str
    unit: str
    typical: tuple[float, float]
    possible: tuple[float, float] = (-inf, inf)
    positive: bool = True


def _continuum(band: str) -> Variable:
    return Variable(f"L({band})", "erg/(s Angstrom)", (1e31, 1e43), (1e25, 1e45))


def _line(line: str) -> Variable:
    return Variable(f"L({line})", "erg/s", (1e31, 1e45), (1e25, 1e47))


VARIABLES: dict[str, Variable] = {
    "z": Variable("redshift", "", (0, MAX_REDSHIFT), (0, MAX_REDSHIFT), positive=False),
    "distance": Variable("luminosity distance", "Mpc", (0.01, 4e5), (0, 4e5)),
    "lum_fuv": _continuum("FUV"),
    "lum_u": _continuum("U"),
    "lum_b": _continuum("B"),
    "lum_i": _continuum("I"),
    "m_uv": Variable("M(UV)", "mag", (-26, 0), (-30, 0), positive=False),
    "beta": Variable("UV slope β", "", (-4, 3), (-8, 8), positive=False),
    "lum_halpha": _line("Hα"),
    "lum_hbeta": _line("Hβ"),
    "lum_oiii": _line("[O III]"),
    "lum_oii": _line("[O II]"),
    "lum_nii": _line("[N II]"),
    "uv_size": Variable("UV size", "kpc", (0.001, 30), (0, 200)),
    "v95": Variable("v95", "km/s", (10, 3000), (0, 1e4)),
    "w90": Variable("w90", "km/s", (10, 3000), (0, 1e4)),
    "f_cov": Variable("covering fraction", "", (0, 1.1), (-0.5, 1.5), positive=False),
    "mass": Variable("stellar mass", "solMass", (1e3, 1e13), (100, 1e14)),
    "sfr": Variable("SFR", "solMass/yr", (1e-9, 1e4), (0, 1e5)),
    "ebv": Variable("E(B−V)", "mag", (-0.2, 3), (-1, 5), positive=False),
    "ebv_mw": Variable("Milky Way's E(B−V)", "mag", (0, 3), (0, 10), positive=False),
    "o32": Variable("O32", "", (0.01, 300), (0, 1e4)),
    "oh": Variable("12 + log O/H", "", (5, 9.7), (4, 10)),
    "lum_lya": Variable("L(Lyα)", "erg/s", (1e25, 1e46), (-1e47, 1e47), positive=False),
    "ew_lya": Variable("EW(Lyα)", "Angstrom", (-300, 3000), (-1e4, 1e5), positive=False),
    "ew_fuv": Variable("L(Lyα) / L(FUV)", "Angstrom", (-500, 5000), (-1e4, 1e5), positive=False),
    "fesc_lya": Variable("Lyα escape fraction", "", (-0.1, 1.5), (-10, 100), positive=False),
    "v_red": Variable("red-peak velocity", "km/s", (-300, 1500), (-5000, 5000), positive=False),
}

NEBULAR_LINES = ("lum_halpha", "lum_hbeta", "lum_oiii", "lum_oii", "lum_nii")
# Measurements of Lyα itself: what a relation predicts, and never its input.
LYA_STRENGTHS = ("lum_lya", "ew_lya", "ew_fuv", "fesc_lya")
OBSERVED_LYA = (*LYA_STRENGTHS, "v_red")
# The column in which each row lists its derived values.
DERIVED_COLUMN = "derived"
