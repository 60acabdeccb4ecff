"""The gap between every two groups, its intervals, and the chance that plain scores come close enough to it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dif.screening.linking.consensus import Consensus, LinkItems, find_consensus
from dif.screening.linking.posterior import GapPosterior, Quantiles
from dif.screening.marginal.links import Origins
from dif.screening.marginal.readings import Readings
from rasch.common.arrays import Flags, Floats

_NORMAL_CRITICAL = 1.959963984540054
_HALVINGS = 18  # of ten standard errors, in the search for an interval's end


@dataclass(frozen=True, eq=False)
class Camp:
    items: Flags
    gaps: Floats
    se: Floats


@dataclass(frozen=True, eq=False)
class Gaps:
    """By first and second group, in pooled standard deviations. NaN where no item links the two."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats
    se_fixed: Floats
    """The sampling error alone."""
    linking_error: Floats
    doubt: Floats
    """The standard error of the link itself: how far the items disagree, by DIF and by chance together."""
    p_comparable: Floats
    beyond_chance: Flags
    """Where plain scores are further from the gap than the link's sampling error could put them."""
    disputed: Flags
    """Where the posterior has two peaks."""
    camps: list[Camp] = field(default_factory=list)
    derivatives: Floats | None = None
    """(parameter, group): those of the groups' means, in the fit that they come from."""

    @classmethod
    def unknown(cls, n_groups: int) -> "Gaps":
        blank = np.full((n_groups, n_groups), np.nan)
        return cls(blank, blank, blank, blank, blank, blank, blank, blank, *np.zeros((2, n_groups, n_groups), bool))


class Linking:
    """One model's values, linked."""

    def __init__(self, readings: Readings, items: LinkItems, tolerance: float) -> None:
        self._readings, self._table, self._items, self._tolerance = readings, readings.easiness.table, items, tolerance
        self._consensus = find_consensus(self._table, items, tolerance)
        self.estimate = differences(self._consensus.origins + readings.offsets, self._consensus.link)

    def by_wording(self, weights: Floats | None = None) -> list[Origins]:
        """A link for each wording, by default with the consensus's weights. The gap lies halfway between them."""
        opposed, weights = self._items.opposed, self._consensus.link.weights if weights is None else weights
        return [Origins(self._table, weights * chosen) for chosen in (~opposed, opposed) if chosen.any()]

    def gaps(self, plain: Floats, critical: float, of_model: Floats | float = 0, of_plain: Floats | float = 0) -> Gaps:
        """`plain` holds the gaps in plain scores, and `critical` is the sampling design's 97.5% point.

        Two variances may be added: `of_model` to the linking error, and `of_plain` to the error of plain scores alone.
        """
        consensus, estimate, camps = self._consensus, self.estimate, self._camps()
        errors = _PairErrors(consensus, lambda posterior: posterior.gap)
        loadings = _mean_loadings(self.by_wording())
        sampling = of_differences(self._readings.mean_covariance(loadings))
        linking = of_differences(consensus.covariance(np.maximum(errors.own - consensus.by_chance, 0))) + of_model
        # Few PSUs leave the sampling variance itself in doubt.
        lower = estimate + errors.quantile(0.025, sampling * (critical / _NORMAL_CRITICAL) ** 2 + linking)
        by_chance = of_differences(consensus.covariance(consensus.by_chance))
        divided = consensus.by_group(lambda posterior: posterior.camps is not None) > 0
        apart = np.abs(camps[0].gaps - camps[1].gaps) > self._tolerance if camps else False
        return Gaps(
            estimate=estimate,
            se=errors_of(estimate, sampling + linking),
            lower=lower,
            upper=0 - lower.T,
            se_fixed=errors_of(estimate, sampling),
            linking_error=errors_of(estimate, linking),
            doubt=errors_of(estimate, errors.variances + of_model),
            p_comparable=self._within_tolerance(plain, of_model + of_plain),
            beyond_chance=(plain - estimate) ** 2 > critical**2 * by_chance,
            disputed=apart & (divided | divided[:, None]),
            camps=camps,
            derivatives=self._readings.mean_derivatives(loadings),
        )

    def _within_tolerance(self, plain: Floats, added: Floats | float) -> Floats:
        """Plain scores are set against what they would be without DIF, so that their sampling error does not count."""
        consensus, errors = self._consensus, _PairErrors(self._consensus, lambda posterior: posterior.without_dif)
        by_chance = consensus.by_group(lambda posterior: posterior.without_dif.mean - posterior.gap.mean)
        bias = plain - self.estimate - differences(consensus.as_origins(by_chance), consensus.link)
        variances = errors.variances + added
        return errors.below(bias + self._tolerance, variances) - errors.below(bias - self._tolerance, variances)

    def _camps(self) -> list[Camp]:
        """Those of the most divided group. Items that both camps accept carry both links, and belong to neither."""
        by_doubt = sorted(self._consensus.posteriors.values(), key=lambda posterior: -posterior.gap.variance)
        accepted, camps = next((each.camps for each in by_doubt if each.camps is not None), None), []
        if accepted is None or not (accepted & ~accepted[::-1]).any(axis=1).all():
            return []
        for own, other in (accepted, accepted[::-1]):
            links = self.by_wording(self._table.weights * own)
            gaps = np.mean([differences(link.origins + self._readings.offsets, link) for link in links], axis=0)
            variances = of_differences(self._readings.mean_covariance(_mean_loadings(links)))
            camps.append(Camp(own & ~other, gaps, errors_of(gaps, variances)))
        return sorted(camps, key=lambda camp: int(camp.items.argmax()))


