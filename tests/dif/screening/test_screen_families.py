"""The screen with graded answers and with guessing."""

import numpy as np
import pandas as pd
import pytest

import dif
from rasch import DataError

ITEMS, GAP, SHIFT = [f"q{k}" for k in range(8)], 0.8, 0.7
GRADED, GUESSED = {"model": "graded"}, {"guessing": 0.25}


def drawn(model=None, guessing=0.0, n=20_000):
    """From the model that is fitted. Only q4 has DIF."""
    rng, second = np.random.default_rng(0), np.arange(n) % 2
    trait = np.repeat(rng.normal(size=n // 2), 2) + GAP * (second - 0.5)
    logits = np.resize([1.2, 1.6, 2.0], 8) * (trait[:, None] - np.linspace(-0.8, 0.8, 8))
    logits[:, 4] += SHIFT * second
    answers = np.digitize(logits + rng.logistic(size=logits.shape), [-2, -0.5, 0.5, 2] if model else [0])
    answers |= rng.random(answers.shape) < guessing
    return pd.DataFrame(answers, columns=ITEMS).assign(group=np.array(["a", "b"])[second])


def screen(data, **options):
    return dif.screen(data, ITEMS, group="group", **options)


@pytest.mark.parametrize("family", [GRADED, GUESSED])
def test_the_shift_and_the_gap_are_those_of_the_truth_and_of_a_fit(family):
    data = drawn(**family)
    found = screen(data, **family)
    effect, gap = found.items.loc["q4"], found.means.loc["b"]
    assert (found.flagged, found.model, found.guessing) == (
        ("q4",),
        family.get("model", "rasch"),
        family.get("guessing"),
    )
    assert effect.lower < SHIFT < effect.upper and gap.lower < GAP < gap.upper

    fit = dif.fit(data, ITEMS, model=found.model, **found.terms("unanchored")).coefficients.loc["q4:group[b]"]
    assert effect.estimate == pytest.approx(fit.estimate, abs=fit.se / 2)
    assert effect.se == pytest.approx(fit.se, rel=0.1)


@pytest.mark.parametrize("guessing", ["auto", dict.fromkeys(ITEMS[1:], 0.25)])
def test_guessing_may_be_estimated_or_go_by_item(guessing):
    assert screen(drawn(**GUESSED), guessing=guessing).matters == ("q4",)


def test_answers_at_chance_are_infinitely_hard_and_still_tested():
    data, guesses = drawn(**GUESSED, n=4000), np.random.default_rng(1).random(4000) < 0.2
    found = screen(data.assign(q2=data.q2.where(data.group == "a", guesses * 1)), **GUESSED)
    assert found.items.estimate["q2"] == -np.inf and "q2" in found.matters
    assert found.means.lower["b"] < GAP < found.means.upper["b"]
    assert np.isnan(screen(data.assign(q2=guesses * 1), **GUESSED).items.estimate["q2"])


def test_graded_steps_that_no_answer_parts_are_one():
    data = drawn(**GRADED)
    data["q4"] = data.q4.replace(2, 1)
    steps = screen(data, **GRADED, scale=range(5), dif_steps="separate").steps.query("item == 'q4'")
    assert list(zip(steps.lower_code, steps.upper_code, strict=True)) == [(0, 1), (1, 3), (3, 4)]
    assert (abs(steps.estimate - SHIFT) < 3 * steps.se).all()


def test_an_item_with_one_answer_has_no_steps_to_test():
    found = screen(drawn(**GRADED, n=2000).assign(q1=2), **GRADED, dif_steps="separate")
    assert list(found.items.index[found.items["p_value"].isna()]) == ["q1"]
    assert "q1" not in set(found.steps["item"])


def test_what_a_family_cannot_do_is_refused():
    graded, guessed = drawn(**GRADED, n=1000), drawn(**GUESSED, n=1000)
    with pytest.raises(DataError, match="neither graded answers nor guessing"):
        screen(guessed, **GUESSED, slopes="equal")
    with pytest.raises(DataError, match="Only an item that is right or wrong"):
        screen(graded, model="partial_credit", **GUESSED)
    graded.loc[(graded.q1 == 2) & (graded.group == "b"), "q1"] = 1
    with pytest.raises(DataError, match="never gave one of the middle answers to 'q1'"):
        screen(graded, **GRADED, dif_steps="separate")
