"""What is to be explained: each kind of result as values by item, with their joint covariance."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

import rasch
from dif.engine.cells import Role
from dif.explaining.regression import ItemEstimates
from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import solve
from dif.fitting.summary import summarise
from dif.formula import write
from dif.problem import MAX_DENSE, Problem
from dif.screening import Screen, TrendScreen
from dif.screening.joint import MAX_JOINT_VALUES, JointDif
from rasch.common.arrays import Flags, Floats
from rasch.common.bounds import require_within
from rasch.common.errors import DataError

MAX_PAIRS = 5_000
"""Each is a regression of its own."""


@dataclass(frozen=True, eq=False)
class ItemContrast:
    """The items' difficulties, or their DIF between two groups or along a number."""

    by: str
    group: str
    against: str
    shown: bool
    """Whether it is against the reference."""
    estimates: ItemEstimates


@dataclass(frozen=True, eq=False)
class ItemOutcomes:
    items: tuple[str, ...]
    comparisons: Iterator[ItemContrast]
    opposed: Flags
    """All false unless each wording has an origin of its own."""


def difficulties(result: rasch.Fit | Fit) -> ItemOutcomes:
    if isinstance(result, rasch.Fit):
        values, items = result.difficulties["estimate"].to_numpy(), list(result.items)
        covariance = result.covariance.reindex(index=items, columns=items).to_numpy()
        sampling = result._parameters.fitted.sample.sampling
        design_df = sampling.df if sampling.design_based else np.inf
    else:
        (values, covariance), design_df = _for_average_person(result), _design_df(result, "item")
    ones = np.ones(len(values))
    estimates = ItemEstimates(values, covariance, ones[:, None], ones, np.zeros_like(covariance), design_df)
    return ItemOutcomes(result.items, iter([ItemContrast("", "", "", True, estimates)]), np.zeros_like(ones, bool))


def screened_dif(screen: Screen | TrendScreen) -> ItemOutcomes:
    n_values = len(screen.items) * (len(screen.groups) if isinstance(screen, Screen) else 2)
    require_within(
        n_values, MAX_JOINT_VALUES, "groups times items to explain", "Screen fewer groups, or explain a `dif.fit`."
    )
    if (joint := screen._joint) is None:
        raise DataError("This screen's answers do not determine a trait, so its DIF cannot be explained.")
    if isinstance(screen, Screen):
        by, sides, reference = screen.group, list(screen.groups.index), screen.groups.index.get_loc(screen.reference)
    else:
        by, sides, reference = screen.along, ["", ""], 0
    assert isinstance(reference, int)
    pairs = _pairs(by, sides, reference, joint, joint.slopes * joint.opposed)
    return ItemOutcomes(tuple(screen.items.index), pairs, joint.opposed)


def fitted_dif(fit: Fit) -> ItemOutcomes:
    """A fit says nothing of its anchors' DIF. So it is fitted again, with every DIF term on all the items it can."""
    if not fit.dif:
        raise DataError("The model has no DIF terms to explain. Give it `dif`, or explain a `dif.screen`.")
    problem = solution_of(fit).problem
    agreeing = any(name.startswith("agreeing") for name in fit.coefficients.index[fit.coefficients.kind == "style"])
    opposed = np.isin(fit.items, problem.settings.opposed) & agreeing
    free = summarise(solve(_freed(problem, opposed)), bounds=False)
    if not free.converged:
        raise DataError("The model does not converge once every item has DIF terms. Use fewer terms.")
    return ItemOutcomes(fit.items, _by_term(free, opposed), opposed)


def _design_df(fit: Fit, kind: str) -> float:
    """That of the covariance of its coefficients of this kind, whether it comes from a design or from the clusters."""
    solution = solution_of(fit)
    return solution.joint_df(solution.problem.design.parameters_of(kind))


