"""A model's standardised loadings, omega and fit indices."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

import dif
from dif.fitting.loadings import boundary_notes
from rasch.common.errors import DataError
from raschdif.document import Cell, Column, Row, Table, Text, italic, sub
from raschdif.exhibits.kit.cells import MOST_MAIN_ROWS, Footnotes, chi_square_columns, in_panels
from raschdif.exhibits.kit.references import BENTLER, CAI_MONROE, MAYDEU_OLIVARES_JOE, MCDONALD, OUR_RAO_SCOTT, cite
from raschdif.exhibits.kit.wording import Labels, in_words, label, p_is

C2 = italic("C") + sub("2")
INDICES, LOADINGS = "fit-indices", "loadings"
INDICES_IN_WORDS = (
    "RMSEA is the misfit for each degree of freedom, SRMSR the typical error in a correlation between two items, and "
    "CFI the share of the misfit of unrelated items that the model removes."
)
_INDICES = ["statistic", "df", "p_value", "rmsea", "rmsea_lower", "rmsea_upper", "srmsr", "cfi", "tli"]


@dataclass(frozen=True, eq=False)
class FitQuality:
    """A fit that converged, with its indices or the reason why it has none."""

    fit: dif.Fit
    omega: float
    indices: "pd.Series[float] | None"
    reason: str = ""

    @classmethod
    def of(cls, fit: dif.Fit) -> "FitQuality":
        if not fit.converged:
            raise DataError("The model did not converge, so it has no loadings or fit indices.")
        try:
            return cls(fit, fit.omega, fit.indices())
        except DataError as error:
            return cls(fit, fit.omega, None, str(error))

    @property
    def results(self) -> dict[str, object]:
        fit = self.fit
        return {
            "loadings": fit.loadings,
            "omega": self.omega,
            "explained_common_variance": fit.explained_common_variance,
            "indices": self.indices,
            "indices_withheld": self.reason or None,
        }


def indices_table(models: Mapping[str, FitQuality], heading: str) -> Table:
    """A row for each model. `heading` says what their names are."""
    footnotes, rows = Footnotes(), list[Row]()
    for name, model in models.items():
        cells: list[Cell] = [footnotes.on(math.nan, model.reason), *[None] * (len(_INDICES) - 1)]
        rows.append([name or "All items", model.omega, *(cells if model.indices is None else model.indices[_INDICES])])
    columns = [Column(heading), Column("Omega", 2), *chi_square_columns(statistic=C2), Column("RMSEA")]
    columns += [Column(end, spanner="90% interval") for end in ("Lower", "Upper")]
    columns += [Column("SRMSR"), Column("CFI"), Column("TLI")]
    fits = [model.fit for model in models.values()]
    notes: list[Text] = [
        "Omega is the share of the plain score's variance that is due to the trait.",
        "Any factors count as error, which makes it omega hierarchical." * any(f.factors is not None for f in fits),
        C2 + " tests whether the model reproduces each item's answers and each two items' correlation. A large survey "
        "rejects almost any model.",
        INDICES_IN_WORDS,
        "The RMSEA is often high on a scale of four or five items." * any(len(fit.items) in (4, 5) for fit in fits),
        "All follow the sampling design: " + C2 + " is divided by its mean design effect."
        if any(fit.weighted for fit in fits)
        else "",
    ]
    return Table(INDICES, "Omega and fit indices", columns, rows, [*notes, *footnotes.notes])


def loadings_table(fits: Mapping[str, dif.Fit], without: Mapping[str, "pd.Series[float]"], labels: Labels) -> Table:
    """A panel for each fit. `without` has alpha without each item, for all of them or for none."""
    footnotes, rows = Footnotes(), {name: list[Row]() for name in fits}
    has_factors = any(fit.factors is not None for fit in fits.values())
    for name, fit in fits.items():
        for at, item in enumerate(fit.items):
            of_item = fit.loadings.iloc[[at]]
            boundary = "At its boundary of 1: the answers follow from the trait almost without error."
            loading = footnotes.on(of_item.to_numpy(float)[0, 0], boundary * bool(boundary_notes(of_item)))
            row = [label(item, labels), loading]
            row += _on_factor(fit, item, footnotes) if has_factors else []
            rows[name].append([*row, without[name][item]] if without else row)
        if fit.factors is not None:
            share: list[Cell] = ["Share of the common variance", fit.explained_common_variance, None, None]
            rows[name].append([*share, None] if without else share)
    columns = [Column("Item"), Column("Main trait" if has_factors else "Loading", 2)]
    columns += [Column("Factor"), Column("Loading on it", 2)] if has_factors else []
    columns += [Column("Alpha without the item", 2)] if without else []
    note = "A loading is the item's correlation with the trait, if its answer were continuous, after any reversal."
    body = in_panels(rows) if len(rows) > 1 else next(iter(rows.values()))
    notes = [note, *_equal_slopes(fits), *footnotes.notes]
    return Table(LOADINGS, "Standardised loadings", columns, body, notes, detail=len(body) > MOST_MAIN_ROWS)


def _equal_slopes(fits: Mapping[str, dif.Fit]) -> Iterator[str]:
    p_values = {name: fit.equal_slopes.p_value for name, fit in fits.items()}
    tests = [p_is(p) + f" for “{name}”" * (len(fits) > 1) for name, p in p_values.items() if not math.isnan(p)]
    if tests:
        yield f"The Wald test that the items' slopes are equal gives {in_words(tests, len(tests))}."


def _on_factor(fit: dif.Fit, item: str, footnotes: Footnotes) -> list[Cell]:
    if fit.factors is None or item not in fit.factors.index:
        return [None, None]
    slope = fit.factors.loc[item].to_dict()
    on_factors = fit.loadings.loc[[item]].iloc[0, 1:]  # a factor may be named "trait"
    return [slope["factor"], footnotes.on(on_factors[slope["factor"]], factor_boundary(slope))]


def factor_boundary(slope: Mapping[Any, Any]) -> str:
    """The footnote, if any, on a row of `fit.factors`."""
    if not slope.get("at_boundary"):
        return ""
    if slope["estimate"] == 0:
        return "At its boundary of zero: the factor's items share nothing beyond the main trait."
    return "Held at a boundary, since the answers would allow an endless slope. It is not to be interpreted."


def loadings_methods(models: Mapping[str, FitQuality]) -> Iterator[Text]:
    yield (
        "Loadings were standardised as for continuous answers, and omega"
        + cite(MCDONALD)
        + " is the share of the plain score's variance that the model attributes to the main trait."
    )
    tested = [model.fit for model in models.values() if model.indices is not None]
    if tested:
        yield from indices_methods(weighted=any(fit.weighted for fit in tested))


def indices_methods(*, weighted: bool) -> Iterator[Text]:
    test = "the limited-information statistic " + C2 + cite(CAI_MONROE)
    binary = ", which for binary items is " + italic("M") + sub("2") + cite(MAYDEU_OLIVARES_JOE)
    yield "Fit indices come from " + test + binary + ", and the CFI" + cite(BENTLER) + " is against unrelated items."
    if weighted:
        yield from ("That statistic was corrected for the sampling design.", OUR_RAO_SCOTT)
