"""Screens in a study: from `init` to the first page, and the DIF models that follow them."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from evidence import check_findings
from studies import ITEMS, results_of, write_study

import dif
import raschdif
from rasch import DataError
from raschdif import exhibits
from raschdif.cli import main

NAMES = [f"i{k}" for k in range(1, 6)]


def two_groupings(shifts):
    rng, rows = np.random.default_rng(0), np.arange(3000)
    logit = rng.normal(0, 1.3, (len(rows), 1)) + np.outer(rows % 2, shifts)
    data = pd.DataFrame((rng.logistic(size=logit.shape) < logit) * 1, columns=[f"i{k + 1}" for k in range(len(shifts))])
    return data.assign(sex=np.array(["f", "m"])[rows % 2], mode=np.array(["web", "phone"])[rows // 2 % 2])


DATA = two_groupings([0, 1.5, 0, 0, 0])


def test_init_writes_a_screen_for_each_group(tmp_path):
    DATA.to_csv(tmp_path / "d.csv", index=False)
    assert main(["init", str(tmp_path / "d.csv"), "--group", "sex", "mode", "--out", str(tmp_path / "s.toml")]) == 0
    study = tomllib.loads((tmp_path / "s.toml").read_text())
    assert [screen["group"] for screen in study["screen"]] == list(study["recode"]) == ["sex", "mode"]


def test_a_model_takes_its_terms_or_its_anchors_from_a_screen(tmp_path, monkeypatch):
    fit, calls = dif.fit, []
    monkeypatch.setattr(dif, "fit", lambda *given, **keys: calls.append(keys) or fit(*given, **keys))
    body = f"""
        [scales.S]
        {ITEMS}
        [[screen]]
        group = "sex"
        anchors = ["i1", "i3", "i4"]
        [dif]
        method = "laplace"
        dif_from = "sex"
        [dif.models]
        Matters = {{}}
        Anchored = {{ dif = "sex", anchors_from = "sex" }}
        None = {{ dif = "" }}
    """
    results = results_of(write_study(tmp_path, DATA, body))
    assert results["Screening for DIF"]["S"]["verdict"] == "adjust"
    with_terms = [[item for item, term in keys["dif"].items() if term] for keys in calls]
    assert with_terms == [["i2"], ["i2", "i5"], []]
    assert {keys["trait"] for keys in calls} == {"sex"}


def test_a_model_cannot_follow_a_screen_that_the_study_lacks(tmp_path):
    body = f'[scales.S]\n{ITEMS}\n[screen]\ngroup = "sex"\n[dif]\ndif_from = "mode"'
    with pytest.raises(DataError, match=r"dif_from: No \[\[screen\]\] of 'S' has group = \['mode'\]"):
        raschdif.run(write_study(tmp_path, DATA, body))


def test_the_findings_give_the_verdict_the_items_and_both_camps():
    camps = two_groupings([0, 1, 0, 1, 0, 1])
    screens = {"One": dif.screen(DATA, NAMES, group="sex"), "Two": dif.screen(camps, camps.columns[:6], group="sex")}
    section = exhibits.screen_section(screens, labels={"i2": "Second", "sex": "Sex"})
    check_findings(section)
    verdict, gap, items, both = [finding.text for finding in section.findings if finding.by == "Sex"]
    assert "adjust" in verdict and f"{abs(screens['One'].means.estimate['m']):.2f}" in gap
    assert items == "“Second” works differently between the groups."
    assert "two camps" in both and all(f"{abs(gap):.2f}" in both for gap in screens["Two"].camp_means.estimate)


def test_a_study_corrects_for_styles_by_its_reversed_and_its_opposed_items(tmp_path):
    rng, second = np.random.default_rng(0), np.arange(3000) % 2
    logit = rng.normal(0, 1.5, (3000, 1)) + np.outer(0.8 * second, [1, 1, 1, -1, -1]) + rng.logistic(size=(3000, 5))
    data = pd.DataFrame(np.digitize(logit, [-2, 0, 2]) + 1, columns=NAMES).assign(g=second)
    body = f"""
        [scales.S]
        {ITEMS}
        codes = [1, 2, 3, 4]
        reverse = "i4"
        opposed = "i5"
        [screen]
        group = "g"
        [dif]
        styles = "g"
        """
    run = raschdif.run(write_study(tmp_path, data.assign(i4=5 - data.i4), body))
    screen = raschdif.load_results(run.folder)["results"]["Screening for DIF"]["S"]
    assert list(screen["opposed"]) == ["i4", "i5"] and screen["styles"]["agreeing"].iloc[1] > 0.3
    assert abs(screen["means"]["estimate"].iloc[1]) < 0.1 < 0.3 < screen["means"]["without_styles"].iloc[1]
    tables = "".join(path.read_text("utf-8") for path in run.folder.rglob("*.csv"))
    assert "Agreeing: g" in tables and "Uncorrected" in tables
