"""`rasch.options`, against plain pandas and against tests whose keys and group differences are known."""

import numpy as np
import pandas as pd
import pytest
from exams import exam, in_booklets

import rasch
from rasch import DataError


@pytest.fixture(scope="module")
def test():
    rng = np.random.default_rng(1)
    return exam(rng, rng.normal(size=1200), 12)


def another(letter):
    return "B" if letter == "A" else "A"


def test_shares_correlations_and_curves_are_those_of_the_plain_rest_score(test):
    data, key = test
    weight = np.random.default_rng(0).lognormal(size=len(data))
    found = rasch.options(data.assign(w=weight), key, weights="w")
    rest = sum(data[item].eq(key[item]) for item in key if item != "q2").to_numpy()
    for option in "ABCD":
        chose = data["q2"].eq(option).to_numpy()
        covariance, row = np.cov(chose, rest, aweights=weight), found.table.loc["q2", option]
        assert row["n_persons"] == chose.sum()
        assert row["share"] == pytest.approx(np.average(chose, weights=weight))
        assert row["correlation"] == pytest.approx(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
        top = found.curves.query("item == 'q2' and option == @option").iloc[-1]
        best = rest >= np.sort(rest)[-top["n_persons"]]
        assert top["share"] == pytest.approx(np.average(chose[best], weights=weight[best]))
    assert found.doubtful == ()


def test_counts_give_the_expanded_data_and_zero_weights_the_rest(test):
    data, key = test
    data = data.assign(n=np.arange(len(data)) % 3, g=np.arange(len(data)) % 2)
    expanded = rasch.options(data.loc[data.index.repeat(data["n"])], key, group="g")
    counted = rasch.options(data, key, group="g", counts="n")
    for name in ("table", "items", "curves", "differences"):
        pd.testing.assert_frame_equal(getattr(counted, name), getattr(expanded, name))
    weighted = rasch.options(data.assign(w=data["n"].clip(upper=1)), key, weights="w")
    pd.testing.assert_frame_equal(weighted.table, rasch.options(data[data["n"] > 0], key).table)


def test_a_wrong_key_is_found_in_booklets_and_does_not_spoil_the_rest(test):
    data, key = test
    data, wrong = in_booklets(data, np.arange(len(data)) % 2), key | {"q8": another(key["q8"])}
    found = rasch.options(data, wrong)
    assert found.doubtful == ("q8",)
    assert found.items.loc["q8", "rival"] == key["q8"]
    assert found.items.loc["q1", ["n_persons", "n_blank"]].tolist() == [600, 600]
    pd.testing.assert_frame_equal(found.table.drop("q8"), rasch.options(data, key).table.drop("q8"))
    assert rasch.options(rasch.declare(data, as_coded="q8"), wrong).doubtful == ()


def test_a_key_that_slipped_by_one_place_is_found_and_no_right_one_blamed(test):
    data, key = test
    slipped = dict(zip(key, np.roll(list(key.values()), 1).tolist(), strict=True))
    found = rasch.options(data, slipped)
    assert found.items.query("doubtful")["rival"].to_dict() == {k: v for k, v in key.items() if v != slipped[k]}


def test_a_true_or_false_key_and_one_that_nobody_chose(test):
    data, key = test
    binary = pd.DataFrame({item: data[item] != key[item] for item in key})
    assert rasch.options(binary, dict.fromkeys(key, False) | {"q3": True}).doubtful == ("q3",)
    unchosen = another(key["q3"])
    assert rasch.options(data[data["q3"] != unchosen], key | {"q3": unchosen}).doubtful == ("q3",)


def test_codes_for_no_answer_score_as_wrong_or_not_at_all(test):
    data, key = test
    data = data.assign(q1=data["q1"].mask(data.index < 100, "9").mask(data.index < 40, "6"))
    found = rasch.options(data, key, omitted=9, missing_codes=6)
    assert found.table.loc["q1"].tail(2)[["kind", "n_persons"]].to_numpy().tolist() == [
        ["missing", 40],
        ["omitted", 60],
    ]
    assert found.items.loc["q1", "no_answer"] == pytest.approx(100 / 1200)
    scores = data["q1"].eq(key["q1"]).astype(float).mask(data["q1"] == "6")
    by_hand = rasch.options(data.assign(q1=scores), {k: v for k, v in key.items() if k != "q1"}, scored="q1")
    pd.testing.assert_frame_equal(by_hand.table, found.table.drop("q1"))


@pytest.mark.parametrize("booklets", [False, True])
def test_groups_are_compared_at_the_same_trait(booklets):
    rng, group = np.random.default_rng(2), np.arange(20_000) % 2
    trait = rng.normal(size=len(group)) + group - 0.5
    data, key = exam(rng, trait, 18, pull=1.5 * group)
    data = data[[*list(data)[1:7], "q1", *list(data)[7:]]]
    # The truth, from a comparison within narrow bands of the trait itself.
    shares = pd.get_dummies(data["q1"]).groupby([group, pd.qcut(trait, 30, labels=False)]).mean()
    truth = (shares.loc[1] - shares.loc[0]).mean()
    data = in_booklets(data, group) if booklets else data
    found = rasch.options(data.assign(g=group), key, group="g").differences
    first = found[found["item"] == "q1"]
    assert set(found["item"][found["flagged"]]) == {"q1"}
    assert (np.abs(first["difference"].to_numpy() - truth.to_numpy()) < 3 * first["se"]).all()
    turned = rasch.options(data.assign(g=group), key, group="g", reference=1).differences
    np.testing.assert_allclose(turned["difference"], -found["difference"], atol=1e-12)


def test_the_errors_of_differences_match_a_jackknife_over_schools():
    rng, school = np.random.default_rng(3), np.arange(2000) // 50
    group = rng.integers(2, size=2000)
    data, key = exam(rng, rng.normal(size=2000) + group, 8, pull=group * rng.normal(0, 2, 40)[school])
    data = data.assign(g=group, school=school)

    def differences(rows):
        return rasch.options(data[rows], key, group="g", psu="school").differences.query("item == 'q1'")

    jackknife = np.std([differences(school != left_out)["difference"] for left_out in range(40)], axis=0) * np.sqrt(39)
    found = differences(school >= 0)
    lure = jackknife.argmax()  # linearisation and the jackknife agree to the order of 1 / 40
    assert found["se"].iloc[lure] == pytest.approx(jackknife[lure], rel=0.05)
    assert rasch.options(data.assign(g=school == 0), key, group="g", psu="school").differences["p_value"].isna().all()


@pytest.mark.parametrize(
    ("key", "keywords", "message"),
    [
        (["A", "B"], {}, "right answers by item"),
        ({"q1": "A"}, {}, "two items or more"),
        ({"q1": "A", "q2": 2}, {}, r"Nobody answered 'q2', or any other item, with its key \[2\]"),
        ({"q1": "A", "q99": "B"}, {}, "no column 'q99'"),
        ({"q1": "A", "q2": "B"}, {"omitted": "B"}, "in two of `key`, `omitted`"),
        ({"q1": "A", "q2": "B"}, {"group": "q2"}, "'q2' has a key"),
        ({"q1": "A", "q2": "B"}, {"group": "q3", "reference": "Z"}, "no level 'Z'"),
    ],
)
def test_refusals(test, key, keywords, message):
    with pytest.raises(DataError, match=message):
        rasch.options(test[0], key, **keywords)


def test_a_fit_of_scores_sends_a_keyed_item_to_its_key(test):
    data, key = test
    scores = pd.DataFrame({item: data[item] == key[item] for item in key}).astype(int)
    with pytest.raises(DataError, match=r"check the key with rasch\.options, and do not reverse it"):
        rasch.fit(scores.assign(q3=1 - scores["q3"]), key)
