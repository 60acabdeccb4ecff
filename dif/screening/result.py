"""What a screen found."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dif.formula import Factor, Term, write
from dif.screening.basis import Basis
from dif.screening.linking.verdict import UNSIGNED, most_disputed
from dif.screening.screened import ScreenedItems
from rasch.common.columns import level_name
from rasch.common.errors import DataError, suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Screen(ScreenedItems):
    """Which items work differently between groups, whether the groups can be compared, and how they differ.

    An item's effects are easiness in logits, against the reference group: above 0, the group scores higher at the same
    trait. Means and gaps are in pooled within-group standard deviations of the trait. Intervals are 95%.

    Attributes
    ----------
    verdict, reason
        "comparable" (the chance is 90% or more that plain scores are within `tolerance` of each gap, so they will do),
        "adjust" (for some gap it is 20% or less, and not for want of data) or "undecided" (the data cannot say, or the
        items fall into two camps); and the same in a sentence.
    means
        By group: its mean less the reference's (estimate, se, lower, upper), the linking_error that those include, its
        standard deviation (sd), and the gap that plain scores imply (unadjusted). se_fixed, lower_fixed and upper_fixed
        leave the linking error out: they are for statements about these very items, and the others for statements about
        the trait. Where styles were fitted, with_styles and without_styles are the gap both ways.
    pairs
        The same for every two groups, as the first less the second, with p_comparable, the chance that plain scores are
        within the tolerance, and the pair's verdict. doubt is the standard error of the link alone. Where there are
        camps, camp_1 and camp_2 are the gap under each.
    styles, styles_corrected, opposed
        By group, less the reference and in logits: agreeing, extreme, and their sampling errors agreeing_se and
        extreme_se. There are no rows if no style was fitted. Then whether the gaps are corrected for the styles, and
        the items by which agreeing was measured.
    camps, camp_means
        The items of each of two camps, or nothing; and by camp and group, the mean that the camp's items give.
    items
        By item. The decision: anchor, p_value, p_holm, flagged (p_holm <= alpha), size ("negligible", "moderate" or
        "large") and matters (flagged and not negligible). p_value joins the test of easiness (statistic, df,
        easiness_p_value) and that of slopes (slope_statistic, slope_df, slope_p_value); slopes_differ is whether
        the latter alone flags the item. slope is the item's, in logits per standard deviation. The size is that of the
        largest effect between any two groups that chance does not explain: easier_for, harder_for, and pair_estimate to
        slope_pair_dif. group names the largest such effect against the reference, and estimate to slope_dif and
        mh_odds_ratio to ets_class are its row of `effects`. size_at_most is the largest size that its intervals allow.
        Tests that are unadjusted and flag nothing: statistic, df and p_value after mh_, uniform_ and nonuniform_.
        delta_r2 is what both logistic terms add to Nagelkerke's R². note explains a number that is missing or infinite.
    effects
        By item and focal group: item, group, estimate, se, lower, upper, status ("estimated", "separated" if infinite,
        or "not estimable"), slope_dif (the group's slope less the reference's), score_gap (what DIF does to the item's
        mean score, in its standard deviations), size, matters, and Mantel-Haenszel's mh_odds_ratio (the reference's
        odds over the group's), mh_delta, standardised_difference and ets_class.
    steps
        With dif_steps="separate", the effects by step: item, group, lower_code, upper_code, and estimate to status.
    anchors
        The items that the others were tested against.
    method
        "majority", "purification", "lasso" or, for anchors that the user named, "given".
    binary_items
        The items with two possible answers, whose sizes go by their logits. The others' go by score_gap.
    by, group
        The columns that form the groups, and their names joined.
    given
        The columns that are held fixed. Gaps, plain ones too, are then between persons who are alike in those.
    groups, n_persons, reference
        The persons in each group and in all, and the group that effects and means are measured from.
    alpha, tolerance, matching, model, guessing, slopes, dif_steps
        The settings of `dif.screen`. Where only a Rasch model with equal slopes could be fitted, they are that model's.
    weighted
        Whether tests and intervals follow a sampling design.
    notes
        What a reader must know before trusting the result.
    """

    means: pd.DataFrame
    pairs: pd.DataFrame
    camp_means: pd.DataFrame
    styles: pd.DataFrame
    effects: pd.DataFrame
    steps: pd.DataFrame
    by: tuple[str, ...]
    group: str
    groups: "pd.Series[int]"
    reference: str
    matching: str
    dif_steps: str
    _reference_parts: tuple[str, ...] = field(repr=False)
    _terms: tuple[Term, ...] = field(repr=False)
    _typical: dict[str, str] = field(repr=False)
    _categorical: tuple[str, ...] = field(repr=False)
    _freed: tuple[str, ...] = field(repr=False)
    _basis: Basis = field(repr=False)

    @property
    def disputed_pair(self) -> tuple[str, ...]:
        """The two groups about whose gap the camps disagree most, or nothing if there are no camps."""
        return most_disputed(self.pairs) if self.camps else ()

    def gap(self, first: object, second: object) -> "pd.Series[float]":
        """The first group less the second, in the columns of `means`. A crossed group is a list of its levels."""
        one, other = self._level(first), self._level(second)
        if one == other:
            raise DataError(f"A gap is between two groups, but both are {one!r}.")
        in_order = (one, other) in self.pairs.index
        row = self.pairs.index.get_loc((one, other) if in_order else (other, one))
        gap = pd.Series(self.pairs[self.means.columns].to_numpy(float)[row], self.means.columns)
        if not in_order:
            gap = gap.where(gap.index.isin(UNSIGNED), -gap)
            for ends in (["lower", "upper"], ["lower_fixed", "upper_fixed"]):
                gap[ends] = gap[ends].to_numpy()[::-1]
        return gap.rename(f"{one} less {other}")

    def _level(self, group: object) -> str:
        level = ", ".join(map(level_name, group if isinstance(group, list | tuple) else [group]))
        if level not in self.groups.index:
            raise DataError(f"No group of {self.group!r} is called {level!r}. {suggestion(level, self.groups.index)}")
        return level

    def terms(self, free: str = "matters") -> dict[str, Any]:
        """The keywords that make `dif.fit` follow this screen: `dif.fit(data, items, **found.terms())`.

        With free="matters" the items that matter get DIF terms, and with free="unanchored" all but the anchors do.
        Enough items always stay without them to link the groups, so the model is identified.
        """
        if free not in ("matters", "unanchored"):
            raise DataError(f"free cannot be {free!r}. Choose 'matters' or 'unanchored'.")
        unanchored = self.items.index[~self.items["anchor"] & (self.items["df"] > 0)]
        freed = self._freed if free == "matters" else unanchored
        formula = write(self._terms, self.by)
        terms: dict[str, Any] = {"trait": formula, "dif": dict.fromkeys(freed, formula), "categorical": list(self.by)}
        if self.given:
            terms |= self._with_given(list(freed))
        if self.guessing is not None:
            terms["guessing"] = self.guessing
        if self.styles_corrected:
            # Agreeing takes an anchor of each wording. Where there is none, the DIF terms do its work.
            anchored = self.items.index.difference(list(freed)).isin(self.opposed)
            opposed = list(self.opposed) if anchored.any() and not anchored.all() else []
            terms |= {"styles": formula, "opposed": opposed} if opposed or self.styles["extreme"].notna().any() else {}
        return terms | {"reference": dict(zip(self.by, self._reference_parts, strict=True))}

    def _with_given(self, freed: list[str]) -> dict[str, Any]:
        """A covariate has terms in the trait and in all items but its most typical, so it is as free as it was here."""
        columns = [*self.by, *self.given]

        def formula(item: str | None, with_groups: bool) -> str:
            held = [(Factor(name),) for name in self.given if self._typical[name] != item]
            return write([*self._terms * with_groups, *held], columns)

        dif = {item: text for item in self.items.index if (text := formula(item, item in freed))}
        return {"trait": formula(None, True), "dif": dif, "categorical": [*self.by, *self._categorical]}

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        given = f"{' given ' * bool(self.given)}{', '.join(self.given)}"
        headline = f"DIF by {self.group}{given}, against {self.reference} {self._findings()}"
        shown = ["matters", "size", "group", "estimate", "se", "flagged", "p_holm", "anchor"]
        means = self.means.drop(columns=["se_fixed", "lower_fixed", "upper_fixed"])
        return headline, [means, *([self.styles] if len(self.styles) else []), self.items[shown]]
