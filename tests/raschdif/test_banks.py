"""Scoring with published item parameters."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from surveys import reference, survey

import raschdif
from raschdif import DataError, make_calibration
from raschdif.cli import app

MIRT = reference("banks")
BANK = pd.DataFrame(
    {
        "a": [3.9, 2.4, 1.3, 2.9],
        "b1": [0.1, -0.8, -1.5, 0.4],
        "b2": [0.7, 0.1, -0.2, 1.1],
        "b3": [1.4, 1.2, 0.9, np.nan],
    },
    ["sad", "tired", "alone", "hopeless"],
)
EXAM = pd.DataFrame({"a": [1.2, 0.7, 2.1], "b": [-1.0, 0.3, 1.1], "c": [0.2, 0.0, 0.3]}, ["q1", "q2", "q3"])
TRAIT = np.linspace(-9, 9, 6001)


def table(text):
    return pd.read_csv(io.StringIO(text.replace(";", "\n")))


def chances(row, model):
    """(score, trait), from the textbook's formulas."""
    logits = row["a"] * (TRAIT - row.filter(regex="^b").dropna().to_numpy(float)[:, None])
    if model == "partial_credit":
        return softmax(np.vstack([0 * TRAIT, logits.cumsum(axis=0)]), axis=0)
    at_least = row.get("c", 0) + (1 - row.get("c", 0)) * expit(logits)
    return -np.diff(np.vstack([np.ones_like(TRAIT), at_least, 0 * TRAIT]), axis=0)


def enumerated(parameters, model):
    """Every pattern, with -1 for no answer, and its joint density with the trait."""
    items = [np.vstack([chances(row, model), np.ones_like(TRAIT)]) for _, row in parameters.iterrows()]
    patterns = list(itertools.product(*(range(-1, len(item) - 1) for item in items)))[1:]
    joint = [np.prod([item[x] for item, x in zip(items, row, strict=True)], axis=0) for row in patterns]
    return pd.DataFrame(patterns, columns=parameters.index), np.array(joint) * np.exp(-(TRAIT**2) / 2)


def moments(joint):
    mean = joint @ TRAIT / joint.sum(axis=1)
    return np.column_stack([mean, np.sqrt(joint @ TRAIT**2 / joint.sum(axis=1) - mean**2)])


@pytest.mark.parametrize("form", ["intercepts", "thresholds"])
@pytest.mark.parametrize(
    ("case", "name", "model"),
    [
        ("depression", "depression", "graded"),
        ("graded", "verbal_aggression", "graded"),
        ("partial_credit", "verbal_aggression", "partial_credit"),
        ("guessing", "math_exam", None),
    ],
)
def test_scores_match_mirt(case, name, model, form):
    mirt, data = MIRT[case], survey(name)
    if name == "verbal_aggression":
        data["S1WantCurse"] = data["S1WantCurse"].clip(upper=1)
    bank = make_calibration(pd.DataFrame(mirt[form]), model, lowest=0)
    for found, expected in (
        (bank.score(data).loc[mirt["rows"]], "scores"),
        (bank.score(data[mirt["short"]]).loc[mirt["rows"]], "short_scores"),
        (bank.score_table(), "by_sum"),
    ):
        np.testing.assert_allclose(found[["estimate", "se"]], mirt[expected], atol=1e-4)


