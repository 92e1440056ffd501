"""An intensity cube on disk, with its units, coordinates and power spectrum."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.io.atomic import atomic_path, check_output
from lyacast.population.intensity.box import PeriodicBox

INTENSITY_UNIT = "erg s-1 cm-2 sr-1"


def check_cube_format(path: str | Path) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(
            f"A cube is written as {', '.join(_WRITERS)}, not {Path(path).name}. Change the extension."
        )


def write_cube(path: str | Path, cube: Floats, box: PeriodicBox, power: Table, *, overwrite: bool) -> None:
    """`power.meta` is the provenance."""
    check_cube_format(path)
    check_output(path, overwrite=overwrite)
    with atomic_path(path) as scratch:
        _WRITERS[scratch.suffix.lower()](scratch, cube.astype(np.float32), box, power)


def _facts(box: PeriodicBox, meta: dict[str, Any]) -> dict[str, tuple[Any, str]]:
    return {
        "REDSHIFT": (box.z, "of the middle of the box"),
        "BOXSIZE": (box.size, "[Mpc] comoving, no h"),
        "MEANINT": (meta["results"]["mean_intensity"], "mean nu I_nu, in the cube's unit"),
        "TOTALLUM": (meta["results"]["total_luminosity"], "[erg/s]"),
        "TOJYSR": (box.jansky_per_intensity, "times the cube gives I_nu in Jy/sr"),
        "LYACAST": (json.dumps(meta), ""),
    }


def _write_fits(path: Path, cube: Floats, box: PeriodicBox, power: Table) -> None:
    header = fits.Header(
        {"BUNIT": INTENSITY_UNIT, "BTYPE": "nu I_nu", "WCSNAME": "Comoving", "WCSNAMEA": "Observed"}
    )
    arcsec, angstrom = box.cell_size / box.mpc_per_arcsec, box.cell_size * box.angstrom_per_mpc
    observed = [("XOFFSET", "arcsec", 0.0, arcsec), ("YOFFSET", "arcsec", 0.0, arcsec)]
    systems = {
        "": [(name, "Mpc", box.size / 2, box.cell_size) for name in "XYZ"],
        "A": [*observed, ("WAVE", "Angstrom", box.wavelength, angstrom)],
    }
    for letter, axes in systems.items():
        for number, axis in enumerate(axes, 1):
            cards = zip(
                ("CTYPE", "CUNIT", "CRVAL", "CDELT", "CRPIX"), (*axis, (box.cells + 1) / 2), strict=True
            )
            header.update({f"{key}{number}{letter}": value for key, value in cards})
    header["LONGSTRN"] = "OGIP 1.0"  # The provenance goes on over several cards.
    header.update(_facts(box, power.meta))
    table = fits.table_to_hdu(Table(power.columns, meta={"EXTNAME": "POWER"}))
    fits.HDUList([fits.PrimaryHDU(cube, header), table]).writeto(path)


def _write_hdf5(path: Path, cube: Floats, box: PeriodicBox, power: Table) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs.update({key.lower(): value for key, (value, _) in _facts(box, power.meta).items()})

        def stored(name: str, values: np.ndarray, unit: str) -> Any:
            file[name] = values
            file[name].attrs["unit"] = unit
            return file[name]

        intensity = stored("intensity", cube, INTENSITY_UNIT)
        for dimension, name in zip(intensity.dims, "zyx", strict=True):
            stored(name, box.centres, "Mpc").make_scale(f"comoving {name}")
            dimension.attach_scale(file[name])
        offsets = box.centres - box.size / 2
        stored("angle", offsets / box.mpc_per_arcsec, "arcsec")
        stored("wavelength", box.wavelength + offsets * box.angstrom_per_mpc, "Angstrom")
        for name, column in power.columns.items():
            stored(f"power/{name}", np.asarray(column), str(column.unit or ""))


_WRITERS = {".fits": _write_fits, ".h5": _write_hdf5, ".hdf5": _write_hdf5}
