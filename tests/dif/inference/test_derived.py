"""Simulation, power, person estimates, and whether the DIF matters."""

import mixed
import numpy as np
import pandas as pd
import pytest
from models import equal_fit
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
    fit = equal_fit(data, **model)
    assert ((fit.coefficients.estimate - population.coefficients).abs() < 3.5 * fit.coefficients.se).all()
    assert fit.variances.tolist() == pytest.approx([1, 2], rel=0.1)
    pd.testing.assert_frame_equal(data, dif.simulate(population, persons=20_000, seed=1))


def test_simulation_keeps_gaps_and_separation():
    data = case("separation").assign(i1=lambda d: d.i1.mask(d.index % 5 == 0))
    drawn = dif.simulate(equal_fit(data, mixed.items_of(data), dif={"i4": "group"}))
    assert drawn.i1.isna().equals(data.i1.isna()) and drawn.group.equals(data.group)
    assert drawn.groupby("group").i4.max().to_dict() == {"A": 1, "B": 0}


def test_simulation_draws_cluster_effects():
    people, variances = pd.DataFrame({"school": np.arange(4000) // 10}), {"person": 1, "school": 0.5}
    population = dif.population(people, ITEMS, coefficients={}, variances=variances, cluster="school")
    assert equal_fit(dif.simulate(population), ITEMS, cluster="school").variances.to_dict() == pytest.approx(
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
    fit = equal_fit(data, ITEMS, trait="x", dif={"q2": "x"}, method=method)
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
    fit = equal_fit(mixed.simulated(), ITEMS, dif={"q2": "x"})
    assert dif.wald(fit, "q2:x").p_value == pytest.approx(fit.coefficients.p_value["q2:x"])
    assert fit.covariance(["q2:x"]).iloc[0, 0] == pytest.approx(fit.coefficients.se["q2:x"] ** 2)


def test_impact():
    data = mixed.simulated(3000)
    fit = equal_fit(data, ITEMS, trait="group + x", dif={"q2": "group"})
    result = dif.impact(fit)
    plain = equal_fit(data, ITEMS, trait="group + x").coefficients.estimate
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
    scores = dif.impact(equal_fit(data, ITEMS, dif={"q2": "group"})).scores
    assert scores.with_dif.isna().tolist() == [False, False, True]


def test_anchor_sensitivity_moves_the_anchors_dif_into_the_trait():
    fit = equal_fit(mixed.simulated(3000), ITEMS, dif="group", anchors=["q1"])
    result, own = dif.anchor_sensitivity(fit), fit.coefficients.estimate
    table = result.table.set_index(["anchor", "coefficient"])
    assert table.estimate["q2", "trait:group[b]"] == pytest.approx(own["trait:group[b]"] + own["q2:group[b]"], abs=1e-3)
    assert table.conclusion["q2", "q2:group[b]"] == "anchor"
    assert table.conclusion["q2", "q3:group[b]"] == "negative" and table.changed["q2", "q3:group[b]"]
    assert result.summary.loc["q2:group[b]", ["conclusion", "n_same", "n_anchors"]].tolist() == ["positive", 3, 3]


def test_anchor_sensitivity_says_when_it_could_try_no_anchor():
    data, options = mixed.simulated(600, (2, 2, 2, 2)), {"model": "partial_credit", "opposed": ["q3", "q4"]}
    result = dif.anchor_sensitivity(equal_fit(data, ITEMS, dif={"q2": "group"}, styles=True, **options))
    assert str(result).startswith("Not checked") and "would change" not in str(result)
    assert "an anchor of each wording" in result.notes[0] and "says nothing" in result.notes[-1]


def test_impact_does_not_depend_on_where_a_number_has_its_zero():
    data = mixed.simulated(1000).assign(sex=lambda d: 1 * (d.group == "b"))
    centred, moved = (
        dif.impact(equal_fit(own, ITEMS, dif={"q2": "sex + x"})).scores
        for own in (data, data.assign(sex=data.sex + 1, x=data.x + 2000))
    )
    assert moved.to_numpy() == pytest.approx(centred.to_numpy(), abs=1e-4)
    assert moved.index[:2].tolist() == ["sex=1", "sex=2"] and moved.index[2].startswith("x up to ")


def test_impact_of_dif_by_a_number_is_that_of_holding_it_at_its_mean():
    data = mixed.simulated(500).assign(age=lambda d: (50 + 10 * d.x).round())
    model = {"items": ITEMS, "dif": {"q2": "age"}}
    truth = dif.population(data[["age"]], coefficients={"q2": -5.0, "q2:age": 0.1}, **model)
    fit = equal_fit(dif.simulate(truth), **model)
    held = {"q2:age": 0.0, "q2": fit.coefficients.estimate[["q2", "q2:age"]] @ [1, data.age.mean()]}
    scores = dif.impact(fit).scores
    assert scores.index.tolist() == [f"age {side} {data.age.median():g}" for side in ("up to", "above")]
    for column, coefficients in (("with_dif", None), ("without_dif", held)):
        drawn = dif.simulate(fit, persons=200_000, coefficients=coefficients)
        expected = drawn[ITEMS].sum(axis=1).groupby(drawn.age > data.age.median()).mean()
        assert scores[column].tolist() == pytest.approx(expected.tolist(), abs=0.015)


def test_power_is_that_of_the_default_analysis():
    def needed(**options):
        values = {"q1": 1.5, "trait:group[b]": -0.5, "q1:group[b]": 0.8}
        population = dif.population(GROUPS, ITEMS, dif={"q1": "group"}, coefficients=values, counts="n", **options)
        return dif.power(population, replications=1).persons

    # The default draws the groups' variances a little towards each other, which named groups' are not.
    assert needed() == pytest.approx(needed(variance_by="group"), rel=0.005)
    assert needed() > 1.1 * needed(variance_by=None)


def test_later_changes_to_the_arguments_do_not_reach_a_fit():
    terms = {"q2": "group"}
    fit = equal_fit(mixed.simulated(), ITEMS, dif=terms)
    before = dif.equal_variances_test(fit)
    terms["q3"] = "x"
    after = dif.equal_variances_test(fit)
    assert (after.statistic, after.df) == (pytest.approx(before.statistic), 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: dif.impact(fit.coefficients), "result of `dif.fit`"),
        (lambda fit: dif.variance_intervals(fit, level=0.05), "Did you mean 0.95"),
        (lambda fit: dif.anchor_sensitivity(fit, alpha="5%"), "alpha is a share"),
        (lambda fit: dif.power(fit, effects=["q2:x"]), "State it in `effects`"),
        (lambda fit: dif.power(fit, target=80), "target is a share"),
        (lambda fit: dif.simulate(fit, coefficients=[0.5]), "must be a mapping"),
        (lambda fit: dif.compare({"M": fit}, bootstrap=2.5), "bootstrap must be a whole number"),
        (lambda fit: dif.compare({"M": fit}, pairs=("M", "M")), "list of pairs"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(DataError, match=message):
        call(equal_fit(mixed.simulated(), ITEMS, dif={"q2": "x"}))
