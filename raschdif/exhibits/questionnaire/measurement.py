"""Each scale's own model for all persons together: its loadings, omega and fit."""

from collections.abc import Iterator, Mapping

import pandas as pd

import dif
from raschdif.document import Evidence, Finding, Section, Text
from raschdif.exhibits.dif.assumptions import assumptions_in_words, heaps
from raschdif.exhibits.dif.families import ShownFamily, factor_sets, family_methods
from raschdif.exhibits.dif.loadings import (
    INDICES,
    LOADINGS,
    FitQuality,
    indices_table,
    loadings_methods,
    loadings_table,
)
from raschdif.exhibits.dif.samples import method_name
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.wording import LEVEL, Labels, decimal, for_each, in_words, p_is

_TITLE = "Loadings and fit"


def loadings_section(
    fits: Mapping[str, dif.Fit],
    *,
    alpha_without: Mapping[str, "pd.Series[float]"] | None = None,
    labels: Labels = None,
) -> Section:
    """Omega, fit indices and standardised loadings of the named scales, in one table each.

    `alpha_without` has that column of `item_summary` for each scale, and `labels` gives names to show for columns.
    """
    models = {name: FitQuality.of(fit) for name, fit in fits.items()}
    tables = [indices_table(models, "Scale"), loadings_table(fits, alpha_without or {}, labels)] if fits else []
    return Section(
        _TITLE,
        tables,
        notes=gathered(((name, "", fit.notes) for name, fit in fits.items()), labels),
        methods=[*model_methods("For loadings and fit indices", fits, labels), *loadings_methods(models)] * bool(fits),
        results={name: _results(model) for name, model in models.items()},
        findings=[found for name, model in models.items() for found in _findings(name, model, several=len(fits) > 1)],
        key=_TITLE,
    )


def _results(model: FitQuality) -> dict[str, object]:
    fields = ("model", "guessing", "factors", "slopes", "deviance", "n_parameters", "n_persons", "weighted")
    return model.results | {field: getattr(model.fit, field) for field in fields}


def model_methods(purpose: str, fits: Mapping[str, dif.Fit], labels: Labels) -> Iterator[Text]:
    kinds: dict[str, list[str]] = {}
    for name, fit in fits.items():
        kinds.setdefault(ShownFamily.of(fit).name, []).append(f"“{name}”")
    whole = "each scale" if len(fits) > 1 else "the scale"
    fitted = (
        f"a {kind} model to {in_words(names, len(names)) if len(kinds) > 1 else whole}" for kind, names in kinds.items()
    )
    yield f"{purpose}, we fitted {in_words(fitted)}."
    yield from for_each({name: _assumed(fit) for name, fit in fits.items()})
    yield from family_methods(list(map(ShownFamily.of, fits.values())))
    yield from factor_sets(fits.values(), labels)


def _assumed(fit: dif.Fit) -> Iterator[str]:
    yield f"The model had {assumptions_in_words(fit, with_ends=False)}, and was fitted by {method_name(fit)}."
    if fit.ends:
        yield f"The trait was allowed {heaps(fit)}."


def _findings(name: str, model: FitQuality, *, several: bool) -> Iterator[Finding]:
    fit, panel = model.fit, name * several
    if fit.equal_slopes.p_value < LEVEL:
        lowest, highest = map(decimal, fit.loadings.iloc[:, 0].agg(["min", "max"]))
        text = (
            f"Over all persons, some items measure better than others ({p_is(fit.equal_slopes.p_value)}; loadings "
            f"{lowest} to {highest}){', which the strict Rasch model rules out' * ShownFamily.of(fit).extends_rasch}."
        )
        yield Finding(name, "structure", text, LOADINGS, evidence=Evidence(panel=panel))
    if fit.factors is not None:
        text = (
            f"Once what the sets of items share is set apart, the main trait makes up {model.omega:.0%} of the plain "
            f"score's variance."
        )
        yield Finding(name, "reliability", text, INDICES, evidence=Evidence([name or "All items"], ["Omega"]))
        text = f"It makes up {fit.explained_common_variance:.0%} of all that the items have in common."
        yield Finding(
            name, "reliability", text, LOADINGS, evidence=Evidence(["Share of the common variance"], panel=panel)
        )
