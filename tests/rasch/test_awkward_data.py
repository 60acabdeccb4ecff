"""The files in tests/data/cases, and their relatives.

The values of the cases have their sources in tests/reference/README.md.
"""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from enumeration import draw
from surveys import case

import rasch

ITEMS = ["i1", "i2", "i3", "i4", "i5"]


def assert_difficulties(fit, expected):
    np.testing.assert_allclose(fit.difficulties["estimate"].iloc[: len(expected)], expected, atol=1e-4)


def test_clean():
    fit = rasch.fit(case("clean"), ITEMS)
    assert_difficulties(fit, [-1.1328, -0.3774, 0.0249, 0.5740, 0.9113])
    test = fit.r1c(score_groups="each", p_value="asymptotic")
    assert (fit.conditional_loglik, test.statistic, test.df) == pytest.approx((-298.3723, 10.854, 12), abs=1e-3)
    assert (fit.n_persons, fit.n_parameters, fit.notes) == (200, 4, ())


@pytest.mark.parametrize("sign", [1, -1])
def test_an_item_constant_in_one_group(sign):
    data = case("constant_in_group")
    data[ITEMS] = data[ITEMS] if sign > 0 else 1 - data[ITEMS]
    fit = rasch.fit_groups(data, ITEMS, by="group")["B"]
    assert_difficulties(fit, sign * np.array([-0.5380, 0.0006, 0.1465, 0.3908, np.inf]))
    assert fit.difficulties.loc["i5", "status"] == "infinite"
    assert "i5" in fit.notes[0]
    pooled = rasch.fit(data, ITEMS)
    test = pooled.andersen(data["group"])
    assert (test.statistic, test.df) == pytest.approx((32.997, 4), abs=1e-3)
    assert "Boundary fit" in test.note
    assert "No finite estimate in B" in pooled.wald(data["group"]).loc["i5", "note"]


def test_an_item_that_one_group_was_never_asked():
    data = case("clean")
    data["i5"] = data["i5"].where(data["group"] == "A")
    fit = rasch.fit_groups(data, ITEMS, by="group")["B"]
    assert fit.difficulties.loc["i5", "status"] == "not asked"
    assert_difficulties(fit, rasch.fit(data[data["group"] == "B"], ITEMS[:4]).difficulties["estimate"])
    test = rasch.fit(data, ITEMS).andersen(data["group"])
    assert (test.df, test.note) == (3, "")


def test_an_item_that_the_answers_do_not_place():
    # It was passed only beside an item that everyone fails, which says nothing about the rest.
    data = case("clean")[ITEMS].assign(hard=0, lone=np.nan)
    data.loc[len(data), ["hard", "lone"]] = [0, 1]
    fit = rasch.fit(data, data.columns)
    assert fit.difficulties["status"].tolist()[-2:] == ["infinite", "not estimable"]
    assert any("lone is not estimable" in note for note in fit.notes)


@pytest.mark.parametrize("count", [1, 100_000])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ill_conditioned", "no finite estimates.*{i1, i2} and {i3, i4}"),
        ("unlinked_booklets", "no common scale.*{i1, i2, i3} and {i4, i5, i6}"),
    ],
)
def test_data_without_one_finite_scale(name, message, count):
    data = case(name).filter(regex=r"i\d")
    with pytest.raises(rasch.DataError, match=message):
        rasch.fit(data.assign(n=count), data.columns, counts="n")


def test_one_person_among_millions_links_two_sets():
    data = case("ill_conditioned").assign(n=10_000)
    data.loc[len(data)] = [0, 1, 1, 0, 1]
    assert rasch.fit(data, ITEMS[:4], counts="n").difficulties["se"].between(0.4, 0.6).all()


def test_thresholds_that_diverge_though_every_category_is_used():
    data = pd.DataFrame([(2, 0), (0, 2), (1, 0), (0, 1)] * 5, columns=["a", "b"])
    with pytest.raises(rasch.DataError, match=r"no finite estimates.*a from 0 to 1.*combine rare categories"):
        rasch.fit(rasch.declare(data, as_coded="b"), ["a", "b"], model="partial_credit")


def test_empty_score_group():
    fit = rasch.fit(case("empty_score_group"), ITEMS)
    test = fit.r1c(score_groups="each", p_value="asymptotic")
    assert (fit.conditional_loglik, test.statistic, test.df) == pytest.approx((-365.5421, 3.502, 8), abs=1e-3)


def test_empty_rows():
    fit = rasch.fit(case("empty_rows"), ITEMS)
    assert fit.conditional_loglik == pytest.approx(-258.2124, abs=1e-4)
    assert fit.n_dropped == 1
    assert "1 person with no answer" in fit.notes[0]
    assert "1 person gave only one" in fit.notes[1]


@pytest.mark.parametrize("order", [1, -1])
def test_long_test(order):
    data = case("long_test")
    fit = rasch.fit(data, data.columns[::order])
    assert fit.conditional_loglik == pytest.approx(-44374.7711, abs=1e-4)
    np.testing.assert_allclose(fit.difficulties.loc[ITEMS[:3], "estimate"], [3.3416, 3.5702, 3.7154], atol=1e-4)


