"""Maximise the marginal likelihood by the chosen method."""

from dataclasses import dataclass, replace

import numpy as np

from dif.engine.blocks import Model
from dif.engine.laplace import Laplace
from dif.engine.likelihood import Independent, Likelihood
from dif.engine.newton import LARGEST_SD, Optimum, maximise
from dif.engine.quadrature import Quadrature
from rasch.arrays import Flags, Floats

PERSON_NODES = (7, 11, 15, 21, 31, 45, 67, 101, 151, 227, 341)
CLUSTER_NODES = (3, 5, 7, 11, 17, 27, 43, 67)
# The deviance must be stable to 0.001. Each level gets a share of that, and the errors of two rules may have one sign.
_STABLE = 0.0004
# A standard deviation that Newton's method has taken below this is on its way to exactly zero.
_ZERO = 1e-3


@dataclass(frozen=True, eq=False)
class Estimate:
    likelihood: Likelihood
    optimum: Optimum
    held: Flags

    @property
    def deviance(self) -> float:
        return -2 * self.optimum.point.loglik


def starting_values(model: Model, independent: Floats, held: Flags) -> Floats:
    """Add a variance, from the excess variance of the raw scores, to the fit without random effects."""
    excess = expected = 0.0
    for number, block in enumerate(model.blocks):
        at = Independent(model).at(number, independent)
        excess += float(block.size @ (at.residual**2 - at.information))
        expected += float(block.size @ (at.information**2 - (at.variances**2).sum(axis=0)))
    # Averaging over a normal trait of variance v flattens logits by about sqrt(1 + 0.346 v).
    flattened = float(np.clip(excess / max(expected, 1e-12), 0.1, 2.0))
    variance = flattened / (1 - 0.346 * flattened)
    start = np.where(model.is_sd, np.sqrt(variance), independent * np.sqrt(1 + 0.346 * variance))
    if model.cluster_weights is not None:
        start[-1] = 0.3
    return np.where(held, independent, start)


def estimate(model: Model, method: str, start: Floats, held: Flags, like: Likelihood | None = None) -> Estimate:
    """`like` is the likelihood of a similar fit, whose number of nodes is a good first choice."""
    likelihood: Likelihood
    if method == "adaptive":
        likelihood, optimum = _refine(model, start, held, like)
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


def converged_quadrature(model: Model, parameters: Floats, like: Likelihood) -> Quadrature:
    """Quadrature that is accurate at these parameters, whichever method found them."""
    if isinstance(like, Quadrature):
        return Quadrature(model, like.person_nodes, like.cluster_nodes)
    likelihood = Quadrature(model, PERSON_NODES[0], CLUSTER_NODES[0])
    _add_nodes(likelihood, parameters, likelihood.loglik(parameters))
    return likelihood


def _refine(model: Model, start: Floats, held: Flags, like: Likelihood | None) -> tuple[Quadrature, Optimum]:
    """Alternate between climbing and adding nodes, until more nodes no longer change the deviance at the maximum."""
    if isinstance(like, Quadrature):
        likelihood = Quadrature(model, like.person_nodes, like.cluster_nodes)
    else:  # a rough climb first, to learn the variances that the number of nodes depends on
        likelihood = Quadrature(model, PERSON_NODES[0], CLUSTER_NODES[0])
        start = maximise(likelihood, start, held, tolerance=10.0, max_iterations=4, max_halvings=2).parameters
        _add_nodes(likelihood, start, likelihood.loglik(start))
    iterations = 0
    for _ in range(12):
        optimum = maximise(likelihood, start, held, max_iterations=15, max_halvings=8)
        start, iterations = optimum.parameters, iterations + optimum.iterations
        if start[model.is_sd].max() > LARGEST_SD:
            break
        added, stable = _add_nodes(likelihood, start, optimum.point.loglik)
        if not added and optimum.converged:
            return likelihood, replace(optimum, converged=stable, iterations=iterations)
        if not added and optimum.iterations < 15:  # the line search stalled: derivatives need more nodes than values
            likelihood.person_nodes = _next(PERSON_NODES, likelihood.person_nodes)
            likelihood.cluster_nodes = _next(CLUSTER_NODES, likelihood.cluster_nodes)
    return likelihood, replace(optimum, converged=False, iterations=iterations)


def _next(ladder: tuple[int, ...], nodes: int) -> int:
    return next((more for more in ladder if more > nodes), nodes)


def _add_nodes(likelihood: Quadrature, parameters: Floats, loglik: float) -> tuple[bool, bool]:
    """Move to the first rule that the next one confirms. Returns whether it moved, and whether there was one."""
    added, stable = False, True
    ladders: dict[str, tuple[int, ...]] = {"person_nodes": PERSON_NODES}
    if likelihood.model.cluster_weights is not None:
        ladders["cluster_nodes"] = CLUSTER_NODES
    for level, ladder in ladders.items():
        while (nodes := getattr(likelihood, level)) < ladder[-2]:
            setattr(likelihood, level, _next(ladder, nodes))
            finer = likelihood.loglik(parameters)
            if 2 * abs(finer - loglik) < max(_STABLE, 1e-13 * abs(loglik)):
                setattr(likelihood, level, nodes)
                break
            added, loglik = True, finer
        else:
            setattr(likelihood, level, ladder[-1])
            stable &= 2 * abs(likelihood.loglik(parameters) - loglik) < _STABLE
            setattr(likelihood, level, nodes)
    return added, stable
