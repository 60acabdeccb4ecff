"""From a DataFrame to each item's variation over clusters."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Unpack

import numpy as np
import pandas as pd

from dif.between.covariates import LEAST_DF, ClusterColumns, cluster_columns, coefficients
from dif.between.evidence import ClusterEvidence, sharpened
from dif.between.joint import Joint, fit_jointly
from dif.between.result import BetweenClusters
from dif.between.spread import NEAR, ItemSpread, count_trials, sharpness_trials, spread_of
from dif.calibration.reading import scoring_equations
from dif.design.equations import Equations
from dif.design.families import Chances
from dif.design.sample import Clusters, ModelSample
from dif.design.settings import Settings, columns_of
from dif.fitting.procedure import check_data
from dif.fitting.solution import solve
from dif.fitting.summary import summarise
from dif.formula import parse
from dif.problem import Problem, pose
from rasch.common.answers import Scale
from rasch.common.arrays import Flags, Floats
from rasch.common.bounds import require_within
from rasch.common.covariates import check_covariate
from rasch.common.errors import DataError, require_share
from rasch.common.notes import Note, named
from rasch.common.sampling import DesignKeywords, SamplingColumns, takes_design
from rasch.common.significance import critical_values, holm

MOST_PRODUCTS = 50_000_000
"""Clusters times the square of the items. Several arrays of this size are held at once, 400 MB each."""
MOST_COEFFICIENTS = 4_000
"""Items times columns, which are inverted together."""
_STATISTICS = ["sd", "lower", "upper", "p_value"]
_MOST_ROUNDS = 10  # of sharpening; a partial-credit item with a standard deviation of 2 takes four or five
_FEWEST_ITEMS = 3  # of two items that disagree, nothing says which one moved


@takes_design
def between_clusters(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    cluster: str,
    covariates: str | None = None,
    categorical: str | Iterable[str] | None = None,
    reference: Mapping[str, object] | None = None,
    alpha: float = 0.05,
    slopes: str = "auto",
    shape: str = "auto",
    missing: str = "keep",
    model: str = "rasch",
    guessing: Chances = None,
    scale: Scale = None,
    cluster_weights: str | None = None,
    **design: Unpack[DesignKeywords],
) -> BetweenClusters:
    """Estimate how much each item's easiness varies over schools, interviewers or countries, at a given trait.

    Parameters
    ----------
    data, items
        One row per person, and the columns that hold the answers.
    cluster
        The column of clusters. They are taken as a sample, and each has its own mean trait.
    covariates
        A formula of columns that describe whole clusters, such as "private + size". Each term moves the trait, and
        each item beyond that.
    alpha
        The chance of flagging any item, if none varies.
    shape
        "auto" lets the trait have any shape, and each cluster its own spread. "normal" allows neither.
    categorical, reference, slopes, missing, model, guessing, scale, cluster_weights
        As in `dif.fit`.
    counts, weights, strata, psu, blank_psu, person, replicates, replicate_method, fay
        The sampling design, as in `rasch.fit`. Errors come from the clusters, so only counts and weights are used.
    """
    require_share("alpha", alpha, 0.05)
    if not isinstance(cluster, str):
        raise DataError(f"cluster names one column, such as the school's, not {cluster!r}.")
    settings = Settings.of(
        items,
        cluster=cluster,
        categorical=categorical,
        reference=reference,
        slopes=slopes,
        shape=shape,
        missing=missing,
        model=model,
        guessing=guessing,
        scale=scale,
        cluster_weights=cluster_weights,
        **design,
    )
    problem, columns = pose_between(data, settings, covariates)
    sample, clusters = problem.sample, problem.sample.clusters
    assert clusters is not None
    persons = np.zeros((len(clusters.labels), len(settings.items)))
    np.add.at(persons, clusters.of_row, sample.counts[:, None] * (sample.answers.scores >= 0))
    n_clusters = np.count_nonzero(persons, axis=0)
    usable = _usable(sample, persons, columns)
    names, persons = list(compress(settings.items, usable)), persons[:, usable]

    solution = solve(problem)
    fit, equations = summarise(solution), scoring_equations(solution).with_items(usable)
    weights = _effective(sample.counts if sample.weights is None else sample.weights, sample.counts)
    assert fit.cluster_effects is not None
    trait = fit.cluster_effects["estimate"].reindex(clusters.labels).to_numpy()
    cluster_weight = _effective(clusters.weights)
    n_trials = [count_trials(top, settings.slopes) for top in equations.top_scores]

    def spreads_at(given: Floats, curves: Equations, x: Floats) -> tuple[Joint, list[ItemSpread]]:
        evidence = ClusterEvidence(curves, sample.answers.scores[:, usable], clusters.of_row, weights, sample.counts)
        joint = fit_jointly(evidence, x, cluster_weight, trait, spreads_vary=shape == "auto")
        trials = sharpness_trials(joint, persons.sum(axis=0))[:, : max(n_trials)]
        knots, logliks = evidence.curves(joint.shifts, joint.log_spreads, trials)
        if fit.weighted:
            effects = evidence.design_effects(joint.shifts, joint.log_spreads)
            logliks /= effects[:, None, None, None]
            joint = replace(joint, information=joint.information / effects)
        return joint, [
            spread_of(item, joint, knots, logliks[item, :, :n], trials[item, :n], given[item], x, cluster_weight)
            for item, n in enumerate(n_trials)
        ]

    def spreads_given(x: Floats) -> tuple[Joint, list[ItemSpread], Floats]:
        """With the items' slopes in that joint fit."""
        given, curves = np.zeros((len(names), 2)), equations
        for _ in range(_MOST_ROUNDS):
            (joint, spreads), slopes = spreads_at(given, curves, x), curves.slopes[:, 0]
            more = np.array([one.sharpness * (np.abs(one.sharpness).max() >= NEAR) for one in spreads])
            if not more.any():
                return joint, spreads, slopes
            given, curves = given + more, sharpened(curves, more)
        return replace(joint, converged=False), spreads, slopes

    joint, spreads, fitted_slopes = spreads_given(columns.values)
    table = pd.DataFrame([(one.sd, one.lower, one.upper, one.p_value) for one in spreads], names, _STATISTICS)
    table["p_adjusted"] = holm(table["p_value"].to_numpy())
    converged = fit.converged and joint.converged
    if columns.terms:
        plain, totals, _ = spreads_given(columns.values[:, :1])
        table["sd_total"], converged = [one.sd for one in totals], converged and plain.converged
    table = table.reindex(pd.Index(settings.items, name="item"))
    table["n_clusters"] = n_clusters
    df, factors = n_clusters[usable] - columns.values.shape[1], np.exp([one.sharpness[0] for one in spreads])
    return BetweenClusters(
        items=table,
        flagged=tuple(table.index[table["p_adjusted"] < alpha]),
        effects=_effects(names, spreads, clusters, persons),
        coefficients=coefficients(joint, columns, names, fitted_slopes, factors, df, alpha),
        fit=fit,
        cluster=cluster,
        covariates=covariates if covariates and columns.terms else "",
        terms=columns.terms,
        reference=columns.reference,
        alpha=alpha,
        converged=converged,
        notes=(*sample.notes, *_notes(settings, table, converged)),
    )


