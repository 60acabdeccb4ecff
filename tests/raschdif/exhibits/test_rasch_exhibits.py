"""The values of the cases have their sources in tests/reference/README.md."""

import math

import numpy as np
import pandas as pd
import pytest
from pages import cells, drawn, footnotes
from surveys import REFERENCE, case, survey

import rasch
import raschdif
from raschdif import exhibits
from raschdif.document import PAGE_HEIGHT, Marked, Panel

FIVE = ["i1", "i2", "i3", "i4", "i5"]
PROTEST = ["wrong_track", "tea_party", "occupy", "gridlock"]
ASYMPTOTIC = {"score_groups": "each", "p_value": "asymptotic"}


def simulated(persons, items, groups):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(persons, 1)) - np.linspace(-1, 1, items)
    answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1).add_prefix("item ")
    return answers.assign(group=[f"group {row % groups:02}" for row in range(persons)]), list(answers)


def test_table_b1_has_the_papers_panels_numbers_and_stars():
    data, paper = survey("protest"), pd.read_csv(REFERENCE / "table_b1.csv")
    data["ideology"] = pd.Categorical(data["ideology"], ["liberal", "moderate", "conservative"])
    data["education"] = pd.Categorical(data["education"], ["low", "high"])
    fits = {
        f"{n} items": rasch.fit_groups(data, PROTEST[:n], by=["ideology", "education"], missing="drop") for n in (3, 4)
    }
    b1a, b1b, *_ = exhibits.rasch_section(fits, r1c=ASYMPTOTIC, number="B-1").tables
    assert [(table.number, table.name) for table in (b1a, b1b)] == [("B-1a", "table-B-1a"), ("B-1b", "table-B-1b")]
    assert [row.title for row in b1a.rows if isinstance(row, Panel)] == ["liberal", "moderate", "conservative"]
    rows = [*b1a.body, *b1b.body]
    np.testing.assert_allclose([row[1:] for row in rows], paper.iloc[:, 3:], atol=0.015)
    assert [isinstance(row[0], Marked) for row in rows] == [0, 0, 1, 1, 1, 0, 1, 1, 0, 0, 1, 0]
    assert "with no missing answer" in footnotes(b1a)


def test_an_infinite_difficulty_shows_as_such_in_table_and_plot():
    fits = rasch.fit_groups(case("constant_in_group"), FIVE, by="group")
    tables = raschdif.tables(fits, **ASYMPTOTIC)
    assert cells(tables["difficulties"])["i5"][2:] == [math.inf, None]
    assert cells(tables["difficulties"])["i1"][2] == pytest.approx(-0.5380, abs=1e-4)
    assert "at its limit" in footnotes(tables["rasch-fit"])
    figure = raschdif.figures(fits)["difficulties"]
    assert [line.get_marker() for line in drawn(figure).axes[0].lines].count(">") == 1
    assert "An arrow at the edge is an infinite estimate." in figure.notes
    for notes in (footnotes(tables["difficulties"]), " ".join(figure.notes)):
        assert "all of them have an estimate for, which leaves out i5" in notes
    notes = exhibits.rasch_section({"": fits}, r1c=ASYMPTOTIC, labels={"i5": "Fifth"}).notes
    assert any(note.startswith("B: The difficulty of Fifth is +∞:") for note in notes)


@pytest.mark.parametrize("failing", [["B"], ["A", "B"]])
def test_a_group_without_a_fit_has_a_row_that_says_why(failing):
    data = case("clean")
    data.loc[data["group"].isin(failing), FIVE] = 0
    fits = rasch.fit_groups(data, FIVE, by="group")
    section = exhibits.rasch_section({"Scale": fits}, r1c=ASYMPTOTIC)
    row = cells(section.tables[0])["B"]
    assert math.isnan(row[0].value)
    assert row[3] == (data["group"] == "B").sum()
    assert fits.failures["B"] in footnotes(section.tables[0])
    assert any("B has no fit" in note for note in section.notes)
    assert "It could not be fitted in" in str(section.methods[0])
    assert bool(section.figures) == (len(failing) == 1)


