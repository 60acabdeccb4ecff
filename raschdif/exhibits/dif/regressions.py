"""The terms of a regression on the items' features or the clusters' covariates, as readers see them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dif.formula import Term
from raschdif.exhibits.kit.wording import Labels, in_words, label


@dataclass(frozen=True, eq=False)
class ShownTerms:
    terms: Mapping[str, Term]
    reference: Mapping[str, str]
    labels: Labels

    def name(self, term: str) -> str:
        return " × ".join(
            label(column, self.labels)
            + (f": {level} against {self.reference[column]}" if column in self.reference else "")
            for column, level in self.terms[term]
        )

    def where(self, term: str) -> str:
        """A term that is part of an interaction has its effect only where the rest of that is zero."""
        own = {column for column, _ in self.terms[term]}
        larger = [[column for column, _ in other] for other in self.terms.values()]
        rest = [column for columns in larger if own < set(columns) for column in columns if column not in own]
        values = in_words(f"{label(column, self.labels)} is {self.reference.get(column, 0)}" for column in rest)
        return f" where {values}" if rest else ""


def digits_for(se: float) -> int:
    """Enough to show the error. An effect for one word or one year can be tiny."""
    return max(math.ceil(math.log10(2 / max(se, 1e-8))), 2) if math.isfinite(se) else 2
