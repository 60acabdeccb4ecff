"""A new file is scored as the fitted one was, or refused; and the scores are written so that none is lost."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dif
import rasch
import raschdif
from raschdif.cli import main
from tests.support.enumeration import draw
from tests.support.pages import footnotes
from tests.support.studies import write_study
from tests.support.surveys import ROOT

ITEMS = ["i1", "i2", "i3", "i4", "i5", "i6"]
WORDS = ["Never", "Seldom", "Often", "Always"]
LABELS = dict(enumerate(WORDS, start=1))
STEPS = np.add.outer(np.linspace(-1, 1, 6), [-1, 0, 1])
SCALE = f"[scales.S]\nitems = {ITEMS}\n"
RASCH = '[rasch]\ncalibration = true\npersons = "warm"\nproperties = false\n'


def answers(seed, n=400, mean=0.0, sd=1.3, steps=STEPS):
    rng = np.random.default_rng(seed)
    return draw(rng, rng.normal(mean, sd, n), steps) + 1


def labelled(path, data, labels=LABELS, **others):
    by_column = {name: labels for name in data if name.startswith("i")} | others
    pyreadstat.write_sav(data, str(path), variable_value_labels=by_column)
    return path


def studied(folder, data, body, **options):
    """The study's calibration, and its own persons' estimates."""
    run = raschdif.run(write_study(folder, data, body, **options))
    return next((run.folder / "calibrations").iterdir()), pd.read_csv(next((run.folder / "persons").iterdir()))


@pytest.fixture(scope="module", params=["rasch", "dif", "study"])
def calibration(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    path = labelled(folder / "old.sav", answers(0))
    if request.param == "study":
        return raschdif.load_calibration(studied(folder, path, f"{SCALE}codes = [1, 2, 3, 4]\n{RASCH}")[0])
    fit = {"rasch": rasch, "dif": dif}[request.param].fit(raschdif.read(path), ITEMS, model="partial_credit")
    raschdif.save_calibration(fit, folder / "scale.json")
    return raschdif.load_calibration(folder / "scale.json")


def test_labels_that_have_moved_are_refused_even_for_one_person(calibration, tmp_path):
    backwards = labelled(tmp_path / "new.sav", 5 - answers(1, 1), dict(enumerate(WORDS[::-1], start=1)))
    with pytest.raises(raschdif.DataError, match="'i1' has 1 = Always, where the calibration has 4 = Always"):
        calibration.score_file(backwards)
    assert calibration.score_file(backwards, as_coded=ITEMS)["score"].item() == (5 - answers(1, 1)).sum(axis=None)
    with pytest.raises(raschdif.DataError, match="has 4 = Don't know, where the calibration has 4 = Always"):
        calibration.score_file(labelled(tmp_path / "new.sav", answers(1, 1), LABELS | {4: "Don't know"}))


def test_codes_labels_and_a_translation_give_the_same_scores(calibration, tmp_path):
    new = answers(1, 30).astype(int)
    expected = calibration.score_file(labelled(tmp_path / "new.sav", new))
    new.to_csv(tmp_path / "codes.csv", index=False)
    new.replace(LABELS).to_csv(tmp_path / "words.csv", index=False)
    labelled(tmp_path / "german.sav", new, {1: "Nie", 2: "Selten", 3: "Oft", 4: "Immer"})
    for name in ("codes.csv", "words.csv", "german.sav"):
        pd.testing.assert_frame_equal(calibration.score_file(tmp_path / name), expected)
    with pytest.raises(raschdif.DataError, match=r"(has|know:) 'Dunno' \(1 row\)\. "):
        calibration.score(new.replace(LABELS).assign(i1=["Dunno", *["Never"] * 29]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: 5 - data, "all the items fit .* turned round"),
        (lambda data: data.assign(i3=5 - data["i3"]), "answers to 'i3' fit .* turned round"),
        (lambda data: data.assign(**(5 - data[ITEMS[::2]])), "answers to 'i1', 'i3', 'i5' fit .* turned round"),
        (lambda data: data.replace([1, 2, 3, 4], [2, 4, 3, 1]), r"all the items fit .* order \[2, 4, 3, 1\]"),
        (lambda data: data.replace({"i4": {1: 3, 3: 1}}), r"answers to 'i4' fit .* order \[3, 2, 1, 4\]"),
    ],
)
def test_miscoded_answers_are_refused_without_labels(calibration, change, message):
    wrong = change(answers(2))
    with pytest.raises(raschdif.DataError, match=message):
        calibration.score(wrong)
    assert calibration.score(rasch.declare(wrong, as_coded=ITEMS))["score"].tolist() == wrong.sum(axis=1).tolist()
    assert calibration.score(wrong[:2])["estimate"].notna().all()


def test_persons_unlike_the_fitted_ones_are_scored(calibration):
    many = answers(3, 3000)
    drifted = answers(4, 3000, steps=STEPS + 2.0 * np.eye(6, 1, -1))
    alike = many[many.sum(axis=1) == 15]
    for new in (answers(5, mean=3), answers(6, mean=-3, sd=0.3), alike, drifted, many[:50] * 0 + 4):
        assert calibration.score(new)["estimate"].notna().all()


def test_an_item_that_the_study_reverses_must_not_be_reversed_already(tmp_path, capsys):
    data = answers(0)
    body = f'{SCALE}codes = [1, 2, 3, 4]\nreverse = "i2"\n{RASCH}'
    path, _ = studied(tmp_path, data.assign(i2=5 - data["i2"]), body)
    data.to_csv(tmp_path / "new.csv", index=False)
    command = ["score", str(path), str(tmp_path / "new.csv"), "--out", str(tmp_path / "scores.csv")]
    assert main(command) == 1 and "answers to 'i2' fit" in capsys.readouterr().err
    assert main([*command, "--as-coded", "i2"]) == 0


def test_an_item_that_the_study_took_as_coded_is_scored_so(tmp_path):
    data = answers(0).assign(i2=5 - answers(0)["i2"])
    path, own = studied(tmp_path, data, f"{SCALE}codes = [1, 2, 3, 4]\n{RASCH}", data_keys='as_coded = "i2"')
    np.testing.assert_allclose(raschdif.load_calibration(path).score(data)["estimate"], own["estimate"], atol=1e-6)


def test_a_study_in_labels_scores_bare_codes_and_keeps_no_small_groups_label(tmp_path):
    data = answers(0).assign(party=np.where(np.arange(400) < 2, 3, 1 + np.arange(400) % 2))
    data.loc[9, "i1"] = 9
    parties = {1: "Left", 2: "Right", 3: "Pirates"}
    file = labelled(tmp_path / "old.sav", data, LABELS | {9: "Refused"}, party=parties)
    body = f"""{SCALE}codes = {WORDS}\nmissing = ["Refused", "no idea"]\n[recode.party]\nreference = "Right"
