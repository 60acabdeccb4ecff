"""The covariance of a total and its low-rank root, against the definition, under each kind of design."""

import numpy as np
import pandas as pd
import pytest

from rasch import DataError
from rasch.common.sampling import psus, read_sampling

REPLICATES = [f"r{number}" for number in range(12)]
DESIGNS = {
    "weights": {},
    "counts": {"counts": "n", "strata": "stratum"},
    "psus": {"strata": "stratum", "psu": "psu"},
    "psus and counts": {"strata": "stratum", "psu": "psu", "counts": "n"},
    "blank psus": {"strata": "stratum", "psu": "partly", "blank_psu": "person"},
    "panel": {"strata": "stratum", "person": "id"},
    "replicates": {"replicates": REPLICATES, "replicate_method": "jk1"},
}


@pytest.fixture(scope="module")
def survey():
    rng, rows = np.random.default_rng(0), np.arange(120)
    data = pd.DataFrame({"stratum": rows // 40, "psu": rows // 10, "id": rows // 2, "n": 1 + rows % 3})
    data["w"], data["partly"] = rng.lognormal(0, 0.5, 120), data["psu"].where(data["stratum"] > 0)
    return data.assign(**{name: data["w"] * (data["psu"] != k) * 12 / 11 for k, name in enumerate(REPLICATES)})


def by_definition(data, design, vectors):
    if "counts" in design:
        rows = np.repeat(np.arange(len(data)), data["n"])
        data, vectors = data.iloc[rows].reset_index(drop=True), vectors[rows]
    unit = data.index.to_series()
    if column := design.get("psu", design.get("person", "psu" if "replicates" in design else None)):
        unit = data[column].fillna(-1 - unit)
    stratum = data["stratum"] * ("strata" in design)
    totals = pd.DataFrame(vectors * data[["w"]].to_numpy()).groupby([stratum, unit]).sum()
    return sum(len(part) * part.cov().to_numpy() for _, part in totals.groupby(level=0))


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_domain_given_in_parts(survey, design, monkeypatch):
    monkeypatch.setattr(psus, "_VALUES_AT_A_TIME", 25)
    domain = np.flatnonzero(~survey["psu"].isin([1, 2, 7]) & (survey.index % 7 > 0))
    sampling = read_sampling(survey, weights="w", **design).select(domain)
    vectors = np.random.default_rng(1).normal(1, 1, (len(domain), 5))
    halves = [(np.arange(0, len(domain), 2), np.array([3, 0, 1])), (np.arange(1, len(domain), 2), slice(1, 5))]
    parts = [(rows, entries, vectors[rows][:, entries]) for rows, entries in halves]
    whole = np.zeros((len(survey), 5))
    for rows, entries, values in parts:
        whole[np.ix_(domain[rows], np.arange(5)[entries])] = values
    expected = by_definition(survey, design, whole) * (sampling.weights[0] / survey["w"][domain[0]]) ** 2
    root = sampling.covariance_root(parts, 5)
    assert len(root) == sampling.n_root_rows
    np.testing.assert_allclose(sampling.covariance_of_parts(parts, 5), expected, rtol=1e-5)
    np.testing.assert_allclose(root.T @ root, expected, rtol=1e-5)


def test_a_root_with_fewer_rows_than_psus_is_close():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"w": rng.lognormal(0, 0.5, 20_000), "stratum": np.arange(20_000) % 5})
    parts = [(slice(None), slice(None), rng.normal(size=(20_000, 40)) + data[["stratum"]].to_numpy())]
    sampling = read_sampling(data, weights="w", strata="stratum")
    root = sampling.covariance_root(parts, 40, most_rows=2000)
    ratios = np.sqrt((root**2).sum(axis=0) / np.diag(sampling.covariance_of_parts(parts, 40)))
    assert len(root) == 2000
    assert np.abs(ratios - 1).max() < 4 / np.sqrt(2 * 2000)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"strata": "stratum", "psu": "partly"}, '40 rows, which make up whole strata.*blank_psu = "person"'),
        ({"psu": "partly", "blank_psu": "person"}, "missing in 40 rows. Fill or drop"),
        ({"psu": "psu", "person": "n"}, "3 persons .such as 1. have rows in more than one stratum or PSU"),
        ({"counts": "n", "person": "id"}, "`person` or `counts`, not both"),
        ({"replicates": REPLICATES}, "needs `replicate_method`"),
        ({"replicates": "r1", "replicate_method": "jk1"}, "two or more columns"),
        ({"fay": 0.5}, "need `replicates`"),
        (DESIGNS["replicates"] | {"psu": "psu"}, "not both"),
        (DESIGNS["replicates"] | {"fay": 0.5}, "no Fay factor"),
        (DESIGNS["replicates"], "do not belong to `weights`"),
        (DESIGNS["replicates"] | {"weights": "w", "replicate_method": "brr"}, '0.3 times.*"jk1"'),
    ],
)
def test_refusals(survey, design, message):
    with pytest.raises(DataError, match=message):
        read_sampling(survey, **design)
