"""The methods page agrees with the code: its settings, its equation numbers and its equations."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import lyacast
from lyacast.quasar.factor.bins import BIN_KMS, GRID, LINE_GRID, bin_spectra, cubic, position
from lyacast.quasar.factor.calibration import error_predictors
from lyacast.quasar.factor.factors import first_guess
from lyacast.quasar.factor.regression import _best_ridge, _feature_map
from lyacast.quasar.factor.settings import FactorSettings
from validation.quasar_accuracy import absorbed

PAGE = (Path(__file__).parents[3] / "docs" / "quasar-method.md").read_text()
MODEL = lyacast.load_model("default")
S, BASIS = MODEL.settings, MODEL.lines.basis
BINS = np.arange(GRID.size)


def test_the_table_of_settings_is_the_class():
    rows = re.findall(r"^\| `(\w+)` \| (.*) \| (measured|tuned|assumed) \| (.*) \|$", PAGE, re.M)
    assert rows == [
        (each.name, str(each.default), each.metadata["origin"], each.metadata["note"])
        for each in fields(FactorSettings)
    ]


def test_the_code_cites_every_equation_and_no_other():
    numbers = [int(number) for number in re.findall(r"\\tag\{(\d+)\}", PAGE)]
    code = "".join(path.read_text() for path in (Path(lyacast.__file__).parent / "quasar").rglob("*.py"))
    assert numbers == list(range(1, len(numbers) + 1))
    assert {int(number) for number in re.findall(r"eq\. (\d+)", code)} == set(numbers)


# What follows is the page, written out for one spectrum with dense matrices.


@pytest.fixture(scope="module")
def spectrum():
    """With troughs, spikes, understated errors and a wrong redshift, so that every term acts."""
    quasar = absorbed(lyacast.simulate_quasar(seed=1, snr=30), np.random.default_rng(0))
    return quasar.replace(z=quasar.z + 0.008, ivar=2 * quasar.ivar)


def within(low, high):
    return (low < GRID) & (high > GRID)


def summed(values, bins):
    return np.convolve(values, np.ones(bins), "same")


def quantile(values, q):
    return np.sort(values)[int(q * len(values))]


def eq_6(binned, m, slack):
    f, w, grid = binned.flux[0, : m.size], binned.weight[0, : m.size].astype(float), GRID[: m.size]
    height, centre, width = S.floor_core
    floor = S.floor_sigma**2 * (1 + height * np.exp(-0.5 * ((grid - centre) / width) ** 2))
    y = m + np.clip(f * np.exp(-m) - 1, -S.max_residual, S.max_residual)
    return y, 1 / (1 / (w * np.exp(2 * m) + 1e-30) + floor + slack**2)


def eq_7(mean, shapes, y, u):
    shapes = shapes.astype(float)
    precision = np.eye(len(shapes)) + shapes * u @ shapes.T
    factors = (y - mean) * u @ shapes.T @ np.linalg.inv(precision)
    return factors, precision, mean + factors @ shapes


def eq_8(r, u):
    below = np.where(GRID[: r.size] < S.forest_end, S.forest_sigmas, S.absorption_sigmas)
    return 1 / (1 + (u * r**2 / np.where(r < 0, below, S.spike_sigmas) ** 2) ** 2)


def eq_10(binned, m, slack):
    y, u = eq_6(binned, m, slack)
    total = summed(u, S.trough_bins)
    depth = -summed(u * (y - m), S.trough_bins) / total - S.trough_sigmas / np.sqrt(total)
    sought = within(*S.trough_ranges[0]) | within(*S.trough_ranges[1])
    trough = summed(np.maximum(depth - S.trough_min_depth, 0) * sought, S.trough_spread)
    return y, 1 / (1 / (eq_8(y - m, u) * u) + trough**2)


def test_binning_follows_eq_1_to_4(spectrum):
    rest = spectrum.wavelength / (1 + spectrum.z)
    read = (rest > 1260) & (rest < GRID[-1])
    b, flux, ivar = np.rint(position(rest[read])).astype(int), spectrum.flux[read], spectrum.ivar[read]
    filled = np.unique(b)
    n, total = np.bincount(b)[filled], np.bincount(b, ivar)[filled]
    mean = np.bincount(b, ivar * flux)[filled] / total
    chi_square = np.bincount(b, ivar * (flux - mean[b - b[0]]) ** 2)[filled]
    level = quantile(mean[within(*S.level_range)[filled]], 0.5)
    f, w, red = mean / level, level**2 * total, GRID[filled] > S.noise_start

    sizes = np.abs(np.diff(f[red], 2)) / np.sqrt(np.convolve(1 / w[red], [1, 4, 1], "valid"))
    eta = S.noise_scale * quantile(sizes, S.noise_quantile) / stats.halfnorm.ppf(S.noise_quantile)
    dof, steps = np.maximum(n - 1, 1), np.abs(np.diff(f, prepend=0, append=0))
    noise = quantile((chi_square / dof)[red & (n > 1)], 0.5) * (dof + S.excess_sigmas * np.sqrt(2 * dof))
    c3, c4 = S.emission_scatter
    emission = w * (c3 * np.minimum(steps[1:], steps[:-1]) ** 2 + c4**2 * f**2)
    excess = S.excess_share * np.maximum(0, chi_square - noise - emission)

    binned = bin_spectra([spectrum], 1260, S)
    assert eta > 1.2 and excess.max() > 10
    np.testing.assert_allclose(binned.flux[0, filled], f, rtol=1e-5)
    np.testing.assert_allclose(binned.weight[0, filled], w / (eta**2 + excess), rtol=1e-3)


def test_alignment_follows_eq_11_and_12(spectrum):
    binned = bin_spectra([spectrum], 1260, S)
    (y,), (u,) = first_guess(binned, S)
    factors, _, m = eq_7(BASIS.mean, BASIS.shapes[:14], y, u)
    u = np.minimum(u, S.alignment_leniency * eq_10(binned, m, S.alignment_slack)[1])
    y, seen = y - factors[:10] @ BASIS.shapes[:10], u > 1e-20

    def log_evidence(offset):
        moved = (BINS - offset).clip(0, BINS[-1])[seen]
        shapes = BASIS.shapes[[0, 1, 2, 10, 11, 12, 13]][:, moved].astype(float)
        covariance, d = shapes.T @ shapes + np.diag(1 / u[seen]), y[seen] - BASIS.mean[moved]
        return -(d @ np.linalg.solve(covariance, d) + np.linalg.slogdet(covariance)[1]) / 2

    trials, offsets = np.arange(-18, 21, 2), np.arange(-16, 16.1, 0.25)
    log_z = cubic(np.array([[log_evidence(trial) for trial in trials]]), (offsets[None] + 18) / 2)[0]
    scale = np.hypot(S.line_offset_kms, S.unknown_z_err_kms) / BIN_KMS
    posterior = np.exp((log_z - log_z.max()) / S.temperature) * stats.t.pdf(offsets / scale, S.offset_dof)
    mean = np.average(offsets, weights=posterior)
    error = np.sqrt(np.average((offsets - mean) ** 2, weights=posterior))

    found = MODEL.lines.predict(binned).alignment
    assert mean < -1
    np.testing.assert_allclose([found.shift[0], found.error[0]], [mean, error], atol=2e-3)


@pytest.mark.parametrize("red_min", [1260, 1235])
def test_the_line_and_its_errors_follow_eq_5_to_18(spectrum, red_min):
    binned, parts, regression = bin_spectra([spectrum], red_min, S), MODEL.lines, MODEL.lines.regression
    found = parts.predict(binned)
    shift = found.alignment.shift
    aligned = binned.above(S.red_start).shifted(shift)
    m = eq_7(BASIS.mean, BASIS.shapes[:14], *(row[0] for row in first_guess(aligned, S)))[2]
    for rows, slack in zip((14, 40, 40), S.fit_slacks[1:], strict=True):
        factors, precision, m = eq_7(BASIS.mean, BASIS.shapes[:rows], *eq_10(aligned, m, slack))

    d = np.sqrt(3) * np.linalg.norm(factors @ regression.to_features - regression.centres, axis=1)
    line = regression.offset + factors @ regression.linear + (1 + d) * np.exp(-d) @ regression.coefficients
    core, wing = (line[within(*each)[: line.size]].mean() for each in S.notch_ranges)
    share = np.interp(core - wing, S.notch_contrast, (1, 0)) * np.interp(LINE_GRID, *S.notch_profile)
    line += share * (summed(summed(line, 7), 5) / 35 - line)

    g = parts.input_directions
    from_factors = parts.input_modes @ np.linalg.cholesky(g.T @ np.linalg.inv(precision) @ g)
    modes = np.column_stack([parts.intrinsic_modes, from_factors, found.alignment.error * np.gradient(line)])
    modes *= np.exp(error_predictors(found, S) @ MODEL.calibration.response).T
    covariance = modes @ modes.T
    if red_min < S.red_start:
        start, wing = line, binned.below(S.red_start).shifted(shift)
        for slack in S.wing_slacks:
            y, u = eq_6(wing, line, slack)
            gain = covariance @ np.linalg.inv(covariance + np.diag(1 / (eq_8(y - line, u) * u)))
            line = start + gain @ (y - start)
        covariance = S.wing_widening**2 * (covariance - gain @ covariance)

    predicted = lyacast.predict_quasar(spectrum, red_min=red_min)
    at = position(predicted.wavelength_rest) - shift
    np.testing.assert_allclose(
        predicted.flux, binned.level * np.exp(cubic(line[None], at[None])[0]), rtol=2e-4
    )
    linear = np.maximum(1 - np.abs(at[:, None] - BINS[: line.size]), 0)
    modes = predicted.error_modes
    np.testing.assert_allclose(modes.T @ modes, linear @ covariance @ linear.T, rtol=2e-3, atol=1e-6)


def test_eq_27_is_the_residual_of_a_fit_without_that_spectrum():
    rng = np.random.default_rng(0)
    factors, weight = rng.normal(size=(60, 40)), rng.uniform(0.2, 1, 60)
    lines = factors @ BASIS.shapes[:, : LINE_GRID.size] + rng.normal(0, 0.05, (60, LINE_GRID.size))
    one_ridge = type(BASIS)(BASIS.mean, BASIS.shapes, FactorSettings(ridges=(0.03, 0.03, 1)))
    fit = (one_ridge, factors, lines, _feature_map(BASIS), np.arange(20))
    without_last = _best_ridge(*fit, weight * (np.arange(60) < 59), 0.8).regression
    left_out = _best_ridge(*fit, weight, 0.8).left_out_residuals
    np.testing.assert_allclose(left_out[59], lines[59] - without_last.predict(factors)[0][59], atol=1e-4)
