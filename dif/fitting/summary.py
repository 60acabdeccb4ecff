"""From a solution to the result that users see."""

import math

import numpy as np
import pandas as pd

from dif.design.priors import LARGEST_FACTOR_SLOPE
from dif.engine.classic.separation import movers
from dif.engine.estimation import work_of
from dif.engine.latent.shapes import HUMPS, SHAPE_NAMES
from dif.engine.quadrature import Quadrature
from dif.fitting.intervals import infinite_bound
from dif.fitting.loadings import boundary_notes, standardised_loadings
from dif.fitting.notes import notes_on, notes_on_factors
from dif.fitting.reported import Reported
from dif.fitting.results import Fit
from dif.fitting.solution import Solution
from dif.fitting.wald import equal_slopes_test, normal_shape_test
from dif.problem import Problem
from rasch.common.arrays import Floats
from rasch.common.families.guessing import Guessing
from rasch.common.notes import Note
from rasch.common.significance import critical_values, two_sided

# A profile bound takes several refits. Past this many answer probabilities in all, they are left until asked for.
_BOUNDS_BUDGET = 400_000
_VANISHED_FACTOR = 0.05  # logits: such slopes add under 0.001 to the items' correlations, and are on their way to zero


def summarise(solution: Solution, *, bounds: bool = True) -> Fit:
    problem, sample, settings = solution.problem, solution.problem.sample, solution.problem.settings
    reported = Reported.of(solution)
    estimates = _estimates(solution, reported.parameters)
    listed = estimates[: problem.design.n_listed]
    notes = list(notes_on(reported, np.isinf(listed), np.isnan(listed)))
    errors = _standard_errors(reported, estimates, notes)
    coefficients = _coefficients(solution, listed, errors[: len(listed)], bounds, notes)
    factors = _factors(solution, errors)
    notes += [] if factors is None else notes_on_factors(factors)
    n_parameters, n_answers = solution.identification.n_parameters, int(sample.counts @ sample.n_answered)
    deviance = math.nan if settings.method == "pql" else solution.estimate.deviance
    effective = n_parameters * solution.design_effect
    likelihood = solution.estimate.likelihood
    loadings = standardised_loadings(reported.normal, factors)
    notes += boundary_notes(loadings)
    return Fit(
        coefficients=coefficients,
        slopes=_slopes(solution, estimates, errors),
        loadings=loadings,
        guessing=_guessing(solution, errors),
        factors=factors,
        shape=_shape(solution),
        ends=tuple(end for end in SHAPE_NAMES[HUMPS] if f"trait[{end}]" in problem.design.names),
        equal_slopes=equal_slopes_test(solution),
        normal_shape=normal_shape_test(solution),
        variances=pd.Series(reported.normal.sds**2, problem.variance_names, name="variance"),
        deviance=deviance,
        n_parameters=n_parameters,
        effective_parameters=effective,
        aic=deviance + 2 * effective,
        bic=deviance + math.log(n_answers) * effective,
        n_persons=sample.sampling.n_persons,
        n_answers=n_answers,
        n_dropped=sample.n_dropped,
        items=tuple(settings.items),
        anchors=tuple(item for item in settings.items if item not in problem.formulas.dif),
        trait=problem.formulas.trait_text,
        dif=problem.formulas.dif_text,
        slope_dif=problem.formulas.slope_dif_text,
        terms={entry.term: entry.factors for entry in problem.design.coefficients if entry.factors},
        reference=_reference_levels(problem),
        constraints=dict(settings.constraints),
        model=settings.model,
        slope_model=settings.slopes,
        shape_model=settings.shape,
        spread_model=_spread_model(problem),
        method=settings.method,
        weighted=solution.design_based,
        cluster=settings.cluster,
        cluster_robust=solution.cluster_robust,
        icc=_intraclass_correlation(reported.normal),
        cluster_effects=_cluster_effects(solution),
        converged=reported.converged,
        iterations=solution.estimate.optimum.iterations,
        nodes=likelihood.person_nodes if isinstance(likelihood, Quadrature) else 1,
        notes=tuple(notes),
        _reported=reported,
    )


