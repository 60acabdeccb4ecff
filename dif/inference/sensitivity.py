"""Each conclusion of a DIF model under every other choice of anchor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import solve
from dif.fitting.summary import summarise
from dif.formula import write
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted, require_items, require_share
from rasch.common.notes import Note, quoted
from rasch.common.replications import Progress
from rasch.common.results import Result

AS_FITTED = "(as fitted)"


@dataclass(frozen=True, eq=False, repr=False)
class AnchorSensitivity(Result):
    """How a fit's conclusions change with the anchor.

    Attributes
    ----------
    table
        One row per anchor and trait or DIF coefficient of the fit: anchor, coefficient, kind, estimate, se, p_value,
        conclusion ("positive", "negative", "none", "anchor" or "not estimable") and changed. The fit's own rows come
        first, with the anchor "(as fitted)".
    summary
        By coefficient: the fit's estimate and conclusion, the lowest and highest estimate under the single anchors, and
        n_same of n_anchors that give the same conclusion.
    alpha
        The level at which a coefficient counts as positive or negative.
    notes
        Sentences on anchors that could not be tried, and on how to read the table.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    alpha: float
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        if not self.summary.n_anchors.any():
            return "Not checked: no conclusion could be tested with one item as the only anchor", []
        return f"Conclusions at the {self.alpha:.3g} level with each item as the only anchor", [self.summary]


def anchor_sensitivity(
    fit: Fit, *, anchors: Sequence[str] | None = None, alpha: float = 0.05, progress: Progress | None = None
) -> AnchorSensitivity:
    """Refit with each item in turn (or each of `anchors`) as the only anchor, and every DIF term on all the others.

    A conclusion is the sign of a coefficient that is significant at the level `alpha`. `progress` is called with the
    number of refits done, and their total.
    """
    problem = solution_of(fit).problem
    if not fit.dif:
        raise DataError("The model has no DIF terms, so no anchor matters to it. Give `dif`.")
    require_share("alpha", alpha, 0.05)
    candidates = list(fit.items) if anchors is None else as_names(anchors)
    require_items("anchors", candidates, fit.items)
    fitted = fit.coefficients[(fit.coefficients.kind != "item") & (fit.coefficients.status != "fixed")]
    formula = write(problem.formulas.dif_terms, problem.data.columns)
    on_slopes = write((term for terms in problem.formulas.slope_dif.values() for term in terms), problem.data.columns)
    tables = [_conclusions(AS_FITTED, fitted, fitted, alpha)]
    notes: list[str] = []
    for done, anchor in enumerate(candidates, start=1):
        try:
            terms = {item: formula for item in fit.items if item != anchor}
            other = summarise(
                solve(problem.with_dif(terms, dict.fromkeys(terms, on_slopes) if on_slopes else None)), bounds=False
            )
            if not other.converged:
                raise DataError("The fit did not converge.")
            design = other._solution.problem.design
            names = [name for name, item in fitted.item.items() if item != anchor]
            found = other.coefficients.iloc[design.find(map(str, names))].set_axis(names)
            tables.append(_conclusions(anchor, fitted, found, alpha))
        except DataError as error:
            notes.append(Note(quoted(anchor), " cannot be the only anchor.", advice=str(error)))
        if progress:
            progress(done, len(candidates))
    table = pd.concat(tables, ignore_index=True)
    as_fitted = tables[0].set_index("coefficient")
    counts = ~table.conclusion.isin(["anchor", "not estimable"])
    table["changed"] = counts & (table.conclusion != table.coefficient.map(as_fitted.conclusion))
    others = table[counts & (table.anchor != AS_FITTED)].groupby("coefficient")
    n_anchors = others.size().reindex(as_fitted.index, fill_value=0)
    summary = as_fitted[["kind", "estimate", "conclusion"]].assign(
        lowest=others.estimate.min(),
        highest=others.estimate.max(),
        n_same=n_anchors - others.changed.sum().reindex(as_fitted.index, fill_value=0),
        n_anchors=n_anchors,
    )
    if np.isinf(table.estimate).any():
        notes.append("An infinite estimate has no Wald test, and is taken as a conclusion in its direction.")
    return AnchorSensitivity(table, summary, alpha, (*notes, _verdict(summary)))


def _verdict(summary: pd.DataFrame) -> str:
    tried = summary[summary.n_anchors > 0]
    if tried.empty:
        return "No other anchor could be tried, so this says nothing of whether the conclusions depend on the anchor."
    untried = f" Another {len(summary) - len(tried)} could be tested under none." * (len(tried) < len(summary))
    return (
        f"{counted((tried.n_same < tried.n_anchors).sum(), 'conclusion')} of {len(tried)} would change under some "
        f"anchor.{untried} Every single anchor fits the answers about alike, so only theory can choose among them."
    )


def _conclusions(anchor: str, fitted: pd.DataFrame, found: pd.DataFrame, alpha: float) -> pd.DataFrame:
    table = found.reindex(fitted.index)[["estimate", "se", "p_value"]]
    is_anchor = fitted.item == anchor
    table.loc[is_anchor, "estimate"] = 0.0
    clear = (table.p_value < alpha) | np.isinf(table.estimate)
    cases = [is_anchor, table.estimate.isna(), clear & (table.estimate > 0), clear]
    table["conclusion"] = np.select(cases, ["anchor", "not estimable", "positive", "negative"], "none")
    table.insert(0, "kind", fitted.kind)
    table = table.reset_index()
    table.insert(0, "anchor", anchor)
    return table
