"""Whole studies, from raw survey files to their known results.

The values of the cases have their sources in tests/reference/README.md.
"""

import re
import shutil

import docx
import numpy as np
import pandas as pd
import pytest
from studies import ITEMS, results_of, write_study
from surveys import CASES, ROOT, case, survey, survey_path

import dif
import rasch
import raschdif
from rasch import DataError
from raschdif.study.data.preparing import prepare
from raschdif.study.loading import load


def toml_in(page):
    return re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def summary(study, scale="S"):
    return results_of(study)["Rasch fits"][scale]["summary"]


def test_answers_coded_1_and_2_need_their_meaning(tmp_path):
    data = CASES / "coded_1yes_2no.csv"
    with pytest.raises(DataError, match="give positive and negative"):
        raschdif.run(write_study(tmp_path, data, f"[scales.S]\n{ITEMS}\n[rasch]"))
    found = results_of(write_study(tmp_path, data, f"[scales.S]\n{ITEMS}\npositive = 1\nnegative = 2\n[rasch]"))
    difficulties = found["Rasch fits"]["S"]["difficulties"]["estimate"]
    np.testing.assert_allclose(difficulties, [-1.1328, -0.3774, 0.0249, 0.5740, 0.9113], atol=1e-4)


@pytest.mark.parametrize(
    ("file", "coding"),
    [
        ("missing_codes.csv", "missing = [8, 9, -99]"),
        ("user_missing.sav", 'positive = "Yes"\nnegative = "No"'),
        ("qualtrics.csv", "positive = 1\nnegative = 2"),
    ],
)
@pytest.mark.parametrize(("complete", "persons", "loglik"), [("false", 200, -270.7340), ("true", 151, -217.9088)])
def test_one_survey_in_three_files(tmp_path, file, coding, complete, persons, loglik):
    body = f"[scales.S]\n{ITEMS}\n{coding}\n[rasch]"
    row = summary(write_study(tmp_path, CASES / file, body, data_keys=f"complete_cases = {complete}")).iloc[0]
    assert (row.n_persons, row.conditional_loglik) == (persons, pytest.approx(loglik, abs=1e-4))


def test_one_row_for_each_answer_gives_the_same_fit(tmp_path):
    long = case("clean").reset_index().melt(["index", "group"]).sample(frac=1, random_state=1)
    keys = 'person = "index"\nitem = "variable"\nanswer = "value"'
    row = summary(write_study(tmp_path, long, f"[scales.S]\n{ITEMS}\n[rasch]", data_keys=keys)).iloc[0]
    assert row.conditional_loglik == pytest.approx(-298.3723, abs=1e-4)


def test_the_first_manuals_study_takes_the_gss_to_word_and_latex(tmp_path):
    shutil.copy(survey_path("gss2018.dta"), tmp_path)
    stored = ROOT / "tests" / "data" / "format1" / "manual" / "gss2018.toml"
    text = stored.read_text(encoding="utf-8").replace('figures = ["pdf"]', "figures = []")
    (tmp_path / "gss2018.toml").write_text(text, encoding="utf-8")
    folder = raschdif.run(tmp_path / "gss2018.toml").folder
    found = raschdif.load_results(folder)["results"]["Rasch fits"]["Abortion"]

    groups = found["summary"]
    assert groups.n_persons.tolist() == [244, 186, 410, 135, 285, 131]
    np.testing.assert_allclose(groups.conditional_loglik, [-49.03, -11.81, -102.54, -26.07, -86.85, -37.86], atol=0.006)
    np.testing.assert_allclose(groups.r1c.drop(1), [2.768, 6.771, 6.590, 8.945, 25.560], atol=0.001)
    infinite = found["difficulties"].query("status == 'infinite'")
    assert infinite[["ideology", "education", "item"]].to_numpy().tolist() == [["liberal", "college", "abhlth"]]

    cells = {cell.text for table in docx.Document(folder / "appendix.docx").tables for cell in table._cells}
    latex = (folder / "appendix.tex").read_text(encoding="utf-8")
    for number in ("1,391", "25.560", "11.81"):
        assert any(number in cell for cell in cells)
        assert number in latex


def test_the_examples_of_the_reference_run(tmp_path):
    shutil.copy(survey_path("math_exam.csv"), tmp_path)
    first, *others = toml_in("study-file.md")
    additions = [block for block in others if "[data]" not in block]  # one with its own data is another study
    text = "\n".join([first, *additions, "[output]\nformats = []\nfigures = []"])
    (tmp_path / "exam.toml").write_text(text, encoding="utf-8")
    assert list(results_of(tmp_path / "exam.toml")) == [
        "Data",
        "Scale properties",
        "Loadings and fit",
        "Rasch fits",
        "Screening for DIF",
        "DIF models",
        "With one variance, by Laplace",
        "Summary",
    ]


