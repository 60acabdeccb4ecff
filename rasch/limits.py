"""Limits on size. They lie well above real surveys, so that passing one points to a mistake."""

from rasch.errors import DataError

MAX_ITEMS = 1_000
MAX_CATEGORIES = 25
"""Answer categories of one item."""
MAX_THRESHOLDS = 2_000
"""Steps between categories, over all the items of one scale."""
MAX_GROUPS = 1_000
"""Groups that are fitted or compared."""
MAX_LEVELS = 1_000
"""Levels of one categorical term in a formula."""
MAX_CLUSTERS = 100_000
MAX_PARAMETERS = 50_000
"""Coefficients of one DIF model."""
MAX_REPLICATIONS = 1_000_000
MAX_SCORE_GROUPS = 5_000
"""Groups in an R1c test without pooling: one for each set of answered items and raw score. Fewer past 100 items."""
MAX_SIMULATED_ANSWERS = 2_000_000
"""Persons times items, for a simulated p-value of R1c or Martin-Löf's test."""
MAX_DESIGN_RESIDUALS = 6_000
"""Groups times item parameters, in a design-corrected test of a Rasch model."""
MAX_ODDS_RATIOS = 2_000_000
"""Groups times pairs of items."""

IDENTIFIER_LEVELS = 10
"""From this many levels on, a column with fewer than two persons per level is taken for an identifier."""


def require_within(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a count past its limit: "There are 1,200 items, and the limit is 1,000. Split the scale." """
    if count > limit:
        raise DataError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}")


def require_grouping(name: str, n_levels: int, n_persons: float, limit: int = MAX_GROUPS) -> None:
    """Refuse a grouping with too many levels, or with so few persons in each that it must be an identifier."""
    remedy = "If it identifies respondents, choose another column; otherwise combine its values into fewer groups."
    require_within(n_levels, limit, f"different values of {name!r}", remedy)
    if n_levels >= IDENTIFIER_LEVELS and n_persons < 2 * n_levels:
        raise DataError(
            f"There are {n_levels:,} different values of {name!r} among {n_persons:,.0f} persons, "
            f"which is too many for groups. {remedy}"
        )
