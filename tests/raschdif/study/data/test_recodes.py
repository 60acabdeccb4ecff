"""Recodes, filters and the account of both."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from studies import ITEMS, write_study
from surveys import CASES

from rasch import DataError
from raschdif.study.data.accounts import data_section
from raschdif.study.data.preparing import prepare
from raschdif.study.data.selecting import selections, study_rows
from raschdif.study.data.shareable import Words
from raschdif.study.loading import load

SURVEY = pd.DataFrame(
    {
        "a": [1, 2, 3, 4, 9, 1],
        "b": ["Never", "often", "Always", "Rarely", "Refused", None],
        "view": [1, 2, 3, 3, 8, 1],
        "age": ["18", "40", "refused", "70", "99", "25"],
        "wave": [1, 1, 2, 2, 2, 2],
    }
)
SCALE = '[scales.S]\nitems = ["a"]\ncodes = [1, 2, 3, 4]\nmissing = 9\n'


@pytest.fixture
def prepared(tmp_path):
    def prepared(body, data=SURVEY, data_keys="", **keys):
        study = load(write_study(tmp_path, data, body, data_keys=f"smallest_group = 1\n{data_keys}", **keys))
        done = prepare(study, tmp_path / study.data.file)
        if study.dif:
            selections(done, "dif")
        return done

    return prepared


def scores(prepared, item):
    return prepared.items["S"][item].values.fillna(-1).tolist()


def test_reversal_uses_the_declared_scale_not_the_observed_one(prepared):
    done = prepared('[scales.S]\nitems = "a"\ncodes = [1, 2, 3, 4, 5]\nmissing = 9\nreverse = "a"\n[rasch]')
    assert scores(done, "a") == [5, 4, 3, 2, -1, 5]
    assert done.items["S"]["a"].scores == (1, 2, 3, 4, 5)


def test_text_answers_take_the_declared_order_and_can_be_joined(prepared):
    body = '[scales.S]\nitems = "b"\ncodes = [["never", "rarely"], "Often", "Always"]\nmissing = "refused"\n[rasch]'
    assert scores(prepared(body), "b") == [1, 2, 3, 1, -1, -1]


def test_an_item_can_have_its_own_coding(prepared):
    body = """
        [scales.S]
        items = ["a", "b"]
        codes = [1, 2, 3, 4]
        missing = [9, "Refused"]
        reverse = "b"
        [recode.b]
        positive = ["Often", "Always"]
        negative = ["Never", "Rarely"]
        [rasch]
    """
    done = prepared(body)
    assert scores(done, "b") == [1, 0, 0, 1, -1, -1]
    options = selections(done, "rasch")["S"][0].options
    assert (options["model"], options["scale"]) == ("partial_credit", {"a": (1, 2, 3, 4), "b": (0, 1)})


def test_levels_keep_the_order_of_the_study_file(prepared):
    recode = '[recode.side]\nfrom = "view"\nlevels = { right = 3, left = [1, 2] }\nmissing = 8\nreference = "left"\n'
    done = prepared(SCALE + recode + '[rasch]\nby = "side"')
    assert list(done.data["side"].cat.categories) == ["right", "left"]
    assert done.data["side"].cat.codes.tolist() == [1, 1, 0, 0, -1, 1]
    assert done.references == {"side": "left"}


def test_a_range_gives_way_to_a_missing_code(prepared):
    recode = '[recode.age]\nlevels = { young = { max = 29 }, older = { min = 30 } }\nmissing = [99, "refused"]\n'
    assert prepared(SCALE + recode + '[rasch]\nby = "age"').data["age"].cat.codes.tolist() == [0, 1, -1, 1, -1, 0]


def test_a_stray_word_does_not_turn_a_number_into_groups(prepared):
    with pytest.raises(DataError, match=r"'age' holds numbers, and also 'refused' \(1 row\)"):
        prepared(SCALE + '[dif]\ntrait = "age"')
    done = prepared(SCALE + '[recode.age]\nmissing = ["refused", 99]\n[dif]\ntrait = "age"')
    np.testing.assert_array_equal(done.data["age"], [18, 40, np.nan, 70, np.nan, 25])


def test_recoded_columns_lose_their_old_labels(prepared):
    body = f"""
        [scales.S]
        {ITEMS}
        positive = "No"
        negative = "Yes"
        [recode.group]
        positive = "A"
        negative = "B"
        [recode.same]
        from = "group"
        [rasch]
        by = ["group", "same"]
    """
    data = selections(prepared(body, CASES / "user_missing.sav"), "rasch")["S"][0].data
    assert data.attrs["value_labels"] == {"same": {1: "A", 2: "B"}}
    assert data["group"].tolist() == (2 - data["same"]).tolist()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            '[scales.S]\nitems = "a"\ncodes = [1, 2, 3, 4]',
            r"scales.S does not account for these codes of a: 9 \(1 time",
        ),
        ('[scales.S]\nitems = "a"', "Answers are taken to be 0 and 1"),
        ('[scales.S]\nitems = "a"\npositive = [1, 2]\nnegative = [2, 3, 4, 9]', r"two meanings to 2 \(1 row\)"),
        (SCALE + "[recode.view]\nlevels = { left = [1, 2], right = 3 }", r"recode.view does not account for: 8 \(1"),
        (SCALE + "[recode.view]\nreverse = true", "to reverse 'view', list its codes"),
        (SCALE + '[recode.b]\nmissing = "Refsued"', "has no 'Refsued'. Did you mean 'Refused'"),
        (SCALE + '[recode.b]\nreference = "Allways"', "recode.b.reference: .* Did you mean 'Always'"),
        (SCALE + '[recode.x]\nfrom = "veiw"', r"recode.x.from: data.csv has no column 'veiw'. Did you mean 'view'"),
        (SCALE + "[recode.VIEW]\nmissing = 8\n[screen]\ngroup = 'view'", r"both 'view' and \[recode.VIEW\]"),
        (SCALE + "[labels]\naa = 'A'", "labels: the study uses no column 'aa'"),
    ],
)
def test_what_the_study_does_not_account_for_stops_the_run(prepared, body, message):
    with pytest.raises(DataError, match=message):
        prepared(body + "\n[rasch]")


def test_undeclared_missing_codes_are_counted_over_the_scale(prepared):
    with pytest.raises(DataError, match=r"-99 \(24 times\), 8 \(16 times\), 9 \(14 times\)"):
        prepared(f"[scales.S]\n{ITEMS}\n[rasch]", CASES / "missing_codes.csv")


def test_codes_in_rows_that_are_filtered_out_need_no_account(prepared):
    done = prepared('[scales.S]\nitems = "a"\ncodes = [1, 2]\n[rasch]', data_keys="keep = { wave = 1 }")
    assert scores(done, "a") == [0, 1, -1, -1, -1, -1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("keep = { wave = [2, 3] }", "data.keep: column 'wave' is never 3"),
        ('drop = { b = "Nevr" }', "Did you mean 'Never'"),
        ("drop = { b = 1 }", "column 'b' is never 1"),
        ("drop = { wave = [1, 2] }", r"No rows are left to analyse: wave is 1 or 2 \(6 rows\)"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(prepared, keys, message):
    with pytest.raises(DataError, match=message):
        prepared(SCALE + "[rasch]", data_keys=keys)


def test_the_tables_account_for_every_code_and_row(prepared):
    recode = "[recode.view]\nlevels = { left = [1, 2], right = 3 }\nmissing = [8]\n"
    body = SCALE.replace("9", "[9, 4]").replace("3, 4]", "3]") + recode + '[rasch]\nby = "view"'
    done = prepared(body, SURVEY.assign(view=[1, 8, 3, 3, 8, 1]), data_keys="drop = { age = 25 }")
    shared = study_rows(done)
    recodes, flow = data_section(done, shared.flows, shared, Words(done)).tables
    assert recodes.body == [
        ("1", "1", 1),
        ("2", "2", 1),
        ("3", "3", 1),
        ("4; 9", "missing", 2),
        ("1", "left", 1),
        ("3", "right", 2),
        ("8", "missing", 2),
    ]
    assert flow.body == [
        ("Read from the file", 6),
        ("Left out: age is one listed value", 1),
        ("Left out: no item answered", 2),
        ("Left out: view is missing", 1),
        ("Analysed", 2),
    ]


def test_only_the_columns_in_use_are_read(prepared):
    data = SURVEY.assign(**{"odd": ["1,234", "2,500", *"1234"], "Size in m.2": [1, 2, 3, 4, 5, 6]})
    assert list(prepared(SCALE + '[dif]\ntrait = "size in m.2 * wave"', data).data) == ["size in m.2", "wave"]


def test_an_item_that_runs_the_other_way_stops_the_run_and_is_noted_if_meant(prepared):
    data = CASES / "large_variance.csv"
    scale = '[scales.S]\nitems = ["i1", "i2", "i3"]\n'
    assert prepared(scale + "[rasch]", data).notes == ()
    with pytest.raises(DataError, match=r"'i2' \(r = -0\.\d+\) runs against the other items"):
        prepared(scale + 'reverse = "i2"\n[rasch]', data)
    done = prepared(scale + 'reverse = "i2"\n[rasch]', data, top='labels.i2 = "Second"', data_keys='as_coded = "i2"')
    assert "Second (r = −0." in done.notes[0]
    assert "reverse" in done.advice[0]


def test_a_new_column_keeps_the_missing_codes_of_its_source(prepared):
    recodes = """
        [recode]
        age.missing = [99, "refused"]
        cohort = { from = "age", levels = { young = { max = 29 }, older = { min = 30 } } }
        told = { from = "age", levels = { yes = { max = 98 }, no = [99, "refused"] } }
        high = { from = "a", positive = { min = 3 }, negative = [1, 2] }
        [rasch]
    """
    data = prepared(SCALE + recodes).data
    assert data["cohort"].cat.codes.tolist() == [0, 1, -1, 1, -1, 0]
    assert data["told"].cat.codes.tolist() == [0, 0, 1, 0, 1, 0]
    np.testing.assert_array_equal(data["high"], [0, 0, 1, 1, np.nan, 0])


def test_missing_codes_for_the_answers_do_not_take_a_country(prepared):
    data, body = SURVEY.assign(country=[7, 8, 9, 10, 11, 99]), SCALE + '[rasch]\nby = "country"\n'
    with pytest.raises(DataError, match="9 lies among the values of 'country', which run from 7 to 11"):
        prepared(body, data, data_keys="missing_codes = [9, 99]")
    assert prepared(body, data, data_keys="missing_codes = 99").data["country"].count() == 5
    assert prepared(body + "[recode.country]\nmissing = 9", data, data_keys="missing_codes = 9").flow.rows.all()


def test_groups_do_not_become_a_slope_unasked(prepared):
    body = SCALE + '[rasch]\nby = "view"\n[dif]\ntrait = "view"\n'
    with pytest.raises(DataError, match=r"'view' makes 4 groups in one analysis, but its codes would be a slope"):
        prepared(body)
    assert prepared(body + "[recode.view]\ncategorical = false").data["view"].tolist() == SURVEY["view"].tolist()
    assert prepared(body.replace("view", "wave")).notes == ()


@pytest.mark.parametrize(
    ("labels", "message"),
    [({1: "Left", 2: "Centre", 3: "Right"}, r"its 8 \(1 row\)"), ({8: "Don't know"}, r"its 8 = Don't know \(1 row\)")],
)
def test_a_code_for_no_answer_does_not_count_as_a_number(prepared, tmp_path, labels, message):
    path, body = tmp_path / "s.sav", SCALE + '[dif]\ntrait = "view"\n'
    pyreadstat.write_sav(SURVEY[["a", "view"]].replace({"a": {9: 1}}), path, variable_value_labels={"view": labels})
    with pytest.raises(DataError, match=message):
        prepared(body, path)
    assert prepared(body + "[recode.view]\nmissing = 8", path).data["view"].max() == 3


def test_a_top_coded_number_is_only_noted(prepared, tmp_path):
    pyreadstat.write_sav(SURVEY[["a", "view"]], tmp_path / "s.sav", variable_value_labels={"view": {8: "8 or more"}})
    assert "8 = 8 or more" in prepared(SCALE + '[dif]\ntrait = "view"', tmp_path / "s.sav").notes[0]


def test_classes_1_1_and_1_10_are_two_clusters(prepared):
    data, body = SURVEY.assign(room=["1.1", "1.10", "1.2"] * 2), SCALE + '[dif]\ncluster = "room"'
    for use in (body, SCALE + '[rasch]\nby = "room"\n[dif]', SCALE + "[recode.room]\ncategorical = true\n[rasch]"):
        with pytest.raises(DataError, match=r'both 1\.1 and 1\.10.*as_text = "room"'):
            selections(prepared(use, data), "rasch")
    assert prepared(body, data, data_keys='as_text = "room"').data["room"].nunique() == 3


def test_an_id_keeps_its_leading_zeros(prepared):
    ids = ["007", "008", "009", "010", "011", "012"]
    done = prepared(SCALE + "[rasch]", SURVEY.assign(id=ids), data_keys='id = "id"\nmissing_codes = 9')
    assert done.data["id"].tolist() == ids


def test_a_filter_on_part_of_a_value_is_refused(prepared):
    data = SURVEY.assign(status=["Survey Preview", "IP Address"] * 3)
    with pytest.raises(DataError, match="Did you mean 'Survey Preview'"):
        prepared(SCALE + "[rasch]", data, data_keys='drop = { status = "Preview" }')
