import subprocess
import sys
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from trials import DESIGN, QUICK, trial

from rasch.common.errors import DataError
from raschdif import heterogeneity
from raschdif.heterogeneity.bart.summaries import simultaneous_band, smoothed, wald
from raschdif.mcmc.draws import intervals


def fit(data, **options):
    return heterogeneity.fit(data, **DESIGN | QUICK | options)


@pytest.fixture(scope="module")
def effects():
    return fit(trial(2000), draws=100)


@pytest.mark.parametrize("binary", [True, False])
def test_a_planted_moderator_is_recovered(binary):
    found = fit(trial(6000, binary=binary), burn_in=200, draws=100)
    curves = found.curves.groupby("covariate")["mean"]
    assert found.ate == pytest.approx(0.3, abs=0.03)
    assert curves.get_group("x").tolist() == pytest.approx([0.1, 0.5], abs=0.04)
    assert curves.get_group("z").tolist() == pytest.approx([0.3] * 5, abs=0.06)
    assert found.wald["signal_share"].idxmax() == "x"
    assert (found.latent is not None) == binary


def test_effects_are_in_the_outcomes_units():
    data = trial(binary=False)
    small, large = fit(data), fit(data.assign(y=1024 * data["y"]))
    assert large.curves["mean"].tolist() == pytest.approx(1024 * small.curves["mean"])
    assert large.wald["statistic"].tolist() == pytest.approx(small.wald["statistic"])
    assert large.individual["control"].mean() == pytest.approx(1024 * 0.25, rel=0.15)


def test_prediction_agrees_with_the_fit_and_the_curves(effects):
    data = trial(2000)
    pd.testing.assert_frame_equal(effects.predict(data[DESIGN["covariates"]]), effects.individual)
    pd.testing.assert_frame_equal(effects.predict(data, scale="latent"), effects.latent.individual)
    only_c = effects.predict(data.assign(group="c"))
    assert only_c["mean"].mean() == pytest.approx(effects.curves.set_index("label")["mean"]["c"], abs=1e-5)
    assert effects.individual.index.equals(data.index)
    assert effects.predict(data.iloc[:0]).empty


def test_prediction_refuses_what_was_never_fitted(effects):
    with pytest.raises(DataError, match=r"'group' has levels that the fitted rows lack: 'new' \(400 rows\)"):
        effects.predict(trial().assign(group="new"))
    with pytest.raises(DataError, match="'z' is missing in 400 new rows"):
        effects.predict(trial().assign(z=np.nan))


def test_prediction_matches_a_level_by_its_label_before_its_code():
    data = trial().assign(group=lambda frame: frame["group"].map({"a": 1, "b": 2, "c": 3}))
    data.attrs["value_labels"] = {"group": {1: "a", 2: "b", 3: "c"}}
    found, new = fit(data), data.assign(group=4 - data["group"])
    new.attrs["value_labels"] = {"group": {3: "a", 2: "b", 1: "c"}}
    pd.testing.assert_frame_equal(found.predict(new), found.individual)
    new.attrs["value_labels"] = {"group": {3: "a", 2: "b", 1: "other"}}
    with pytest.raises(DataError, match="levels that the fitted rows lack: 'other'"):
        found.predict(new)


def test_missingness_can_itself_moderate():
    data = trial(3000)
    data["z"] = data["z"].mask(data.pop("x") == 1)
    data.loc[data.index[:7], "y"] = np.nan
    found = fit(data, covariates=["z", "group"], burn_in=200)
    curve = found.curves.query("covariate == 'z'").set_index("label")["mean"]
    assert curve[["3", "(missing)"]].tolist() == pytest.approx([0.1, 0.5], abs=0.07)
    assert found.n_persons == 2993
    assert "Left out: 7 persons" in found.notes[0]


