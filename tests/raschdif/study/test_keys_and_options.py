"""What a study with a key reports of its options, and what it does with a key that looks wrong."""

import numpy as np
import pandas as pd
import pytest
from exams import exam
from studies import files_in, results_of, write_study
from surveys import survey_path

import rasch
import raschdif
from rasch import DataError

RNG = np.random.default_rng(1)
GROUP = np.arange(1500) % 2
DATA, KEY = exam(RNG, RNG.normal(size=1500), 10, pull=2.0 * GROUP)
DATA["sex"] = np.where(GROUP, "girl", "boy")
WRONG = KEY | {"q6": "B" if KEY["q6"] == "A" else "A"}
SECTION = "Keys and options"


def scale(key, more=""):
    return f"[scales.S]\nitems = {list(key)}\nkey = {list(key.values())}\n{more}\n"


def test_a_wrong_key_leads_the_findings_and_no_result_rests_on_it(tmp_path):
    run = raschdif.run(write_study(tmp_path, DATA, scale(WRONG) + "[rasch]\ncalibration = true"))
    findings = " ".join(run.findings.split())
    assert f"The key looks wrong for q6 ({KEY['q6']} would fit)" in findings
    assert "All other results leave out q6" in findings
    assert "revers" not in run.ending
    scores = pd.DataFrame({item: DATA[item] == KEY[item] for item in KEY if item != "q6"}).astype(int)
    fit, found = rasch.fit(scores, list(scores)), raschdif.load_results(run.folder)["results"]
    np.testing.assert_allclose(found["Rasch fits"]["S"]["difficulties"]["estimate"], fit.difficulties["estimate"])
    calibration = raschdif.load_calibration(next((run.folder / "calibrations").iterdir()))
    np.testing.assert_allclose(calibration.score(DATA)["estimate"], fit.persons()["estimate"])


def test_a_confirmed_key_is_scored_and_never_to_be_reversed(tmp_path):
    data = DATA.assign(q6=np.where(DATA["q6"] == KEY["q6"], KEY["q6"], WRONG["q6"]))
    run = raschdif.run(write_study(tmp_path, data, scale(WRONG) + "[rasch]", data_keys='as_coded = "q6"'))
    assert "Check the key" in " ".join(run.findings.split())
    assert "revers" not in run.ending
    assert "leave out" not in run.findings


@pytest.mark.parametrize(
    "body",
    [
        scale(WRONG) + '[screen]\ngroup = "sex"\nanchors = ["q5", "q6"]',
        scale(WRONG, 'testlets = { pair = ["q5", "q6"] }') + "[rasch]",
        scale({item: "B" if right == "A" else "A" for item, right in KEY.items()}) + "[rasch]",
    ],
)
def test_the_run_stops_where_the_item_cannot_be_spared(tmp_path, body):
    with pytest.raises(DataError, match=f"The key that would fit is .*{KEY['q6']} for 'q6'") as error:
        raschdif.run(write_study(tmp_path, DATA, body))
    assert "revers" not in str(error.value)


