"""Refusals to answer: their counts, their test, and the bounds on support."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from endorsement_cases import PLACES, SHORT, columns, example, gappy_survey
from evidence import check_findings
from surveys import ROOT

import raschdif
from raschdif import endorsement, privacy
from raschdif.endorsement.data.survey import read_survey
from raschdif.endorsement.refusals import excess_refusals

CASES = ROOT / "tests" / "data" / "cases" / "experiments"
ANSWERS = ["a_y", "b_y", "c_y"]
COLUMNS = {"answers": {name: name for name in ANSWERS}, "endorsers": "who", "control": "control"}


def case():
    return pd.read_csv(CASES / "endorse_refusals.csv")


def first_page(section):
    check_findings(section)
    return " ".join(finding.text for finding in section.findings)


def test_refusals_under_one_actor_are_not_reported_as_support(tmp_path):
    """Nobody supports the actor, and only those who heard of it refuse."""
    for path in CASES.glob("endorse_refusals.*"):
        shutil.copy(path, tmp_path)
    run = raschdif.run(tmp_path / "endorse_refusals.toml")
    section = run.appendix.sections[-1]
    assert "People supported" not in first_page(section)
    assert "refusals to answer could explain that" in first_page(section)
    assert "under A (+18.6 percentage points; 600 persons)" in first_page(section)
    counts = section.results["refusals"][["endorser", "persons", "asked", "refused"]]
    assert counts.to_numpy().tolist() == [["control", 600, 1800, 0], ["A", 600, 1800, 335]]
    assert section.results["bounds"].eval("lower < least < 0.05 < most < upper").all()
    assert '"worst_lower"' in json.dumps(json.loads((run.folder / "results.json").read_text()))


@pytest.mark.parametrize(
    ("cuts", "support", "silent", "answer", "bound"),
    [
        ([-1.4, -0.4, 0.4, 1.4], 0.0, "A", 0, "least"),
        ([-1.4, -0.4, 0.4, 1.4], 0.5, "A", 4, "most"),
        ([-1.4, -0.4, 0.4, 1.4], 0.0, "control", 4, "least"),
        ([-0.5], 0.0, "A", 0, "least"),
    ],
)
def test_a_bound_lies_just_past_the_truth_where_only_an_extreme_answer_is_withheld(
    cuts, support, silent, answer, bound
):
    rng, n = np.random.default_rng(0), 40_000
    who = rng.choice(["control", "A"], (n, 1))
    latent = rng.normal(size=(n, 1)) + (who == "A") * rng.normal(support, 0.5, (n, 3)) + rng.normal(size=(n, 3))
    data = pd.DataFrame(np.searchsorted(cuts, latent), columns=ANSWERS)
    data = data.mask((who == silent) & (data == answer) & (rng.random((n, 3)) < 0.5)).assign(who=who[:, 0])
    post = endorsement.fit(data, **COLUMNS, sampler=SHORT)
    assert abs(post.by_actor["mean"].item() - support) > 0.15
    assert 0 < (post.bounds[bound].item() - support) * (1 if bound == "most" else -1) < 0.12


@pytest.mark.parametrize("by", ["covariates", "unit", "policy"])
def test_refusals_that_cancel_between_two_groups_are_not_reported_as_support(by):
    """Nobody supports the actor. One group withholds low answers from it, and the other high ones from the control."""
    rng, n = np.random.default_rng(0), 1500
    who, group = rng.choice(["control", "A"], (n, 1)), rng.integers(2, size=(n, 1))
    data = pd.DataFrame(1 * (rng.normal(size=(n, 1)) + rng.normal(size=(n, 3)) > 0), columns=ANSWERS)
    side = np.array([1, 0, 2]) if by == "policy" else group
    withheld = ((side == 1) & (who == "A") & (data == 0)) | ((side == 0) & (who == "control") & (data == 1))
    data = data.mask(withheld & (rng.random((n, 3)) < 0.6)).assign(who=who[:, 0], group=group[:, 0])
    post = endorsement.fit(data, **COLUMNS, **({} if by == "policy" else {by: "group"}), sampler=SHORT)
    assert post.by_actor["lower"].item() > 0 > post.bounds["lower"].item()
    assert post.refusals["spread"][1] == pytest.approx(0.3 * np.sqrt(2 / 3 if by == "policy" else 1), abs=0.04)
    page = first_page(endorsement.section(post))
    assert "depended on the policy, the unit or a covariate" in page
    assert "People supported" not in page
    assert "shows support" not in page


def test_no_more_refusals_are_filled_in_than_there_were():
    """Nine in ten refuse the actor's question on one policy, and nobody else does. So all of them are the excess."""
    data = case().query("who == 'control'").reset_index(drop=True)
    data.loc[:299, "who"], data.loc[:269, "a_y"] = "A", np.nan
    post = endorsement.fit(data, **COLUMNS, sampler=SHORT)
    bounds, estimate = post.bounds.iloc[0], post.by_actor.iloc[0]
    assert estimate["mean"] - bounds["least"] == pytest.approx(estimate["lower"] - bounds["worst_lower"], abs=0.01)


