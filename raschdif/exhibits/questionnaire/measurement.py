"""Each scale's own model for all persons together: its loadings, omega and fit."""

from collections.abc import Iterator, Mapping

import pandas as pd

import dif
from raschdif.document import Finding, Section, Text
from raschdif.exhibits.dif.assumptions import assumptions_in_words
from raschdif.exhibits.dif.families import ShownFamily, factor_sets, family_methods
from raschdif.exhibits.dif.loadings import INDICES, FitQuality, indices_table, loadings_methods, loadings_table
from raschdif.exhibits.dif.samples import method_name
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.wording import Labels, in_words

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
        findings=[_on_factors(name, model) for name, model in models.items() if model.fit.factors is not None],
        key=_TITLE,
    )


def _results(model: FitQuality) -> dict[str, object]:
    fields = ("model", "guessing", "factors", "slopes", "deviance", "n_parameters", "n_persons", "weighted")
    return model.results | {field: getattr(model.fit, field) for field in fields}


def model_methods(purpose: str, fits: Mapping[str, dif.Fit], labels: Labels) -> Iterator[Text]:
    """The sentences after the first do not name the purpose, so that an appendix need not repeat them."""
    kinds: dict[str, list[str]] = {}
    for name, fit in fits.items():
        kinds.setdefault(ShownFamily.of(fit).name, []).append(f"“{name}”")
    whole = "each scale" if len(fits) > 1 else "the scale"
    fitted = (
        f"a {kind} model to {in_words(names, len(names)) if len(kinds) > 1 else whole}" for kind, names in kinds.items()
    )
    yield f"{purpose}, we fitted {in_words(fitted)}."
    for name, fit in fits.items():
        yield f"Such a model had {assumptions_in_words(fit, with_ends=False)}, and was fitted by {method_name(fit)}."
        if fit.ends:
            yield f"The trait of “{name}” was allowed {in_words(f'a {end}' for end in fit.ends)}."
    yield from family_methods(list(map(ShownFamily.of, fits.values())))
    yield from factor_sets(fits.values(), labels)


def _on_factors(name: str, model: FitQuality) -> Finding:
    text = (
        f"Once what the sets of items share is set apart, the main trait makes up {model.omega:.0%} of the plain "
        f"score's variance, and {model.fit.explained_common_variance:.0%} of all that the items have in common."
    )
    return Finding(name, "reliability", text, INDICES)
