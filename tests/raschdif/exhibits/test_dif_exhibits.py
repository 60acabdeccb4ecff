import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pages import LABELS, cells, drawn, footnotes, shows, through_libreoffice, through_pdflatex, write
from surveys import case, survey

import dif
import rasch
import raschdif
from dif.inference.variances import variance_checks
from raschdif import exhibits
from raschdif.document import Appendix, Marked, Panel, formats

FIVE = ["i1", "i2", "i3", "i4", "i5"]
ITEMS = ["wrong_track", "tea_party", "occupy"]
NAMES = {"tea_party": "Tea Party", "lib": "Liberal", "college": "College"}
EVERY_TERM = "(cons + lib) * college"
MODELS = {
    "M1": {"dif": EVERY_TERM, "anchors": "wrong_track"},
    "M2": {"dif": {"tea_party": "cons + lib + lib:college", "occupy": "cons + lib + cons:college"}},
    "M3": {"dif": {"tea_party": "cons + lib + cons:college", "occupy": "cons + lib + lib:college"}},
}


@pytest.fixture(scope="module")
def samples():
    made = {}
    for wave, data in survey("protest").groupby("wave"):
        fits = {
            name: dif.fit(data, ITEMS, trait=EVERY_TERM, method="laplace", variance_by=None, **terms)
            for name, terms in MODELS.items()
        }
        made[f"Wave {wave}"] = exhibits.Sample(fits, dif.compare(fits, pairs=[("M2", "M3")]), "M2")
    return made


@pytest.fixture(scope="module")
def section(samples):
    return exhibits.dif_section(samples, labels=NAMES, number="B-2")


def test_table_b2_compares_the_shown_model_and_labels_every_row(samples, section):
    summary, criteria, tests, *_ = section.tables
    assert (summary.number, criteria.number) == ("B-2a", "B-2b")
    assert str(summary.columns[1].spanner) == "M2 vs. M1"
    fits = samples["Wave 2"].models
    chi_square, df, _, aic, bic = cells(summary)["Wave 2"]
    assert (chi_square, df) == (pytest.approx(fits["M2"].deviance - fits["M1"].deviance), 4)
    assert (str(aic), str(bic)) == ("M1", "M2")  # as in the paper
    assert [str(row[0]) for row in criteria.body] == ["M1", "M2", "M3"] * 2
    assert cells(criteria)["Wave 2", "M3"] == pytest.approx([fits["M3"].deviance, 15, fits["M3"].aic, fits["M3"].bic])
    assert "number of answers (1,416; 2,973)" in footnotes(criteria)
    assert math.isnan(cells(tests)["Wave 1", "M2 vs. M3"][0].value)
    assert "neither model is nested" in footnotes(tests)


def test_coefficients_have_a_column_for_each_sample(samples, section):
    table = exhibits.Exhibits(section.tables)["coefficients"]
    assert [column.spanner for column in table.columns[1::2]] == ["Wave 1", "Wave 2"]
    first, second = (sample.fit.coefficients.loc["tea_party:lib:college"] for sample in samples.values())
    assert 0.001 < first.p_value < 0.01 < 0.05 < second.p_value
    expected = [Marked(first.estimate, "**"), first.se, Marked(second.estimate, ""), second.se]
    assert cells(table)["DIF in Tea Party", "Liberal × College"] == expected
    assert cells(table)["Sample size", "Persons"] == [472, None, 991, None]


def test_the_plot_shows_each_coefficient_on_its_row(samples, section):
    axes = drawn(section.figures[0]).axes[0]
    row = [label.get_text() for label in axes.get_yticklabels()].index("Tea Party: Liberal × College")
    points = [
        (x, line.get_markerfacecolor()) for line in axes.lines[1:] for x, y in line.get_xydata() if round(y) == row
    ]
    estimates = [sample.fit.coefficients.estimate["tea_party:lib:college"] for sample in samples.values()]
    assert [x for x, _ in points] == estimates
    assert [face == "white" for _, face in points] == [False, True]


