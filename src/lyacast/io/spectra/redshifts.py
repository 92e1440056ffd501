"""A table of redshifts, indexed once so that a million rows cost nothing per spectrum."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lyacast.errors import InputError, Refusal, listing
from lyacast.io.cells import parse_cells
from lyacast.io.spectra.columns import REDSHIFT_NAMES, usable_redshift
from lyacast.io.spectra.formats.hdus import open_fits
from lyacast.io.spectra.sources import file_stem, parse_sdss_name, sdss_name
from lyacast.io.tables.read import read_table

_FILE_NAMES = ("file", "filename", "file_name", "path", "spec_file", "specfile", "spectrum")
_ID_NAMES = (
    *("targetid", "id", "name", "object", "target", "source_id"),
    *("objid", "specobjid", "catalogid", "qso", "sdss_name"),
)
_FIBER_NAMES = ("fiberid", "fiber", "fibre", "fibreid", "fiber_id")


class Columns:
    """A table's columns by lower-case name, each read when it is first needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        names: list[str] = []
        # Of a FITS file, only the columns asked for are copied. read_table explains any fault.
        with suppress(OSError, InputError), open_fits(path) as hdus:
            names = next((hdu.column_names for hdu in hdus if hdu.is_table), [])
        self._table = None if names else read_table(path)
        names = names if self._table is None else self._table.colnames
        self.names = {name.strip().lower(): name for name in names}
        self.listed = listing(names)

    def first(self, candidates: Iterable[str]) -> str | None:
        """The first of these names that the table has."""
        return next((name.lower() for name in candidates if name.lower() in self.names), None)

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
        cells = parse_cells(self._values(name))
        return np.where(np.any([*cells.marks.values()], axis=0), np.nan, cells.values)

    def redshift_column(self, chosen: str | None) -> str:
        if name := chosen or self.first(REDSHIFT_NAMES):
            return name
        raise InputError(
            f"{self.path} has no column that is clearly the redshift, among: {self.listed}. "
            "Name it with `z_column=`.",
            Refusal.AMBIGUOUS,
        )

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
    """Rows by key, through a sorted copy: far smaller and quicker to build than a dict."""

    def __init__(self, keys: np.ndarray) -> None:
        self._numeric = keys.dtype.kind in "iu"
        keys = keys.astype(np.int64) if self._numeric else np.strings.strip(keys.astype(str))
        self._rows = np.argsort(keys, kind="stable")
        self._keys = keys[self._rows]

    def rows(self, key: str) -> np.ndarray:
        if self._numeric and not re.fullmatch(r"\d{1,19}|-\d{1,18}", key):
            return self._rows[:0]
        if not key or (not self._numeric and 4 * len(key) > self._keys.itemsize):
            return self._rows[:0]
        # In the keys' own type, or numpy would convert every one of them for each search.
        wanted = np.array(int(key)).astype(np.int64) if self._numeric else np.array(key, self._keys.dtype)
        return self._rows[self._keys.searchsorted(wanted) : self._keys.searchsorted(wanted, "right")]


class RedshiftCatalog:
    """Redshifts by file name, id, TARGETID or plate, MJD and fibre."""

    def __init__(self, path: Path, z_column: str | None = None) -> None:
        self._columns = columns = Columns(path)
        z_name = columns.redshift_column(z_column).lower()
        error_name = columns.first((f"{z_name}_err", f"{z_name}err", f"e_{z_name}", f"{z_name}_error"))
        self._z = columns.numbers(z_name)
        self._z_err = columns.numbers(error_name) if error_name else None
        self._file_column = columns.first(_FILE_NAMES)
        self._id_columns = [name for name in _ID_NAMES if name in columns.names]
        self._column = cache(columns.__getitem__)
        self._index = cache(self._build_index)
        if not (self._file_column or self._id_columns or self._by_fiber):
            raise InputError(
                f"{path} has nothing to match spectra by, among: {columns.listed}. "
                "It needs a column file, id or TARGETID, or the columns plate, mjd and fiberid."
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
        if rows.size and self._id_columns:
            label = str(self._column(self._id_columns[0])[rows[0]])
        for name in names:
            if not rows.size and (fiber := parse_sdss_name(name)) and self._by_fiber:
                rows = self._by_fiber.rows(sdss_name(*fiber).replace("-", ""))
            for column in self._id_columns:
                rows = rows if rows.size else self._index(column).rows(name)
        if not rows.size:
            return None
        redshifts = {usable_redshift(z) for z in self._z[rows].tolist()}
        if len(redshifts) > 1:
            message = f"{self._columns.path} lists {names[0]} {rows.size} times, at different redshifts."
            raise InputError(message, Refusal.AMBIGUOUS)
        z_err = np.nan if self._z_err is None else float(self._z_err[rows[0]])
        return CatalogEntry(redshifts.pop(), z_err if 0 <= z_err <= 1 else None, label, int(rows[0]))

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
        return rows[fits] if any(fits) else rows


def load_catalog(path: str | Path, z_column: str | None = None) -> RedshiftCatalog:
    """The catalogue, read once a process and again only if the file changes."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(
            f"Cannot read the catalogue {path}: {error.strerror}.", Refusal.UNREADABLE
        ) from error
    return _load(Path(path), z_column, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2)
def _load(path: Path, z_column: str | None, version: tuple[int, ...]) -> RedshiftCatalog:
    return RedshiftCatalog(path, z_column)
