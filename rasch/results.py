"""What all results share: the test record, and display in a terminal or a notebook."""

import html
import math
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class TestResult:
    """A hypothesis test. One that cannot be made has NaN for its numbers, and `note` says why."""

    __test__ = False  # pytest would otherwise collect it by its name

    name: str
    statistic: float
    df: float
    p_value: float
    reference: str = "chi-square"
    """Where the p-value comes from, such as "chi-square", "simulated" or "Rao-Scott"."""
    note: str = ""

    @classmethod
    def chi_square(cls, name: str, statistic: float, df: float, note: str = "") -> "TestResult":
        from scipy.special import chdtrc

        if df < 1:
            return cls.not_testable(name, "no degrees of freedom are left")
        statistic = max(float(statistic), 0.0)
        return cls(name, statistic, df, float(chdtrc(df, statistic)), note=note)

    @classmethod
    def not_testable(cls, name: str, reason: str) -> "TestResult":
        return cls(name, math.nan, 0, math.nan, "none", f"Not testable: {reason}.")

    def __repr__(self) -> str:
        if math.isnan(self.p_value):
            return f"{self.name}. {self.note}"
        numbers = f"{self.statistic:.3f} on {self.df:g} df, p = {self.p_value:.3g} ({self.reference})"
        return f"{self.name}: {numbers}. {self.note}".strip()


class Result:
    """Shows a result as its headline, its main frames and its notes.

    Subclasses are declared with `@dataclass(frozen=True, eq=False, repr=False)`.
    """

    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        headline, frames = self._overview()
        shown = [frame.to_string(float_format="{:.4f}".format, max_rows=60) for frame in frames]
        return "\n\n".join([headline, *shown, *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        headline, frames = self._overview()
        shown = [frame.to_html(float_format="{:.4f}".format, max_rows=60) for frame in frames]
        notes = [f"<p>Note: {html.escape(note)}</p>" for note in self.notes]
        # These classes stop a notebook from reading dollar signs in a label as mathematics.
        opening = f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(headline)}</strong></p>'
        return "\n".join([opening, *shown, *notes, "</div>"])
