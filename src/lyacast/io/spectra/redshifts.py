"""A table of redshifts, indexed once so that a million rows cost nothing per spectrum."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal, listing
from lyacast.io.cells import YES, parse_cells
from lyacast.io.redshift_columns import (
    RedshiftKind,
    is_redshift,
    possible_redshift_columns,
    redshift_columns,
    redshift_kind,
)
from lyacast.io.spectra.formats.hdus import open_fits
from lyacast.io.spectra.sources import file_stem, parse_sdss_name, sdss_name
from lyacast.io.tables.columns import is_id_name
from lyacast.io.tables.fits_text import RECORD_CARD
from lyacast.io.tables.read import read_table, split_part

_FILE_NAMES = ("file", "filename", "file_name", "path", "spec_file", "specfile", "spectrum")
_ID_NAMES = (
    *("targetid", "id", "name", "object", "target", "source_id"),
    *("objid", "specobjid", "catalogid", "qso", "sdss_name"),
)
_FIBER_NAMES = ("fiberid", "fiber", "fibre", "fibreid", "fiber_id")
_OTHER_ID_NAMES = ("quasar", "source", "sightline")
_NOT_OBJECT_IDS = (*_FILE_NAMES, *_FIBER_NAMES, "plate_id")
_ERROR_NAMES = ("{}_err", "{}err", "e_{}", "{}_error")
# DESI's and SDSS's errors, by the columns that show a table to be theirs. They are those of a template's fit,
# far below the uncertainty of the systemic redshift.
_FORMAL_ERRORS = {
    "zerr": ("targetid", "zwarn", "zwarning", "deltachi2", "plate", "specobjid"),
    "z_err": ("zwarning", "rchi2"),
}
_BETTER_THAN_PLAIN = (RedshiftKind.SYSTEMIC, RedshiftKind.SPECTROSCOPIC)
_PRIMARY_NAMES = ("zcat_primary", "main_primary", "sv_primary", "specprimary", "scienceprimary", "primary")
_WARNING_NAMES = ("zwarn", "zwarning")
# Δz / (1 + z), or 1500 km/s, up to which an object's rows are taken to agree.
_SAME_REDSHIFT = 0.005


def _underscored(name: str) -> str:
    return re.sub(r"[ -]+", "_", name.lower())


class Columns:
    """A table's columns by lower-case name, each read when it is first needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        names: list[str] = []
        # Of a FITS file, only the columns asked for are copied. read_table explains any fault.
        with suppress(OSError, InputError), open_fits(path) as hdus:
            table = next((hdu for hdu in hdus if hdu.is_table), None)
            # Only read_table restores the names and text that lyacast had to escape.
            names = table.column_names if table and not table.get(RECORD_CARD) else []
        self._table = None if names else read_table(path)
        names = names if self._table is None else self._table.colnames
        self.names = {name.strip().lower(): name for name in names}
        self.listed = listing(names)

    def first(self, candidates: Iterable[str]) -> str | None:
        """The first of these names that the table has, where "Z Err" is z_err."""
        spelled = {_underscored(name): name for name in reversed(self.names)}
        return next(filter(None, (spelled.get(_underscored(name)) for name in candidates)), None)

    def _values(self, name: str) -> np.ndarray:
        """A column, with its blank cells masked."""
        if name.lower() not in self.names:
            raise InputError(f"{self.path} has no column {name}, only: {self.listed}.")
        if self._table is not None:
            return self._table[self.names[name.lower()]].data
        with open_fits(self.path) as hdus:
            return next(hdu for hdu in hdus if hdu.is_table).column(name).values.copy()

    def __getitem__(self, name: str) -> np.ndarray:
        """A column. One with blank cells comes as text, so that long ids keep every digit."""
        values = self._values(name)
        return np.ma.filled(values.astype(str), "") if np.ma.is_masked(values) else np.asarray(values)

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for cells that are blank or not numbers."""
        cells = parse_cells(self._values(name), positive=redshift_kind(name) is not None)
        return np.where(np.any([*cells.marks.values()], axis=0), np.nan, cells.values)

    def redshift_columns(self, chosen: str | None) -> list[str]:
        """The columns from which a row takes the first redshift that it has."""
        if chosen:
            return [chosen.lower()]
        found = redshift_columns(self.names, self.numbers, quasars=True)
        # A photometric redshift cannot place a line, and the estimates after a plain one were passed over.
        better = [name for name in found if redshift_kind(name) in _BETTER_THAN_PLAIN]
        plain = [name for name in found if redshift_kind(name) in (RedshiftKind.PLAIN, RedshiftKind.LYA)]
        if names := better + plain[:1]:
            return names
        offered = possible_redshift_columns(self.names.values(), self.numbers)
        raise InputError(
            f"{self.path} has no column that is clearly a spectroscopic redshift, among: {self.listed}. "
            f"Name it with `z_column=`{f'; it may be among: {listing(offered)}' if offered else ''}.",
            Refusal.AMBIGUOUS,
        )

    def first_redshifts(self, names: list[str]) -> tuple[Floats, np.ndarray]:
        """Each row's first redshift among these columns (NaN if it has none), and which of them gave it."""
        values = np.array([self.numbers(name) for name in names])
        values[~is_redshift(values)] = np.nan
        first = np.isnan(values).argmin(axis=0)
        return values[first, np.arange(first.size)], first

    def redshift_errors(self, z_name: str) -> Floats | None:
        """The errors of a redshift column, unless they are a pipeline's formal ones."""
        formal = [name for name, signs in _FORMAL_ERRORS.items() if self.first(signs)]
        names = [pattern.format(z_name) for pattern in _ERROR_NAMES]
        name = self.first(name for name in names if name not in formal)
        return self.numbers(name) if name else None

    def plate_mjd_fiber(self) -> list[np.ndarray] | None:
        """These three columns as integers (-1 where blank), if the table has them."""
        names = [self.first(("plate", "plateid")), self.first(("mjd",)), self.first(_FIBER_NAMES)]
        if None in names:
            return None
        return [np.nan_to_num(self.numbers(str(name)), nan=-1).astype(np.int64) for name in names]


