"""What a DIF model assumes of its slopes and its trait, and whether the Rasch model would have done."""

import math
from collections.abc import Iterator, Mapping

import dif
from rasch.common.significance import TestResult
from raschdif.document import Column, Row, Table
from raschdif.exhibits.dif.families import ShownFamily
from raschdif.exhibits.dif.samples import Sample, headings, of_model, variance_names
from raschdif.exhibits.kit.cells import in_panels, table_of_tests
from raschdif.exhibits.kit.wording import LEVEL, Labels, quoted

_FEWEST_FOR_A_FAIR_TEST = 5
_SLOPES = {"auto": "a slope for each item, shrunk towards equal", "free": "a free slope for each item"}
_TRAITS = {"auto": "a trait whose skew and tails were estimated", "normal": "a normally distributed trait"}


def assumptions_in_words(fit: dif.Fit, *, with_ends: bool = True) -> str:
    slopes, trait = _SLOPES.get(fit.slope_model), _TRAITS[fit.shape_model]
    if not slopes and not ShownFamily.of(fit).extends_rasch:
        slopes = "one slope on the main trait for all items" if fit.factors is not None else "one slope for all items"
    if fit.ends and with_ends:
        trait += f", with {heaps(fit)}"
    return f"{slopes}, and {trait}" if slopes else trait


def heaps(fit: dif.Fit) -> str:
    """In the tables, "floor" and "ceiling" are the persons with the lowest and highest scores."""
    sides = {"floor": "below", "ceiling": "above"}
    return f"a heap of persons far {' and one far '.join(sides[end] for end in fit.ends)} the rest"


def sufficiency(samples: Mapping[str, Sample]) -> Iterator[str]:
    """Whether equal slopes would have sufficed, in one sentence for the samples of each verdict."""
    verdicts: dict[str, list[str]] = {}
    for name, sample in samples.items():
        if sample.fit.slope_model != "equal":
            verdicts.setdefault(_verdict(sample.fit), []).append(name)
    for verdict, names in verdicts.items():
        yield (
            f"In {quoted(names, most=len(names))}, {verdict}" if len(samples) > 1 else verdict[0].upper() + verdict[1:]
        )


def _verdict(fit: dif.Fit) -> str:
    simpler = "the Rasch model" if ShownFamily.of(fit).extends_rasch else "one slope for all"
    simpler += " on the main trait" * (fit.factors is not None)
    if math.isnan(fit.equal_slopes.p_value):
        return f"the answers cannot tell whether the slopes differ, and so whether {simpler} would have sufficed."
    if fit.equal_slopes.p_value < LEVEL:
        return f"the items' slopes differ significantly, so {simpler} would not have sufficed."
    if (fit.coefficients.loc[fit.coefficients["kind"] == "slope_dif", "p_value"] < LEVEL).any():
        return f"some slope differs significantly between groups, so {simpler} would not have sufficed."
    verdict = f"the items' slopes do not differ significantly, so {simpler} would have described the answers too"
    weak = len(fit.items) < _FEWEST_FOR_A_FAIR_TEST
    return f"{verdict}, though with so few items that test is weak." if weak else f"{verdict}."


def assumption_tables(samples: Mapping[str, Sample], labels: Labels) -> list[Table]:
    """The tests of equal slopes and of a normal trait, and the trait's shape."""
    tests: dict[str, dict[str, TestResult]] = {}
    shapes: dict[str, list[Row]] = {}
    for heading, sample in zip(map(str, headings(samples)), samples.values(), strict=True):
        fit = sample.fit
        if fit.slope_model != "equal":
            tests.setdefault(heading, {})[fit.equal_slopes.name] = fit.equal_slopes
        if fit.shape_model == "auto":
            tests.setdefault(heading, {})[fit.normal_shape.name] = fit.normal_shape
            groups = zip(variance_names(fit, labels), fit.shape["skewness"], fit.shape["kurtosis"], strict=False)
            shapes[heading] = [list(group) for group in groups]
    tables = []
    if tests:
        of_rasch = any(ShownFamily.of(sample.fit).extends_rasch for sample in samples.values())
        notes = ["Wald tests." + " The Rasch model takes the slopes to be equal." * of_rasch, *sufficiency(samples)]
        tables.append(
            table_of_tests("assumptions", of_model("Tests of the simpler assumptions", samples), tests, notes)
        )
    if shapes:
        columns = [Column("Group"), Column("Skewness", 2), Column("Excess kurtosis", 2)]
        notes = ["Both are 0 for a normal trait. They are shrunk towards that, and are rough unless the scale is long."]
        tables.append(Table("trait-shape", of_model("Shape of the trait", samples), columns, in_panels(shapes), notes))
    return tables
