import json

import numpy as np
import pandas as pd
import pytest

import dif
import rasch
import raschdif
from raschdif.cli import main
from tests.support.enumeration import draw
from tests.support.mixed import items_of, simulated
from tests.support.pages import footnotes
from tests.support.studies import results_of, write_study
from tests.support.surveys import ROOT

FORMAT_1 = ROOT / "tests" / "data" / "format1"
STUDY = """
[recode.party]
from = "vote"
levels = { left = 1, centre = 2, right = 3 }
reference = "centre"
missing = 8

[scales.Mood]
items = ["q1", "q2", "q3", "q4"]
codes = [1, 2, 3]
missing = 9
reverse = "q3"

[rasch]
persons = "warm"
calibration = true
score_table = true

[dif]
dif = { q2 = "party" }
persons = true
calibration = true
score_table = true
plausible_values = 3
"""


@pytest.fixture(scope="module")
def survey():
    return simulated(400, (2, 2, 2, 2), missing=0.1)


@pytest.fixture(scope="module")
def raw(survey):
    data = (survey[items_of(survey)] + 1).assign(q3=3 - survey["q3"]).fillna(9).astype(int)
    data["vote"] = survey["group"].map({"a": 1, "b": 2, "c": 3}).mask(survey.index == 5, 8)
    data.loc[7, "q1"] = -99
    return data.assign(key=[f"{row:04d}" for row in data.index])


@pytest.fixture(scope="module")
def run(raw, tmp_path_factory):
    data_keys = 'id = "key"\nmissing_codes = -99'
    return raschdif.run(write_study(tmp_path_factory.mktemp("study"), raw, STUDY, data_keys=data_keys))


def reopened(fit, folder, **options):
    raschdif.save_calibration(fit, folder / "scale.json", **options)
    return raschdif.load_calibration(folder / "scale.json")


def test_a_loaded_rasch_calibration_scores_as_its_fit(survey, tmp_path):
    data = survey[items_of(survey)].assign(q1=survey["q1"].replace(1, 2), q5=0, q6=np.nan)
    fit = rasch.fit(data, data.columns, model="partial_credit")
    calibration = reopened(fit, tmp_path)
    for method in ("warm", "ml"):
        pd.testing.assert_frame_equal(calibration.score(data, method), fit.score(data, method), atol=1e-10)
    np.testing.assert_allclose(calibration.score(data.loc[[4]])["estimate"], fit.persons().loc[4, "estimate"])
    pd.testing.assert_frame_equal(calibration.score_table(), fit.score_table().drop(columns="n_persons"), atol=1e-10)
    assert list(calibration.thresholds) == ["q2", "q3", "q4"]
    assert "q5, q6" in calibration.notes[0] and "1 of q1" in calibration.notes[1]
    assert "Add up all the items but q6" in footnotes(raschdif.tables(calibration)["conversion"])


def test_a_loaded_dif_calibration_scores_as_its_fit(survey, tmp_path):
    data = survey.assign(constant=survey.index % 2)
    options = {"trait": "group * constant + x", "dif": {"q2": "group"}, "model": "partial_credit", "cluster": "school"}
    fit = dif.fit(data, items_of(data), slopes="equal", shape="normal", **options)
    calibration = reopened(fit, tmp_path)
    assert calibration.columns == ("group", "constant", "x") and "school" not in (tmp_path / "scale.json").read_text()
    for method, rows in (("posterior", data), ("common", data), ("posterior", data[data["group"] == "c"][:1])):
        pd.testing.assert_frame_equal(calibration.score(rows, method), dif.score(fit, rows, method), atol=1e-10)
    pd.testing.assert_frame_equal(calibration.score_table(), dif.score_table(fit), atol=1e-10)


@pytest.mark.parametrize("family", [{"model": "graded"}, {"guessing": "auto"}, {"guessing": {"q2": 0.25}}])
def test_a_calibration_keeps_the_kind_of_item(survey, tmp_path, family):
    items = items_of(survey)
    data = survey if "model" in family else survey.assign(**survey[items].clip(upper=1))
    fit = dif.fit(data, items, trait="group", dif={"q2": "group"}, **family)
    calibration = reopened(fit, tmp_path)
    np.testing.assert_allclose(calibration.score(data)["estimate"], dif.posterior_means(fit)["estimate"], atol=2e-4)
    pd.testing.assert_frame_equal(calibration.score_table(), dif.score_table(fit), atol=1e-10)