def _mean_loadings(links: list[Origins]) -> Floats:
    return np.asarray(np.mean([link.loadings for link in links], axis=0))


class _PairErrors:
    """Each pair's error has the shape of its less certain group's posterior, and a normal part makes up the variance.

    That is exact for two groups, and for one doubtful group among any number of others.
    """

    def __init__(self, consensus: Consensus, of: Callable[[GapPosterior], Quantiles]) -> None:
        self.own = consensus.by_group(lambda posterior: of(posterior).variance)
        self.variances = of_differences(consensus.covariance(self.own))
        self._quantiles = {group: of(each).quantiles for group, each in consensus.posteriors.items()}

    def below(self, limits: Floats, variances: Floats) -> Floats:
        """The chance that the first group's error less the second's is below its limit, given its whole variance."""
        from scipy.special import ndtr

        chances, order = np.full(limits.shape, np.nan), np.argsort(self.own, kind="stable")
        for rank, group in enumerate(order.tolist()):
            if group in self._quantiles:
                surer, own = order[:rank], self.own[group] + 1e-100
                total = variances[group, surer] + 1e-12
                # The normal part is at least enough to smooth the steps between the quantiles.
                shaped = np.minimum(np.minimum(self.variances[group, surer], own), 0.99 * total)
                points, sds = np.outer(self._quantiles[group], np.sqrt(shaped / own)), np.sqrt(total - shaped)
                chances[group, surer] = ndtr((limits[group, surer] - points) / sds).mean(axis=0)
                chances[surer, group] = ndtr((limits[surer, group] + points) / sds).mean(axis=0)
        return chances

    def quantile(self, level: float, variances: Floats) -> Floats:
        middle, step = np.zeros(variances.shape), 5 * np.sqrt(variances)
        for _ in range(_HALVINGS):
            middle += np.where(self.below(middle, variances) < level, step, -step)
            step /= 2
        return middle


def errors_of(estimates: Floats, variances: Floats) -> Floats:
    return np.where(np.isnan(estimates), np.nan, np.sqrt(variances))


def differences(origins: Floats, link: Origins) -> Floats:
    """Each group's origin less each other's, where the link joins them."""
    return np.where(link.component[:, None] == link.component, origins[:, None] - origins, np.nan)


def of_differences(covariance: Floats) -> Floats:
    variances = covariance.diagonal()
    return np.maximum(variances[:, None] + variances - covariance - covariance.T, 0)
