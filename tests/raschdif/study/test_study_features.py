"""`[explain]`, and the tables, plots and sentences on item features."""

import pandas as pd
import pytest
from studies import write_study
from surveys import ROOT

import dif
import rasch
import raschdif
from rasch import DataError

SURVEY = pd.read_csv(ROOT / "tests" / "data" / "psychotools" / "verbal_aggression.csv")
WRITTEN = SURVEY.columns[2:14]
ITEMS = [f"1.{k}" for k in range(1, 13)]  # as numbers, 1.1 and 1.10 would be one
DATA = (SURVEY[WRITTEN] > 0).astype(int).set_axis(ITEMS, axis=1).assign(gender=SURVEY["gender"], anger=SURVEY["anger"])
FEATURES = pd.DataFrame({"Question": ITEMS, "mode": WRITTEN.str.extract("(Want|Do)")[0], "act": WRITTEN.str[-5:]})
SCALE = f"[scales.Aggression]\nitems = {ITEMS}\n"
EXPLAIN = '[explain]\nfile = "items.csv"\n'


def run(folder, body, features=FEATURES, **saving):
    features.to_csv(folder / "items.csv", index=False, **saving)
    return raschdif.run(write_study(folder, DATA, SCALE + body))


def test_a_study_explains_difficulties_and_its_screens(tmp_path):
    done = run(tmp_path, '[[screen]]\ngroup = "gender"\n[[screen]]\nalong = "anger"\n' + EXPLAIN, sep=";")
    found = raschdif.load_results(done.folder)["results"]["Item features"]["Aggression"]
    expected = {
        "difficulty": dif.explain(rasch.fit(DATA, ITEMS), FEATURES),
        "screen[1]": dif.explain(dif.screen(DATA, ITEMS, group="gender"), FEATURES),
        "screen[2]": dif.explain(dif.screen(DATA, ITEMS, along="anger"), FEATURES),
    }
    for key, explanation in expected.items():
        assert found[key]["coefficients"].estimate.to_dict() == pytest.approx(dict(explanation.coefficients.estimate))
    shout, want = expected["difficulty"].coefficients.loc["act[Shout]"], expected["screen[1]"].coefficients.iloc[0]
    page = " ".join(done.findings.split())
    assert f"Compared with “Curse” items, “Shout” items are harder by {shout.estimate:.2f} logits" in page
    assert f"Compared with “Want” items, “Do” items favour “male” over “female” by {-want.estimate:.2f} logits" in page
    assert "No feature clearly goes with DIF along anger, though 12 items leave room for effects of up to" in page


def test_a_study_explains_its_model_with_chosen_terms(tmp_path):
    keys = 'of = "dif"\nterms = "mode"\nitem = "question"\nreference = { mode = "Want" }\n'
    done = run(tmp_path, '[dif]\ndif = { "1.2" = "gender" }\n' + EXPLAIN + keys, FEATURES.iloc[::-1, ::-1])
    found = raschdif.load_results(done.folder)["results"]["Item features"]["Aggression"]
    assert list(found) == ["dif"]
    assert found["dif"]["coefficients"].lower["mode[Do]"] > 0


@pytest.mark.parametrize(
    ("keys", "features", "message"),
    [
        ("", FEATURES[1:], r"\[explain\], Aggression, items.csv: The features have no row for '1.1'"),
        ('of = "screen"', FEATURES, r"the study has no \[screen\]"),
        ('item = "Qestion"', FEATURES, "Did you mean 'Question'"),
    ],
)
def test_mistakes_are_refused(tmp_path, keys, features, message):
    with pytest.raises(DataError, match=message):
        run(tmp_path, EXPLAIN + keys, features)


def test_names_stay_text_in_tables_and_plots(tmp_path):
    features = FEATURES.rename(columns={"mode": "a: $b$"}).replace({"Want": r"<i>$\x[1]$"}).assign(n=[3, 9, 4, 7] * 3)
    found = dif.explain(rasch.fit(DATA, ITEMS), features, terms="a: $b$ * act + n")
    rows = raschdif.exhibits.tables(found, labels={"act": "Act"})["features"].body
    assert [row[0] for row in rows[:2]] == [
        r"a: $b$: Do against <i>$\x[1]$ where Act is Curse",
        r"Act: Scold against Curse where a: $b$ is <i>$\x[1]$",
    ]
    assert [row[1] for row in rows] == found.coefficients.estimate.tolist()
    raschdif.exhibits.figures(found)[0].save(tmp_path / "effects.png")
    assert (tmp_path / "effects.png").stat().st_size
