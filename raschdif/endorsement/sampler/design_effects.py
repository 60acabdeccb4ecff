"""Giving the likelihood the width that the survey's weights and clusters call for.

The model takes respondents to be independent, so its likelihood is too narrow when they come in clusters, and weights
distort its width too. The remedy is Chandler and Bate's (2007): stretch the likelihood about its peak until its
curvature matches the design-based covariance. That is done before the prior meets it, so units are pooled by their true
precision.

A unit has too few clusters to estimate a covariance of its own. So the answers are put in a linear working model, with
the same coefficients, in which clusters differ in a few ways whose variances all units share. Those variances are set
so that the working model reproduces the clustered variances of the main estimates.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import nnls
from scipy.sparse import hstack
from scipy.special import ndtri, stdtrit

from rasch.common.arrays import Floats, Ints
from rasch.common.bounds import require_within
from raschdif.endorsement.data.clusters import has_clusters_within_units
from raschdif.endorsement.limits import MAX_CLUSTERED_COEFFICIENTS
from raschdif.endorsement.regression.clustered import ClusteredRegression
from raschdif.endorsement.sampler.geometry import PEAK_PRIOR_SD, likelihood_peak
from raschdif.endorsement.sampler.model import IN_LIKELIHOOD, SupportModel
from raschdif.endorsement.sampler.working_model import WorkingModel, working_model


def allow_for_design(model: SupportModel, interval: float) -> SupportModel:
    """The model with its likelihood flattened, or the same model where the design leaves nothing to allow for."""
    survey = model.survey
    n_coefficients = sum(model.sizes[block] for block in IN_LIKELIHOOD)
    if has_clusters_within_units(survey):
        remedy = "Use fewer units, actors or covariates."
        require_within(n_coefficients, MAX_CLUSTERED_COEFFICIENTS, "coefficients in a model with clusters", remedy)
        cluster = survey.fieldwork.cluster
    elif np.allclose(model.weights[model.weights > 0], 1) or n_coefficients > MAX_CLUSTERED_COEFFICIENTS:
        return model  # scaling the weights to the effective sample size is nearly right by itself
    else:
        cluster = np.arange(len(survey.scores))

    peak = likelihood_peak(model)
    working = working_model(model, peak, cluster)
    believed, actual, df = _covariances(working, model.weights[working.person], cluster[working.person])
    # The sampler knows nothing of degrees of freedom, so the normal interval is given the width of Student's.
    upper = (1 + interval) / 2
    actual *= (stdtrit(df, upper) / ndtri(upper)) ** 2
    # With Q'BQ = I and Q'AQ = diag(ratios), a likelihood of covariance B that is read through this matrix has A.
    kept = slice(n_coefficients)
    ratios, vectors = eigh(actual[kept, kept], believed[kept, kept])
    flattening = believed[kept, kept] @ (vectors / np.sqrt(ratios)) @ vectors.T
    anchor = np.concatenate([peak[block] for block in IN_LIKELIHOOD])
    structure = model.structure._replace(anchor=anchor, flattening=np.ascontiguousarray(flattening))
    return replace(model, structure=structure, design_df=df)


def _covariances(working: WorkingModel, weights: Floats, cluster: Ints) -> tuple[Floats, Floats, float]:
    """The coefficients' covariance as the likelihood has it, as the design has it, and the degrees of freedom."""
    ridge = 1 / PEAK_PRIOR_SD**2
    regression = ClusteredRegression(working.design, weights, cluster, ridge)
    residuals = regression.residuals(working.outcome)
    effective_rows = weights.sum() - np.trace(regression.independent.covariance @ np.linalg.inv(regression.bread))
    residuals /= np.sqrt(weights @ residuals**2 / max(effective_rows, 1))

    by_actor = [regression.influences(contrast) for contrast in working.support_contrasts]
    mean_control = working.control_contrasts.mean(axis=0)
    estimates = [*by_actor, regression.influences(mean_control)]
    if len(working.support_contrasts) > 1:
        estimates.append(regression.influences(working.support_contrasts.sum(axis=0)))
    if len(working.control_contrasts) > 1:  # the policies share one variance, so their equations are summed
        by_policy = [regression.influences(contrast - mean_control) for contrast in working.control_contrasts]
        estimates.append(hstack(by_policy, format="csr"))
    patterns = [regression.independent, *map(regression.noise, working.cluster_effects)]
    expected = np.array([regression.expected_variances(influences, patterns) for influences in estimates])
    observed = np.array([np.sum((influences.T @ residuals) ** 2) for influences in estimates])
    # One equation for each estimate, each relative to its size: observed = independent + effects @ variances.
    size = np.maximum(np.maximum(observed, expected[:, 0]), 1e-300)
    variances = nnls(expected[:, 1:] / size[:, None], (observed - expected[:, 0]) / size)[0]

    actual = ridge * regression.bread @ regression.bread
    for variance, pattern in zip([1, *variances], patterns, strict=True):
        actual += variance * pattern.covariance
    degrees = np.nan_to_num([regression.small_sample(influences)[1] for influences in by_actor], nan=1)
    return regression.bread, actual, max(float(degrees.min()), 1)