def test_a_study_gives_what_python_gives_for_its_sample_groups_and_design(tmp_path):
    data = DATA.assign(w=1 + np.arange(1500) % 3, school=np.arange(1500) // 30, year=np.arange(1500) % 5)
    data["q2"] = data["q2"].mask(data.index % 11 == 0, "9")
    typed = data.assign(q3=data["q3"].where(data.index % 7 > 0, data["q3"].str.lower()))
    body = scale(KEY, "negative = 9") + '[design]\nweights = "w"\npsu = "school"\n[samples.Late]\ndrop = { year = 0 }\n'
    run = raschdif.run(write_study(tmp_path, typed, body + '[screen]\ngroup = "sex"\nreference = "girl"'))
    found = raschdif.load_results(run.folder)["results"][SECTION]["Late"]
    late = data[data["year"] > 0]
    expected = rasch.options(late, KEY, omitted=9, group="sex", reference="girl", weights="w", psu="school")
    np.testing.assert_allclose(found["table"]["correlation"], expected.table["correlation"])
    np.testing.assert_allclose(found["differences"]["sex"]["se"], expected.differences["se"])
    assert "the groups by sex choose differently in q1 " in " ".join(run.findings.split())
    assert "This was not examined" in " ".join(run.findings.split())  # whether the scale holds together


def test_nothing_is_shared_about_a_few_persons(tmp_path):
    data = DATA.assign(q1=DATA["q1"].mask(DATA.index < 2, "E"), q2=DATA["q2"].mask(DATA.index == 5, "ask Zebedee"))
    data["q10"] = data["q10"].where(data.index < 4)
    data["q9"] = data["q9"].mask((data["sex"] == "girl") & (data.index > 6))
    body = scale(KEY, 'codes = ["A", "B", "C", "D", "E"]\nnegative = ["ask Zebedee", 9]') + '[rasch]\nby = "sex"'
    run = raschdif.run(write_study(tmp_path, data, body))
    assert [name for name, content in files_in(run.folder).items() if b"Zebedee" in content] == []
    found = raschdif.load_results(run.folder)["results"][SECTION]["S"]
    table = found["table"].reset_index().query("item == 'q1'").sort_values("n_persons")
    assert table["correlation"].isna().tolist() == [True, True, False, False, False]
    assert set(found["curves"].query("item == 'q1'")["option"]) == set(table["option"][2:])
    assert "q10" not in {*found["items"].index, *found["curves"]["item"]}
    assert {"q9", "q10"}.isdisjoint(found["differences"]["sex"]["item"])


def test_answers_that_were_written_in_are_pooled(tmp_path):
    sums = np.where(DATA["q1"] == KEY["q1"], 42, 100 + np.arange(1500) % 300)
    body = scale(KEY | {"q1": 42}, "negative = { min = 100 }") + "[rasch]\nproperties = false"
    table = results_of(write_study(tmp_path, DATA.assign(q1=sums), body))[SECTION]["S"]["table"].reset_index()
    persons = table.query("item == 'q1'").set_index("option")["n_persons"]
    assert (persons.sum(), persons["42"]) == (1500, (sums == 42).sum())
    assert len(persons) < 15


@pytest.mark.parametrize("n_persons", [4, 12, 300])
def test_the_exhibits_of_a_result_at_any_size(n_persons):
    found = rasch.options(
        DATA.head(n_persons).replace("C", r"$\x$ at_some_length"), dict.fromkeys(KEY, "B"), group="sex"
    )
    assert raschdif.tables(found).names[-1] == "options"
    figures = raschdif.figures(found)
    assert bool(len(figures)) == (n_persons > 4)
    for figure in figures:
        figure.to_matplotlib().draw_without_rendering()


def test_timss_with_one_key_made_wrong(tmp_path):
    key = pd.read_csv(survey_path("timss_options_items.csv"), index_col="item")["key"].to_dict()
    body = scale(key | {"M022062": "C"}, "negative = 9\nmissing = 6") + '[design]\npsu = "school"\n'
    study = write_study(tmp_path, survey_path("timss_options.csv"), body + "[rasch]\nproperties = false")
    assert results_of(study)[SECTION]["S"]["doubtful"] == {"M022062": key["M022062"]}


def test_a_long_test_in_a_domain_sets_off_no_warning(tmp_path):
    """pandas warns when a column is added to over 100 that it holds apart, and any warning fails a test."""
    rng = np.random.default_rng(2)
    data, key = exam(rng, rng.normal(size=300), 110)
    data = data.assign(school=np.arange(300) // 10, part=np.arange(300) % 3)
    long, short = dict(list(key.items())[:105]), dict(list(key.items())[105:])
    body = scale(long) + scale(short).replace("scales.S", "scales.T") + '[design]\npsu = "school"\n[correlations]\n'
    body += '[samples.S]\nscale = "S"\n[samples.T]\nscale = "T"\nkeep = { part = [0, 1] }\n'
    assert "Correlations between scales" in results_of(write_study(tmp_path, data, body))
