"""Which of a file's words may be shared. A text is shown only if enough persons gave it, wherever it turns up."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Ints
from rasch.common.bounds import IDENTIFIER_LEVELS
from rasch.common.columns import value_labels
from rasch.common.errors import counted
from rasch.common.spelling import folded, level_name, shown
from raschdif import privacy
from raschdif.document import Section
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.recoding import MISSING_TARGET, Recoded, Source
from raschdif.study.data.small_groups import persons_in
from raschdif.study.schema import Study

NOT_SHOWN = "(not shown)"

_HOLD_TEXTS = ("missing", "missing_codes", "levels", "codes", "positive", "negative", "key", "keep", "drop", "labels")
"""The keys of a study, and of a calibration's copy of it, under which the file's own texts stand."""
_QUOTED = re.compile(r"(?<!\w)(['\"])((?:\\.|(?!\1)[^\\])*)\1(?!\w)")


class Words:
    """The texts that a study's columns hold or its keys list, told apart into the public and the private."""

    def __init__(self, prepared: Prepared) -> None:
        study, data = prepared.study, prepared.data
        self._study, self._persons = study, persons_in(prepared)
        # A study that lowers the smallest group means to keep its groups, and not to print what people wrote.
        self._smallest = max(study.data.smallest_group, privacy.SMALLEST_GROUP)
        self._column = cache(partial(Source.of, data))
        items = [(name, item) for scale in prepared.items.values() for name, item in scale.items()]
        sources = [column.origin for _, column in (*prepared.recodes.items(), *items) if column.origin]
        sources += [self._column(name) for name in data.columns if _has_words(data, name)]
        analysed = {name for use in prepared.uses.values() for name in (*use.groups, *use.terms)}
        public = {*data, *dict(items), *(source.name for source in sources), *self._common(sources)}
        public |= {*_answer_words(study), *(label for _, item in items for label in _answer_labels(item))}
        for source in (self._column(name) for name in analysed if _has_words(data, name)):
            public |= {*_texts(source, self._persons.in_groups(source.codes) >= study.data.smallest_group)}
        given = (text for source in sources for text in (*_texts(source, source.counts > 0), *source.labels.values()))
        listed = _listed(study.model_dump(include={"data", "recode", "scales", "samples"}))
        self._private = {*map(folded, given), *map(folded, listed)} - {*map(folded, public)}

    def is_private(self, value: object) -> bool:
        return isinstance(value, str) and folded(value) in self._private

    def shown(self, text: str) -> str:
        return NOT_SHOWN if self.is_private(text) else text

    def hides(self, column: str, code: object) -> bool:
        """Of a code that a filter lists. In a column of identifiers, even a number is one."""
        return not isinstance(code, dict) and (self.is_private(code) or self._identifies(self._column(column)))

    def codes(self, values: Sequence[Any], labels: Mapping[Any, str]) -> str:
        """Some of a column's values with their labels, or its reasons for missing ones. Private texts are counted."""
        hidden = {shown(code, labels): level_name(code) for code, label in labels.items() if self.is_private(label)}
        named = [hidden.get(name, name) for name in (shown(value, labels) for value in values)]
        public = [name for name, value in zip(named, values, strict=True) if not self.is_private(value)]
        return "; ".join([*public, counted(len(named) - len(public), "rare value")] if public != named else named)

    def range_of(self, rows_by_value: Mapping[float, int]) -> str:
        """Of rising values. It ends short of the last few persons, since the very highest income is one person's."""
        values, counts = list(rows_by_value), np.array(list(rows_by_value.values()))
        below, enough = np.cumsum(counts), self._persons.rows_for(self._smallest)
        middle = (below[-1] + 1) // 2
        first, last = np.searchsorted(below, [min(enough, middle), max(below[-1] - enough + 1, middle)])
        n_outside = int(below[-1] - counts[first : last + 1].sum())
        outside = f", and {counted(n_outside, 'row')} beyond" if n_outside else ""
        return f"{values[first]:.6g} to {values[last]:.6g}{outside}"

    def in_notes(self, section: Section) -> Section:
        """A note may quote a value, as the reader's do where they join two spellings."""

        def hidden(found: re.Match[str]) -> str:
            return NOT_SHOWN if self.is_private(re.sub(r"\\(['\"\\])", r"\1", found[2])) else found[0]

        def cleared(notes: Sequence[Any]) -> list[Any]:
            return [_QUOTED.sub(hidden, note) if isinstance(note, str) else note for note in notes]

        tables = [replace(table, notes=cleared(table.notes)) for table in section.tables]
        return replace(section, tables=tables, notes=cleared(section.notes))

    def sealed(self, keys: Any) -> Any:
        """For a calibration, which must still recognise the private texts in its lists of codes."""
        return _with_codes(keys, lambda code: privacy.sealed(code) if self.is_private(code) else code)

    def settings(self) -> dict[str, Any]:
        """As results.json gives them: without private texts, identifiers, or the paths on someone's computer."""
        study = self._study
        settings = study.model_dump(by_alias=True, exclude_unset=True)
        for rules in (settings["data"], *settings.get("samples", {}).values()):
            for by_column in (rules.get("keep", {}), rules.get("drop", {})):
                for column, codes in by_column.items():
                    by_column[column] = [NOT_SHOWN if self.hides(column, code) else code for code in codes]
        others = (path for one in study.analyses.values() for path in (one.files() | one.documents()).values())
        paths = {study.data.file, study.output.folder, *others}

        def cleared(value: Any, key: str = "") -> Any:
            if isinstance(value, Mapping):
                by_value = key in ("levels", "labels", "propensity")
                return {self.shown(name) if by_value else name: cleared(one, name) for name, one in value.items()}
            if isinstance(value, list):
                return [cleared(one) for one in value]
            if isinstance(value, str):
                return _without_folders(value) if value in paths else self.shown(value)
            return value

        return dict(cleared(settings))

    def _could_be_a_panel(self, source: Source) -> bool:
        design = self._study.design
        return design.person is None and design.counts is None and privacy.could_be_a_panel(source.counts)

    def _identifies(self, source: Source) -> bool:
        """Whether a column's values are like e-mail addresses, and not like answers or groups."""
        if not source.values:
            return True
        if len(source.values) < IDENTIFIER_LEVELS and not isinstance(source.values[0], str):
            return False
        with privacy.at_least(self._smallest):
            return privacy.are_identifiers(self._persons.in_groups(source.codes)) or self._could_be_a_panel(source)

    def _common(self, sources: Iterable[Source]) -> Iterator[str]:
        """What enough persons gave. One who wrote the same in every column is still one."""
        givers: dict[str, list[Ints]] = {}
        enough = self._persons.rows_for(self._smallest)
        for source in sources:
            labels = {shown(code, source.labels): label for code, label in source.labels.items()}
            yield from (labels.get(why, why) for why, rows in source.reasons.items() if rows >= enough)
            is_common = self._persons.in_groups(source.codes) >= self._smallest
            if not self._could_be_a_panel(source):
                yield from _texts(source, is_common)
            for k in () if self._identifies(source) else np.flatnonzero(~is_common):
                if isinstance(text := source.labels.get(source.values[k], source.values[k]), str):
                    givers.setdefault(folded(text), []).append(np.flatnonzero(source.codes == k))
        for text, rows in givers.items():
            if self._persons.in_rows(np.unique(np.concatenate(rows))) >= self._smallest:
                yield text


