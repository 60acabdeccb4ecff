"""What users have saved opens in every later release. The stored files are never written again.

The values of the cases have their sources in tests/reference/README.md.
"""

import json
import math
import shutil

import pandas as pd
import pytest
from surveys import ROOT, survey_path

import raschdif
from raschdif.study.data.preparing import prepare
from raschdif.study.loading import load

STORED = ROOT / "tests" / "data" / "format1"
MANUAL = STORED / "manual"  # the study files of release 0.1.0 and its manual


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


def run_stored(name, data, folder, ending=""):
    shutil.copy(survey_path(data), folder)
    (folder / name).write_text((MANUAL / name).read_text(encoding="utf-8") + ending, encoding="utf-8")
    run = raschdif.run(folder / name, out=folder / "results")
    return raschdif.load_results(run.folder)["results"]


@pytest.mark.parametrize("path", [STORED / "results.json", MANUAL / "protest-results.json"], ids=["small", "protest"])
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
    new = dict(entries(run_stored("protest.toml", "protest.csv", tmp_path)))
    assert old.keys() - new.keys() == set()
    compared = [path for path in old if path[-1] in ("estimate", "se", "deviance", "statistic")]
    assert len(compared) > 50
    for path in compared:
        assert pd.Series(new[path]).tolist() == pytest.approx(pd.Series(old[path]).tolist(), abs=1e-3, nan_ok=True), (
            path
        )


def test_the_first_references_study_runs(tmp_path):
    """The first guide's study, gss2018.toml, runs among the tests on real surveys."""
    results = run_stored("exam.toml", "math_exam.csv", tmp_path, ending="[output]\nformats = []\nfigures = []")
    assert list(results["DIF models"]["Exam"]["models"]) == ["All items differ", "No DIF"]


@pytest.mark.parametrize("method", ["endorsement", "heterogeneity"])
def test_the_first_experiments_open_with_their_data(method):
    """Their samplers are too slow to run here."""
    study = load(MANUAL / f"{method}.toml")
    path = ROOT / "examples" / method / study.data.file
    assert list(study.analyses) == [method]
    assert len(prepare(study, path).data) == len(pd.read_csv(path))
