"""Average effects with estimated chances, balance, several outcomes, and a scale as the outcome."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from evidence import check_findings
from statsmodels.formula.api import ols
from surveys import ROOT
from trials import QUICK, blocked_trial, trial, village_trial

import raschdif
from rasch.common.errors import DataError
from raschdif import heterogeneity

CASES = ROOT / "tests" / "data" / "cases" / "experiments"
ITEMS = [f"q{k}" for k in range(1, 7)]
SCALE = heterogeneity.ScaleOutcome("Trust", ITEMS)


def averages(data, outcome="y", **options):
    return heterogeneity.averages(data, outcome=outcome, treatment="d", **options)


def run_case(name, folder):
    """The run, its numbers and its table of rows."""
    run = raschdif.run(CASES / f"{name}.toml", out=folder / name)
    check_findings(*run.appendix.sections)
    return run, run.appendix.sections[-1].results, run.appendix.sections[0].results["sample_flow"]


def test_a_chance_that_steps_with_a_number_gives_the_regression_that_knows_the_step(tmp_path):
    run, results, _ = run_case("continuous_blocks", tmp_path)
    knowing = ols("y ~ t + I(baseline > 0)", pd.read_csv(CASES / "continuous_blocks.csv")).fit(cov_type="HC3")
    found = results["average_effects"].iloc[0]
    assert found["unadjusted"] > knowing.params["t"] + 0.45
    assert found[["estimate", "se"]].tolist() == pytest.approx([knowing.params["t"], knowing.bse["t"]], abs=0.015)
    assert "The arms differ in “baseline”" in run.findings


@pytest.mark.parametrize(("name", "n_rows"), [("false_blocks", 1000), ("false_refusal", 600)])
def test_a_coin_flip_with_a_small_arm_keeps_everyone_and_is_given_no_blocks(name, n_rows, tmp_path):
    run, results, flow = run_case(name, tmp_path)
    found = results["average_effects"].iloc[0]
    assert found["n"] == flow["rows"].iloc[-1] == n_rows
    assert abs(found["estimate"] - found["unadjusted"]) < found["se"]
    assert "within blocks" not in " ".join((run.folder / "appendix.txt").read_text().split())


def test_the_first_page_lays_crossing_losses_to_the_arms(tmp_path):
    text = " ".join(run_case("crossing_attrition", tmp_path)[0].findings.split())
    assert "losses differ by more than chance within groups of “rep”" in text
    assert "seems to vary with “rep”, but the arms' unequal losses can explain that" in text


def test_a_scale_in_blocks_has_no_effect_whether_or_not_they_are_stated(tmp_path):
    estimated = run_case("scale_in_blocks", tmp_path)[1]["average_effects"].iloc[0]
    data = pd.read_csv(CASES / "scale_in_blocks.csv").rename(columns={"treat": "d"})
    stated = averages(data, SCALE, blocks="partisan", weights="w").table.iloc[0]
    assert averages(data, SCALE).table["estimate"].item() == pytest.approx(0.38, abs=0.02)
    assert stated["lower"] < 0 < stated["upper"] < 0.25
    assert estimated["estimate"] == pytest.approx(stated["estimate"], abs=0.03)


def test_many_small_blocks_that_are_not_stated_get_an_honest_standard_error():
    rng, block = np.random.default_rng(0), np.arange(600) % 50
    found = []
    for _ in range(60):
        y, treated = block % 2 + rng.normal(size=600), rng.random(600) < np.where(block % 2, 0.8, 0.2)
        data = pd.DataFrame({"y": y, "d": treated, "block": block})
        found.append(averages(data, covariates="block", categorical="block").table["se"].item())
    assert np.mean(found) >= np.sqrt(1 / (600 * 0.8 * 0.2))  # that of one who knows the chances and the blocks' means


def test_neither_the_order_of_the_rows_nor_the_outcomes_unit_matters():
    data = blocked_trial()
    options = {"covariates": ["x", "z", "block"], "categorical": "block"}
    first, second = (averages(rows, **options).table for rows in (data, data.sample(frac=1).eval("y = 1e6 * y + 5")))
    assert (second[["estimate", "se"]] / 1e6).iloc[0].tolist() == pytest.approx(
        first[["estimate", "se"]].iloc[0].tolist()
    )


@pytest.mark.parametrize("design", [{}, {"cluster": "village"}, {"blocks": "road"}])
def test_the_balance_test_agrees_with_assigning_again(design):
    data, rng = village_trial(), np.random.default_rng(0)
    data["d"] = data["d"] if "cluster" in design else rng.permutation(data["d"])
    units = data.groupby("village").first() if "cluster" in design else data
    ranks = data["noise"].rank().groupby(data["village"] if "cluster" in design else data.index).sum()[units.index]
    by_block = units.groupby(design.get("blocks", np.zeros(len(units))))["d"]
    observed = (units["d"] - by_block.transform("mean")) @ ranks
    again = [(by_block.transform(rng.permutation) - by_block.transform("mean")) @ ranks for _ in range(600)]
    found = averages(data, covariates="noise", **design).balance.iloc[0]
    assert found["p_value"] == pytest.approx(np.mean(np.abs(again) >= abs(observed)), abs=0.05)
    if "blocks" not in design:
        assert found[["control", "treated"]].tolist() == pytest.approx(data.groupby("d")["noise"].mean().tolist())


def answered(n, seed, *, disturbance=0.0, effect=lambda data: 0.4, shift=0.0):
    """Six items of four answers, on a `trait` whose variance within the arms is about 1. `x` predicts it."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"d": np.arange(n) % 2, "x": rng.integers(2, size=n)})
    data["trait"] = 1.2 * (data["x"] - 0.5) + 0.8 * rng.normal(size=n) + data["d"] * effect(data)
    for k, item in enumerate(ITEMS):
        lean = (1.2 + 0.15 * k) * (data["trait"] + shift) + rng.logistic(size=n) + disturbance * data["d"] * (k == 0)
        data[item] = 1 + np.digitize(lean, np.array([-1.5, 0, 1.5]) + 0.2 * k - 0.5)
    return data


