"""However a table writes its Lyα, it is read rightly, or the first option that the stop proposes does so."""

import numpy as np
import pytest
from astropy.table import Table

import lyacast
from lyacast import ColumnOptions, InputError, Refusal, read_galaxies
from lyacast.galaxy.catalog.lya_sense import check_lya
from lyacast.galaxy.catalog.read import iter_galaxies
from lyacast.galaxy.catalog.sample import as_sample
from lyacast.galaxy.derived import fuv_from_m_uv, lya_from_ew


def sample(table, options=None):
    return as_sample(read_galaxies(table, options), needs_every_row=True).galaxies


def assert_reads(galaxies, values, limits=False):
    np.testing.assert_allclose(galaxies.value("ew_lya"), values, atol=1e-9)
    np.testing.assert_array_equal(galaxies.is_limit("ew_lya"), limits)


NAN = np.nan
# The error of a non-detection (None for no errors at all), then a column with its cells for the two kinds.
MARKS = [
    *((error, None, None, None) for error in (NAN, 0, -9, -99)),
    (NAN, "Lya_detected", 1, 0),
    (3, "Lya_detected", True, False),
    (3, "has_lya", "Y", ""),
    (None, "det", "yes", "no"),
    (3, "Lyα detection?", 1.0, 0.0),
    (None, "lya_nondet", 0, 1),
    (3, "censored", "F", "T"),
    (None, "Lya_status", "detected", "ND"),
    (3, "EW_flag", "det", "U.L."),
    (None, "Comments", "", "non-det."),
    (3, "Lya_quality", "A", "D"),
    (3, "flag", 0, 2),
    (None, "flag", 1, 0),
    (None, "Lya_flag", 3, 0),
    (None, "SNR_Lya", 7.5, 1.2),
    (3, "Lya S/N", 20, NAN),
    (3, "snr", 20, 0.4),
    (3, "spec_class", "Lya", "no line"),
    (None, "measurement", "detection", "limit"),
    (3, "in_sample_A", True, False),
    (3, None, None, None),
    (None, None, None, None),
]


@pytest.mark.parametrize(("error", "name", "if_detected", "otherwise"), MARKS)
def test_limits_never_pass_for_detections(survey, pasted, error, name, if_detected, otherwise):
    columns, ew, detected = survey
    # Where only a column can tell, each limit has its own depth, so that no pile of values does.
    depth = np.linspace(0.98, 1, 60) if name else 1
    table = columns | {"EW_Lya": np.where(detected, ew, 9 * depth)}
    if error is not None:
        table["EW_Lya_err"] = np.where(detected, 3, error * depth)
    if name:
        table[name] = np.where(detected, if_detected, otherwise)
    if name == "Lya S/N":
        table["EW_Lya_err"] = np.where(detected, 3, NAN)
    options = pasted(lambda options: sample(table, options))
    assert_reads(sample(table, options), table["EW_Lya"], ~detected)


@pytest.mark.parametrize("blank", [NAN, 0])
def test_limits_in_the_column_of_errors(survey, pasted, blank):
    columns, ew, detected = survey
    table = columns | {"EW_Lya": np.where(detected, ew, blank), "e_EW_Lya": np.where(detected, 3, 9)}
    options = pasted(lambda options: sample(table, options))
    assert_reads(sample(table, options), np.where(detected, ew, 9), ~detected)
    with pytest.raises(InputError, match="how many σ"):
        lyacast.fit_neutral_fraction(table, columns=options)


@pytest.mark.parametrize("name", ["EW_limit", "Lya_depth", "limit_5sigma"])
def test_limits_in_a_column_of_another_name(survey, pasted, name):
    columns, ew, detected = survey
    table = columns | {"EW_Lya": np.where(detected, ew, NAN), name: np.full(60, 9)}
    options = pasted(lambda options: sample(table, options))
    assert_reads(sample(table, options), np.where(detected, ew, 9), ~detected)


def test_a_column_of_detections_is_not_taken_for_one_of_limits():
    with pytest.raises(InputError, match="mark detections"):
        read_galaxies({"ew_lya": [30, 9], "Lya_det": [1, 0]}, ColumnOptions(limits={"lya": "Lya_det"}))


def test_limits_written_as_negative_values_with_errors(survey, pasted):
    columns, ew, detected = survey
    table = columns | {"EW_Lya": np.where(detected, ew, -9), "e_EW_Lya": np.full(60, 3)}
    options = pasted(lambda options: sample(table, options))
    assert_reads(sample(table, options), np.where(detected, ew, 9), ~detected)


