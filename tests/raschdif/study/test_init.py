"""What `raschdif init` finds in a file by itself."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from surveys import CASES, survey_path

import raschdif
from raschdif.cli import main

ANSWERS = CASES / "answers"


@pytest.fixture
def initialised(tmp_path):
    def initialised(file, *options):
        assert not main(["init", str(file), "--out", str(tmp_path / "s.toml"), *options])
        return tomllib.loads((tmp_path / "s.toml").read_text(encoding="utf-8"))

    return initialised


def test_three_scales(initialised):
    assert initialised(ANSWERS / "three_scales.csv")["scales"] == {
        name: {"items": [f"{name}{k}" for k in range(1, 6)], "codes": list(range(1, top + 1))}
        for name, top in (("calm", 4), ("hope", 5), ("life", 7))
    }


@pytest.mark.parametrize(
    ("file", "n_items", "codes"),
    [
        ("mean_row.csv", 10, [1, 2, 3, 4]),
        ("copied_columns.csv", 5, [0, 1, 2, 3]),
        ("score_as_item.csv", 5, [1, 2, 3]),
        ("labels_out_of_order.sav", 6, [1, 4, 2, 5, 3]),
        ("levels_by_appearance.rds", 6, ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]),
    ],
)
def test_the_items_and_their_order(initialised, capsys, file, n_items, codes):
    (scale,) = initialised(ANSWERS / file)["scales"].values()
    assert (len(scale["items"]), scale["codes"], scale.get("reverse")) == (n_items, codes, None)
    assert ("the last row, which holds the means" in capsys.readouterr().out) == (file == "mean_row.csv")


@pytest.mark.parametrize("step", [1, -1])
def test_the_same_half_is_reversed_whatever_the_order_of_the_items(initialised, step):
    (scale,) = initialised(ANSWERS / "half_reversed.csv", "--items", *[f"q{k}" for k in range(1, 9)][::step])[
        "scales"
    ].values()
    assert sorted(scale["reverse"]) == ["q5", "q6", "q7", "q8"]


def test_the_report_says_what_a_high_score_means(initialised, tmp_path):
    initialised(ANSWERS / "half_reversed.csv")
    study = tmp_path / "s.toml"
    study.write_text(
        study.read_text(encoding="utf-8").partition("[output]")[0] + '[output]\nformats = "csv"\nfigures = []'
    )
    findings = " ".join(raschdif.run(study).findings.split())
    assert "A high score on “Main scale” means answers towards “5” on q1, q2, q3, q4, and towards “1” on q5" in findings


def test_a_real_panel(initialised):
    study = initialised(survey_path("state_anxiety.csv"))
    assert (study["data"]["id"], study["screen"]) == ("person", [{"group": "wave"}])


@pytest.mark.parametrize("is_panel", [True, False])
def test_numbers_that_restart_make_no_panel(initialised, tmp_path, is_panel):
    rng, row = np.random.default_rng(0), np.arange(600)
    trait = rng.normal(size=600)[row % 200 if is_panel else row]
    answers = pd.DataFrame(np.digitize(2 * trait[:, None] + rng.logistic(size=(600, 6)), [-2, -1, 1, 2]))
    answers.add_prefix("q").assign(id=row % 200, year=2020 + row // 200).to_csv(tmp_path / "d.csv", index=False)
    assert ("id" in initialised(tmp_path / "d.csv")["data"]) == is_panel


def test_the_zones_of_timss_are_offered_as_strata_and_psus(initialised, tmp_path):
    data = pd.read_csv(CASES / "clean.csv")
    data.assign(TOTWGT=1.5 + data.index, JKZONE=data.index // 10, JKREP=data.index % 2).to_csv(tmp_path / "t.csv")
    initialised(tmp_path / "t.csv")
    assert '# weights = "TOTWGT"\n# strata = "JKZONE"\n# psu = "JKREP"' in (tmp_path / "s.toml").read_text()