[dif]\ntrait = "party"\ndif = {{ i2 = "party" }}\ncalibration = true\npersons = true\n"""
    path, own = studied(tmp_path, file, body)
    assert "Pirates" not in path.read_text()
    data[2:].to_csv(tmp_path / "codes.csv", index=False)
    # The study names its answers, so they are found on any codes.
    labelled(tmp_path / "moved.sav", data[2:].assign(**(5 - data[ITEMS][2:])), party=parties, labels={
        5 - code: word for code, word in (LABELS | {9: "Refused"}).items()
    })  # fmt: skip
    words = data[2:].replace(dict.fromkeys(ITEMS, LABELS | {9: -99}) | {"party": parties})
    words.replace(-99, "no idea").to_csv(tmp_path / "words.csv", index=False)
    for name in ("codes.csv", "moved.sav", "words.csv"):
        scores = raschdif.load_calibration(path).score_file(tmp_path / name)
        np.testing.assert_allclose(scores["estimate"], own["estimate"][-398:], atol=2e-4)


def test_a_label_that_may_be_one_persons_words_is_not_kept(tmp_path):
    data = answers(0).assign(job=np.where(np.arange(400) == 7, 3, 1 + np.arange(400) % 2))
    file = labelled(tmp_path / "old.sav", data, job={1: "Nurse", 2: "Clerk", 3: "I keep bees in Ulm"})
    body = f"""{SCALE}codes = [1, 2, 3, 4]\n[recode.job]\nmissing = 3
[dif]\ntrait = "job"\ncalibration = true\npersons = true\n"""
    text = studied(tmp_path, file, body)[0].read_text()
    assert "Nurse" in text and "bees" not in text


def test_a_calibration_of_waves_scores_its_own_file_and_any_one_wave(tmp_path):
    pre, post = answers(0), answers(0, mean=0.5)
    wide = pre.add_suffix("_pre").join(post.add_suffix("_post")).rename(columns={"i1_pre": "first"})
    wide = wide.assign(key=[f"p{row}" for row in wide.index])
    body = f"""{SCALE}codes = [1, 2, 3, 4]\n[waves]\nnames = ["pre", "post"]\ncolumns = {{ i1 = ["first", "i1_post"] }}
