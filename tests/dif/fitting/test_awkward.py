"""Separation, boundaries, gaps in the design, and input that must be refused."""

import mixed
import numpy as np
import pandas as pd
import pytest
from models import equal_fit, tops_for, under_each_family
from scipy.optimize import minimize
from surveys import case

import dif
from rasch import DataError

FOUR = ["q1", "q2", "q3", "q4"]
FIVE = ["i1", "i2", "i3", "i4", "i5"]


def test_separation_is_an_answer():
    data = case("separation")
    plain = equal_fit(data, FIVE[:4], trait="group", variance_by=None)
    fit = equal_fit(data, FIVE[:4], trait="group", dif={"i4": "group"}, variance_by=None)
    assert (plain.deviance, fit.deviance) == pytest.approx((1088.7297, 1073.2885), abs=0.001)
    row = fit.coefficients.loc["i4:group[B]"]
    assert (row.estimate, row.lower, row.status) == (-np.inf, -np.inf, "separated")
    assert np.isnan([row.se, row.p_value]).all()
    assert any("separation" in note and "i4:group[B]" in note for note in fit.notes)
    test = dif.compare({"DIF": fit, "none": plain}).tests.iloc[0]
    assert (test.chi_square, test.df) == pytest.approx((15.44, 1), abs=0.005)

    others = fit.coefficients.estimate.drop("i4:group[B]")

    def at_bound(values):
        return mixed.deviance(data, {**dict(zip(others.index, values, strict=False)), row.name: row.upper}, values[-1])

    assert minimize(at_bound, [*others, 1.3], tol=1e-3).fun - fit.deviance == pytest.approx(3.8415, abs=0.005)
    assert dif.profile_bound(fit, row.name) == pytest.approx(row.upper)


def test_separation_in_the_reference_group_or_on_the_anchor():
    options = {"items": FIVE[:4], "trait": "group", "variance_by": None}
    flipped = equal_fit(case("separation"), dif={"i4": "group"}, reference={"group": "B"}, **options)
    assert flipped.coefficients.estimate[["i4", "i4:group[A]"]].tolist() == [-np.inf, np.inf]
    assert flipped.deviance == pytest.approx(1073.2885, abs=0.001)
    anchored = equal_fit(case("separation"), dif="group", anchors=["i4"], **options)
    assert anchored.coefficients.estimate[["trait:group[B]", "i1:group[B]"]].tolist() == [-np.inf, np.inf]
    assert anchored.deviance == pytest.approx(
        equal_fit(case("separation"), dif="group", anchors="i1", **options).deviance
    )
    assert (dif.posterior_means(anchored).estimate[case("separation").group == "B"] == -np.inf).all()


def test_a_group_that_always_says_no_leaves_its_dif_undetermined():
    data = case("clean")
    data.loc[data.group == "B", FIVE] = 0
    fit = equal_fit(data, FIVE, dif={"i2": "group"})
    assert fit.coefficients.status[["trait:group[B]", "i2:group[B]"]].tolist() == ["separated", "not estimable"]
    assert fit.deviance == pytest.approx(equal_fit(data[data.group == "A"], FIVE).deviance, abs=0.001)


def test_separation_by_a_continuous_covariate():
    data = mixed.simulated()
    data["q4"] = data.x > 0.3
    fit = equal_fit(data, mixed.items_of(data), dif={"q4": "x"})
    assert fit.coefficients.estimate[["q4", "q4:x"]].tolist() == [-np.inf, np.inf]
    assert fit.deviance == pytest.approx(equal_fit(data, ["q1", "q2", "q3"], trait="x").deviance, abs=0.001)


def test_one_exception_in_a_million_is_not_separation():
    data = pd.concat([case("separation").assign(n=10_000), case("separation").tail(1).assign(i4=1, n=1)])
    fit = equal_fit(data, FIVE[:4], dif={"i4": "group"}, counts="n")
    assert fit.converged and -20 < fit.coefficients.estimate["i4:group[B]"] < -10


@pytest.mark.parametrize("method", ["adaptive", "laplace"])
def test_a_variance_of_zero_is_an_answer(method):
    fit = equal_fit(case("variance_zero"), FIVE[:4], method=method)
    assert fit.converged and fit.variances["person"] == 0
    assert fit.deviance == pytest.approx(1092.4288, abs=0.001)
    assert any("exactly zero" in note for note in fit.notes)


