import mixed
import models
import numpy as np
import pytest
from models import equal_fit, tops_for, under_each_family
from scipy.stats import chi2
from surveys import reference, survey

import dif
from rasch import DataError

ITEMS = ["q1", "q2", "q3", "q4"]


@pytest.fixture(scope="module")
def protest():
    data = survey("protest")
    return {m: equal_fit(**models.protest(data, "four_items_wave_2", m), method="laplace") for m in models.PROTEST_DIF}


def test_the_protest_models(protest):
    expected = {m: fits["laplace"]["deviance"] for m, fits in reference("dif")["protest"]["four_items_wave_2"].items()}
    result = dif.compare(protest, base="M1", pairs=[("M2", "M4"), ("M3", "M4"), ("M2", "M3")])
    assert result.models.n_parameters.tolist() == [25, 18, 18, 22]
    assert result.models.aic["M2"] == pytest.approx(expected["M2"] + 36, abs=0.005)
    assert result.models.bic["M2"] == pytest.approx(expected["M2"] + 18 * np.log(991 * 4), abs=0.005)
    assert result.preferred == {"AIC": "M1", "BIC": "M2"}
    assert result.tests.df.tolist() == [7, 7, 3, 4, 4, 0]
    for test in result.tests.iloc[:5].itertuples():
        assert test.chi_square == pytest.approx(expected[test.model] - expected[test.against], abs=0.005)
        assert test.p_value == pytest.approx(chi2.sf(test.chi_square, test.df))
    assert np.isnan(result.tests.chi_square[5]) and "nested" in result.tests.note[5]
    by_persons = dif.compare(protest, bic="persons").models.bic["M2"]
    assert by_persons == pytest.approx(expected["M2"] + 18 * np.log(991), abs=0.005)


def test_nesting_comes_from_the_designs_not_the_names(protest):
    arguments = models.protest(survey("protest"), "four_items_wave_2", "M1")
    recoded = {"trait": "ideology * education", "dif": "ideology * education", "anchors": ["occupy"]}
    other = equal_fit(**arguments | recoded | {"items": arguments["items"][::-1]}, method="laplace")
    tests = dif.compare({"other": other, **protest}).tests.set_index("model")
    assert "the same" in tests.note["M1"]
    assert tests.chi_square["M2"] == pytest.approx(protest["M2"].deviance - protest["M1"].deviance, abs=1e-4)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ({"trait": "x"}, {"trait": "group", "variance_by": None}, 0),
        ({"trait": "x"}, {"trait": "group + x"}, 4),
        ({"dif": {"q2": "x"}}, {"dif": {"q3": "x", "q4": "x"}}, 0),
        ({"trait": "group"}, {"dif": {"q2": "group", "q3": "group"}, "variance_by": None}, 0),
        ({"cluster": "school"}, {"trait": "group", "variance_by": None}, 0),
        ({"trait": "code"}, {"trait": "group", "variance_by": None}, 1),
        ({}, {"trait": "x", "cluster": "school"}, 2),
    ],
)
def test_which_pairs_are_nested(small, large, df):
    data = mixed.simulated(400).assign(code=lambda d: d.group.map({"a": 1, "b": 2, "c": 5}))
    test = dif.compare({"small": equal_fit(data, ITEMS, **small), "large": equal_fit(data, ITEMS, **large)}).tests.iloc[
        0
    ]
    assert test.df == df and np.isnan(test.p_value) == (df == 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "laplace"}, "Use one for both"),
        ({"method": "pql"}, "no likelihood"),
        ({"missing": "drop"}, "different rows"),
        ({"trait": "gappy"}, "different rows"),
        ({"items": ITEMS[:3]}, "different items"),
        ({"weights": "w"}, "weights or sample designs differ"),
        ({"counts": "n"}, "weights or sample designs differ"),
    ],
)
def test_unlike_fits_are_refused(options, message):
    data = mixed.simulated(missing=0.05).assign(gappy=lambda d: d.x.mask(d.index == 3))
    with pytest.raises(DataError, match=message):
        dif.compare({"A": equal_fit(data, ITEMS), "B": equal_fit(data, **{"items": ITEMS} | options)})


