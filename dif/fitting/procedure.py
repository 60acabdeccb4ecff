"""Fit one DIF model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dif.design.factors import Factors
from dif.design.families import Chances
from dif.design.settings import Settings, columns_of
from dif.fitting.results import Fit
from dif.fitting.solution import solve
from dif.fitting.summary import summarise
from dif.problem import Problem, pose
from rasch.common.answers import Scale
from rasch.common.arrays import Floats
from rasch.common.covariates import check_covariate
from rasch.common.sampling import DesignKeywords, takes_design
from rasch.common.sampling.panels import refuse_false_panel
from rasch.common.witness import Witness


@takes_design
def fit(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    trait: str | None = None,
    dif: str | Mapping[str, str] | None = None,
    anchors: str | Iterable[str] | None = None,
    slope_dif: str | Mapping[str, str] | None = None,
    styles: bool | str = False,
    opposed: str | Iterable[str] | None = None,
    slopes: str = "auto",
    shape: str = "auto",
    same_trait: bool = False,
    method: str = "adaptive",
    variance_by: str | Sequence[str] | None = "auto",
    categorical: str | Iterable[str] | None = None,
    reference: Mapping[str, object] | None = None,
    constraints: Mapping[str, Any] | None = None,
    missing: str = "keep",
    model: str = "rasch",
    guessing: Chances = None,
    factors: Factors | None = None,
    scale: Scale = None,
    dif_steps: str = "together",
    cluster: str | None = None,
    cluster_weights: str | None = None,
    **design: Unpack[DesignKeywords],
) -> Fit:
    """Fit a mixed-logit model in which groups differ in the trait and in the easiness of some items.

    Parameters
    ----------
    data, items
        One row per person, and the columns that hold the answers.
    trait
        A formula for the trait's mean, such as "ideology * college". By default, every term that `dif` uses.
    dif, anchors
        One formula for every item but the anchors, or a formula by item. Items without one are anchors.
    slope_dif
        Terms by which an item's slope differs (non-uniform DIF), written like `dif`. The item gets them in `dif` too.
    styles, opposed
        Terms by which the liking for the end categories differs, as a formula, or True for the trait's terms. If some
        items are `opposed` (worded the other way, and already recoded), so does the readiness to agree.
    slopes
        "auto" gives each item a slope, shrunk towards equal. "free" is plain maximum likelihood, and "equal" the Rasch
        model, which takes unequal slopes for DIF wherever the groups differ on the trait.
    shape
        "auto" lets the trait have longer or shorter tails, a floor or a ceiling, in each group. "normal" does not.
    same_trait
        True allows a DIF term that `trait` lacks. That asserts that those persons have the same trait.
    method
        "adaptive" adds quadrature nodes until the deviance is stable to 0.001. "laplace" is the first-order
        approximation of lme4 and glmmTMB, and "pql" is penalised quasi-likelihood. Both are biased on short scales,
        and imply equal slopes and a normal trait.
    variance_by
        The columns whose groups each get a trait variance, or None for one variance. "auto" lets the spread
        follow the trait's terms, shrunk towards a common value. If neither `slopes` nor `shape` is "auto", it takes
        the trait's categorical and two-valued columns instead, and pools groups too small to support a variance.
    categorical, reference
        Numeric columns to treat as categories, and each category's reference level (by default its first).
    constraints
        `{"zero": [name, ...], "equal": [[name, name], ...]}`, by the names of coefficients.
    missing
        "keep" uses every answer, and "drop" only persons who answered every item.
    model, scale
        "rasch" for binary items; "partial_credit", "rating_scale" or "graded" for ordinal ones. `scale` states their
        codes, from the lowest answer: [2, 1] where 1 is yes and 2 is no.
    guessing
        The chance that a person who does not know a binary item gets it right: one for all of them, or a mapping by
        item in which those left out have none. "auto" estimates each item's, shrunk towards a common one near 0.2.
    factors
        Sets of items that share a further trait, such as {"story": ["q3", "q4", "q5"]}: a bifactor model. An item is in
        at most one. Its slope on that trait is shrunk, free or equal within the set, as `slopes` says.
    dif_steps
        Whether DIF shifts an ordinal item's steps "together", or each "separate".
    cluster, cluster_weights
        A column of clusters, such as states, with a random effect on the trait; and their own sampling weights.
        From 15 clusters up, the adaptive method's standard errors and tests also allow items to vary between them.
    counts, weights, strata, psu, blank_psu, person, replicates, replicate_method, fay
        The sampling design, as in `rasch.fit`.
    """
    settings = Settings.of(
        items,
        trait=trait,
        dif=dif,
        anchors=anchors,
        slope_dif=slope_dif,
        styles=styles,
        opposed=opposed,
        slopes=slopes,
        shape=shape,
        same_trait=same_trait,
        method=method,
        variance_by=variance_by,
        categorical=categorical,
        reference=reference,
        constraints=constraints,
        missing=missing,
        model=model,
        guessing=guessing,
        factors=factors,
        scale=scale,
        dif_steps=dif_steps,
        cluster=cluster,
        cluster_weights=cluster_weights,
        **design,
    )
    problem = pose(data, settings)
    check_data(data, problem)
    return replace(summarise(solve(problem)), _witness=Witness.of(data))


def check_data(data: pd.DataFrame, problem: Problem) -> None:
    """Stop at doubtful codes. This is not part of `pose`, which also sees refits and simulated surveys."""
    sample, terms = problem.sample, columns_of(problem.formulas.terms)
    sample.answers.check(data, sample.sampling.counts)
    refuse_false_panel(data, problem.settings.sampling.person, sample.answers.scores, np.flatnonzero(sample.used))

    def mean_score() -> Floats:
        return np.asarray(np.maximum(sample.answers.scores, 0).sum(axis=1) / sample.n_answered)

    # A covariate of clusters jumps with their own effects, whatever its codes mean.
    outcome = mean_score if sample.clusters is None else None
    for variable in sample.variables:
        if variable.name in terms or variable.levels is not None:
            check_covariate(data, variable, problem.settings.categorical, outcome)
