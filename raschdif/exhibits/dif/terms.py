"""What each DIF model holds, in words."""

from collections import Counter
from collections.abc import Iterator, Mapping

import dif
from dif.formula import Factor, Term
from raschdif.document import Column, Panel, Row, Table
from raschdif.exhibits.dif.families import ShownFamily
from raschdif.exhibits.dif.samples import Sample, coefficients_of, families_differ, term_name
from raschdif.exhibits.kit.wording import Labels, coefficient_label, in_words, label, model_label

_MOST_ANCHORS_NAMED = 12


def term_names(fit: dif.Fit, kind: str, labels: Labels, item: str | None = None) -> list[str]:
    """The terms of the coefficients of one kind, in all items or in one. A whole category is one term."""
    rows = zip(*(fit.coefficients[column].tolist() for column in ("kind", "item", "term")), strict=True)
    terms = list(
        dict.fromkeys(fit.terms[term] for its_kind, owner, term in rows if its_kind == kind and item in (None, owner))
    )

    def is_contrast(factor: Factor) -> bool:
        return factor.column in fit.reference and factor.level != fit.reference[factor.column]

    def beside_rest(factor: Factor, term: Term) -> tuple[str, frozenset[Factor]]:
        return factor.column, frozenset(term) - {factor}

    levels = Counter(f.column for f in {factor for term in fit.terms.values() for factor in term} if is_contrast(f))
    present = Counter(
        beside_rest(f, tuple(term)) for term in set(map(frozenset, terms)) for f in term if is_contrast(f)
    )
    whole = (
        tuple(Factor(f.column) if 0 < present[beside_rest(f, term)] == levels[f.column] else f for f in term)
        for term in terms
    )
    return [term_name(term, labels) for term in {frozenset(term): term for term in whole}.values()]


def by_step(fit: dif.Fit) -> bool:
    """Whether the steps of an ordinal item each have their own DIF."""
    return fit.model != "rasch" and any(
        coefficient.kind == "dif" and coefficient.step for coefficient in coefficients_of(fit)
    )


def anchors_in_words(anchors: list[str], labels: Labels) -> str:
    if len(anchors) > _MOST_ANCHORS_NAMED:
        return f"the {len(anchors)} items that have no DIF terms"
    return in_words(label(item, labels) for item in anchors)


def terms_table(samples: Mapping[str, Sample], labels: Labels) -> Table:
    """Each model once, on the sample with most items, and again wherever another sample defines it otherwise."""
    rows: list[Row | Panel] = []
    for model in dict.fromkeys(model for sample in samples.values() for model in sample.models):
        fits = {name: sample.models[model] for name, sample in samples.items() if model in sample.models}
        distinct: dict[str, dif.Fit] = {}
        for name, fit in sorted(fits.items(), key=lambda pair: -len(pair[1].items)):
            if not any(_is_part_of(fit, other) for other in distinct.values()):
                distinct[name] = fit
        for name, fit in distinct.items():
            heading = model_label(model) + (f" ({name})" if len(distinct) > 1 else "")
            if str(heading):
                rows.append(Panel(heading))
            if families_differ(samples):
                rows.append(["Items", ShownFamily.of(fit).summary])
            rows += _rows(fit, labels)
    items_differ = len({sample.fit.items for sample in samples.values()}) > 1
    note = "A sample takes the terms of the items that it has." if items_differ else ""
    return Table("models", "Terms of the models", [Column("Part"), Column("Terms")], rows, [note])


def _is_part_of(fit: dif.Fit, other: dif.Fit) -> bool:
    same = (fit.trait, fit.constraints, fit.cluster) == (other.trait, other.constraints, other.cluster)
    same &= ShownFamily.of(fit).kind == ShownFamily.of(other).kind
    return same and all(item in other.items and _terms_of(item, fit) == _terms_of(item, other) for item in fit.items)


def _terms_of(item: str, fit: dif.Fit) -> tuple[str | None, str | None]:
    return fit.dif.get(item), fit.slope_dif.get(item)


def _rows(fit: dif.Fit, labels: Labels) -> Iterator[Row]:
    yield ["Trait", ", ".join(term_names(fit, "trait", labels)) or "none"]
    steps = ", by step" if by_step(fit) else ""
    for formula in dict.fromkeys(fit.dif.values()):
        items = [item for item, stated in fit.dif.items() if stated == formula]
        # With one formula, the items are all but the anchors, which are named beneath.
        counted = len(items) > 3 and len(items) == len(fit.dif) and len(fit.anchors) <= _MOST_ANCHORS_NAMED
        names = f"{len(items)} items" if counted else in_words(label(item, labels) for item in items)
        yield [f"DIF in {names}{steps}", ", ".join(term_names(fit, "dif", labels, items[0]))]
    for formula in dict.fromkeys(fit.slope_dif.values()):
        items = [item for item, stated in fit.slope_dif.items() if stated == formula]
        names = in_words(label(item, labels) for item in items)
        yield [f"DIF in the slope of {names}", ", ".join(term_names(fit, "slope_dif", labels, items[0]))]
    for factor, members in ShownFamily.of(fit).factors:
        yield [f"Factor “{factor}”", in_words(label(item, labels) for item in members)]
    if styled := term_names(fit, "style", labels):
        yield ["Styles of answering", ", ".join(styled)]
    yield ["Anchors", anchors_in_words(list(fit.anchors), labels) or "none"] if fit.dif else ["DIF", "none"]
    if zero := fit.constraints.get("zero"):
        names = "; ".join(coefficient_label(name, labels) for name in ([zero] if isinstance(zero, str) else zero))
        yield ["Fixed at zero", names]
    for tied in fit.constraints.get("equal", ()):
        yield ["Equal", " = ".join(coefficient_label(name, labels) for name in tied)]
    if fit.cluster:
        yield ["Random effect", label(fit.cluster, labels)]