def test_non_detections_without_limits_are_not_left_out_in_silence(survey):
    columns, ew, detected = survey
    table = columns | {"EW_Lya": np.where(detected, ew, NAN), "Lya_detected": detected}
    with pytest.raises(InputError, match="have no Lyα limit"):
        lyacast.fit_neutral_fraction(table)
    assert lyacast.fit_neutral_fraction(table, min_ew=9).bins[0].galaxies == detected.sum()


def test_flags_beside_real_measurements_raise_no_doubt(survey):
    columns, ew, detected = survey
    flags = {"Lya_detected": detected, "Lya_SNR": ew / 3, "Lya_flag": detected * 2, "is_LAE": ew > 25}
    assert_reads(sample(columns | flags | {"EW_Lya": ew, "EW_Lya_err": np.full(60, 3)}), ew)


def test_a_limit_on_the_ew_is_one_on_a_luminosity_without_an_error():
    table = {"ew_lya": ["30", "<6"], "lum_lya": [1e42, 3e41]}
    galaxies = read_galaxies(table, ColumnOptions(limit_sigma=2)).galaxies
    assert galaxies.is_limit("lum_lya").tolist() == [False, True]
    assert galaxies.error("lum_lya")[1] == pytest.approx(1.5e41)


THREE = {"z": [7.1, 7.3, 7.2], "m_uv": [-20.1, -19.5, -20.6]}


@pytest.mark.parametrize(
    ("lya", "options"),
    [
        ({"ew_lya": ["30", "<15", "<10"]}, {}),
        ({"ew_lya": [30, 15, 10], "ew_lya_ul": [0, 1, 1]}, {}),
        ({"ew_lya": [30, NAN, NAN], "ew_lya_limit": [NAN, 15, 10]}, {}),
        ({"ew_lya": [30, -15, -10]}, {"limits": {"lya": "negative"}}),
        ({"ew_lya": [30, 15, 10], "ew_lya_err": [3, -1, -1]}, {"limits": {"lya": "negative-error"}}),
        ({"ew_lya": ["30", "<15", "<10"], "ew_lya_err": [3, 9.2, 7.3]}, {}),
    ],
)
def test_only_the_neutral_fraction_asks_how_many_sigma_the_limits_are(lya, options):
    table, columns = THREE | lya, ColumnOptions(**options)
    with pytest.raises(InputError, match="`limit_sigma=`") as refusal:
        lyacast.fit_neutral_fraction(table, columns=columns)
    assert refusal.value.kind is Refusal.AMBIGUOUS
    with pytest.raises(InputError, match="The anchor has 2 upper limits"):
        lyacast.fit_neutral_fraction(
            THREE
            | {
                "ew_lya": [30, 5, 9],
                "ew_lya_err": [3, 3, 3],
                **{name: [NAN] * 3 for name in lya if "lim" in name},
            },
            anchor=table,
            columns=columns,
        )
    assert lyacast.galaxy_transmission(table, columns=columns).table["transmission_is_limit"].sum() == 2
    assert np.isfinite(lyacast.predict_galaxies(table, columns=columns)["pred_log_lum_lya"]).all()


@pytest.mark.parametrize(
    ("lya", "described"),
    [
        ({"EW_Lya": [30, NAN, NAN], "ew_2sigma_limit": [NAN, 16, 10]}, {}),
        ({"EW_Lya": [30, NAN, NAN], "EW_Lya_upper_limit_2sig": [NAN, 16, 10]}, {}),
        ({"EW_Lya": [30, 16, 10], "EW_Lya_is_2σ_limit": [False, True, True]}, {}),
        ({"EW_Lya": [30, 16, 10], "l_EW_Lya": ["", "<", "<"]}, {"l_EW_Lya": "2-sigma limit flag"}),
        ({"EW_Lya": ["30", "<16", "<10"]}, {"EW_Lya": "Rest EW, with 1σ errors; limits are 2σ"}),
        ({"EW_Lya": ["30", "<16", "<10"], "EW_Lya_err": [3, 8, 5]}, {}),
    ],
)
def test_a_table_may_state_the_significance(lya, described):
    table = Table(THREE | lya, descriptions=described)
    assert sample(table).error("ew_lya")[1:].tolist() == [8, 5]
    assert lyacast.fit_neutral_fraction(table).bins[0].detected == 1


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        *((name, {}) for name in ["EW_Lya_observed", "obs_EW_Lya", "Lya_EW_obsframe", "EWobs(Lyα)"]),
        *((name, {}) for name in ["EW_Lya (observed frame)", "EW_Lya [Angstrom, obs]", "W_obs_Lya"]),
        ("EW_Lya", {"descriptions": {"EW_Lya": "Observed-frame equivalent width"}}),
        ("ew_lya", {"descriptions": {"ew_lya": "EW in the observer's frame"}}),
    ],
)
def test_an_observed_frame_that_is_stated_is_converted(survey, name, labels):
    columns, ew, _ = survey
    stretch = 1 + columns["z"]
    galaxies = sample(Table(columns | {name: ew * stretch, f"e_{name}": 3 * stretch}, **labels))
    assert_reads(galaxies, ew)
    np.testing.assert_allclose(galaxies.error("ew_lya"), 3)


