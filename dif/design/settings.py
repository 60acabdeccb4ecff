"""The options of one model, and the terms that they give the trait and each item."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import pandas as pd

from dif.design.factors import Factors, checked_factors
from dif.design.families import MODELS, Chances, checked_guessing
from dif.formula import Term, parse, require_text, write
from rasch.common.answers import Scale
from rasch.common.columns import as_names
from rasch.common.errors import DataError, listing, require_items, require_option
from rasch.common.sampling import SamplingColumns

METHODS = ("adaptive", "laplace", "pql")


@dataclass(frozen=True, eq=False)
class Settings:
    """See `dif.fit` for their meaning."""

    items: Sequence[str]
    trait: str | None = None
    dif: str | Mapping[str, str] | None = None
    anchors: Sequence[str] = ()
    slope_dif: str | Mapping[str, str] | None = None
    styles: bool | str = False
    opposed: Sequence[str] = ()
    slopes: str = "auto"
    shape: str = "auto"
    same_trait: bool = False
    method: str = "adaptive"
    variance_by: str | Sequence[str] | None = "auto"
    categorical: Sequence[str] = ()
    reference: Mapping[str, object] = field(default_factory=dict)
    constraints: Mapping[str, Any] = field(default_factory=dict)
    missing: str = "keep"
    model: str = "rasch"
    guessing: Chances = None
    factors: Factors = field(default_factory=dict)
    scale: Scale = None
    dif_steps: str = "together"
    cluster: str | None = None
    cluster_weights: str | None = None
    sampling: SamplingColumns = field(default_factory=SamplingColumns)

    @classmethod
    def of(cls, items: Iterable[str], **options: Any) -> "Settings":
        """From the arguments of `dif.fit`, which may give one name for a list and None for nothing."""
        of_sampling = [option.name for option in fields(SamplingColumns)]
        of_model = [option.name for option in fields(cls) if option.name != "sampling"]
        for name in options:
            require_option("An option", name, of_model + of_sampling)
        sampling = SamplingColumns(**{name: options.pop(name) for name in of_sampling if name in options})
        lists = {name: as_names(options.get(name)) for name in ("anchors", "opposed", "categorical")}
        mappings = {name: options.get(name) or {} for name in ("reference", "constraints")}
        # Later tests refit the model, by which time the caller may have changed these objects for another fit.
        return cls(as_names(items), sampling=sampling, **_copied(options | lists | mappings))

    def __post_init__(self) -> None:
        require_option("method", self.method, METHODS)
        require_option("slopes", self.slopes, ("auto", "free", "equal"))
        require_option("shape", self.shape, ("auto", "normal"))
        require_option("same_trait", self.same_trait, (False, True))
        require_option("model", self.model, MODELS)
        object.__setattr__(self, "guessing", checked_guessing(self.guessing, self.model, self.items))
        object.__setattr__(self, "factors", checked_factors(self.factors, self.items))
        if self.method != "adaptive":
            if not self.is_partial_credit:
                raise DataError(f"method={self.method!r} has neither graded answers nor guessing. Leave `method` out.")
            if self.factors:
                raise DataError(f"method={self.method!r} has one trait, and no `factors`. Leave `method` out.")
            if self.slopes == "free" or self.slope_dif:
                raise DataError(f"method={self.method!r} has equal slopes. For other slopes, leave `method` out.")
            object.__setattr__(self, "slopes", "equal")
            object.__setattr__(self, "shape", "normal")
        if self.slope_dif and self.slopes == "equal":
            raise DataError('slope_dif needs items with slopes of their own. Leave out slopes="equal".')
        if not isinstance(self.styles, bool | str):
            raise DataError(f"styles is True, False or a formula such as 'mode + race', not {self.styles!r}.")
        if self.opposed and not self.styles:
            raise DataError("opposed serves to fit styles of answering. Set styles=True, or leave out `opposed`.")
        require_option("missing", self.missing, ("keep", "drop"))
        require_option("dif_steps", self.dif_steps, ("together", "separate"))
        for name, example in (("reference", '{"ideology": "moderate"}'), ("constraints", '{"zero": ["q2:lib"]}')):
            if not isinstance(getattr(self, name), Mapping):
                raise DataError(f"{name} must be a mapping, such as {example}.")
        if not isinstance(self.cluster or "", str) or not isinstance(self.cluster_weights or "", str):
            raise DataError("cluster and cluster_weights each name one column.")
        if self.cluster_weights is not None and self.cluster is None:
            raise DataError("cluster_weights needs `cluster`, the column that names the clusters.")

    @property
    def is_partial_credit(self) -> bool:
        """Whether the items are of that family, as the Rasch and rating-scale models' are."""
        return self.model != "graded" and self.guessing is None

    @property
    def is_classic(self) -> bool:
        """Whether the raw score says all about a normal trait. Only the building of a model asks."""
        return self.is_partial_credit and not self.factors and (self.slopes, self.shape) == ("equal", "normal")

    @property
    def is_penalised(self) -> bool:
        return "auto" in (self.slopes, self.shape)

    @property
    def automatic_variances(self) -> bool:
        return isinstance(self.variance_by, str) and self.variance_by == "auto"

    @property
    def spread_follows_trait(self) -> bool:
        """Whether the log of the spread has the trait's terms, shrunk. If not, it goes by variance groups."""
        return self.is_penalised and self.automatic_variances