def test_other_spellings_of_the_same_data_give_the_same_result():
    data = trial()
    expected = fit(data).curves["mean"]
    labelled = data.assign(d=data["d"] + 1, group=data["group"].map({"a": 1, "b": 2, "c": 3}))
    labelled.attrs["value_labels"] = {"d": {1: "Control", 2: "Mailing"}, "group": {1: "a", 2: "b", 3: "c"}}
    for variant, options in [
        (data.astype({"d": bool, "y": "boolean", "z": "Int64", "group": "category"}), {}),
        (data.astype({"d": str, "y": str}), {"treated": 1}),
        (data.assign(d=data["d"].map({0: "poor", 1: "welfare"}), y=2 - data["y"]), {"treated": "welfare", "event": 1}),
        (labelled, {}),
    ]:
        pd.testing.assert_series_equal(fit(variant, **options).curves["mean"], expected)
    assert fit(data, treated=0).ate < -0.15


def test_bands_hold_95_percent_of_whole_curves_and_enclose_the_intervals():
    draws = np.random.default_rng(0).normal(size=(4000, 12))
    lower, upper = simultaneous_band(draws)
    assert 0.95 <= ((draws >= lower) & (draws <= upper)).all(axis=1).mean() < 0.957
    assert upper.mean() == pytest.approx(stats.norm.isf((1 - 0.95 ** (1 / 12)) / 2), abs=0.08)
    pointwise = intervals(draws, 0.95)
    assert np.allclose([pointwise["lower"], pointwise["upper"]], np.quantile(draws, [0.025, 0.975], axis=0))
    assert (lower < pointwise["lower"]).all()


def test_smoothing_straightens_a_doubtful_step_and_keeps_a_sure_one():
    step, counts = (np.arange(20) >= 10).astype(float), np.ones(20)
    noise = np.random.default_rng(0).normal(size=(500, 20))
    noise -= noise.mean(axis=0)
    line = np.polyval(np.polyfit(np.arange(20), step, 1), np.arange(20))
    assert smoothed(step + 0.005 * noise, counts) == pytest.approx(step, abs=0.001)
    assert smoothed(step + 5 * noise, counts) == pytest.approx(line, abs=0.002)


def test_the_wald_statistic_counts_only_distinct_contrasts():
    contrasts = np.random.default_rng(0).normal(1, 1, size=(500, 2))
    mean = contrasts.mean(axis=0)
    test = wald("", contrasts[:, [0, 1, 1]], 1.0)
    assert (test.statistic, test.df) == (pytest.approx(mean @ np.linalg.inv(np.cov(contrasts.T)) @ mean), 2)


def test_a_three_way_interaction_shows_in_its_surface():
    data = trial(3000, binary=False)
    data["y"] += 0.5 * data["d"] * data["x"] * (data["group"] == "c")
    found = fit(data, burn_in=300, draws=100).with_surfaces([("x", "group"), ("x", "z")])
    surface = found.surfaces.query("other == 'group'").set_index(["label", "other_label"])
    assert surface["mean"].tolist() == pytest.approx([0.1, 0.1, 0.1, 0.5, 0.5, 1.0], abs=0.07)
    assert surface["n"].tolist() == data.groupby(["x", "group"]).size().tolist()
    assert found.surface_wald["p_value"].lt(0.001).tolist() == [True, False]


def test_chains_that_disagree_are_reported():
    found = fit(trial(4000), trees=1, chains=4, burn_in=0, thin=1)
    assert not found.converged
    assert any(note.startswith("R-hat is above 1.1") for note in found.notes)


def test_progress_runs_to_its_end_and_the_seed_matters():
    steps = []
    found = fit(trial(), progress=lambda *step: steps.append(step))
    assert steps == sorted(steps)
    assert steps[-1] == (220, 220)
    one, two, other = (fit(trial(), **options).curves for options in ({"workers": 1}, {"workers": 2}, {"seed": 1}))
    assert found.curves.equals(one)
    assert found.curves.equals(two)
    assert not found.curves.equals(other)