@pytest.mark.parametrize("package", [rasch, dif])
def test_items_in_words_are_scored_in_words_or_labelled_codes(survey, tmp_path, package):
    words, items = ["Never", "Sometimes", "Often"], items_of(survey)
    worded = survey[items].apply(lambda column: column.map(dict(enumerate(words))))
    options = {"slopes": "equal", "shape": "normal"} if package is dif else {}
    fit = package.fit(worded, items, model="partial_credit", scale=words, **options)
    calibration, expected = reopened(fit, tmp_path), dif.posterior_means(fit) if package is dif else fit.persons()
    backwards = 3 - survey[items]
    with pytest.raises(raschdif.DataError, match="'q1' holds numbers, but the fit had words"):
        calibration.score(backwards)
    backwards.attrs["value_labels"] = {item: {3 - score: word for score, word in enumerate(words)} for item in items}
    one = pd.DataFrame(worded[worded["q2"].isna()][:1].to_dict())
    for rows in (worded, backwards, one):
        np.testing.assert_allclose(calibration.score(rows)["estimate"], expected["estimate"][rows.index], atol=1e-5)


@pytest.mark.parametrize("small", ["Andorra", "zulu"], ids=["the reference", "another"])
def test_a_very_small_group_is_named_only_on_request(survey, tmp_path, small):
    data = survey.assign(group=survey["group"].mask(survey.index < 4, small))
    fit = dif.fit(data, items_of(data), trait="group", model="partial_credit")
    calibration = reopened(fit, tmp_path)
    assert small not in (tmp_path / "scale.json").read_text() and "4 persons in all" in calibration.notes[0]
    np.testing.assert_allclose(
        calibration.score(data[4:])["estimate"], dif.posterior_means(fit)["estimate"][4:], atol=2e-4
    )
    with pytest.raises(raschdif.DataError, match=f"does not know: '{small}'"):
        calibration.score(data)
    assert reopened(fit, tmp_path, keep_small_groups=True).score(data)["estimate"].notna().all()


@pytest.mark.parametrize("name", ["rasch-mood", "dif-models-mood"])
def test_the_command_scores_a_raw_file_as_the_study_did(run, raw, tmp_path, name, capsys):
    later = raw[raw["vote"] != 2].iloc[::-1, ::-1]
    later.to_csv(tmp_path / "later.csv", index=False, sep=";")
    calibration, out = run.folder / "calibrations" / f"{name}.json", tmp_path / "scores.csv"
    assert main(["score", str(calibration), str(tmp_path / "later.csv"), "--out", str(out)]) == 0
    scores, persons = (pd.read_csv(path, dtype={"key": str}) for path in (out, run.folder / "persons" / f"{name}.csv"))
    assert scores["key"].tolist() == later["key"].tolist()
    expected = persons.set_index("key")["estimate"].reindex(scores["key"])
    np.testing.assert_allclose(scores["estimate"], expected, atol=2e-4)
    assert ("No estimate for 1 row without a value" in capsys.readouterr().out) == name.startswith("dif")
    in_python = raschdif.load_calibration(calibration).score(later)
    assert in_python.index.equals(later.index)
    np.testing.assert_allclose(in_python["estimate"], expected, atol=2e-4)


