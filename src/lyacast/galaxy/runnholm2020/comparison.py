"""What Runnholm et al. 2020 print, what we get, and why the two differ. Every figure of ours is computed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.linear.fit import RelationFit
from lyacast.galaxy.linear.least_squares import correlations, r_squared, rms, solve
from lyacast.galaxy.linear.rank import Ranking, SelectionMethod
from lyacast.galaxy.linear.sample import FitSample
from lyacast.galaxy.linear.score import RelationScore
from lyacast.galaxy.linear.terms import label
from lyacast.galaxy.linear.validate import Validation
from lyacast.galaxy.runnholm2020.relations import PRINTED_COEFFICIENTS, published_relation

OUTLIERS = ("1543+3446", "1032+2717", "1457+2232", "0938+5428")
# The table, R², RMS and cross-validation score.
_PRINTED_FITS = {"physical": (4, "0.85", "0.27", "0.39"), "observable": (6, "0.930", "0.19", "0.34")}
_PRINTED_RANKS = {
    ("physical", "forward"): "sfr ebv mass uv_size f_cov o32 w90 v95 oh",
    ("physical", "backward"): "sfr ebv mass uv_size f_cov w90 v95 o32 oh",
    ("observable", "forward"): "lum_fuv uv_size lum_i lum_u w90 lum_nii lum_oii lum_b f_cov v95 lum_halpha "
    "lum_hbeta lum_oiii",
    ("observable", "backward"): "lum_fuv uv_size lum_u lum_i lum_oii lum_b lum_nii lum_hbeta w90 f_cov "
    "lum_oiii v95 lum_halpha",
}
# The least Lyα of L06, in erg/s, that rounds to the printed 0.02e41.
_L06_AT_LEAST = 0.015e41


class PaperValue(NamedTuple):
    """One value of the paper. `note` explains a disagreement, and is empty otherwise."""

    section: str
    quantity: str
    paper: str
    ours: str
    agrees: bool
    note: str


def _number(section: str, quantity: str, paper: str, ours: float, note: str = "") -> PaperValue:
    digits = len(paper.partition(".")[2])
    agrees = f"{ours:.{digits}f}" == paper
    return PaperValue(section, quantity, paper, f"{ours:.3f}", agrees, "" if agrees else note)


def _fitted(data: Floats) -> Floats:
    intercept, slopes = solve(data)
    return intercept + data[:, :-1] @ slopes


def _linear_rms(sample: FitSample) -> tuple[float, int]:
    """The RMS in dex of a linear-space fit's positive predictions, and how many are not positive."""
    ratio = _fitted(sample.data) / sample.data[:, -1]
    return rms(np.log10(ratio[ratio > 0])), int(np.sum(ratio <= 0))


def paper_values(
    fits: Mapping[str, RelationFit],
    validations: Mapping[str, Validation],
    rankings: Mapping[str, Ranking],
    green_peas: Mapping[str, RelationScore],
) -> Iterator[PaperValue]:
    """Every value, in the paper's order. The arguments are the fields of a `Reproduction`."""
    for name in _PRINTED_FITS:
        yield from _relation(name, fits[name], validations[name])
        yield from _ranks(name, rankings[name])
    yield from _green_peas(fits["observable"], green_peas["observable"])
    yield from _standardisation(fits["observable"].sample, fits["linear"].sample)
    yield from _linear_space(fits["linear"].sample)
    yield from _equivalent_width(fits["ew"], green_peas["ew"])
    yield from _escape_fraction(fits["fesc"])
    yield from _unprinted()


