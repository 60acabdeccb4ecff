"""What a calibration knows of the questions that were asked, and reading new answers to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from rasch.common.answers import Answers, Scores, read_coded_answers
from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.columns import require_columns
from rasch.common.conversion import SumRule
from rasch.common.doubts.declarations import is_as_coded
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.order import directions
from rasch.common.errors import DataError, listing
from rasch.common.families.family import Family
from rasch.common.families.partial_credit import PARTIAL_CREDIT
from rasch.common.kept_labels import KeptLabels, if_rightly_coded, in_codes, refuse_moved_labels
from rasch.common.miscoding import FEWEST_PERSONS, CodeOrders
from rasch.common.sampling import Sampling

Form = tuple[str, ...]
"""Items that were asked together."""

_FEWEST_WITH_A_FORM = 5
"""A set of answered items that fewer persons share shows what they skipped, and not what they were given."""


@dataclass(frozen=True, eq=False)
class Questionnaire:
    codes: Mapping[str, tuple[int, ...]]
    """By item, the codes of scores 0, 1, ..."""
    words: Mapping[str, tuple[str, ...]]
    """The same for the items that held words."""
    labels: KeptLabels
    forms: tuple[Form, ...] | None
    """None where a person can answer all the items."""
    n_persons: int
    """Who were fitted."""

    @classmethod
    def of(cls, answers: Answers, labels: KeptLabels, sampling: Sampling) -> "Questionnaire":
        """From the fitted rows."""
        codes = dict(zip(answers.items, answers.codes, strict=True))
        forms = _forms(answers.items, answers.scores, sampling.counts)
        return cls(codes, answers.words, labels, forms, sampling.n_persons)

    @cached_property
    def sum_rule(self) -> SumRule:
        return SumRule.of(list(self.codes.values()))

    @cached_property
    def tops(self) -> Ints:
        return np.array([len(codes) - 1 for codes in self.codes.values()])

    def read(self, data: pd.DataFrame) -> Scores:
        require_columns(data, self.codes)
        refuse_moved_labels(data, self.labels)
        return read_coded_answers(in_codes(data, self.labels), self.codes, self.words)

    def refuse_miscoded(
        self, data: pd.DataFrame, scores: Scores, log_weights: Floats, slopes: Floats, family: Family = PARTIAL_CREDIT
    ) -> None:
        """Stop at answers that fit far better if their codes are turned round, or put in some other order.

        `log_weights` is (score, item, profile) and `slopes` (item, profile), for some of the persons' profiles.
        """
        if len(scores) < FEWEST_PERSONS:
            return
        evidence = ItemEvidence.of(scores)
        judged = np.array([not is_as_coded(data, item) for item in self.codes])
        judged &= evidence.given.any(axis=1) & (np.isfinite(log_weights[..., 0]).sum(axis=0) > 1)
        if len(items := list(compress(self.codes, judged))) < 2:
            return
        evidence = replace(evidence, scores=evidence.scores[judged])
        model = log_weights[:, judged], slopes[judged], self.n_persons, family.of_items(judged)
        readings = CodeOrders(evidence, directions(evidence, items), self.tops[judged], *model)
        best = readings.best()
        if not (changed := (best != readings.as_coded).any(axis=1)).any():
            return
        names = list(compress(items, changed))
        if (best == readings.turned)[changed].all():
            how = "turned round"
            remedy = " A study's calibration applies `reverse` itself, so give it answers that have not been reversed."
            if not self.n_persons:
                remedy = " Or make the calibration again, with another `reverse`."
        else:
            order = best[changed][0].argsort()[: len(self.codes[names[0]])]
            how = f"in the order {[self.words.get(names[0], self.codes[names[0]])[score] for score in order]}"
            remedy = ' Give any code for "Not sure" as a missing code.'
        raise DataError(
            f"The answers to {'all the items' if len(names) == len(self.codes) else listing(map(repr, names))} fit the "
            f"calibration far better when their codes are {how}. Code them as the fitted answers were.{remedy} "
            + if_rightly_coded("the coding is right", names)
        )

    def sums_of(self, summed: Flags) -> list[Flags]:
        """The sets of items that a conversion table adds up: all the `summed` ones, or those of each form."""
        if self.forms is None:
            return [summed]
        of_forms = [summed & np.isin(list(self.codes), form) for form in self.forms]
        if not (sums := [items for items in of_forms if items.any()]):
            raise DataError(
                "A conversion table is for persons who answered the same items, and in these data hardly any did. "
                "Score each person from their own answers."
            )
        return sums

    def joined(self, tables: Sequence[pd.DataFrame], sums: Sequence[Flags]) -> pd.DataFrame:
        """The conversion tables of `sums_of` as one. Forms are numbered, and `attrs["forms"]` has their items."""
        if self.forms is None:
            return tables[0]
        forms = {number: tuple(compress(self.codes, items)) for number, items in enumerate(sums, start=1)}
        table = pd.concat(tables, keys=list(forms), names=["form"])
        table.attrs["forms"] = forms
        return table


def _forms(items: Sequence[str], scores: Scores, counts: Floats | None) -> tuple[Form, ...] | None:
    """The sets of items that persons were given, such as booklets, or the two versions of an item that was split."""
    given = scores >= 0
    asked = given.any(axis=0)
    if (given.sum(axis=1) == asked.sum()).any():
        return None
    which, first = group_rows(np.packbits(given, axis=1).T, len(given))
    sets = given[first]
    common = sets[np.bincount(which, counts) >= _FEWEST_WITH_A_FORM]
    forms: list[Flags] = []
    for answered in common[np.argsort(-common.sum(axis=1), kind="stable")]:
        if not forms or (answered & ~np.array(forms)).any(axis=1).all():  # or it is a form less some skipped items
            forms.append(answered)
    if not forms and ((together := sets[:, asked].astype(np.float32)).T @ together).all():
        return None  # a long scale, on which everybody skipped something
    return tuple(tuple(compress(items, form)) for form in sorted(forms, key=lambda form: (~form).tolist()))
