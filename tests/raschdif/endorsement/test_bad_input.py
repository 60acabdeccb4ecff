"""Bad input is refused by name, before any sampling."""

import re
import subprocess
import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from endorsement_cases import PLACES, SHORT, columns, example
from hypothesis import given, settings
from hypothesis import strategies as st

from rasch.common.columns import VALUE_LABELS
from rasch.common.errors import DataError
from raschdif import endorsement
from raschdif.endorsement.data.survey import read_survey
from raschdif.endorsement.sampler.sampling import sample

ENDORSERS = list(columns()["endorsers"].values())


@pytest.fixture(autouse=True)
def no_sampling(monkeypatch):
    monkeypatch.setattr("raschdif.endorsement.sampler.sampling.sample", lambda *_, **__: pytest.fail("sampling began"))


def changed(column, rows, value):
    data = example()
    data.loc[rows(data) if callable(rows) else rows, column] = value
    return data


def census(**first_row):
    table = example("census")
    for column, value in first_row.items():
        table.loc[0, column] = value
    return {"census": table, "covariates": ["female", "rural"]}


def labelled(*labels):
    data = example()
    data.attrs[VALUE_LABELS] = {"roads_answer": dict(enumerate(labels, start=1))}
    return data


AGREEMENT = ("Strongly agree", "Agree", "Neither", "Disagree", "Strongly disagree")


def first_rebel(data):
    return data.index[data["roads_endorser"] == "rebels"][:1]


CASES = {
    "control not found": (
        example(),
        {"control": "Controls"},
        "No answer has the control endorser 'Controls'. Did you mean 'control'",
    ),
    "policy without controls": (
        example().replace({"roads_endorser": {"control": "army"}}),
        {},
        "no control answers .* policy 'roads'",
    ),
    "region without controls": (changed(ENDORSERS, lambda d: d["province"] == "South", "army"), {}, "region 'South'"),
    "only controls": (changed(ENDORSERS, slice(None), "control"), {}, "Every answer .* is a control"),
    "case in a column": (changed("roads_endorser", first_rebel, "Rebels "), {}, "two ways: 'Rebels '"),
    "case across columns": (example().replace({"roads_endorser": {"army": "ARMY"}}), {}, "two ways: 'army' .* 'ARMY'"),
    "a slip": (changed("roads_endorser", first_rebel, "rebles"), {}, r"two ways: 'rebels' .* 'rebles' \(1 answer\)"),
    "a slip in a whole column": (
        example().replace({"roads_endorser": {"rebels": "rebel"}}),
        {},
        "two ways: 'rebels' .* 'rebel'",
    ),
    "unlisted actor": (example(), {"actors": ["army", "rebels"]}, "'clergy' .* which actors does not list"),
    "blank endorser": (
        changed("roads_endorser", first_rebel, None),
        {},
        "'roads_endorser' is blank in 1 row with an answer",
    ),
    "unit in two regions": (
        changed("province", [0, 1], "South"),
        {},
        r"'North 1' has more than one region .* 'South' \(2 rows\)",
    ),
    "stray code": (changed("courts_answer", [0, 1, 2], 9), {}, r"'courts_answer' has 9 \(3 rows\)"),
    "code outside the scale": (
        changed("courts_answer", [0], 6),
        {"scale": range(1, 6)},
        r"'courts_answer' has 6 \(1 row\)",
    ),
    "labels that run downwards": (
        labelled(*AGREEMENT),
        {},
        r"'roads_answer' run.*'Strongly disagree'.*\[5, 4, 3, 2, 1\]",
    ),
    "a labelled non-answer": (labelled("Bad", "Poor", "Fair", "Good", "Don't know"), {}, "5 = Don't know"),
    "yes and no as 1 and 2": (
        example().assign(**{column: 1 + (example()[column] < 3) for column in columns()["answers"].values()}),
        {},
        r"which way the answers in 'clinics_answer' run: its codes are 1 and 2",
    ),
    "constant answer": (
        changed("roads_answer", slice(None), 3),
        {},
        "'roads_answer' has the same answer from everyone",
    ),
    "census level": (
        example(),
        census(female=2) | {"categorical": "female"},
        r"census: Column 'female' has '2' \(1 row\)",
    ),
    "census number": (example(), census(female=2), r"census: Column 'female' has 2 \(1 row\)"),
    "census unit": (example(), census(district="Nord 1"), "'Nord 1' .* Did you mean 'North 1'"),
    "census count": (example(), census(count=-5), "census: Column 'count' has negative"),
    "census lacks a unit": (example(), {"census": example("census").iloc[4:]}, "give nobody to 'North 1'"),
    "two populations": (example(), census() | {"weights": "rural"}, "Give one of them"),
    "varying unit covariate": (example(), {"unit_covariates": "rural"}, "more than one value in 'rural'"),
    "collinear covariate": (
        example().eval("male = 1 - female"),
        {"covariates": ["female", "male"]},
        "'male' is determined",
    ),
    "identifier as unit": (example().reset_index(), {"unit": "index"}, "different values of 'index'"),
    "region alone": (example(), {"unit": None}, "need `unit`"),
    "unknown policy": (example(), {"positive": "road"}, "Did you mean 'roads'"),
    "unknown link": (example(), {"link": "logistic"}, "Did you mean 'logit'"),
    "interval as a percentage": (example(), {"interval": 90}, "interval must be a number from 0.5"),
    "one number as actors": (example(), {"actors": 5}, "actors lists '5'"),
    "no workers": (example(), {"workers": 0}, "workers must be"),
    "no rows": (example().iloc[:0], {}, "no rows"),
}


