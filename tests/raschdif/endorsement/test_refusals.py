"""Bad input is refused by name, before any sampling."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from endorsement_cases import PLACES, columns, example
from hypothesis import given
from hypothesis import strategies as st

from rasch.columns import VALUE_LABELS
from rasch.errors import DataError
from raschdif import endorsement
from raschdif.endorsement.density import log_posterior
from raschdif.endorsement.geometry import find_geometry
from raschdif.endorsement.model import build_model
from raschdif.endorsement.survey import read_survey

ENDORSERS = list(columns()["endorsers"].values())


@pytest.fixture(autouse=True)
def no_sampling(monkeypatch):
    monkeypatch.setattr("raschdif.endorsement.sampling.sample", lambda *_, **__: pytest.fail("sampling began"))


def changed(column, rows, value):
    data = example()
    data.loc[rows(data) if callable(rows) else rows, column] = value
    return data


def census(**first_row):
    table = example("census")
    for column, value in first_row.items():
        table.loc[0, column] = value
    return {"census": table, "covariates": ["female", "rural"]}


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


ROW = st.tuples(*[st.sampled_from(values) for values in ([1, 2, 3, None], [1, 2, None], "ccab", "ccab", "uuv", [0, 1])])


@given(st.lists(ROW, max_size=25), st.sampled_from([{}, {"unit": "unit"}, {"unit": "unit", "covariates": "z"}]))
def test_arbitrary_small_surveys_are_refused_or_ready_to_sample(rows, options):
    data = pd.DataFrame(rows, columns=["p_answer", "q_answer", "p_endorser", "q_endorser", "unit", "z"])
    try:
        survey = read_survey(data, **columns("pq"), control="c", **options)
    except DataError:
        return
    model = build_model(survey, link="probit", positive=None, unit_cuts=False, priors=endorsement.Priors())
    geometry = find_geometry(model)
    assert np.isfinite(log_posterior(model.patterns, geometry.structure, geometry.centre)[0])
    standard = endorsement.baselines(data, **columns("pq"), control="c", unit=options.get("unit"))
    assert standard.notes or standard.probit.notna().all(axis=None)


def test_without_the_extra_everything_imports_and_fit_gives_the_install_line():
    script = """
import sys
sys.modules.update(numba=None, nutpie=None, arviz=None, llvmlite=None)
import raschdif.endorsement.settings
from raschdif import endorsement
names = [getattr(endorsement, name) for name in endorsement.__all__]
endorsement.fit(endorsement.simulate(), **endorsement.Design().arguments)
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last.startswith("rasch.errors.DataError")
    assert last.endswith('pip install ".[experiments]"')