def test_the_methods_paragraph_follows_the_settings(section):
    text = " ".join(map(str, section.methods))
    assert "We fitted M1, M2 and M3 by marginal maximum likelihood with the Laplace approximation, with one" in text
    assert "anchored on wrong_track" in text
    assert "1,416 answers of 472 persons in “Wave 1” and 2,973 answers of 991 persons in “Wave 2”" in text
    assert "depended on cons, Liberal, College, cons × College and Liberal × College." in text
    assert "BIC prefers" not in text  # the model to show was named


def methods(section):
    return " ".join(map(str, section.methods))


def test_the_methods_paragraph_claims_only_what_was_done():
    data = case("clean")
    options = {"trait": "group", "method": "laplace"}
    one, each = (dif.fit(data, FIVE, dif={"i2": "group"}, variance_by=by, **options) for by in (None, "group"))
    other = dif.fit(data, FIVE, dif={"i3": "group"}, variance_by=None, **options)
    fits = {"In i2": one, "In i3": other}
    sample = exhibits.Sample(fits, dif.compare(fits))
    text = methods(exhibits.dif_section({"": replace(sample, variances=variance_checks(sample.fit))}))
    assert "We fitted “In i2” and “In i3” by" in text
    assert "The anchors of every model included i1, i4 and i5." in text
    assert "the model that BIC prefers" in text
    assert "profile-likelihood intervals" in text
    assert "test" not in text  # the models are not nested, and there is one variance
    samples = {"A": exhibits.Sample({"M1": one}), "B": exhibits.Sample({"M1": each})}
    text = methods(exhibits.dif_section(samples, title="Again"))
    assert re.search("For “Again”, DIF was .* We fitted M1 \\(in “B”\\) by [^.]* a trait variance for each group", text)
    text = methods(exhibits.impact_section({}, {"": dif.anchor_sensitivity(one, anchors=["i1", "i4"])}))
    assert "with i1 and i4 in turn as the only anchor" in text


def test_the_table_of_terms_is_in_words():
    terms = {"tea_party": "ideology * college", "occupy": "ideology[liberal]"}
    fits = {"M1": dif.fit(survey("protest"), ITEMS, trait="ideology * college", dif=terms, method="laplace")}
    section = exhibits.dif_section({"": exhibits.Sample(fits | {"M2": fits["M1"]})}, labels=NAMES)
    rows = cells(exhibits.Exhibits(section.tables)["models"])
    assert rows["Trait"] == rows["DIF in Tea Party"] == ["ideology, College, ideology × College"]
    assert rows["DIF in occupy"] == ["ideology (liberal)"]


def test_each_sample_has_its_own_anchors_in_the_note():
    data = case("clean")
    fits = {item: dif.fit(data, FIVE, dif="group", anchors=item, method="laplace") for item in ("i1", "i2")}
    section = exhibits.dif_section({f"On {item}": exhibits.Sample({"": fit}) for item, fit in fits.items()})
    assert "On i1: Anchored on i1. Reference: group (A). On i2: Anchored on i2." in footnotes(section.tables[0])
    assert "anchor" not in methods(section)


def test_samples_that_show_different_models_say_which(samples):
    mixed = {"Wave 1": samples["Wave 1"], "Wave 2": replace(samples["Wave 2"], shown="M3")}
    tables = exhibits.Exhibits(exhibits.dif_section(mixed).tables)
    assert [str(row[1]) for row in tables["comparison"].body] == ["M2 vs. M1", "M3 vs. M1"]
    assert str(tables["coefficients"].columns[3].spanner) == "Wave 2 (M3)"


