"""Predicting Lyα for a table of galaxies."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.estimate import PROBABILITIES, SUFFIXES
from lyacast.galaxy.catalog.conversion import SUMMARY_ROW
from lyacast.galaxy.catalog.read import Catalog, ColumnMapping, ColumnOptions, ColumnsLike, TableLike
from lyacast.galaxy.catalog.redshifts import require_redshift
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear import relation as linear
from lyacast.galaxy.linear.terms import response_name
from lyacast.galaxy.pooled import relation as pooled
from lyacast.galaxy.pooled.scatter import CappedPredictive
from lyacast.galaxy.relation import Predictive, Relation, Target
from lyacast.galaxy.runnholm2020.relations import PUBLISHED_RELATIONS, published_relation
from lyacast.galaxy.runnholm2020.tables import is_local_sample, read_sample
from lyacast.io.model_file import PACKAGED_DATA, read_model_file
from lyacast.provenance import provenance, with_provenance

if TYPE_CHECKING:
    from matplotlib.figure import Figure


DEFAULT_RELATION_FILE = PACKAGED_DATA / "galaxy_default.npz"


def load_relation(relation: str | Path | Relation = "default") -> Relation:
    """Open a relation between galaxies' properties and their Lyα.

    Args:
        relation: "default", "runnholm2020-observable", "runnholm2020-physical", the file of a fitted
            relation, or the result of `fit_relation`. One that is already open is handed back.

    Returns:
        A relation, which every `relation=` takes. It has a `name` and a `checksum`.

    Raises:
        InputError: if there is no such name or file, or the file holds another kind of model.

    Example:
        >>> import lyacast
        >>> lyacast.load_relation("runnholm2020-physical").name
        'runnholm2020-physical'
    """
    if not isinstance(relation, str | Path):
        loaded: Relation = getattr(relation, "relation", relation)  # the result of a fit holds one
        if not hasattr(loaded, "predict"):
            raise InputError(f"A relation is a name, a file or a fitted relation; got {relation!r}.")
        return loaded
    if relation == "default":
        return load_default()
    if isinstance(relation, str) and relation in PUBLISHED_RELATIONS:
        return published_relation(relation)
    if not Path(relation).is_file():
        raise InputError(
            f"There is no relation or file {str(relation)!r}. Choose default, "
            f"{', '.join(PUBLISHED_RELATIONS)}, or a file from `lyacast galaxy fit`.",
            Refusal.UNREADABLE,
        )
    return _read(relation)


@cache
def load_default() -> pooled.PooledRelation:
    """The relation that ships with lyacast."""
    return pooled.PooledRelation.from_file(read_model_file(DEFAULT_RELATION_FILE))


def _read(path: str | Path) -> Relation:
    content = read_model_file(path)
    if content.kind == pooled.KIND:
        return pooled.PooledRelation.from_file(content)
    if content.kind == linear.KIND:
        return linear.LinearRelation.from_file(content)
    raise InputError(f"{path} holds a {content.kind!r} model. Give a file from `lyacast galaxy fit`.")


def own_columns(relation: Relation) -> tuple[str, ...]:
    """Columns of the user's own that the relation was fitted on."""
    return getattr(relation, "own_columns", ())


def read_for(relation: Relation, source: TableLike, columns: ColumnsLike) -> Catalog:
    """Read a table with every column that the relation needs, and the Green Peas as it takes them."""
    as_printed = isinstance(relation, linear.LinearRelation) and relation.has_paper_variables
    catalog = read_sample(source, columns, extra=own_columns(relation), as_printed=as_printed)
    if not is_local_sample(source):
        check_mapping(relation, catalog.mapping)
    return catalog


def check_mapping(relation: Relation, mapping: ColumnMapping) -> None:
    """Refuse a table without the redshift that the relation needs."""
    # Of a table in which nothing is recognised, the relation has more to say.
    if getattr(relation, "uses_redshift", False) and mapping.sources:
        require_redshift(mapping)


class PredictionTable(Table):
    """An astropy table that can also draw its predictions. Slices and sorted copies can too."""

    def to_table(self) -> Table:
        """The same as a plain astropy table."""
        return Table(self)

    def plot(self) -> "Figure":
        """Predicted against observed Lyα, or the predictions alone if none was observed."""
        draw = resolve_name("lyacast.plots.galaxy.predictions:plot_predictions")
        settings = self.meta["settings"]
        return draw(self, settings["target"], columns=ColumnOptions(**settings["columns"]))