def test_a_rest_frame_goes_before_an_observed_one():
    for table in (
        {"EW_Lya_obs": [80], "EW0_Lya": [20]},
        Table({"EW_Lya_obs": [20]}, descriptions={"EW_Lya_obs": "Observed rest-frame EW"}),
    ):
        assert_reads(sample(table, {"z": 3}), [20])


@pytest.mark.parametrize("clue", ["size", "flux", "description"])
def test_an_observed_frame_that_is_not_stated_stops(survey, pasted, clue):
    columns, ew, _ = survey
    z = columns["z"] if clue == "size" else np.full(60, 2.2)
    table = Table(columns | {"z": z, "ew_lya": ew * (1 + z), "ew_lya_err": 3 * (1 + z)})
    if clue == "flux":
        table["L_Lya"] = lya_from_ew(ew, fuv_from_m_uv(columns["Muv"]), columns["beta"])
    table["ew_lya"].description = "Observed Lyα EW" if clue == "description" else None
    assert_reads(sample(table, pasted(lambda options: sample(table, options))), ew)


def test_observed_may_only_mean_not_intrinsic(survey, pasted):
    columns, ew, _ = survey
    table = columns | {"EW_Lya_obs": ew, "EW_Lya_obs_err": np.full(60, 3), "EW_Lya_int": 3 * ew}
    assert_reads(sample(table, pasted(lambda options: sample(table, options), choice=1)), ew)


@pytest.mark.parametrize("absorbers", [0, 0.35])
@pytest.mark.parametrize("name", ["EW_Lya", "EW_Lya_obs"])
def test_negative_emission_stops(survey, pasted, name, absorbers):
    columns, ew, detected = survey
    ew = np.where(~detected & (np.arange(60) < 60 * absorbers), -15, ew)
    stretch = 1 + columns["z"] if "obs" in name else np.ones(60)
    table = columns | {name: -ew * stretch, f"{name}_err": 3 * stretch}
    assert_reads(sample(table, pasted(lambda options: sample(table, options))), ew)


def test_limits_on_negative_emission_stay_upper_limits():
    negated = ColumnOptions(units={"ew_lya": "negated"})
    assert_reads(sample({"ew_lya": ["-30", ">-9", "<9"]}, negated), [30, 9, 9], [False, True, True])
    with pytest.raises(InputError, match="write them as >-5"):
        sample({"ew_lya": ["-30", "<-9"]}, negated)


@pytest.mark.parametrize(
    ("value", "error"), [(99, 99), (999, NAN), (99.9, 0), (9999, -99), (-99, 3), (-9.99, -9.99), (99, 999)]
)
def test_markers_are_missing_and_a_real_99_is_not(value, error):
    table = {"ew_lya": [value, 99, 20, value], "ew_lya_err": [error, 12, 3, error]}
    assert_reads(read_galaxies(table).galaxies, [NAN, 99, 20, NAN])


@pytest.mark.parametrize("marker", [99, 99.9, 999, 9999])
@pytest.mark.parametrize("errors", [{}, {"e_EW_Lya": np.full(60, 3)}])
def test_a_marker_that_could_be_a_value_stops_if_it_is_too_common(survey, pasted, marker, errors):
    columns, ew, detected = survey
    table = columns | errors | {"EW_Lya": np.where(detected, ew, marker)}
    options = pasted(lambda options: check_lya([read_galaxies(table, options)]))
    assert_reads(read_galaxies(table, options).galaxies, np.where(detected, ew, NAN))


def test_a_marker_among_predictors_stops_too(pasted):
    table = {"SFR": [3.1, 99, 12.5, 99, 7.7]}
    options = pasted(lambda options: read_galaxies(table, options))
    assert np.isnan(read_galaxies(table, options).galaxies.values["sfr"]).sum() == 2


