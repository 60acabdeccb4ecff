"""A study's findings agree with its tables, and are the same in the terminal, the documents and results.json."""

import re

import numpy as np
import pandas as pd
import pytest
from enumeration import draw
from evidence import check_findings
from studies import ITEMS, write_study
from surveys import CASES, ROOT, survey_path

import raschdif
from raschdif.document import Marked

SCALE = f"[scales.S]\n{ITEMS}\n"


def first_page(folder, body, data=CASES / "clean.csv", **keys):
    study = write_study(folder, data, SCALE + body, output='\n[output]\nformats = "text"\nfigures = []', **keys)
    run = raschdif.run(study)
    check_findings(*run.appendix.sections)
    return run, " ".join(run.findings.split())


def test_the_findings_open_the_document_end_the_terminal_and_hold_the_results(tmp_path):
    run, page = first_page(tmp_path, '[rasch]\nby = "group"\n[screen]\ngroup = "group"')
    assert (run.folder / "appendix.txt").read_text(encoding="utf-8").startswith(f"Appendix\n========\n\n{run.findings}")
    assert repr(run).endswith(f"{run.findings}\n\nThe results are in {run.folder}")

    record = raschdif.load_results(run.folder)
    titles = {table.number: str(table.title) for table in run.appendix.tables}
    sources = {(found["topic"], titles[found["table"]]) for found in record["findings"] if found["table"]}
    assert sources >= {
        ("structure", "Dimensionality"),
        ("structure", "Fit of the Rasch model: S"),
        ("reliability", "Reliability and targeting"),
        ("comparison", "Means by group: S"),
    }
    assert all(found["text"].removesuffix(".") in page for found in record["findings"])
    assert f"alpha is {record['results']['Scale properties']['S']['summary']['alpha']:.2f}" in page
    gap = record["results"]["Screening for DIF"]["S"]["means"].loc["B", ["estimate", "lower", "upper"]]
    said = re.search(
        r"Against “A” \([\d,]+ persons\), “B” \([\d,]+\) is (\S+) SD \((\S+) to (\S+)\)", page.replace("−", "-")
    ).groups()
    assert list(map(float, said)) == pytest.approx(gap.tolist(), abs=0.005)
    assert "Who was left out? Nobody" in page
    assert "A high score on “S” means" in page
    assert "How to read this page." in page


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        ("[rasch]", "Can the groups be compared? This was not examined."),
        ('[dif]\ndif.i2 = "group"', "Does it hold together? This was not examined."),
        ('[dif]\ndif.i2 = "group"', "which takes 4 items to work alike in all groups, 1 item may differ by group"),
    ],
)
def test_the_page_says_what_was_assumed_or_not_examined(tmp_path, body, sentence):
    assert sentence in first_page(tmp_path, body)[1]


def survey(persons, shifts=(0,) * 5, *, slopes=(1,) * 5):
    """Two groups. `shifts` are the second's DIF."""
    rng, group = np.random.default_rng(0), np.arange(persons) % 2
    trait = rng.normal(size=persons)
    answers = [draw(rng, a * trait + shift * group, [[0]])["i1"] for a, shift in zip(slopes, shifts, strict=True)]
    return pd.concat(answers, axis=1, keys=[f"i{k}" for k in range(1, 6)]).assign(group=np.where(group, "B", "A"))


def test_the_protest_study_opens_with_its_theory_and_advises_nothing_from_pooled_groups(tmp_path):
    run = raschdif.run(ROOT / "tables" / "protest.toml", out=tmp_path)
    check_findings(*run.appendix.sections)
    opening, rest = " ".join(run.findings.split()).split("(Table B-2b)", 1)
    assert "is “M2” in every sample, by BIC" in opening and "“M3” fits worse than “M2” in every sample" in opening
    assert "“M2” is rejected against “M1” in “4 items” (p = .019), and nowhere else" in rest
    assert "reverse it" not in rest and "separate scales" not in rest and "within each group before" in rest
    assert (tmp_path / "appendix.txt").read_text(encoding="utf-8").count("rebuilt") == 1


def test_a_model_without_dif_that_bic_prefers_is_said_to_be_rejected_and_the_impact_names_its_own(tmp_path):
    body = '[dif]\nimpact = true\nanchor_sensitivity = true\n[dif.models]\n"No DIF" = {}\n'
    body += 'Some = { dif = "group", anchors = "i1" }'
    page = first_page(tmp_path, body, survey(2000, (0, 0.35, 0, -0.1, 0)))[1]
    assert "best for its size is “No DIF”, by BIC" in page and "“No DIF” is rejected against “Some” (p" in page
    assert "In “Some”, allowing for the items' differences moves" in page
    assert "It rests on 2,000 persons. In the trait, against group (A), the difference is" in page


