"""Recodes, filters and the account of both."""

import numpy as np
import pandas as pd
import pytest
from studies import ITEMS, write_study
from surveys import CASES

from rasch import DataError
from raschdif.study.accounts import data_section
from raschdif.study.loading import load
from raschdif.study.preparing import prepare
from raschdif.study.selecting import selections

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
    def prepared(body, data=SURVEY, **keys):
        study = load(write_study(tmp_path, data, body, **keys))
        return prepare(study, tmp_path / study.data.file)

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
    options = selections(done, "rasch")["S"].options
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
    data = selections(prepared(body, CASES / "user_missing.sav"), "rasch")["S"].data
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
    recodes, flow = data_section(done, {("Rasch fits", "S"): selections(done, "rasch")["S"].flow}).tables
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
        ("Left out: age is 25", 1),
        ("Left out: no item answered", 2),
        ("Left out: view is missing", 1),
        ("Analysed", 2),
    ]


def test_only_the_columns_in_use_are_read(prepared):
    data = SURVEY.assign(**{"odd": ["1,234", "2,500", *"1234"], "Size in m.2": [1, 2, 3, 4, 5, 6]})
    assert list(prepared(SCALE + '[dif]\ntrait = "size in m.2 * wave"', data).data) == ["size in m.2", "wave"]


def test_an_item_that_runs_the_other_way_is_noted(prepared):
    data = CASES / "large_variance.csv"
    scale = '[scales.S]\nitems = ["i1", "i2", "i3"]\n'
    assert prepared(scale + "[rasch]", data).notes == ()
    assert "i2 (r = -0." in prepared(scale + 'reverse = "i2"\n[rasch]', data).notes[0]
