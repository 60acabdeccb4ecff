import numpy as np
import pandas as pd
import pyreadstat
import pytest
from surveys import survey_path

import rasch
from rasch import limits
from rasch.checks.structure.correlation import FIELDS, TwoSets
from rasch.checks.structure.dimensionality import SAME_FROM
from rasch.checks.structure.grid import grid_for
from rasch.checks.structure.lenient import TraitModel
from rasch.checks.structure.patterns import read_patterns

ODD = ("q1", "q3", "q5", "q7")


def answers(correlation=1.0, persons=3000, items=8, skewed=False, seed=0):
    """Four categories and unequal slopes. The odd items measure one trait, and the even ones another."""
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], persons)[:, np.arange(items) % 2]
    if skewed:
        traits = 2 * np.expm1(traits / 2)
    logits = np.resize([1.0, 2.2, 1.8, 1.2, 1.5], items) * (traits - np.linspace(-1, 1, items))
    return pd.DataFrame(np.digitize(logits + rng.logistic(size=logits.shape), [-1.5, 0, 1.5])).rename(
        columns=lambda number: f"q{number}"
    )


def fitted(data, **options):
    return rasch.fit(data, data.filter(like="q").columns, model="partial_credit", **options)


@pytest.mark.parametrize("correlation", [-0.5, 0.7, 1.0])
def test_the_grid_keeps_its_margins_and_correlation(correlation):
    grid = grid_for(10)
    joint = grid.joint(correlation)[0]
    np.testing.assert_allclose(joint.sum(axis=0), grid.weights, atol=1e-11)
    assert grid.points @ joint @ grid.points == pytest.approx(correlation)


@pytest.mark.parametrize("n_first", [None, 3])
def test_gradient_and_scores_are_those_of_the_objective(n_first):
    rng = np.random.default_rng(0)
    data = answers(0.7, 200, 6).mask(rng.random((200, 6)) < 0.2).assign(w=rng.uniform(1, 3, 200))
    data["q2"] = data["q2"].replace({0: 1})
    model = TraitModel(read_patterns(fitted(data, weights="w")._parameters.fitted.sample, 0), n_first)
    at = model.start() + rng.normal(0, 0.03, len(model.prior))
    steps = 1e-5 * np.eye(len(at))
    numeric = [(model.at(at + step).objective - model.at(at - step).objective) / 2e-5 for step in steps]
    np.testing.assert_allclose(model.gradient(model.at(at)), numeric, atol=1e-5)
    np.testing.assert_allclose(
        model.patterns.weight @ model.scores(model.at(at)) - model.prior @ at, numeric, atol=1e-5
    )


def test_unequal_slopes_and_a_skewed_trait_are_one_dimension():
    found = fitted(answers(persons=8000, skewed=True)).dimensionality()
    assert found.verdict == "one"
    assert found.correlation["lower"] > SAME_FROM
    assert found.dependent.empty


@pytest.mark.parametrize(("correlation", "verdict"), [(0.0, "split"), (0.6, "split"), (0.75, "minor"), (0.87, "minor")])
def test_a_split_is_found_and_sized(correlation, verdict):
    found = fitted(answers(correlation)).dimensionality()
    assert (found.verdict, found.sets[1]) == (verdict, ODD)
    assert found.correlation["lower"] < correlation < found.correlation["upper"]
    of_equal_sets = 2 * found.correlation["estimate"] / (1 + found.correlation["estimate"])  # these are nearly equal
    assert found.main_share["estimate"] == pytest.approx(max(of_equal_sets, 0), abs=0.02)


def test_sets_that_run_against_each_other_have_no_main_trait_however_weak_one_is():
    sets = TwoSets(pd.Series([-1, 0.1, -1, -0.8], FIELDS), smaller_part=0.05)
    assert sets.main_share.tolist() == [0, 0, 0]


def test_a_small_sample_near_the_limit_is_undecided():
    found = fitted(answers(0.65, 400, 12)).dimensionality()
    assert found.verdict == "undecided" and found.main_share["lower"] < 0.8 < found.main_share["upper"]


@pytest.mark.parametrize("items", [6, 12])
def test_a_repeated_item_is_a_dependent_pair_and_not_a_dimension(items):
    data = answers(items=items)
    data["q3"] = data["q3"].where(data.index % 3 == 0, data["q2"])
    found = fitted(data).dimensionality()
    assert found.dependent[["item", "other"]].to_numpy().tolist() == [["q2", "q3"]]
    assert (found.verdict, found.small_cluster) == ("minor", True)