[dif]\ntrait = "wave"\ncalibration = true\npersons = true\n"""
    path, own = studied(tmp_path, wide, body, data_keys='id = "key"')
    assert main(["score", str(path), str(tmp_path / "data.csv"), "--out", str(tmp_path / "scores.csv")]) == 0
    shown = ["row", "key", "wave", "estimate"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv")[shown], own[shown], atol=2e-4)
    calibration = raschdif.load_calibration(path)
    for later in (wide.filter(like="_post"), post.assign(wave="post")):
        np.testing.assert_allclose(calibration.score(later[::-1])["estimate"], own["estimate"][::-2], atol=2e-4)
    with pytest.raises(raschdif.DataError, match="answers to 'i3' fit"):
        calibration.score(wide.assign(i3_post=5 - wide["i3_post"]))


def test_one_calibration_does_not_write_over_anothers_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data = answers(0)
    data.to_csv("data.csv", index=False)
    for folder, items in (("a", ITEMS[:3]), ("b", ITEMS[3:])):
        (tmp_path / folder).mkdir()
        raschdif.save_calibration(rasch.fit(data, items, model="partial_credit"), f"{folder}/scale.json")
    assert main(["score", "a/scale.json", "data.csv"]) == 0
    assert main(["score", "b/scale.json", "data.csv"]) == 1
    assert "holds the scores from another calibration" in capsys.readouterr().err
    assert pd.read_csv("data-scores.csv")["score"].tolist() == data[ITEMS[:3]].sum(axis=1).tolist()
    data[:9].to_csv("data.csv", index=False)
    assert main(["score", "a/scale.json", "data.csv"]) == 0 and len(pd.read_csv("data-scores.csv")) == 9


def test_identifiers_are_written_as_they_are_unless_they_would_run(tmp_path):
    plain, formulas = ["-Mx0", "-N_a-9", "@ann", "+4917", "007", "a+b@c.org"], ["=1", "=A1", "-2+cmd|'x'!A0", "@SUM(1)"]
    data = answers(0).assign(key=[*plain, *formulas, *(f"p{row}" for row in range(390))])
    path, own = studied(tmp_path, data, f"{SCALE}codes = [1, 2, 3, 4]\n{RASCH}", data_keys='id = "key"')
    assert main(["score", str(path), str(tmp_path / "data.csv"), "--out", str(tmp_path / "scores.csv")]) == 0
    for written in (own, pd.read_csv(tmp_path / "scores.csv")):
        assert written["key"][:10].tolist() == [*plain, *(f"'{formula}" for formula in formulas)]


@pytest.mark.parametrize("package", [rasch, dif])
@pytest.mark.parametrize("lacking", [(["i5", "i6"], ["i1"]), (["i4"], ["i3"])], ids=["booklets", "a split item"])
def test_a_conversion_table_has_the_sums_of_each_form(tmp_path, package, lacking):
    data = answers(0).astype(float)
    data.loc[:199, lacking[0]] = data.loc[200:, lacking[1]] = data.loc[:9, "i2"] = np.nan
    options = {"slopes": "equal", "shape": "normal"} if package is dif else {}
    fit = package.fit(data, ITEMS, model="partial_credit", **options)
    raschdif.save_calibration(fit, tmp_path / "scale.json")
    calibration = raschdif.load_calibration(tmp_path / "scale.json")
    table = calibration.score_table()
    for form, (absent, rows) in enumerate(zip(lacking, (data[10:200], data[200:]), strict=True), start=1):
        items = [item for item in ITEMS if item not in absent]
        assert list(table.attrs["forms"][form]) == items
        assert table.loc[form].index.tolist() == list(range(len(items), 4 * len(items) + 1))
        looked_up = table.loc[form].loc[rows.sum(axis=1), "estimate"]
        np.testing.assert_allclose(looked_up, calibration.score(rows)["estimate"], atol=1e-5)
        if package is rasch:
            counts = fit.score_table().loc[form, "n_persons"]
            assert counts[counts > 0].to_dict() == rows.sum(axis=1).value_counts().to_dict()
    assert "Form 1 has i1, i2, i3" in footnotes(raschdif.tables(calibration)[0])


def test_an_adaptive_test_has_no_conversion_table_but_a_scale_with_gaps_has():
    rng = np.random.default_rng(0)
    data = draw(rng, rng.normal(size=300), np.linspace(-1, 1, 40)[:, None]).mask(rng.random((300, 40)) < 0.3)
    assert rasch.fit(data, data.columns).score_table().index.tolist() == list(range(41))
    data.iloc[:150, :10] = data.iloc[150:, 30:] = np.nan
    with pytest.raises(rasch.DataError, match="for persons who answered the same items"):
        rasch.fit(data, data.columns).score_table()


@pytest.mark.parametrize("model", ["rasch", "dif"])
def test_calibrations_in_format_2_open_and_give_the_same_scores(model):
    """They have labels, waves and forms. The estimates are those that their study gave its own persons."""
    folder = ROOT / "tests" / "data" / "format2"
    assert json.loads((folder / f"calibration-{model}.json").read_text())["calibration_format"] == 2
    calibration = raschdif.load_calibration(folder / f"calibration-{model}.json")
    expected = pd.read_csv(folder / "to_score.csv")[[f"{model}_pre", f"{model}_post"]].to_numpy().ravel()
    np.testing.assert_allclose(calibration.score_file(folder / "to_score.csv")["estimate"], expected, atol=2e-4)
    assert len(calibration.score_table().attrs["forms"]) == 2