def test_difficulties_sixty_logits_apart():
    rng, truth = np.random.default_rng(0), np.linspace(-30, 30, 60)
    data = draw(rng, rng.uniform(-32, 32, 20_000), truth[:, None])
    found = rasch.fit(data, data.columns).difficulties
    assert (np.abs(found["estimate"] - truth) < 4 * found["se"]).all()
    assert found["se"].max() < 0.5


def test_missing_codes_once_declared():
    data = case("missing_codes").replace([8, 9, -99], np.nan)
    assert rasch.fit(data, ITEMS).conditional_loglik == pytest.approx(-270.7340, abs=1e-4)
    complete = rasch.fit(data, ITEMS, missing="drop")
    assert (complete.conditional_loglik, complete.n_persons) == pytest.approx((-217.9088, 151), abs=1e-4)


def test_unused_middle_category():
    fit = rasch.fit(case("unused_category") + 1, ITEMS[:4], model="partial_credit")
    assert (fit.conditional_loglik, fit.n_parameters) == pytest.approx((-649.0600, 10), abs=1e-4)
    steps = fit.thresholds.query("item == 'i2'")
    assert steps["lower_code"].tolist() == [1, 2, 3]
    assert steps["estimate"].tolist()[:2] == [np.inf, -np.inf]
    assert "Unused category: 2 of i2" in fit.notes[0]


@pytest.mark.parametrize(("unused", "instead", "step", "limit"), [(0, 1, 0, -np.inf), (3, 2, 2, np.inf)])
def test_unused_end_category(unused, instead, step, limit):
    data = case("unused_category").drop(columns="i2").replace({"i1": {unused: instead}})
    fit = rasch.fit(data, data.columns, model="partial_credit")
    assert fit.thresholds["estimate"][step] == limit
    assert fit.n_parameters == 7
    assert f"Unused category: {unused} of i1" in fit.notes[0]
    assert fit.persons()["score"].tolist() == data.sum(axis=1).tolist()
    shared = rasch.fit(data, data.columns, model="rating_scale")
    assert np.isfinite(shared.thresholds["estimate"]).all()
    assert f"Unused category: {unused} of i1" in shared.notes[0]


@pytest.mark.parametrize(
    ("rows", "items", "options", "message"),
    [
        (200, ["i1"], {}, "two or more items"),
        (200, [], {}, "No items"),
        (200, ["i1", "i1"], {}, "'i1' more than once"),
        (200, ["i1", "I2"], {}, "Did you mean 'i2'"),
        (200, 5, {}, "no column 5"),
        (200, [ITEMS], {}, "by its name, not by a list"),
        (0, ITEMS, {}, "no rows"),
        (1, ITEMS, {}, "No item has a finite estimate"),
        (200, ITEMS, {"missing": "dorp"}, "Did you mean 'drop'"),
        (200, ITEMS, {"model": "partial credit"}, "Did you mean 'partial_credit'"),
    ],
)
def test_refusals(rows, items, options, message):
    with pytest.raises(rasch.DataError, match=message):
        rasch.fit(case("clean").head(rows), items, **options)


def test_a_group_without_a_fit_does_not_stop_the_others():
    data = case("clean")
    data.loc[:2, [*ITEMS, "group"]] = [1, 1, 1, 1, 1, "C"]
    data.loc[3, "group"] = None
    data.loc[4, [*ITEMS, "group"]] = [*[np.nan] * 5, "D"]
    steps = []
    fits = rasch.fit_groups(data, ITEMS, by="group", progress=lambda *step: steps.append(step))
    assert (list(fits), fits.groups, steps[-1]) == (["A", "B"], ("A", "B", "C", "D"), (4, 4))
    row = fits.summary(p_value="asymptotic").iloc[2]
    assert (row["n_persons"], row["n_extreme"]) == (3, 3)
    assert "No item has a finite estimate" in row["note"]
    assert "1 person with no value of 'group'" in fits.notes[0]
    assert len(fits.difficulties) == 10
    assert "C has no fit" in repr(fits)


def test_groups_are_found_by_code_and_keep_their_column():
    data = case("clean").assign(status=lambda frame: (frame["group"] == "A") * 1.0)
    fits = rasch.fit_groups(data, ITEMS, by="status")
    assert fits[1] is fits["1"]
    assert fits.difficulties["status (group)"].unique().tolist() == ["0", "1"]


@pytest.mark.parametrize("rows", [12, 200, 100_000])
def test_an_identifier_is_no_group(rows):
    data = case("clean").sample(rows, replace=True, random_state=0).assign(id=range(rows))
    with pytest.raises(rasch.DataError, match=f"{rows:,} different values of 'id'"):
        rasch.fit_groups(data, ITEMS, by="id")


def test_importing_stays_light():
    check = "import sys, rasch; assert not {'scipy', 'joblib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
