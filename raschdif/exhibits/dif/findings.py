"""What DIF models show, in plain sentences for the first page."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

import dif
from rasch.common.errors import counted
from rasch.common.significance import holm
from raschdif.document import Evidence, Finding
from raschdif.exhibits.dif.regressions import digits_for
from raschdif.exhibits.dif.samples import Sample, ShownCoefficient, coefficients_of, headings, term_name
from raschdif.exhibits.kit.wording import (
    LEVEL,
    Labels,
    coefficient_label,
    decimal,
    in_words,
    is_named,
    label,
    p_is,
    quoted,
    signed,
)

_MOST_NAMED, _MOST_TESTS, _MOST_TERMS = 2, 2, 3
_TERMS = (
    "A model's differences are in logits, with standard errors (SE), for one unit of a term or against its reference "
    "group. Terms that are crossed with it are held at zero, and the others are allowed for."
)


def model_findings(
    samples: Mapping[str, Sample], scale: str, criteria: str, tests: str, coefficients: str, labels: Labels
) -> Iterator[Finding]:
    """For samples that share items. `criteria`, `tests` and `coefficients` are the names of those tables."""
    sound = {name: one for name, one in samples.items() if all(fit.converged for fit in one.models.values())}
    if compared := {name: (one.model, one.comparison) for name, one in sound.items() if one.comparison}:
        subject = next(iter(samples)) if len(samples) == 1 else f"The samples together{f' ({scale})' * bool(scale)}"
        choice = _Choice(compared, len(samples))
        for text, evidence in (choice.preference(), *choice.rivals()):
            yield Finding(subject, "models", text, criteria, evidence=evidence)
        yield from (Finding(subject, "models", text, tests, evidence=evidence) for text, evidence in choice.tests())
    for (name, sample), heading in zip(samples.items(), headings(samples), strict=True):
        finding = partial(Finding, name, "models", table=coefficients)
        if name not in sound:
            yield finding("Undecided: a model did not converge, so its numbers must not be used.")
            yield Finding(name, "next", "Fit the models again with fewer terms or fewer variances.")
            continue
        fit, columns = sample.fit, [str(heading)] if len(samples) > 1 else ["Estimate", "SE"]
        counts = len(fit.dif), len(fit.items) - len(fit.dif)
        if len(sample.models) > 1 and sample.comparison is None:
            yield Finding(name, "models", f"They were not compared, so nothing here speaks for “{sample.model}”.")
        yield finding(_differences(sample, labels), evidence=Evidence(columns=columns, derived=counts))
        yield finding(f"It rests on {counted(fit.n_persons, 'person')}.", evidence=Evidence(["Persons"], columns))
        if on_trait := _on_trait(fit, labels):
            yield finding(on_trait[0], evidence=Evidence(on_trait[1], columns, "Trait"))
        if infinite := list(_infinite(fit, labels)):
            yield finding(_on_infinite(infinite, fit), evidence=Evidence(derived=[len(infinite)]))
        yield Finding("", "terms", _TERMS)


class _Choice:
    """Sentences on how the models compare, each for all the samples of which it is true."""

    def __init__(self, compared: Mapping[str, tuple[str, dif.Comparison]], n_samples: int) -> None:
        self._compared, self._n_samples = compared, n_samples

    def _where(self, names: Collection[str]) -> str:
        if len(names) < self._n_samples:
            return f" in {quoted(names)}"
        return " in every sample" if len(names) > 1 else ""

    def preference(self) -> tuple[str, Evidence]:
        def best(criterion: str) -> str:
            winners: dict[str, list[str]] = {}
            for name, (_, comparison) in self._compared.items():
                winners.setdefault(comparison.preferred[criterion], []).append(name)
            return ", and ".join(f"“{model}”{self._where(names)}" for model, names in winners.items())

        text = f"The model that fits best for its size is {best('BIC')}"
        if best("AIC") != best("BIC"):
            text += f", by BIC. By AIC, which is kinder to large models, it is {best('AIC')}"
        return f"{text}.", Evidence(columns=["AIC", "BIC"])

    def rivals(self) -> Iterator[tuple[str, Evidence]]:
        """A model with as many parameters as the shown one has no test against it, but its deviance is comparable."""
        excesses: dict[tuple[str, str, bool], dict[str, float]] = {}
        for name, (shown, comparison) in self._compared.items():
            beyond = comparison.models - comparison.models.loc[shown]
            for rival, excess in beyond["deviance"][beyond["n_parameters"] == 0].round(1).items():
                if excess:
                    excesses.setdefault((str(rival), shown, excess > 0), {})[name] = abs(excess)
        for (rival, shown, is_worse), by_sample in list(excesses.items())[:_MOST_TERMS]:
            amounts = list(by_sample.values())
            amount = " to ".join(dict.fromkeys(decimal(end(amounts), 1) for end in (min, max)))
            text = (
                f"“{rival}” fits {'worse' if is_worse else 'better'} than “{shown}”{self._where(by_sample)}, with as "
                f"many parameters: its deviance is {'higher' if is_worse else 'lower'} by {amount}."
            )
            yield text, Evidence([rival, shown], ["Parameters"], derived=amounts)

    def tests(self) -> Iterator[tuple[str, Evidence]]:
        """Those that could reject the shown model come first, and the clearest of them."""
        p_values: dict[tuple[bool, str, str], dict[str, float]] = {}
        for name, (shown, comparison) in self._compared.items():
            column = "bootstrap_p" if comparison.bootstrap else "p_value"
            for *pair, p_value in comparison.tests[["model", "against", column]].dropna().to_numpy():
                small, large = sorted(pair, key=comparison.models["n_parameters"].to_dict().__getitem__)
                if shown in pair:
                    p_values.setdefault((shown == large, small, large), {})[name] = p_value
        for key in sorted(p_values, key=lambda key: (key[0], min(p_values[key].values())))[:_MOST_TESTS]:
            (_, small, large), by_sample = key, p_values[key]
            rejected = [f"{self._where([name])} ({p_is(p)})" for name, p in by_sample.items() if p < LEVEL]
            text = f"“{small}” is rejected against “{large}”{' and'.join(rejected)}"
            if not rejected:
                text = f"“{small}” is not rejected against “{large}”{self._where(by_sample).replace(' every', ' any')}"
            elif len(rejected) < len(by_sample):
                text += ", and nowhere else"
            yield f"{text}.", Evidence(columns=["Bootstrap p" if column == "bootstrap_p" else "p"])


def _size(estimate: float, se: float) -> str:
    digits = min(digits_for(se), 3)
    return f"{decimal(estimate, digits, plus=True)} (SE {decimal(se, digits)})"


def _differences(sample: Sample, labels: Labels) -> str:
    fit = sample.fit
    model = f"“{sample.model}”" if is_named(sample.model) else "the model"
    if not fit.dif:
        apart = ", apart from their styles of answering" if (fit.coefficients["kind"] == "style").any() else ""
        return f"In {model}, every item is taken to work alike in all groups{apart}."
    is_free = fit.coefficients["kind"].isin(["dif", "slope_dif"])
    free, described = fit.coefficients[is_free], list(np.array(coefficients_of(fit))[is_free])
    columns = in_words(label(column, labels) for coefficient in described for column, _ in coefficient.term)
    if anchors := [item for item in fit.items if item not in fit.dif]:
        taken = quoted(anchors, labels) if len(anchors) <= _MOST_NAMED else f"{len(anchors)} items"
        model += f", which takes {taken} to work alike in all groups"
    allowed = f"In {model}, {counted(len(fit.dif), 'item')} may differ by {columns}"
    finite = "finite " * bool(np.isinf(free["estimate"]).any())
    if (holm(free["p_value"].to_numpy()) < LEVEL).any():
        at = int(free["p_value"].argmin())
        size = _size(*free[["estimate", "se"]].iloc[at])
        return f"{allowed}; the clearest {finite}difference is {size}, {_place(described[at], labels)}."
    if free["p_value"].isna().all():
        return f"{allowed}."
    several = ", allowing for their number" * (len(free["p_value"].dropna()) > 1)
    return f"{allowed}, but no single {finite}difference is significant{several}."


def _place(coefficient: ShownCoefficient, labels: Labels) -> str:
    item = quoted([coefficient.item], labels)
    where = {"trait": "in the trait", "slope_dif": f"in the slope of {item}"}.get(coefficient.kind, f"on {item}")
    step = f" (codes {coefficient.codes})" * bool(coefficient.codes)
    return f"{where}{step} for {term_name(coefficient.term, labels)}"


def _infinite(fit: dif.Fit, labels: Labels) -> Iterator[str]:
    for coefficient, estimate in zip(coefficients_of(fit), fit.coefficients["estimate"], strict=True):
        if coefficient.kind in ("trait", "dif", "slope_dif") and np.isinf(estimate):
            yield _place(coefficient, labels)


def _on_infinite(places: Sequence[str], fit: dif.Fit) -> str:
    """They have no test, so no other sentence picks them, though they may be the largest of all."""
    which = f"The difference is infinite {in_words(places)}"
    if len(places) > _MOST_NAMED:
        which = f"{len(places):,} of the differences are infinite"
    or_chance = "" if fit.guessing is None else ", or a group does no better than by guessing"
    return f"{which}: some answer never occurs there{or_chance}."


def _on_trait(fit: dif.Fit, labels: Labels) -> tuple[str, list[str]] | None:
    """The sentence, and the terms that it names."""
    every = fit.coefficients[fit.coefficients["kind"] == "trait"]
    known = every.dropna(subset="p_value")
    rows = known.loc[(known["estimate"] / known["se"]).abs().nlargest(_MOST_TERMS).index]
    if rows.empty:
        return None
    terms = [fit.terms[term] for term in rows["term"]]
    names = [term_name(term, labels) for term in terms]
    sizes = in_words(map("{} for {}".format, map(_size, rows["estimate"], rows["se"]), names))
    columns = dict.fromkeys(column for term in terms for column, _ in term if column in fit.reference)
    against = in_words(f"{label(column, labels)} ({fit.reference[column]})" for column in columns)
    which = f"{'clearest ' * (len(rows) < len(every))}{'finite ' * bool(np.isinf(every['estimate']).any())}"
    which += "differences are" if len(rows) > 1 else "difference is"
    return f"In the trait, {f'against {against}, ' * bool(against)}the {which} {sizes}.", names


def impact_findings(name: str, impact: dif.Impact, model: str, table: str, labels: Labels) -> Iterator[Finding]:
    """The `model` need not be the one whose coefficients are shown, so it is named."""
    changes = impact.gaps["change_in_sds"]
    if len(changes) and np.isfinite(changes).all():
        largest = str(changes.abs().idxmax())
        term = coefficient_label(largest, labels, owned=False)
        opening = f"In “{model}”, allowing" if is_named(model) else "Allowing"
        before, after = (
            f"{signed(impact.gaps[gap][largest])} (SE {impact.gaps[f'{gap}_se'][largest]:.2f})"
            for gap in ("without_dif", "with_dif")
        )
        text = (
            f"{opening} for the items' differences moves the gap for {term}"
            f"{' most,' * (len(changes) > 1)} by {signed(changes[largest])} standard deviations: in logits, from "
            f"{before} to {after}."
        )
        yield Finding(name, "models", text, table, evidence=Evidence([term], panel=name))


def anchor_findings(name: str, result: dif.AnchorSensitivity, model: str, table: str) -> Iterator[Finding]:
    tried = result.summary[result.summary["n_anchors"] > 0]
    if len(tried):
        n_changed = int((tried["n_same"] < tried["n_anchors"]).sum())
        text = (
            f"Taking another item to work alike{f' in “{model}”' * is_named(model)} changes the conclusion on "
            f"{n_changed or 'none'} of {counted(len(tried), 'coefficient')}."
        )
        yield Finding(name, "models", text, table, evidence=Evidence(derived=[n_changed, len(tried)]))