@pytest.mark.parametrize(("correlation", "verdict"), [(1.0, "one"), (0.5, "split")])
def test_booklets_that_never_share_some_pairs(correlation, verdict):
    asked = (np.arange(12) - 3 * (np.arange(4000)[:, None] % 4)) % 12 < 6
    found = fitted(answers(correlation, 4000, 12).where(asked)).dimensionality()
    assert found.verdict == verdict
    assert len(found.pairs) == 66 - 18


def test_counts_and_the_order_of_rows_change_nothing():
    data = answers(0.7, 500, 6)
    plain, counted = fitted(data).dimensionality(), fitted(data.value_counts().reset_index(name="n"), counts="n")
    assert counted.dimensionality().cutoff == pytest.approx(plain.cutoff)
    np.testing.assert_allclose(counted.dimensionality().correlation, plain.correlation)


def test_copies_within_a_psu_add_no_evidence():
    data = answers(0.7, 500).assign(psu=np.arange(500))
    once, copied = fitted(data).dimensionality(), fitted(pd.concat([data] * 4), psu="psu").dimensionality()
    assert copied.cutoff - 1 == pytest.approx(once.cutoff - 1, rel=0.1)
    assert copied.correlation["se"] == pytest.approx(once.correlation["se"], rel=0.1)


def test_weights_undo_an_unequal_selection():
    """The population mixes correlations of 0.4 and 1 as 50 to 1, which gives 0.41."""
    data = pd.concat([answers(0.4).assign(w=50.0), answers(1.0, seed=1).assign(w=1.0)])
    assert fitted(data, weights="w").latent_correlations(ODD)["estimate"][0] == pytest.approx(0.41, abs=0.05)
    assert fitted(data).latent_correlations(ODD)["estimate"][0] > 0.6


def test_latent_correlations_of_several_sets():
    table = fitted(answers(0.6)).latent_correlations([["q1", "q3"], ["q5", "q7"], ["q0"]])
    assert table["estimate"][[0, 2]].tolist() == pytest.approx([1, 0.6], abs=0.06)
    assert "Not testable" in table["note"][1]
    assert "two sets" in fitted(answers(items=4)).latent_correlations(["q0", "q1", "q2", "q3"])["note"].item()


@pytest.mark.parametrize(("persons", "items", "reason"), [(500, 3, "four items"), (60, 6, "100 persons")])
def test_too_little_data_is_not_testable(persons, items, reason):
    found = fitted(answers(persons=persons, items=items)).dimensionality()
    assert found.verdict == "not testable"
    assert found.dependent.empty
    assert reason in repr(found)


def test_a_large_sample_is_drawn_from_or_declined(monkeypatch):
    fit = fitted(answers(0.6, 6000))
    monkeypatch.setattr(limits, "MAX_STRUCTURE_PATTERNS", 2500)
    assert (fit.dimensionality().n_persons, fit.dimensionality().verdict) == (2500, "split")
    assert "2,500 persons drawn at random" in fit.dimensionality().notes[0]
    monkeypatch.setattr(limits, "MAX_STRUCTURE_PRODUCTS", 1000)
    assert "too many different pairs" in fit.dimensionality().notes[0]


def test_egalitarianism_splits_by_wording():
    data = pyreadstat.read_sav(survey_path("anes2012.sav"))[0]
    design = {"weights": "weight_full", "strata": "strata_full", "psu": "sample_ftfpsu", "blank_psu": "person"}
    found = rasch.fit(data, data.filter(like="egal_").columns, model="partial_credit", **design).dimensionality()
    assert (found.verdict, found.sets[0]) == ("split", ("egal_bigprob", "egal_equal", "egal_fewerprobs"))


def test_the_sets_of_the_cope_index_are_its_positive_and_its_negative_items():
    """Two steep negative items load with the positive ones on the residuals' first component."""
    data = pyreadstat.read_sav(survey_path("family_carers.sav"))[0].filter(regex=r"^c\d+cop")
    positive = ("c82cop1", "c89cop8", "c90cop9")
    data = data.assign(**{item: 5 - data[item] for item in positive})
    assert rasch.fit(data, data.columns, model="partial_credit").dimensionality().sets[0] == positive
