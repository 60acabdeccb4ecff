"""The example study from its file to its appendix, and the map's input."""

import json
import shutil

import numpy as np
import pytest
from endorsement_cases import EXAMPLE, example, gappy_posterior
from evidence import check_findings

import raschdif
from rasch.common.columns import categories
from rasch.common.errors import DataError
from raschdif import endorsement
from raschdif.endorsement.data.boundaries import read_areas

QUICK = """
[endorsement.sampler]
chains = 2
draws = 100
warmup = 60
r_hat = 1.3
ess = 20

[output]
formats = ["text"]
figures = []
"""


@pytest.fixture
def study(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*-results"))
    path = tmp_path / "study.toml"
    path.write_text(path.read_text() + QUICK)
    return path


def test_the_example_study_recovers_its_truth_and_draws_every_plot(study):
    run = raschdif.run(study)
    section = run.appendix.sections[-1]
    truth = endorsement.Design(units=12, regions=3, actors=3, spread=0.5).truth
    places = [f"{province} {k}" for province in ("North", "Centre", "South") for k in (1, 2, 3, 4)]
    truth = truth.set_axis(places).set_axis(["army", "rebels", "clergy"], axis=1).stack()
    support = section.results["support"].set_index(["unit", "actor"]).loc[truth.index]
    truth = truth.set_axis(support.index)
    assert np.abs((support["mean"] - truth) / support["sd"]).max() < 3.5
    assert support["mean"].corr(truth) > 0.85
    assert section.results["population"] == "census"
    check_findings(section)
    assert "endorsement.map" in json.loads((run.folder / "results.json").read_text())["inputs"]
    assert [figure.name for figure in section.figures if figure.to_matplotlib().axes] == [
        "answers",
        "support-by-unit",
        "covariate-effects",
        "support-map",
        "support-and-outside",
        "ideal-points",
        "check-answers",
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("districts.geojson", "North 1", "Nord 1", "no polygon whose 'name' is 'North 1'"),
        ("districts.geojson", "{", "<", "is not JSON"),
        ("districts.geojson", "coordinates", "points", "not valid GeoJSON"),
        ("incidents.csv", "North 1", "Nord 1", "no row for 'North 1'"),
        ("study.toml", "chains = 2", "chains = 1", "chains must be a whole number, 2 or more"),
        ("study.toml", "chains = 2", "chain = 2", "no key 'chain'. Did you mean 'chains'"),
    ],
)
def test_a_slip_in_any_file_is_refused_before_sampling(study, monkeypatch, file, old, new, message):
    monkeypatch.setattr("raschdif.endorsement.sampler.sampling.sample", lambda *_, **__: pytest.fail("sampling began"))
    path = study.with_name(file)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        raschdif.run(study)


@pytest.mark.parametrize(
    ("small", "account", "n_left_out"),
    [
        (["South 4"], "would be singled out by comparing tables 3", 3),  # by the average of its province
        (["South 4", "South 2"], "Not shown: 2 units of fewer than 5 persons.", 0),
    ],
)
def test_a_unit_of_three_is_counted_and_never_named(study, small, account, n_left_out):
    data = example().iloc[::3]
    data = data[~data["district"].isin(small) | (data.groupby("district").cumcount() < 3)]
    data.assign(village=data.index % 5).to_csv(study.with_name("survey.csv"), index=False)
    study.write_text(study.read_text().replace("unit = ", 'respondents = true\ncluster = "village"\nunit = '))
    run = raschdif.run(study)
    shared = "".join(path.read_text() for path in run.folder.rglob("*.*") if path.parent.name != "persons")
    assert "South 3" in shared
    assert "South 4" not in shared
    assert account in " ".join(shared.split())
    assert "support[army]" not in shared
    assert len(raschdif.read(run.folder / "persons" / "endorsement.csv")["support[army]"]) == len(data) - n_left_out
    canvas = next(f for f in run.appendix.sections[-1].figures if f.name == "support-map").to_matplotlib()
    assert {text.get_text() for text in canvas.axes[0].texts} == set(data["district"]) - set(small)


def test_holes_run_against_their_outlines_whichever_way_the_file_has_them():
    square = np.array([[0, 0], [0, 3], [3, 3], [3, 0], [0, 0]])
    geometry = {"type": "MultiPolygon", "coordinates": [[square.tolist(), (square / 3 + 1).tolist()]]}
    features = [
        {"properties": {"id": 7, "NAME": "NORTH"}, "geometry": geometry},
        {"properties": None, "geometry": None},
    ]
    (area,) = read_areas({"features": features}, categories(example().head(), "province"))
    areas = [(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 for x, y in map(np.transpose, area.rings)]
    assert (area.unit, areas) == (0, [9, -1])


def test_pooled_estimates_are_marked_in_the_table():
    text = repr(raschdif.tables(gappy_posterior())["support-by-unit"])
    assert "No endorsed answers" in text
    assert "not estimable" in text