@pytest.mark.parametrize(("parameters", "model"), [(BANK, "graded"), (BANK, "partial_credit"), (EXAM, "graded")])
def test_scores_and_a_short_forms_table_match_enumeration(parameters, model, tmp_path):
    raschdif.save_calibration(make_calibration(parameters, model=model, lowest=1), tmp_path / "bank.json")
    bank = raschdif.load_calibration(tmp_path / "bank.json")
    patterns, joint = enumerated(parameters, model)
    scores = bank.score(patterns.where(patterns >= 0) + 1)
    np.testing.assert_allclose(scores[["estimate", "se"]], moments(joint), atol=1e-5)
    np.testing.assert_allclose(scores[["t_score", "t_score_se"]], moments(joint) * 10 + [50, 0], atol=1e-4)
    assert (scores["score_100"].min(), scores["score_100"].max()) == pytest.approx((0, 100), abs=1e-3)

    short = list(parameters.index[[2, 0]])
    rows = (patterns[short] >= 0).all(axis=1) & (patterns.drop(columns=short) < 0).all(axis=1)
    by_sum = pd.DataFrame(joint[rows]).groupby((patterns.loc[rows, short] + 1).sum(axis=1).to_numpy()).sum()
    conversion = bank.score_table(short)
    assert list(conversion.index) == list(by_sum.index)
    np.testing.assert_allclose(conversion[["estimate", "se"]], moments(by_sum.to_numpy()), atol=1e-5)
    pd.testing.assert_frame_equal(bank.score(patterns.loc[rows, short] + 1), scores[rows], atol=1e-4, check_dtype=False)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Item ID,Item Stem,Slope,Threshold 1,Threshold 2;x,Sad,2,-1,0.5;y,Low,1,1,", {"model": "graded"}),
        ("No,Item ID,a,cb1,cb2,NCAT,Model;1,x,2,−1,0.5,3,GR;2,y,1,1,–,2,GR", {}),
        ("item,Slope (a),SE(a),b2,b1,b1_se;x,2,.1,0.5,-1,.2;y,1,.1,,1,.2;,,,,,", {"model": "graded"}),
        (",a1,d1,d2,d,g,u;x,2,2,-1,,,;y,1,,,-1,0,1", {"model": "graded"}),
        (f"item,a,b1,b2;x,{2 / 1.7},-1,0.5;y,{1 / 1.7},1,", {"model": "graded", "scaling": 1.7}),
    ],
)
def test_other_layouts_give_the_same_table(text, options):
    plain = make_calibration(table("item,a,b1,b2;x,2,-1,0.5;y,1,1,"), "graded", 1)
    found = make_calibration(table(text), lowest=1, **options)
    assert found.codes == {"x": (1, 2, 3), "y": (1, 2)}
    pd.testing.assert_frame_equal(found.score_table(), plain.score_table())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("item,a,b1,b2;x,2,-1,1", {"model": None}, "Give model as 'graded'"),
        ("item,a,b1,b2;x,2,-1,1", {"lowest": None}, "1 for the codes 1 to 3"),
        ("item,a,b1,b2;x,2,-1,1", {"scaling": 0}, "constant D"),
        ("item,a,b1,b2;x,2,-1,1;y,2,1,0.5", {}, "'y' are crossed"),
        ("item,a,d1,d2;x,2,-1,1", {}, "'x' are crossed"),
        ("item,a,d1,d2;x,2,-1,1", {"model": "partial_credit"}, "difficulties or intercepts"),
        ("item,a,d;x,2,-1", {}, "difficulties or intercepts"),
        ("item,a1,d0,d1,d2;x,2,0,1,-1", {}, "table says that its items are 'partial_credit'"),
        ("item,a1,ak1,ak2,d0,d1,d2;x,2,0.7,2,0,1,-1", {}, "nominal model of 'x'"),
        ("item,a,b1,b2,model;x,2,-1,1,GRM;y,1,0,1,GPCM", {}, "both graded and partial-credit"),
        ("item,a,b,d1,d2;x,2,0.3,1,-1", {}, "PARSCALE"),
        ("item,a,location,step1,step2;x,2,0.3,-1,1", {}, "'location' stands beside"),
        ("item,a,b1,b2,b3;x,2,-1,,1", {}, "missing for 'x'"),
        ("item,a,b1,b2,b3;x,2,-1,1,99", {}, "99 for a blank"),
        ("item,a,b1,b2,ncat;x,2,-1,0,2", {}, "do not suit the number of answers"),
        ("item,a,b1,b2;x,0.3,48,57", {}, "T-scores"),
        ("item,a,b1,b2;x,2314,-1,1", {}, "decimal points"),
        ("item,a,b1,b2;x,2.1 (0.2),-1,1", {}, r"'2.1 \(0.2\)' for 'x'"),
        ("item,a1,a2,d;x,2,1,0", {}, "several slopes"),
        ("item,b1,b2;x,-1,1", {}, "`fixed`"),
        ("item,a,b,lucky;x,2,1,0.2", {}, "column 'lucky'"),
        ("item,a,Thresholds,,;x,2,-1.1,0.2,1.3", {}, "column 'Unnamed: 3'"),
        ("item,a,b,Reverse scored;x,2,1,yes", {}, "`reverse`"),
        ("item,a,b,c;x,2,1,-2", {}, "IRTPRO"),
        ("item,a,b,u;x,2,1,0.9", {}, "upper asymptote of 'x'"),
        ("item,a,b1,b2,c;x,2,-1,1,0.2", {}, "Only a binary item"),
        ("item,a,b1,b2,c;x,2,-1,1,;y,1,0,,0.2", {}, "graded items cannot have guessing"),
        ("item,a,b;x,2,1;X,1,0", {}, "several rows"),
        ("a,b;2,1", {}, "do not name their items"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(text, options, message):
    with pytest.raises(DataError, match=message):
        make_calibration(table(text), **{"model": "graded", "lowest": 1} | options)


def test_partial_credit_thresholds_may_be_in_any_order():
    crossed = BANK.assign(b1=BANK["b2"], b2=BANK["b1"])
    patterns, joint = enumerated(crossed, "partial_credit")
    scores = make_calibration(crossed, "partial_credit", 0).score(patterns.where(patterns >= 0))
    np.testing.assert_allclose(scores[["estimate", "se"]], moments(joint), atol=1e-5)


def test_reversed_items_are_turned_round():
    answers = pd.DataFrame({"sad": [1, 4], "tired": [2, 4]})
    turned = make_calibration(BANK, "graded", 1, reverse="tired").score(answers.assign(tired=5 - answers["tired"]))
    pd.testing.assert_frame_equal(turned, make_calibration(BANK, "graded", 1).score(answers))


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"sad": [0, 2]}, "coded from 0, make the calibration again"),
        ({"sad": [2, 9]}, "9"),
        ({"sad": [1], "Tired ": [2]}, "Did you mean 'Tired '"),
        ({"age": [40]}, "none of the calibration's items"),
    ],
)
def test_doubtful_answers_are_refused(answers, message):
    with pytest.raises(DataError, match=message):
        make_calibration(BANK, "graded", 1).score(pd.DataFrame(answers))


