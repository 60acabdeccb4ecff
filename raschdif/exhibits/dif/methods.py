"""The methods paragraph on DIF models."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import dif
from raschdif.document import Text, italic, joined
from raschdif.exhibits.dif.assumptions import assumptions_in_words, sufficiency
from raschdif.exhibits.dif.families import ShownFamily, factor_sets, family_methods
from raschdif.exhibits.dif.samples import (
    Sample,
    families_differ,
    has_group_variances,
    is_corrected,
    is_on_grid,
    is_penalised,
    method_name,
)
from raschdif.exhibits.dif.terms import anchors_in_words, by_step, term_names
from raschdif.exhibits.kit.references import BINDER, DE_BOECK_WILSON, LUMLEY_SCOTT, OUR_RAO_SCOTT, cite
from raschdif.exhibits.kit.wording import Labels, P, in_words, label, model_in_prose


def dif_methods(samples: Mapping[str, Sample], variant: str, labels: Labels) -> Iterator[Text]:
    fits = [fit for sample in samples.values() for fit in sample.models.values()]
    families: dict[str, list[ShownFamily]] = {}
    for fit in fits:
        families.setdefault(assumptions_in_words(fit), []).append(ShownFamily.of(fit))
    for assumptions, alike in families.items():
        regression = "regression" if any(family.guessing for family in alike) else "logistic regression"
        forms = in_words(f"the {family.name} form" for family in alike)
        yield (
            (f"For “{variant}”, DIF" if variant else "Differential item functioning (DIF)")
            + f" was modelled by mixed-effects {regression} of {forms}"
            + cite(DE_BOECK_WILSON)
            + f", with answers nested in persons{',' if ',' in assumptions else ' and'} {assumptions}."
        )
    yield from family_methods(list(map(ShownFamily.of, fits)))
    yield from factor_sets(fits, labels)
    yield from _on_estimation(samples, labels)
    sizes = (
        f"{sample.fit.n_answers:,} answers of {sample.fit.n_persons:,} persons"
        + (f" in “{name}”" if len(samples) > 1 else "")
        for name, sample in samples.items()
    )
    yield f"We analysed {in_words(sizes, len(samples))}."
    yield from sufficiency(samples)
    yield from _on_terms(fits, labels)
    if any(fit.weighted for fit in fits):
        yield "Estimates follow the sampling design, and have sandwich standard errors" + cite(BINDER) + "."
    if robust := [fit for fit in fits if fit.cluster_robust]:
        which = "Standard errors" if len(robust) == len(fits) else "Where there were enough clusters, standard errors"
        columns = in_words(label(fit.cluster, labels) for fit in robust)
        yield (
            f"{which} are sandwich estimates between the clusters of {columns}"
            + cite(BINDER)
            + ", so that items may vary between them. They are corrected for the clusters' leverage, and tested by "
            + italic("t")
            + " on each term's effective number of clusters."
        )
    yield from _on_comparison([sample.comparison for sample in samples.values() if sample.comparison])
    if any(sample.shown is None and len(sample.models) > 1 and sample.comparison for sample in samples.values()):
        yield "Coefficients are given for the model that BIC prefers."


def _listed(pieces: Sequence[Text]) -> Text:
    *first, last = pieces
    return joined(first, ", ") + " and " + last if first else last


def _way(fit: dif.Fit, labels: Labels) -> str:
    if fit.spread_model == "terms":
        parts = ["a trait spread that followed the trait's terms, shrunk towards a common value"]
    elif "pooled groups" in fit.variances.index:
        parts = ["a trait variance for each group (small groups pooled)"]
    else:
        parts = ["a trait variance for each group" if has_group_variances(fit) else "one trait variance"]
    if fit.cluster:
        parts.append(f"a random effect of {label(fit.cluster, labels)} on the trait")
    if by_step(fit):
        parts.append("separate DIF in each step of an item")
    return f"{method_name(fit)}, with {in_words(parts)}"


def _on_estimation(samples: Mapping[str, Sample], labels: Labels) -> Iterator[Text]:
    """A sentence for each way of fitting. It names its models, and the samples of one that is fitted in other ways."""
    places: dict[tuple[str, str, str], list[str]] = {}
    for name, sample in samples.items():
        for model, fit in sample.models.items():
            family = f" ({ShownFamily.of(fit).summary})" if families_differ(samples) else ""
            places.setdefault((_way(fit, labels), model, family), []).append(f"“{name}”")
    n_ways = Counter(model for _, model, _ in places)
    ways: dict[str, list[Text]] = {}
    for (way, model, family), names in places.items():
        where = f" (in {in_words(names, len(names))})" if n_ways[model] > 1 else ""
        ways.setdefault(way, []).append(model_in_prose(model) + family + where)
    for way, models in ways.items():
        yield "We fitted " + _listed(models) + f" by {way}."


def _on_terms(fits: Sequence[dif.Fit], labels: Labels) -> Iterator[str]:
    traits = [term_names(fit, "trait", labels) for fit in fits]
    if named := in_words(term for terms in traits for term in terms):
        alike = len(set(map(frozenset, traits))) == 1
        yield f"The trait's mean depended on {named}." if alike else f"The trait's terms were drawn from {named}."
    else:
        yield "The trait's mean depended on no covariate."
    if any(fit.shape_model == "auto" for fit in fits):
        yield (
            "The trait's coefficients and variances are those of a normal trait, fitted in a second step with the "
            "slopes and the DIF held."
        )
    if styled := in_words(term for fit in fits for term in term_names(fit, "style", labels)):
        yield f"Styles of answering were allowed to differ by {styled}."
    if named := in_words(term for fit in fits for term in term_names(fit, "dif", labels)):
        yield f"The DIF terms were drawn from {named}."
        if on_slopes := in_words(term for fit in fits for term in term_names(fit, "slope_dif", labels)):
            yield f"Some items' slopes were allowed to differ by {on_slopes} (non-uniform DIF)."
        free = {item for fit in fits for item in fit.dif}
        shared = [item for item in fits[0].anchors if item not in free and all(item in fit.items for fit in fits)]
        if shared and len(fits) == 1:
            yield f"The model was anchored on {anchors_in_words(shared, labels)}."
        elif shared:
            alone = all(len(fit.anchors) == len(shared) for fit in fits if fit.dif)
            opening = "Every model with DIF was anchored on" if alone else "The anchors of every model included"
            yield f"{opening} {anchors_in_words(shared, labels)}."
    if any(any(fit.constraints.values()) for fit in fits):
        yield "Some coefficients were constrained, as the table of terms shows."


def _on_comparison(comparisons: Collection[dif.Comparison]) -> Iterator[Text]:
    for comparison in comparisons:
        tests = "Rao–Scott-corrected " if is_corrected(comparison) else ""
        criteria = "design-based " if comparison.weighted else "cluster-robust " if comparison.cluster_robust else ""
        tested = comparison.tests["p_value"].notna().any()
        opening = f"Nested models were compared by {tests}likelihood-ratio tests, and all" if tested else ""
        opening = f"{opening or 'The models were compared'} by {criteria}AIC and BIC"
        sources = cite(LUMLEY_SCOTT) if criteria else ""
        yield opening + sources + f", with the number of {comparison.bic} as BIC's " + italic("n") + "."
        if tests and tested:
            yield OUR_RAO_SCOTT
        if comparison.bootstrap and tested:
            yield "Parametric-bootstrap " + P + f"-values rest on {comparison.bootstrap:,} replications."


def variance_methods(fits: Collection[dif.Fit]) -> Iterator[str]:
    """For the fits whose variances were profiled."""
    if any(map(is_on_grid, fits)):
        kinds = "slopes or a shape"
        if not all(ShownFamily.of(fit).extends_rasch for fit in fits):
            kinds = "slopes, a shape, graded answers, guessing or factors"
        yield f"In a model with {kinds}, the persons' variances have intervals on the log scale."
    if any(fit.cluster or not is_on_grid(fit) for fit in fits):
        yield f"{'Other variances' if any(map(is_on_grid, fits)) else 'Variances'} have profile-likelihood intervals."
    if tests := in_words(
        "a Wald test" if is_penalised(fit) else "likelihood ratio" for fit in fits if fit.spread_model != "one"
    ):
        yield f"Equality of the groups' variances was tested by {tests}."
    if any(fit.cluster for fit in fits):
        yield "The cluster variance was tested against zero with the chi-square mixture that holds at a boundary."
