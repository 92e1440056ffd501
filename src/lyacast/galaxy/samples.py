"""The two tables that Runnholm et al. 2020 print."""

from lyacast.galaxy.catalog import Catalog, read_galaxies
from lyacast.io.model_file import PACKAGED_DATA

SAMPLE_FILES = {
    "lars": PACKAGED_DATA / "lars.csv",
    "green-peas": PACKAGED_DATA / "green_peas_as_printed.csv",
}


def lars() -> Catalog:
    """Tables 1–3: all 42 LARS and eLARS galaxies. The paper fits the 37 with Lyα S/N ≥ 1."""
    return read_galaxies(SAMPLE_FILES["lars"])


def green_peas() -> Catalog:
    """Table 8, as printed: 25 Green Peas.

    Unlike LARS, its `f_cov` is evidently the residual flux, 1 − F_cov, and its lines are corrected for dust.
    """
    return read_galaxies(SAMPLE_FILES["green-peas"])