def test_an_item_that_runs_the_other_way_is_noticed():
    data = survey("verbal_aggression").assign(S2DoCurse=lambda data: 2 - data["S2DoCurse"]).drop(columns="S1WantCurse")
    with pytest.raises(DataError, match=r"'S2DoCurse' fit .* turned round"):
        make_calibration(pd.DataFrame(MIRT["graded"]["thresholds"]), "graded", 0).score(data)


def test_the_command_line_goes_from_parameters_to_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    named = BANK.set_axis(["1.1", "1.10", "1.2", "007"])
    named.rename_axis("item").to_csv("bank.csv", sep=";", decimal=",")
    answers = pd.DataFrame({"patient": ["a", "b"], "1.10": [1, 4], "007": [2, 3]})
    answers.to_csv("clinic.csv", index=False)
    app("make-calibration bank.csv --model graded --lowest 1")
    app("score bank.json clinic.csv --id patient")
    app("score-table bank.json --items 1.10 007 --out short.csv")
    printed = " ".join(capsys.readouterr().out.split())
    assert "The data have 2 of the 4 items: 1.10, 007." in printed
    assert "under the graded response model" in printed
    assert "The items are 1.10 and 007." in printed
    expected = make_calibration(named, "graded", 1).score(answers)["t_score"]
    np.testing.assert_allclose(pd.read_csv("clinic-scores.csv")["t_score"], expected, atol=1e-5)
    with pytest.raises(DataError, match="exists"):
        app("score-table bank.json --out clinic.csv")