def test_an_item_that_a_group_was_not_asked_is_blank():
    data = case("clean")
    data["i5"] = data["i5"].where(data["group"] == "A")
    table = raschdif.tables(rasch.fit_groups(data, FIVE, by="group"), **ASYMPTOTIC)["difficulties"]
    assert cells(table)["i5"][2:] == [None, None]
    assert "not asked" in footnotes(table)


def test_notes_say_where_a_p_value_comes_from():
    section = exhibits.rasch_section({"": rasch.fit(case("clean"), FIVE)}, r1c={"p_value": "simulated"})
    assert section.tables[0].body[0][3].mark == "a"
    assert "a Simulated" in footnotes(section.tables[0])
    assert "simulated" in " ".join(map(str, section.methods))
    assert "Rao–Scott" in footnotes(raschdif.tables(rasch.fit(case("weights"), FIVE, weights="w"))[0])


def test_thresholds_keep_their_codes_and_an_unused_category():
    fit = rasch.fit(case("unused_category") + 1, FIVE[:4], model="partial_credit")
    table = raschdif.tables(fit, **ASYMPTOTIC)["thresholds"]
    assert [column.spanner for column in table.columns[1::2]] == ["1 to 2", "2 to 3", "3 to 4"]
    assert cells(table)["i2"][:4] == [math.inf, None, -math.inf, None]
    assert cells(table)["i1"][::2] == fit.thresholds["estimate"][:3].tolist()
    figures = raschdif.figures(fit)
    panel = drawn(figures["category-curves"]).axes[0]
    np.testing.assert_allclose(sum(line.get_ydata() for line in panel.lines), 1)
    assert len(drawn(figures["thresholds"]).legends[0].texts) == 3


def test_diagnostic_tables_hold_the_fits_own_numbers():
    data = case("constant_in_group")
    fit = rasch.fit(data, FIVE)
    section = exhibits.diagnostics_section(
        {"": fit}, splits={"": {"group": data["group"]}}, item_sets={"": [FIVE[:2], FIVE[2:]]}, labels={"i1": "First"}
    )
    tables = exhibits.Exhibits(section.tables)
    tests = cells(tables["model-tests"])
    assert tests["Andersen, by group"][:2] == [pytest.approx(32.997, abs=0.001), 4]
    assert "Boundary fit" in footnotes(tables["model-tests"])
    assert tests["Martin-Löf, First and i2 against i3, i4 and i5"][0] == pytest.approx(
        fit.martin_lof([FIVE[:2], FIVE[2:]]).statistic, rel=1e-9
    )
    assert cells(tables["item-fit"])["First"] == pytest.approx(fit.item_fit().loc["i1"].tolist(), rel=1e-9)
    assert cells(tables["item-tests"])["First"][5] == fit.wald(data["group"])["p_holm"]["i1"]
    largest = fit.q3().where(~np.eye(5, dtype=bool)).max().max()  # the matrix is symmetric only up to rounding
    assert tables["residual-correlations"].body[0][1] == pytest.approx(largest, rel=1e-9)
    assert tables["reliability"].body[0][2:4] == (fit.reliability("marginal"), fit.reliability("separation"))


def test_martin_lof_follows_the_settings_and_is_claimed_only_if_made():
    fit, options = rasch.fit(case("clean"), FIVE), {"p_value": "simulated", "replications": 99, "seed": 7}
    section = exhibits.diagnostics_section({"": fit}, simulation=options)
    assert "99 tables with the observed margins (seed 7)" in footnotes(section.tables[0])
    assert "Martin-Löf's p-value was simulated" in str(section.methods[-1])
    section = exhibits.diagnostics_section({"": rasch.fit(case("weights"), FIVE, weights="w")})
    assert "Martin-Löf" not in " ".join(map(str, section.methods))