def _copied(value: Any) -> Any:
    if isinstance(value, Mapping | pd.Series):
        return {key: _copied(entry) for key, entry in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_copied(entry) for entry in value]
    return value


@dataclass(frozen=True, eq=False)
class Formulas:
    trait: tuple[Term, ...]
    dif: dict[str, tuple[Term, ...]]
    """Only the items that have DIF terms, in the order of the items."""
    slope_dif: dict[str, tuple[Term, ...]]
    """Likewise. An item's terms here are among its DIF terms too."""
    styles: tuple[Term, ...]
    trait_text: str
    dif_text: dict[str, str]
    slope_dif_text: dict[str, str]

    @property
    def dif_terms(self) -> list[Term]:
        return [term for terms in dict.fromkeys(self.dif.values()) for term in terms]

    @property
    def terms(self) -> list[Term]:
        return [*self.trait, *self.dif_terms, *self.styles]


def columns_of(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(factor.column for term in terms for factor in term))


def read_formulas(settings: Settings, columns: Sequence[str]) -> Formulas:
    items, terms_of = settings.items, cache(lambda text: parse(text, columns))
    require_items("anchors", settings.anchors, items)
    require_items("opposed", settings.opposed, items)
    texts, slope_texts = (_by_item(name, settings, terms_of) for name in ("dif", "slope_dif"))
    slope_dif = {item: terms_of(text) for item, text in slope_texts.items()}
    # Where two groups' curves differ in slope they cross, and nothing says that they cross at the trait's zero.
    for item, terms in slope_dif.items():
        stated = terms_of(texts.get(item, ""))
        if not set(map(frozenset, terms)) <= set(map(frozenset, stated)):
            texts[item] = write([*stated, *terms], columns)
    dif = {item: terms_of(texts[item]) for item in items if item in texts}
    trait = settings.trait
    if trait is None:  # without the same terms in the trait, a gap between groups would pass for DIF
        for_all = [text for text in (settings.dif, settings.slope_dif, settings.styles) if isinstance(text, str)]
        formulas = dict.fromkeys([*for_all, *texts.values()])
        trait = write((term for text in formulas for term in parse(text, columns)), columns)
    styles = parse(trait if settings.styles is True else settings.styles or "", columns)
    if settings.styles and not styles:
        raise DataError("Styles of answering differ between persons, but the model has no terms. Give `trait`.")
    dif_texts = {item: texts[item] for item in dif}
    found = Formulas(parse(trait, columns), dif, slope_dif, styles, trait, dif_texts, slope_texts)
    if answers := [repr(name) for name in columns_of(found.terms) if name in items]:
        raise DataError(f"{listing(answers)} cannot be both an item and a term of a formula. Remove it from one.")
    return found


def _by_item(option: str, settings: Settings, terms_of: Callable[[str], tuple[Term, ...]]) -> dict[str, str]:
    """The formula of each item that has any terms under `dif` or `slope_dif`."""
    given, items = getattr(settings, option), settings.items
    if isinstance(given, Mapping):
        require_items(option, given, items)
        texts = {item: given[item] for item in items if item in given}
    else:
        texts = {} if given is None else {item: given for item in items if item not in settings.anchors}
    texts = {item: text for item, text in texts.items() if terms_of(require_text(text))}
    if both := [repr(item) for item in settings.anchors if item in texts]:
        raise DataError(
            f"{listing(both)} cannot be an anchor and have DIF terms. Remove it from `anchors` or `{option}`."
        )
    return texts
