"""What every reader hands back: arrays as the file stores them, with what it says about them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.io.fits import Hdu
from lyacast.spectrum import MAX_REDSHIFT, MIN_REDSHIFT, Spectrum

REDSHIFT_NAMES = ("REDSHIFT", "Z", "Z_QSO", "ZQSO", "Z_EM", "ZEM", "Z_SYS", "ZSYS", "Z_SPEC", "ZSPEC")
SURVEY_FLUX_UNIT = "1e-17 erg/s/cm2/A"
_EXTENSIONS = re.compile(
    r"(\.(fits?|fts|txt|dat|asc|ascii|[ect]+sv|spe?c|parquet|h5|hdf5|xml|vot))?(\.(gz|fz))?$", re.I
)


@dataclass(frozen=True, kw_only=True)
class Segment:
    """One arm, order or exposure. An empty unit, or `air` of None, means that the file does not say."""

    wavelength: np.ndarray
    flux: np.ndarray
    noise: np.ndarray | None = None
    noise_kind: str = "error"
    good: np.ndarray | None = None
    wave_unit: str = ""
    flux_unit: str = ""
    noise_unit: str = ""
    air: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Record:
    """One object of a file.

    Attributes:
        name: its label; empty for the file's only object, which takes the file's name.
        aliases: other names that a catalogue may know it by.
        load: gives its pixels, so that objects left out cost nothing. A Spectrum needs no conversion.
        parts: which columns or HDUs were read, for `lyacast inspect`.
        z, z_origin, z_flags: the file's own redshift, where it stands, and the pipeline's doubts about it.
    """

    load: Callable[[], Sequence[Segment | Spectrum]]
    parts: dict[str, str] = field(default_factory=dict)
    name: str = ""
    aliases: tuple[str, ...] = ()
    z: float | None = None
    z_origin: str = ""
    z_flags: tuple[str, ...] = ()
    rest_frame: bool = False
    resolution: float | None = None
    position: tuple[float, float] | None = None


def file_stem(path: str | Path) -> str:
    """A file's name without folders and known extensions; the dots of J0011+1446.8 stay."""
    return _EXTENSIONS.sub("", str(path).replace("\\", "/").rpartition("/")[2])


def usable_redshift(value: Any) -> float | None:
    """A stored redshift, or None for a null marker such as -1, -9999 or NaN."""
    try:
        z = float(value)
    except (TypeError, ValueError):
        return None
    return z if MIN_REDSHIFT <= z <= MAX_REDSHIFT and not isinstance(value, bool) else None


def header_labels(*hdus: Hdu) -> dict[str, Any]:
    """The Record fields that customary cards give. Earlier headers win."""

    def cards(*keys: str) -> list[tuple[str, Any]]:
        return [(key, value) for hdu in hdus for key in keys if (value := hdu.get(key)) not in (None, "")]

    key, z = next(
        (card for card in cards(*REDSHIFT_NAMES) if usable_redshift(card[1]) is not None), ("", None)
    )
    powers = [value for _, value in cards("SPEC_RES", "SPECRES", "RP") if isinstance(value, int | float)]
    return {
        "z": usable_redshift(z),
        "z_origin": f"header card {key}",
        "aliases": tuple(str(value) for _, value in cards("OBJECT", "TARGNAME", "TARGET", "SRCNAME")),
        "resolution": next((power for power in powers if 20 <= power <= 1e6), None),
    }


def header_air(*hdus: Hdu) -> bool | None:
    """Whether customary cards declare air (True) or vacuum (False) wavelengths."""
    for hdu in hdus:
        if isinstance(vacuum := hdu.get("VACUUM"), int):
            return not vacuum
        for key in ("AIRORVAC", "AIR_VAC", "WAVETYPE", "WAVE_MED", "MEDIUM"):
            if (word := hdu.text(key).lower()[:3]) in ("air", "vac"):
                return word == "air"
        if (axis := hdu.text("CTYPE1").upper()[:4]) in ("AWAV", "WAVE"):
            return axis == "AWAV"
    return None
