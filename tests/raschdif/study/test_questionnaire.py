"""Factors, loadings, invariance and several scales, from the study file to the report."""

import json

import numpy as np
import pandas as pd
import pytest
from studies import write_study
from surveys import survey, survey_path

import dif
import raschdif
from raschdif.cli import main

SCALES = {name: [f"{name.lower()}{k}" for k in range(1, 6)] for name in "XYZ"}
DECLARED = "".join(f"[scales.{name}]\nitems = {json.dumps(items)}\n" for name, items in SCALES.items())
SCREEN = '[[screen]]\ngroup = "sex"\n'
WANTS = [f"S{k}Want{way}" for k in range(1, 5) for way in ("Curse", "Scold", "Shout")]
SETS = {way: [item for item in WANTS if way in item] for way in ("Curse", "Shout")}
ANGER = f"[scales.Anger]\nitems = {json.dumps(WANTS)}\nnegative = 0\npositive = [1, 2]\n"
FACTORS = "".join(f"factors.{name} = {json.dumps(items)}\n" for name, items in SETS.items())


def questionnaire(n=900, seed=0):
    """Three scales whose traits correlate by 0.5 within the sexes. Men are a standard deviation higher on X alone."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"sex": rng.choice(["female", "male"], n), "weight": rng.uniform(0.5, 2, n)})
    data["school"] = rng.integers(60, size=n)
    traits = rng.multivariate_normal(np.zeros(3), (np.eye(3) + 1) / 2, n)
    traits[:, 0] += data.sex == "male"
    for trait, items in zip(traits.T, SCALES.values(), strict=True):
        for k, item in enumerate(items):
            data[item] = (rng.logistic(1.8 * trait + 0.4 * k - 1) > 0).astype(float)
    return data


def run(folder, data, body, **keys):
    """The run, its results, and the report's words."""
    output = '\n[output]\nformats = ["text"]\nfigures = []\n'
    done = raschdif.run(write_study(folder, data, body, output=output, **keys))
    words = " ".join((done.folder / "appendix.txt").read_text(encoding="utf-8").split())
    return done, raschdif.load_results(done.folder)["results"], words


def assert_same(shown, expected, atol=1e-6):
    np.testing.assert_allclose(np.asarray(shown, float), np.asarray(expected, float), atol=atol, rtol=1e-6)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    data = questionnaire()
    data.loc[::7, "x2"] = np.nan
    sections = '[[invariance]]\ngroup = "sex"\n[[gaps]]\ngroup = "sex"\n[correlations]\nby = "sex"\n'
    body = f'{DECLARED}[rasch]\np_value = "asymptotic"\n{SCREEN}{sections}'
    return data, *run(tmp_path_factory.mktemp("whole"), data, body)


def test_several_scales_open_with_their_means_gaps_and_verdicts(whole):
    data, done, results, words = whole
    assert words.startswith("Appendix ======== Findings -------- Table 1. Scales, groups and gaps")
    for name, items in SCALES.items():
        shown, screen = results["Summary"]["Screening for DIF"][name], results["Screening for DIF"][name]
        plain = (data[items].mean(axis=1) * 5).groupby(data.sex).agg(["size", "mean", "std"])
        assert_same(shown[["n_persons", "plain_mean", "plain_sd"]], plain)
        size, mean, sd = plain.loc["male"]
        gap = screen["means"].loc["male", ["unadjusted", "estimate", "lower", "upper"]]
        numbers = " ".join(f"{value:z.2f}" for value in (mean, sd, *gap))
        assert f"male {size:.0f} {numbers} {screen['verdict']}" in words
    in_text = [table.name for table in done.appendix.tables if not table.detail]
    assert [name for name in in_text if name.endswith(("-x", "-y", "-z"))] == []


def test_in_the_summary_a_testlet_counts_for_as_much_as_its_parts(tmp_path):
    data, items = questionnaire(), SCALES["X"]
    data[items] += 1 + data[SCALES["Y"]].to_numpy() * [1, 1, 1, 0, 1]  # nobody has the highest answer to x4
    data.loc[::3, "x5"] = np.nan
    data.loc[1::3, ["x1", "x2", "x3"]] = np.nan
    scale = f'[scales.X]\nitems = {json.dumps(items)}\ncodes = [1, 2, 3]\ntestlets.story = ["x1", "x2", "x3"]\n'
    shown = run(tmp_path, data, scale + SCREEN)[1]["Summary"]["Screening for DIF"]["X"]
    assert_same(
        shown[["plain_mean", "plain_sd"]], (data[items].mean(axis=1) * 5).groupby(data.sex).agg(["mean", "std"])
    )


def test_the_summary_shows_the_ends_of_many_groups_and_keeps_them_all(tmp_path):
    data = questionnaire(650).assign(region=[f"r{k % 13:02}" for k in range(650)])
    done, results, _ = run(
        tmp_path, data, f'{DECLARED}[screen]\ngroup = "region"\nsamples = ["X", "Y"]\nslopes = "equal"'
    )
    gaps = results["Summary"]["Screening for DIF"]["X"]["estimate"].drop("r00")
    assert len(gaps) == 12
    assert [row[1] for row in done.appendix.tables[0].body[:3]] == ["r00", gaps.idxmin(), gaps.idxmax()]
    assert "screen-means-x" in [table.name for table in done.appendix.tables if not table.detail]