def test_a_misspelt_model(protest):
    with pytest.raises(DataError, match="Did you mean 'M4'"):
        dif.compare(protest, pairs=[("M2", "m4")])


def test_the_bootstrap_agrees_with_the_chi_square_and_ignores_the_workers():
    data = mixed.simulated(500, missing=0.05)
    fits = {"none": equal_fit(data, ITEMS), "x": equal_fit(data, ITEMS, trait="", dif={"q3": "n"}, same_trait=True)}
    steps = []
    test = dif.compare(fits, bootstrap=99, seed=1, progress=lambda *step: steps.append(step)).tests.iloc[0]
    assert test.bootstrap_p == pytest.approx(test.p_value, abs=0.15)
    assert steps[-1] == (99, 99)
    one, two = (
        dif.compare(fits, bootstrap=np.int64(19), seed=1, workers=workers).tests.bootstrap_p[0] for workers in (1, 2)
    )
    assert one == two


@under_each_family
def test_a_test_that_covers_the_trait_too_says_so(any_fit):
    data = mixed.simulated(tops=tops_for(any_fit))
    fits = {"DIF": any_fit(data, ITEMS, dif={"q2": "group"}), "same trait": any_fit(data, ITEMS, trait="group")}
    fits["no trait"] = any_fit(data, ITEMS)
    with pytest.raises(DataError, match=r"no trait against DIF is not a test of DIF.*`joint`"):
        dif.compare(fits)
    tests = dif.compare(fits, pairs=[("no trait", "same trait")], joint=True).tests
    more = 4 if fits["DIF"].shape_model == "auto" else 0  # two tails in two further groups
    assert tests.df.tolist() == [2, 6 + more, 4 + more]
    assert tests.note.str.contains("not a test of DIF alone").tolist() == [False, True, False]


@under_each_family
def test_dif_is_tested_and_bootstrapped_in_every_family(any_fit):
    data = mixed.simulated(500, tops_for(any_fit), missing=0.05)
    options = {"items": ITEMS, "trait": "x", "same_trait": True}
    fits = {"none": any_fit(data, **options), "n": any_fit(data, **options | {"items": ITEMS[::-1]}, dif={"q3": "n"})}
    test = dif.compare(fits, bootstrap=19, seed=1, workers=1).tests.iloc[0]
    assert (test.df, test.p_value) == (1, pytest.approx(chi2.sf(fits["none"].deviance - fits["n"].deviance, 1)))
    assert test.bootstrap_p == pytest.approx(test.p_value, abs=0.3)
    other = any_fit(data, **options, dif={"q2": "x"})
    assert "neither model is nested" in dif.compare({"n": fits["n"], "x": other}).tests.note[0]


@pytest.mark.parametrize(
    ("tops", "small", "large"),
    [
        ((2, 2, 2, 2), {"model": "partial_credit"}, {"model": "graded"}),
        ((2, 2, 2, 2), {"model": "rating_scale"}, {"model": "graded"}),
        ((1, 1, 1, 1), {}, {"guessing": 0.1}),
        ((1, 1, 1, 1), {"guessing": 0.05}, {"guessing": 0.1}),
        ((1, 1, 1, 1), {"guessing": 0.2}, {"guessing": "auto"}),
    ],
)
def test_families_are_compared_only_by_aic_and_bic(tops, small, large):
    data = mixed.simulated(400, tops)
    fits = {"A": dif.fit(data, ITEMS, trait="x", **small), "B": dif.fit(data, ITEMS, dif={"q2": "x"}, **large)}
    result = dif.compare(fits)
    assert np.isnan(result.tests.p_value[0]) and "kinds of item" in result.tests.note[0]
    assert result.preferred["AIC"] == min(fits, key=lambda name: fits[name].aic)
