"""A fitted model in the engine's terms. Results, tests and simulations are all derived from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from dif.design.clustering import coefficient_df
from dif.design.equations import Equations
from dif.design.priors import hump_parameters
from dif.engine.classic.separation import Limit, find_limit, movers, on_patterns, reached_limit
from dif.engine.estimation import Estimate, estimate
from dif.engine.solving.information import Inverse
from dif.engine.solving.newton import LARGEST_SD
from dif.fitting.identification import Identification, identify, idle_slopes
from dif.fitting.sandwich import Sandwich, gradient_root
from dif.fitting.start import starting_values
from dif.problem import Problem
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import DataError, listing

# A standard deviation or a slope with a larger standard error lies on a ridge of the likelihood, not at a peak.
_LARGEST_SE = 100.0
# With more new parameters than this, another fit is too far away for Newton's steps to start from it directly.
_FEW_MORE = 100
# A hump whose parameter is below this holds under 0.1% of the persons.
_EMPTY_HUMP = 0.02
# A search that fails with a standard deviation, or a slope times one, above this was on its way to infinity: nine
# answers in ten then follow from the trait alone. One below the second is as good as zero.
_RUNAWAY, _VANISHED = 8.0, 0.05


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    identification: Identification
    limit: Limit
    estimate: Estimate

    @property
    def parameters(self) -> Floats:
        return self.estimate.optimum.parameters

    @cached_property
    def equations(self) -> Equations:
        """At the limit, where an infinite coefficient has some finite value. See `way_out`."""
        return self.problem.design.equations(self.parameters)

    @property
    def way_out(self) -> Floats:
        return self.limit.way_out(self.parameters)

    @cached_property
    def finite_equations(self) -> Equations:
        """The equations with that step taken, so that they give the limit's probabilities by themselves."""
        return self.equations.shifted(self.problem.design.logit_weights(self.way_out))

    @property
    def sds(self) -> Floats:
        """The trait's standard deviation in each of the problem's `variance_names`."""
        sds = self.equations.sds(self.problem.shown_groups.covariates)
        return sds if self.problem.sample.clusters is None else np.append(sds, self.equations.cluster_sd)

    @property
    def person_variance(self) -> float:
        """The mean over persons of their trait variance."""
        problem = self.problem
        return float(np.average(self.equations.sds(problem.design.covariates) ** 2, weights=problem.profile_weights))

    def sd_jacobian(self, covariates: Floats) -> Floats:
        return self.problem.design.sd_jacobian(self.parameters, covariates)

    @property
    def converged(self) -> bool:
        return self.estimate.optimum.converged

    @property
    def design_based(self) -> bool:
        return self.problem.sample.sampling.design_based

    @property
    def cluster_robust(self) -> bool:
        """Whether there is no design, and the standard errors come from the differences between the clusters."""
        support = self.problem.cluster_support
        return support is not None and support.suffices

    @property
    def has_sandwich(self) -> bool:
        return self.design_based or self.cluster_robust

    @cached_property
    def df(self) -> Floats:
        """By parameter: the degrees of freedom of its standard error, which are infinite for the model's own."""
        problem, design, support = self.problem, self.problem.design, self.problem.cluster_support
        if support is None or not self.cluster_robust:
            return np.full(problem.n_parameters, problem.sample.sampling.df if self.design_based else np.inf)
        df, free = np.full(problem.n_parameters, len(support.inflation) - 1.0), design.parameter >= 0
        by_coefficient = coefficient_df(support, problem.sample, problem.profiles, design)
        np.minimum.at(df, design.parameter[free], by_coefficient[free])
        return df

    def joint_df(self, parameters: Ints | Flags) -> float:
        """For a test of several: the harmonic mean, since an estimated variance varies as one over its df."""
        df = self.df[parameters]
        return float(1 / np.mean(1 / df) if len(df) and self.cluster_robust else self.df.max())

    @property
    def fixed(self) -> Flags:
        """The parameters that have no sampling variance. Quasi-likelihood takes the variances as known."""
        known = (self.parameters == 0) | (self.problem.settings.method == "pql")
        fixed: Flags = self.estimate.held | (self.problem.model.is_sd & known)
        return fixed

    @cached_property
    def undetermined_slopes(self) -> Flags:
        """The parameters of slopes that could take any value, or that only their prior determines."""
        return idle_slopes(self.problem, self.limit.model, self.limit.pivots)[1]

    @cached_property
    def model_covariance(self) -> Inverse:
        """The inverse of the full observed information, with that of any priors."""
        return self.estimate.optimum.point.information.inverse(self.fixed)

    @cached_property
    def prior_root(self) -> Floats:
        """A matrix R whose R'R is the priors' part of that information."""
        penalty = self.limit.model.penalty
        return np.zeros((0, len(self.parameters))) if penalty is None else penalty.root()

    @cached_property
    def covariance(self) -> Inverse | Sandwich:
        """The model's covariance or, for a sample design or enough clusters, the sandwich."""
        if not self.has_sandwich:
            return self.model_covariance
        root = gradient_root(self.problem.sample, self.estimate, self.problem.cluster_support)
        return Sandwich.of(self.model_covariance, root, self.prior_root)

    @cached_property
    def design_effect(self) -> float:
        """The mean eigenvalue of the design's covariance over the model's."""
        if not isinstance(self.covariance, Sandwich):
            return 1.0
        n_free = (~self.fixed).sum() - (self.problem.settings.slopes != "equal")
        return self.covariance.total_effect / max(n_free, 1)

    def trait_limits(self) -> Floats:
        """For each profile: 0 where its mean trait has a finite estimate, else an infinity or NaN."""
        design, directions = self.problem.design, self.limit.directions
        moved = (design.kinds == "trait") & (design.parameter >= 0) & movers(directions)[design.parameter]
        if not moved.any():
            return np.zeros(design.covariates.shape[1])
        columns = design.covariates[design.column[moved]].T / design.scale[moved]
        loadings = columns @ directions[design.parameter[moved]]
        distinct, which = np.unique(loadings, axis=0, return_inverse=True)
        return np.array([self.limit.destination(loading) for loading in distinct])[which]