def test_separated_fixed_and_unasked_coefficients_show_as_such():
    data = case("separation")
    data["i3"] = data["i3"].where(data["group"] == "A")
    fit = dif.fit(data, FIVE[:4], dif="group", anchors="i1", constraints={"zero": ["i2:group[B]"]}, variance_by=None)
    tables = raschdif.tables(fit)
    rows = cells(tables["coefficients"])
    assert rows["DIF by group (B)", "i2"] == [Marked(0.0, "a"), None, None, None]
    assert math.isnan(rows["DIF by group (B)", "i3"][0].value)
    assert rows["DIF by group (B)", "i4"] == [Marked(-math.inf, "b"), None, -math.inf, fit.coefficients.upper.iloc[-1]]
    assert "Reference: group (A)" in footnotes(tables["coefficients"])
    assert cells(tables["models"])["Fixed at zero"] == ["i2: group (B)"]
    assert "What is not estimable is left out." in raschdif.figures(fit)[0].notes
    notes = exhibits.dif_section({"": exhibits.Sample({"": fit})}, labels={"i4": "Fourth"}).notes
    assert "(separation): Fourth: group (B)." in " ".join(notes)


def test_notes_name_the_bootstrap_the_design_and_pql():
    data = case("weights")

    def compared(bootstrap=0, **options):
        options |= {"trait": "group", "variance_by": None, "method": "laplace"}
        fits = {"DIF": dif.fit(data, FIVE, dif={"i1": "group"}, **options), "None": dif.fit(data, FIVE, **options)}
        return raschdif.tables(dif.compare(fits, bic="persons", bootstrap=bootstrap, workers=1))

    criteria, tests = compared(weights="w")
    assert "number of persons" in footnotes(criteria)
    assert "design-based" in footnotes(criteria)
    assert "Rao–Scott" in footnotes(tests)
    assert "simulated, from 9 surveys" in footnotes(compared(bootstrap=9)[1])
    (table,) = raschdif.tables(dif.fit(data, FIVE, method="pql"), variance_tests=True)
    assert "penalised quasi-likelihood" in footnotes(table)


def test_a_fit_that_did_not_converge_says_so_first(samples):
    failed = replace(samples["Wave 1"].fit, converged=False)
    assert footnotes(raschdif.tables(failed)["coefficients"]).startswith("The fit did not converge")
    assert "did not converge" in str(raschdif.figures(failed)[0].notes)


def test_variances_have_intervals_and_tests_and_clusters_their_effects():
    data = case("weights")
    data["school"] = (data["i1"] * 2 + np.arange(len(data)) % 6).astype(int)  # schools that differ
    fit = dif.fit(data, FIVE, trait="group", variance_by="group", cluster="school", method="laplace")
    tables = raschdif.tables(fit, variance_tests=True)
    assert cells(tables["variances"])["Persons: B"] == pytest.approx(dif.variance_intervals(fit).loc["B"].tolist()[:3])
    assert cells(tables["variances"])["Intraclass correlation"][0] == fit.icc
    assert [row[1] for row in tables["variance-tests"].body] == [
        dif.equal_variances_test(fit).statistic,
        dif.cluster_test(fit).statistic,
    ]
    assert cells(tables["cluster-effects"])["school 3"] == fit.cluster_effects.iloc[3].tolist()
    assert len(drawn(raschdif.figures(fit)["cluster-effects"]).axes[0].get_yticklabels()) == 8


@pytest.mark.parametrize(("model", "steps"), [("partial_credit", "separate"), ("rating_scale", "together")])
def test_every_ordinal_coefficient_has_a_row_of_its_own(model, steps):
    data = survey("verbal_aggression")
    items = [column for column in data if column.startswith("S1")][:3]
    fit = dif.fit(data, items, dif="gender", anchors=items[0], model=model, dif_steps=steps, method="laplace")
    rows = {key: row for key, row in cells(raschdif.tables(fit)["coefficients"]).items() if isinstance(key, tuple)}
    assert [row[0].value for row in rows.values() if isinstance(row[0], Marked)] == fit.coefficients.estimate.tolist()
    assert any(name.endswith("codes 1 to 2") for _, name in rows)
    section = exhibits.dif_section({"": exhibits.Sample({"": fit})})
    assert ("separate DIF in each step" in methods(section)) == (steps == "separate")


