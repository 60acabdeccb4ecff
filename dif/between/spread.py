"""One item's standard deviation over clusters, from its restricted likelihood.

A cluster's likelihood of the item's shift is far from normal where few of its persons answered, so here it is
integrated as it is, over a normal shift whose variance is the item's own plus the doubt about the cluster's trait.

The items' curves were fitted without the variation, which flattens them: a partial-credit item's logits shrink by
1 + sd^2 times the variance of its score. So the likelihood is also maximised over the item's *sharpness*: the logs of a
factor on all its logits and, if it has several steps, of a further one on its slope. Shifts are in the flattened logits
throughout, and results in the sharpened ones. The likelihood is a paraboloid in the sharpness only nearby, so an item
that needs more than `NEAR` is given it, and everything is fitted again.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif.between.joint import LARGEST_SD, RIDGE, Joint
from dif.engine.quadrature import rule
from rasch.common.arrays import Floats
from rasch.common.integration import normalise

_NODES = 9
# The likelihood is worked out at this many standard deviations, and read from a spline through them at the second.
_TRIED, _READ = 16, 4_000
_LEAST_VARIANCE = 1e-6  # derivatives come from posterior moments, which need some width
# Newton's last step in the coefficients is not taken, but its gain is counted, which is accurate when this small.
_SMALL_GAIN, _MOST_STEPS = 0.3, 8
_VALUES_AT_A_TIME = 100_000
_STEP = 1e-3  # for a derivative by differences
# The sharpness has a normal prior with this standard deviation, as a slope has.
_SHARPNESS_SD = 0.5
NEAR = 0.12
"""The furthest apart that trials lie. At two to four times this, a paraboloid through them shows false peaks."""
# The sharpnesses that are tried. The first three fix a parabola in the first log, and all six a paraboloid in both.
_TRIALS = np.array([(0, 0), (1, 0), (2, 0), (1, 1), (1, -1), (2, -1)])
# It stays within one unit of them. Further out the paraboloid magnifies their errors into peaks that are not there.
_TRUSTED = np.array([_TRIALS.min(axis=0) - 1, _TRIALS.max(axis=0) + 1])


@dataclass(frozen=True, eq=False)
class ItemSpread:
    sd: float
    lower: float
    upper: float
    p_value: float
    sharpness: Floats
    """The two logs that its curves still lack."""
    effects: Floats
    """For each cluster that answered: the posterior mean of u."""
    errors: Floats


def count_trials(top_score: int, slopes: str) -> int:
    """A binary item has nothing to sharpen but its slope."""
    return len(_TRIALS) if top_score > 1 else 1 if slopes == "equal" else 3


def sharpness_trials(joint: Joint, persons: Floats) -> Floats:
    """(item, trial, 2), in units of about what each item needs. `persons` is how many answered each.

    Where that is within `NEAR`, the trials lie a few standard errors apart, so that they span what chance may need.
    """
    needed = np.log1p(joint.variances * joint.information.sum(axis=0) / persons)
    units = np.minimum(np.maximum(needed, 3 / np.sqrt(persons)), NEAR)
    return np.asarray(units[:, None, None] * _TRIALS)


def spread_of(
    item: int, joint: Joint, knots: Floats, logliks: Floats, trials: Floats, given: Floats, x: Floats, weights: Floats
) -> ItemSpread:
    """`logliks` is (cluster, trial, knot). The item's curves have already been `given` some sharpness."""
    from scipy.interpolate import CubicSpline
    from scipy.special import chdtri, ndtr

    answered = joint.information[:, item] > 0
    offsets, doubts, information, shifts = (
        part[answered, item] for part in (joint.offsets, joint.doubts, joint.information, joint.shifts)
    )
    cubics = CubicSpline(knots, logliks[answered].transpose(2, 0, 1)).c.reshape(4, -1, len(trials))
    from_trials = np.linalg.pinv(_powers(trials))

    def likelihood(sharpness: Floats) -> _Likelihood:
        between, steeper = cubics @ (_powers(sharpness) @ from_trials), np.exp(sharpness[1])
        return _Likelihood(
            steeper * offsets, steeper**2 * doubts, information, shifts, x[answered], weights[answered], knots, between
        )

    # In the log of the variance plus that of a cluster's sampling error, the likelihood is close to a parabola.
    precision = 1 / (1 / information + doubts)
    noise = precision.sum() / (precision**2).sum()
    tried, read = (np.linspace(0, np.log1p(LARGEST_SD**2 / noise), count) for count in (_TRIED, _READ))
    read = read**2 / read[-1]  # finest near zero, where the standard deviation changes fastest
    variances, sds = noise * np.expm1(tried), np.sqrt(noise * np.expm1(read))
    by_trial = [likelihood(trial).values(variances / np.exp(2 * trial[0])) for trial in trials]
    tops = _at_best_sharpness((from_trials @ by_trial).T, given, trials[:, 0].max() / _TRIALS[:, 0].max())
    values, *sharpness = CubicSpline(tried, tops, axis=1)(read)

    deviances, best = 2 * joint.efficiency[item] * (values.max() - values), values.argmax()
    inside = np.flatnonzero(deviances <= chdtri(1, 0.05))
    upper = np.inf if inside[-1] == _READ - 1 else sds[inside[-1]]
    p_value = ndtr(-np.sqrt(deviances[0])) if best else 1.0  # half of a chi-square's, as zero is a boundary
    found = np.array(sharpness)[:, best]
    factor = np.exp(found[0])
    _, effects, errors = likelihood(found).profile((sds[best, None] / factor) ** 2)
    return ItemSpread(sds[best], sds[inside[0]], upper, p_value, found, factor * effects[0], factor * errors[0])


