"""A scale's items as scores."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.choices import Choices
from rasch.common.columns import VALUE_LABELS, encoding_hint, value_labels
from rasch.common.doubts.declarations import AS_CODED
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.items import check_items
from rasch.common.doubts.keys import better_keys
from rasch.common.doubts.order import directions, opposed_items
from rasch.common.errors import DataError, counted, listing
from raschdif.study.coding import Coding, Recode, in_words
from raschdif.study.data.answer_keys import choices_in, keyed_rules, refuse_needed
from raschdif.study.data.recoding import Recoded, Source, UnaccountedCodes, counts_in, recoded
from raschdif.study.protocol import blamed_on
from raschdif.study.schema import ScaleSettings, Study


def scale_items(study: Study, raw: pd.DataFrame, name: str, rows: Flags) -> dict[str, Recoded]:
    """The codes that are not accounted for are reported for all the scale's items at once."""
    scale = study.scales[name]
    rules = {item: _item_rule(item, scale, study.rule_of(item)) for item in scale.items}
    sources = {item: Source.of(raw, study.source_of(item), rows) for item in _keyed_items(study, scale)}
    with blamed_on(f"scales.{name}.key"):
        rules |= keyed_rules(scale, rules, sources)
    items, strays, columns = {}, Counter[str](), []
    for item, rule in rules.items():
        recode, column = study.rule_of(item), study.source_of(item)
        if recode.levels or recode.categorical or recode.reference is not None:
            raise DataError(
                f"recode.{item}: an item is scored by positive and negative, or by codes. It has no levels."
            )
        key = f"recode.{item}" if recode.is_exhaustive else f"scales.{name}"
        try:
            items[item] = recoded(raw, column, rule, rows, key)
        except UnaccountedCodes as error:
            if recode.is_exhaustive:
                raise
            strays.update(error.counts)
            columns.append(item)
    if strays:
        found = listing(f"{code} ({counted(count, 'time')})" for code, count in strays.items())
        hint = "" if all(code.isascii() for code in strays) else encoding_hint(raw)
        raise DataError(
            f"scales.{name} does not account for these codes of {listing(columns)}: {found}. {_remedy(scale)}{hint}"
        )
    return items


def _keyed_items(study: Study, scale: ScaleSettings) -> list[str]:
    return [item for item in scale.right_answers if not study.rule_of(item).is_exhaustive]


def _remedy(scale: ScaleSettings) -> str:
    if scale.key:
        return "Add each to missing or, if it is a wrong answer, to negative. Each item needs a key."
    if scale.codes:
        return "Add each to codes or missing."
    if scale.positive:
        return "Add each to positive, negative or missing."
    return (
        "Answers are taken to be 0 and 1 unless the scale says otherwise: give positive and negative, or for ordered "
        "answers codes, such as [1, 2, 3, 4, 5], or for multiple choice a key. List any codes for no answer in missing."
    )


def _item_rule(item: str, scale: ScaleSettings, recode: Recode) -> Recode:
    meaning: Coding = recode if recode.is_exhaustive else scale
    is_keyed = item in scale.right_answers and not recode.is_exhaustive
    if scale.key and not is_keyed and not recode.is_exhaustive:
        meaning = scale.model_copy(update={"codes": []})  # the scale's codes are options, not scores
    if not meaning.positive and not meaning.codes:
        meaning = Coding(positive=[1], negative=[0])
    has_its_own_missing = recode.is_exhaustive and "missing" in recode.model_fields_set
    return Recode.model_construct(
        positive=meaning.positive,
        negative=meaning.negative,
        codes=meaning.codes,
        scores=meaning.scores,
        missing=recode.missing if has_its_own_missing else [*scale.missing, *recode.missing],
        reverse=recode.reverse or item in scale.reverse,
    )


@dataclass(frozen=True, eq=False)
class CheckedScale:
    choices: dict[str, Choices]
    """Of the items that have a key."""
    set_aside: dict[str, str]
    """Those whose key looks wrong, each with the option that would fit. No analysis scores them."""
    notes: list[str]
    """On any opposition that is too mild to stop the run."""


def check_scale(study: Study, name: str, items: Mapping[str, Recoded], raw: pd.DataFrame, rows: Flags) -> CheckedScale:
    """The methods' own checks of the items, in the file's codes."""
    scale = study.scales[name]
    counts = counts_in(raw[study.source_of(study.design.counts)]) if study.design.counts else None
    scores = {item: column.in_steps() for item, column in items.items()}
    inside = (rows & np.any([values >= 0 for values in scores.values()], axis=0)).astype(float)
    choices = choices_in(scale, {item: items[item] for item in _keyed_items(study, scale)})
    others = [values for item, values in scores.items() if item not in choices]
    fitting = better_keys(choices, others, counts, inside) if choices else {}
    set_aside = {item: choices[item].names[k] for item, k in fitting.items() if item not in study.data.as_coded}

    kept = [item for item in items if item not in set_aside]
    judged_by_key = [item for item in choices if not items[item].rule.reverse]
    declared = pd.DataFrame()
    labels = {item: value_labels(raw, column.source) for item, column in items.items()}
    declared.attrs = {AS_CODED: study.data.as_coded, VALUE_LABELS: labels}
    with blamed_on(f"scales.{name}"):
        refuse_needed(study, scale, set_aside)
        matrix, codes = np.array([scores.pop(item) for item in kept]).T, [_in_file(items[item]) for item in kept]
        check_items(declared, kept, matrix, codes, counts, inside, keyed=judged_by_key)
    evidence = ItemEvidence.of(matrix, counts, inside)
    opposed = {kept[k]: r for k, r in opposed_items(evidence, directions(evidence, kept), pull=0).items()}
    against = listing(
        f"{study.labels.get(item, item)} (r = −{-r:.2f})" for item, r in opposed.items() if item not in judged_by_key
    )
    note = f"{name}: as coded, and over all groups, some items correlate negatively with the rest: {against}."
    return CheckedScale(choices, set_aside, [note] if against else [])


def _in_file(item: Recoded) -> list[Any]:
    """What the study lists for each score, from the lowest."""
    steps = [codes for _, codes in sorted(item.rule.codes_by_score().items())]
    return [codes[0] if len(codes) == 1 and not isinstance(codes[0], dict) else in_words(codes) for codes in steps]
