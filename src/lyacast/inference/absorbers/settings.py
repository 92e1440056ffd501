"""The numbers that the absorber fits rest on, each with its origin.

`docs/absorber-method.md` lists them, and an equation's number here is that page's. "Tuned" values were chosen
on absorbers injected into the reference quasars (`validation/dla.py` and `validation/wing.py`).
"""

from dataclasses import dataclass

from lyacast.settings import assumed, tuned


@dataclass(frozen=True)
class AbsorberSettings:
    """Velocities are in km/s from the quasar, wavelengths in rest Å, and columns are log₁₀ N(H I) / cm⁻²."""

    # The binned data
    bin_width: float = assumed(1.0, "Å; about the length over which the forest is correlated (eq. 1)")
    pixels_per_fwhm: float = assumed(2.3, "The instrument's FWHM in pixels, where it is unknown")
    coarsest_pixel: float = assumed(300, "km/s; with wider pixels, the resolution must be given")
    zero_level_error: float = assumed(0.01, "σ₀, of the continuum: what sky subtraction leaves (eq. 2)")
    noise_window: tuple[float, float] = assumed(
        (1245, 1450), "Å; where the noise scale κ is measured (eq. 2)"
    )

    # The continuum
    modes: int = assumed(22, "K, the continuum modes that are fitted (eq. 3)")
    forest_mode_weight: float = assumed(0.3, "What the forest counts for when those modes are chosen")
    ripple: tuple[float, float] = assumed(
        (0.02, 4), "Height in ln flux and width in Å of added fine structure (eq. 3)"
    )
    wing_depth_offset: float = assumed(15, "Å above `red_min` at which a wing's depth is read (eq. 5)")
    probe_depth: float = assumed(0.04, "δ, the depth that probes the predictor's response (eq. 5)")
    response_smoothing: float = assumed(1000, "km/s; finer structure in the response is noise (eq. 5)")
    max_linear_depth: float = assumed(0.08, "A DLA's wing depth above which the prediction is made again")

    # Damped absorbers
    log_nhi: tuple[float, float] = assumed((19.0, 22.7), "Range of the flat prior on log N")
    min_given_log_nhi: float = assumed(18, "Its lower end at a given redshift, which may hold nothing")
    min_leaky_log_nhi: float = assumed(20, "Its lower end for a trough with light in it")
    unseen_log_nhi: float = assumed(17, "The lowest log N drawn for an absorber that was not detected")
    proximate_velocity: float = assumed(3000, "km/s either side of the quasar that count as near it")
    farthest_velocity: float = assumed(-12_000, "km/s; the blue end of the search")
    intervening_odds: float = assumed(3, "The prior density near the quasar, over that farther off")
    forest_mimics_dla_z: float = tuned(5.5, "Redshift above which the forest alone makes such troughs")
    max_covering: float = assumed(0.95, "Upper end of the flat prior on the covering fraction (eq. 8)")
    disc_slope: float = assumed(-1.5, "α, the slope in f_λ of the accretion disc's light (eq. 8)")
    emission_width: tuple[float, float] = assumed((0.1, 40), "Å; range of the log-flat prior on W (eq. 9)")
    emission_fwhm: tuple[float, float] = assumed(
        (200, 1500), "km/s; range of the log-flat prior on its FWHM (eq. 9)"
    )
    emission_offset: float = assumed(400, "km/s; σ of its offset from the absorber (eq. 9)")

    # Narrow lines
    class_transmission: tuple[float, ...] = assumed(
        (1, 0.96, 0.87, 0.68, 0.38, 0.11, 0, 1.05), "μ of each class; the last is excess light (eq. 13)"
    )
    class_scatter: tuple[float, ...] = assumed(
        (0.01, 0.027, 0.055, 0.11, 0.14, 0.065, 0.012, 0.15), "ρ, the scatter within each class (eq. 13)"
    )
    class_edges: tuple[float, ...] = assumed(
        (0.985, 0.925, 0.79, 0.54, 0.22, 0.03), "The transmissions that part the classes (eq. 16)"
    )
    excess_share: float = assumed(0.005, "The last class's share, of that of the three clearest (eq. 16)")
    bad_bin_share: float = assumed(0.001, "ε, the chance that a bin fits no class (eq. 13)")
    states: int = assumed(24, "S, the states that the likelihood is averaged over (eq. 14)")
    forest_redshifts: tuple[float, float] = assumed((2.5, 5), "The two redshifts of the next three settings")
    forest_scatter: tuple[float, float] = tuned(
        (1.1, 0.8), "Scatter of the forest's ln τ, against bias at z ≈ 5 (eq. 16)"
    )
    far_weight: tuple[float, float] = tuned(
        (0.75, 0.33), "w in the forest, for coverage and against that bias (eq. 14)"
    )
    near_weight: tuple[float, float] = tuned((0.75, 0.65), "w near the quasar, likewise (eq. 14)")
    red_weight: float = tuned(0.9, "w redward of the quasar, for coverage (eq. 14)")
    weight_velocities: tuple[float, ...] = assumed(
        (-4000, -1000, 1000), "km/s at which those three weights hold"
    )
    proximity_velocity: tuple[float, float] = assumed(
        (300, 15_000), "km/s; range of the log-flat prior on u (eq. 15)"
    )
    opacity_scatter: float = assumed(0.35, "σ of a, a sightline's offset in ln τ (eq. 15)")
    forest_start_scatter: float = assumed(400, "km/s, added in quadrature to the redshift's error (eq. 15)")
    forest_start_width: float = assumed(350, "Δ, the km/s over which the forest sets in (eq. 15)")
    late_darkening: tuple[float, ...] = assumed(
        (5.2, 1.3, 0.85), "From this z, over this span, ln τ_eff gains this much a unit of z (eq. 15)"
    )
    metal_share: tuple[float, float] = tuned(
        (0.03, 0.5), "Range of the log-flat prior on φ, the share of bins with metals (eq. 16)"
    )
    metal_log_depth: tuple[float, float] = assumed((-2.8, 1.4), "Mean and σ of a metal line's ln τ (eq. 16)")

    # The evidence
    max_log_step: float = assumed(0.35, "The largest change of ln flux in one Newton step (eq. 18)")
    min_curvature: float = assumed(0.3, "Floor on a bin's curvature, of that for a known class (eq. 18)")
    cold_blurs: tuple[float, ...] = assumed(
        (0.25, 0.12, 0.05, 0.02, 0.01), "β at each Newton step from ξ = 0"
    )
    warm_blurs: tuple[float, ...] = assumed((0.07, 0.025, 0.01), "β at each Newton step from a neighbour's ξ")
    max_last_gain: float = assumed(2, "Cap on g·Δξ, the last Newton step's gain (eq. 20)")

    # Detection
    detection_cost: float = tuned(4, "ln Bayes factor that an absorber must earn (eq. 22)")
    metal_detection_cost: float = tuned(2.5, "The same, at the redshift of metal lines (eq. 22)")
    leak_cost: float = tuned(3.5, "What emission or partial cover must earn besides (eq. 22)")
    given_leak_cost: float = tuned(2, "The same, at a given redshift (eq. 22)")
    leak_hint: float = assumed(2, "ln Bayes factor of a leaky trough that an upper limit must allow for")
    trough_core: float = assumed(300, "km/s from a trough's centre within which data must lie")
    unfitted_trough: tuple[float, float] = assumed(
        (0.3, 4), "A trough is left below this share of the model, by so many σ"
    )
    wing_x_hi: float = assumed(0.1, "A wing is detected when 99% of x_HI lies above this")
    ionised_redshifts: tuple[float, float] = assumed(
        (5.8, 6.8), "Where a transparent IGM's prior odds fall (eq. 25)"
    )
    ionised_x_hi: float = assumed(1e-4, "x_HI below which uniform gas transmits (eq. 25)")
    dla_as_good: float = assumed(-4, "ln Bayes factor above which a DLA explains a wing as well (eq. 26)")
    dla_better: float = assumed(6, "ln Bayes factor above which it explains it better (eq. 26)")
    min_density: float = assumed(0.001, "Floor on one quasar's density of x_HI, when combined (eq. 27)")

    # Metal lines
    metal_line_sigma: float = assumed(35, "km/s; σ of a line before the instrument (eq. 23)")
    metal_continuum: float = assumed(1500, "km/s; width of the running median (eq. 23)")
    metal_depth_floor: float = assumed(0.005, "Error of a depth that no S/N removes (eq. 23)")
    metal_strength: tuple[float, float] = assumed(
        (0.03, 3), "Range of the log-flat prior on t, Si II 1260's τ (eq. 24)"
    )
    metal_depth_scatter: float = assumed(0.4, "Fractional scatter of a line about its depth (eq. 24)")
    lost_line_share: float = assumed(0.05, "The chance that a line is lost in a blend (eq. 24)")
    min_crowding: float = assumed(0.02, "The least share of places with a chance line (eq. 24)")
    weak_chance_line: tuple[float, float] = assumed(
        (0.05, 0.15), "Mean and σ of a weak chance line's depth (eq. 24)"
    )
    strong_chance_line: tuple[float, float] = assumed((0.3, 0.5), "The same for a strong one (eq. 24)")
    strong_chance_share: float = assumed(0.2, "Strong chance lines for each weak one (eq. 24)")
    metal_system_width: float = assumed(500, "km/s either side of a peak that make one system (eq. 24)")
    secure_metal_system: float = assumed(4, "ln Bayes factor that a system must earn (eq. 24)")
    max_metal_credit: float = assumed(12, "The most of it that counts for an absorber there")
    metal_velocity_error: float = assumed(40, "km/s; σ of the hydrogen's offset from its metals")
    metal_match: float = assumed(300, "km/s within which an absorber accounts for a system")

    # Exploration and chains
    kernels: int = assumed(10, "Normals that each round of the exploration adds (eq. 21)")
    points_per_kernel: int = assumed(6, "Points drawn from each")
    elite_points: int = assumed(8, "Effective points, plus one a parameter, that tempering keeps")
    enough_points: int = assumed(25, "Effective points at which an exploration ends")
    max_rounds: int = assumed(24, "Rounds at which it ends in any case")
    chains: int = assumed(48, "Markov chains")
    burn_in: int = assumed(24, "Sweeps in which the step sizes adapt")
    acceptance: float = assumed(0.3, "The acceptance rate that they aim at")
    sweeps: int = assumed(64, "Sweeps in a block, of which every second is kept")
    max_blocks: int = assumed(12, "Blocks after which a run is reported as not converged")
    whole_jump_share: float = assumed(0.1, "The chance that γ = 1, to jump between peaks (eq. 29)")
    independent_chains: int = assumed(20, "Chains that take the independence proposal in a sweep (eq. 30)")
    chain_kernels: int = assumed(12, "Normals in that proposal (eq. 30)")
    prior_share: float = assumed(0.15, "The prior's share of it (eq. 30)")
    min_effective_draws: float = assumed(80, "The least for each parameter (eq. 31)")
    max_drift: float = assumed(0.5, "Standard deviations between a run's two halves (eq. 31)")

    # Flags
    excess_flux: tuple[float, float] = assumed(
        (1.15, 5), "A bin is in excess above this times the model, by so many σ"
    )
    max_excess_bins: int = assumed(3, "More such bins are a `poor_fit`")
    max_strain: float = assumed(6, "A larger mean of ξ² is `continuum_strained`")


SETTINGS = AbsorberSettings()
