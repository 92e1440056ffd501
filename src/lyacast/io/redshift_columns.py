"""What files call a redshift, and which of a table's columns hold one.

A name is a redshift only if all of it is understood: a spelling, with any of the known words before or after
it. So errors, flags, percentiles and absorbers' redshifts need no list of their own.
"""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.io.cells import SMALL_MARKERS, is_among, is_sentinel
from lyacast.spectrum import PLAUSIBLE_REDSHIFTS

# A column's numbers by its name. Only the least and greatest positive ones matter, sentinels such as 99
# apart, so a table that streams can give just those two.
ColumnValues = Callable[[str], Floats]


class RedshiftKind(IntEnum):
    """How a redshift was measured, best first."""

    SYSTEMIC = 0
    SPECTROSCOPIC = 1
    PLAIN = 2
    LYA = 3
    PHOTOMETRIC = 4


# Patterns for lower-case names without punctuation, best first. @ stands for z or redshift.
_SPELLINGS = (
    (RedshiftKind.SYSTEMIC, "@sys(temic)?|sys(temic)?@"),
    (RedshiftKind.SYSTEMIC, "@(cii(158)?|co|oiii(88|500[78])?|o3|oii|neb(ular)?)"),
    (RedshiftKind.SPECTROSCOPIC, "@(qso|quasar|em(is(sion)?)?)|(qso|quasar|emission)@"),
    (RedshiftKind.SPECTROSCOPIC, "@(sp|spect?|spectro(scopic)?)|(spec|spectro(scopic)?)@|zs"),
    (RedshiftKind.PLAIN, "(universe|rvz)?redshift|redshiftz|zred"),
    (RedshiftKind.PLAIN, "z"),
    # SDSS and DESI choose their Z from among these.
    (RedshiftKind.PLAIN, "@(vi|vis(ual)?)|vi@"),
    (RedshiftKind.PLAIN, "@(pca|pipe(line)?|rr|redrock|noqso|qn|prism|grism|grating|maxgrism)"),
    (RedshiftKind.PLAIN, "@(ha(lpha)?|hb(eta)?|mgii|mg2)"),
    (RedshiftKind.PLAIN, "@(ciii|civ)"),
    (RedshiftKind.LYA, "@ly(man)?a(lpha)?|ly(man)?a(lpha)?@"),
    (RedshiftKind.PHOTOMETRIC, "@(ph|photo?|photometric)|(photo?|photometric)@"),
    (RedshiftKind.PHOTOMETRIC, "@(peak|ml|map|pdf|b)"),
    (RedshiftKind.PHOTOMETRIC, "@(m2|minrisk)|zp"),
    (RedshiftKind.PHOTOMETRIC, "@(m1|minchi2)|za"),
)
# Words that may stand on either side of a spelling. Those of a fit make a plain redshift photometric.
_ADOPTED = "best|adopt(ed)?|final"
_SOURCE = (
    "gal(axy)?|source(?=redshift)|obj(ect)?|host|obs(erved)?|hel(io)?|cmb|true|new|"
    r"sdss|e?boss|desi|dr\d+q?|ned|simbad|muse|mosfire|nirspec|jades|vandels"
)
_FIT = "eazy|ez|lephare|lp|bagpipes|beagle|cigale|bayes|prospector|bpz|sed|fit|[pq]?500?|med(ian)?|mean"
# BAGPIPES's input_redshift gives way to its redshift_50.
_INPUT = "input"
_WORDS = f"(?:{_ADOPTED}|{_SOURCE}|{_FIT}|{_INPUT})*"

