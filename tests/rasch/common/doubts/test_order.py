"""Answers are analysed in the order that was meant, and no answer counts twice.

The values of the cases have their sources in tests/reference/README.md.
"""

import re

import numpy as np
import pandas as pd
import pytest
from surveys import CASES

import dif
import rasch
import raschdif
from rasch import DataError
from rasch.common.answers import read_answers

ORDINAL = {"model": "partial_credit"}


def case(name):
    data = raschdif.read(CASES / "answers" / name)
    return data, [column for column in data if column not in ("g", "grp")]


def check(data, **options):
    answers = read_answers(data, data.columns, **ORDINAL, **options)
    answers.check(data)
    return answers


def likert(persons=1_000, items=8, cuts=(-2.5, -0.8, 0.8, 2.5), seed=0):
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(persons, 1)) + rng.logistic(size=(persons, items))
    return pd.DataFrame(np.digitize(logits, cuts) + 1).add_prefix("q")


def test_labels_decide_the_order_of_codes():
    data, items = case("labels_out_of_order.sav")
    assert rasch.fit(data, items, **ORDINAL).scale_summary()["alpha"] == pytest.approx(0.86, abs=0.005)
    assert dif.screen(data, items, group="grp", **ORDINAL).means.loc["b", "estimate"] == pytest.approx(0.59, abs=0.005)


def test_words_decide_the_order_of_a_factors_levels():
    data, items = case("levels_by_appearance.rds")
    assert rasch.fit(data, items, **ORDINAL).reliability() == pytest.approx(0.84, abs=0.005)
    assert dif.screen(data, items, group="g", **ORDINAL).means.loc["b", "estimate"] == pytest.approx(0.38, abs=0.005)


def test_a_stated_order_that_the_labels_contradict_is_refused_in_any_sample():
    data, items = case("labels_out_of_order.sav")
    with pytest.raises(DataError, match=r"by their labels.* would fit is \[1, 4, 2, 5, 3\]"):
        check(data[items][:10], scale=range(1, 6))
    assert check(rasch.declare(data[items], as_coded=items), scale=range(1, 6)).codes[0] == (1, 2, 3, 4, 5)


def test_labels_that_run_downwards_or_share_a_rung_leave_the_codes_alone():
    data = likert(cuts=(-1, 1))
    for words in (["Agree", "Neutral", "Disagree"], ["Never", "Sometimes", "Occasionally"]):
        data.attrs["value_labels"] = {item: dict(enumerate(words, start=1)) for item in data}
        assert check(data).codes[0] == (1, 2, 3)


def test_plain_text_is_ordered_by_its_words_even_where_an_item_lacks_one():
    data = likert(cuts=(-1, 0, 1)).assign(q0=lambda d: d["q0"].replace(2, 1))
    words = np.array(["", "never", "Rarely", "Often", "Always"])
    np.testing.assert_array_equal(check(data.map(words.__getitem__)).scores, data - 1)


def test_factors_of_unknown_words_in_differing_orders_are_refused():
    data, items = case("levels_by_appearance.rds")
    with pytest.raises(DataError, match="List the answers from the lowest"):
        check(data[items].apply(lambda column: column.cat.rename_categories(lambda word: word[::-1])))


def test_without_labels_the_answers_show_the_order():
    data, items = case("labels_out_of_order.sav")
    with pytest.raises(DataError, match=r"do not rise .* would fit is \[1, 4, 2, 5, 3\]\. "):
        check(pd.DataFrame(data[items].to_numpy(), columns=items))
    one = likert().assign(q3=lambda d: d["q3"].map({1: 1, 2: 4, 3: 3, 4: 2, 5: 5}))
    with pytest.raises(DataError, match=r"In 'q3', .* would fit is \[1, 4, 3, 2, 5\] for 'q3'\. "):
        check(one)
    with pytest.raises(DataError, match=r"would fit is \[5, 2, 3, 4, 1\] for 'q3'\. "):
        check(likert().assign(q3=lambda d: d["q3"].replace({1: 5, 5: 1})))


