"""A study scores answers as they were meant: under a key, with joined categories, and in a panel.

The values of the cases have their sources in tests/reference/README.md.
"""

import numpy as np
import pandas as pd
import pytest
from studies import write_study
from surveys import CASES

import dif
import rasch
from rasch import DataError
from raschdif.study.data.preparing import prepare
from raschdif.study.data.selecting import selections
from raschdif.study.loading import load

ANSWERS = CASES / "answers"
KEY = "DDDBDCEBCEDCDEBDAEAB"
OPTIONS = pd.read_csv(ANSWERS / "blank_options.csv")
EXAM = f"[scales.S]\nitems = {list(OPTIONS)[1:]}\n"
BY_GROUP = '\n[screen]\ngroup = "grp"'
PANEL = pd.read_csv(ANSWERS / "baseline_only.csv")
ANXIETY = f'[scales.S]\nitems = {list(PANEL)[3:10]}\ncodes = [0, 1, 2, 3]\n[screen]\ngroup = "sex"'


@pytest.fixture
def selected(tmp_path):
    def selected(data, body, data_keys=""):
        study = load(write_study(tmp_path, data, body, data_keys=data_keys))
        return selections(prepare(study, tmp_path / study.data.file), next(iter(study.analyses)))["S"][0]

    return selected


def gap(sample, group):
    """In the model that TAM fitted."""
    plain = {"variance_by": None, "slopes": "equal", "shape": "normal"}
    fit = dif.fit(sample.data, sample.items, trait=group, **plain, **sample.options)
    return fit.coefficients["estimate"].filter(like="trait:").item() / np.sqrt(fit.variances["person"])


def test_marks_for_no_answer_do_not_score_as_wrong(selected):
    with pytest.raises(DataError, match=r"does not account for .*'\.' \(8,140 times\)"):
        selected(OPTIONS, f"{EXAM}key = {list(KEY)}{BY_GROUP}")
    sample = selected(OPTIONS, f'{EXAM}key = {list(KEY)}\nmissing = [".", "*"]{BY_GROUP}')
    assert rasch.fit(sample.data, sample.items).scale_summary()["alpha"] == pytest.approx(0.74, abs=0.005)
    assert gap(sample, "grp") == pytest.approx(0.02, abs=0.005)
    wrong = selected(OPTIONS, f'{EXAM}key = {list(KEY)}\nnegative = [".", "*"]{BY_GROUP}')
    np.testing.assert_array_equal(wrong.data[wrong.items], OPTIONS.iloc[:, 1:] == list(KEY))


@pytest.mark.parametrize(
    ("options", "blank"),
    [
        *(("ABCDE", blank) for blank in ("-", "9", "Omitted", "X", "AB", "F")),
        *(("12345", blank) for blank in ("0", "6", "7", "-")),
        (["red", "green", "blue", "black", "white"], "ausgelassen"),
    ],
)
def test_whatever_is_no_option_stops_the_run(selected, options, blank):
    spelled = dict(zip("ABCDE", options, strict=True))
    data = OPTIONS.replace(spelled | {".": blank, "*": None})
    body = f"{EXAM}key = {[spelled[letter] for letter in KEY]}\n"
    with pytest.raises(DataError, match=rf": '?{blank}'? \(8,140 times\)\. Add"):
        selected(data, f"{body}[rasch]")
    assert len(selected(data, f'{body}missing = "{blank}"\n[rasch]').items) == 20


def test_a_six_beside_four_options_stops_a_short_test(selected):
    data = pd.DataFrame({"a": [1, 2, 3, 4, 6, 9], "b": [4, 3, 2, 1, 1, 1]})
    with pytest.raises(DataError, match=r"codes of a: 6 \(1 time\), 9 \(1 time\)\."):
        selected(data, '[scales.S]\nitems = ["a", "b"]\nkey = [2, 3]\n[rasch]')


def test_an_item_with_a_wrong_key_is_not_scored(selected):
    sample = selected(OPTIONS, f'{EXAM}key = {[*KEY[:5], "A", *KEY[6:]]}\nmissing = [".", "*"]\n[rasch]')
    assert sample.items == [item for item in list(OPTIONS)[1:] if item != "q6"]


@pytest.mark.parametrize(
    ("keys", "scores"),
    [
        ("codes = [0, [1, 2], 3]", [0, 1, 1, 2]),
        ("codes = [{ max = 1 }, 2, 3]", [0, 0, 1, 2]),
        ("codes = [3, 2, 1, 0]", [3, 2, 1, 0]),
        ("codes = [0, [1, 2], 3]\nreverse = 'a'", [2, 1, 1, 0]),
        ("codes = [0, [1, 2], 3]\nscores = [1, 2, 3]", [1, 2, 2, 3]),
        ("codes = [0, 1, 2, 3]\nscores = [0, 0, 1, 2]\nreverse = 'a'", [2, 2, 1, 0]),
        ("codes = [0, 1, 2, 3]\nscores = [1, 1, 2, 2]", [1, 1, 2, 2]),
    ],
)
def test_the_scores_of_joined_answers(selected, keys, scores):
    sample = selected(pd.DataFrame({"a": [0, 1, 2, 3] * 2, "b": 1}), f'[scales.S]\nitems = ["a", "b"]\n{keys}\n[rasch]')
    assert sample.data["a"].tolist() == scores * 2
    assert sample.options["scale"]["a"] == tuple(sorted(set(scores)))


@pytest.mark.parametrize(("scores", "message"), [([0, 1], "one number for each"), ([0, 2, 4], "without a gap")])
def test_unfit_scores_are_refused(selected, scores, message):
    with pytest.raises(DataError, match=message):
        selected(OPTIONS, f"{EXAM}codes = [0, 1, 2]\nscores = {scores}\n[rasch]")


def test_a_covariate_is_carried_to_a_persons_other_rows(selected):
    sample = selected(PANEL, ANXIETY, 'id = "record_id"')
    assert (len(sample.data), gap(sample, "sex")) == (len(PANEL), pytest.approx(0.10, abs=0.005))
    later = selected(PANEL, ANXIETY, 'id = "record_id"\nkeep = { redcap_event_name = "month_6_arm_1" }')
    assert later.data["sex"].tolist() == PANEL["sex"].dropna().tolist()
    coded = selected(PANEL.fillna(-99), ANXIETY + "\n[recode.sex]\nmissing = -99", 'id = "record_id"')
    assert len(coded.data) == len(PANEL)


def test_without_the_id_the_study_stops(selected):
    with pytest.raises(DataError, match='set id = "record_id"'):
        selected(PANEL, ANXIETY)
    assert len(selected(PANEL, ANXIETY, 'as_coded = "sex"').data) == len(PANEL) / 2


def test_a_covariate_that_changes_is_not_filled_in(selected):
    data = PANEL.assign(sex=np.where(PANEL.index % 10 == 0, np.nan, PANEL.index % 3 // 2))
    assert len(selected(data, ANXIETY, 'id = "record_id"').data) == data["sex"].count()


def test_a_reason_to_drop_one_row_does_not_drop_the_person(selected):
    data = PANEL.ffill().assign(flag=["rushed", None, None, "blank page", *[None] * (len(PANEL) - 4)])
    keys = 'id = "record_id"\ndrop = { flag = ["rushed", "blank page"] }'
    assert len(selected(data, ANXIETY, keys).data) == len(PANEL) - 2
