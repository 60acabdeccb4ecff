"""Panels, stacked waves, replicate weights and blank PSUs in a study file."""

import numpy as np
import pandas as pd
import pytest
from enumeration import draw
from studies import ITEMS, results_of, write_study

import dif
import rasch
import raschdif
from raschdif.study.data.preparing import prepare
from raschdif.study.data.selecting import selections
from raschdif.study.loading import load

NAMES = ["i1", "i2", "i3", "i4", "i5"]
SCALE = f"[scales.S]\n{ITEMS}\n[rasch]\n"
WAVES = '[waves]\nnames = ["pre", "post"]\n'


@pytest.fixture(scope="module")
def panel():
    rng, rows = np.random.default_rng(0), np.arange(480)
    data = draw(rng, np.repeat(rng.normal(size=240), 2), np.linspace(-1, 1, 5)[:, None], 0.03)
    return data.assign(id=rows // 2 + 100, wave=np.tile(["pre", "post"], 240), psu=rows // 40, w=1 + rows // 2 % 3)


@pytest.fixture(scope="module")
def wide(panel):
    data = panel.pivot_table(NAMES, ["id", "w"], "wave", dropna=False).dropna(how="all")
    return data.set_axis([f"{item}_{wave}" for item, wave in data.columns], axis=1).reset_index()


def fitted(path):
    study = load(path)
    selection = selections(prepare(study, path.parent / study.data.file), "rasch")["S"][0]
    return rasch.fit(selection.data, selection.items, **selection.options)


def assert_same(path, expected):
    found = fitted(path)
    pd.testing.assert_frame_equal(found.difficulties, expected.difficulties, rtol=1e-5)
    assert found.n_persons == expected.n_persons


def test_a_repeated_id_makes_a_panel(tmp_path, panel):
    expected = rasch.fit(panel, NAMES, person="id")
    assert expected.n_persons == 240
    assert_same(write_study(tmp_path, panel, SCALE, data_keys='id = "id"'), expected)
    unlinked = write_study(tmp_path, panel, SCALE + "[design]\nperson = false", data_keys='id = "id"')
    assert_same(unlinked, rasch.fit(panel, NAMES))
    one_wave = write_study(tmp_path, panel, SCALE, data_keys='id = "id"\nkeep = {wave = "pre"}')
    assert_same(one_wave, rasch.fit(panel[::2], NAMES))


@pytest.mark.parametrize("keys", ["", 'id = "id"'])
def test_waves_side_by_side_give_the_long_file(tmp_path, panel, wide, keys):
    body = f'{SCALE}{WAVES}columns = {{i1 = ["first", "again"]}}\n[design]\nweights = "w"'
    irregular = wide.rename(columns={"i1_pre": "first", "i1_post": "again", "i2_pre": "I2_PRE"})
    assert_same(
        write_study(tmp_path, irregular, body, data_keys=keys), rasch.fit(panel, NAMES, person="id", weights="w")
    )


def test_a_stacked_study_says_so_and_names_each_rows_wave(tmp_path, wide):
    body = f'{SCALE}by = "wave"\npersons = "warm"\n{WAVES}'
    run = raschdif.run(write_study(tmp_path, wide, body, data_keys='id = "id"'))
    methods = " ".join(map(str, run.appendix.sections[0].methods))
    assert "has 240 rows. We stacked its waves (pre, post)" in methods
    assert "a panel of 240 persons" in methods
    persons = pd.read_csv(next((run.folder / "persons").iterdir()))
    assert persons[["row", "id", "wave"]].to_numpy()[:3].tolist() == [
        [1, 100, "pre"],
        [1, 100, "post"],
        [2, 101, "pre"],
    ]


def test_waves_that_do_not_match_are_refused(tmp_path, wide):
    with pytest.raises(rasch.DataError, match="has 'i3' for some waves, but has no column 'i3_post'"):
        fitted(write_study(tmp_path, wide.drop(columns="i3_post"), SCALE + WAVES))
    labels = {"i1_pre": {0: "No", 1: "Yes"}, "i1_post": {0: "Yes", 1: "No"}}
    wide.to_stata(tmp_path / "wide.dta", value_labels=labels)
    with pytest.raises(rasch.DataError, match="code 0 means 'Yes' in 'i1_post', but 'No' in an earlier wave"):
        fitted(write_study(tmp_path, "wide.dta", SCALE + WAVES))


def test_replicates_by_pattern_in_a_domain(tmp_path, panel):
    replicates = {f"RW{k + 1}": panel["w"] * (panel["psu"] != k) * 12 / 11 for k in range(12)}
    body = f'{SCALE}[design]\nweights = "w"\nreplicates = "rw*"\nreplicate_method = "jk1"'
    path = write_study(tmp_path, panel.assign(**replicates), body, data_keys="drop = {psu = 3}")
    domain = panel.assign(**replicates)[panel["psu"] != 3]
    assert_same(path, rasch.fit(domain, NAMES, weights="w", replicates=list(replicates), replicate_method="jk1"))
    assert results_of(path)
    with pytest.raises(rasch.DataError, match="needs `replicate_method`"):
        load(write_study(tmp_path, panel, f'{SCALE}[design]\nreplicates = "rw*"'))


def test_a_stratum_without_psus(tmp_path, panel):
    data = panel.assign(web=panel["psu"] > 5, filled=panel["psu"].where(panel["psu"] <= 5, 100 + panel.index))
    body = f'{SCALE}[design]\nstrata = "web"\npsu = "psu"\nblank_psu = "person"'
    path = write_study(tmp_path, data.assign(psu=data["psu"].mask(data["web"])), body, data_keys="drop = {w = 2}")
    assert_same(path, rasch.fit(data.assign(w=1.0 * (data["w"] != 2)), NAMES, weights="w", strata="web", psu="filled"))


@pytest.mark.parametrize("n_schools", [2, 60])
def test_numbers_that_start_again_in_each_school_are_no_panel(tmp_path, n_schools):
    rng, size = np.random.default_rng(1), 1500 // n_schools
    trait = np.repeat(rng.normal(0, 0.5, n_schools), size) + rng.normal(size=1500)
    data = draw(rng, trait, np.linspace(-1, 1, 5)[:, None])
    data = data.assign(id=np.arange(1500) % size, school=np.arange(1500) // size).sample(frac=1, random_state=0)
    message = f"'id' would make 1,500 rows into {size} persons"
    with pytest.raises(rasch.DataError, match=message):
        raschdif.run(write_study(tmp_path, data, SCALE, data_keys='id = "id"'))
    for fit in (rasch.fit, dif.fit):
        with pytest.raises(rasch.DataError, match=f"{message}.*start again in each 'school'"):
            fit(data, NAMES, person="id")
    assert fitted(write_study(tmp_path, data, SCALE, data_keys='id = "id"\nas_coded = "id"')).n_persons == size


def test_a_panel_is_not_doubted_for_a_large_change_or_for_its_order():
    rng, later = np.random.default_rng(2), np.arange(2000) % 2
    data = draw(rng, np.repeat(rng.normal(size=1000), 2) + 3 * later - 1.5, np.linspace(-1, 1, 5)[:, None])
    data = data.assign(id=np.arange(2000) // 2, when=later)
    for rows in (data.drop(columns="when"), data.sample(frac=1, random_state=0)):
        assert rasch.fit(rows, NAMES, person="id").n_persons == 1000