def test_persons_who_are_often_not_sure_do_not_pass_for_high_scorers():
    data, rng = likert(cuts=(-1.7, 0, 1.7)), np.random.default_rng(1)
    unsure = rng.normal(size=(len(data), 1)) + rng.normal(size=data.shape) > 2
    with pytest.raises(DataError, match="highest answer would be 5"):
        check(data.mask(unsure, 5))


def test_the_same_half_is_named_whatever_the_order_of_the_items():
    data, items = case("half_reversed.csv")
    for order in (items, items[::-1], items[4:] + items[:4]):
        with pytest.raises(DataError) as refusal:
            check(data[order])
        assert sorted(re.findall(r"(q\d). \(r = ", str(refusal.value))) == ["q5", "q6", "q7", "q8"]


@pytest.mark.parametrize(
    ("file", "message", "alpha"),
    [
        ("score_as_item.csv", "'kind' is computed from 'kind1', .* Take 'kind' off", 0.65),
        ("copied_columns.csv", "'q6' is a copy of 'q1', .* 'q10' is a copy of 'q5'", 0.62),
    ],
)
def test_no_answer_counts_twice(file, message, alpha):
    data, items = case(file)
    for method in (rasch.fit, dif.fit):
        with pytest.raises(DataError, match=message):
            method(data, items, **ORDINAL)
    assert rasch.fit(data, items[:5], **ORDINAL).scale_summary()["alpha"] == pytest.approx(alpha, abs=0.005)
    assert len(check(rasch.declare(data[items], as_coded=items[5:])).items) == len(items)


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        (lambda d: 6 - d["q2"], "copy of 'q2'"),
        (lambda d: d["q2"].mask(d.index % 5 == 0), "copy of 'q2'"),
        (lambda d: (d["q2"] > 3) * 1, "copy of 'q2'"),
        (lambda d: d[["q1", "q2", "q5"]].mean(axis=1).round(), "computed from 'q1', 'q2', 'q5'\\."),
        (lambda d: (d.sum(axis=1) > 24) * 1, "computed from 'q0', .* 'q7'\\."),
        (lambda d: d.max(axis=1), "computed from 'q0', .* 'q7'\\."),
        (lambda d: d.median(axis=1).round(), "computed from 'q0', .* 'q7'\\."),
    ],
)
def test_other_ways_to_derive_an_item(derive, message):
    with pytest.raises(DataError, match=f"'extra' is .*{message}"):
        check(likert().assign(extra=derive))


def test_agreement_by_chance_in_a_small_sample_is_no_copy():
    assert len(check(likert(40, cuts=[0]).assign(extra=lambda d: d["q0"]) - 1).items) == 9


def test_marks_in_halves():
    data, items = case("half_points.csv")
    with pytest.raises(DataError, match=r"'q5' has 0\.5 .* scale=\[0, 0\.5, 1\]"):
        rasch.fit(data, items, **ORDINAL)
    fit = rasch.fit(data, items, **ORDINAL, scale={item: sorted(data[item].unique()) for item in items})
    assert fit.conditional_loglik == pytest.approx(-2795.97, abs=0.005)
    np.testing.assert_allclose(fit.score(data)["estimate"], fit.persons()["estimate"])


def test_a_covariate_on_one_of_a_persons_rows_loses_no_rows():
    data = raschdif.read(CASES / "answers" / "baseline_only.csv")
    items = [f"gad{k}" for k in range(1, 8)]
    for call in (
        lambda: dif.screen(data, items, group="sex", **ORDINAL),
        lambda: dif.screen(data, items, group="sex", person="record_id", **ORDINAL),
        lambda: dif.fit(data, items, trait="sex", **ORDINAL),
        lambda: rasch.fit_groups(data, items, by="sex", **ORDINAL),
    ):
        with pytest.raises(DataError, match="'sex' stands on only one of the rows of each 'record_id'"):
            call()
    one_each = data.assign(record_id=data.index)
    assert dif.fit(one_each, items, trait="sex", **ORDINAL).n_persons == len(data) / 2