def test_an_interruption_stops_the_chains():
    steps, threads = [], threading.active_count()

    def interrupt(done, total):
        steps.append(done / total)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(trial(20_000), trees=1000, burn_in=90_000, progress=interrupt)  # an hour, were it to go on
    assert steps[0] < 0.1
    assert threading.active_count() <= threads


def test_shuffling_whole_rows_narrows_the_effects(effects):
    check = heterogeneity.permutation_check(effects, replications=3)
    assert check.summary["as_wide"].tolist() == [0, 0]
    assert check.summary.loc["outcome", "observed_sd"] == pytest.approx(effects.individual["mean"].std())
    assert check.spread.loc["outcome", "median"].iloc[1:].tolist() == pytest.approx([effects.ate] * 3, abs=0.04)
    problem = effects.posterior.problem
    shuffled = problem.shuffled(np.random.default_rng(0)).bins
    assert sorted(map(bytes, shuffled.T)) == sorted(map(bytes, problem.bins.T))


def test_a_dask_cluster_gives_the_same_permutations():
    from distributed import Client

    def run():
        return heterogeneity.permutation_check(fit(trial()), replications=3).quantiles

    cluster = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with Client(**cluster), joblib.parallel_config("dask", n_jobs=2):
        spread_out = run()
    pd.testing.assert_frame_equal(spread_out, run(), check_exact=True)


def test_without_the_extra_the_package_imports_and_says_what_to_install():
    script = """
import sys
sys.modules.update(numba=None, arviz=None, nutpie=None)
import raschdif.study.analyses.heterogeneity
from raschdif import heterogeneity
heterogeneity.fit(None, outcome="y", treatment="d", covariates="x")
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "DataError: BART needs" in error
    assert "[experiments]" in error


# The first pool of each column is sound, and the others are awkward or wrong.
POOLS = {
    "y": [
        [0, 1],
        [0, 1, None],
        [3],
        [None],
        [0, 0, 0, 1e12],
        [0.5, -2, 7, None],
        [0, 1e-300, 3e-300],
        [0, 1, 1e300],
        "ny",
    ],
    "d": [[0, 1], [True, False, None], ["control", "mail"], [0], [1, 2], [0, 1, "x"], [0.0] * 9 + [1.0]],
    "x": [[0, 1], [0, 1, None], [3], [None], [0, 0, 0, 1e12], [-1.7e308, 0, 1.7e308], [1, "x", None], [True, False]],
    "z": [[0.5, -2, 7], [0.5, -2, 7, None], [None], [1, np.inf], [5, None], [1] * 20 + [2], list(np.arange(99) / 7)],
    "group": ["ab", ["a", "b", None], "a", "abcd ", "aA", ["(missing)", "a", None]],
}


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.booleans())
def test_any_small_frame_ends_in_a_result_or_a_refusal(seed, split):
    rng = np.random.default_rng(seed)
    n = rng.integers(90)
    pools = {name: own[rng.integers(len(own)) * (rng.random() < 0.5)] for name, own in POOLS.items()}
    drawn = {name: [pool[k] for k in rng.integers(len(pool), size=n)] for name, pool in pools.items()}
    data = pd.DataFrame(drawn, index=rng.integers(5, size=n))
    method = heterogeneity.explore_and_confirm if split else heterogeneity.fit
    try:
        result = method(data, **DESIGN, trees=3, chains=1, burn_in=5, draws=20, thin=1)
    except DataError:
        return
    found = result.confirm if split else result
    assert np.isfinite(found.individual).all(axis=None)
    assert np.isfinite(found.curves[["mean", "sd", "band_lower", "band_upper", "ess"]]).all(axis=None)
    assert found.wald["statistic"].notna().all() or any("No Wald statistic" in note for note in result.notes)
    assert all(map(repr, heterogeneity.section(result).tables))
