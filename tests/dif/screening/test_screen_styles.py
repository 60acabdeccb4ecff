"""Styles of answering, in the screen and in `dif.fit`."""

import numpy as np
import pandas as pd
import pytest
from surveys import survey_path

import dif
import raschdif
from rasch import DataError

ITEMS, OPPOSED, GAP = [f"q{k}" for k in range(8)], ["q5", "q6", "q7"], 0.4
ORDERED = {"group": "group", "model": "partial_credit"}


def styled(agreeing=0.0, extreme=0.0, n=6000, seed=0):
    """Drawn from the model that is fitted, in which group b has both styles by these logits."""
    rng, second, scores = np.random.default_rng(seed), np.arange(n) % 2, np.arange(5)
    trait = np.repeat(rng.normal(size=n // 2), 2) + GAP * second
    by_step = trait[:, None] + np.linspace(1, 0, 8) + np.outer(agreeing * second, [1] * 5 + [-1] * 3)
    logits = (
        by_step[..., None] * scores - 0.3 * (scores - 2) ** 2 + np.outer(extreme * second, abs(scores - 2))[:, None]
    )
    answers = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2)
    return pd.DataFrame(answers, columns=ITEMS).assign(group=np.array(["a", "b"])[second])


@pytest.fixture(scope="module")
def both():
    data = styled(0.35, 0.5)
    return data, dif.screen(data, ITEMS, opposed=OPPOSED, **ORDERED)


def test_the_screen_recovers_both_styles_and_the_gap(both):
    found = both[1]
    assert found.styles.loc["b", ["agreeing", "extreme"]].tolist() == pytest.approx([0.35, 0.5], abs=0.05)
    gap = found.gap("b", "a")
    assert gap.estimate == gap.with_styles == pytest.approx(GAP, abs=0.04)
    assert gap.unadjusted > GAP + 0.1 and abs(gap.without_styles - GAP) > 0.1
    assert (found.styles_corrected, found.opposed, found.matters) == (True, tuple(OPPOSED), ())
    assert "cannot tell a readiness to agree from DIF" in " ".join(found.notes)


def test_a_fit_recovers_them_too_and_can_follow_the_screen(both):
    data, found = both
    fit = dif.fit(data, ITEMS, model="partial_credit", **found.terms())
    styles = fit.coefficients.query("kind == 'style'")
    assert styles.index.tolist() == ["agreeing:group[b]", "extreme:group[b]"]
    assert ((styles.lower < [0.35, 0.5]) & (styles.upper > [0.35, 0.5])).all()
    assert styles.se.tolist() == pytest.approx(found.styles.loc["b", ["agreeing_se", "extreme_se"]].tolist(), rel=0.2)
    assert fit.coefficients.estimate["trait:group[b]"] / np.sqrt(fit.variances.mean()) == pytest.approx(GAP, abs=0.04)
    plain = dif.fit(data, ITEMS, model="partial_credit", trait="group")
    assert dif.compare({"styles": fit, "plain": plain}).tests.df.tolist() == [2]


def test_dif_is_found_beside_the_styles():
    data = styled(0.35)
    data["q6"] = np.where((data.group == "b") & (np.arange(len(data)) % 3 > 0), np.minimum(data.q6 + 1, 4), data.q6)
    assert dif.screen(data, ITEMS, opposed=OPPOSED, **ORDERED).matters == ("q6",)


def test_without_styles_the_correction_costs_little():
    data = styled()
    plain, found = (dif.screen(data, ITEMS, opposed=OPPOSED, styles=styles, **ORDERED) for styles in (False, "auto"))
    assert (plain.verdict, found.verdict, len(plain.styles)) == ("comparable", "comparable", 0)
    assert found.means.se["b"] < 1.1 * plain.means.se["b"]


def test_an_extreme_style_alone_is_a_doubt_unless_its_correction_is_asked_for():
    data = styled(extreme=0.6)
    found, asked = (dif.screen(data, ITEMS, styles=styles, **ORDERED) for styles in ("auto", True))
    assert (found.verdict, found.styles_corrected, asked.styles_corrected) == ("undecided", False, True)
    assert found.means.estimate["b"] == found.means.without_styles["b"] > GAP + 0.1
    assert found.means.with_styles["b"] == asked.means.estimate["b"] == pytest.approx(GAP, abs=0.04)
    assert found.styles.agreeing.isna().all() and "cannot be seen" in " ".join(found.notes)


def test_a_scale_that_was_turned_round_whole_has_one_wording():
    assert not dif.screen(styled(n=600), ITEMS, opposed=ITEMS, **ORDERED).styles_corrected


def test_agreeing_is_left_out_where_a_group_lacks_a_wording():
    data = styled(n=1200)
    data.loc[data.group == "b", OPPOSED] = np.nan
    found = dif.screen(data, ITEMS, opposed=OPPOSED, **ORDERED)
    assert not found.opposed and "Agreeing was left out" in " ".join(found.notes)
    assert found.means.lower["b"] < GAP < found.means.upper["b"]


def test_requests_that_make_no_sense_are_refused():
    data = styled(n=400)
    binary = (data[ITEMS] > 2).astype(int).assign(group=data.group)
    calls = {
        "can show no style": lambda: dif.screen(binary, ITEMS, group="group", styles=True),
        "styles cannot be 'yes'": lambda: dif.screen(data, ITEMS, styles="yes", **ORDERED),
        "q9": lambda: dif.screen(data, ITEMS, opposed="q9", **ORDERED),
        "Set styles=True": lambda: dif.fit(binary, ITEMS, trait="group", opposed=OPPOSED),
        "has no terms": lambda: dif.fit(binary, ITEMS, styles=True, opposed=OPPOSED),
        "anchor of each wording": lambda: dif.fit(binary, ITEMS, dif="group", anchors="q0", styles=True, opposed="q7"),
    }
    for message, call in calls.items():
        with pytest.raises(DataError, match=message):
            call()


def test_both_scales_of_the_anes_show_that_the_web_avoids_the_end_categories():
    data, opposed = (
        raschdif.read(survey_path("anes2012.sav")),
        ("notbigprob", "toofar", "worryless", "deserve", "slavery"),
    )
    # From a separate implementation, with a normal trait: the extreme style, and the gap with both styles.
    for stem, extreme, gap in (("egal", -0.70, -0.11), ("resent", -0.73, 0.30)):
        items = [name for name in data if name.startswith(stem)]
        turned = [item for item in items if item.endswith(opposed)]
        found = dif.screen(data, items, group="mode", model="partial_credit", opposed=turned)
        assert (found.styles.extreme.iloc[1], found.means.estimate.iloc[1]) == pytest.approx((extreme, gap), abs=0.03)


def test_anchors_of_one_wording_do_not_take_agreeing_for_a_gap():
    found = dif.screen(styled(0.35), ITEMS, opposed=OPPOSED, anchors=["q0", "q1"], **ORDERED)
    assert found.anchors == ("q0", "q1", *OPPOSED)
    assert found.means.estimate["b"] == pytest.approx(GAP, abs=0.04)
    assert "added to the named ones: q5, q6, q7." in " ".join(found.notes)


@pytest.mark.parametrize("seed", range(4))
def test_a_stray_group_of_two_persons_costs_the_others_nothing(seed):
    data = styled(n=1000, seed=seed)
    alone = dif.screen(data[2:], ITEMS, styles=False, **ORDERED).means.loc["b"]
    data.loc[:1, "group"] = "stray"
    found = dif.screen(data, ITEMS, styles=False, **ORDERED).means.loc["b"]
    assert found.estimate == pytest.approx(alone.estimate, abs=alone.se / 4)
