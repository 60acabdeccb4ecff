"""What BART's sampler and curves should give, worked out the slow way. The tests and the validation page share it."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
from scipy import special, stats

from raschdif.heterogeneity.bart.chains import BartSampler, run_chain
from raschdif.heterogeneity.bart.forest import BOTH, predict
from raschdif.heterogeneity.bart.sweeps import Workspace, sweep
from raschdif.heterogeneity.bart.trees import LEAF, Trees

EXPERIMENTS = {
    "welfare": {
        "outcome": "too_much",
        "treatment": "welfare",
        "covariates": ["year", "age", "educ", "polviews", "partyid", "racial_attitudes"],
        "categorical": "year",
    },
    "turnout": {
        "outcome": "voted",
        "treatment": "self_mailing",
        "covariates": ["age", "female", "hh_size", "g2000", "g2002", "p2000", "p2002", "p2004", "past_votes"],
    },
}

# Ten rows of a treatment and a covariate with three bins. No treated row is in the last bin, so some trees are barred.
TINY = np.array([[0, 0, 0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 2, 2, 0, 0, 1, 1]], np.uint8)
TINY_Y = np.array([-0.5, -0.3, -0.2, 0.1, 0.3, 0.1, -0.1, 0.0, 0.5, 0.3])
TINY_EVENTS = np.array([0.0, 0, 0, 1, 1, 1, 0, 1, 1, 1])
FULL = np.array(list(itertools.product(range(3), range(4))), np.uint8).T.copy()
"""Every combination of two columns' bins, so that no tree has an empty leaf."""


def all_trees(bins, ranges=None, rows=None, depth=0):
    """Every tree without an empty leaf: its shape, its prior probability and its leaves' rows."""
    if ranges is None:
        ranges, rows = [(0, int(column.max())) for column in bins], np.ones(bins.shape[1], bool)
    if not rows.any():
        return []
    free = [c for c, (low, high) in enumerate(ranges) if low < high]
    splits = 0.95 / (1 + depth) ** 2 if free else 0
    trees = [(None, 1 - splits, [rows])]
    for c in free:
        low, high = ranges[c]
        for cut in range(low, high):
            sides = [
                all_trees(bins, [*ranges[:c], part, *ranges[c + 1 :]], rows & side, depth + 1)
                for part, side in (((low, cut), bins[c] <= cut), ((cut + 1, high), bins[c] > cut))
            ]
            rule = splits / len(free) / (high - low)
            trees += [((c, cut, a[0], b[0]), rule * a[1] * b[1], a[2] + b[2]) for a, b in itertools.product(*sides)]
    return trees


def shape(trees, j, node=1):
    if trees.column[j, node] == LEAF:
        return None
    rule = int(trees.column[j, node]), int(trees.cut[j, node])
    return *rule, shape(trees, j, 2 * node), shape(trees, j, 2 * node + 1)


def sampled_shapes(bins, y, precisions, n_trees, n_sweeps):
    """How often the sweep visits each tree."""
    trees, rng = Trees.stumps(n_trees, len(y)), np.random.default_rng(1)
    work = Workspace.start(bins, bins.max(axis=1), y.astype(np.float32))
    seen = Counter()
    for done in range(100 + n_sweeps):
        sweep(trees, work, precisions, rng)
        if done >= 100 and done % 4 == 0:
            seen.update(shape(trees, j) for j in range(n_trees))
    return {tree: count / seen.total() for tree, count in seen.items()}


def largest_gap(sampled, exact):
    return max(abs(sampled.get(tree, 0) - exact.get(tree, 0)) for tree in {*sampled, *exact})


def n_leaves(tree):
    return 1 if tree is None else n_leaves(tree[2]) + n_leaves(tree[3])


def prior_gaps(n_sweeps):
    """With the likelihood off: the largest error in the probability of a tree, and in that of a number of leaves."""
    sampled = sampled_shapes(FULL, np.zeros(FULL.shape[1]), (0.0, 1.0), 200, n_sweeps)
    exact = {tree: prior for tree, prior, _ in all_trees(FULL)}
    sizes = [Counter(), Counter()]
    for by_size, shares in zip(sizes, (sampled, exact), strict=True):
        for tree, share in shares.items():
            by_size[n_leaves(tree)] += share
    return largest_gap(sampled, exact), largest_gap(*sizes)


def _same_leaf(leaves):
    return np.array(leaves, float).T @ np.array(leaves, float)


def posterior_gap(n_sweeps):
    """Two trees and a known variance: the largest error in the posterior probability of a tree."""
    trees, exact = all_trees(TINY), Counter()
    for one, other in itertools.product(trees, repeat=2):
        covariance = np.eye(10) / 40 + _same_leaf(one[2] + other[2]) / 30
        density = np.exp(-TINY_Y @ np.linalg.solve(covariance, TINY_Y) / 2) / np.sqrt(np.linalg.det(covariance))
        exact[one[0]] += one[1] * other[1] * density
    exact = {tree: weight / exact.total() for tree, weight in exact.items()}
    return largest_gap(sampled_shapes(TINY, TINY_Y, (40.0, 30.0), 2, n_sweeps), exact)


def _chain_moments(y, probit, n_trees, thin):
    sampler = BartSampler(trees=n_trees, chains=1, burn_in=100, draws=10_000, thin=thin)
    forest = run_chain(y, TINY[0] == 1, TINY[1:], probit, sampler, np.random.default_rng(2))
    fits = predict(forest, TINY[1:])[TINY[0], :, np.arange(10)]
    return fits.mean(axis=1), fits.std(axis=1)