def test_an_item_that_the_treatment_disturbs_is_named_and_moves_no_effect():
    data = answered(6000, 0, disturbance=1.2)
    found, truth = averages(data, SCALE), averages(data, "trait").table.iloc[0]
    assert found.screens["Trust", "1"].matters == ("q1",)
    assert found.screens["Trust", "1"].means["unadjusted"].iloc[1] > truth["estimate"] + 0.1
    assert found.table["estimate"].item() == pytest.approx(truth["estimate"], abs=0.04)
    assert found.table["se"].item() > 1.1 * truth["se"]
    section = heterogeneity.section(found)
    check_findings(section)
    assert "moves “q1” apart from the trait" in section.findings[-1].text


def test_a_scales_ceiling_makes_no_moderator_and_a_real_one_keeps_its_size():
    def contrast(data, outcome):
        return heterogeneity.subgroups(data, outcome=outcome, treatment="d", by="x").contrasts.iloc[0]

    squeezed = answered(30_000, 1, shift=1.2)
    assert contrast(squeezed.assign(total=squeezed[ITEMS].sum(axis=1)), "total")["p_value"] < 1e-6
    real = answered(20_000, 2, effect=lambda data: 0.4 * data["x"])
    for data in (squeezed, real):
        unit = np.sqrt(data.groupby("d")["trait"].var().mean())
        assert contrast(data, SCALE)["estimate"] == pytest.approx(contrast(data, "trait")["estimate"] / unit, abs=0.05)


def test_trees_find_a_scales_moderator_and_the_first_page_gives_its_direction_and_size():
    data = answered(3000, 3, effect=lambda data: 0.8 * data["x"])
    study = heterogeneity.explore_and_confirm(data, outcome=SCALE, treatment="d", covariates="x", **QUICK)
    section = heterogeneity.section(study)
    check_findings(section)
    said = re.search(r"higher where “x” is 1 than where it is 0, by (\S+) standard", str(section.findings))
    assert float(said[1]) == pytest.approx(0.75, abs=0.2)