def solve(problem: Problem, near: Solution | None = None) -> Solution:
    """`near` is the fit of a similar model to the same rows. The search starts from its coefficients, by name."""
    identification = identify(problem)
    linear_start = np.zeros(problem.n_parameters)
    if near is not None and not identification.pivots.any() and not near.limit.pivots.any():
        linear_start = _by_name(near.problem, near.limit.start, problem, linear_start) * problem.model.is_linear
    limit = limit_of(problem, identification, linear_start, np.zeros(problem.n_parameters, dtype=bool))
    start, like = starting_values(problem, limit), None
    _require_order(problem, limit, start)
    if near is not None and problem.design.log_spread and near.problem.design.log_spread:
        if _can_start_from(near, limit):
            start = _by_name(near.problem, near.parameters, problem, start)
        if problem.n_parameters - near.problem.n_parameters <= _FEW_MORE:
            like = near.estimate.likelihood
    found = estimate(limit.model, problem.settings.method, start, limit.pivots, like)
    solution = Solution(problem, identification, limit, found)
    if not problem.design.family.vanishes:
        solution = _at_reached_limit(solution)
    _require_order(problem, limit, solution.parameters)
    _require_finite_slopes(solution)
    _require_finite_variances(solution)
    return solution


def limit_of(problem: Problem, identification: Identification, start: Floats, held: Flags) -> Limit:
    """The problem's model at its limit. The pivots include the slopes that no answer bears on there."""
    flat = identification.directions, identification.pivots
    limit = find_limit(problem.linear_model, start, held, flat)
    if not problem.design.family.vanishes:
        limit = Limit.none(problem.linear_model, limit.start, flat)
    if problem.model.penalty is None:
        return limit
    limit = on_patterns(limit, problem.model)
    idle = idle_slopes(problem, limit.model, limit.pivots)[0]
    slopes = problem.model.penalty.slopes
    penalty = replace(problem.model.penalty, slopes=slopes[~idle[slopes]])
    return replace(limit, model=replace(limit.model, penalty=penalty), pivots=limit.pivots | idle)


def _at_reached_limit(solution: Solution) -> Solution:
    """With the coefficients that the search took as far as the likelihood still rose, marked as infinite."""
    limit, found = solution.limit, solution.estimate
    endless = (solution.model_covariance.diagonal() > _LARGEST_SE**2) & limit.model.is_linear
    flat = movers(solution.identification.directions)
    reached = reached_limit(limit.linear, solution.parameters, endless | flat) if endless.any() else None
    if reached is None:
        return solution
    if all((block.possible.sum(axis=0) <= 1).all() for block in reached.linear.blocks):
        raise DataError(
            "The trait is not identified: each item is either always right, or right no more often than by guessing. "
            "Check `guessing`, or use more data."
        )
    pivots = reached.pivots | (limit.pivots & ~limit.model.is_linear)
    return replace(
        solution, limit=replace(reached, model=limit.model, pivots=pivots), estimate=replace(found, held=pivots)
    )