def test_the_command_refuses_unknown_codes_and_spares_other_files(run, raw, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    raw[:1].drop(columns="key").assign(q2=7).to_csv("one.csv", index=False)
    command = ["score", str(run.folder / "calibrations" / "rasch-mood.json"), "one.csv"]
    assert main(command) == 1 and "'q2' has codes that the calibration does not know: 7" in capsys.readouterr().err
    for _ in range(2):
        assert main([*command, "--missing-codes", "7"]) == 0
    assert pd.read_csv("one-scores.csv")["n_answers"].tolist() == [(raw.loc[0, ["q1", "q3", "q4"]] != 9).sum()]
    assert main([*command, "--missing-codes", "7", "--out", "one.csv"]) == 1
    assert "q2" in pd.read_csv("one.csv")


def test_a_study_gives_conversion_tables_and_plausible_values(run):
    results = raschdif.load_results(run.folder)["results"]
    assert results["Rasch scores"]["Mood"]["conversion"].index.tolist() == list(range(4, 13))
    assert results["DIF models: scores"]["Mood"]["conversion"].index.unique(0).tolist() == ["left", "centre", "right"]
    table = next(table for table in run.appendix.tables if table.name.startswith("conversion"))
    assert "counting from 1 for the lowest answer to 3 for the highest" in footnotes(table)
    values = pd.read_csv(run.folder / "persons" / "dif-models-mood-plausible-values.csv")
    assert list(values) == ["row", "key", "pv1", "pv2", "pv3"] and values.notna().all(axis=None)


def test_a_study_links_a_new_form_to_a_calibration(tmp_path):
    rng = np.random.default_rng(0)
    difficulties = np.linspace(-1.5, 1.5, 8)[:, None]
    old = draw(rng, rng.normal(0, 1.2, 4000), difficulties).iloc[:, :6]
    new = draw(rng, rng.normal(1.2, 1.2, 4000), difficulties + np.eye(8, 1, -3)).iloc[:, 1:]
    bank = raschdif.save_calibration(rasch.fit(old, old.columns), tmp_path / "old.json")
    body = f'[scales.New]\nitems = {list(new)}\n[rasch]\nfixed = "old.json"\ncalibration = true\n'
    drift = results_of(write_study(tmp_path, new, body))["Rasch scores"]["New"]["drift"]
    assert drift["drifted"].to_dict() == {"i2": False, "i3": False, "i4": True, "i5": False, "i6": False}
    fit = rasch.fit(new, new.columns, fixed={item: bank.thresholds[item] for item in drift.index})
    assert [row[3] for row in raschdif.tables(fit)["drift"].body] == pytest.approx(drift["drift"].tolist())
    folder = raschdif.run(write_study(tmp_path, new, body + 'free = "i4"\n')).folder
    linked = raschdif.load_calibration(folder / "calibrations" / "rasch-new.json")
    assert linked.norm == bank.norm and linked.score(new)["t_score"].mean() == pytest.approx(60, abs=1)
    with pytest.raises(raschdif.DataError, match=r"rasch\.fixed: fixed gives 'i2' 2 thresholds"):
        raschdif.run(write_study(tmp_path, new, body.replace('"old.json"', "{ i2 = [0, 1] }")))


@pytest.mark.parametrize("model", ["rasch", "dif", "shaped"])
def test_calibrations_in_format_1_open_and_give_the_same_scores(model):
    """The last has slopes that differ by group, long tails and a floor, so it holds the family of shapes still."""
    calibration = raschdif.load_calibration(FORMAT_1 / f"calibration-{model}.json")
    scores = calibration.score_file(FORMAT_1 / "to_score.csv")
    np.testing.assert_allclose(scores["estimate"], pd.read_csv(FORMAT_1 / "to_score.csv")[model], atol=2e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda keys: keys.update(calibration_format=3), "in format 3, and this raschdif reads formats up to 2"),
        (lambda keys: keys.pop("calibration_format"), "is not a calibration"),
        (lambda keys: keys["items"]["q1"]["codes"].pop(), "damaged at items.q1: Each easiness must have one value"),
        (lambda keys: keys["trait"]["mean"].update(height=1), "The term 'height' is used, but not defined"),
        (lambda keys: keys["columns"]["party"]["levels"].pop(), "the level 'right', which it does not have"),
        (lambda keys: keys["norm"].update(sd=float("nan")), "damaged at norm.sd"),
        (lambda keys: keys["study"].update(filter=1), "There is no key 'filter'"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    keys = json.loads((FORMAT_1 / "calibration-dif.json").read_text())
    change(keys)
    (tmp_path / "scale.json").write_text(json.dumps(keys))
    with pytest.raises(raschdif.DataError, match=message):
        raschdif.load_calibration(tmp_path / "scale.json")


def test_saving_replaces_no_other_kind_of_file(survey, tmp_path):
    survey.to_csv(tmp_path / "survey.csv")
    with pytest.raises(raschdif.DataError, match="exists, and is not a calibration"):
        raschdif.save_calibration(rasch.fit(survey, items_of(survey), model="partial_credit"), tmp_path / "survey.csv")
