"""Simulation, power, person estimates, and whether the DIF matters."""

import mixed
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from surveys import case

import dif
from rasch import DataError

ITEMS = ["q1", "q2", "q3", "q4"]
GROUPS = pd.DataFrame({"group": ["a", "b"], "n": [3, 1]})


def test_a_stated_population_is_recovered():
    values = {"q1[1|2]": 1.0, "q1[2|3]": -0.5, "q3[1|2]": -1.0, "trait:group[b]": 0.7, "q2:group[b]": -0.5}
    model = {
        "items": ITEMS,
        "dif": {"q2": "group"},
        "model": "partial_credit",
        "scale": [1, 2, 3],
        "variance_by": "group",
    }
    population = dif.population(GROUPS, coefficients=values, variances={"a": 1, "b": 2}, counts="n", **model)
    data = dif.simulate(population, persons=20_000, seed=1)
    assert (data.group == "b").mean() == pytest.approx(0.25, abs=0.01)
    fit = dif.fit(data, **model)
    assert ((fit.coefficients.estimate - population.coefficients).abs() < 3.5 * fit.coefficients.se).all()
    assert fit.variances.tolist() == pytest.approx([1, 2], rel=0.1)
    pd.testing.assert_frame_equal(data, dif.simulate(population, persons=20_000, seed=1))


def test_simulation_keeps_gaps_and_separation():
    data = case("separation").assign(i1=lambda d: d.i1.mask(d.index % 5 == 0))
    drawn = dif.simulate(dif.fit(data, mixed.items_of(data), dif={"i4": "group"}))
    assert drawn.i1.isna().equals(data.i1.isna()) and drawn.group.equals(data.group)
    assert drawn.groupby("group").i4.max().to_dict() == {"A": 1, "B": 0}


def test_simulation_draws_cluster_effects():
    people, variances = pd.DataFrame({"school": np.arange(4000) // 10}), {"person": 1, "school": 0.5}
    population = dif.population(people, ITEMS, coefficients={}, variances=variances, cluster="school")
    assert dif.fit(dif.simulate(population), ITEMS, cluster="school").variances.to_dict() == pytest.approx(
        variances, rel=0.2
    )


def test_power_by_formula_agrees_with_simulation():
    population = dif.population(GROUPS, ITEMS, dif={"q2": "group"}, coefficients={"q2:group[b]": 0.8}, counts="n")
    result = dif.power(population, replications=100, persons=[100])
    assert result.table.approximate[result.persons] == pytest.approx(0.8, abs=0.005)
    assert result.table.power.tolist() == pytest.approx(result.table.approximate.tolist(), abs=0.1)
    with pytest.raises(DataError, match="no DIF to detect"):
        dif.power(population, effects={"q2:group[b]": 0})
    with pytest.raises(DataError, match="Effects this small"):
        dif.power(population, effects={"q2:group[b]": 1e-4})


@pytest.mark.parametrize("method", ["adaptive", "laplace"])
def test_posterior_means_join_back_to_the_rows(method):
    data = mixed.simulated(missing=0.1).set_axis(np.arange(300)[::-1] * 2)
    data.loc[10, "x"] = np.nan
    fit = dif.fit(data, ITEMS, trait="x", dif={"q2": "x"}, method=method)
    found = dif.posterior_means(fit)
    assert found.index.equals(data.index) and found.loc[10].isna().all()
    kept, effects = data.drop(10), np.sqrt(fit.variances["person"]) * mixed.GRID
    log_joint = mixed.log_joint(kept, fit.coefficients.estimate, np.tile(effects, (len(kept), 1)))
    posterior = softmax(log_joint + mixed.LOG_PRIOR, axis=1)
    means = posterior @ effects
    assert found.estimate.drop(10).tolist() == pytest.approx(
        means + fit.coefficients.estimate["trait:x"] * kept.x, abs=1e-3
    )
    assert found.se.drop(10).tolist() == pytest.approx(np.sqrt(posterior @ effects**2 - means**2), abs=1e-3)


def test_wald_of_one_coefficient_is_its_z():
    fit = dif.fit(mixed.simulated(), ITEMS, dif={"q2": "x"})
    assert dif.wald(fit, "q2:x").p_value == pytest.approx(fit.coefficients.p_value["q2:x"])
    assert fit.covariance(["q2:x"]).iloc[0, 0] == pytest.approx(fit.coefficients.se["q2:x"] ** 2)


def test_impact():
    data = mixed.simulated(3000)
    fit = dif.fit(data, ITEMS, trait="group + x", dif={"q2": "group"})
    result = dif.impact(fit)
    plain = dif.fit(data, ITEMS, trait="group + x").coefficients.estimate
    assert result.gaps.without_dif["group[b]"] == pytest.approx(plain["trait:group[b]"])
    assert result.gaps.change["group[b]"] < -0.1
    removed = {"q2:group[b]": 0, "q2:group[c]": 0}
    for column, coefficients in (("with_dif", None), ("without_dif", removed)):
        drawn = dif.simulate(fit, persons=300_000, coefficients=coefficients)
        expected = drawn[ITEMS].sum(axis=1).groupby(drawn.group).mean()
        assert result.scores[column].to_dict() == pytest.approx(expected.to_dict(), abs=0.015)
    assert result.scores.difference["a"] == 0


def test_impact_is_unknown_for_a_group_that_was_never_asked_an_item():
    data = mixed.simulated().assign(q2=lambda d: d.q2.mask(d.group == "c"))
    scores = dif.impact(dif.fit(data, ITEMS, dif={"q2": "group"})).scores
    assert scores.with_dif.isna().tolist() == [False, False, True]


def test_anchor_sensitivity_moves_the_anchors_dif_into_the_trait():
    fit = dif.fit(mixed.simulated(3000), ITEMS, dif="group", anchors=["q1"])
    result, own = dif.anchor_sensitivity(fit), fit.coefficients.estimate
    table = result.table.set_index(["anchor", "coefficient"])
    assert table.estimate["q2", "trait:group[b]"] == pytest.approx(own["trait:group[b]"] + own["q2:group[b]"], abs=1e-3)
    assert table.conclusion["q2", "q2:group[b]"] == "anchor"
    assert table.conclusion["q2", "q3:group[b]"] == "negative" and table.changed["q2", "q3:group[b]"]
    assert result.summary.loc["q2:group[b]", ["conclusion", "n_same", "n_anchors"]].tolist() == ["positive", 3, 3]
