"""The configural, metric, scalar and partial models."""

import numpy as np
import pandas as pd
import pytest
from surveys import reference, survey

import dif
from rasch import DataError

PLAIN = {"slopes": "free", "shape": "normal"}


@pytest.fixture(scope="module")
def exam():
    data = survey("math_exam")
    return data, list(data.columns[3:])


@pytest.fixture(scope="module")
def versions(exam):
    return dif.invariance(*exam, group="group")


@pytest.mark.parametrize(
    ("name", "file", "columns", "model"),
    [("exam", "math_exam", slice(3, 16), "rasch"), ("anger", "verbal_aggression", slice(2, 8), "graded")],
)
def test_the_three_models_match_mirt(name, file, columns, model):
    data, expected = survey(file), pd.DataFrame(reference("indices")[f"{name}_by_gender"]).T
    table = dif.invariance(data, data.columns[columns], group="gender", model=model, **PLAIN).table.iloc[:3]
    np.testing.assert_allclose(table.deviance, expected.deviance, atol=0.002)
    np.testing.assert_allclose(table.chi_square[1:], expected.deviance.diff()[1:], atol=0.002)
    assert (table.c2_df.tolist(), table.df[1:].tolist()) == (expected.df.tolist(), expected.df.diff()[1:].tolist())
    by_group = expected.filter(like="SRMSR") ** 2
    np.testing.assert_allclose(table.srmsr**2, by_group @ (data.groupby("gender").size() / len(data)).values, rtol=1e-3)
    # Where groups share parameters, mirt's C2 changes with the reference group. test_indices.py has the definition's.
    ours, theirs = table.loc["configural"], expected.loc["configural"]
    assert ours.c2 == pytest.approx(theirs.M2, abs=0.01)
    assert (ours.cfi, ours.tli, ours.rmsea) == pytest.approx((theirs.CFI, theirs.TLI, theirs.RMSEA * 2**0.5), abs=1e-4)


def test_the_partial_model_frees_what_matters(versions):
    table = versions.table
    assert versions.freed == versions.screen.matters == ("quad", "payflow", "planning")
    assert table.against.tolist()[1:] == ["configural", "metric", "metric"]
    assert table.p_value["scalar"] < 1e-10 < 0.05 < table.p_value["partial"]
    assert table.delta_cfi["partial"] == table.cfi["partial"] - table.cfi["metric"]
    assert versions.test.statistic == pytest.approx(table.chi_square[["metric", "scalar"]].sum())
    assert "is rejected (scalar against configural, p < 0.001), and the screen's verdict is “adjust”" in repr(versions)


def test_with_free_slopes_the_reference_group_changes_nothing(exam):
    screens = [dif.screen(*exam, group="group", reference=level) for level in ("g1", "g2")]
    tables = [dif.invariance(*exam, group="group", screened=found, slopes="free").table for found in screens]
    np.testing.assert_allclose(*(table[["deviance", "c2", "cfi", "rmsea"]] for table in tables), rtol=1e-4)


def test_under_a_design_copies_of_a_person_add_no_evidence(exam):
    data, items = exam
    once = dif.invariance(data, items[:6], group="gender", **PLAIN).table
    copies = pd.concat([data] * 3).reset_index(names="person")
    found = dif.invariance(copies, items[:6], group="gender", psu="person", **PLAIN).table
    np.testing.assert_allclose(found[["c2", "chi_square"]], once[["c2", "chi_square"]], rtol=0.1)


def test_small_differences_are_rejected_though_the_groups_are_comparable():
    rng, group = np.random.default_rng(0), np.arange(60_000) % 2
    logits = 1.5 * rng.normal(size=(60_000, 1)) + np.outer(group, [0.1, -0.1, 0, 0, 0, 0])
    answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1).add_prefix("q")
    found = dif.invariance(answers.assign(group=group), answers.columns, group="group")
    assert "is rejected" in found.reading
    assert "yet the screen's verdict is “comparable”" in found.reading
    assert found.table.index.tolist() == ["configural", "metric", "scalar"]


def test_an_item_whose_slope_differs_is_tested_against_the_configural_model():
    rng, group = np.random.default_rng(0), np.arange(4000) % 2
    logits = rng.normal(size=(4000, 1)) * (1.6 - np.outer(group, np.arange(8) == 2) * 1.2)
    answers = pd.DataFrame(np.digitize(logits + rng.logistic(size=logits.shape), [-1, 1])).add_prefix("q")
    found = dif.invariance(answers.assign(group=group), answers.columns, group="group", model="graded")
    assert (found.freed_slopes, found.table.against["partial"]) == (("q2",), "configural")
    assert found.table.p_value["metric"] < 1e-10 < 0.01 < found.table.p_value["partial"]


def test_three_items_have_tests_but_no_configural_indices(exam):
    data, items = exam
    found = dif.invariance(data, items[1:4], group="gender")
    assert found.table.c2.isna().tolist() == [True, False, False]
    assert found.table.df.tolist()[1:] == [2, 2]
    assert any(note.startswith("No fit indices for configural.") for note in found.notes)


def test_an_item_that_does_not_vary_adds_no_slope_to_test(exam):
    data, items = exam[0].copy(), exam[1][:6]
    without = dif.invariance(data, items[1:], group="gender", **PLAIN).table
    data[items[0]] = 1
    found = dif.invariance(data, items, group="gender", **PLAIN).table
    np.testing.assert_allclose(found[["chi_square", "df"]][:3], without[["chi_square", "df"]][:3], atol=0.01)


def test_bad_input_is_refused(exam, versions):
    data, items = exam
    with pytest.raises(DataError, match="slopes cannot be 'equal'"):
        dif.invariance(data, items, group="group", slopes="equal")
    with pytest.raises(DataError, match="the same items and groups"):
        dif.invariance(data, items, group="gender", screened=versions.screen)
    with pytest.raises(DataError, match="The screen has 729 persons, and these data have 700"):
        dif.invariance(data[:700], items, group="group", screened=versions.screen)
    with pytest.raises(DataError, match="other data or another sampling design"):
        dif.invariance(data.assign(w=1 + data.index % 3), items, group="group", weights="w", screened=versions.screen)
    with pytest.raises(DataError, match="other data or another sampling design"):
        dif.invariance(data.assign(group=data.group[::-1].to_numpy()), items, group="group", screened=versions.screen)
    anger = survey("verbal_aggression")
    anger.loc[(anger.gender == "male") & (anger.S1DoCurse == 1), "S1DoCurse"] = 2
    with pytest.raises(DataError, match="Nobody answered 1 to 'S1DoCurse' in 'male'"):
        dif.invariance(anger, anger.columns[2:8], group="gender", model="graded")
    assert dif.invariance(anger, anger.columns[2:8], group="gender", model="graded", dif_steps="together").test.df == 10