def _can_start_from(near: Solution, limit: Limit) -> bool:
    """Not where either fit is at a limit, or the other has an empty floor, which the search could not leave."""
    empty_floor = (np.abs(near.parameters[hump_parameters(near.problem.design, first=1)]) < _EMPTY_HUMP).any()
    return not (limit.pivots.any() or near.limit.pivots.any() or empty_floor)


def _by_name(source: Problem, parameters: Floats, problem: Problem, start: Floats) -> Floats:
    """The start, with each coefficient set to its namesake's value in another problem, or else to no effect."""
    design, other = problem.design, source.design
    known = dict(zip(other.names, other.values(parameters), strict=True))
    values = [known.get(name, float(kind == "slope")) for name, kind in zip(design.names, design.kinds, strict=True)]
    moved, free = start.copy(), design.parameter >= 0
    moved[design.parameter[free]] = (values * design.scale)[free]
    return moved


def _require_order(problem: Problem, limit: Limit, parameters: Floats) -> None:
    """Refuse thresholds that cross at the limit beyond these parameters, or that leave no room for a given answer."""
    design = problem.design
    if not design.family.needs_order:
        return
    at_limit = design.equations(parameters + limit.way_out(parameters))
    crossed = at_limit.crossed(design.covariates, problem.sample.answer_counts > 0)
    if items := list(map(repr, compress(problem.settings.items, crossed))):
        raise DataError(
            f"The thresholds of {listing(items)} would cross for some persons, which the graded model cannot have. The "
            "usual cause is an answer that is rare in some group. Combine it with the next, let all of an item's steps "
            'shift together, without `styles` or constraints on single steps, or use model="partial_credit".'
        )


def _require_finite_slopes(solution: Solution) -> None:
    """Plain maximum likelihood can send one item's slope to infinity, or have nothing to tell slopes by."""
    settings, design = solution.problem.settings, solution.problem.design
    if settings.slopes != "free":
        return
    equations, parameters = solution.equations, design.parameters_of("slope", "slope_dif")
    steepness = np.abs(equations.slopes @ design.covariates * equations.sds(design.covariates)).max(axis=1)
    flat = (solution.model_covariance.diagonal()[parameters] > _LARGEST_SE**2).any()
    if flat or steepness.max() > (LARGEST_SD if solution.converged else _RUNAWAY):
        culprit = f"The slope of {settings.items[steepness.argmax()]!r} has no finite estimate"
        raise DataError(
            f"{'The answers do not determine free slopes' if flat else culprit}. "
            'Use slopes="auto", which shrinks them towards equal.'
        )


def _require_finite_variances(solution: Solution) -> None:
    problem, sds = solution.problem, solution.sds
    names, inverse = np.array(problem.variance_names, dtype=object), solution.estimate.optimum.point.information.inverse
    jacobian = solution.sd_jacobian(problem.shown_groups.covariates)
    if problem.model.cluster_sd is not None:
        jacobian = np.vstack([jacobian, np.eye(1, problem.n_parameters, problem.model.cluster_sd)])
    same = np.array_equal(solution.fixed, solution.estimate.held)
    covariance = solution.model_covariance if same else inverse(solution.estimate.held)
    variances = (jacobian.T * covariance.times(jacobian.T)).sum(axis=0)
    # At zero the curvature in a standard deviation may vanish by chance, but never the slope in its square as well.
    flat = (variances > _LARGEST_SE**2) & (sds > _VANISHED)
    remedy = "Use fewer terms or more data" + (", or variance_by=None." if len(names) > 1 else ".")
    if (unbounded := (sds > LARGEST_SD) | ((flat | (not solution.converged)) & (sds > _RUNAWAY))).any():
        if problem.settings.method != "adaptive":
            remedy += ' The cause may be the approximation, which method="adaptive" avoids.'
        raise DataError(
            f"The variance of {listing(map(repr, names[unbounded]))} has no finite estimate: the answers follow from "
            f"the trait almost without error. {remedy}"
        )
    if flat.any():
        raise DataError(
            f"The variance of {listing(map(repr, names[flat]))} is not identified: the answers that vary say nothing "
            f"about it. {remedy}"
        )