def pose_between(data: pd.DataFrame, settings: Settings, covariates: str | None) -> tuple[Problem, ClusterColumns]:
    """The model without variation, and the covariates. This refuses all that needs no fit."""
    terms = parse("" if covariates is None else covariates, data.columns)
    design = settings.sampling
    kept = SamplingColumns(counts=design.counts, weights=design.weights, person=design.person)
    problem = pose(data, replace(settings, sampling=kept), columns_of(terms))
    if problem.sample.sampling.person is not None:
        raise DataError(
            "Some persons have several rows, and answers that a person repeats would pass for the cluster's. "
            "Use one wave at a time."
        )
    check_data(data, problem)
    for variable in problem.sample.variables:
        check_covariate(data, variable, settings.categorical)
    columns = cluster_columns(problem, terms)
    (n_clusters, n_columns), n_items = columns.values.shape, len(settings.items)
    require_within(n_clusters * n_items**2, MOST_PRODUCTS, "clusters times items squared", "Split the scale.")
    require_within(n_columns * n_items, MOST_COEFFICIENTS, "items times columns", "Use fewer `covariates`.")
    return problem, columns


def _usable(sample: ModelSample, persons: Floats, columns: ClusterColumns) -> Flags:
    """The items whose answers vary, in enough clusters to estimate every coefficient. `persons` is (cluster, item)."""
    n_columns = columns.values.shape[1]
    usable = ((sample.answer_counts > 0).sum(axis=0) > 1) & ((persons > 0).sum(axis=0) >= n_columns + LEAST_DF)
    for item in np.flatnonzero(usable):
        usable[item] = np.linalg.matrix_rank(columns.values[persons[:, item] > 0], rtol=1e-8) == n_columns
    if usable.sum() < _FEWEST_ITEMS:
        raise DataError(
            f"Telling an item's variation from the trait's needs {_FEWEST_ITEMS} items whose answers vary, each "
            f"answered in {n_columns + LEAST_DF} clusters or more. There are {usable.sum()}."
        )
    return np.asarray(usable)


def _effective(weights: Floats, counts: Floats | float = 1.0) -> Floats:
    """Scaled to sum to the effective size (Kish's), so that a weighted score's variance is about its information.

    One factor serves all clusters. Each one's own would follow its answers if the weights do, and pass for variation.
    """
    return np.asarray(weights * weights.sum() / (weights**2 / counts).sum())


def _effects(items: list[str], spreads: list[ItemSpread], clusters: Clusters, persons: Floats) -> pd.DataFrame:
    item, cluster = np.nonzero(persons.T)
    estimate, se = np.concatenate([(one.effects, one.errors) for one in spreads], axis=1)
    margin = critical_values(np.inf) * se
    names = {"item": np.array(items, dtype=object)[item], "cluster": np.array(clusters.labels, dtype=object)[cluster]}
    numbers = {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}
    return pd.DataFrame({**names, "n_persons": persons[cluster, item], **numbers})


def _notes(settings: Settings, table: pd.DataFrame, converged: bool) -> Iterable[str]:
    design = settings.sampling
    if design.replicates or design.strata or design.psu not in (None, settings.cluster):
        yield (
            "Of the sampling design, only the weights are used. Where a cluster holds several PSUs, chance differences "
            "between them count towards its effects."
        )
    if len(unusable := table.index[table["sd"].isna()]):
        yield Note("Left out, with answers that do not vary or come from too few clusters: ", named(unusable), ".")
    if len(endless := table.index[table["upper"] == np.inf]):
        yield Note("The answers set no upper limit to the variation of ", named(endless), ".")
    if not converged:
        yield "The search did not converge, so these estimates may be wrong."
