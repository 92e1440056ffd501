"""A table of known absorbers, for fitting many quasars each at its own redshifts."""

from typing import Any

from lyacast.errors import InputError
from lyacast.inference.absorbers.dla.fit import fit_dla
from lyacast.inference.absorbers.dla.result import DlaFit
from lyacast.spectrum import Spectrum

KnownAbsorbers = dict[str, list[Any]]


def read_known_absorbers(source: Any) -> KnownAbsorbers:
    """Each `id`'s values of `z_abs`. An object listed with a blank one has none, and is searched."""
    from lyacast.io.tables.read import read_table

    table = read_table(source)
    if not {"id", "z_abs"} <= set(table.colnames) or not len(table):
        raise InputError(f"{source} needs a row for each absorber, with the columns id and z_abs.")
    known: KnownAbsorbers = {}
    for name, z_abs in zip(table["id"].tolist(), table["z_abs"].tolist(), strict=True):
        known.setdefault(str(name).strip(), []).extend([] if z_abs is None else [z_abs])
    return known


def fit_listed(spectrum: Spectrum, *, known: KnownAbsorbers, **options: Any) -> DlaFit:
    if spectrum.name not in known:
        raise InputError(f"The table of absorbers has no id {spectrum.name}. Add it; z_abs may be blank.")
    return fit_dla(spectrum, known[spectrum.name], **options)