@pytest.mark.parametrize("size", [4, 30, 3000])
@pytest.mark.parametrize("kind", ["noise", "absorbers", "emitters"])
def test_honest_samples_pass(kind, size):
    random = np.random.default_rng(size)
    absorbs = random.random(size) < {"noise": 0, "absorbers": 0.6, "emitters": 0}[kind]
    emission = random.exponential({"noise": 0.5, "absorbers": 30, "emitters": 90}[kind], size)
    ew = (np.where(absorbs, -random.uniform(0, 30, size), emission) + random.normal(0, 4, size)).round()
    table = {"z": random.uniform(3, 9, size), "Muv": random.uniform(-21, -17, size), "EW_Lya": ew}
    assert_reads(sample(table | {"e_EW_Lya": np.full(size, 4)}), ew)


@pytest.mark.parametrize("chunk_rows", [7, 60])
def test_the_command_checks_a_streamed_table_before_any_work(survey, run, chunk_rows):
    columns, ew, _ = survey
    lyacast.write_table(columns | {"EW_Lya": -ew, "e_EW_Lya": np.full(60, 3)}, "t.csv")
    result = run("galaxy", "transmission", "t.csv", "--chunk-rows", chunk_rows)
    assert result.exit_code == 2 and "--unit ew_lya=negated" in result.stderr and not result.stdout
    check_lya(iter_galaxies("t.csv", ColumnOptions(units={"ew_lya": "negated"}), chunk_rows=chunk_rows))
    assert run("galaxy", "predict", "t.csv").exit_code == 0


@pytest.mark.parametrize(
    "function",
    ["galaxy_transmission", "fit_relation", "validate_relation", "rank_variables", "derive_quantities"],
)
def test_everything_that_uses_lya_checks_it(survey, function):
    columns, ew, _ = survey
    with pytest.raises(InputError, match="negated"):
        getattr(lyacast, function)(columns | {"EW_Lya": -ew, "e_EW_Lya": np.full(60, 3)})


def test_measurements_beside_a_detection_column_are_kept(survey):
    columns, ew, detected = survey
    assert_reads(sample(columns | {"EW_Lya": ew, "EW_err": np.full(60, 3), "detected": detected * 1}), ew)


@pytest.mark.parametrize("name", ["upper_limit", "EW_max", "EW_sens"])
def test_a_column_that_holds_the_limits_is_proposed_as_that(survey, pasted, name):
    columns, ew, detected = survey
    table = columns | {"EW_Lya": np.where(detected, ew, NAN), name: np.where(detected, NAN, 9)}
    options = pasted(lambda options: sample(table, options))
    assert_reads(sample(table, options), np.where(detected, ew, 9), ~detected)


def test_a_grade_that_divides_values_without_errors_is_asked_about(survey, pasted):
    columns, ew, detected = survey
    values = np.where(detected, ew, np.linspace(5, 25, 60))
    table = columns | {"EW_Lya": values, "class": np.where(detected, "LAE", "LBG")}
    assert_reads(sample(table, pasted(lambda options: sample(table, options))), values, ~detected)


def test_a_few_unreadable_cells_stop_a_neutral_fraction(survey):
    columns, ew, _ = survey
    with pytest.raises(InputError, match=r"such as '9 \(UL\)'"):
        sample(columns | {"EW_Lya": ["9 (UL)", *map(str, np.abs(ew[1:]))]})


def test_a_limit_that_is_its_own_error_states_no_significance(survey):
    columns, ew, detected = survey
    table = columns | {
        "EW_Lya": np.where(detected, ew.astype(str), "<9 (3σ)"),
        "EW_Lya_err": np.where(detected, 3, 9),
    }
    with pytest.raises(InputError, match="how many σ"):
        lyacast.fit_neutral_fraction(table)


def test_a_frame_that_a_comment_or_a_row_of_units_states(tmp_path):
    rows = "".join(f"7,{-20 - n / 10},{80 + n}\n" for n in range(6))
    (tmp_path / "a.csv").write_text(f"z,Muv,EW_Lya\n,mag,A (obs)\n{rows}")
    assert_reads(sample(tmp_path / "a.csv"), (80 + np.arange(6)) / 8)
    (tmp_path / "b.csv").write_text(f"# EWs are in the observed frame\nz,Muv,EW_Lya\n{rows}")
    with pytest.raises(InputError, match="in which frame"):
        sample(tmp_path / "b.csv")