def test_odds_ratios_are_those_of_the_two_by_two_tables():
    data = case("clean")
    (a, b), (c, d) = pd.crosstab(data["i1"], data["i2"]).to_numpy()
    assert cells(raschdif.tables(rasch.odds_ratios(data, FIVE))[0])["i1 and i2"][0] == pytest.approx(a * d / (b * c))


def test_item_curves_are_logistic_and_points_are_observed_proportions():
    data = case("clean")
    fit = rasch.fit(data, FIVE)
    curve, points = drawn(raschdif.figures(fit)["item-curves"]).axes[0].lines
    np.testing.assert_allclose(curve.get_ydata(), 1 / (1 + np.exp(-1.1328 - curve.get_xdata())), atol=1e-4)
    np.testing.assert_allclose(points.get_ydata(), data.groupby(data[FIVE].sum(axis=1))["i1"].mean()[1:5])


def test_the_person_item_map_counts_frequencies():
    data = case("clean")
    patterns = data[FIVE].value_counts().reset_index()
    maps = [raschdif.figures(fit)[1] for fit in (rasch.fit(data, FIVE), rasch.fit(patterns, FIVE, counts="count"))]
    expanded, counted = ([bar.get_height() for bar in drawn(figure).axes[0].patches] for figure in maps)
    persons = data[FIVE].sum(axis=1).value_counts().sort_index().to_numpy()
    np.testing.assert_allclose(np.array(expanded) / sum(expanded), persons / persons.sum())
    np.testing.assert_allclose(counted, expanded)


def test_a_long_test_is_split_over_figures_that_name_every_item():
    data, items = simulated(600, 174, 1)
    figures = raschdif.figures(rasch.fit(data, items))
    assert max(figure.size[1] for figure in figures) <= PAGE_HEIGHT
    pages = [figure.to_matplotlib() for figure in figures if figure.name.startswith("difficulties")]
    assert len(pages) == 4
    assert [label.get_text() for page in pages for label in page.axes[0].get_yticklabels()] == items


def test_many_groups_of_many_items_get_an_overview():
    data, items = simulated(4000, 40, 40)
    (figure,) = (f for f in raschdif.figures(rasch.fit_groups(data, items, by="group")) if "difficulties" in f.name)
    assert sum(len(line.get_xdata()) for line in drawn(figure).axes[0].lines[1:]) == 40 * 40
    assert any("too many intervals" in note for note in figure.notes)


def test_long_labels_leave_room_for_the_plots():
    data, items = simulated(600, 6, 2)
    labels = {item: f"{item}: " + "Do you feel that caregiving is too demanding? " * 3 for item in items}
    for figure in raschdif.figures(rasch.fit_groups(data, items, by="group"), labels=labels):
        canvas = drawn(figure)
        assert min(min(axes.bbox.size) for axes in canvas.axes) > canvas.dpi


@pytest.mark.parametrize("label", ["Many words in a label. " * 30, "教育水平" * 9, "\U00013000" * 30])
def test_a_label_that_would_fill_the_plot_keeps_its_ends(label):
    data, items = simulated(300, 3, 2)
    data["group"] = label + data["group"]
    fits = rasch.fit_groups(data, items, by="group")
    for figure in raschdif.figures(fits, labels={item: label + item for item in items}):
        canvas = drawn(figure)
        assert min(min(axes.bbox.size) for axes in canvas.axes) > canvas.dpi / 2
        for legend in canvas.legends:
            assert [text.get_text()[-1] for text in legend.get_texts()] == ["0", "1"]


def test_what_has_no_exhibits_and_a_wrong_name_are_refused():
    with pytest.raises(rasch.DataError, match="A DataFrame has no tables"):
        raschdif.tables(case("clean"))
    with pytest.raises(rasch.DataError, match="Did you mean 'difficulties'"):
        raschdif.figures(rasch.fit(case("clean"), FIVE))["dificulties"]
