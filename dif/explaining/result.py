"""What the items' features explain."""

from dataclasses import dataclass

import pandas as pd

from dif.formula import Term
from rasch.common.errors import counted
from rasch.common.results import Result

ALPHA = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Result):
    """The effects of item features, in logits, each with the other features held fixed. Intervals are 95%.

    On difficulty, a positive effect makes an item harder. On DIF, it makes an item easier for the group than for the
    reference, or easier as the number rises. The tables name each comparison in three columns: by (the grouping, number
    or DIF term), group and against. Those that do not apply are empty.

    Attributes
    ----------
    of
        "difficulty" or "dif".
    coefficients
        By name, such as "format[MC]" or, with several comparisons, "format[MC]:country[Peru]": estimate, se, lower,
        upper, p_value, df, feature, term, and the comparison, which is against the reference group.
    pairs
        The same for every two groups.
    tests
        For each feature and `by`: statistic (F), df, df_items, p_value and p_holm. With several groups the test is
        that of the clearest pair, and its p-value is multiplied by the number of pairs.
    variance
        For each comparison with the reference: n_items; the items' standard deviation beyond sampling error, without
        the features (total_sd) and with them (residual_sd, lower, upper); and the share of their variance that is
        explained, which is NaN if there is none.
    items
        For each item and comparison with the reference: its estimate less the items' average, as the sum of what the
        features have predicted and a residual.
    terms, reference
        The factors of each entry in the coefficients' `term` column, and each category's reference level.
    given
        The columns that a screen held fixed.
    unit
        What DIF along a number is for: a rise of one "standard deviation" in a screen, and of one "unit" in a fit.
    n_items, weighted
        The items, and whether their errors follow a sampling design.
    notes
        What was left out, and what a reader must know.
    """

    of: str
    coefficients: pd.DataFrame
    pairs: pd.DataFrame
    tests: pd.DataFrame
    variance: pd.DataFrame
    items: pd.DataFrame
    terms: dict[str, Term]
    reference: dict[str, str]
    given: tuple[str, ...]
    unit: str
    n_items: int
    weighted: bool
    notes: tuple[str, ...]

    @property
    def clear(self) -> tuple[str, ...]:
        """The features whose effects chance does not explain, at the 5% level after Holm's correction."""
        return tuple(self.tests.index[self.tests["p_holm"] <= ALPHA].unique())

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        subject = "difficulty" if self.of == "difficulty" else f"DIF by {', '.join(self.tests['by'].unique())}"
        sign = "harder" if self.of == "difficulty" else "easier for the group, or as the number rises"
        headline = (
            f"Effects of features on {subject} ({counted(self.n_items, 'item')}), in logits: positive is {sign}."
            f"\nBeyond chance at Holm's {ALPHA} level: {', '.join(self.clear) or 'none'}."
        )
        frames = [self.coefficients[["estimate", "se", "lower", "upper", "p_value"]], self.tests, self.variance]
        return headline, [frame.loc[:, frame.ne("").any()] for frame in frames]