def predict_galaxies(
    source: TableLike,
    target: Target = "luminosity",
    relation: str | Path | Relation = "default",
    *,
    columns: ColumnsLike = None,
) -> PredictionTable:
    """Predict log10 of `target` for each galaxy of a table or file.

    Args:
        source: the galaxies, in any form that `read_galaxies` takes.
        target: "luminosity" (erg/s), "ew" (rest Å, over the continuum at Lyα), "ew_fuv" (Å, over the FUV
            continuum, as in Runnholm et al. 2020), "fesc" (the escape fraction) or "v_red" (km/s).
        relation: "default", "runnholm2020-observable", "runnholm2020-physical", or a fitted one or its file.
        columns: which of the table's columns hold which variables, as for `read_galaxies`.

    Returns:
        An astropy table with every input row and column, then the median (such as `pred_log_lum_lya`), its
        `_p16` and `_p84` partners, and `flags`. A row that cannot be predicted is NaN, and flagged.

    Raises:
        InputError: if a column's meaning is open to doubt, or the relation has no column to work from, or
            needs a redshift that the table lacks. `columns={"z": 0}` says that the galaxies are local.

    Example:
        >>> import lyacast
        >>> table = lyacast.predict_galaxies({"z": [6.0], "m_uv": [-20.0], "beta": [-2.2]})
        >>> print(table["pred_log_lum_lya"][0].round(1))
        42.1
    """
    loaded = load_relation(relation)
    catalog = read_for(loaded, source, columns)
    table = with_predictions(catalog.table, prediction_columns(catalog.galaxies, loaded, target))
    table.meta = with_provenance(table.meta, prediction_meta(loaded, target, catalog.mapping.settings()))
    return PredictionTable(table, copy=False)


def prediction_columns(galaxies: Galaxies, relation: Relation, target: Target) -> dict[str, np.ndarray]:
    """The columns that a prediction adds. They are rounded, so that they do not vary with the chunking."""
    name = f"pred_log_{response_name(target)}"
    predictive = relation.predict(galaxies, target)
    quantiles = reported_quantiles(predictive).round(5)
    columns = {name + suffix: row for suffix, row in zip(SUFFIXES, quantiles, strict=True)}
    return columns | {"flags": row_flags(galaxies, predictive.flags)}


def row_flags(galaxies: Galaxies, raised: Mapping[str, Bools]) -> np.ndarray:
    """The flags from reading and these, as text. A summary row needs no other reason to have no result."""
    if SUMMARY_ROW in galaxies.flags:
        raised = {name: rows & ~galaxies.flags[SUMMARY_ROW] for name, rows in raised.items()}
    return flag_text(galaxies.size, galaxies.flags, raised)


def reported_quantiles(predictive: Predictive) -> Floats:
    """The median and 68% interval, shape (3, galaxies), with any error that the whole sample may share."""
    quantiles = predictive.quantile(PROBABILITIES[:, None])
    return predictive.widened(*quantiles) if isinstance(predictive, CappedPredictive) else quantiles


def prediction_meta(relation: Relation, target: Target, columns: Mapping[str, Any]) -> dict[str, Any]:
    return provenance(model=relation.name, checksum=relation.checksum, target=target, columns=columns)


def flag_text(size: int, *groups: Mapping[str, Bools]) -> np.ndarray:
    """Each row's flags, joined by commas."""
    raised: dict[str, Bools] = {}
    for name, rows in (item for group in groups for item in group.items()):
        if rows.any():
            raised[name] = rows | raised.get(name, False)
    # Rows with the same flags share a code, so that each text is joined once.
    texts, codes = [""], np.zeros(size, dtype=np.intp)
    for name in sorted(raised):
        met, places = np.unique(codes[raised[name]], return_inverse=True)
        codes[raised[name]] = len(texts) + places
        texts += [f"{texts[code]},{name}".lstrip(",") for code in met]
    return np.array(texts)[codes]


def with_predictions(table: Table, columns: Mapping[str, np.ndarray]) -> Table:
    """The table and then these columns. An input column of the same name is kept as `<name>_input`."""
    result = Table(table, copy=False, meta=dict(table.meta))
    for name, values in columns.items():
        if name.lower() in (taken := {each.lower(): each for each in result.colnames}):
            kept = f"{taken[name.lower()]}_input"
            while kept.lower() in taken:
                kept += "_input"
            result.rename_column(taken[name.lower()], kept)
        result.add_column(values, name=name, copy=False)
    return result
