"""Whether a sample's observed Lyα makes sense as a whole: its sign, its frame, and its blanks."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog import spellings
from lyacast.galaxy.catalog.cells import description
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.limit_signs import hidden_limits
from lyacast.galaxy.catalog.mapping import MappedColumn
from lyacast.galaxy.catalog.options import say_unit
from lyacast.galaxy.catalog.plausibility import Verdict, repeated_marker
from lyacast.galaxy.catalog.read import Catalog
from lyacast.galaxy.catalog.spellings import normalise
from lyacast.galaxy.catalog.units import EMISSION_POSITIVE, NEGATED, REST, UnitForm
from lyacast.galaxy.derived import equivalent_width, m_uv_from_fuv
from lyacast.galaxy.galaxies import Galaxies
from lyacast.io.cells import as_text
from lyacast.physics.magnitudes import FLAT_BETA

_SURE_SIGMA = 3.0
_FEWEST_ROWS = 3
_STRONG_EW = 40.0  # Å; emission often passes this, and absorption seldom does
# Ordinary stars give a rest EW of at most 240 Å. Faint galaxies pass that more often, so they are allowed
# twice as much for each 1.5 magnitudes past -19.5. A galaxy without a UV brightness is taken to be at -18.5.
_HIGHEST_EW, _BRIGHT, _DOUBLING, _UNKNOWN_M_UV = 240.0, -19.5, 1.5, -18.5
_LOWEST_Z = 1.5  # below which slit losses could pass for a factor of 1 + z


def check_lya(chunks: Iterable[Catalog], *, needs_every_row: bool = False) -> None:
    """Refuse a table whose observed Lyα may not mean what it was read as.

    Args:
        chunks: the whole table, with all of its columns.
        needs_every_row: whether the result is biased if non-detections are left out.
    """
    seen, doubts = Evidence(), list[str]()
    for chunk in chunks:
        with np.errstate(all="ignore"):
            doubts = _doubts(Rows(chunk.table, chunk.mapping), chunk.galaxies, seen, needs_every_row)
    Verdict([InputError(doubt, Refusal.AMBIGUOUS) for doubt in doubts], ()).enforce()


def _doubts(rows: Rows, galaxies: Galaxies, seen: Evidence, needs_every_row: bool) -> list[str]:
    doubts = list(hidden_limits(rows, galaxies, seen["limits"], needs_every_row=needs_every_row))
    for term in rows.mapping.terms(["lum_lya", "ew_lya", "ew_fuv"]):
        said = rows.mapping.options.units.get(term.variable, "")
        found = [
            *(_unreadable(term, rows, seen[term, "unreadable"]) if needs_every_row else ()),
            *filter(None, [repeated_marker(term, rows, seen[term, "marker"])]),
            *_wrong_sign(term, galaxies, seen[term, "sign"], said),
            *(
                _wrong_frame(term, rows, galaxies, seen[term, "frame"], said)
                if term.variable == "ew_lya"
                else ()
            ),
        ]
        doubts += found[:1]
    return doubts


def _unreadable(term: MappedColumn, rows: Rows, seen: Evidence) -> Iterator[str]:
    """Words in place of a number mostly mark a non-detection, which must not be lost."""
    cells = as_text(rows.table[term.column])[
        rows.cells(term.column).marks.get("?", np.zeros(rows.size, bool))
    ]
    if examples := seen.distinct(cells, 1):
        yield (
            f"{term.column!r} has cells such as {str(examples[0])[:30]!r}, and leaving their rows out "
            "could bias the result. Write an upper limit as <25, and a blank for a galaxy not observed."
        )


def _say_also(term: MappedColumn, word: str, said: str) -> str:
    """The option that adds a word to whatever the user has said of the unit."""
    return say_unit(term.variable, f"{said} {word}".strip())


def _wrong_sign(term: MappedColumn, galaxies: Galaxies, seen: Evidence, said: str) -> Iterator[str]:
    """Samples may be mostly absorbers or noise, but not nearly all absorbers, nor their strongest lines."""
    name = term.variable
    value = np.where(galaxies.is_limit(name), np.nan, galaxies.value(name))
    sure = np.abs(value) > _SURE_SIGMA * galaxies.error(name)
    strong = sure & (np.abs(value) > _STRONG_EW) & (name != "lum_lya")
    sides = (rows & side for rows in (sure, strong) for side in (value < 0, value > 0))
    lower_limits = galaxies.flags.get(f"lower_limit_{name}", False)
    below, above, far_below, far_above, lower, size = seen.totals(*sides, lower_limits, galaxies.size)
    if NEGATED in term.meaning.words and lower > size / 5:
        yield (
            f"With emission negative, the cells of {term.column!r} such as <-5 are lower limits on it, "
            "and would be left out. If they are non-detections, write them as >-5 or <5."
        )
    fewest_strong = 2 if below > above else _FEWEST_ROWS
    is_turned = below >= max(_FEWEST_ROWS, 9 * above) or far_below >= max(fewest_strong, 3 * far_above)
    if is_turned and not term.meaning.words & {NEGATED, EMISSION_POSITIVE}:
        yield (
            f"{term.column!r} is negative in {below:,.0f} of its {below + above:,.0f} significant values. If "
            f"emission is negative there, say {_say_also(term, NEGATED, said)}; if these are absorbers, "
            f"{_say_also(term, EMISSION_POSITIVE, said)}."
        )


def _remark_on_frame(rows: Rows) -> str:
    """A comment above the table that speaks of the observed frame and of EWs."""
    comments = map(str, rows.table.meta.get("comments", ()))
    on_frame = (line for line in comments if re.search(spellings.SAYS_OBSERVED_FRAME, line, re.I))
    return next((line for line in on_frame if re.search(spellings.SAYS_EW, line, re.I)), "")


def _wrong_frame(
    term: MappedColumn, rows: Rows, galaxies: Galaxies, seen: Evidence, said: str
) -> Iterator[str]:
    is_observed = term.meaning.form == UnitForm.OBSERVED
    ew = np.where(galaxies.is_limit("ew_lya"), np.nan, galaxies.value("ew_lya"))
    error, stretch = galaxies.error("ew_lya"), 1 + galaxies.value("z")
    sure = (ew > _SURE_SIGMA * error) & (stretch > 1 + _LOWEST_Z)

    beta = np.nan_to_num(galaxies.value("beta"), nan=FLAT_BETA)
    implied = equivalent_width(galaxies.measured().value("lum_lya"), rows.continuum, beta)
    # How many powers of 1 + z the EW is off by, in the direction that the other frame would mend.
    powers = np.log(ew / implied) / np.log(stretch) * (-1 if is_observed else 1)
    known = sure & np.isfinite(powers) & ~galaxies.is_limit("lum_lya")
    compared, off, agreeing = seen["flux"].totals(
        known, known & (powers > 0.7), known & (np.abs(powers) < 0.3)
    )

    m_uv = np.nan_to_num(m_uv_from_fuv(rows.continuum), nan=_UNKNOWN_M_UV)
    highest = _HIGHEST_EW * 2 ** (np.maximum(m_uv - _BRIGHT, 0) / _DOUBLING)
    detected, beyond, far_beyond = seen["size"].totals(
        *(sure & (ew - error > n * highest) for n in (0, 1, 2))
    )

    if {REST, UnitForm.OBSERVED} & set(said.split()):
        return
    text = description(rows.table[term.column]) or _remark_on_frame(rows)
    if 2 * off > compared >= _FEWEST_ROWS:
        cause = "differs by about 1 + z from the Lyα flux over the UV continuum"
    elif 2 * agreeing > compared or REST in term.meaning.words:
        return
    elif is_observed:
        is_twin = any(re.match(spellings.BEFORE_ABSORPTION, normalise(name)) for name in rows.mapping.unused)
        if not is_twin or re.search(spellings.SAYS_OBSERVED_FRAME, text, re.I):
            return
        cause = "stands beside an intrinsic or predicted EW, so it may be observed only in that sense"
    elif beyond >= max(_FEWEST_ROWS, detected / 5) or far_beyond >= max(2, detected / 25):
        cause = f"is more than stars can make in {beyond:,.0f} of {detected:,.0f} detections"
    elif re.search(spellings.IN_OBSERVED_FRAME, text, re.I):
        cause = f"is described as {text[:60]!r}"
    else:
        return
    yield (
        f"{term.column!r} {cause}. Say in which frame it is, with "
        f"{_say_also(term, UnitForm.OBSERVED, said)} or {_say_also(term, REST, said)}."
    )
