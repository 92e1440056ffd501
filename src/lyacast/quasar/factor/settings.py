"""Every chosen number of the factor model, and where it came from."""

# ruff: noqa: RUF009 (`assumed` and `tuned` make dataclass fields)

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from lyacast.errors import InputError, Refusal
from lyacast.io.model_file import PACKAGED_DATA
from lyacast.quasar.model import DEFAULT_RED_MIN, UNKNOWN_Z_ERR_KMS
from lyacast.settings import assumed, tuned

Pair = tuple[float, float]
Triple = tuple[float, float, float]
Numbers = tuple[float, ...]
Profile = tuple[Numbers, Numbers]  # knots, and the values that are interpolated between them

# Files of model format 1 hold no settings. These are the ones that they were trained with: never edit them.
_FORMAT_1 = PACKAGED_DATA / "quasar_format_1_settings.json"


@dataclass(frozen=True)
class FactorSettings:
    """What training takes as given. A model file stores these, and predicts with its own.

    Wavelengths are rest Å, fluxes are in units of the red side's level, and a bin is 300 km/s. Symbols and
    equations are those of the quasar method.
    """

    # Binning and noise
    level_range: Pair = assumed((1275, 1620), "Å over which the level L, the S/N and the spacing are taken")
    noise_start: float = assumed(1275, "Å beyond which the noise is measured (eq. 2, eq. 3)")
    noise_quantile: float = assumed(0.4, "q of eq. 2; below the median, for the sake of absorption lines")
    noise_scale: float = assumed(1.0, "g of eq. 2. Format 1 has 1.00076, since it rounded the divisor")
    min_noise_factor: float = assumed(0.7, "η_min of eq. 2")
    noise_differences: int = assumed(30, "With no more second differences than this, η is 1")
    excess_share: float = assumed(0.3, "c₁ of eq. 3: the share of a bin's excess χ² that counts as variance")
    excess_sigmas: float = assumed(2.5, "c₂ of eq. 3: σ of χ² allowed to noise")
    emission_scatter: Pair = assumed((0.15, 0.015), "c₃ and c₄ of eq. 3: scatter allowed to emission lines")
    excess_start: float = assumed(1224, "Å up to which e is 0, so that the forest's lines keep their weight")
    max_spacing: float = assumed(12, "Bins at which the spacing of wide pixels is capped")

    # The factor model and its robust fit
    red_start: float = assumed(DEFAULT_RED_MIN, "Å at which the red side starts")
    factors: int = assumed(30, "Learned factors")
    coarse_factors: int = tuned(4, "Learned factors in the coarse model, lowered from 6 on reference spectra")
    polynomial_sigmas: Triple = assumed((3.0, 0.5, 0.1), "Prior σ in ln flux of level, tilt and curvature")
    bumps: int = assumed(7, "Gaussian shapes for errors of flux calibration")
    bump_span: Pair = assumed((0.04, 0.56), "ln(λ / 1130 Å) of the first and last bump")
    bump_shape: Pair = assumed((0.022, 0.065), "A bump's prior σ in ln flux, and its width (σ) in ln λ")
    floor_sigma: float = assumed(0.02, "σ₀ of eq. 6: what no factor describes, in ln flux")
    floor_core: Triple = assumed(
        (8, 1216, 6), "Gaussian excess of σ₀² at Lyα: height in σ₀², centre and σ in Å"
    )
    max_residual: float = assumed(3, "Largest relative residual in eq. 6")
    guess_bins: int = assumed(5, "Bins in the first guess's running mean")
    guess_max_weight: float = assumed(100, "Cap on a bin's weight in that mean")
    guess_flux_limits: Pair = assumed((-2, 12), "Limits on a bin's flux in that mean")
    guess_min_flux: float = assumed(0.4, "Floor on that mean")
    fit_slacks: Numbers = assumed((0.06, 0.04, 0.025, 0.0), "s of eq. 6 in two coarse passes, then full ones")
    spike_sigmas: float = assumed(3.5, "c of eq. 8 above the fit")
    absorption_sigmas: float = assumed(2.3, "c of eq. 8 below the fit, where outliers are commoner")
    forest_sigmas: float = assumed(4, "c of eq. 8 below the fit in the forest")
    forest_end: float = assumed(1216, "Å at which the forest ends, for eq. 8")
    trough_bins: int = assumed(7, "Bins in the sums of eq. 9")
    trough_sigmas: float = assumed(2.5, "k of eq. 9 in the fit")
    trough_min_depth: float = assumed(0.04, "D₀ of eq. 10")
    trough_spread: int = assumed(5, "Bins in the sum of eq. 10")
    trough_ranges: tuple[Pair, ...] = assumed(((1260, 1560), (1780, 1870)), "Å where troughs are sought")

    # Alignment
    unknown_z_err_kms: float = assumed(UNKNOWN_Z_ERR_KMS, "σ_z of eq. 12 in km/s, when none is given")
    min_z_err_kms: float = assumed(250, "Least σ_z in km/s, since pipelines understate theirs")
    line_offset_kms: float = assumed(350, "σ_l of eq. 12: the lines' scatter about systemic, in km/s")
    offset_dof: float = assumed(6, "ν_δ of eq. 12")
    temperature: float = assumed(2, "θ of eq. 12, for misfit that is correlated between bins")
    alignment_slack: float = assumed(0.1, "s of eq. 6 when outliers are sought before aligning")
    alignment_leniency: float = assumed(4, "Factor by which such an outlier's weight is raised again")

    # The regression to the line
    notch_ranges: tuple[Pair, Pair] = assumed(
        ((1212, 1220), (1225, 1235)), "Å of the core and wing in eq. 14"
    )
    notch_contrast: Pair = tuned(
        (0.25, 0.45), "Contrasts at which φ of eq. 14 is 1 and 0, to remove the notch"
    )
    notch_profile: Profile = assumed(((1200, 1208, 1222, 1230), (0, 1, 1, 0)), "ψ of eq. 14 against Å")
    notch_bins: tuple[int, int] = assumed((7, 5), "Bins in the two running means of eq. 14")

    # Errors
    wing_range: Pair = assumed((1218, 1250), "Å of the red wing, on which errors are judged")
    strength_ranges: tuple[Pair, Pair] = assumed(((1208, 1222), (1275, 1295)), "Å of the peak and base in t₁")
    strength_predictor: Triple = assumed((0, 2.5, 1.2), "Least, most and centre of t₁'s contrast")
    novelty_predictor: Pair = assumed((0.3, 0.3), "Added inside and outside t₂'s logarithm")
    size_predictor: Triple = assumed((0.09, -1, 0.5), "Unit of t₃'s error, and t₃'s least and most")
    rejection_predictor: float = assumed(0.2, "Centre of t₄")
    gap_range: Pair = assumed((1260, 1345), "Å over which t₅ counts gaps")
    gap_bins: int = assumed(9, "Empty bins in a row that make a gap")
    snr_predictor: Triple = assumed((5, 100, 30), "Least, most and unit of t₇'s S/N in a bin")
    wing_slacks: Numbers = tuned((0.15, 0.05, 0.035), "s in the passes of eq. 17, revised together with κ")
    wing_widening: float = tuned(1.15, "κ of eq. 17, to restore the coverage of held-out spectra")

    # Screening
    needed_range: Pair = assumed((1260, 1620), "Å in which coverage and signal are required")
    min_span: int = assumed(80, "Bins that good pixels must span there")
    min_bins: int = assumed(10, "Bins that they must fill")
    min_total_snr: float = assumed(8, "S/N that those bins must exceed together")
    low_snr: float = assumed(4, "S/N in a bin (2 in 69 km/s) for `low_signal`, and for training")
    line_sigmas: Pair = assumed((3, 2), "σ by which α must exceed 0 with C IV, or be weak without, in eq. 21")
    weak_lines: float = assumed(0.3, "α of eq. 21 below which lines are weak")
    civ_range: Pair = tuned((1535, 1560), "Å of C IV for `no_civ`, narrowed on the reference spectra")
    bal_range: Pair = assumed((1410, 1545), "Å in which a trough raises `bal_like`")
    bal_sigmas: float = assumed(3, "k of eq. 9 for `bal_like`")
    bal_depth: float = assumed(0.2, "D of eq. 9 above which it is raised")
    doubtful_offset_kms: float = assumed(1800, "Offset in km/s for `doubtful_redshift`")
    coarse_spacing: float = assumed(2, "Spacing in bins above which `low_resolution` is raised")
    unusual_factors: float = tuned(2.5, "Mean square factor that about 1% of unseen quasars exceed")
    unusual_rejection: float = tuned(0.25, "Rejected share ρ that about 1% of unseen quasars exceed")
    stellar_sigmas: float = assumed(3, "σ at which a stellar absorption line counts")
    stellar_lines: int = assumed(2, "Such lines that make a star of an object with weak emission")

    # Training: the forest
    min_wing_bins: int = assumed(5, "Bins of the red wing that a training spectrum must cover")
    proximity_kms: Profile = assumed(((2, 3, 4), (300, 1000, 3000)), "v_p of eq. 22 in km/s, against z")
    min_velocity_kms: float = assumed(50, "v_min of eq. 22 in km/s")
    forest_edge_kms: float = assumed(600, "v_e of eq. 22 and eq. 23: km/s over which the forest sets in")
    peak_range: Pair = assumed((1217, 1228), "Å whose flux gives the line's height H in eq. 23")
    peak_quantile: float = assumed(0.6, "The quantile of that flux")
    peak_limits: Pair = assumed((1.2, 8), "H₀ of eq. 23, which is also the least H, and the most")
    peak_width_kms: float = assumed(3500, "v_H of eq. 23 in km/s")
    forest_variance: Pair = assumed((0.35, 0.5), "γ₁ and γ₂ of eq. 23")
    opaque_forest: Pair = assumed((4.7, 1217), "Above this z, nothing below this Å is used")
    damping_wing: Pair = assumed((5.7, 1226), "The same, where neutral gas may dim the line")
    airglow_width: float = assumed(12, "Observed Å masked on each side of the Earth's own Lyα")

    # Training: the factors
    aligning_rounds: int = assumed(4, "Rounds of EM with the coarse model, each after aligning afresh")
    max_rounds: int = assumed(12, "Most rounds with all factors")
    round_slacks: Pair = assumed((0.03, 0.02), "s of eq. 6 in the aligning rounds, and in the next; then 0")
    settled: float = assumed(0.002, "RMS change of the fitted ln flux at which the rounds end")
    start_weight: float = assumed(200, "Weight at which a residual counts half, when factors are started")
    start_bins: int = assumed(3, "Bins over which those residuals are averaged")
    basis_precision: float = assumed(1000, "Λ of eq. 24 for a learned shape; it is 1 for the mean")
    log_curvature: Profile = tuned(
        ((1185, 1203, 1212, 1220, 1228), (-4.1, -3.5, -2.3, -2.3, -2.8)),
        "log₁₀ ς of eq. 25 against Å, to keep the forest's ripples out of the blue wing",
    )
    mean_curvature: float = assumed(5, "Factor on ς for the mean")

    # Training: the regression and the error modes
    half_weight_snr: float = assumed(29, "S½: the S/N in a bin at which ω of eq. 26 is a half")
    emphasis: Profile = assumed(
        ((1350, 1450, 1600, 1700, 1970), (1, 1.4, 0.9, 0.5, 0.5, 0)),
        "Weight in the distance between spectra: of the bins below each Å, then of the rest",
    )
    feature_bins: Pair = assumed((50, 2), "σ in bins of the smoothing for the continuum, and for slopes")
    slope_share: float = assumed(0.75, "Size of the slopes beside the lines in that distance")
    foot_ranges: tuple[Pair, Pair] = assumed(((1260, 1268), (1260, 1295)), "Å of the line's foot and base")
    foot_profile: Profile = assumed(
        ((1185, 1205, 1255, 1280), (0, 1.3, 1.3, 0)), "Hand-drawn rise of the line with its foot, against Å"
    )
    max_centres: int = assumed(1000, "Most kernel centres, which keeps the cost linear in the spectra")
    sharpnesses: Numbers = assumed((0.4, 0.8, 1.6), "Trial values of β, the inverse squared length scale")
    ridges: tuple[float, float, int] = assumed(
        (0.005, 0.16, 11), "Least, most and number of trial ζ in eq. 26"
    )
    prior_variances: Triple = assumed((0.1, 0.025, 0.0001), "V₁, V₂ and V₃ of eq. 26")
    outlying_miss: float = assumed(2, "Median misses beyond which a training line is down-weighted")
    fine_structure: Pair = assumed((0.5, 3), "ε of eq. 28, and the correlation length n in bins")
    intrinsic_modes: int = assumed(22, "Modes kept of eq. 28")
    factor_modes: int = assumed(6, "Modes kept of the line's response to the factors")
    response_ridge: float = assumed(0.1, "Ridge in the fit of that response")

    # Training: the calibration
    folds: int = assumed(5, "Folds within the training set")
    enough_held_out: int = assumed(1500, "Held-out spectra after which no further fold is trained")
    degraded_share: float = assumed(0.4, "Chance of each of noise, gap, early end, late start and wrong z")
    log_added_noise: Pair = assumed((-1.5, -0.7), "Range of log₁₀ of the σ added to a bin")
    gap_centres: Pair = assumed((1280, 1600), "Range of a gap's centre in Å")
    gap_half_widths: Pair = assumed((10, 30), "Range of its half width in Å")
    early_ends: Pair = assumed((1560, 1700), "Range of an early end in Å")
    latest_start: float = assumed(1350, "Latest start in Å")
    added_z_err_kms: float = assumed(UNKNOWN_Z_ERR_KMS, "σ of a wrong z in km/s")
    wide_pixel_share: float = assumed(0.15, "Chance of wide pixels")
    wide_pixel_bins: tuple[int, int] = assumed((2, 8), "Range of their width in bins")
    clear_forest: Pair = assumed((1.7, 1217), "From this z up, no error below this Å is used")
    min_truth_weight: float = assumed(25, "Weight in ln flux that a bin needs to show an error")
    min_ratio: float = assumed(0.05, "Floor on observed over predicted flux")
    scale_knots: Numbers = assumed((1150, 1185, 1205, 1215, 1224, 1236, 1250, 1264, 1285), "Å of R₀'s knots")
    scale_core: Pair = assumed((1215, 7), "Centre and σ in Å of the Gaussian term of the other R")
    scale_sigma: float = assumed(0.3, "σ_R of eq. 29")
    correlated_bins: float = assumed(10, "n_c of eq. 29: bins that count as one independent error")
    dofs: Numbers = assumed((5.0, 7.0, 10.0, 20.0), "Trial values of ν")


def stored_settings(metadata: Mapping[str, Any]) -> FactorSettings:
    """The settings of a model file. No default stands in for one, so no edit above can change the model."""
    stored = metadata["settings"] if "settings" in metadata else json.loads(_FORMAT_1.read_text())
    if odd := stored.keys() ^ {field.name for field in fields(FactorSettings)}:
        raise InputError(
            f"The model file and this lyacast disagree on whether there is a setting {min(odd)}. "
            "Upgrade lyacast, or train the model again.",
            Refusal.UNREADABLE,
        )
    return FactorSettings(**{name: _with_tuples(value) for name, value in stored.items()})


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