def test_each_section_has_its_functions_numbers(whole):
    data, _, results, words = whole
    fit, shown = dif.fit(data, SCALES["X"]), results["Loadings and fit"]["X"]
    assert_same(shown["indices"], fit.indices())
    without = results["Scale properties"]["X"]["items"]["alpha_without"]
    assert f"x1 {fit.loadings['trait']['x1']:.2f} {without['x1']:.2f}" in words
    assert f"X {fit.omega:.2f} {fit.indices()['statistic']:.2f} 5 " in words

    found, shown = dif.invariance(data, SCALES["X"], group="sex"), results["Measurement invariance by sex"]["X"]
    assert_same(shown["table"].drop(columns="against"), found.table.drop(columns="against"))
    assert found.reading in words
    assert found.reading in raschdif.tables(found)[0].notes

    found = dif.correlations({name: dif.fit(data, items, trait="sex") for name, items in SCALES.items()}, by="sex")
    assert_same(results["Correlations between scales"]["groups"]["male"], found.groups["male"].pairs)
    both = (*found.pairs.iloc[0][["estimate", "lower", "upper"]], found.groups["female"].estimate["X"]["Y"])
    assert "X and Y 900 {:.2f} {:.2f} {:.2f} {:.2f}".format(*both) in words
    assert raschdif.tables(found).names == ["scale-correlations", "scale-correlations-within"]

    found = dif.compare_gaps({name: dif.screen(data, items, group="sex") for name, items in SCALES.items()})
    assert_same(results["Gaps by sex on different scales"]["differences"].drop(columns="p_holm"), found.differences)
    assert "they differ significantly in 2 of 3 comparisons" in words
    assert "on “X”, less that on “" in words
    assert len(raschdif.tables(found)[0].body) == 3


@pytest.mark.parametrize("design", [{"weights": "weight", "psu": "school"}, {"psu": "school"}])
def test_scales_that_lack_different_persons_are_joined_under_a_design(tmp_path, design):
    data = questionnaire(600)
    data.loc[:59, SCALES["X"]] = data.loc[40:119, SCALES["Y"]] = np.nan
    keys = "".join(f'{key} = "{column}"\n' for key, column in design.items())
    body = f'{DECLARED}[design]\n{keys}{SCREEN}[gaps]\ngroup = "sex"\n[correlations]\n'
    _, results, _ = run(tmp_path, data, body)
    found = dif.correlations({name: dif.fit(data, items, **design) for name, items in SCALES.items()})
    assert_same(results["Correlations between scales"]["overall"], found.pairs)
    found = dif.compare_gaps({name: dif.screen(data, items, group="sex", **design) for name, items in SCALES.items()})
    assert_same(results["Gaps by sex on different scales"]["differences"]["se"], found.differences["se"])
    men = data[(data.sex == "male") & data.x1.notna()]
    mean = np.average(men[SCALES["X"]].sum(axis=1), weights=men.weight if "weights" in design else None)
    assert results["Summary"]["Screening for DIF"]["X"]["plain_mean"]["male"] == pytest.approx(mean)


def test_a_few_who_answered_both_scales_do_not_show_between_the_groups(tmp_path):
    data = questionnaire()
    data.loc[:199, "sex"] = "other"
    data.loc[2:99, SCALES["X"]] = data.loc[100:199, SCALES["Y"]] = np.nan
    _, results, words = run(tmp_path, data, f'{DECLARED}[correlations]\nby = "sex"')
    shown = results["Correlations between scales"]["groups"]
    smaller, larger = data.sex[200:].value_counts().index[::-1]
    assert [shown[group].iloc[0][["estimate", "n_persons"]].isna().all() for group in ("other", smaller, larger)] == [
        *(True, True, False)
    ]
    assert all(table["estimate"].iloc[1:].notna().all() for table in shown.values())
    assert "withheld, as they would single out fewer than 5 persons" in words


def test_a_person_alone_in_a_group_changes_nothing(tmp_path):
    data, sections = questionnaire(300), '[invariance]\ngroup = "sex"\nsamples = "X"\n[gaps]\ngroup = "sex"\n'
    body, shared = f'{DECLARED}{SCREEN}{sections}[correlations]\nby = "sex"', []
    data.loc[0, "sex"] = "other"
    for answer in (0, 1):
        data.loc[0, [item for items in SCALES.values() for item in items[:3]]] = answer
        shared.append(run(tmp_path, data, body)[2])
    assert shared[0] == shared[1]
    assert "Latent correlations" in shared[0]


