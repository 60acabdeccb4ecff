"""The study file reaches every option of the methods, and keeps a run within its folder."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import ITEMS, QUICK, files_in, results_of, write_study
from surveys import CASES, ROOT, case

import dif
import rasch
import raschdif
from rasch import DataError
from raschdif.study.analyses.rasch import RaschSettings
from raschdif.study.analyses.screen import ScreenSettings
from raschdif.study.schema import SectionSettings

NAMES = [f"i{k}" for k in range(1, 6)]
RASCH = f"[scales.S]\n{ITEMS}\n[rasch]\n"
DATA = case("weights").assign(
    school=lambda d: d.index % 20, age=lambda d: d.index % 7, id=lambda d: "=p" + d.index.astype(str)
)


def test_the_options_of_dif_reach_the_fit(tmp_path):
    body = f"""
        [scales.S]
        {ITEMS}
        [recode.group]
        reference = "B"
        [dif]
        cluster = "school"
        method = "laplace"
        variance_by = "group"
        variance_tests = true
        bic = "persons"
        bootstrap = 3
        show = "Free"
        wald = {{ Both = ["i2:group[A]", "i4:group[A]"] }}
        impact = true
        anchor_sensitivity = ["i1", "i5"]
        persons = true
        [dif.models]
        Free = {{ dif = "group", anchors = "i1", constraints = {{ equal = [["i2:group[A]", "i3:group[A]"]] }} }}
        None = {{}}
    """
    study = write_study(tmp_path, DATA, body, top="seed = 7", data_keys='id = "id"\ndrop = { age = 0 }')
    results = results_of(study)
    found = results["DIF models"]["S"]

    data = DATA[DATA.age != 0]
    shared = {"trait": "group", "cluster": "school", "method": "laplace", "reference": {"group": "B"}}
    constraints = {"equal": [["i2:group[A]", "i3:group[A]"]]}
    free = dif.fit(data, NAMES, dif="group", anchors="i1", constraints=constraints, variance_by="group", **shared)
    models = {"Free": free, "None": dif.fit(data, NAMES, variance_by="group", **shared)}
    comparison = dif.compare(models, bic="persons", bootstrap=3, seed=7)
    pd.testing.assert_frame_equal(found["comparison"]["tests"], comparison.tests, check_dtype=False)
    np.testing.assert_allclose(found["comparison"]["models"].bic, comparison.models.bic)
    assert found["wald"]["Both"].statistic == pytest.approx(dif.wald(free, ["i2:group[A]", "i4:group[A]"]).statistic)
    assert len(found["variance_tests"]) == 2
    assert len(results) == 3

    persons = pd.read_csv(tmp_path / "study-results" / "persons" / "dif-models-s.csv")
    assert (persons.row - 1).tolist() == data.index.tolist()
    assert persons.id.tolist() == ("'" + data.id).tolist()
    np.testing.assert_allclose(persons.estimate, dif.posterior_means(free).estimate)


def test_dif_is_followed_up_although_bic_prefers_none(tmp_path):
    body = f"""
        [scales.S]
        {ITEMS}
        [dif]
        impact = true
        anchor_sensitivity = ["i1", "i2"]
        [dif.models]
        Free = {{ dif = "group", anchors = "i1" }}
        None = {{}}
    """
    record = raschdif.load_results(raschdif.run(write_study(tmp_path, CASES / "clean.csv", body)).folder)
    assert record["results"]["DIF models"]["S"]["shown"] == "None"
    gaps = dif.impact(dif.fit(case("clean"), NAMES, dif="group", anchors="i1")).gaps
    np.testing.assert_allclose(record["results"]["Does the DIF matter?"]["impact"]["S"]["gaps"], gaps, atol=1e-6)
    assert "S: these results are for “Free”, since “None” has no DIF terms." in record["notes"]["Does the DIF matter?"]


def test_power_for_a_stated_effect(tmp_path):
    body = f"""
        [scales.S]
        {ITEMS}
        [dif]
        dif = {{ i2 = "group" }}
        power = {{ effects = {{ "i2:group[B]" = 1.5 }}, replications = 10, target = 0.7 }}
    """
    found = results_of(write_study(tmp_path, DATA, body))["Power"]["S"]
    fit = dif.fit(DATA, NAMES, dif={"i2": "group"})
    assert found["persons"] == dif.power(fit, effects={"i2:group[B]": 1.5}, replications=10, target=0.7, seed=1).persons


def test_the_options_of_rasch_and_the_screen_reach_them(tmp_path):
    body = f"""
        [design]
        counts = "n"
        [scales.S]
        {ITEMS}
        [rasch]
        p_value = "simulated"
        replications = 49
        split_by = "group"
        item_sets = [["i1", "i3"], ["i2", "i4", "i5"]]
        odds_ratios = true
        persons = "ml"
        [screen]
        group = "group"
        reference = "B"
        anchors = ["i1", "i2"]
    """
    data = DATA.assign(n=DATA.age % 3)
    results = results_of(write_study(tmp_path, data, body))
    fit = rasch.fit(data, NAMES, counts="n")
    simulated = fit.r1c(p_value="simulated", replications=49, seed=1).p_value
    assert results["Rasch fits"]["S"]["summary"].p_value[0] == pytest.approx(simulated)
    assert len(results["Rasch fits"]["S"]["odds_ratios"]) == 10
    diagnostics = repr(results["Rasch diagnostics"])
    martin_lof = fit.martin_lof([["i1", "i3"], ["i2", "i4", "i5"]], p_value="simulated", replications=49, seed=1)
    assert f"{martin_lof.statistic:.3f}" in diagnostics
    assert martin_lof.note in diagnostics
    assert f"{fit.andersen(split=data.group).statistic:.3f}" in diagnostics
    assert set(results["Data"]["sample_flow"].analysis) <= results.keys()
    screen = dif.screen(data, NAMES, group="group", reference="B", anchors=["i1", "i2"], counts="n")
    np.testing.assert_allclose(results["Screening for DIF"]["S"]["items"].estimate, screen.items.estimate)
    persons = pd.read_csv(tmp_path / "study-results" / "persons" / "rasch-s.csv")
    np.testing.assert_allclose(persons.estimate, fit.persons("ml").estimate[data.n > 0])


def test_models_with_different_covariates_use_the_same_persons(tmp_path):
    data = DATA.assign(age=DATA.age.where(DATA.index % 10 > 0))
    body = f'[scales.S]\n{ITEMS}\n[dif.models]\nA.trait = "group + age"\nB.trait = "group"'
    models = results_of(write_study(tmp_path, data, body))["DIF models"]["S"]["models"]
    assert [model["n_persons"] for model in models.values()] == [180, 180]


def test_python_in_a_formula_is_refused_unevaluated(tmp_path):
    formula = f"open('{(tmp_path / 'ran').as_posix()}', 'w')"
    with pytest.raises(DataError, match="a formula holds only column names"):
        raschdif.run(write_study(tmp_path, DATA, f'[scales.S]\n{ITEMS}\n[dif]\ntrait = "{formula}"'))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("section", ['[rasch]\nby = "id"', '[screen]\ngroup = "id"', '[dif]\ntrait = "id"'])
def test_an_identifier_is_refused_as_a_group(tmp_path, section):
    with pytest.raises(DataError, match="200 different values of 'id'"):
        raschdif.run(write_study(tmp_path, DATA, f"[scales.S]\n{ITEMS}\n{section}"))


@pytest.mark.parametrize("folder", ["..", "../elsewhere", "a/../../b", "..\\\\b", "{outside}", "link", ".git/hooks"])
def test_a_study_cannot_write_outside_its_folder(tmp_path, folder):
    home, outside = tmp_path / "home", tmp_path / "outside"
    for path in (home, outside):
        path.mkdir()
    (home / "link").symlink_to(outside)
    output = f'{QUICK}folder = "{folder.format(outside=outside.as_posix())}"'
    study = write_study(home, CASES / "clean.csv", RASCH, output=output)
    with pytest.raises(DataError, match=r"output\.folder"):
        raschdif.run(study)
    assert list(files_in(tmp_path)) == ["home/study.toml"]
    assert raschdif.run(study, out=outside).folder == outside


def test_drawing_the_figures_reports_its_progress(tmp_path):
    steps = []
    study = write_study(tmp_path, DATA, RASCH, output='[output]\nformats = []\nfigures = "svg"')
    run = raschdif.run(study, progress=lambda name: lambda *step: steps.append(step) if name == "Figures" else None)
    total = len(run.appendix.figures)
    assert steps == [(done + 1, total) for done in range(total)] != []


def test_labels_cannot_steer_a_path(tmp_path):
    names = ["../../up", "/abs", "=1+1", "教育", "Größe"]
    scales = "".join(f'[scales."{name}"]\n{ITEMS}\n' for name in names)
    run = raschdif.run(
        write_study(tmp_path, CASES / "clean.csv", scales + '[rasch]\npersons = "warm"\nnumber = "../x"')
    )
    written = [name for name in files_in(tmp_path) if name != "study.toml"]
    assert all(re.fullmatch(r"study-results/(results\.json|(csv|persons)/[a-z0-9-]+\.csv)", name) for name in written)
    assert len(written) == 1 + len(run.appendix.tables) + len(names)


def test_a_failed_run_leaves_the_last_results_whole(tmp_path):
    folder = raschdif.run(write_study(tmp_path, DATA, RASCH)).folder
    before = files_in(folder)
    with pytest.raises(DataError, match="DIF models, S: "):
        raschdif.run(write_study(tmp_path, DATA, RASCH + '[dif]\ndif = "group"'))
    assert files_in(folder) == before


def test_two_studies_do_not_replace_each_other(tmp_path):
    output = QUICK + 'folder = "."'
    raschdif.run(write_study(tmp_path, DATA, RASCH, output=output))
    with pytest.raises(DataError, match=r"holds the results of study\.toml"):
        raschdif.run(write_study(tmp_path, DATA, RASCH, output=output, name="other.toml"))


def test_one_study_under_two_names_is_one_study(tmp_path):
    study = write_study(tmp_path, DATA, RASCH, output=QUICK + 'folder = "out"')
    (tmp_path / "other.toml").hardlink_to(study)  # as STUDY.toml is, on Windows and macOS
    assert raschdif.run(study).folder == raschdif.run(tmp_path / "other.toml").folder


def test_a_section_may_occur_several_times(tmp_path):
    data = DATA.assign(half=np.where(DATA.index % 2, "odd", "even"))
    body = f'[scales.S]\n{ITEMS}\n[[screen]]\ngroup = "group"\n[[screen]]\ngroup = "half"\n'
    results = results_of(write_study(tmp_path, data, body, top='labels.half = "Shown half"'))
    for group in ("group", "half"):
        found = results[f"Screening for DIF by {group}"]["S"]["items"]
        np.testing.assert_allclose(found.estimate, dif.screen(data, NAMES, group=group).items.estimate, atol=1e-4)
    with pytest.raises(DataError, match=r"screen\[2\]\.group: data\.csv has no column 'halve'"):
        raschdif.run(write_study(tmp_path, data, body.replace("half", "halve")))
    with pytest.raises(DataError, match=r"Give either group"):
        raschdif.run(write_study(tmp_path, data, f"[scales.S]\n{ITEMS}\n[screen]"))


def test_every_analysis_is_checked_before_any_is_fitted(tmp_path, monkeypatch):
    steps = []

    def watch(analysis, step):
        method = getattr(analysis, step)

        def watched(self, context):
            steps.append((step, context.key, list(context.outcomes)))
            return method(self, context)

        monkeypatch.setattr(analysis, step, watched)

    for analysis in (RaschSettings, ScreenSettings):
        watch(analysis, "preflight")
        watch(analysis, "run")
    raschdif.run(write_study(tmp_path, DATA, RASCH + '[screen]\ngroup = "group"'))
    assert steps == [
        ("preflight", "rasch", []),
        ("preflight", "screen", []),
        ("run", "rasch", []),
        ("run", "screen", ["rasch"]),
    ]


def _subclasses(base):
    return [found for child in base.__subclasses__() for found in (child, *_subclasses(child))]


def test_the_reference_documents_every_key():
    pages = ["study-file.md", "guides/endorsement.md", "guides/heterogeneity.md"]
    page = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in pages)
    keys = {
        field.alias or name for section in _subclasses(SectionSettings) for name, field in section.model_fields.items()
    }
    assert {"file", "from", "by", "group", "variants", "policies", "treatment"} <= keys
    assert [
        key for key in keys if not re.search(rf"`{key}[`.]|\b{key} =|[#.] ?{key}\b|\b{key}\.\w+ =|## .*{key}", page)
    ] == []


COLUMNS = st.sampled_from(['"group"', '"age"', '"school"', '"w"', '"i1"', '"id"', '"absent"', '["group", "age"]'])
CODES = st.sampled_from(["0", "1", "[0, 1]", '"A"', "[]", "{ min = 1 }", "[[0], 1, 2]", "true", "1e308"])
FORMULAS = st.sampled_from(['"group"', '"group * age"', '"age +"', '""', '{ i2 = "group" }', '"w:group[B]"'])
JUNK = st.sampled_from(["-1", "0", "2", '"x"', "true", "[]", "{}", "[[]]", "1979-05-27", "nan", "[{}]"])
KEYS = {
    "data": {"keep.age": CODES, "drop.group": CODES, "missing_codes": CODES, "id": COLUMNS, "as_text": COLUMNS}
    | {"complete_cases": JUNK, "skip_rows": JUNK, "label_rows": JUNK, "delimiter": JUNK, "encoding": JUNK},
    "recode.new": {"from": COLUMNS, "positive": CODES, "codes": CODES, "reverse": JUNK},
    "design": dict.fromkeys(["weights", "counts", "strata", "psu"], COLUMNS),
    "scales.S": {"positive": CODES, "negative": CODES, "codes": CODES, "missing": CODES, "reverse": COLUMNS},
    "recode.age": {"from": COLUMNS, "missing": CODES, "reference": CODES, "categorical": JUNK, "levels.a": CODES},
    "samples.Some": {"keep.group": CODES, "drop.age": CODES, "keep.i1": CODES, "scale": JUNK},
    "rasch": {"by": COLUMNS, "split_by": COLUMNS, "replications": JUNK, "odds_ratios": JUNK, "diagnostics": JUNK},
    "screen": {"alpha": JUNK, "anchors": COLUMNS, "reference": CODES, "group": COLUMNS},
    "dif": {"trait": FORMULAS, "models.A.dif": FORMULAS, "models.B.trait": FORMULAS, "anchors": COLUMNS}
    | {"variance_by": COLUMNS, "cluster": COLUMNS, "impact": JUNK, "persons": JUNK, "pairs": JUNK, "use": JUNK},
}
ENTRIES = st.one_of(
    st.tuples(st.just(section), st.just(key), st.one_of(values, values, values, JUNK))
    for section, keys in KEYS.items()
    for key, values in keys.items()
)


@settings(max_examples=120)
@given(entries=st.lists(ENTRIES, max_size=4), rows=st.sampled_from([1, 3, 12, 200]))
def test_an_arbitrary_study_ends_in_results_or_a_refusal(tmp_path_factory, entries, rows):
    sections = {"scales.S": {"items": '["i1", "i2", "i3"]'}, "rasch": {}}
    for section, key, value in entries:
        sections.setdefault(section, {"group": '"group"'} if section == "screen" else {})[key] = value
    data_keys = "".join(f"{key} = {value}\n" for key, value in sections.pop("data", {}).items())
    body = "".join(f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()) for name, keys in sections.items())
    folder = tmp_path_factory.mktemp("arbitrary")
    try:
        results = results_of(write_study(folder, DATA.iloc[:: len(DATA) // rows][:rows], body, data_keys=data_keys))
    except DataError:
        assert sorted(files_in(folder)) == ["data.csv", "study.toml"]
    else:
        flow = results["Data"]["sample_flow"]
        assert 2 * flow.rows[flow.step == "Read from the file"].sum() == flow.rows.sum()