def test_a_study_takes_several_outcomes_without_covariates_and_counts_every_row(tmp_path):
    data = answered(800, 4).assign(block=np.arange(800) // 40, vote=np.tile(["for", "against", "against"], 267)[:800])
    data.loc[:39, "d"] = 0
    data.loc[100:119, ITEMS], data.loc[110:139, "vote"] = np.nan, None
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "study.toml").write_text(
        f'[data]\nfile = "data.csv"\n[scales.Trust]\nitems = {json.dumps(ITEMS)}\ncodes = [1, 2, 3, 4]\n'
        '[output]\nformats = ["text"]\nfigures = []\n[heterogeneity]\noutcome = ["Trust", "vote"]\ntreatment = "d"\n'
        'event = { vote = "for" }\nblocks = "block"\npreregistered = "x"\n'
    )
    run = raschdif.run(tmp_path / "study.toml")
    check_findings(*run.appendix.sections)
    account, section = run.appendix.sections
    assert account.results["sample_flow"]["rows"].tolist() == [800, 10, 40, 750]
    table = section.results["average_effects"]
    assert table["n"].tolist() == [740, 730]
    assert table["p_holm"].iloc[0] == 2 * table["p_value"].iloc[0]
    alone = averages(data, SCALE, blocks="block").table
    assert table[["estimate", "se"]].iloc[0].tolist() == pytest.approx(alone[["estimate", "se"]].iloc[0].tolist())
    assert {"dif-by-arm-trust", "lost-outcomes-vote", "subgroup-effects-x-vote"} <= {
        one.name for one in run.appendix.tables
    }
    assert "numba" not in json.loads((run.folder / "results.json").read_text())["versions"]


def test_a_misspelt_scale_is_suggested(tmp_path):
    shutil.copy(CASES / "scale_in_blocks.csv", tmp_path)
    (tmp_path / "study.toml").write_text((CASES / "scale_in_blocks.toml").read_text().replace('"Trust"', '"Trusts"'))
    with pytest.raises(DataError, match="Did you mean 'Trust'"):
        raschdif.run(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        (["trait", "trait"], {}, "each once"),
        (SCALE, {"covariates": "q1"}, "'q1' is the outcome"),
        (SCALE, {"covariates": "total"}, "'total' determines the outcome"),
        (SCALE, {"event": 4}, "is a scale"),
        (heterogeneity.ScaleOutcome("Trust", ["q1", "d"]), {}, "both the outcome and the treatment"),
    ],
)
def test_a_bad_outcome_is_refused(outcome, options, message):
    with pytest.raises(DataError, match=message):
        averages(answered(200, 0).eval(f"total = {' + '.join(ITEMS)}"), outcome, **options)


def test_a_list_of_columns_is_no_outcome_for_one_fit():
    with pytest.raises(DataError, match="give ScaleOutcome"):
        heterogeneity.differences(trial(), outcome=["y", "z"], treatment="d")


@pytest.mark.parametrize(
    "line", ['covariates = "Trust"', 'by = "Trust"', 'preregistered = "Trust"', 'covariates = "q1"']
)
def test_a_study_gives_its_outcomes_scale_and_items_no_other_part(line, tmp_path):
    answered(200, 0).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "study.toml").write_text(
        f'[data]\nfile = "data.csv"\n[scales.Trust]\nitems = {json.dumps(ITEMS)}\ncodes = [1, 2, 3, 4]\n'
        f'testlets = {{ both = ["q1", "q2"] }}\n[heterogeneity]\noutcome = "Trust"\ntreatment = "d"\n{line}\n'
    )
    with pytest.raises(DataError, match="the outcome"):
        raschdif.run(tmp_path / "study.toml")


def test_every_outcome_gets_covariates_that_can_be_listed_only_once():
    found = averages(answered(200, 0), ["trait", "q1"], covariates=iter(["x"]))
    assert [len(one.covariates) for one in found.trials.values()] == [1, 1]


def test_persons_who_answer_only_a_disturbed_item_are_counted():
    data = answered(2000, 0, disturbance=1.5)
    data.loc[:39, ITEMS[1:]] = np.nan
    found = averages(data, SCALE)
    assert found.table["n"].item() == 1960
    assert "Of those left out, 40 answered only items that the treatment disturbs." in found.notes
    assert not any("Mantel" in note for note in found.notes)


def test_a_level_with_one_arm_is_kept_with_a_warning():
    data = answered(1000, 0).assign(place=np.tile(list("aabbccdd"), 125))
    found = averages(data.assign(d=data["d"].mask(data["place"] == "a", 0)), "trait", covariates="place")
    assert found.table["n"].item() == 1000
    assert "all but settle the arm of 250 persons" in " ".join(found.notes)


def test_arms_coded_from_zero_are_each_named():
    section = heterogeneity.section(averages(answered(300, 0).assign(d=np.arange(300) % 3), "trait", control=0))
    assert [row[0] for row in section.tables[0].rows] == ["trait: d 1", "trait: d 2"]


def test_one_half_of_a_split_sample_makes_a_section():
    study = heterogeneity.explore_and_confirm(answered(400, 0), outcome="trait", treatment="d", covariates="x", **QUICK)
    assert heterogeneity.section(study.explore).results["average_effects"]["n"].item() == 200
