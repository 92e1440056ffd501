"""What a quasar catalogue says beyond redshifts: which spectra to distrust, and which are one quasar."""

from pathlib import Path

import numpy as np

from lyacast.arrays import Bools
from lyacast.io.spectra.redshifts import Columns
from lyacast.quasar.training.identity import Position

# A number above this in the column flags its row. The names are those of the SDSS and DESI catalogues.
BAL_ABOVE = {"bal_prob": 0.5, "bi_civ": 0.0, "bal_flag_vi": 0.0, "bal_flag": 0.0, "bal": 0.0}
_FLAG_ABOVE = BAL_ABOVE | dict.fromkeys(("flag", "flags", "zwarn", "zwarning"), 0.0)
_NO_FLAG = ("", "-", "--", "nan", "none", "false", "f", "no", "n", "ok", "good")
_QUASAR_COLUMNS = ("thing_id", "sdss_name", "targetid", "object", "quasar", "qso", "name")
_NO_LABEL = ("", "0", "-1", "--", "nan")


class SampleCatalog:
    """Flags, labels and positions by row."""

    def __init__(self, path: str | Path) -> None:
        columns = Columns(Path(path))
        self._flags = {
            name: _flagged(columns, name, _FLAG_ABOVE[key])
            for name in columns.names
            if (key := name.replace(" ", "_")) in _FLAG_ABOVE
        }
        label = columns.first(_QUASAR_COLUMNS)
        self._labels = columns[label] if label else None
        ra = columns.first(("ra", "target_ra", "plug_ra", "raj2000", "radeg"))
        dec = columns.first(("dec", "target_dec", "plug_dec", "dej2000", "decj2000", "dedeg"))
        self._positions = np.column_stack([columns.numbers(ra), columns.numbers(dec)]) if ra and dec else None

    def flagged_by(self, row: int) -> str | None:
        """The first column that flags the row."""
        return next((name for name, flagged in self._flags.items() if flagged[row]), None)

    def label(self, row: int) -> str:
        """The quasar's own id, which its repeat spectra share; empty if there is none."""
        text = "" if self._labels is None else str(self._labels[row]).strip()
        return "" if text in _NO_LABEL else text

    def position(self, row: int) -> Position | None:
        if self._positions is None:
            return None
        ra, dec = self._positions[row].tolist()
        # Catalogues mark a missing position with zeros or a number off the sky.
        return (ra, dec) if 0 <= ra <= 360 and abs(dec) <= 90 and (ra or dec) else None


def _flagged(columns: Columns, name: str, above: float) -> Bools:
    numbers, cells = columns.numbers(name), columns[name]
    flagged = numbers > above
    if cells.dtype.kind in "USO":
        words = np.strings.lower(np.strings.strip(cells.astype(str)))
        flagged |= np.isnan(numbers) & ~np.isin(words, _NO_FLAG)
    return flagged.max(axis=tuple(range(1, flagged.ndim)))
