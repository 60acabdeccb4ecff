"""What a screen along a number found."""

from dataclasses import dataclass

import pandas as pd

from dif.screening.screened import ScreenedItems


@dataclass(frozen=True, eq=False, repr=False)
class TrendScreen(ScreenedItems):
    """Which items work differently along a number, whether plain scores show the trait's trend, and what that is.

    Everything is for a rise of one standard deviation in the number, so its unit changes nothing. An item's DIF is
    easiness in logits. The trait is in its standard deviations among persons with the same number. Intervals are 95%.

    Attributes
    ----------
    verdict, reason
        As in `dif.Screen`, with the trend in place of the gap.
    trend
        The trait's: estimate, se, lower and upper, which include the linking_error; se_fixed, lower_fixed and
        upper_fixed, which do not; the trend that plain scores imply (unadjusted); and p_comparable. Where styles were
        fitted there are with_styles and without_styles too, and where there are camps, camp_1 and camp_2.
    items
        By item, as in `dif.Screen`: anchor, the tests, flagged, size, size_at_most, matters, estimate, se, lower,
        upper, score_gap, slope and slope_dif. Then bend, the range of its DIF's distances from a straight line over the
        bands; bend_p_value; and bent, true if that is beyond chance after Holm's correction and not negligible.
    trait_bend, trait_is_bent
        The same for the trait: bend and p_value; and whether it strays by more than `tolerance` to either side.
    bands, band_effects
        For up to six bands of the number: its mean (number), n_persons, and the trait there (estimate, se, lower,
        upper, unadjusted). Then each item's DIF there. Both are less their mean over the bands.
    camps, anchors, binary_items, styles_corrected, opposed, n_persons, weighted
        As in `dif.Screen`.
    styles
        The trend in agreeing and in the liking for the end categories, with their errors, if any was fitted.
    along, mean, sd
        The number's column, mean and standard deviation.
    given, method, alpha, tolerance, model, guessing, slopes
        The settings of `dif.screen`.
    notes
        What a reader must know before trusting the result.
    """

    trend: "pd.Series[float]"
    trait_bend: "pd.Series[float]"
    trait_is_bent: bool
    bands: pd.DataFrame
    band_effects: pd.DataFrame
    styles: "pd.Series[float]"
    along: str
    mean: float
    sd: float

    @property
    def bent(self) -> tuple[str, ...]:
        """The items whose DIF a straight line does not describe."""
        return tuple(self.items.index[self.items["bent"]])

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"DIF along {self.along}, for each standard deviation of {self.sd:.3g} {self._findings()}"
        trend = self.trend.drop(["se_fixed", "lower_fixed", "upper_fixed"]).to_frame().T
        shown = ["matters", "size", "estimate", "se", "flagged", "p_holm", "anchor", "bent"]
        return headline, [trend, self.items[shown]]