def _relation(name: str, fit: RelationFit, validation: Validation) -> Iterator[PaperValue]:
    table, r2, scatter, score = _PRINTED_FITS[name]
    section, printed = f"Table {table} and Figure 1: the {name} relation", PRINTED_COEFFICIENTS[name]
    intercept = published_relation(f"runnholm2020-{name}").intercept
    omitted = (
        f"Equation 2 has no intercept, so as printed it is {intercept:.2f} dex too faint. With the printed "
        f"coefficients the least-squares intercept is {intercept:.3f}, which runnholm2020-{name} uses."
    )
    yield PaperValue(section, "intercept", "not printed", f"{fit.relation.intercept:.3f}", False, omitted)

    data = fit.sample.data.copy()
    data[fit.sample.ids == "L06", -1] = fit.relation.response(np.array(_L06_AT_LEAST))
    off, left = np.abs(fit.relation.coefficients - printed), np.abs(solve(data)[1] - printed)
    rounding = (
        "Table 2 gives the faintest galaxy, L06, one digit of Lyα: 0.02e41 erg/s. With 0.015e41, which "
        f"rounds to that, the largest difference from a printed coefficient falls from {off.max():.3f} to "
        f"{left.max():.3f}, R² is {r_squared(data[:, -1], _fitted(data)):.3f} and the RMS "
        f"{rms(_fitted(data) - data[:, -1]):.3f}. We keep the printed value. No coefficient differs by more "
        f"than {np.max(off / fit.standard_errors[1:]):.2f} of its standard error."
    )
    for term, theirs, ours in zip(fit.relation.terms, printed, fit.relation.coefficients, strict=True):
        yield _number(section, str(term), str(theirs), ours, rounding)
    yield _number(section, "R²", r2, fit.r2, rounding)
    yield _number(section, "RMS (dex)", scatter, fit.rms, rounding)
    folds = (
        f"The folds are random, and the score differs by {validation.k_fold_spread:.3f} dex from one repeat "
        "to the next. The paper's folds are not known. Leave-one-out gives "
        f"{validation.leave_one_out_rms:.3f} dex."
    )
    yield _number(section, "3-fold × 100 RMS (dex)", score, validation.k_fold_rms, folds)
    if name == "observable":
        yield _number(section, "its spread (dex)", "0.056", validation.k_fold_spread, folds)
        return
    single = correlations(fit.sample.data)[-1, :-1] ** 2
    first, second = np.argsort(-single)[:2]
    unnamed = (
        f"The paper does not name the variable. Ours is {label(fit.sample.names[first])}, and next comes "
        f"{label(fit.sample.names[second])} with {single[second]:.2f}. No printed column gives 0.48, and we "
        "have not found the cause."
    )
    yield _number(section, "R² of the best single variable", "0.48", single[first], unnamed)


def _ranks(name: str, ranking: Ranking) -> Iterator[PaperValue]:
    section = f"Table {_PRINTED_FITS[name][0] + 1} and Figure 2: the {name} variables ranked"
    for method in SelectionMethod:
        ours, printed = getattr(ranking, method), _PRINTED_RANKS[name, method].split()
        note = _where_orders_part(ranking, method, ours, printed) if ours != printed else ""
        for rank, (theirs, mine) in enumerate(zip(printed, ours, strict=True), 1):
            same = theirs == mine
            yield PaperValue(
                section, f"{method} {rank}", label(theirs), label(mine), same, "" if same else note
            )


def _where_orders_part(ranking: Ranking, method: str, ours: list[str], printed: list[str]) -> str:
    sample = ranking.sample
    moved = [rank for rank in range(len(ours)) if ours[rank] != printed[rank]]
    # Forward selection works down from rank 1, and backward selection up from the last.
    rank, kept, verb = (
        (moved[0], moved[0] + 1, "adding") if method == "forward" else (moved[-1], moved[-1], "dropping")
    )
    subsets = (sample.data[:, [*map(sample.names.index, order[:kept]), -1]] for order in (ours, printed))
    mine, theirs = (r_squared(data[:, -1], _fitted(data)) for data in subsets)
    share = ranking.frequencies[method][sample.names.index(ours[rank]), rank]
    by_mean = [label(sample.names[place]) for place in np.argsort(ranking.mean_rank(method))]
    return (
        f"The orders part at rank {rank + 1}, and later steps inherit that. There, {verb} "
        f"{label(ours[rank])} gives R² = {mine:.4f} and {verb} {label(printed[rank])} gives {theirs:.4f}. "
        f"The data do not settle it: our choice keeps that rank in {share:.0%} of resamplings. By mean rank "
        f"over the resamplings the order begins {', '.join(by_mean[:5])}."
    )