def _powers(sharpness: Floats) -> Floats:
    """The terms of a paraboloid. Least squares sets to zero those that an item's trials leave open."""
    first, second = sharpness.T
    return np.stack([first**0, first, second, first**2 / 2, first * second, second**2 / 2], axis=-1)


def _at_best_sharpness(fitted: Floats, given: Floats, unit: float) -> Floats:
    """From the likelihood's (variance, term) paraboloids to (3, variance): their tops, and the two logs there."""
    bends, axes = np.linalg.eigh(-fitted[:, [[3, 4], [4, 5]]])
    bends = np.maximum(bends, 0) + _SHARPNESS_SD**-2
    slopes = np.einsum("va,vab->vb", fitted[:, 1:3] - given / _SHARPNESS_SD**2, axes)
    logs = np.einsum("vab,vb->va", axes, slopes / bends).clip(*unit * _TRUSTED)
    top = np.einsum("va,vab->vb", logs, axes)
    return np.vstack([fitted[:, 0] + (top * (slopes - top * bends / 2)).sum(axis=1), logs.T])


@dataclass(frozen=True, eq=False)
class _Likelihood:
    """One item's, at one sharpness, in the clusters that answered it. `Joint` explains the first four fields."""

    offsets: Floats
    doubts: Floats
    information: Floats
    shifts: Floats
    x: Floats
    weights: Floats
    knots: Floats
    cubics: Floats
    """(power from 3 down, stretch between knots and cluster): the clusters' log-likelihoods of the shift."""

    @cached_property
    def peaks(self) -> Floats:
        """Where the normal approximation is highest, which places the nodes. Sharpening moves a large cluster's peak
        by many standard errors, so it is sought anew, by steps that are damped where the likelihood is weak."""
        near = self.shifts
        for _ in range(3):
            above, below = self._at(near + np.array([[_STEP], [-_STEP]]))
            slope = (above - below) / (2 * _STEP)
            peaks, near = near + slope / self.information, near + (slope + self.shifts - near) / (self.information + 1)
        return np.asarray(peaks)

    def values(self, variances: Floats) -> Floats:
        n_batches = min(len(variances), 1 + len(variances) * _NODES * len(self.x) // _VALUES_AT_A_TIME)
        return np.concatenate([self.profile(batch)[0] for batch in np.array_split(variances, n_batches)])

    def profile(self, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """By variance: the restricted log-likelihood at the best coefficients; and by cluster, u and its error."""
        x, weights = self.x, self.weights
        total = np.maximum(variances[:, None] + self.doubts, _LEAST_VARIANCE)
        logliks, changes = np.empty(len(variances)), np.zeros((len(variances), x.shape[1]))
        slopes, bends = np.empty((2, *total.shape))
        inverses, going = np.empty((*changes.shape, x.shape[1])), np.arange(len(variances))
        for _ in range(_MOST_STEPS):
            values, slopes[going], bends[going] = self._integrals(self.offsets + changes[going] @ x.T, total[going])
            information = (x.T * (weights * bends[going])[:, None]) @ x + RIDGE * np.eye(x.shape[1])
            score = (weights * slopes[going]) @ x - RIDGE * changes[going]
            inverses[going] = np.linalg.inv(information)
            steps = np.einsum("vab,vb->va", inverses[going], score)
            gains, penalties = (steps * score).sum(axis=1) / 2, RIDGE * (changes[going] ** 2).sum(axis=1) / 2
            logliks[going] = values @ weights + gains - penalties - np.linalg.slogdet(information)[1] / 2
            slopes[going] -= bends[going] * (steps @ x.T)
            changes[going] += steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1)
            if not len(going := going[gains > _SMALL_GAIN]):
                break
        left = bends - bends**2 * np.einsum("vca,ca->vc", x @ inverses, x)  # the coefficients are estimates too
        own = variances[:, None]
        return logliks, own * slopes, np.sqrt(np.maximum(own - own**2 * left, 0))

    def _integrals(self, means: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """Over normal shifts: the log-likelihood, its derivative in the mean, and minus the second derivative."""
        nodes, log_weights = (part[:, None, None] for part in rule(_NODES))
        narrowing = 1 / (1 + variances * self.information)
        apart = (1 - narrowing) * (self.peaks - means) + np.sqrt(variances * narrowing) * nodes
        loglik, posterior = normalise(log_weights - apart**2 / (2 * variances) + self._at(means + apart))
        centre = (posterior * apart).sum(axis=0)
        width = (posterior * (apart - centre) ** 2).sum(axis=0)
        return loglik + np.log(narrowing) / 2, centre / variances, np.maximum(variances - width, 0) / variances**2

    def _at(self, shifts: Floats) -> Floats:
        """The log-likelihoods of (..., cluster) shifts."""
        knots, n_clusters = self.knots, shifts.shape[-1]
        shifts = shifts.clip(knots[0], knots[-1])
        piece = np.minimum(((shifts - knots[0]) / (knots[1] - knots[0])).astype(np.intp), len(knots) - 2)
        shifts -= knots[piece]
        place, values = piece * n_clusters + np.arange(n_clusters), np.zeros_like(shifts)
        for coefficients in self.cubics:
            values *= shifts
            values += coefficients[place]
        return values
