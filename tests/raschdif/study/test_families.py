"""Graded answers and guessing, from the study file to the report."""

import json

import pytest
from studies import write_study
from surveys import survey, survey_path

import dif
import raschdif

ANGER = ["S1WantCurse", "S1DoCurse", "S1WantScold", "S1DoScold", "S2WantCurse", "S2DoCurse"]
EXAM = ["quad", "deriv", "elasticity", "integral", "interest", "annuity", "payflow"]
GRADED = f'[scales.Anger]\nitems = {json.dumps(ANGER)}\ncodes = [0, 1, 2]\nmodel = "graded"\n'
GUESSED = f"[scales.Exam]\nitems = {json.dumps(EXAM)}\n"


def run(folder, data, body):
    """The results, and the report's words."""
    output = '\n[output]\nformats = ["text"]\nfigures = []\n'
    done = raschdif.run(write_study(folder, survey_path(f"{data}.csv"), body, output=output))
    words = " ".join((done.folder / "appendix.txt").read_text(encoding="utf-8").split())
    return raschdif.load_results(done.folder)["results"], words


def test_a_graded_scale_is_compared_with_partial_credit(tmp_path):
    models = '[dif.models]\nGraded = {}\nPartial = { model = "partial_credit" }\n'
    results, words = run(tmp_path, "verbal_aggression", f'{GRADED}[rasch]\n[dif]\nshow = "Graded"\n{models}')
    for name, model in (("Graded", "graded"), ("Partial", "partial_credit")):
        shown, fit = (
            results["DIF models"]["Anger"]["models"][name],
            dif.fit(survey("verbal_aggression"), ANGER, model=model),
        )
        assert (shown["model"], shown["aic"]) == (model, pytest.approx(fit.aic))
    assert "“Graded” (graded response) and “Partial” (generalized partial credit)" in words
    assert "Samejima, F. (1969)" in words
    assert "use the partial-credit model. The scale's graded response model is for" in words
    assert "so one slope for all would" in words
    assert "so the Rasch model would" not in words


def test_each_model_may_have_its_own_guessing(tmp_path):
    body = f"""{GUESSED}guessing = "auto"
[dif]
show = "Auto"
[dif.models]
Auto = {{}}
Fixed = {{ guessing = 0.2 }}
One = {{ guessing = {{ quad = 0.25 }} }}
Plain = {{ guessing = 0 }}
"""
    results, words = run(tmp_path, "math_exam", body)
    models = results["DIF models"]["Exam"]["models"]
    for name, guessing in {"Auto": "auto", "Fixed": 0.2, "One": {"quad": 0.25}, "Plain": None}.items():
        assert models[name]["deviance"] == pytest.approx(dif.fit(survey("math_exam"), EXAM, guessing=guessing).deviance)
    assert list(models["One"]["guessing"]["estimate"]) == [0.25, *[0] * 6]
    chance = models["Auto"]["guessing"].loc["quad"]
    assert f"Chance of guessing quad {chance['estimate']:.3f} ({chance['se']:.3f})" in words
    assert "Birnbaum, A. (1968)" in words


@pytest.mark.parametrize(
    ("data", "scale", "items", "family", "name"),
    [
        ("verbal_aggression", GRADED, ANGER, {"model": "graded"}, "graded response"),
        ("verbal_aggression", GRADED, ANGER, {"model": "partial_credit"}, "generalized partial credit"),
        ("math_exam", f"{GUESSED}guessing = 0.2\n", EXAM, {"guessing": 0.2}, "three-parameter logistic"),
    ],
)
def test_a_screen_has_the_scales_kind_of_item_unless_it_states_its_own(tmp_path, data, scale, items, family, name):
    own = 'model = "partial_credit"' if family.get("model") == "partial_credit" else ""
    results, words = run(tmp_path, data, f'{scale}[screen]\ngroup = "gender"\n{own}')
    (shown,) = results["Screening for DIF"].values()
    found = dif.screen(survey(data), items, group="gender", **family)
    assert (shown["model"], shown["guessing"]) == (found.model, found.guessing)
    assert list(shown["items"]["estimate"]) == pytest.approx(list(found.items["estimate"]), abs=1e-6)
    assert f"The screen used a {name} model" in words
    assert ("Muraki" in words, "a logit is that of knowing" in words) == (bool(own), "guessing" in family)


def test_equal_slopes_with_guessing_are_not_called_the_rasch_model():
    fit = dif.fit(survey("math_exam"), EXAM, guessing={"quad": 0.25}, slopes="equal", shape="normal")
    section = raschdif.exhibits.dif_section({"": raschdif.exhibits.Sample({"": fit})})
    words = " ".join(" ".join(map(str, [*section.methods, *section.tables])).split())
    assert "Chance of guessing quad 0.250 Trait variance" in words
    assert "Rasch" not in words
    assert "adaptive" not in words


@pytest.mark.parametrize(
    ("data", "body", "message"),
    [
        ("math_exam", f"{GUESSED}guessing = 25\n[dif]", "chance from 0 to below 1"),
        ("math_exam", f"{GUESSED}guessing = {{ qaud = 0.2 }}\n[dif]", "Did you mean 'quad'"),
        ("math_exam", f"{GUESSED}[dif]\nguessing = {{ qaud = 0.2 }}", "Did you mean 'quad'"),
        ("verbal_aggression", f"{GRADED}guessing = 0.2\n[dif]", "has no guessing"),
    ],
)
def test_wrong_keys_are_refused(tmp_path, data, body, message):
    with pytest.raises(raschdif.DataError, match=message):
        run(tmp_path, data, body)
