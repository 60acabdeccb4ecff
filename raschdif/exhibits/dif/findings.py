"""What DIF models show, in plain sentences for the first page."""

from collections.abc import Iterator

import dif
from rasch.common.errors import counted
from raschdif.document import Finding
from raschdif.exhibits.dif.samples import Sample, coefficients_of, term_name
from raschdif.exhibits.kit.wording import Labels, coefficient_label, in_words, is_named, label

_LEVEL = 0.05
_MOST_NAMED = 2


def model_findings(name: str, sample: Sample, criteria: str, coefficients: str, labels: Labels) -> Iterator[Finding]:
    """`criteria` and `coefficients` name the tables that compare the models, and that show one of them."""
    if not all(fit.converged for fit in sample.models.values()):
        yield Finding(
            name, "models", "Undecided: a model did not converge, so its numbers must not be used.", coefficients
        )
        yield Finding(name, "next", "Fit the models again with fewer terms or fewer variances.")
        return
    if sample.comparison:
        yield Finding(name, "models", _preference(sample.comparison), criteria)
    yield Finding(name, "models", _differences(sample, labels), coefficients)


def _preference(comparison: dif.Comparison) -> str:
    by_aic, by_bic, among = comparison.preferred["AIC"], comparison.preferred["BIC"], len(comparison.models)
    if by_aic == by_bic:
        return f"Of {among} models, “{by_bic}” fits best for its size."
    return f"Of {among} models, “{by_bic}” fits best by one criterion (BIC), and “{by_aic}” by another (AIC)."


def _differences(sample: Sample, labels: Labels) -> str:
    fit = sample.fit
    model = f"“{sample.model}”" if is_named(sample.model) else "the model"
    if not fit.dif:
        apart = ", apart from their styles of answering" if (fit.coefficients["kind"] == "style").any() else ""
        return f"In {model}, every item is taken to work alike in all groups{apart}."
    rows = zip(coefficients_of(fit), fit.coefficients["status"], fit.coefficients["p_value"], strict=True)
    free = [row for row in rows if row[0].kind in ("dif", "slope_dif")]
    columns = in_words(label(column, labels) for coefficient, _, _ in free for column, _ in coefficient.term)
    anchors = [f"“{label(item, labels)}”" for item in fit.items if item not in fit.dif]
    if anchors:
        taken = in_words(anchors) if len(anchors) <= _MOST_NAMED else f"{len(anchors)} items"
        model += f", which takes {taken} to work alike in all groups"
    allowed = f"In {model}, {counted(len(fit.dif), 'item')} may differ by {columns}"
    if clear := [(p_value, at) for at, (_, _, p_value) in enumerate(free) if p_value < _LEVEL]:
        clearest = free[min(clear)[1]][0]
        item, term = label(clearest.item, labels), term_name(clearest.term, labels)
        return f"{allowed}; the clearest difference is on “{item}”, for {term}."
    if any(status == "separated" for _, status, _ in free):
        or_chance = "" if fit.guessing is None else ", or a group does no better than by guessing"
        return f"{allowed}; whether they do is undecided, since some answer never occurs in some group{or_chance}."
    return f"{allowed}, but no single difference is significant."


def impact_findings(name: str, impact: dif.Impact, table: str, labels: Labels) -> Iterator[Finding]:
    changes = impact.gaps["change_in_sds"].abs()
    if len(changes) and (changes < float("inf")).all():
        term = coefficient_label(str(changes.idxmax()), labels, owned=False)
        text = f"Allowing for this moves the gap for {term} most, by {changes.max():.2f} standard deviations."
        yield Finding(name, "models", text, table)
