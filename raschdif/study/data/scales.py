"""A scale's items as scores."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.columns import VALUE_LABELS, encoding_hint, value_labels
from rasch.common.doubts.declarations import AS_CODED
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.items import OpposedItems, check_items
from rasch.common.doubts.order import directions, opposed_items
from rasch.common.errors import DataError, counted, listing
from raschdif.study.coding import Coding, Recode, in_words
from raschdif.study.data.answer_keys import doubtful_keys, keyed_rules
from raschdif.study.data.recoding import Recoded, Source, UnaccountedCodes, recoded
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


def check_scale(study: Study, name: str, items: Mapping[str, Recoded], raw: pd.DataFrame, rows: Flags) -> list[str]:
    """The methods' own checks of the items, in the file's codes. Returns a note on any milder opposition."""
    scores = np.empty((len(raw), len(items)), dtype=np.int8, order="F")
    for column, item in zip(scores.T, items.values(), strict=True):
        column[:] = np.nan_to_num(item.values.to_numpy() - item.scores[0], nan=-1)
    counts = None
    if study.design.counts:  # the design's reader refuses those that are no counts
        counts = pd.to_numeric(raw[study.source_of(study.design.counts)], errors="coerce").fillna(0).to_numpy(float)
    inside = (rows & (scores.max(axis=1) >= 0)).astype(float)
    declared = pd.DataFrame()
    labels = {item: value_labels(raw, column.source) for item, column in items.items()}
    declared.attrs = {AS_CODED: study.data.as_coded, VALUE_LABELS: labels}
    evidence = ItemEvidence.of(scores, counts, inside)
    with blamed_on(f"scales.{name}"):
        try:
            check_items(declared, list(items), scores, [_in_file(item) for item in items.values()], counts, inside)
        except OpposedItems as error:
            if keyed := [item for item in _keyed_items(study, study.scales[name]) if item in error.items]:
                sources = {item: Source.of(raw, items[item].source, inside > 0) for item in keyed}
                others = [column.values for item, column in items.items() if item not in keyed]
                raise doubtful_keys(sources, pd.concat(others, axis=1)) from error
            raise
    names = [study.labels.get(item, item) for item in items]
    opposed = opposed_items(evidence, directions(evidence, list(items)), pull=0)
    if not (against := listing(f"{names[k]} (r = −{-r:.2f})" for k, r in opposed.items())):
        return []
    return [f"{name}: as coded, and over all groups, some items correlate negatively with the rest: {against}."]


def _in_file(item: Recoded) -> list[Any]:
    """What the study lists for each score, from the lowest."""
    steps = [codes for _, codes in sorted(item.rule.codes_by_score().items())]
    return [codes[0] if len(codes) == 1 and not isinstance(codes[0], dict) else in_words(codes) for codes in steps]
