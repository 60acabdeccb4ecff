"""Standard errors and tests that allow items to vary between clusters."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dif
import raschdif
from dif.explaining.outcomes import fitted_dif

ITEMS = ["q1", "q2", "q3", "q4"]
MODEL = {"trait": "kind", "cluster": "school", "slopes": "equal", "shape": "normal"}
DIF = {"dif": "kind", "anchors": "q1"}


def schools(count, second, pupils=60):
    """`second` of the schools are of another kind, and there is no DIF between the kinds."""
    rng, school = np.random.default_rng(1), np.repeat(np.arange(count), pupils)
    logit = rng.normal(rng.normal(0, 0.5, count)[school], 1.2)[:, None] + rng.normal(0, 0.7, (count, 4))[school]
    data = pd.DataFrame((logit + rng.logistic(size=logit.shape) > 0) * 1, columns=ITEMS)
    return data.assign(school=school, kind=(school < second) * 1)


@pytest.fixture(scope="module")
def data():
    return schools(20, 10)


@pytest.fixture(scope="module")
def fits(data):
    return {"DIF": dif.fit(data, ITEMS, **MODEL, **DIF), "none": dif.fit(data, ITEMS, **MODEL)}


def test_standard_errors_are_those_of_leaving_out_each_school(data, fits):
    fit = fits["DIF"]
    assert fit.cluster_robust and not fit.weighted
    without = [dif.fit(data[data.school != k], ITEMS, **MODEL, **DIF).coefficients.estimate for k in range(20)]
    jackknife = np.sqrt(9 / 10 * ((np.array(without) - fit.coefficients.estimate.to_numpy()) ** 2).sum(axis=0))
    np.testing.assert_allclose(fit.coefficients.se, jackknife, rtol=0.05)
    assert (
        fit.coefficients.se["q2:kind"]
        > 1.5 * dif.fit(data, ITEMS, **MODEL, **DIF, method="laplace").coefficients.se["q2:kind"]
    )


@pytest.mark.parametrize(("second", "df"), [(10, 19), (3, (1 / 3 + 1 / 17) ** 2 / (3**-3 + 17**-3) - 1)])
def test_a_group_of_few_schools_has_few_degrees_of_freedom(second, df):
    fit = dif.fit(schools(20, second), ITEMS, **MODEL, **DIF)
    row = fit.coefficients.loc["q2:kind"]
    assert row.p_value == pytest.approx(2 * stats.t.sf(abs(row.z), df))
    assert row.upper - row.estimate == pytest.approx(stats.t.ppf(0.975, df) * row.se)
    assert dif.wald(fit, "q2:kind").p_value == pytest.approx(row.p_value)


def test_so_has_an_item_that_few_schools_answered(data):
    fit = dif.fit(data.assign(q2=data.q2.where(data.school.isin([0, 1, 2, 10, 11, 12]))), ITEMS, **MODEL, **DIF)
    rows = fit.coefficients.loc[["q2:kind", "q3:kind"]]
    np.testing.assert_allclose(rows.p_value, 2 * stats.t.sf(rows.z.abs(), [5, 19]))


def test_power_allows_for_few_schools_and_says_that_the_items_vary():
    fit = dif.fit(schools(20, 3), ITEMS, **MODEL, dif={"q2": "kind"})
    found = dif.power(fit, effects={"q2:kind": 1.0}, replications=40, workers=1)
    row = found.table.loc[found.persons]
    assert row.approximate == pytest.approx(0.8, abs=0.01) and abs(row.power - 0.8) < 2.5 * row.se
    assert "add clusters and not persons" in found.notes[-1]


def test_shrinkage_is_not_called_a_design_effect():
    data = dif.simulate(dif.fit(schools(20, 10), ITEMS, slopes="equal", shape="normal"), persons=600)
    note = dif.fit(data.assign(w=1.0), ITEMS, weights="w").normal_shape.note
    assert float(note.split("design effect of ")[1][:4]) == pytest.approx(1, abs=0.4)


def test_features_are_tested_on_the_schools_degrees_of_freedom():
    fit = dif.fit(schools(20, 3), ITEMS, **MODEL, **DIF)
    assert next(fitted_dif(fit).comparisons).estimates.design_df == pytest.approx(3.13, abs=0.01)


def test_comparisons_are_corrected_but_the_cluster_variance_keeps_its_test(data, fits):
    comparison = dif.compare(fits)
    [test] = comparison.tests.itertuples()
    assert stats.chi2.sf(fits["none"].deviance - fits["DIF"].deviance, 3) < 0.05 and test.p_value > 0.05
    assert comparison.cluster_robust and comparison.preferred["AIC"] == "none"
    assert comparison.models.aic["DIF"] == pytest.approx(fits["DIF"].aic)
    flat = dif.fit(data, ITEMS, **MODEL | {"cluster": None})
    mixed = dif.compare({"flat": flat, "none": fits["none"]})
    assert mixed.tests.reference[0] == dif.cluster_test(fits["none"]).reference == "chi-square mixture"
    assert not mixed.cluster_robust and (mixed.models.effective_parameters == mixed.models.n_parameters).all()


def test_counts_stand_for_repeated_rows(data, fits):
    counted = dif.fit(data.value_counts().reset_index(), ITEMS, **MODEL, **DIF, counts="count")
    pd.testing.assert_frame_equal(counted.coefficients, fits["DIF"].coefficients, atol=1e-4)


@pytest.mark.parametrize(
    ("count", "second", "reason"),
    [(14, 7, "takes 15 clusters, and there are 14"), (20, 1, "what is known about kind")],
)
def test_too_few_clusters_give_the_models_errors_and_a_note(count, second, reason):
    fit = dif.fit(schools(count, second), ITEMS, **MODEL, **DIF)
    assert not fit.cluster_robust and fit.effective_parameters == fit.n_parameters
    assert any("find DIF too often" in note and reason in note for note in fit.notes)


def test_the_papers_methods_stay_as_they_are(data):
    fit = dif.fit(data, ITEMS, **MODEL, method="laplace")
    assert not fit.cluster_robust and fit.effective_parameters == fit.n_parameters and not fit.notes


def test_the_tables_say_what_was_done(fits):
    def notes(result):
        return " ".join(str(note) for table in raschdif.tables(result) for note in table.notes)

    assert "vary between clusters" in notes(fits["DIF"])
    of_comparison = notes(dif.compare(fits))
    assert "Rao–Scott" in of_comparison and "allow for the clusters" in of_comparison and "pseudo" not in of_comparison
