"""What users have saved opens in every later release. The stored files are never written again.

The values of the cases have their sources in tests/reference/README.md.
"""

import json
import math
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from surveys import ROOT, survey_path

import dif
import raschdif
from raschdif.study.data.preparing import prepare
from raschdif.study.loading import load

STORED = ROOT / "tests" / "data" / "format1"
MANUAL = STORED / "manual"  # the study files of release 0.1.0 and its manual
SECOND = STORED / "0.2.0"


def entries(results, above=()):
    """Every value and every column of a table, with the way to it as a user's script would spell it."""
    for key, value in results.items():
        yield (*above, key), value
        if isinstance(value, dict | pd.DataFrame):
            yield from entries(value, (*above, key))


def assert_known_values(results):
    difficulties = results["Rasch fits"]["Main"]["difficulties"].query("side == 'right'")
    assert difficulties.estimate.tolist() == pytest.approx([-0.5380, 0.0006, 0.1465, 0.3908, math.inf], abs=1e-4)
    andersen = results["Rasch diagnostics"]["Main"]["tests"]["Andersen, by side"]
    assert (andersen.statistic, andersen.df) == (pytest.approx(32.997, abs=1e-3), 4)


def assert_whole(written, opened):
    if not isinstance(written, dict):
        assert opened == written
    elif "$type" not in written:
        assert list(opened) == list(written)
        for key, value in written.items():
            assert_whole(value, opened[key])
    elif written["$type"] in ("table", "series"):
        n_columns = len(written["columns"]) - written["index_columns"]
        assert pd.DataFrame(opened).shape == (len(written["rows"]), n_columns)
    else:
        assert isinstance(opened, float) or hasattr(opened, "p_value")


def run_stored(path, data, folder):
    """Beside its data, and without the documents, which are slow."""
    load(path)  # with its own [output]
    shutil.copy(survey_path(data), folder)
    text = re.sub(rf'file = ".*{data}"', f'file = "{data}"', path.read_text(encoding="utf-8"))
    text = re.sub(r"(?m)^(\[output\]|output\b|formats =|figures =).*", "", text)
    (folder / path.name).write_text(f"{text}\n[output]\nformats = []\nfigures = []", encoding="utf-8")
    return raschdif.load_results(raschdif.run(folder / path.name).folder)["results"]


def assert_same_numbers(old, new, paths):
    for path in paths:
        expected = pytest.approx(pd.Series(old[path]).tolist(), abs=1e-3, nan_ok=True)
        assert pd.Series(new[path]).tolist() == expected, path


@pytest.mark.parametrize(
    "path",
    [STORED / "results.json", MANUAL / "protest-results.json", SECOND / "results.json"],
    ids=["small", "protest", "0.2.0"],
)
def test_stored_results_open_whole(path):
    assert_whole(json.loads(path.read_text(encoding="utf-8")), raschdif.load_results(path))


def test_stored_results_keep_their_values():
    assert_known_values(raschdif.load_results(STORED)["results"])


def test_the_stored_study_runs_over_its_old_results_and_keeps_their_keys(tmp_path):
    (tmp_path / "results.json").write_bytes((STORED / "results.json").read_bytes())
    fresh = raschdif.load_results(raschdif.run(STORED / "study.toml", out=tmp_path).folder)["results"]
    assert_known_values(fresh)
    assert dict(entries(raschdif.load_results(STORED)["results"])).keys() - dict(entries(fresh)).keys() == set()


def test_the_stored_protest_study_keeps_its_keys_and_its_estimates(tmp_path):
    old = dict(entries(raschdif.load_results(MANUAL / "protest-results.json")["results"]))
    new = dict(entries(run_stored(MANUAL / "protest.toml", "protest.csv", tmp_path)))
    assert old.keys() - new.keys() == set()
    compared = [path for path in old if path[-1] in ("estimate", "se", "deviance", "statistic")]
    assert len(compared) > 50
    assert_same_numbers(old, new, compared)


def test_the_first_references_study_runs(tmp_path):
    """The first guide's study, gss2018.toml, runs among the tests on real surveys."""
    results = run_stored(MANUAL / "exam.toml", "math_exam.csv", tmp_path)
    assert list(results["DIF models"]["Exam"]["models"]) == ["All items differ", "No DIF"]


def test_the_second_references_study_keeps_its_keys_and_its_fits(tmp_path):
    """The screen's gaps and the trait's coefficients have changed since, as the changelog says."""
    old = dict(entries(raschdif.load_results(SECOND)["results"]))
    new = dict(entries(run_stored(SECOND / "reference.toml", "math_exam.csv", tmp_path)))
    assert old.keys() - new.keys() == set()
    compared = [p for p in old if p[-1] == "deviance" or (p[0] == "Rasch fits" and p[-1] in ("estimate", "se", "r1c"))]
    assert len(compared) > 5
    assert_same_numbers(old, new, compared)


@pytest.mark.parametrize(
    ("name", "data", "n_persons"),
    [("exam", "math_exam.csv", 729), ("init", "verbal_aggression.csv", 316), ("gss2018", "gss2018.dta", 1563)],
)
def test_the_second_releases_studies_run(tmp_path, name, data, n_persons):
    (fits,) = run_stored(SECOND / f"{name}.toml", data, tmp_path)["Rasch fits"].values()
    assert fits["summary"].n_persons.sum() == n_persons


@pytest.mark.parametrize("path", sorted(SECOND.glob("calibration-*")), ids=lambda path: path.stem)
def test_the_second_releases_calibrations_give_the_scores_that_it_gave(path):
    calibration = raschdif.load_calibration(path)
    stored = pd.read_csv(SECOND / "scores.csv", index_col="calibration").loc[path.stem.removeprefix("calibration-")]
    for method, expected in stored.groupby("method"):
        if method == "table":
            found = calibration.score_table().pipe(lambda table: table.assign(score=table.index.get_level_values(-1)))
        else:
            found = calibration.score_file(SECOND / "to_score.csv", method)
        columns = expected.columns.drop("method")
        np.testing.assert_allclose(found[columns], expected[columns], atol=1e-4)  # they are stored to four decimals


def test_the_lowest_sum_is_exactly_0_so_that_no_table_prints_an_exponent():
    survey = pd.read_csv(survey_path("verbal_aggression.csv"))[:250]
    keys = {"model": "partial_credit", "trait": "gender + anger", "dif": {"S2WantCurse": "gender"}}
    assert dif.score_table(dif.fit(survey, survey.columns[2:10], **keys))["score_100"].min() == 0


@pytest.mark.parametrize("folder", [MANUAL, SECOND], ids=["0.1.0", "0.2.0"])
@pytest.mark.parametrize("method", ["endorsement", "heterogeneity"])
def test_the_stored_experiments_open_with_their_data(method, folder):
    """Their samplers are too slow to run here."""
    study = load(folder / f"{method}.toml")
    path = ROOT / "examples" / method / study.data.file
    assert list(study.analyses) == [method]
    assert len(prepare(study, path).data) == len(pd.read_csv(path))
