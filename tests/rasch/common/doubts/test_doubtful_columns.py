"""No code is silently taken for a measurement or a group, and real measurements pass.

The values of the cases have their sources in tests/reference/README.md.
"""

import numpy as np
import pandas as pd
import pytest
from surveys import CASES, case

import dif
import rasch
import raschdif
from rasch import DataError
from rasch.common.covariates import read_covariate
from rasch.common.spelling import folded

ITEMS = ["i1", "i2", "i3", "i4", "i5"]
ROW = np.arange(1_000)
PLAIN = {"variance_by": None, "slopes": "equal", "shape": "normal"}
"""The model of the reference values."""
AGES = 18 + ROW % 70


def test_stray_codes_stop_a_slope_until_they_are_declared():
    data = case("codes/stray_codes")
    with pytest.raises(DataError, match=r"'sex' would count as a number, and so would its 9 \(\d+ rows\)"):
        dif.fit(data, ITEMS, trait="sex + age", dif={"i2": "sex"})
    data = rasch.declare(data, missing_codes={"sex": 9})
    fit = dif.fit(data, ITEMS, dif={"i2": "sex"}, **PLAIN)
    assert (fit.n_persons, fit.coefficients.loc["i2:sex", "estimate"]) == (1_159, pytest.approx(0.895, abs=5e-4))
    with pytest.raises(DataError, match=r"'age' .* its 99 \(\d+ rows\).*missing_codes=\{'age': 99\}"):
        dif.fit(data, ITEMS, trait="age")
    assert dif.fit(rasch.declare(data, as_coded="age"), ITEMS, trait="age").n_persons == len(data)


@pytest.mark.parametrize(
    ("values", "code"),
    [(AGES, code) for code in (99, 98, 999, -1, -2, -9, -99)]
    + [(1 + ROW % 2, 9), (ROW % 2, -1), (1 + ROW % 5, 8), (1 + ROW % 7, 9), (ROW % 11, 88), (ROW % 6, -1)]
    + [(18 + ROW % 80, 99), (np.sin(ROW), -99), (1_000.5 + 37 * ROW, -1), (1_000.5 + 37 * ROW, 999_999)],
)
def test_a_code_among_measurements(values, code):
    n_codes = 60 if values.max() == 97 else 12  # next to real ages, only a heap shows
    data = pd.DataFrame({"x": np.r_[values, [code] * n_codes]})
    with pytest.raises(DataError, match=rf"so would its {code} \({n_codes} rows\)"):
        read_covariate(data, "x", ())
    assert len(read_covariate(data, "x", (), ROW).values) == len(ROW)


MEASUREMENTS = {
    "counts": lambda rng, n: rng.poisson(2, n),
    "counts with a long tail": lambda rng, n: rng.negative_binomial(0.5, 0.03, n),
    "-3 to 3": lambda rng, n: rng.integers(-3, 4, n),
    "1 to 9": lambda rng, n: rng.integers(1, 10, n),
    "differences": lambda rng, n: rng.poisson(5, n) - rng.poisson(1, n),
    "incomes": lambda rng, n: rng.lognormal(3, 0.8, n).round(),
    "ages": lambda rng, n: np.maximum(rng.normal(48, 17, n).round(), 18),
    "a property of fifteen regions": lambda rng, n: rng.integers(0, 100, 15)[rng.integers(0, 15, n)],
}


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_real_measurements_pass(kind):
    for seed, size in enumerate([15, 50, 300, 5_000] * 5):
        values = MEASUREMENTS[kind](np.random.default_rng(seed), size)
        np.testing.assert_array_equal(read_covariate(pd.DataFrame({"x": values}), "x", ()).values, values)


def test_the_persons_who_refused_are_no_group():
    data = raschdif.read(CASES / "codes" / "refused_group.sav")
    for call in (
        lambda: dif.fit(data, ITEMS, dif={"i2": "sex"}),
        lambda: dif.screen(data, ITEMS, group="sex"),
        lambda: rasch.fit_groups(data, ITEMS, by="sex"),
    ):
        with pytest.raises(DataError, match=r"'sex' would make a group of its -9 = Refused \(12 rows\)"):
            call()
    assert len(rasch.fit_groups(rasch.declare(data, as_coded="sex"), ITEMS, by="sex")) == 3
    fit = dif.fit(rasch.declare(data, missing_codes={"sex": "refused"}), ITEMS, dif={"i2": "sex"}, **PLAIN)
    estimate = fit.coefficients.loc["i2:sex[Female]", "estimate"]
    assert (fit.n_persons, estimate) == (1_188, pytest.approx(0.862, abs=5e-4))


@pytest.mark.parametrize("levels", [[1, 2, -99], ["a", "b", "Keine Angabe"], ["1", "2", "-9"]])
def test_a_group_for_no_answer(levels):
    with pytest.raises(DataError, match=f"would make a group of its '?{levels[-1]}"):
        read_covariate(pd.DataFrame({"g": levels * 50}), "g", ["g"])


@pytest.mark.parametrize("levels", [["DE", "DK", "SE"], ["Europe", "NA"], [-1, 0, 1], [4, 8], ["Left", "Undecided"]])
def test_real_groups_pass(levels):
    assert len(read_covariate(pd.DataFrame({"g": levels * 50}), "g", ["g"]).levels.levels) == len(levels)


def test_codes_of_groups_are_no_slope():
    rng = np.random.default_rng(0)
    code = rng.integers(1, 6, 2_000)

    def survey(means):
        logits = (np.array(means)[code - 1] + rng.normal(size=len(code)))[:, None] + rng.logistic(size=(len(code), 5))
        return pd.DataFrame(logits > 0, columns=ITEMS).assign(v7=code, country=code)

    jumpy, curved = survey([0, 1, -1, 1, 0]), survey([1, 0, -0.3, 0, 1])
    with pytest.raises(DataError, match=r"'country' would be one slope over its 5 codes .* its name"):
        dif.fit(curved, ITEMS, trait="country")
    with pytest.raises(DataError, match=r"'v7' would be one slope .* jump up and down"):
        dif.fit(jumpy, ITEMS, trait="v7")
    assert "trait:v7" in dif.fit(curved, ITEMS, trait="v7").coefficients.index
    assert "trait:v7[3]" in dif.fit(jumpy, ITEMS, trait="v7", categorical="v7").coefficients.index


def test_a_word_among_ages_makes_no_groups():
    data = pd.DataFrame({"age": ["refused", *map(str, AGES)]})
    with pytest.raises(DataError, match=r"'age' holds numbers, and also 'refused' \(1 row\)"):
        read_covariate(data, "age", ())
    with pytest.raises(DataError, match="70 different numbers as text"):
        read_covariate(data[1:], "age", ())
    ages = read_covariate(rasch.declare(data, missing_codes={"age": "Refused"}), "age", ())
    np.testing.assert_array_equal(ages.values, [np.nan, *AGES])
    assert (data["age"][0], data.attrs) == ("refused", {})


def test_one_rule_for_labels():
    for same in [("KADIN", "Kadın"), ("İzmir", "izmir"), ("Yes.", True), (2, "2.0"), ("a  b", "A b\u200b")]:
        assert folded(same[0]) == folded(same[1])
    for different in [("1.1", "1.10"), ("007", "7"), ("résumé", "resume")]:
        assert folded(different[0]) != folded(different[1])