def test_large_variance():
    exact, laplace = (equal_fit(case("large_variance"), FIVE[:3], method=method) for method in ("adaptive", "laplace"))
    assert (exact.deviance, exact.variances["person"]) == pytest.approx((2005.8992, 7.3347), abs=0.001)
    assert (laplace.deviance, laplace.variances["person"]) == pytest.approx((2045.57, 5.61), abs=0.005)


def test_answers_without_error_have_no_finite_variance():
    data = pd.DataFrame(np.tril(np.ones((5, 4)), -1), columns=FIVE[:4]).assign(n=30)
    with pytest.raises(DataError, match="no finite estimate"):
        equal_fit(data, FIVE[:4], counts="n")


def test_a_long_test():
    data = case("long_test")
    fit = equal_fit(data, data.columns)
    assert fit.converged and (fit.coefficients.status == "estimated").sum() > 240


@under_each_family
def test_unlinked_booklets_fit_with_a_note(any_fit):
    data, items = case("unlinked_booklets"), [*FIVE, "i6"]
    assert any("{i1, i2, i3}, {i4, i5, i6}" in note for note in any_fit(data, items).notes)
    with pytest.raises(DataError, match=r"'booklet' is not identified: its groups share no items"):
        any_fit(data, items, trait="booklet")


@under_each_family
def test_empty_rows_are_counted(any_fit):
    data = case("empty_rows")
    fit, n_empty = any_fit(data, FIVE), int(data.isna().all(axis=1).sum())
    assert (fit.n_dropped, fit.n_persons) == (n_empty, len(data) - n_empty)
    assert any_fit(data, FIVE, missing="drop").n_persons == len(data.dropna())


@pytest.mark.parametrize(
    ("group", "names"),
    [("c", ["q3:group[c]"]), ("a", ["q3", "q3:group[b]", "q3:group[c]"])],
    ids=["focal", "reference"],
)
def test_an_item_that_a_group_was_never_asked_costs_one_parameter(group, names):
    data = mixed.simulated()
    options = {"items": mixed.items_of(data), "trait": "group", "variance_by": None}
    full = equal_fit(data, dif="group", anchors=["q1"], **options)
    data.loc[data.group == group, "q3"] = np.nan
    fit = equal_fit(data, dif="group", anchors=["q1"], **options)
    assert fit.coefficients.query("status == 'not estimable'").index.tolist() == names
    assert fit.n_parameters == full.n_parameters - 1
    assert any("never asked" in note for note in fit.notes)
    assert dif.compare({"DIF": fit, "none": equal_fit(data, **options)}).tests.df[0] == 5
    with pytest.raises(DataError, match="no anchor for 'group"):
        equal_fit(data, dif="group", anchors=["q3"], **options)


