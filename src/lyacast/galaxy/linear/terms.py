"""How each variable enters a linear relation, and the paper's two sets of them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.derived import complete, derivable, sources
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.relation import Target
from lyacast.galaxy.variables import VARIABLES


class FitSpace(StrEnum):
    """What a fit takes the logarithm of."""

    LOG = "log"  # the response, and the variables that the paper logs
    SEMILOG = "semilog"  # those variables alone
    LINEAR = "linear"  # nothing


RESPONSES: dict[Target, str] = {
    "luminosity": "lum_lya",
    "ew": "ew_lya",
    "ew_fuv": "ew_fuv",
    "fesc": "fesc_lya",
    "v_red": "v_red",
}


@dataclass(frozen=True)
class LinearTerm:
    """The variable `name` as (x or log10 x) / scale − offset."""

    name: str
    log: bool = False
    offset: float = 0
    scale: float = 1

    def __call__(self, values: Floats) -> Floats:
        """NaN where there is no finite result."""
        with np.errstate(divide="ignore", invalid="ignore"):
            result = (np.log10(values) if self.log else values) / self.scale - self.offset
        return np.where(np.isfinite(result), result, np.nan)

    def error(self, values: Floats, errors: Floats) -> Floats:
        """The term's 1σ error, to first order."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return (errors / (np.log(10) * values) if self.log else errors) / self.scale

    def __str__(self) -> str:
        text = f"log({self.name})" if self.log else self.name
        scale = f"/{self.scale:g}" if self.scale != 1 else ""
        offset = f" − {self.offset:g}" if self.offset else ""
        return text + scale + offset


# Tables 6 and 4 of Runnholm et al. 2020, in their order.
VARIABLE_SETS: dict[str, tuple[LinearTerm, ...]] = {
    "observable": (
        LinearTerm("lum_u", True, 40),
        LinearTerm("lum_b", True, 40),
        LinearTerm("lum_i", True, 40),
        LinearTerm("lum_fuv", True, 40),
        LinearTerm("lum_halpha", True, 41),
        LinearTerm("uv_size", True),
        LinearTerm("lum_hbeta", True, 41),
        LinearTerm("lum_oiii", True, 40),
        LinearTerm("lum_oii", True, 40),
        LinearTerm("lum_nii", True, 40),
        LinearTerm("v95", scale=100),
        LinearTerm("w90", scale=100),
        LinearTerm("f_cov"),
    ),
    "physical": (
        LinearTerm("mass", True, 10),
        LinearTerm("uv_size", True),
        LinearTerm("ebv"),
        LinearTerm("o32", True),
        LinearTerm("oh", offset=7),
        LinearTerm("sfr", True),
        LinearTerm("v95", True, 2),
        LinearTerm("w90", True, 2),
        LinearTerm("f_cov"),
    ),
}
_USUAL = {term.name: term for terms in VARIABLE_SETS.values() for term in terms}
# Section 5.4: each of these targets is Lyα divided by this variable, so the sets leave it out.
_DIVIDED_OUT = {"ew": "lum_fuv", "ew_fuv": "lum_fuv", "fesc": "sfr"}


def response_name(target: Target) -> str:
    if target not in RESPONSES:
        raise InputError(f"There is no target {target!r}. Choose one of {', '.join(RESPONSES)}.")
    return RESPONSES[target]


def fit_space(space: str | None, target: Target) -> FitSpace:
    """The space of this name, or by default the paper's for the target."""
    try:
        return FitSpace(space or (FitSpace.SEMILOG if target == "fesc" else FitSpace.LOG))
    except ValueError:
        raise InputError(f"There is no space {space!r}. Choose one of {', '.join(FitSpace)}.") from None


def response_term(target: Target, space: FitSpace) -> LinearTerm:
    log = space is FitSpace.LOG
    return LinearTerm(response_name(target), log, 40 if log and target == "luminosity" else 0)