@pytest.mark.parametrize("name", CASES)
def test_refusal(name):
    data, options, message = CASES[name]
    with pytest.raises(DataError, match=message):
        endorsement.fit(data, **columns() | PLACES | options)


def test_actors_with_like_names_are_kept_apart():
    data = example().replace({"army": "party A", "rebels": "party B", "clergy": "parties"})
    assert read_survey(data, **columns(), control="control").actors == ("parties", "party A", "party B")


def test_labelled_codes_read_as_their_names():
    codes = {"control": 0, "army": 1, "clergy": 2, "rebels": 3}
    coded = example().assign(**{column: example()[column].map(codes) for column in ENDORSERS})
    coded.attrs[VALUE_LABELS] = {column: {code: name for name, code in codes.items()} for column in ENDORSERS[1:]}
    plain = read_survey(example(), **columns(), control="control")
    for control in (0, "control"):
        found = read_survey(coded, **columns(), control=control)
        assert found.actors == plain.actors
        np.testing.assert_array_equal(found.endorser, plain.endorser)


def test_a_reversed_scale_gives_the_same_scores():
    data = example().assign(roads_answer=lambda d: 6 - d["roads_answer"])
    found = read_survey(data, **columns(), control="control", scale={"roads": [5, 4, 3, 2, 1]})
    np.testing.assert_array_equal(found.scores, read_survey(example(), **columns(), control="control").scores)


def test_labelled_answers_are_read_in_the_direction_that_is_stated_or_plain():
    plain = read_survey(example(), **columns(), control="control").scores[:, 3]
    rising = read_survey(labelled(*AGREEMENT[::-1]), **columns(), control="control")
    falling = read_survey(labelled(*AGREEMENT), **columns(), control="control", scale={"roads": [5, 4, 3, 2, 1]})
    np.testing.assert_array_equal(rising.scores[:, 3], plain)
    np.testing.assert_array_equal(falling.scores[:, 3], np.where(plain < 0, -1, 4 - plain))


# The first pool of each column is sound, and the others are awkward or wrong.
POOLS = {
    "p_answer": [
        [1, 2, 3],
        [1, 2, 3, None],
        [1, 2, 9],
        [2],
        [None],
        ["1", "2", "3", " "],
        ["yes", "no"],
        [0.5, np.inf],
    ],
    "q_answer": [[0, 1], [True, False], [0, 1, None, None], [1, 3, 5]],
    "p_endorser": ["ca", "ccab", "c", ["c", "a", None], ["c", 1, 2.0], "caA"],
    "q_endorser": ["ca", "cb", "ab"],
    "unit": ["uv", "u", [1, 2, 3.5], ["u", "v", None], "uuuuuuvw", [pd.Timestamp(0), pd.Timestamp(1)]],
    "z": [[0, 1], [0, 1, None], [7], "xyz", [0, 1, 1e300], [0, 1e-9, 3e-9], [True, False], [1, "x"]],
    "w": [[1, 2.5], [0, 1], [0], [1, None], [1, -1], "12"],
}
OPTIONS = [
    {},
    {"covariates": "z", "positive": "p"},
    {"unit": "unit", "weights": "w"},
    {"unit": "unit", "covariates": "z", "unit_cuts": True},
    {"unit": "unit", "region": "z"},
    {"unit": "unit", "unit_covariates": "z", "link": "logit"},
]


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_any_small_survey_ends_in_a_result_or_a_refusal(seed):
    rng = np.random.default_rng(seed)
    n, options = rng.integers(40), OPTIONS[rng.integers(len(OPTIONS))]
    pools = {name: own[rng.integers(len(own)) * (rng.random() < 0.3)] for name, own in POOLS.items()}
    drawn = {name: [pool[k] for k in rng.integers(len(pool), size=n)] for name, pool in pools.items()}
    data = pd.DataFrame(drawn, index=rng.integers(5, size=n))
    sampler = replace(SHORT, draws=20, max_draws=20, r_hat=10, ess=0)
    try:
        with patch("raschdif.endorsement.sampler.sampling.sample", sample):
            post = endorsement.fit(data, **columns("pq"), control="c", sampler=sampler, **options)
    except DataError:
        return
    assert np.isfinite(post.support.query("status != 'not estimable'")[["mean", "sd", "ess"]]).all(axis=None)
    standard = endorsement.baselines(data, **columns("pq"), control="c", unit=options.get("unit"))
    assert standard.notes or standard.probit.notna().all(axis=None)
    assert all(map(repr, endorsement.section(post, baselines=standard).tables))


def test_without_the_extra_everything_imports_and_fit_gives_the_install_line():
    script = """
import sys
sys.modules.update(numba=None, nutpie=None, arviz=None, llvmlite=None)
import raschdif.study.analyses.endorsement
from raschdif import endorsement
names = [getattr(endorsement, name) for name in endorsement.__all__]
endorsement.fit(endorsement.simulate(), **endorsement.Design().arguments)
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last.startswith("rasch.common.errors.DataError")
    assert 'pip install ".[experiments]"' in last
    assert re.search(r'pip install "arviz[<>]\S+" "numba>\S+" "nutpie>\S+"$', last)
