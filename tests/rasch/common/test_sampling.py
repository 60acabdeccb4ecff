"""Frequencies, sampling weights, strata and PSUs.

The values of the cases have their sources in tests/reference/README.md.
"""

import numpy as np
import pandas as pd
import pytest
from enumeration import by_person, draw
from scipy.stats import f
from surveys import case, survey_path

import dif
import rasch
from rasch.common.sampling import read_sampling
from rasch.common.significance import rao_scott

ITEMS = ["i1", "i2", "i3", "i4", "i5"]
DESIGN = {"weights": "w", "strata": "stratum", "psu": "psu"}


@pytest.fixture(scope="module")
def clustered():
    """Ten strata of four PSUs, numbered within strata. Group "few" is absent from most of them."""
    rng, rows = np.random.default_rng(0), np.arange(600)
    data = draw(rng, rng.normal(size=600), np.linspace(-1, 1, 5)[:, None], 0.05)
    group = np.where(rows // 15 % 4 == 0, "few", rng.choice(["a", "b"], 600))
    return data.assign(w=rng.lognormal(0, 0.5, 600), stratum=rows // 60, psu=rows // 15 % 4, group=group)


def everything(fit, split):
    tests = [fit.r1c(), fit.r1c(score_groups="each"), fit.andersen(), fit.andersen(split), fit.martin_lof()]
    frames = [fit.difficulties, fit.wald(split), fit.item_fit(), fit.q3(), fit.score_table(), fit.observed_scores()]
    frames.append(fit.person_distribution())
    numbers = [fit.n_persons, fit.n_extreme, fit.conditional_loglik, fit.joint_loglik]
    numbers += [fit.reliability(), fit.reliability("marginal")]
    parts = [numbers, *([t.statistic, t.df, t.p_value] for t in tests), *(x.select_dtypes("number") for x in frames)]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.mark.parametrize("design", [{}, {"weights": "w"}, DESIGN])
def test_counts_give_the_expanded_data(clustered, design):
    data = clustered.iloc[::3].assign(n=np.arange(200) % 4)
    expanded = data.loc[data.index.repeat(data["n"])]
    found = everything(rasch.fit(data, ITEMS, counts="n", **design), data["group"])
    np.testing.assert_allclose(found, everything(rasch.fit(expanded, ITEMS, **design), expanded["group"]), atol=1e-7)


def test_the_scale_of_the_weights_changes_nothing():
    data = case("weights")
    fit, larger = (rasch.fit(data, ITEMS, weights=name) for name in ("w", "w_pop"))
    np.testing.assert_allclose(fit.difficulties["estimate"], [-1.2188, -0.4547, 0.0811, 0.5899, 1.0024], atol=1e-4)
    np.testing.assert_allclose(everything(fit, data["group"]), everything(larger, data["group"]), atol=1e-7)
    assert fit.r1c().reference == fit.andersen().reference == "Rao-Scott"


@pytest.mark.parametrize("psu", ["psu", None])
def test_a_group_is_a_domain_of_the_sandwich(clustered, psu):
    design = DESIGN | {"psu": psu}
    fit = rasch.fit_groups(clustered, ITEMS, by="group", **design)["few"]
    _, gradient, information = by_person(clustered[ITEMS], [1] * 5, fit.difficulties["estimate"].to_numpy())
    weight = clustered["w"].where(clustered["group"] == "few", 0).to_numpy()
    units = clustered[psu] if psu else clustered.index
    totals = pd.DataFrame(gradient * weight[:, None]).groupby([clustered["stratum"], units]).sum()
    meat = sum(len(stratum) * stratum.cov().to_numpy() for _, stratum in totals.groupby(level=0))
    bread = np.linalg.pinv(np.tensordot(weight, information, 1), rcond=1e-9)
    np.testing.assert_allclose(fit.covariance, bread @ meat @ bread, atol=1e-7)
    zeroed = rasch.fit(clustered.assign(w=weight), ITEMS, **design)
    pd.testing.assert_frame_equal(zeroed.difficulties, fit.difficulties)
    assert (zeroed.n_persons, zeroed.notes) == (fit.n_persons, fit.notes)


def test_a_group_within_one_psu_gets_no_standard_errors(clustered):
    fits = rasch.fit_groups(clustered, ITEMS, by="psu", psu="psu")
    assert len(fits) == 0
    assert "in one PSU" in fits.failures["0"]


def test_degrees_of_freedom_of_a_domain(clustered):
    sampling = read_sampling(clustered, **DESIGN)
    assert (sampling.df, sampling.select(clustered["group"].to_numpy() == "few").df) == (30, 10)


def test_copies_within_a_psu_add_no_evidence(clustered):
    data = clustered.dropna().assign(person=lambda frame: frame.index)
    copied = data.loc[data.index.repeat(3)]
    results = []
    for frame, psu in ((data, None), (copied, "person")):
        fit = rasch.fit(frame, ITEMS, weights="w", psu=psu)
        tests = [fit.r1c(score_groups="each"), fit.andersen(frame["group"])]
        ratios = rasch.odds_ratios(frame, ITEMS, weights="w", psu=psu).table["se"]
        errors = [*fit.difficulties["se"], *fit.item_fit()["conditional_infit_se"], *ratios]
        results.append([*(test.p_value for test in tests), *errors, *fit.wald(frame["group"])["statistic"]])
    np.testing.assert_allclose(*results, rtol=1e-5)


def test_equal_weights_give_about_the_plain_results():
    rng = np.random.default_rng(1)
    data = draw(rng, rng.normal(size=5000), [[-1, 0], [0, 1], [-0.5, 1]]).assign(w=7, g=rng.integers(3, size=5000))
    plain, weighted = (rasch.fit(data, ITEMS[:3], model="rating_scale", weights=name) for name in (None, "w"))
    np.testing.assert_allclose(weighted.thresholds["se"], plain.thresholds["se"], rtol=0.05)
    assert weighted.andersen(data["g"]).p_value == pytest.approx(plain.andersen(data["g"]).p_value, abs=0.02)


def test_standard_errors_match_a_jackknife_on_the_gss():
    import pyreadstat

    items = ["abrape", "abhlth", "abpoor", "abany"]
    data = pyreadstat.read_dta(survey_path("gss2018.dta"), usecols=[*items, "wtssall", "vstrat", "vpsu"])[0]
    data[items] = 2 - data[items].astype(float)
    fit = rasch.fit(data, items, weights="wtssall", strata="vstrat", psu="vpsu")
    variance = 0
    for stratum, psu in data.groupby(["vstrat", "vpsu"]).groups:
        inside = data["vstrat"] == stratum
        size = data.loc[inside, "vpsu"].nunique()
        weight = data["wtssall"] * np.where(inside, (data["vpsu"] != psu) * size / (size - 1), 1)
        without = rasch.fit(data.assign(w=weight), items, weights="w").difficulties["estimate"]
        variance += (size - 1) / size * (without - fit.difficulties["estimate"]) ** 2
    np.testing.assert_allclose(fit.difficulties["se"], np.sqrt(variance), rtol=0.1)


@pytest.mark.parametrize(("design_df", "df"), [(5, 4), (5, 12), (10, 12)])
def test_rao_scott_holds_its_level_with_few_psus_and_one_large_effect(design_df, df):
    spreads = np.sqrt(np.append(1.5 * df, np.ones(df - 1)))
    draws = np.random.default_rng(0).normal(size=(4000, design_df + 1, df)) * spreads
    tests = [rao_scott("", one[0] @ one[0], df, one[1:].T @ one[1:] / design_df, design_df) for one in draws]
    assert 0.03 < np.mean([test.p_value <= 0.05 for test in tests]) < 0.06


def test_rao_scott_allows_for_unequal_design_effects():
    equal = rao_scott("test", 12.0, 3, 2 * np.eye(3), 40)
    assert (equal.statistic, equal.df, equal.p_value) == pytest.approx((6, 3, f.sf(2, 3, 120)))
    effects = np.array([4.0, 1.0, 0.5, 0.5])
    exact = np.mean(np.random.default_rng(0).chisquare(1, (200_000, 4)) @ effects > 18)
    assert rao_scott("test", 18.0, len(effects), np.diag(effects), 10_000).p_value == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize(
    ("column", "value", "options", "message"),
    [
        ("w", -1, DESIGN, r"'w' has negative weights: -1 \(1 row\)"),
        ("w", np.nan, DESIGN, "'w' is missing in 1 row"),
        ("w", np.inf, DESIGN, "'w' is infinite"),
        ("w", 0.5, {"counts": "w"}, "whole numbers.*`weights`"),
        ("stratum", 77, DESIGN, "only one PSU in stratum '77'"),
        ("psu", np.nan, DESIGN, "'psu' is missing in 1 row"),
        ("w", 1, {"weights": "W"}, "Did you mean 'w'"),
        ("w", 1, {"weights": np.ones(600)}, "name of one column"),
    ],
)
def test_a_bad_design_is_refused(clustered, column, value, options, message):
    data = clustered.assign(**{column: clustered[column].where(clustered.index > 0, value)})
    with pytest.raises(rasch.DataError, match=message):
        rasch.fit(data, ITEMS, **options)


def test_a_panel_is_a_design_whose_psus_are_persons(clustered):
    data = clustered.assign(id=np.arange(600) // 2, wave=np.arange(600) % 2)
    panel = rasch.fit(data, ITEMS, person="id")
    pd.testing.assert_frame_equal(panel.difficulties, rasch.fit(data, ITEMS, psu="id").difficulties)
    assert panel.n_persons == 300
    assert any("600 rows come from 300 persons" in note for note in panel.notes)
    one_wave = rasch.fit_groups(data, ITEMS, by="wave", person="id")["0"]
    pd.testing.assert_frame_equal(one_wave.difficulties, rasch.fit(data[::2], ITEMS).difficulties)


def test_the_change_in_state_anxiety():
    data = pd.read_csv(survey_path("state_anxiety.csv"))
    rasch_model = {"slopes": "equal", "shape": "normal"}
    fit = dif.fit(data, data.columns[2:], trait="wave", model="partial_credit", person="person", **rasch_model)
    assert fit.n_persons == 1227
    # The change is as many standard errors from zero as in a paired t test of the sums.
    first, second = data.set_index(["wave", "person"]).sum(axis=1).unstack().to_numpy()
    change, paired = fit.coefficients.query("kind == 'trait'").iloc[0], pd.Series(second - first)
    assert change["se"] == pytest.approx(change["estimate"] * paired.sem() / paired.mean(), abs=0.004)