def test_family_carers_dichotomised(tmp_path):
    import pyreadstat

    path = survey_path("family_carers.sav")
    items = [f"c8{k}cop{k - 1}" for k in range(2, 10)] + ["c90cop9"]
    turned = ["c82cop1", "c89cop8", "c90cop9"]
    body = f"""
        [scales.S]
        items = {items}
        positive = ["often", "always"]
        negative = ["never", "sometimes"]
        reverse = {turned}
        [rasch]
        by = "c161sex"
    """
    found = summary(write_study(tmp_path, path, body))

    raw = pyreadstat.read_sav(path)[0]
    answers = (raw[items] > 2).astype(float).where(raw[items].notna())
    answers[turned] = 1 - answers[turned]
    assert found["c161sex"].tolist() == ["Male", "Female"]
    expected = [rasch.fit(answers[raw.c161sex == code], items).conditional_loglik for code in (1, 2)]
    np.testing.assert_allclose(found.conditional_loglik, expected)


def test_cces_ordinal_items_in_states(tmp_path):
    """Two items are worded the other way, and the file's codes allow for that: all four correlate positively.

    So the study gets a copy in which those two run as worded. Reversing them must give the fit to the file itself.
    """
    items = ["angryracism", "whiteadv", "fearraces", "racerare"]
    data = survey("cces2016")
    assert (data[[*items, "ideo"]].corr() > 0).all(axis=None)
    as_worded = data.assign(**{item: 6 - data[item] for item in items[:2]})
    body = f"""
        [scales.S]
        items = {items}
        codes = [1, 2, 3, 4, 5]
        reverse = ["angryracism", "whiteadv"]
        [recode.ideology]
        from = "ideo"
        levels = {{ liberal = [1, 2], moderate = 3, conservative = [4, 5] }}
        reference = "moderate"
        [dif]
        dif = "ideology + collegeed"
        anchors = "angryracism"
        cluster = "state"
        method = "laplace"
    """
    study = write_study(tmp_path, as_worded, body)
    with pytest.raises(raschdif.DataError, match=r"runs? against the other items"):
        prepare(load(study), survey_path("cces2016.csv"))
    record = raschdif.load_results(raschdif.run(study).folder)
    found = record["results"]["DIF models"]["S"]["models"]["Model"]
    assert "Data" not in record["notes"]
    assert found["coefficients"].estimate["trait:ideology[liberal]"] < 0

    data = data.dropna(subset="ideo").assign(liberal=lambda d: 1 * (d.ideo < 3), right=lambda d: 1 * (d.ideo > 3))
    options = {"anchors": items[0], "cluster": "state", "method": "laplace", "model": "partial_credit"}
    fit = dif.fit(data, items, dif="liberal + right + collegeed", **options)
    assert found["deviance"] == pytest.approx(fit.deviance, abs=1e-3)
    estimate = found["coefficients"].estimate["whiteadv:ideology[liberal]"]
    assert estimate == pytest.approx(fit.coefficients.estimate["whiteadv:liberal"], abs=1e-4)


def test_a_filter_is_a_domain_of_the_design(tmp_path):
    """Group A fills only one of stratum 0's PSUs. Dropping the other rows would leave that stratum with one PSU."""
    data = case("weights")
    data["stratum"] = data.index % 4
    data["psu"] = np.where((data.stratum == 0) & (data.group == "A"), 0, data.index // 4 % 5)
    data.loc[data.group == "B", "w_pop"] = np.nan
    body = f'[design]\nweights = "w_pop"\nstrata = "stratum"\npsu = "psu"\n[scales.S]\n{ITEMS}\n[rasch]'
    found = results_of(write_study(tmp_path, data, body, data_keys='keep = { group = "A" }'))["Rasch fits"]["S"]

    items = [f"i{k}" for k in range(1, 6)]
    domain = rasch.fit_groups(data, items, by="group", weights="w", strata="stratum", psu="psu")["A"]
    pd.testing.assert_frame_equal(found["difficulties"], domain.difficulties)


def test_a_stratum_that_is_filtered_out_needs_no_second_psu(tmp_path):
    data = case("weights").assign(stratum=lambda d: d.index % 4, psu=lambda d: d.index // 4 % 5 * (d.stratum > 0))
    body = f'[design]\nweights = "w"\nstrata = "stratum"\npsu = "psu"\n[scales.S]\n{ITEMS}\n[rasch]'
    run = raschdif.run(write_study(tmp_path, data, body, data_keys="drop = { stratum = 0 }"))
    found = raschdif.load_results(run.folder)["results"]["Rasch fits"]["S"]["difficulties"]
    rest = rasch.fit(data[data.stratum > 0], [f"i{k}" for k in range(1, 6)], weights="w", strata="stratum", psu="psu")
    pd.testing.assert_frame_equal(found, rest.difficulties)
    assert "w (sampling weights), stratum (strata)" in run.appendix.sections[0].methods[1]