def test_the_test_is_a_clustered_weighted_regression():
    """A few villages hold most refusals."""
    rng, data = np.random.default_rng(0), case()
    data = data.iloc[np.argsort(data[ANSWERS].isna().sum(axis=1) + rng.normal(0, 0.5, 1200))]
    data = data.assign(weight=rng.uniform(0.5, 2, 1200), village=np.arange(1200) // 12, z=rng.integers(2, size=1200))
    data = data.assign(district=data["village"] % 4)
    keywords = {"weights": "weight", "cluster": "village", "unit": "district", "covariates": "z"}
    excess, se, df, _ = excess_refusals(read_survey(data, **COLUMNS, **keywords).asked, 1)
    long = data.melt(["who", *keywords.values()]).assign(refused=lambda d: d["value"].isna() * 1.0)
    expected = smf.wls("refused ~ I(who == 'A') + variable + C(district) + z", long, weights=long["weight"])
    expected = expected.fit(cov_type="cluster", cov_kwds={"groups": long["village"]})
    assert excess == pytest.approx(expected.params.filter(like="who").item(), abs=1e-6)
    assert se == pytest.approx(expected.bse.filter(like="who").item(), rel=0.05)  # the small-sample factors differ
    assert 50 < df < 100


def test_a_small_arm_in_which_nobody_refused_is_no_evidence():
    data = case().query("who == 'control'").reset_index(drop=True)
    data.loc[:29, "who"] = "A"
    data.loc[30:44, ANSWERS] = np.nan
    excess, se, *_ = excess_refusals(read_survey(data, **COLUMNS).asked, 1)
    assert se == pytest.approx(np.sqrt(0.025 * 0.975 * (1 / 30 + 1 / 570)), rel=0.05)
    assert abs(excess) < se


def test_blank_answers_that_cannot_be_placed_are_counted():
    data = case().assign(weight=1.0, z=np.arange(1200) % 2)
    silent = data.index[data[ANSWERS].isna().all(axis=1)]
    for row, column in zip(silent, ["who", "weight", "z"], strict=False):
        data.loc[row, column] = np.nan
    survey = read_survey(data, **COLUMNS, weights="weight", covariates="z")
    assert survey.asked.refused.sum() == 335 - 6
    assert any(note.startswith("Not counted as refusals: 6 blank answers") for note in survey.notes)


def test_without_refusals_the_bounds_are_the_intervals():
    design = endorsement.Design(model="basic", persons=300, actors=1, policies=3, support=[[1.0]] * 3)
    post = endorsement.fit(endorsement.simulate(design), **design.arguments, sampler=SHORT)
    np.testing.assert_allclose(post.bounds[["lower", "upper"]], post.by_actor[["lower", "upper"]])
    assert "People supported actor_1" in first_page(endorsement.section(post))
    assert "refusals" not in raschdif.tables(post).names


@pytest.mark.parametrize("places", [{}, PLACES])
def test_nothing_is_shared_of_an_actor_whom_a_few_persons_met(places):
    data = gappy_survey().reset_index(drop=True)
    data.loc[data.index[-3:], list(columns()["endorsers"].values())] = "bandits"
    post = endorsement.fit(data, **columns(), **places, covariates="female", sampler=SHORT)
    others = {
        "supporters": endorsement.supporters(post, draws=20),
        "profiles": endorsement.support_at(post, {"Men": {"female": 0}, "Women": {"female": 1}}),
        "respondents": endorsement.respondent_support(post, draws=20),
        "baselines": endorsement.baselines(data, **columns(), unit=places.get("unit")),
        "check": endorsement.predictive_check(post, replications=20),
        "correlations": endorsement.correlate(post, example("incidents"), "incidents") if places else None,
    }
    section = endorsement.section(post, **others)
    assert "bandits" not in first_page(section)
    assert not [table.name for table in section.tables if re.search("bandits|All actors", repr(table.rows))]
    results = [section.results, *(section.results.get(name, {}) for name in others)]
    frames = [frame for one in results for frame in one.values() if isinstance(frame, pd.DataFrame)]
    assert "bandits" not in "".join(frame.to_csv() for frame in frames)
    assert section.results["overall"].empty
    assert section.results["by_unit"].empty
    assert "Not shown: whatever rests on the answers of fewer than 5 persons under an endorser." in section.notes
    with privacy.at_least(3):
        assert "bandits" in first_page(endorsement.section(post, **others))