def _moment_gap(sampled, weights, means, squares):
    """The largest error in a row's posterior mean or sd, in posterior sds."""
    mean = np.average(means, axis=0, weights=weights)
    sd = np.sqrt(np.average(squares, axis=0, weights=weights) - mean**2)
    return float(np.max(np.abs(np.array(sampled) - [mean, sd]) / sd))


def linear_gap(thin):
    """A whole chain with two trees and an unknown variance, against a sum over pairs of trees and variances."""
    design = np.column_stack([np.ones(10), TINY.T])
    guess = np.linalg.lstsq(design, TINY_Y)[1][0] / 7
    prior = stats.invgamma(1.5, scale=guess * stats.chi2.ppf(0.1, 3) / 2)
    variances = np.geomspace(1e-4, 10, 200)[:, None]
    mass = (prior.pdf(variances) * variances).ravel()
    weights, means, squares = [], [], []
    for one, other in itertools.product(all_trees(TINY), repeat=2):
        roots, axes = np.linalg.eigh(_same_leaf(one[2] + other[2]) * 0.25**2 / 2)
        y, total = axes.T @ TINY_Y, roots + variances
        weight = mass * np.exp(-0.5 * (y**2 / total + np.log(total)).sum(axis=1))
        mean = (roots / total * y) @ axes.T
        weights.append(one[1] * other[1] * weight.sum())
        means.append(np.average(mean, axis=0, weights=weight))
        squares.append(np.average(mean**2 + (roots * variances / total) @ (axes**2).T, axis=0, weights=weight))
    return _moment_gap(_chain_moments(TINY_Y, False, 2, thin), weights, means, squares)


def probit_gap(thin):
    """A whole probit chain with one tree, against a sum over trees with each leaf's value integrated on a grid."""
    grid = np.linspace(-9, 9, 721)
    chances = special.ndtr(np.outer(2 * TINY_EVENTS - 1, grid))
    weights, means, squares = [], [], []
    for _, prior, leaves in all_trees(TINY):
        densities = np.array([stats.norm.pdf(grid, scale=1.5) * chances[rows].prod(axis=0) for rows in leaves])
        totals = densities.sum(axis=1)
        weights.append(prior * np.prod(totals * (grid[1] - grid[0])))
        means.append((densities @ grid / totals) @ np.array(leaves))
        squares.append((densities @ grid**2 / totals) @ np.array(leaves))
    return _moment_gap(_chain_moments(TINY_EVENTS, True, 1, thin), weights, means, squares)


def brute_force(effects, fixed):
    """The mean effect on each scale with some covariates set: every leaf on a copy of the data, in double precision."""
    problem, forest = effects.posterior.problem, effects.posterior.forest
    columns = [np.full(effects.n_persons, fixed[c.name]) if c.name in fixed else c.covariate.x for c in problem.codings]
    bins = np.concatenate([coding.bins(x) for coding, x in zip(problem.codings, columns, strict=True)])
    fits = np.zeros((2, forest.n_draws, effects.n_persons))
    for draw in range(forest.n_draws):
        for leaf in range(*forest.first_leaf[draw : draw + 2]):
            inside = np.ones(effects.n_persons, bool)
            for column, cut, above in forest.rules[slice(*forest.first_rule[leaf : leaf + 2])]:
                inside &= (bins[column] > cut) == above
            fits[slice(None) if forest.arm[leaf] == BOTH else forest.arm[leaf], draw] += inside * forest.value[leaf]
    scales = [special.ndtr(fits), fits] if effects.latent else [fits * np.ptp(effects.trial.y)]
    return [(treated - control).mean(axis=1) for control, treated in scales]


def curve_gap(effects, step=1):
    """The largest error in the mean, sd or interval of every `step`th point of the curves and surfaces."""
    codings = {coding.name: coding for coding in effects.posterior.problem.codings}
    settings = {
        "curves": [{name: x} for name, coding in codings.items() for x in coding.grid()],
        "surfaces": [
            {one: x, other: z}
            for one, other in effects.surface_wald.index
            for x, z in itertools.product(codings[one].grid(coarse=True), codings[other].grid(coarse=True))
        ],
    }
    gaps = []
    for frame, points in settings.items():
        for row in range(0, len(points), step):
            for scale, drawn in zip([effects, effects.latent], brute_force(effects, points[row]), strict=False):
                draws = drawn.mean() + effects.posterior.widening * (drawn - drawn.mean())
                reported = getattr(scale, frame).loc[row, ["mean", "sd", "lower", "upper"]].to_numpy(float)
                gaps.append(np.abs(reported - [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]))
    return float(np.max(gaps))


def reference_gaps(effects, folder, data, half):
    """Each of dbarts' numbers: its kind, how far the fit is from it, and the tolerance that came with it."""
    summary, curves = (pd.read_csv(folder / f"bart_{name}.csv") for name in ("summary", "curves"))
    summary = summary[(summary["data"] == data) & (summary["half"] == half)].set_index("quantity")["value"]
    curves = curves[(curves["data"] == data) & (curves["half"] == half)]
    means = effects.individual["mean"]
    rows = [("ate", effects.ate - summary["ate"], 0.003)]
    rows += [("extreme", means.agg(end) - summary[f"cate_{end}"], 0.03) for end in ("min", "max")]
    fitted = effects.curves.set_index(["covariate", "value"])["mean"]
    for point in curves.sort_values("covariate").itertuples():
        kind, tolerance = ("age", 0.06) if point.covariate == "age" else ("curve", 0.02)
        rows.append(
            (kind, fitted[point.covariate, point.value] - point.mean, max(tolerance, 1.5 * point.mean_seed_range))
        )
    return pd.DataFrame(rows, columns=["kind", "gap", "tolerance"]).assign(gap=lambda frame: frame["gap"].abs())
