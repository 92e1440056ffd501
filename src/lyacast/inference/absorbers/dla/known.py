"""A table of known absorbers, for fitting many quasars each at its own redshifts."""

from lyacast.errors import InputError
from lyacast.inference.absorbers.dla.fit import fit_dla
from lyacast.inference.absorbers.dla.result import DlaFit
from lyacast.inference.absorbers.result import is_blank
from lyacast.io.tables.read import read_table
from lyacast.quasar.model import QuasarModel
from lyacast.spectrum import Spectrum

KnownAbsorbers = dict[str, list[float]]


def read_known_absorbers(path: str) -> KnownAbsorbers:
    """Each `id`'s values of `z_abs`. An object listed with a blank one has none, and is searched."""
    table = read_table(path)
    if not {"id", "z_abs"} <= set(table.colnames) or not len(table):
        raise InputError(f"{path} needs a row for each absorber, with the columns id and z_abs.")
    known: KnownAbsorbers = {}
    for name, z_abs in zip(table["id"].tolist(), table["z_abs"].tolist(), strict=True):
        if is_blank(name):
            raise InputError(f"{path} has a row with no id. Give each absorber its quasar's name.")
        known.setdefault(str(name).strip(), []).extend([] if is_blank(z_abs) else [z_abs])
    return known


def fit_listed(
    spectrum: Spectrum, *, known: KnownAbsorbers, model: QuasarModel, red_min: float, seed: int
) -> DlaFit:
    if spectrum.name not in known:
        raise InputError(f"The table of absorbers has no id {spectrum.name}. Add it; z_abs may be blank.")
    return fit_dla(spectrum, known[spectrum.name], model=model, red_min=red_min, seed=seed)