def _pairs(by: str, sides: list[str], reference: int, joint: JointDif, agreeing: Floats) -> Iterator[ItemContrast]:
    """Every two sides, the later less the earlier, with the reference first. `agreeing` is how that moves the items."""
    require_within(len(sides) * (len(sides) - 1) // 2, MAX_PAIRS, "pairs of groups to explain", "Combine some groups.")
    covariance, levels = joint.covariance, np.column_stack([np.ones_like(agreeing), agreeing])
    for h, g in combinations(sorted(range(len(sides)), key=lambda side: side != reference), 2):
        among = covariance[g, :, g] + covariance[h, :, h] - covariance[g, :, h] - covariance[h, :, g]
        values, with_slopes = joint.values[g] - joint.values[h], covariance[-1, :, g] - covariance[-1, :, h]
        estimates = ItemEstimates(values, among, levels, joint.slopes, with_slopes, joint.design_df)
        yield ItemContrast(by, sides[g], sides[h], h == reference, estimates)


def _freed(problem: Problem, opposed: Flags) -> Problem:
    """Each wording keeps one anchor. Any would do, and the one that is answered most evenly is surest to be finite."""
    formulas, sample, columns = problem.formulas, problem.sample, problem.data.columns
    scores = np.ma.masked_less(sample.answers.scores, 0)
    evenness = (scores.count(axis=0) * scores.var(axis=0)).filled(0) / sample.top_scores**2
    anchors = {np.where(opposed == side, evenness, -1).argmax() for side in np.unique(opposed)}
    formula = write(formulas.dif_terms, columns)
    return problem.changed(
        trait=write([*formulas.trait, *formulas.dif_terms], columns),
        dif={item: formula for position, item in enumerate(problem.settings.items) if position not in anchors},
        dif_steps="together",
        slope_dif=None,
        anchors=(),
        constraints={},
    )


def _by_term(fit: Fit, opposed: Flags) -> Iterator[ItemContrast]:
    """A category's levels are compared with one another. Any other term is compared with its absence."""
    table, on_steps = fit.coefficients, _on_mean_step(fit)
    slopes, design_df = np.nan_to_num(fit.slopes["estimate"].to_numpy()), _design_df(fit, "dif")
    families: dict[str, dict[str, str]] = {}
    for term in table.term[table.kind == "dif"].unique():
        first, *others = fit.terms[term]
        is_level = not others and first.column in fit.reference and first.level is not None
        families.setdefault(first.column if is_level else term, {})[term] = str(first.level) if is_level else ""
    for by, terms in families.items():
        require_within(len(terms) * len(slopes), MAX_DENSE, "groups times items to explain", "Combine some groups.")
        chosen = np.array([(table.kind == "dif") & (table.term == term) for term in terms])
        used = np.asarray(chosen.any(axis=0))
        readings = np.concatenate([np.zeros((1, len(slopes), used.sum())), on_steps[:, used] * chosen[:, None, used]])
        values = _read(readings, table.estimate.to_numpy()[used])
        origins = np.nansum(values * slopes, axis=1) / np.maximum(np.isfinite(values) @ slopes**2, np.finfo(float).tiny)
        # By row, as in `JointDif`: the values less the slopes times their origin, and then the slopes themselves.
        by_slopes = np.multiply.outer(np.append(-origins, 1), np.eye(len(slopes)))
        jacobian = np.concatenate([np.pad(readings, ((0, 1), (0, 0), (0, 0))), by_slopes], axis=2)
        covariance = _covariance(fit, used, np.concatenate(list(jacobian))).reshape(2 * jacobian.shape[:2])[:, :, :-1]
        joint = JointDif(values - np.outer(origins, slopes), covariance, slopes, opposed, design_df)
        yield from _pairs(by, [fit.reference.get(by, ""), *terms.values()], 0, joint, opposed.astype(np.float64))


def _for_average_person(fit: Fit) -> tuple[Floats, Floats]:
    """Minus the logit of the mean step, for a person of average trait and covariates: no reference level moves that."""
    solution, table = solution_of(fit), fit.coefficients
    design, estimates = solution.problem.design, table.estimate.to_numpy()
    average = np.average(design.covariates, axis=1, weights=solution.problem.profile_weights)
    columns, slopes = design.column[: len(table)], solution.equations.slopes @ average
    of_trait = (average - design.origin_at)[columns] * (table.kind == "trait").to_numpy()  # from where the curves pivot
    readings = _on_mean_step(fit) * average[columns] + np.outer(slopes, of_trait)
    jacobian = np.hstack([readings, np.nan_to_num(_read(of_trait, estimates)) * np.eye(len(slopes))])
    return -_read(readings, estimates), _covariance(fit, np.ones(len(table), dtype=bool), jacobian)


def _on_mean_step(fit: Fit) -> Floats:
    """(item, coefficient). The highest score's predictor is the sum of the steps."""
    design = solution_of(fit).problem.design
    shares = np.zeros((len(fit.items), design.n_listed))
    for position, coefficient in enumerate(design.coefficients[: design.n_listed]):
        for role, item, score, multiple in coefficient.loadings:
            if role == Role.STEP and score == design.top_scores[item]:
                shares[item, position] += multiple / score
    return shares


def _read(readings: Floats, estimates: Floats) -> Floats:
    """NaN where an estimate that is not finite has a part."""
    finite = np.isfinite(estimates)
    return np.where(readings[..., ~finite].any(axis=-1), np.nan, readings[..., finite] @ estimates[finite])


def _covariance(fit: Fit, coefficients: Flags, jacobian: Floats) -> Floats:
    """`jacobian` has a column for each of these coefficients, and then for each item's slope."""
    slopes = [] if fit.slope_model == "equal" else [f"{item}[slope]" for item in fit.items]
    among = np.nan_to_num(fit.covariance([*fit.coefficients.index[coefficients], *slopes]).to_numpy())
    covariance: Floats = jacobian[:, : len(among)] @ among @ jacobian[:, : len(among)].T
    return covariance
