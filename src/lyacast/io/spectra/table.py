"""Any table with a wavelength and a flux column: a row a pixel, or rows of arrays."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from lyacast.errors import InputError, listing
from lyacast.io.fits import FitsFile, Hdu
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import REDSHIFT_NAMES, Record, header_air, header_labels, usable_redshift
from lyacast.io.spectra.roles import assign_roles
from lyacast.io.spectra.segments import is_rest_frame, segment_of
from lyacast.limits import MAX_PIXELS, check_size

_ID_NAMES = ("targetid", "sourceid", "objid", "objectid", "object", "name", "target", "id")


def table_parts(hdu: Hdu) -> list[Part]:
    return [
        Part(
            name,
            cache(partial(hdu.column, name)),
            hdu.about(name),
            description=f"{hdu.about(name, 'TUCD')} {hdu.about(name, 'TCOMM')}",
        )
        for name in hdu.column_names
    ]


def spectrum_tables(file: FitsFile, options: SpectrumOptions) -> list[Hdu]:
    """The tables that have a wavelength and a flux."""
    named = {str(label).lower() for label in options.parts.values()} - {"none"}

    def suits(hdu: Hdu) -> bool:
        parts = [Part(name, np.ndarray) for name in hdu.column_names]  # type: ignore[arg-type]
        if not all(hdu.has(label) or label.isdecimal() for label in named):
            return False
        return {"wavelength", "flux"} <= set(assign_roles(parts, options.parts))

    return [hdu for hdu in file if hdu.is_table and suits(hdu)]


def read_fits_tables(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    """Each table is an object of its own, since nothing says that they are arms of one."""
    tables = spectrum_tables(file, options)
    records = []
    for hdu in tables:
        parts = table_parts(hdu)
        roles = assign_roles(parts, options.parts)
        roles["flux"] = roles["flux"].or_in(hdu.text("BUNIT") or file.primary.text("BUNIT"))
        labels = header_labels(hdu, file.primary)
        if len(tables) > 1:
            labels["name"] = f"{hdu.name or 'HDU'}-{hdu.number}"
        records += table_records(parts, roles, air=header_air(hdu, file.primary), **labels)
    return records


def table_records(
    parts: Sequence[Part], roles: Mapping[str, Part], *, air: bool | None, **labels: Any
) -> list[Record]:
    """The objects of a table: one, unless an id column or repeated coverage tells several apart."""
    if missing := [role for role in ("wavelength", "flux") if role not in roles]:
        raise InputError(
            f"No column is recognisably the {' or the '.join(missing)}, among: {listing(parts)}. "
            "Name them with --parts wavelength=NAME,flux=NAME,error=NAME (parts= in Python)."
        )
    wavelength = roles["wavelength"].read()
    if not wavelength.size:
        raise InputError("The table has no rows.")
    by_name = {part.name: part for part in parts if part not in roles.values()}
    ids = next((by_name[name].read() for name in _ID_NAMES if name in by_name), None)
    z_names = (name.lower().replace("_", "") for name in REDSHIFT_NAMES)
    z_part = next((by_name[name] for name in z_names if name in by_name), None)
    check_size(wavelength.shape[-1], MAX_PIXELS * (1 if ids is None else 10), "pixels in a spectrum")
    groups = _objects(wavelength, ids)

    def load(rows: np.ndarray) -> list[Any]:
        check_size(rows.size * wavelength[0].size, MAX_PIXELS, "pixels in a spectrum")
        if wavelength.ndim == 1:
            return [segment_of(roles, rows, air=air)]
        return [segment_of(roles, row, air=air) for row in rows]

    records, aliases = [], labels.get("aliases", ())
    for name, rows in groups.items():
        own = labels | ({"name": name} if len(groups) > 1 else {"aliases": (name, *aliases)})
        if z_part is not None and len(redshifts := np.unique(z_part.read()[rows])) == 1:
            own |= {"z": usable_redshift(redshifts[0]), "z_origin": f"column {z_part}"}
        used = {role: str(part) for role, part in roles.items()}
        records.append(
            Record(load=partial(load, rows), parts=used, rest_frame=is_rest_frame(roles["wavelength"]), **own)
        )
    return records


def _objects(wavelength: np.ndarray, ids: np.ndarray | None) -> dict[str, np.ndarray]:
    """The rows of each object."""
    rows = np.arange(len(wavelength))
    if ids is not None and ids.ndim == 1:
        names, first, group = np.unique(ids.astype(str), return_index=True, return_inverse=True)
        # An id that changes on every pixel is a row number.
        if wavelength.ndim > 1 or len(names) < len(rows) / 2:
            members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
            return {str(names[index]): members[index] for index in np.argsort(first)}
    if wavelength.ndim > 1 and len(rows) > 1:
        ends = np.fmax.reduce(wavelength, axis=1)
        starts = np.fmin.reduce(np.where(wavelength > 0, wavelength, np.nan), axis=1)
        if np.median(ends - starts) > 0.8 * (ends.max() - starts.min()):
            return {f"row-{row + 1}": rows[row : row + 1] for row in rows}
    return {"": rows}