def _spread_model(problem: Problem) -> str:
    if problem.settings.spread_follows_trait and problem.formulas.trait:
        return "terms"
    return "groups" if len(problem.variance_groups.names) > 1 else "one"


def _reference_levels(problem: Problem) -> dict[str, str]:
    whole = dict.fromkeys(factor.column for term in problem.formulas.terms for factor in term if factor.level is None)
    levels = problem.profiles.reference_levels
    return {name: levels[name] for name in whole if name in levels}


def _estimates(solution: Solution, finite: Floats) -> Floats:
    parameters = finite.copy()
    for parameter in np.flatnonzero(movers(solution.limit.directions)):
        parameters[parameter] = solution.limit.destination(solution.limit.directions[parameter])
    design = solution.problem.design
    parameters[solution.limit.pivots & ~solution.problem.model.is_linear] = np.nan
    terms = design.parameters_of("slope_dif")
    parameters[terms[solution.undetermined_slopes[terms]]] = np.nan
    return design.values(parameters)


def _standard_errors(reported: Reported, estimates: Floats, notes: list[str]) -> Floats:
    solution, design = reported.fitted, reported.fitted.problem.design
    estimated = np.isfinite(estimates) & (design.parameter >= 0)
    se = np.where(estimated, design.values(np.sqrt(np.maximum(reported.variances(), 0))), np.nan)
    if solution.has_sandwich:
        vanished = se <= 1e-3 * design.values(np.sqrt(np.abs(solution.model_covariance.diagonal())))
        if (vanished := vanished & (np.arange(len(se)) < design.n_listed)).any():
            se[vanished] = np.nan
            units = "PSUs" if solution.design_based else "clusters"
            notes.append(
                f"Some coefficients have no standard error, because their persons do not vary between {units}."
            )
    return se


def _slopes(solution: Solution, estimates: Floats, errors: Floats) -> pd.DataFrame:
    items, is_slope = solution.problem.settings.items, solution.problem.design.kinds == "slope"
    values = np.column_stack([estimates, errors])[is_slope] if is_slope.any() else [[1.0, np.nan]] * len(items)
    return pd.DataFrame(values, pd.Index(items, name="item"), ["estimate", "se"])


def _guessing(solution: Solution, errors: Floats) -> pd.DataFrame | None:
    family, problem = solution.equations.family, solution.problem
    if not isinstance(family, Guessing):
        return None
    chances, of_logits = family.chances, np.full(len(family.chances), np.nan)
    if (estimated := problem.design.kinds == "guessing").any():
        of_logits[chances > 0] = errors[estimated]
    columns = {"estimate": chances, "se": of_logits * chances * (1 - chances)}
    return pd.DataFrame(columns, pd.Index(problem.settings.items, name="item"))


def _factors(solution: Solution, errors: Floats) -> pd.DataFrame | None:
    problem, design = solution.problem, solution.problem.design
    if solution.equations.factors is None:
        return None
    (factor_of, slopes), se = solution.equations.factors, np.full(len(design.factor_of), np.nan)
    for position in np.flatnonzero(design.kinds == "factor"):
        se[[loading.item for loading in design.coefficients[position].loadings]] = errors[position]
    # A factor could as well run the other way, so each is turned to rise with its items.
    table = pd.DataFrame({"estimate": slopes, "se": se}, pd.Index(problem.settings.items, name="item"))[factor_of >= 0]
    table.insert(0, "factor", np.array(list(problem.settings.factors), dtype=object)[factor_of[factor_of >= 0]])
    sets = table.groupby("factor")["estimate"]
    vanished = sets.transform(lambda values: values.abs().max()) < _VANISHED_FACTOR
    table["estimate"] = (table["estimate"] * np.copysign(1, sets.transform("sum"))).mask(vanished, 0.0)
    table["at_boundary"] = vanished | (table["estimate"].abs() > LARGEST_FACTOR_SLOPE)
    return table.assign(se=table["se"].mask(table["at_boundary"]))