def listed(variables: str | Sequence[str] | None) -> list[str]:
    """The words of a list, or of one text with commas."""
    words = variables.split(",") if isinstance(variables, str) else variables or ()
    return [word.strip() for word in words if word.strip()]


def parse_terms(
    variables: str | Sequence[str] | None, target: Target, space: FitSpace
) -> tuple[LinearTerm, ...]:
    """Terms for a list of sets and names, or for the same joined by commas.

    A name that lyacast knows enters as in the paper, and any other column as it stands.
    `log:NAME` and `linear:NAME` choose instead.
    """
    terms: list[LinearTerm] = []
    for word in listed(variables):
        form, _, name = word.partition(":")
        if form in ("log", "linear") and name:
            new = [LinearTerm(name, log=form == "log")]
        else:
            usual = VARIABLE_SETS.get(word) or [_USUAL.get(word, LinearTerm(word))]
            new = [LinearTerm(term.name) if space is FitSpace.LINEAR else term for term in usual]
        if word in VARIABLE_SETS:
            taken = {term.name for term in terms}
            new = [term for term in new if term.name not in taken and term.name != _DIVIDED_OUT.get(target)]
        terms += new
    names = [term.name for term in terms]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{repeated[0]} is listed twice, so the variables are collinear. List it once.")
    return tuple(terms)


def usual_terms(available: Collection[str], target: Target, space: FitSpace) -> tuple[LinearTerm, ...]:
    """What a table has of whichever of the paper's sets it comes closest to holding.

    Part of a set is joined by FUV, the strongest single predictor, and by the UV slope.
    """
    order = ("physical", "observable") if target == "fesc" else ("observable", "physical")
    sets = [parse_terms(name, target, space) for name in order]
    known = derivable(available)
    closest = max(sets, key=lambda terms: np.mean([term.name in known for term in terms]))
    held = [term for term in closest if term.name in known]
    if len(held) < len(closest):
        extras = [
            term for term in parse_terms("observable,beta", target, space) if term.name in ("lum_fuv", "beta")
        ]
        held += [term for term in extras if term.name in known and term not in held]
    return tuple(held)


def is_paper_set(terms: Iterable[LinearTerm], response: str) -> bool:
    """Whether these are the variables of one of the paper's sets, as it takes them for this response."""
    targets = [target for target in RESPONSES if RESPONSES[target] == response]
    sets = [parse_terms(name, target, FitSpace.LOG) for name in VARIABLE_SETS for target in targets]
    return {term.name for term in terms} in [{term.name for term in each} for each in sets]


def own_columns(terms: Iterable[LinearTerm]) -> tuple[str, ...]:
    """The columns among `terms` that lyacast has no name for."""
    return tuple(term.name for term in terms if term.name not in VARIABLES)


def require(galaxies: Galaxies, names: Sequence[str], *, user: str) -> Galaxies:
    """`galaxies` with every one of `names`, which `user` needs, derived where the table lacks the column.

    A blank in a column that the table has stays blank: filling it would mix two calibrations.
    """
    absent = [name for name in names if name not in galaxies.values]
    if not absent:
        return galaxies
    known = derivable(galaxies.values)
    if missing := [_with_sources(name) for name in absent if name not in known]:
        raise InputError(
            f"{user} needs columns that the table lacks: {', '.join(missing)}. "
            "Add them, name yours with `columns=`, or use other variables."
        )
    full = complete(galaxies)
    return replace(
        galaxies,
        values=galaxies.values | {name: full.value(name) for name in absent},
        errors=galaxies.errors | {name: full.errors[name] for name in absent if name in full.errors},
        upper_limits=galaxies.upper_limits
        | {name: full.upper_limits[name] for name in absent if name in full.upper_limits},
    )


def _with_sources(name: str) -> str:
    return name + "".join(f" (or {' and '.join(inputs)})" for inputs in sources(name)[:1])


def label(name: str) -> str:
    """A variable's name for a figure."""
    return VARIABLES[name].label if name in VARIABLES else name
