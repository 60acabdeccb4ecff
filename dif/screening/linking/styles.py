"""The gaps with and without the groups' styles of answering, and the styles themselves."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dif.screening.linking.consensus import LinkItems
from dif.screening.linking.gaps import Gaps, Linking, differences, errors_of, of_differences
from dif.screening.marginal.links import Origins
from dif.screening.marginal.readings import Readings
from rasch.common.arrays import Flags, Floats
from rasch.common.sampling import Sampling

FORM_ERROR = 0.25
"""The share by which a correction may be off, as a standard deviation, because one number does not capture a style.

Where persons really stretch the scale or each agree by an amount of their own, it is off by a fifth to two fifths.
"""


@dataclass(frozen=True, eq=False)
class Style:
    """By first and second group, in logits."""

    estimate: Floats
    se: Floats


@dataclass(frozen=True, eq=False)
class Linked:
    gaps: Gaps
    """With the styles or without, as the user chose."""
    unadjusted: Floats
    alternatives: dict[str, Floats]
    """The gaps "with_styles" and "without_styles", if any style was fitted."""
    styles: dict[str, Style]
    in_doubt: bool = False
    """Whether an extreme style that was not corrected has lowered some pair's chance of being comparable."""

    @classmethod
    def unknown(cls, n_groups: int) -> "Linked":
        gaps = Gaps.unknown(n_groups)
        return cls(gaps, gaps.estimate, {}, {})


def link_groups(
    plain: Readings, styled: Readings | None, items: LinkItems, sampling: Sampling, tolerance: float, *, correct: bool
) -> Linked:
    """`styled` reads the `plain` fit again where only agreeing can be seen."""
    critical, whole = sampling.critical_value(), _on_all_items(plain)
    unadjusted = differences(plain.plain_view.score_origins(), whole)
    without = Linking(plain, replace(items, opposed=np.zeros_like(items.opposed)), tolerance)
    if styled is None:
        return Linked(without.gaps(unadjusted, critical), unadjusted, {}, {})

    linking, styles = Linking(styled, items, tolerance), {}
    squares = noise = np.zeros_like(unadjusted)  # of the corrections, and their sampling variance
    if items.opposed.any():
        styles["agreeing"], correction = _agreeing(linking, styled, items.opposed)
        squares = squares + correction**2
    if styled.fit is not plain.fit:
        values, covariance = styled.extreme
        styles["extreme"] = Style(differences(values, whole), errors_of(unadjusted, of_differences(covariance)))
        (after, more), (before, less) = _plain_link(styled), _plain_link(plain)
        # The link without the style is the more precise, so the variances' difference is that of the correction.
        squares, noise = squares + (after - before) ** 2, np.maximum(more - less, 0)
    alternatives = {"with_styles": linking.estimate, "without_styles": without.estimate}
    corrected = linking.gaps(unadjusted, critical, FORM_ERROR**2 * np.nan_to_num(squares), noise)
    if correct:
        return Linked(corrected, unadjusted, alternatives, styles)

    # Nothing says whether such a style is an artefact or the trait itself, so the two readings are as likely.
    gaps, extreme = without.gaps(unadjusted, critical), styles["extreme"]
    clear = np.abs(extreme.estimate) > sampling.critical_value(1 - 0.05 / math.comb(len(unadjusted), 2)) * extreme.se
    chances = np.where(clear, (gaps.p_comparable + corrected.p_comparable) / 2, gaps.p_comparable)
    return Linked(replace(gaps, p_comparable=chances), unadjusted, alternatives, styles, bool(clear.any()))


def _on_all_items(readings: Readings) -> Origins:
    return Origins(readings.easiness.table, readings.easiness.table.weights)


def _plain_link(readings: Readings) -> tuple[Floats, Floats]:
    """The gaps from all the items alike, and their variances."""
    link = _on_all_items(readings)
    return differences(link.origins + readings.offsets, link), of_differences(readings.mean_covariance(link.loadings))


def _agreeing(linking: Linking, styled: Readings, opposed: Flags) -> tuple[Style, Floats]:
    """Half the distance between the two wordings' gaps, and what it adds to a link on all the items."""
    table, (worded, other) = styled.easiness.table, linking.by_wording()
    loadings = (worded.loadings - other.loadings) / 2
    covariance = np.tensordot(loadings, table.times_covariance(loadings), axes=((0, 1), (0, 1)))
    in_sds, unit = differences((worded.origins - other.origins) / 2, worded), np.sqrt(np.nanmean(styled.slopes**2))
    imbalance = np.average(np.where(opposed, -1, 1), weights=table.weights.sum(axis=0) * table.slopes**2)
    return Style(unit * in_sds, unit * errors_of(in_sds, of_differences(covariance))), imbalance * in_sds