def test_what_cannot_be_had_is_withheld_with_the_reason(tmp_path):
    data = questionnaire(400)
    data["y1"] = data.y1 + data.y2
    data.loc[(data.sex == "male") & (data.y1 == 1), "y1"] = 2
    body = f"""[scales.X]\nitems = ["x1", "x2", "x3"]\n[scales.Y]\nitems = ["y1", "y3", "y4", "y5"]\nmodel = "graded"
[recode.y1]\ncodes = [0, 1, 2]\n[rasch]\nproperties = false\nloadings = true\n{SCREEN}[invariance]\ngroup = "sex"\n"""
    _, results, words = run(tmp_path, data, body)
    assert results["Loadings and fit"]["X"]["indices"] is None
    assert "no degrees of freedom are left to test its fit" in words
    assert results["Loadings and fit"]["Y"]["model"] == "graded"
    assert list(results["Measurement invariance by sex"]) == ["X"]
    assert "Y: there are no invariance models. Nobody answered 1 to 'y1' in" in words


def test_a_scales_factors_are_its_models_unless_one_has_its_own(tmp_path):
    models = "[dif.models]\nSets = {}\nOne = { factors = {} }\n"
    body = f'{ANGER}{FACTORS}[rasch]\n[dif]\nshow = "Sets"\nloadings = true\n{models}'
    _, results, words = run(tmp_path, survey_path("verbal_aggression.csv"), body)
    data = survey("verbal_aggression")[WANTS].clip(upper=1)
    fit, shown = dif.fit(data, WANTS, factors=SETS), results["DIF models"]["Anger"]
    assert shown["models"]["Sets"]["deviance"] == pytest.approx(fit.deviance)
    assert shown["models"]["One"]["deviance"] == pytest.approx(dif.fit(data, WANTS).deviance)
    assert_same(shown["loadings_and_fit"]["loadings"], fit.loadings)
    assert_same(results["Loadings and fit"]["Anger"]["loadings"], fit.loadings)
    estimate, se = fit.factors.loc["S1WantShout", ["estimate", "se"]]
    assert f"Slope on the factor “Shout” S1WantShout {estimate:.3f} ({se:.3f})" in words
    assert f"the main trait makes up {fit.omega:.0%} of the plain score's variance" in words
    assert "“Sets” (bifactor two-parameter logistic) and “One” (two-parameter logistic)" in words
    assert "Gibbons, R. D." in words


def test_equal_slopes_with_factors_are_not_the_rasch_model_and_a_boundary_is_marked():
    data = questionnaire()
    sets = {"none": ["x1", "y1"], "own": SCALES["Y"][1:]}
    data["y1"] = data.x3.where(data.x1 == 0, data.x3 * data.x4)  # which runs against x1, at the same trait
    fit = dif.fit(data, ["x1", "x2", "x5", *SCALES["Y"]], factors=sets, slopes="equal", shape="normal")
    section = raschdif.exhibits.dif_section({"": raschdif.exhibits.Sample({"": fit})}, loadings=True)
    words = " ".join(" ".join(map(str, [*section.methods, *section.tables])).split())
    assert "Slope on the factor “none” x1 0.000a y1 0.000a" in words
    assert words.count("a At its boundary of zero") == 2
    assert "Rasch" not in words
    assert "adaptive" not in words


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('factors = { a = ["z1", "z2"], b = ["z2", "z3"] }\n[dif]', "only one factor"),
        ('factors = { a = ["z1", "x2"] }\n[dif]', "x2"),
        ('[dif]\nfactors = { a = "z1" }', "two or more items"),
        ('[dif]\nfactors = { a = ["z1", "z9"] }', "no scale has an item 'z9'"),
        ('[invariance]\ngroup = "sex"', r"No \[\[screen\]\] of 'X'"),
        ('[correlations]\nsamples = "X"', "two scales or more"),
        ('[scales.W]\nitems = ["z1", "x2", "y3"]\n[correlations]', "both have 'x2'"),
        (
            '[samples]\nF = { scale = "X", keep.sex = "female" }\n'
            'M = { scale = "Y", keep.sex = "male" }\n[correlations]',
            "no persons in common",
        ),
    ],
)
def test_wrong_keys_are_refused(tmp_path, body, message):
    with pytest.raises(raschdif.DataError, match=message):
        run(tmp_path, questionnaire(200), DECLARED + body)


@pytest.mark.parametrize("apart", [False, True])
def test_init_correlates_the_scales_that_the_same_persons_answered(tmp_path, apart):
    data = questionnaire().drop(columns=["weight", "school"])
    if apart:
        data.loc[:449, SCALES["X"]] = data.loc[450:, SCALES["Y"]] = np.nan
    data.to_csv(tmp_path / "data.csv", index=False)
    main(["init", str(tmp_path / "data.csv"), "--group", "sex", "--out", str(tmp_path / "study.toml")])
    lines = (tmp_path / "study.toml").read_text(encoding="utf-8").splitlines()
    sections = {line.split()[0] for line in lines if line.startswith("[")}
    assert ("[[invariance]]" in sections, "[correlations]" in sections) == (True, not apart)