# Spellings that also name a magnitude, a zero point, a position or, with a capital, a metallicity.
_DOUBTFUL = re.compile("z(neb(ular)?|peak|ml|map|[abps])?")
_OF_A_FIT = re.compile("z(peak|ml|map)")  # never a metallicity
# In a table of quasars these are absorbers' redshifts.
_OF_ABSORBERS = ("za",)
# Beside these, z is a band.
_OTHER_BANDS = ("ri", "iy")
# Beside these, Z is a spectroscopic survey's redshift.
_OF_A_SURVEY = re.compile("z(warn(ing)?|conf|flag|qual(ity)?)|spectype|targetid|specobjid|plate")
# Of the names that are not understood, these are worth asking about, and those are not.
_MAY_BE = re.compile(r"(?i)red_?shift|(^|[\W_])c?z|z$")
_CANNOT_BE = re.compile(
    r"(?i)err|unc|sig|std|flag|warn|qual|conf|chi|risk|mag|flux|abs|dla|lls|star|gas|sun|sol|log|met|form|"
    r"[δσ☉⊙*]|^[deflnqru]_|^dz|(min|max|lo|low|lower|hi|high|up|upper|inf|sup|16|84|68|95|99|025|975)0?$"
)

_PLACEHOLDERS = (9.999, 9.9999)
_BRIGHTEST_MAGNITUDE, _HIGHEST_GALAXY = 10.0, 15.0
# In solar units or as a mass fraction, and as 12 + log O/H.
_METALLICITIES = ((0.0, 3.0), (6.5, 9.5))
# Two redshifts of one object, even a photometric one, seldom differ by more than this in ln(1 + z).
_OUTLIER = 0.15


class _Reading(NamedTuple):
    """A name that is understood. Readings sort best first; `spelling` is the name without its other words."""

    kind: RedshiftKind
    rank: tuple[int, ...]
    spelling: str


def redshift_kind(name: str) -> RedshiftKind | None:
    """The kind of redshift that a name alone would be; None if it names none."""
    reading = _read(name)
    return reading.kind if reading else None


def is_redshift(values: Floats) -> Bools:
    """Whether each is a redshift, and not blank or a placeholder such as 0, -1, 9.999 or 99."""
    return (values > 0) & (values <= PLAUSIBLE_REDSHIFTS[1]) & ~is_among(values, _PLACEHOLDERS)


def is_placeholder(values: Floats) -> Bools:
    """Whether each is what tables write for want of a redshift: 0, -1, -9, 9.999 or the like."""
    found = (values <= 0) | (values > 9.99)
    found[found] = is_among(values[found], (0, *SMALL_MARKERS, *_PLACEHOLDERS))
    return found


def redshift_columns(
    names: Iterable[str], values: ColumnValues | None = None, *, quasars: bool = False
) -> list[str]:
    """The columns that hold the objects' redshifts, best first. A row takes the first that it has.

    Args:
        names: all of the table's columns, since a bare z is judged by its neighbours.
        values: the columns' numbers, asked for only where a name leaves doubt.
        quasars: whether the rows are quasars, whose tables have no metallicities or box coordinates.
    """
    table = _Neighbours(list(names), values, quasars)
    found = [name for name in table.readings if not table.is_something_else(name)]
    return sorted(found, key=lambda name: (table.readings[name], _key(name)))


def redshift_cards(keys: Iterable[str]) -> list[str]:
    """The keys of a header that state its object's redshift, best first.

    Fewer names count than in a table, since ZP, OBS_Z and the like describe the instrument.
    """
    plain = [
        key
        for key in keys
        if (reading := _read(key))
        and reading.kind < RedshiftKind.PHOTOMETRIC
        and (_key(key) == "z" or not _DOUBTFUL.fullmatch(reading.spelling))
    ]
    return redshift_columns(plain, quasars=True)


def possible_redshift_columns(names: Iterable[str], values: ColumnValues | None = None) -> list[str]:
    """The columns to offer when asking which is the redshift, the likeliest first."""

    def could_be(name: str) -> bool:
        if not _read(name) and (not _MAY_BE.search(name) or _CANNOT_BE.search(name)):
            return False
        return values is None or bool(is_redshift(values(name)).any())

    return sorted(filter(could_be, names), key=lambda name: _read(name) is None)


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """A name in the form that patterns match. Signs that change its meaning stay, as in z', Z* and z-."""
    name = re.sub(r"\\(rm|mathrm|text(rm)?)(?![a-z])", "", name.strip().lower().replace("α", "alpha"))
    return re.sub(r"[\s_.,:#${}()\[\]\\]|-(?!$)", "", name)


