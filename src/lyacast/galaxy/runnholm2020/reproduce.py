"""Runnholm et al. 2020 redone from its printed tables, with its values beside ours."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from astropy.table import Table

from lyacast.galaxy.linear.fit import RelationFit, fit_relation
from lyacast.galaxy.linear.rank import Ranking, rank_variables
from lyacast.galaxy.linear.score import RelationScore, score_relation
from lyacast.galaxy.linear.validate import Validation, validate_relation
from lyacast.galaxy.runnholm2020.comparison import PaperValue, paper_values
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SETS = ("physical", "observable")
FIGURES = {
    1: "Predicted against observed luminosity for both sets of variables, with Monte Carlo percentiles.",
    2: "How often each variable takes each rank when the data are resampled.",
    3: "The observable relation on the Green Peas. The paper's colours are redshifts that it omits.",
    4: "The fit in linear space. Negative predictions cannot be drawn.",
    5: "Equivalent width. The shaded galaxies, at or below 10 Å, are left out of the fit.",
    6: "Escape fraction.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction(Result):
    """The paper's analyses. `plot(number=3)` draws its Figure 3; `summary()` is a Markdown report.

    Attributes:
        fits: "physical", "observable", "linear", "ew" (the target "ew_fuv") and "fesc".
        validations, rankings: "physical" and "observable".
        green_peas: the scores of "observable", "linear" and "ew" on Table 8, as printed.
        ew_scores: the fit of equivalent widths on "lars" and "green-peas", without the 10 Å cut.
        seed: of the resamplings and folds.

    Example:
        >>> import lyacast
        >>> lyacast.reproduce_paper().to_table().colnames
        ['section', 'quantity', 'paper', 'ours', 'agrees', 'note']
    """

    _drawn_by = "galaxy.runnholm2020:plot_paper_figure"

    fits: dict[str, RelationFit]
    validations: dict[str, Validation]
    rankings: dict[str, Ranking]
    green_peas: dict[str, RelationScore]
    ew_scores: dict[str, RelationScore]
    seed: int

    @property
    def checks(self) -> list[PaperValue]:
        """Each of the paper's values beside ours."""
        return list(paper_values(self.fits, self.validations, self.rankings, self.green_peas))

    def to_table(self) -> Table:
        """A row a value."""
        return Table(
            rows=self.checks, names=PaperValue._fields, meta=provenance(model="runnholm2020", seed=self.seed)
        )

    def plot(self, *, number: int = 1) -> Figure:
        """Redraw one of the paper's figures.

        Args:
            number: its number in the paper, from 1 to 6.
        """
        return self._draw(number=number)

    def summary(self) -> str:
        checks, record = self.checks, provenance(seed=self.seed)
        lines = [
            "# Runnholm et al. 2020, redone from its printed tables",
            "",
            f"lyacast {record['lyacast']}, seed {self.seed}. Of {len(checks)} values, "
            f"{sum(check.agrees for check in checks)} agree to the digits printed. "
            "A numbered note explains each of the others.",
        ]
        notes = list(dict.fromkeys(check.note for check in checks if check.note))
        explained: set[str] = set()
        for section, group in groupby(checks, key=lambda check: check.section):
            lines += ["", f"## {section}", "", "| Quantity | Paper | lyacast | |", "|---|--:|--:|---|"]
            new = []
            for check in group:
                outcome = f"note {notes.index(check.note) + 1}" if check.note else "agrees"
                lines.append(f"| {check.quantity} | {check.paper} | {check.ours} | {outcome} |")
                if check.note and check.note not in explained:
                    explained.add(check.note)
                    new += ["", f"**Note {notes.index(check.note) + 1}.** {check.note}"]
            lines += new
        return "\n".join(lines)


def reproduce_paper(*, seed: int = 0) -> Reproduction:
    """Redo Tables 4–7, Figures 1–6 and section 4.3.2 as far as the printed data allow.

    Args:
        seed: of the resamplings and folds.

    Returns:
        The fits, validations and rankings, with each of the paper's values beside ours.

    Raises:
        InputError: if the seed is negative.

    Example:
        >>> import lyacast
        >>> round(lyacast.reproduce_paper().fits["observable"].r2, 2)
        0.93
    """
    fits = {name: fit_relation(variables=name, seed=seed) for name in SETS} | {
        "linear": fit_relation(variables="observable", space="linear", min_snr=1, seed=seed),
        "ew": fit_relation(variables="observable", target="ew_fuv", seed=seed),
        "fesc": fit_relation(variables="physical", target="fesc", seed=seed),
    }
    return Reproduction(
        fits=fits,
        validations={name: validate_relation(variables=name, seed=seed) for name in SETS},
        rankings={name: rank_variables(variables=name, seed=seed) for name in SETS},
        green_peas={
            name: score_relation(fits[name].relation, "green-peas", target=fits[name].sample.target)
            for name in ("observable", "linear", "ew")
        },
        ew_scores={
            table: score_relation(fits["ew"].relation, table, target="ew_fuv", min_ew=0)
            for table in ("lars", "green-peas")
        },
        seed=seed,
    )
