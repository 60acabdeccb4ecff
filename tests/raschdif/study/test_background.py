"""Screens with `given` and `along`, from the study file to the report."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from studies import write_study

import dif
import raschdif
from raschdif.study.template import write_template

ITEMS = [f"q{k}" for k in range(6)]
SCALE = f"[scales.Test]\nitems = {json.dumps(ITEMS)}\n"


@pytest.fixture(scope="module")
def data():
    rng, second = np.random.default_rng(0), np.arange(900) % 2
    age = rng.normal(45 + 10 * second, 10).round(1)
    logits = 1.5 * rng.normal(0.03 * (age - 50))[:, None] + np.linspace(-1, 1, 6)
    logits[:, 2] += 0.1 * (age - 50)
    answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1, columns=ITEMS)
    return answers.assign(sex=np.array(["f", "m"])[second], age=age)


def test_each_screen_has_its_own_findings_and_results(tmp_path, data):
    screens = '[[screen]]\ngroup = "sex"\n[[screen]]\ngroup = "sex"\ngiven = "age"\n[[screen]]\nalong = "age"\n'
    done = raschdif.run(write_study(tmp_path, data, SCALE + screens, output='[output]\nformats = ["text"]\n'))
    results = raschdif.load_results(done.folder)["results"]
    words = " ".join((done.folder / "appendix.txt").read_text(encoding="utf-8").split())
    assert list(results["Screening for DIF by sex"]["Test"]["matters"]) == ["q2"]
    assert not results["Screening for DIF by sex, given age"]["Test"]["flagged"]
    trend = dif.screen(data, ITEMS, along="age").trend
    assert results["Screening for DIF along age"]["Test"]["trend"]["estimate"] == pytest.approx(trend.estimate)
    assert f"for each SD of age (11) the scale changes by {trend.estimate:+.2f} SD" in words
    assert "Can it be compared by sex, given age?" in words and "“q2” works differently along it" in words


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('[screen]\ngiven = "age"', "either group"),
        ('[screen]\ngroup = "sex"\nalong = "age"', "either group"),
        ('[screen]\nalong = "sex"', "holds categories"),
        ('[screen]\ngroup = "sex"\ngiven = "age"\n[dif]\ndif_from = "sex"', "and no `given`"),
    ],
)
def test_wrong_keys_are_refused(tmp_path, data, body, message):
    with pytest.raises(raschdif.DataError, match=message):
        raschdif.run(write_study(tmp_path, data, SCALE + body))


def test_init_screens_along_a_number_with_many_values(tmp_path, data):
    data.assign(age=data.age.round(), country=data.index % 15).to_csv(tmp_path / "poll.csv", index=False)
    study = write_template(tmp_path / "poll.csv", tmp_path / "poll.toml", ITEMS, ["age", "country"], {})[0]
    assert tomllib.loads(study.read_text(encoding="utf-8"))["screen"] == [{"group": "country"}, {"along": "age"}]
