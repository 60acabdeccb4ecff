"""`dif.explain`: regress the items' difficulties, or their DIF, on their features."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import rasch
from dif.explaining.features import FeatureColumns
from dif.explaining.outcomes import ItemContrast, ItemOutcomes, difficulties, fitted_dif, screened_dif
from dif.explaining.regression import ItemRegression
from dif.explaining.result import Explanation
from dif.fitting.results import Fit
from dif.screening import Screen, TrendScreen
from rasch.common.columns import as_names
from rasch.common.errors import DataError, listing, require_option
from rasch.common.notes import Note, named
from rasch.common.significance import holm

_Rows = list[dict[str, Any]]


def explain(
    result: rasch.Fit | Fit | Screen | TrendScreen,
    features: pd.DataFrame,
    *,
    terms: str | Iterable[str] | None = None,
    of: str | None = None,
    categorical: str | Iterable[str] | None = None,
    reference: Mapping[str, object] | None = None,
) -> Explanation:
    """Find out whether features of the items, such as format or content, explain their difficulties or their DIF.

    The errors count the items as a sample, as well as the persons. Neither the anchors nor the reference group has a
    part in the answer.

    Parameters
    ----------
    result
        That of `rasch.fit`, `dif.fit` or `dif.screen`.
    features
        A row for each item, and a column for each feature. The items' names are the index, a column called "item", or
        the first column.
    terms
        The features to use, as a list or a formula such as "format * content". By default, every column.
    of
        "difficulty" or "dif". By default it is the DIF, if the result has any.
    categorical, reference
        Features whose numbers name kinds of item; and by feature, the level that the others are compared with.
    """
    if not isinstance(result, rasch.Fit | Fit | Screen | TrendScreen):
        raise DataError(f"This needs the result of rasch.fit, dif.fit or dif.screen, not a {type(result).__name__}.")
    if not isinstance(reference, Mapping | None):
        raise DataError(f'reference gives a level for each feature, such as {{"format": "MC"}}, not {reference!r}.')
    screened = isinstance(result, Screen | TrendScreen)
    of = of or ("dif" if screened or (isinstance(result, Fit) and result.dif) else "difficulty")
    require_option("of", of, ("difficulty", "dif"))
    items = tuple(result.items.index) if isinstance(result.items, pd.DataFrame) else result.items
    columns = FeatureColumns.read(features, items, terms, as_names(categorical), reference or {})
    outcomes = _outcomes(result, of)
    tables = _Tables(outcomes, columns)
    pairs = pd.DataFrame(tables.effects)
    return Explanation(
        of=of,
        coefficients=_by_name(pairs[pairs.pop("shown")]),
        pairs=pairs,
        tests=_tests(pd.DataFrame(tables.tests)),
        variance=pd.DataFrame(tables.variance),
        items=pd.DataFrame(tables.items).set_index("item"),
        terms=dict(zip(columns.names, columns.columns, strict=True)),
        reference=columns.reference,
        given=result.given if isinstance(result, Screen | TrendScreen) else (),
        unit="standard deviation" if screened else "unit",
        n_items=len(items),
        weighted=result.weighted,
        notes=(*columns.notes, *tables.notes(), *_on_interactions(result, of)),
    )


def _on_interactions(result: rasch.Fit | Fit | Screen | TrendScreen, of: str) -> Iterable[str]:
    if isinstance(result, Fit) and of == "dif":
        terms = result.coefficients.term[result.coefficients.kind == "dif"]
        if any(len(result.terms[term]) > 1 for term in terms):
            yield (
                "The model's DIF has an interaction. DIF by any one of its covariates is for persons at zero, or at "
                "the reference level, of the others."
            )


def _outcomes(result: rasch.Fit | Fit | Screen | TrendScreen, of: str) -> ItemOutcomes:
    if isinstance(result, Screen | TrendScreen):
        if of != "dif":
            raise DataError("A screen has no difficulties. Explain those of rasch.fit or dif.fit.")
        return screened_dif(result)
    if of == "difficulty":
        return difficulties(result)
    if isinstance(result, rasch.Fit):
        raise DataError("A Rasch fit has no DIF. Explain that of dif.screen or dif.fit.")
    return fitted_dif(result)


class _Tables:
    """The rows that each comparison's regression gives. One whose items are too few is left out, unless all are."""

    def __init__(self, outcomes: ItemOutcomes, columns: FeatureColumns) -> None:
        self._outcomes, self._columns = outcomes, columns
        self.effects, self.tests, self.variance, self.items = _Rows(), _Rows(), _Rows(), _Rows()
        self._refused: dict[str, DataError] = {}
        self._lacking = np.zeros(len(outcomes.items), dtype=bool)
        for comparison in outcomes.comparisons:
            self._add(comparison)
        if not self.variance:
            raise next(iter(self._refused.values()))

    def _add(self, comparison: ItemContrast) -> None:
        outcomes, columns, kept = self._outcomes, self._columns, np.isfinite(comparison.estimates.values)
        estimates = comparison.estimates.take(kept)
        which = {key: getattr(comparison, key) for key in ("by", "group", "against")}
        try:
            columns.require_distinct(kept, outcomes.opposed, estimates.origins.shape[1])
        except DataError as error:
            pair = f"{comparison.group} against {comparison.against}"
            self._refused[pair if comparison.group else comparison.by] = error
            return
        self._lacking |= ~kept
        found = ItemRegression(estimates, columns.values[kept])
        features, df = np.array(columns.features), found.after.df
        for k, (estimate, se, margin) in enumerate(zip(found.effects, found.se, found.margins, strict=True)):
            numbers = {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}
            numbers |= {"p_value": found.test(np.arange(len(features)) == k)[1], "df": df}
            names = {"feature": columns.features[k], "term": columns.names[k], "shown": comparison.shown}
            self.effects.append(numbers | names | which)
        for feature in dict.fromkeys(columns.features):
            statistic, p_value = found.test(chosen := features == feature)
            numbers = {"statistic": statistic, "df": chosen.sum(), "df_items": df, "p_value": p_value}
            self.tests.append({"feature": feature} | which | numbers)
        if comparison.shown:
            sds = np.sqrt([found.before.variance, found.after.variance, *found.after.variance_interval()])
            numbers = dict(zip(("total_sd", "residual_sd", "lower", "upper"), sds, strict=True))
            self.variance.append(which | {"n_items": kept.sum()} | numbers | {"explained": found.explained})
            for item, predicted, residual in zip(np.flatnonzero(kept), found.predicted, found.residuals, strict=True):
                numbers = {"estimate": predicted + residual, "predicted": predicted, "residual": residual}
                self.items.append({"item": outcomes.items[item]} | numbers | which)

    def notes(self) -> Iterable[str]:
        if self._lacking.any():
            lacking = [self._outcomes.items[item] for item in np.flatnonzero(self._lacking)]
            yield Note("Left out wherever there is no finite estimate: ", named(lacking), ".")
        if self._refused:
            yield f"Left out, as their items cannot tell the features' effects apart: {listing(self._refused)}."


def _by_name(effects: pd.DataFrame) -> pd.DataFrame:
    names = effects["term"]
    if names.duplicated().any():
        names = names + ":" + effects["by"] + ("[" + effects["group"] + "]").where(effects["group"] != "", "")
    return effects.set_axis(pd.Index(names, name="coefficient"))


def _tests(by_pair: pd.DataFrame) -> pd.DataFrame:
    """Bonferroni's bound over all the pairs of groups, so that the reference decides nothing."""
    p_values = by_pair.groupby(["by", "feature"], sort=False)["p_value"]
    tests = by_pair.loc[p_values.idxmin()].set_index("feature")
    tests["p_value"] = np.minimum(tests["p_value"].to_numpy() * p_values.size().to_numpy(), 1)
    return tests.assign(p_holm=holm(tests["p_value"].to_numpy()))