def unsealed(keys: Any, data: pd.DataFrame) -> Any:
    """A calibration's keys, with the texts of these data in place of their checksums."""
    if not any(text.startswith(privacy.SEALED) for text in _listed(keys)):
        return keys
    values = (
        value for name in data.columns for value in (*data[name].dropna().unique(), *value_labels(data, name).values())
    )
    texts = {privacy.sealed(value): level_name(value) for value in values}
    return _with_codes(keys, lambda code: texts.get(code, code))


def _with_codes(keys: Any, changed: Callable[[str], object], are_codes: bool = False) -> Any:
    if isinstance(keys, Mapping):
        return {key: _with_codes(inner, changed, are_codes or key in _HOLD_TEXTS) for key, inner in keys.items()}
    if isinstance(keys, list):
        return [_with_codes(inner, changed, are_codes) for inner in keys]
    return changed(keys) if are_codes and isinstance(keys, str) else keys


def _texts(source: Source, among: Flags) -> Iterator[str]:
    """Of some of its values, those that are text, and the labels of the others."""
    names = (source.labels.get(value, value) for value in compress(source.values, among))
    return (name for name in names if isinstance(name, str))


def _has_words(data: pd.DataFrame, name: str) -> bool:
    return bool(value_labels(data, name)) or not pd.api.types.is_numeric_dtype(data[name])


def _listed(keys: Any) -> list[str]:
    """The texts that a study's keys give as codes."""
    texts: list[str] = []
    _with_codes(keys, texts.append)
    return texts


def _answer_words(study: Study) -> Iterator[object]:
    """An answer that the study spells in one way alone is the questionnaire's, however few chose it."""
    answers = [codes for scale in study.scales.values() for codes in scale.right_answers.values()]
    for coding in (*study.scales.values(), *study.recode.values()):
        answers += [coding.positive, coding.negative, *coding.codes]
    return (codes[0] for codes in answers if len(codes) == 1 and not isinstance(codes[0], dict))


def _answer_labels(item: Recoded) -> Iterator[str]:
    """So is the label of a code that is an answer by itself."""
    for move in item.moves:
        if item.origin and move.becomes != MISSING_TARGET and move.values.sum() == 1:
            values = compress(item.origin.values, move.values)
            yield from (item.origin.labels[value] for value in values if value in item.origin.labels)


def _without_folders(text: str) -> str:
    """A path that leads out of the study's folder may hold a user's name."""
    path = PureWindowsPath(text)  # which reads the paths of every system
    return path.name if path.anchor or ".." in path.parts else text
