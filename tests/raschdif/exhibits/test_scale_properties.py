import numpy as np
import pandas as pd
import pytest
from enumeration import draw
from evidence import check_findings
from pages import cells, footnotes
from surveys import case

import rasch
import raschdif
from raschdif import exhibits

STEPS = [[-1, 0], [-0.5, 0.5], [0, 1]]


def two_sets(correlation, persons=1500):
    rng = np.random.default_rng(0)
    traits = 1.5 * rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], persons).T
    return pd.concat(
        [draw(rng, trait, STEPS).add_prefix(name) for name, trait in zip("ab", traits, strict=True)], axis=1
    )


def section_of(data, **options):
    fit = rasch.fit(data, data.columns, model="partial_credit")
    section = exhibits.scales_section({"Scale": fit}, **options)
    check_findings(section)
    topics = ("structure", "reliability", "next")
    said = {topic: " ".join(f.text for f in section.findings if f.topic == topic) for topic in topics}
    return fit, exhibits.Exhibits(section.tables), said


def test_a_split_is_said_in_words_and_shown_by_item():
    fit, tables, said = section_of(two_sets(0.4), labels={"ai1": "First"}, item_sets={"Scale": [["ai1", "ai2", "ai3"]]})
    correlation, alpha = fit.dimensionality().correlation["estimate"], fit.scale_summary()["alpha"]
    assert "two things, not one: “First”, “ai2” and “ai3” differ from the other 3" in said["structure"]
    assert f"correlate at {correlation:.2f}" in said["structure"]
    assert f"alpha is {alpha:.2f}" in said["reliability"]
    assert "separate scales" in said["next"]
    assert [row[-1] for row in tables["items Scale"].body] == list("AAABBB")
    assert cells(tables["items Scale"])["First"][:3] == pytest.approx(fit.answer_shares().loc["ai1"].tolist())
    assert tables["latent-correlations"].body[0][2] == pytest.approx(correlation, abs=0.002)


def test_one_dimension_leaves_nothing_to_do():
    _, tables, said = section_of(two_sets(1.0))
    assert (said["structure"], said["next"]) == ("The 6 items hold together: they measure one thing.", "")
    assert tables.names == ["scales", "dimensionality", "items Scale"]


def test_items_with_nothing_in_common_do_not_hold_together():
    noise = pd.DataFrame(np.random.default_rng(0).integers(3, size=(1000, 5))).add_prefix("q")
    said = section_of(noise)[2]
    assert "do not hold together" in said["structure"]
    assert "not reliable" in said["reliability"]


def test_a_repeated_item_and_a_floor_are_reported():
    data = two_sets(1.0)
    data["bi1"] = data["bi1"].where(data.index % 2 == 0, data["ai1"])
    data.iloc[:400] = 0
    _, tables, said = section_of(data)
    assert "One pair of items overlaps (“ai1” and “bi1”)" in said["structure"]
    assert f"the {(data.sum(axis=1) == 0).mean():.0%} who have the lowest possible score" in said["reliability"]
    assert "testlet" in said["next"]
    assert tables["dependent-pairs"].body[0][0] == "ai1 and bi1"


def test_three_items_are_undecided():
    _, tables, said = section_of(two_sets(1.0).iloc[:, :3])
    assert "undecided" in said["structure"]
    assert "four items" in footnotes(tables["dimensionality"])


def test_disordered_thresholds_are_marked_in_both_tables():
    rng = np.random.default_rng(0)
    fit, tables, said = section_of(draw(rng, rng.normal(size=600), [*STEPS, [1, -1]]))
    assert "Thresholds are disordered in “i4”: some answer" in said["structure"]
    assert [getattr(row[0], "mark", "") for row in tables["items Scale"].body] == ["", "", "", "‡"]
    thresholds = raschdif.tables(fit)["thresholds"]
    assert [getattr(row[3], "mark", "") for row in thresholds.body] == ["", "", "", "a"]
    assert "Disordered" in footnotes(thresholds)


def test_tables_and_figures_compare_groups_on_what_they_share():
    fits = rasch.fit_groups(case("item_not_asked"), ["i1", "i2", "i3", "i4", "i5"], by="g")
    first, _, second, _ = cells(raschdif.tables(fits)["difficulties"])["i3"]
    assert first == pytest.approx(second, abs=0.01)
    assert "leaves out Fifth" in " ".join(raschdif.figures(fits, labels={"i5": "Fifth"})["item-curves"].notes)


def test_sets_that_oppose_each_other_are_said_to():
    data = two_sets(-0.4).drop(columns="bi3")
    fit = rasch.fit(rasch.declare(data, as_coded=data.columns), data.columns, model="partial_credit")
    said = " ".join(finding.text for finding in exhibits.scales_section({"": fit}).findings)
    assert "“bi1” and “bi2” run against the other 3" in said