def test_an_unused_category_is_reported_and_not_counted():
    fit = equal_fit(case("unused_category"), FIVE[:4], model="partial_credit")
    assert fit.coefficients.estimate[["i2[0|1]", "i2[1|2]"]].tolist() == [-np.inf, np.inf]
    assert fit.n_parameters == 11 + 1
    assert "Nobody gave 'i2' the answer 1." in fit.notes
    rating = equal_fit(case("unused_category") + 1, FIVE[:4], model="rating_scale")
    assert rating.coefficients.index.tolist() == [*FIVE[:4], "step[2|3]", "step[3|4]"]
    assert rating.n_parameters == 7 and np.isfinite(rating.coefficients.estimate).all()
    assert dif.compare({"PCM": equal_fit(case("unused_category") + 1, FIVE[:4], model="partial_credit"), "RSM": rating})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dif": "group"}, r"no anchor for 'group\[B\]'"),
        ({"dif": dict.fromkeys(FIVE, "group"), "trait": "group"}, r"no anchor for 'group\[B\]'"),
        ({"trait": "group + twin"}, r"'twin' is not identified: in these rows it follows from 'group\[B\]'"),
        ({"trait": "group", "dif": {"i2": "group + twin"}}, "'twin' is not identified"),
        ({"trait": "one"}, "'one' is not identified: it is the same for everyone"),
        ({"trait": "one", "categorical": ["one"]}, "'one' is not identified"),
        ({"trait": "gruop"}, "Did you mean 'group'"),
        ({"items": ["i1", "i22"]}, "no column 'i22'. Did you mean 'i2'"),
        ({"items": ["i1"]}, "two or more items"),
        ({"items": ["i1", "id"]}, "Column 'id' has"),
        ({"trait": "id", "categorical": "id"}, "too many for groups"),
        ({"variance_by": "id"}, "too many for groups"),
        ({"cluster": "id"}, "one person in each cluster"),
        ({"cluster": "one"}, "only one cluster"),
        ({"trait": "i1"}, "both an item and a term"),
        ({"dif": "group", "anchors": ["i9"]}, "not an item"),
        ({"dif": {"i1": "group"}, "anchors": ["i1"]}, "cannot be an anchor and have DIF"),
        ({"trait": "group", "reference": {"group": "C"}}, "has no level 'C'"),
        ({"trait": "twin", "reference": {"twin": 1}}, "holds numbers"),
        ({"trait": "group", "constraints": {"zero": ["trait:group"]}}, r"Did you mean 'trait:group\[B\]'"),
        ({"constraints": {"equal": ["i1", "i2"]}}, "list of lists"),
        ({"constraints": {"zeros": []}}, "Did you mean 'zero'"),
        ({"method": "Laplas"}, "Did you mean 'laplace'"),
    ],
)
@under_each_family
def test_refusals_name_the_cause(any_fit, options, message):
    data = case("clean").assign(twin=lambda d: 2 * (d.group == "B"), one=1, id=lambda d: d.index)
    with pytest.raises(DataError, match=message):
        any_fit(data, **{"items": FIVE} | options)


@under_each_family
def test_no_rows_and_one_person(any_fit):
    with pytest.raises(DataError, match="no rows"):
        any_fit(case("clean").head(0), FIVE)
    with pytest.raises(DataError, match="not identified"):
        any_fit(case("clean").iloc[[1]], FIVE)


def test_a_variance_that_only_laplace_makes_infinite_points_to_quadrature():
    patterns = [(1, 0, 0, 72), (1, 1, 0, 48), (0, 0, 0, 5), (1, 1, 1, 3), (0, 1, 0, 1)]
    data, items = pd.DataFrame(patterns, columns=["a", "b", "c", "n"]), ["a", "b", "c"]
    with pytest.raises(DataError, match=r'no finite estimate.*method="adaptive"'):
        equal_fit(data, items, counts="n", method="laplace")
    assert equal_fit(data, items, counts="n").variances["person"] == pytest.approx(3.41, abs=0.01)


@under_each_family
@pytest.mark.parametrize(("answer", "sign"), [(0, -1), (1, 1)])
def test_separation_is_tested_and_bounded_in_every_family(any_fit, answer, sign):
    data = mixed.simulated(400, tops_for(any_fit))
    data.loc[data.group == "b", "q2"] = answer * data.q2.max()
    fit, plain = any_fit(data, FOUR, dif={"q2": "group"}), any_fit(data, FOUR, trait="group")
    row = fit.coefficients.loc["q2:group[b]"]
    assert fit.converged and (row.estimate, row.status) == (sign * np.inf, "separated")
    assert (fit.coefficients.drop(row.name).status == "estimated").all()
    assert 1 < sign * dif.profile_bound(fit, row.name) < 12
    assert dif.compare({"DIF": fit, "none": plain}).tests.p_value[0] < 1e-6
    assert np.isfinite(dif.plausible_values(fit, draws=2)).all(axis=None)
    flipped = any_fit(data, FOUR, dif={"q2": "group"}, reference={"group": "b"})
    assert flipped.coefficients.estimate["q2:group[a]"] == -sign * np.inf
    assert flipped.deviance == pytest.approx(fit.deviance, abs=0.005)


@under_each_family
@pytest.mark.parametrize("group", ["a", "c"])
def test_a_group_that_was_never_asked_an_item_in_every_family(any_fit, group):
    data = mixed.simulated(600, tops_for(any_fit))
    data.loc[data.group == group, "q2"] = np.nan
    fit = any_fit(data, FOUR, dif={"q2": "group"})
    assert fit.converged and any("never asked" in note for note in fit.notes)
    assert dif.compare({"DIF": fit, "none": any_fit(data, FOUR, trait="group")}).tests.df[0] == 1