@lru_cache(maxsize=4096)
def _read(name: str) -> _Reading | None:
    key = _key(name)
    if "z" not in key and "redshift" not in key:
        return None
    for rank, (kind, pattern) in enumerate(_SPELLINGS):
        spelling = pattern.replace("@", "(z|redshift)")
        if found := re.fullmatch(f"(?P<before>{_WORDS})(?P<spelling>{spelling})(?P<after>{_WORDS})", key):
            words = f"{found['before']} {found['after']}"
            is_input, is_fit = bool(re.search(_INPUT, words)), bool(re.search(_FIT, words))
            if kind == RedshiftKind.PLAIN and (is_fit or is_input):
                kind, rank = RedshiftKind.PHOTOMETRIC, rank + len(_SPELLINGS)
            is_secondary = not re.fullmatch(f"({_ADOPTED}| )*", words)
            return _Reading(kind, (is_input, rank, is_secondary), found["spelling"])
    return None


class _Neighbours:
    """A table's columns, which show what a doubtful name among them means."""

    def __init__(self, names: list[str], values: ColumnValues | None, quasars: bool) -> None:
        self.readings = {name: reading for name in names if (reading := _read(name))}
        self._names, self._values, self._quasars = names, values, quasars
        self._by_key = {_key(name): name for name in names}
        self._sure = [name for name, each in self.readings.items() if not _DOUBTFUL.fullmatch(each.spelling)]

    def is_something_else(self, name: str) -> bool:
        if name in self._sure:
            return False
        if self._is_magnitude(name) or self._is_band(name):
            return True
        if self._quasars:
            return self.readings[name].spelling in _OF_ABSORBERS
        if _key(name) == "z" and ("redshift" in self._by_key or {"x", "y"} <= self._by_key.keys()):
            return True
        return self._is_metallicity(name)

    def _span(self, name: str) -> tuple[float, float] | None:
        """The least and greatest of a column's positive values; None if there are none to see."""
        values = np.empty(0) if self._values is None else self._values(name)
        values = values[(values > 0) & ~is_sentinel(values)]
        return (values.min(), values.max()) if values.size else None

    def _is_magnitude(self, name: str) -> bool:
        span = self._span(name)
        if span is None or span[0] < _BRIGHTEST_MAGNITUDE:
            return False
        return self._quasars or span[0] > _HIGHEST_GALAXY or span[1] > PLAUSIBLE_REDSHIFTS[1]

    def _is_band(self, name: str) -> bool:
        """Whether other bands are named alike, unless they are seen to be magnitudes and this is not."""
        for letters in _OTHER_BANDS:
            bands = [self._by_key.get(_key(name).replace("z", letter)) for letter in letters]
            if all(bands):
                return not (self._span(name) and all(self._is_magnitude(str(band)) for band in bands))
        return False

    def _is_metallicity(self, name: str) -> bool:
        span, is_nebular = self._span(name), self.readings[name].spelling.startswith("zneb")
        if ("Z" not in name or _OF_A_FIT.fullmatch(self.readings[name].spelling)) and not is_nebular:
            return False
        if "Z" in name and name.replace("Z", "z") in self._names:
            return True
        if span and not any(low <= span[0] and span[1] <= high for low, high in _METALLICITIES):
            return False
        if not is_nebular and any(map(_OF_A_SURVEY.fullmatch, self._by_key)):
            return False
        # The capital says little where every name is in capitals.
        if "Z" in name and any(other != other.upper() for other in self._names):
            return True
        # Of two columns that cannot both be redshifts, the one that could be a metallicity is.
        spans = [np.log1p(found) for other in self.readings if other != name and (found := self._span(other))]
        if span is None or not spans:
            return "Z" in name and (is_nebular or (span is not None and _key(name) == "z"))
        least, greatest = np.log1p(span)
        return all(greatest < low - _OUTLIER or least > high + _OUTLIER for low, high in spans)