def _green_peas(fit: RelationFit, score: RelationScore) -> Iterator[PaperValue]:
    section = "Figure 3: the Green Peas"
    missed = score.predicted - score.observed
    outlier = np.isin(score.ids, OUTLIERS)
    note = (
        f"All {len(missed)} give {rms(missed):.2f} dex. The paper's figure matches the RMS without its four "
        f"outliers ({rms(missed[~outlier]):.2f}) or pooled with the LARS galaxies that were fitted "
        f"({rms(np.append(missed, fit.predicted - fit.observed)):.2f}). Table 8 is used as printed, though "
        "its lines are corrected for dust and its F_cov is evidently 1 − F_cov."
    )
    yield _number(section, "RMS (dex)", "0.5", rms(missed), note)
    worst = sorted(score.ids[np.argsort(-missed)[:4]])
    same = worst == sorted(OUTLIERS)
    misprint = "The text's 1513+3446 is not in Table 8. It is a misprint of 1543+3446." if same else ""
    named = ", ".join(sorted(OUTLIERS)).replace("1543", "1513")
    yield PaperValue(section, "the four outliers", named, ", ".join(worst), False, misprint)


def _standardisation(logged: FitSample, linear: FitSample) -> Iterator[PaperValue]:
    section = "Section 4.3.2: standardisation"
    offsets = [term.offset for term in logged.terms]
    changes: dict[str, tuple[FitSample, float | Floats]] = {
        "constants raised by 2": (logged, -2.0),
        "constants lowered by 2": (logged, 2.0),
        "constants removed": (logged, np.array(offsets)),
        "variables multiplied by 1e10": (logged, 10.0),
        "1e10 added to the variables of the linear fit": (linear, 1e10),
    }
    for quantity, (sample, shift) in changes.items():
        data = np.column_stack([sample.data[:, :-1] + shift, sample.data[:, -1]])
        change = np.abs(_fitted(data) - _fitted(sample.data)).max() / sample.data[:, -1].std()
        ours = f"predictions move by {change:.0e} of their spread"
        yield PaperValue(section, quantity, "no effect", ours, bool(change < 1e-4), "")


def _linear_space(sample: FitSample) -> Iterator[PaperValue]:
    ours, negative = _linear_rms(sample)
    luminous = sample.with_terms(*(term for term in sample.terms if term.name.startswith("lum_")))
    note = (
        f"Ours leaves out {negative} negative predictions. Beside luminosities of 1e40, the size, v95, w90 "
        "and F_cov fall below the rank cut-off of an unscaled solver, which silently gives them no weight. "
        f"Without those four we get {_linear_rms(luminous)[0]:.2f} dex, so the paper's fit probably lost "
        "them. lyacast scales every column before solving."
    )
    yield _number("Figure 4: the fit in linear space", "RMS (dex)", "0.32", ours, note)


def _equivalent_width(fit: RelationFit, peas: RelationScore) -> Iterator[PaperValue]:
    section = "Figure 5: equivalent width"
    observed, predicted = np.append(fit.observed, peas.observed), np.append(fit.predicted, peas.predicted)
    mean_alone = fit.observed.std()
    note = (
        "The paper does not print its equivalent widths; ours are L(Lyα) / L(FUV) from the rounded tables. "
        f"The fit does not survive cross-validation: {fit.relation.scatter:.2f} dex leaving one out, where "
        f"the galaxies themselves scatter by {mean_alone:.2f}."
    )
    yield _number(section, f"R² of the {len(fit.observed)} LARS galaxies above 10 Å", "0.55", fit.r2, note)
    yield _number(section, "R² with the Green Peas", "0.18", r_squared(observed, predicted), note)
    yield _number(section, "RMS with the Green Peas (dex)", "0.24", rms(predicted - observed), note)


def _escape_fraction(fit: RelationFit) -> Iterator[PaperValue]:
    section = "Figure 6: escape fraction"
    note = (
        "The paper does not print its escape fractions. Ours use the dust correction that its SFRs obey, "
        "which is not the one that its text names, so the two may differ."
    )
    yield _number(section, "R²", "0.60", fit.r2, note)
    yield _number(section, "RMS", "0.04", fit.rms, note)


def _unprinted() -> Iterator[PaperValue]:
    section = "Beyond the printed data"
    masses = "The Green Peas' stellar masses and E(B−V) are not printed."
    yield PaperValue(section, "escape fraction: RMS on the Green Peas", "0.8", "none", False, masses)
    velocities = "The velocities are not printed. A fit with `target='v_red'` takes a table that has them."
    yield PaperValue(section, "red-peak velocity: R²", "0.68", "none", False, velocities)