class CatalogEntry(NamedTuple):
    """A catalogue's row. `z` is None where its cell is blank; `name` is its id, if it was matched by file."""

    z: float | None
    z_err: float | None
    name: str
    row: int


class _Index:
    """Rows by key, through a sorted copy: far smaller and quicker to build than a dict. Case is ignored."""

    def __init__(self, keys: np.ndarray) -> None:
        self._numeric = keys.dtype.kind in "iu"
        keys = (
            keys.astype(np.int64) if self._numeric else np.strings.lower(np.strings.strip(keys.astype(str)))
        )
        self._rows = np.argsort(keys, kind="stable")
        self._keys = keys[self._rows]

    def rows(self, key: str) -> np.ndarray:
        if self._numeric and not re.fullmatch(r"\d{1,19}|-\d{1,18}", key):
            return self._rows[:0]
        if not key or (not self._numeric and 4 * len(key) > self._keys.itemsize):
            return self._rows[:0]
        # In the keys' own type, or numpy would convert every one of them for each search.
        wanted = (
            np.array(int(key)).astype(np.int64) if self._numeric else np.array(key.lower(), self._keys.dtype)
        )
        return self._rows[self._keys.searchsorted(wanted) : self._keys.searchsorted(wanted, "right")]


class RedshiftCatalog:
    """Redshifts by file name, id, TARGETID or plate, MJD and fibre."""

    def __init__(self, path: Path, z_column: str | None = None, id_column: str | None = None) -> None:
        self._columns = columns = Columns(path)
        z_names = columns.redshift_columns(z_column)
        self._z, self._z_origin = columns.first_redshifts(z_names)
        self._z_errors = [columns.redshift_errors(name) for name in z_names]
        self._column, self._numbers = cache(columns.__getitem__), cache(columns.numbers)
        self._index = cache(self._build_index)
        self._file_column = columns.first(_FILE_NAMES)
        self._id_columns = _id_columns(columns)
        if id_column:
            self._column(id_column.lower())  # which says so if there is none
            self._file_column, self._id_columns = id_column.lower(), [id_column.lower()]
        self._label_column = columns.first(_ID_NAMES)
        if not (self._file_column or self._id_columns or self._by_fiber):
            raise InputError(
                f"{path} has nothing to match spectra by, among: {columns.listed}. It needs a column file, "
                "id or TARGETID, or the columns plate, mjd and fiberid. Name another with `id_column=`."
            )

    def _build_index(self, name: str) -> _Index:
        keys = self._column(name)
        if name == self._file_column:
            keys = np.array([file_stem(cell.strip()) for cell in keys.astype(str).tolist()], dtype=str)
        return _Index(keys)

    @cached_property
    def _by_fiber(self) -> _Index | None:
        parts = self._columns.plate_mjd_fiber()
        return None if parts is None else _Index(parts[0] * 10**9 + parts[1] * 10**4 + parts[2])

    def find(self, names: Iterable[str], path: Path | None = None) -> CatalogEntry | None:
        """The row for an object known by any of `names`, or by `path` if it has that file to itself."""
        names, label = list(names), ""
        names += ["-".join(map(str, fiber)) for name in names[:1] if (fiber := parse_sdss_name(name))]
        rows = self._rows_of_file(path) if path and self._file_column else np.empty(0, int)
        if rows.size and self._label_column:
            label = str(self._column(self._label_column)[rows[0]])
        for name in names:
            if not rows.size and (fiber := parse_sdss_name(name)) and self._by_fiber:
                rows = self._by_fiber.rows(sdss_name(*fiber).replace("-", ""))
            for column in self._id_columns:
                rows = rows if rows.size else self._index(column).rows(name)
        return self._entry(rows, names[0], label) if rows.size else None

    def _entry(self, rows: np.ndarray, name: str, label: str) -> CatalogEntry:
        """What an object's rows say. A survey lists a quasar once for each time that it was observed."""
        rows = _those(rows, np.isfinite(self._z[rows]))
        if rows.size > 1 and (primary := self._columns.first(_PRIMARY_NAMES)):
            rows = _those(rows, np.isin(np.strings.lower(self._column(primary)[rows].astype(str)), [*YES]))
        if rows.size > 1 and (warning := self._columns.first(_WARNING_NAMES)):
            rows = _those(rows, self._numbers(warning)[rows] == 0)
        rows = rows[np.argsort(self._z[rows], kind="stable")]
        low, high = self._z[rows[[0, -1]]]
        if np.isnan(low):
            return CatalogEntry(None, None, label, int(rows[0]))
        if (high - low) / (1 + low) > _SAME_REDSHIFT:
            raise InputError(
                f"{self._columns.path} lists {name} {rows.size} times, at different redshifts "
                f"({low:g} to {high:g}). Keep only the right row.",
                Refusal.AMBIGUOUS,
            )
        row = int(rows[(rows.size - 1) // 2])
        errors = self._z_errors[self._z_origin[row]]
        z_err = np.nan if errors is None else float(errors[row])
        return CatalogEntry(float(np.median(self._z[rows])), z_err if 0 <= z_err <= 1 else None, label, row)

    def _rows_of_file(self, path: Path) -> np.ndarray:
        assert self._file_column is not None
        rows = self._index(self._file_column).rows(file_stem(path))
        if rows.size < 2:
            return rows
        # Files of one name in several folders: take the rows whose own folders fit.
        listed = [Path(str(cell).strip()) for cell in self._column(self._file_column)[rows]]
        here = path.resolve()
        fits = [
            here.parts[-len(cell.parts) :] == cell.parts
            or (self._columns.path.parent / cell).resolve() == here
            for cell in listed
        ]
        return _those(rows, np.array(fits))


def _id_columns(columns: Columns) -> list[str]:
    """The usual names first, then such as Name_Adopt. Other ids, which may be a tile's, come only alone."""
    usual = [name for each in _ID_NAMES if (name := columns.first([each]))]
    others = [
        name for name in columns.names if is_id_name(name) and _underscored(name) not in _NOT_OBJECT_IDS
    ]
    others += [name for name in _OTHER_ID_NAMES if name in columns.names]
    return list(dict.fromkeys(usual + [name for name in others if "name" in name or not usual]))


def _those(rows: np.ndarray, preferred: np.ndarray) -> np.ndarray:
    return rows[preferred] if np.any(preferred) else rows


def load_catalog(
    path: str | Path, z_column: str | None = None, id_column: str | None = None
) -> RedshiftCatalog:
    """The catalogue, read once a process and again only if the file changes."""
    try:
        status = split_part(path)[0].stat()
    except OSError as error:
        raise InputError(
            f"Cannot read the catalogue {path}: {error.strerror}.", Refusal.UNREADABLE
        ) from error
    return _load(Path(path), z_column, id_column, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2)
def _load(
    path: Path, z_column: str | None, id_column: str | None, version: tuple[int, ...]
) -> RedshiftCatalog:
    return RedshiftCatalog(path, z_column, id_column)
