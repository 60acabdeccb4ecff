"""Maximise the marginal likelihood by the chosen method."""

from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np

from dif.engine.blocks import Model
from dif.engine.classic.adaptive import RawScoreQuadrature
from dif.engine.classic.laplace import Laplace
from dif.engine.clusters import ClusterEffects
from dif.engine.grid import GridQuadrature
from dif.engine.likelihood import ClusteredPoint, Likelihood
from dif.engine.quadrature import Quadrature
from dif.engine.solving.newton import LARGEST_SD, Optimum, maximise
from rasch.common.arrays import Flags, Floats

# The deviance must be stable to 0.001. Each level gets a share of that, and the errors of two rules may have one sign.
_STABLE = 0.0004
# A rule's error hardly changes while no parameter moves further than this.
_NEAR = 0.02
# A standard deviation that Newton's method has taken below this is on its way to exactly zero.
_ZERO = 1e-3
# A last step within this share of the strides changes no standard error by more than about 0.1%.
_REACH = 0.015
# Newton's steps between two checks of the rule, and the checks after which a search counts as lost.
_CLIMB, _MOST_CLIMBS = 15, 12
_LEAST_BLOCK = 2_000  # probabilities that take as long as a block's calls to NumPy
_ON_GRID, _ON_GRID_IN_CLUSTERS = 5, 250  # how many times more each probability costs there


@dataclass(frozen=True, eq=False)
class Estimate:
    likelihood: Likelihood
    optimum: Optimum
    held: Flags

    @property
    def deviance(self) -> float:
        return -2 * self.optimum.point.loglik

    @property
    def clusters(self) -> ClusterEffects | None:
        return self.optimum.point.clusters if isinstance(self.optimum.point, ClusteredPoint) else None


def estimate(model: Model, method: str, start: Floats, held: Flags, like: Likelihood | None = None) -> Estimate:
    """`like` is the likelihood of a similar fit, whose number of nodes is a good first choice."""
    likelihood: Likelihood
    if method == "adaptive":
        likelihood, optimum = _refine(model, model.settled(start), held, like)
    else:
        likelihood = Laplace(model, pql=method == "pql")
        # Quasi-likelihood converges linearly, so it needs more steps, and a tighter test for the same precision.
        tolerance, max_iterations = (1e-11, 1000) if method == "pql" else (1e-8, 100)
        optimum = maximise(likelihood, start, held, tolerance=tolerance, max_iterations=max_iterations)
    vanishing = model.is_sd & ~held & (optimum.parameters < _ZERO)
    if vanishing.any() and optimum.converged:
        parameters = np.where(vanishing, 0.0, optimum.parameters)
        optimum = replace(optimum, parameters=parameters, point=likelihood(parameters))
    return Estimate(likelihood, optimum, held)


def work_of(model: Model) -> int:
    """About what a fit costs, counted in answer probabilities."""
    each = (_ON_GRID_IN_CLUSTERS if model.n_clusters else _ON_GRID) if model.by_pattern else 1
    return each * sum(max(block.chosen[1:].size, _LEAST_BLOCK) for block in model.blocks)


def _quadrature(model: Model, like: Likelihood | None) -> tuple[Quadrature, bool]:
    """The model's quadrature, and whether it could take its rules from `like`."""
    kind = GridQuadrature if model.by_pattern else RawScoreQuadrature
    if isinstance(like, Quadrature) and isinstance(like, kind):
        return kind(model, like.person_nodes, like.cluster_nodes), True
    return kind(model, kind.person_rules[0], kind.cluster_rules[0]), False


def converged_quadrature(model: Model, parameters: Floats, like: Likelihood) -> Quadrature:
    """Quadrature that is accurate at these parameters, whichever method found them."""
    rule, is_known = _quadrature(model, like)
    return rule if is_known else _confirmed(rule, parameters, rule.loglik(parameters))[0]


def _refine(model: Model, start: Floats, held: Flags, like: Likelihood | None) -> tuple[Quadrature, Optimum]:
    """Climb, and check the rule at the point reached, until a climb converges under a rule that needs no more nodes."""
    (rule, is_known), confirmed_at, iterations = _quadrature(model, like), None, 0
    if not is_known:
        rule, start = rule.approach(start, held)
        if not rule.suits_itself:
            rule, stable = _confirmed(rule, start, rule.loglik(start))
            confirmed_at = start if stable else None
    for _ in range(_MOST_CLIMBS):
        optimum = maximise(
            rule, start, held, tolerance=rule.tolerance, reach=_REACH, max_iterations=_CLIMB, max_halvings=8
        )
        start, iterations = optimum.parameters, iterations + optimum.iterations
        if start[model.is_sd].max(initial=0) > LARGEST_SD:
            break
        enough, stable = rule, True
        if confirmed_at is None or np.abs(start - confirmed_at).max() > _NEAR:
            enough, stable = _confirmed(rule, start, optimum.point.loglik)
            confirmed_at = start if stable else None
        if enough is not rule:
            rule = enough
        elif optimum.converged or not stable:
            return rule, replace(optimum, converged=optimum.converged and stable, iterations=iterations)
        elif optimum.iterations < _CLIMB:  # the line search stalled: derivatives need more nodes than values
            rule = _with_cluster_rule(_with_person_rule(rule, 1), 1)
    return rule, replace(optimum, converged=False, iterations=iterations)


def _with_person_rule(rule: Quadrature, rungs: int) -> Quadrature:
    return rule.with_nodes(_climbed(rule.person_rules, rule.person_nodes, rungs), rule.cluster_nodes)


def _with_cluster_rule(rule: Quadrature, rungs: int) -> Quadrature:
    return rule.with_nodes(rule.person_nodes, _climbed(rule.cluster_rules, rule.cluster_nodes, rungs))


def _climbed(ladder: tuple[int, ...], nodes: int, rungs: int) -> int:
    return ladder[min(bisect_right(ladder, nodes) - 1 + rungs, len(ladder) - 1)]


def _confirmed(rule: Quadrature, parameters: Floats, loglik: float) -> tuple[Quadrature, bool]:
    """The first rule that the next one confirms, level by level, and whether there was one.

    The finest rule of a level serves only to confirm the one before it.
    """
    stable = True
    for refined in (_with_person_rule, _with_cluster_rule) if rule.model.n_clusters else (_with_person_rule,):
        while True:
            finer = refined(rule, 1)
            value, is_finest = finer.loglik(parameters), finer.nodes == refined(rule, 2).nodes
            agree = 2 * abs(value - loglik) < max(_STABLE, rule.relative_error * abs(loglik))
            if agree or is_finest:
                stable &= agree
                break
            rule, loglik = finer, value
    return rule, stable