def _shape(solution: Solution) -> pd.DataFrame:
    groups, moments = solution.problem.shown_groups, np.zeros((len(solution.problem.shown_groups.names), 2))
    if solution.problem.settings.shape == "auto":
        z, chances, of_group = solution.equations.standard_traits(groups.covariates, 101)
        moments = np.column_stack([(chances * z**3).sum(axis=0), (chances * z**4).sum(axis=0) - 3])[of_group]
    return pd.DataFrame(moments, pd.Index(groups.names, name="group"), ["skewness", "kurtosis"])


def _coefficients(solution: Solution, estimates: Floats, se: Floats, bounds: bool, notes: list[str]) -> pd.DataFrame:
    design = solution.problem.design
    df = solution.df[design.parameter[: len(estimates)]]
    estimated = np.isfinite(estimates) & (design.parameter[: len(estimates)] >= 0)
    z, margin = estimates / se, critical_values(df) * se
    lower, upper = estimates - margin, estimates + margin
    infinite = np.flatnonzero(np.isinf(estimates))
    lower[infinite], upper[infinite] = _bounds(solution, infinite, estimates[infinite], bounds, notes)
    _, kinds, items, terms, *_ = zip(*design.coefficients[: len(estimates)], strict=True)
    status = np.select(
        [estimated, np.isinf(estimates), np.isnan(estimates)], ["estimated", "separated", "not estimable"], "fixed"
    )
    columns = {
        "estimate": estimates,
        "se": se,
        "z": z,
        "p_value": two_sided(z, df),
        "lower": lower,
        "upper": upper,
        "difficulty": np.where(np.isin(kinds, ("trait", "slope_dif", "style")), np.nan, 0.0 - estimates),
        "kind": kinds,
        "item": items,
        "term": terms,
        "status": status,
    }
    return pd.DataFrame(columns, index=pd.Index(design.names[: len(estimates)], name="coefficient"))


def _bounds(
    solution: Solution, positions: np.ndarray, infinities: Floats, wanted: bool, notes: list[str]
) -> tuple[Floats, Floats]:
    design, finite = solution.problem.design, np.full(len(positions), np.nan)
    work = len(positions) * work_of(solution.problem.model)
    if len(positions) and solution.problem.settings.method == "pql":
        notes.append("Without a likelihood, an infinite coefficient has no profile bound.")
    elif len(positions) and (work > _BOUNDS_BUDGET or not wanted):
        notes.append(
            Note(advice="Each infinite coefficient's bound takes several refits: `dif.profile_bound` gives it.")
        )
    elif len(positions):
        for k, (position, sign) in enumerate(zip(positions, np.sign(infinities), strict=True)):
            finite[k] = infinite_bound(solution, design.parameter[position], sign) / design.scale[position]
        if np.isnan(finite).any():
            notes.append("Some infinite coefficients have no bound, because the model did not converge near it.")
    return np.where(infinities < 0, infinities, finite), np.where(infinities > 0, infinities, finite)


def _intraclass_correlation(solution: Solution) -> float | None:
    if solution.problem.sample.clusters is None:
        return None
    between = solution.sds[-1] ** 2
    return float(between / (between + solution.person_variance)) if between else 0.0


def _cluster_effects(solution: Solution) -> pd.DataFrame | None:
    clusters, effects = solution.problem.sample.clusters, solution.estimate.clusters
    if clusters is None or effects is None:
        return None
    # For a large cluster, most of the uncertainty is that of the mean from which its effect is measured.
    from_parameters = np.zeros(len(effects.means))
    covariance = solution.covariance if solution.design_based else solution.model_covariance
    for members, parameters, slopes in effects.rows.parts(effects.slopes):
        from_parameters[members] = (slopes @ covariance.among(parameters) * slopes).sum(axis=1)
    se = np.sqrt(effects.variances + np.maximum(from_parameters, 0))
    margin, means = solution.problem.sample.sampling.critical_value() * se, effects.means + 0.0
    columns = {"estimate": means, "se": se, "lower": means - margin, "upper": means + margin}
    index = pd.Index(clusters.labels, name=clusters.name)
    return pd.DataFrame({"n_persons": clusters.sizes.astype(int)} | columns, index)