def test_impact_sensitivity_and_power_tables(samples):
    fit = samples["Wave 2"].fit
    impact, sensitivity = dif.impact(fit), dif.anchor_sensitivity(fit)
    gaps, scores, summary, by_anchor = exhibits.impact_section({"": impact}, {"": sensitivity}, labels=NAMES).tables
    assert cells(gaps)["Liberal × College"] == impact.gaps.loc["lib:college"].tolist()
    assert cells(scores)["cons = 0, Liberal = 1, College = 0"] == impact.scores.loc["cons=0, lib=1, college=0"].tolist()
    assert cells(summary)["Trait: Liberal"][4] == sensitivity.summary.n_same["trait:lib"]
    marks = [cell.mark for row in by_anchor.body for cell in row if isinstance(cell, Marked)]
    assert sum("†" in mark for mark in marks) == sensitivity.table.changed.sum() > 0
    power = dif.power(fit, effects={"tea_party:lib": 1.0}, replications=4, workers=1)
    (table,) = exhibits.power_section({"": power}, labels=NAMES).tables
    assert Marked(power.persons, "†") in [row[0] for row in table.body]
    assert "Tea Party: Liberal = 1.00" in footnotes(table)


def test_one_decision_flags_items_in_every_table_and_plot():
    data = survey("verbal_aggression")
    items = [column for column in data if column.startswith("S")][:12]
    data["group"] = data["gender"].where(data.index % 4 > 0, "other")
    screen = dif.screen(data, items, group="group", model="partial_credit", dif_steps="separate")
    # A decision that no p-value supports shows that nothing decides for itself.
    decided = replace(screen, items=screen.items.assign(flagged=[item == items[0] for item in items]))
    decided = replace(decided, effects=screen.effects.assign(matters=screen.effects["item"] == items[0]))
    tables = raschdif.tables(decided)
    of_items = ["screen", "screen-tests", "screen-classical", "screen-effects", "screen-steps"]
    assert tables.names == ["screen-means", "screen-pairs", "screen-styles", *of_items]
    for table in list(tables)[3:]:
        marked = {cell.value for row in table.body for cell in row if isinstance(cell, Marked) and "*" in cell.mark}
        assert {name.split(",")[0] for name in marked} == {items[0]}
    axes = drawn(raschdif.figures(decided)["screen"]).axes[0]
    assert ["*" in label.get_text() for label in axes.get_yticklabels()] == [True] + [False] * 11
    assert {round(y) for line in axes.lines[1:] if line.get_markerfacecolor() != "white" for y in line.get_ydata()} == {
        0
    }


def test_awkward_names_of_items_and_groups_reach_the_printed_page(tmp_path):
    rng, items, groups = np.random.default_rng(1), LABELS[:5], LABELS[5:]
    data = pd.DataFrame((rng.logistic(size=(450, 5)) < rng.normal(size=(450, 1))) * 1, columns=items)
    data["a: b"] = groups * 150
    fit = dif.fit(data, items, dif="`a: b`", anchors=items[0], method="laplace")
    sections = [
        exhibits.rasch_section({"$y$": rasch.fit_groups(data, items, by="a: b")}, r1c={"p_value": "asymptotic"}),
        exhibits.dif_section({"../up": exhibits.Sample({"_m": fit})}),
        exhibits.screen_section({"": dif.screen(data, items, group="a: b")}),
    ]
    assert Panel("DIF by a: b (教育)") in sections[1].tables[0].rows
    write(formats.files(Appendix("Title", sections), ["latex"], ["pdf"]), tmp_path)
    Appendix("Title", [replace(section, figures=()) for section in sections]).save(tmp_path / "appendix.docx")
    text = through_pdflatex(tmp_path / "appendix.tex")
    assert [label for label in LABELS if not shows(text, label)] == []
    text = through_libreoffice(tmp_path / "appendix.docx")
    assert [label for label in LABELS if label != "教育" and not shows(text, label)] == []