@pytest.mark.parametrize(
    ("persons", "room"), [(124, "a large difference cannot be ruled out"), (20000, "rule out even")]
)
def test_finding_nothing_comes_with_what_could_have_been_missed(tmp_path, persons, room):
    data = survey(persons + 6)
    data.loc[:5, "group"] = None
    page = first_page(tmp_path, '[screen]\ngroup = "group"', data)[1]
    assert "No item stands out" in page and room in page
    assert f"used {persons:,}. The commonest reason for leaving one out was “group is missing”, with 6" in page


def test_unequal_slopes_disorder_and_poor_targeting_are_said_where_r1c_finds_nothing(tmp_path):
    data = pd.read_csv(survey_path("depression.csv"))
    body = f"[scales.S]\nitems = {list(data.columns[3:])}\ncodes = [0, 1, 2, 3, 4]\n[rasch]"
    run = raschdif.run(write_study(tmp_path, data, body))
    check_findings(*run.appendix.sections)
    page = " ".join(run.findings.split())
    assert (
        "finds no fault" in page and "(p < .001; loadings 0.82 to 0.92), which the strict Rasch model rules out" in page
    )
    assert "disordered in “DESC_2_5” and “DESC_2_10”" in page and "aimed above these persons" in page


@pytest.mark.parametrize(("shift", "advice"), [(0, "reverse it if need be"), (1.5, "within each group before")])
def test_advice_from_pooled_answers_stands_only_if_the_groups_answer_alike(tmp_path, shift, advice):
    data = survey(1500, (0, 0, shift, 0, 0), slopes=(1.5, 1.5, 1.5, 1.5, -1))
    assert advice in first_page(tmp_path, '[rasch]\n[screen]\ngroup = "group"', data, data_keys='as_coded = ["i5"]')[1]


def test_infinite_differences_and_gaps_that_are_unknown_are_not_passed_over(tmp_path):
    data = survey(600, (0, 0, 1.5, 0, 0))
    data.loc[data["group"] == "B", "i2"] = 1
    data.loc[:29] = [1, 1, 1, 1, 1, "C"]
    body = '[screen]\ngroup = "group"\n[dif]\ntrait = "group"\ndif = { i2 = "group[B]", i3 = "group[B]" }'
    page = first_page(tmp_path, body, data)[1]
    assert "; the answers give no gap for “C”" in page and "the clearest finite difference is" in page
    assert "The difference is infinite in the trait for group (C) and on “i2” for group (B)" in page


def test_a_difference_in_one_step_names_it(tmp_path):
    data = survey(1000)
    data.loc[(data["group"] == "B") | (data.index % 8 == 0), "i2"] *= 1 + data.index.to_series() // 8 % 2
    page = first_page(
        tmp_path, '[recode.i2]\ncodes = [0, 1, 2]\n[dif]\ndif.i2 = "group"\ndif_steps = "separate"', data
    )[1]
    assert "on “i2” (codes 1 to 2) for group (B)" in page


def test_models_that_cannot_be_compared_are_said_not_to_be(tmp_path):
    body = '[dif]\nmethod = "pql"\n[dif.models]\nNone = {}\nSome.dif.i2 = "group"'
    assert "not compared, so nothing here speaks for “None”" in first_page(tmp_path, body, survey(300))[1]


def test_a_bend_is_not_taken_for_distortion_and_given_is_explained(tmp_path):
    rng = np.random.default_rng(0)
    age, trait = rng.uniform(-1.7, 1.7, 1500), 1.4 * rng.normal(size=1500)
    answers = {f"i{k}": trait + (-1) ** k * 1.5 * (age**2 - 1) + rng.logistic(size=1500) > 0 for k in range(1, 6)}
    data = pd.DataFrame(answers).astype(int).assign(age=age, group=np.arange(1500) % 2)
    page = first_page(tmp_path, '[screen]\nalong = "age"\ngiven = "group"', data)[1]
    assert "Undecided. Plain scores give another trend, but that may be due to chance or to a bend" in page
    assert "plain scores are regressed on it" in page


def test_the_summary_has_every_screen_and_marks_a_plain_gap_that_its_means_do_not_show(tmp_path):
    data = survey(1200).assign(wave=np.arange(1200) // 600)
    data["i2"] = data["i2"].mask((data["group"] == "B") & (data["wave"] == 1))
    body = "[samples.One]\nkeep.wave = 0\n[samples.Two]\nkeep.wave = 1\n"
    body += "".join(f'[[screen]]\ngroup = "group"\nsamples = "{name}"\n' for name in ("One", "Two"))
    run, page = first_page(tmp_path, body, data)
    rows = run.appendix.tables[0].body
    assert [row[0] for row in rows] == ["One", None, "Two", None]
    assert [isinstance(row[5], Marked) for row in rows[1::2]] == [False, True]
    assert ["which alone lowers its plain scores" in part for part in page.split("Two ~")] == [False, True]


def test_an_item_that_does_not_vary_is_not_said_to_measure(tmp_path):
    page = first_page(tmp_path, "[rasch]", survey(400, slopes=(2,) * 5).assign(i5=1))[1]
    assert "Answers to “i5” do not vary, or cannot be set against the other answers" in page
