"""From a fit to the keys of a calibration file, and from those keys to something that scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import dif
import rasch
from dif.calibration.coverage import Coverage, NumberRange
from dif.calibration.learning import learn_scorer
from dif.calibration.scorer import DifScorer, Undetermined
from dif.design import MAX_DESIGN_VALUES
from dif.design.coding import ColumnCoding
from dif.design.equations import Equations
from dif.design.factors import require_small_sets
from dif.design.families import family_of
from dif.engine.latent.shapes import SHAPE_NAMES
from dif.formula import Factor, Term
from rasch.common.arrays import Floats
from rasch.common.bounds import require_within
from rasch.common.conversion import Norm
from rasch.common.errors import DataError, counted, listing
from rasch.common.families.guessing import Guessing
from rasch.common.questionnaire import Questionnaire
from rasch.fitting import scorer_of
from rasch.scoring import RaschScorer
from raschdif.calibration.schema import CONSTANT, FORMAT, RaschItem, StoredColumn, StoredDif, StoredRasch
from raschdif.privacy import SMALLEST_GROUP


def stored(
    fit: rasch.Fit | dif.Fit, norm: Sequence[float] | None, smallest_group: int = SMALLEST_GROUP
) -> StoredRasch | StoredDif:
    if not isinstance(fit, rasch.Fit | dif.Fit):
        raise DataError(f"A calibration is made from the result of rasch.fit or dif.fit, not a {type(fit).__name__}.")
    if not all(isinstance(item, str) for item in fit.items):
        raise DataError("A calibration needs items that are named by text. Rename the columns, and fit again.")
    heading = {"program": "raschdif", "calibration_format": FORMAT, "n_persons": fit.n_persons}
    if isinstance(fit, rasch.Fit):
        return StoredRasch.model_validate(heading | _rasch_keys(scorer_of(fit, norm)))
    if norm is not None:
        raise DataError("norm is for a Rasch fit with fixed items. A DIF fit's scale is linked to no other.")
    scorer, n_withheld = learn_scorer(fit, smallest_group)
    keys = _dif_keys(scorer)
    if n_withheld:
        keys["notes"] = [
            f"Groups of fewer than {smallest_group} persons ({counted(n_withheld, 'person')} in all) are left out of "
            "this calibration, and cannot be scored with it."
        ]
    return StoredDif.model_validate(heading | keys)


def scorer_from(keys: StoredRasch | StoredDif) -> RaschScorer | DifScorer:
    questions = Questionnaire(
        {name: tuple(item.codes) for name, item in keys.items.items()},
        {name: tuple(item.words) for name, item in keys.items.items() if item.words},
        {name: item.labels for name, item in keys.items.items() if item.labels},
        None if keys.forms is None else tuple(map(tuple, keys.forms)),
        keys.n_persons,
    )
    norm = Norm(keys.norm.mean, keys.norm.sd)
    if isinstance(keys, StoredRasch):
        return RaschScorer(questions, _log_weights(list(keys.items.values())), norm)
    terms: dict[str, Term] = {CONSTANT: ()}
    terms |= {name: tuple(Factor(*factor) for factor in factors) for name, factors in keys.terms.items()}
    gaps = (
        Undetermined(gap.item, {terms[t]: weight for t, weight in gap.weights.items()}) for gap in keys.undetermined
    )
    return DifScorer(questions, _equations(keys, terms), _coverage(keys), tuple(gaps), norm, keys.ends)


def _item_keys(questions: Questionnaire, name: str) -> dict[str, Any]:
    words, labels = questions.words.get(name, ()), questions.labels.get(name, {})
    return {"codes": questions.codes[name], "words": words, "labels": labels}


def _rasch_keys(scorer: RaschScorer) -> dict[str, Any]:
    items: dict[str, dict[str, Any]] = {}
    for (name, codes), log_weights in zip(scorer.questions.codes.items(), scorer.log_weights, strict=True):
        placed = np.flatnonzero(log_weights > -np.inf)
        items[name] = {
            **_item_keys(scorer.questions, name),
            "unused": [code for score, code in enumerate(codes) if score not in placed],
            "thresholds": (-np.diff(log_weights[placed]) / np.diff(placed)).tolist(),
        }
    notes = []
    if ignored := [name for name, item in items.items() if not item["thresholds"]]:
        notes.append(f"These items have no estimate, so their answers do not move a person's: {listing(ignored)}.")
    if unused := [f"{code} of {name}" for name, item in items.items() if item["thresholds"] for code in item["unused"]]:
        notes.append(
            f"These codes have no estimate: {listing(unused)}. One at an end of the scale counts as the nearest code "
            "that has, and one in between counts as a missing answer."
        )
    forms = scorer.questions.forms
    return {"model": "rasch", "notes": notes, "norm": scorer.norm._asdict(), "forms": forms, "items": items}


def _log_weights(items: Sequence[RaschItem]) -> Floats:
    require_within(sum(len(item.codes) - 1 for item in items), rasch.limits.MAX_THRESHOLDS, "thresholds", "")
    table = np.full((len(items), max(len(item.codes) for item in items)), -np.inf)
    for row, item in zip(table, items, strict=True):
        if placed := item.placed:
            row[placed] = np.append(0, -np.cumsum(np.diff(placed) * item.thresholds))
    return table


def _term_name(term: Term) -> str:
    name = ":".join(map(str, term))
    return f"`{name}`" if name == CONSTANT else name or CONSTANT


def _dif_keys(scorer: DifScorer) -> dict[str, Any]:
    equations, coverage, family = scorer.equations, scorer.coverage, scorer.equations.family
    names, easiness = list(map(_term_name, equations.terms)), equations.easiness

    def by_term(coefficients: Floats) -> dict[str, Any]:
        return {name: value.tolist() for name, value in zip(names, coefficients.T, strict=True) if value.any()}

    items: dict[str, dict[str, Any]] = {
        name: {
            **_item_keys(scorer.questions, name),
            "easiness": by_term(easiness[: len(codes) - 1, position]),
            "slope": by_term(equations.slopes[position]),
            "guessing": family.chances[position] if isinstance(family, Guessing) else 0.0,
            **_factor_keys(equations, position),
        }
        for position, (name, codes) in enumerate(scorer.questions.codes.items())
    }
    terms = [*equations.terms, *(term for gap in scorer.undetermined for term in gap.weights)]
    return {
        "model": "dif",
        "family": "graded" if family.name == "graded" else "partial_credit",
        "norm": scorer.norm._asdict(),
        "ends": scorer.ends,
        "forms": scorer.questions.forms,
        "columns": {coding.name: _column(coding, coverage.ranges.get(coding.name)) for coding in coverage.codings},
        "groups": [{"columns": columns, "values": cells} for columns, cells in coverage.cells.items()],
        "terms": {_term_name(term): list(map(tuple, term)) for term in terms if term},
        "trait": {
            "mean": by_term(equations.mean),
            "log_sd": by_term(equations.spread),
            "shape": dict(zip(SHAPE_NAMES, map(by_term, equations.shapes), strict=False)),
            "cluster_sd": equations.cluster_sd,
        },
        "items": items,
        "undetermined": [
            {"item": gap.item, "weights": {_term_name(term): weight for term, weight in gap.weights.items()}}
            for gap in scorer.undetermined
        ],
    }


def _factor_keys(equations: Equations, position: int) -> dict[str, Any]:
    if equations.factors is None or equations.factors[0][position] < 0:
        return {}
    return {"factor": int(equations.factors[0][position]) + 1, "factor_slope": equations.factors[1][position]}


def _column(coding: ColumnCoding, numbers: NumberRange | None) -> StoredColumn:
    if coding.levels is not None:
        return StoredColumn(
            levels=list(coding.levels), codes=None if coding.codes == coding.levels else [*coding.codes]
        )
    if numbers is None:
        return StoredColumn()
    return StoredColumn(mean=numbers.mean, limits=(numbers.lowest, numbers.highest))


def _coverage(keys: StoredDif) -> Coverage:
    codings, ranges = [], {}
    for name, column in keys.columns.items():
        if column.levels is None:
            codings.append(ColumnCoding(name))
        else:
            codings.append(ColumnCoding(name, tuple(column.levels), tuple(column.codes or column.levels)))
        if column.mean is not None and column.limits is not None:
            ranges[name] = NumberRange(column.mean, *column.limits)
    cells = {tuple(groups.columns): tuple(map(tuple, groups.values)) for groups in keys.groups}
    return Coverage(tuple(codings), ranges, cells)


def _equations(keys: StoredDif, terms: Mapping[str, Term]) -> Equations:
    items = list(keys.items.values())
    top_scores = np.array([len(item.codes) - 1 for item in items])
    shape = int(top_scores.max()), len(items), len(terms)
    require_within(int(np.prod(shape)), MAX_DESIGN_VALUES, "steps times items times terms in a calibration", "")
    position = {name: k for k, name in enumerate(terms)}
    easiness = np.zeros((shape[0] + 1, *shape[1:]))
    for number, item in enumerate(items):
        for name, steps in item.easiness.items():
            easiness[1 : len(steps) + 1, number, position[name]] = steps

    def table(*rows: Mapping[str, float]) -> Floats:
        return np.array([[row.get(name, 0.0) for name in terms] for row in rows]).reshape(len(rows), len(terms))

    guessing = {name: item.guessing for name, item in keys.items.items() if item.guessing}
    trait, slopes = keys.trait, table(*(item.slope for item in items))
    mean, log_sd = table(trait.mean, trait.log_sd)
    shapes = table(*(trait.shape[name] for name in SHAPE_NAMES if name in trait.shape))
    factor_of = np.array([item.factor - 1 for item in items])
    factor_slopes = np.array([item.factor_slope if item.factor else 0.0 for item in items])
    require_small_sets(factor_of, top_scores)
    return Equations(
        terms=tuple(terms.values()),
        family=family_of(keys.family, guessing or None, list(keys.items), top_scores),
        top_scores=top_scores,
        steps=easiness.cumsum(axis=0),
        slopes=slopes,
        mean=mean,
        spread=log_sd,
        shapes=shapes,
        cluster_sd=trait.cluster_sd,
        factors=(factor_of, factor_slopes) if factor_of.max() >= 0 else None,
    )
