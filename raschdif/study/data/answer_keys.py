"""Scoring multiple choice by a key: which of a column's values are wrong answers, and which keys look wrong."""

import math
import string
from collections import Counter
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from rasch.common.arrays import Flags
from rasch.common.choices import KEY, MISSING, OMITTED, Choices
from rasch.common.doubts.codes import means_no_answer, stray_codes
from rasch.common.doubts.declarations import if_as_coded
from rasch.common.errors import DataError, listing
from rasch.common.spelling import folded, level_name, number
from raschdif.study.coding import Recode, in_words
from raschdif.study.data.recoding import Recoded, Source
from raschdif.study.schema import ScaleSettings, Study

_ALPHABETS = (list(string.ascii_lowercase), list("123456789"), list(string.digits))
_UNLIKELY = 0.05
"""For keys drawn at random. A test's authors spread theirs evenly, so real options are doubted far less often."""


def keyed_rules(scale: ScaleSettings, rules: Mapping[str, Recode], sources: Mapping[str, Source]) -> dict[str, Recode]:
    """The key scores 1, and the other options 0."""
    right, listed = scale.right_answers, [code for codes in scale.codes for code in codes]
    options = _options(scale, sources)
    keyed = {}
    for item, source in sources.items():
        is_offered = source.pick(right[item]).any() or all(code in listed for code in right[item])
        if source.values and not is_offered:
            raise DataError(
                f"Nobody answered {source.name!r} with {in_words(right[item])}. Its answers are "
                f"{source.listed(source.counts > 0)}. Correct the key or, if it is right, list every option in codes."
            )
        wrong = (options[item] | source.pick(scale.negative)) & ~source.pick([*right[item], *rules[item].missing])
        negative = list(compress(source.values, wrong))
        keyed[item] = rules[item].model_copy(update={"positive": right[item], "negative": negative, "codes": []})
    return keyed


def _options(scale: ScaleSettings, sources: Mapping[str, Source]) -> dict[str, Flags]:
    """Which of each item's values are options: the scale's codes or, without them, whatever the keys show to be one."""
    if listed := [code for codes in scale.codes for code in codes]:
        return {item: source.pick(listed) for item, source in sources.items()}
    right = scale.right_answers
    keys = {folded(v) for item, source in sources.items() for v in compress(source.values, source.pick(right[item]))}
    options = {item: _likely_options(source, keys) for item, source in sources.items()}
    return _without_never_right(options, sources, keys)


def _likely_options(source: Source, keys: set[str]) -> Flags:
    """Letters and digits run from the first to the last key, and on without a gap. A label, or a mere mark, decides."""
    spellings = [folded(value) for value in source.values]
    words = [str(source.labels.get(value, value)) for value in source.values]
    likely = np.array([any(map(str.isalnum, word)) and not means_no_answer(word) for word in words], dtype=bool)
    if alphabet := next((letters for letters in _ALPHABETS if keys and keys <= set(letters)), None):
        end = max(map(alphabet.index, keys)) + 1
        while end < len(alphabet) and alphabet[end] in spellings:
            end += 1
        is_labelled = np.array([value in source.labels for value in source.values], dtype=bool)
        return np.asarray(likely & (np.isin(spellings, alphabet[:end]) | is_labelled))
    numbers = sorted((value, k) for k, text in enumerate(spellings) if (value := number(text, ".")) is not None)
    positions = np.array([k for _, k in numbers], dtype=int)
    likely[positions] &= ~stray_codes(np.array([value for value, _ in numbers]), source.counts[positions])
    return likely


def _without_never_right(options: dict[str, Flags], sources: Mapping[str, Source], keys: set[str]) -> dict[str, Flags]:
    """A real option of many items is the key of some. One that never is, beyond chance, is "omitted" or the like."""
    surprise: Counter[str] = Counter()
    for item, flags in options.items():
        if (n_options := int(flags.sum())) > 1:
            offered = {folded(value) for value in compress(sources[item].values, flags)}
            surprise.update(dict.fromkeys(offered - keys, -math.log1p(-1 / n_options)))
    # The first letters are options whatever the keys, as in a test whose right answer is always stored first or last.
    last = max(keys, default="") if any(keys <= set(letters) for letters in _ALPHABETS) else ""
    never: list[Any] = [value for value, amount in surprise.items() if amount > -math.log(_UNLIKELY) and value > last]
    return {item: flags & ~np.isin([folded(v) for v in sources[item].values], never) for item, flags in options.items()}


def choices_in(scale: ScaleSettings, items: Mapping[str, Recoded]) -> dict[str, Choices]:
    """Of keyed items. What is scored as wrong, but is no option, is taken for an omission."""
    sources = {name: item.origin for name, item in items.items() if item.origin}
    found, options = {}, _options(scale, sources)
    for name, source in sources.items():
        item, right = items[name], scale.right_answers[name]
        names = [str(source.labels.get(value) or level_name(value)) for value in source.values]
        is_omitted = ~options[name] | np.array([means_no_answer(text) for text in names], dtype=bool)
        kinds = {KEY: source.pick(right), MISSING: source.pick(item.rule.missing), OMITTED: is_omitted}
        found[name] = Choices.of(names, source.codes, kinds, in_words(right))
    return found


def refuse_needed(study: Study, scale: ScaleSettings, doubtful: Mapping[str, str]) -> None:
    """An item whose key looks wrong is set aside. The run stops where that would change what the study asks."""
    needed = {part for parts in scale.testlets.values() for part in parts}
    needed |= {item for one in study.analyses.values() for names in one.items_named().values() for item in names}
    if needed & doubtful.keys() or 2 * len(doubtful) >= len(scale.items):
        raise DataError(
            f"For {listing(map(repr, doubtful))}, persons who do well on the other items favour another option. "
            f"The key that would fit is {listing(f'{key} for {item!r}' for item, key in doubtful.items())}. "
            f"Check it against the test. {if_as_coded('the key is right', list(doubtful))}"
        )
