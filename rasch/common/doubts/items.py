"""Stopping at a scale's doubtful items, with the remedy that would fit their answers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.common.arrays import Floats, Ints
from rasch.common.columns import value_labels
from rasch.common.doubts.declarations import if_as_coded, is_as_coded
from rasch.common.doubts.derived import derived_items
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.order import Ladder, directions, opposed_items
from rasch.common.errors import DataError, counted, listing
from rasch.common.meanings import by_meaning
from rasch.common.spelling import shown


def check_items(
    data: pd.DataFrame,
    items: Sequence[str],
    scores: NDArray[np.int8],
    codes: Sequence[Sequence[Any]],
    counts: Floats | None = None,
    weights: Floats | None = None,
    *,
    one_way: bool = True,
    keyed: Collection[str] = (),
) -> None:
    """Refuse doubtful items. `codes` has what stands in the data for each item's scores.

    `one_way` says that the model needs all the items to run the same way. The direction of the `keyed` items
    is left to `keys.better_keys`.
    """
    if not (doubted := {k for k, item in enumerate(items) if not is_as_coded(data, item)}):
        return
    scale = _Doubted(data, items, scores, codes, doubted)
    scale.refuse_disordered_labels()
    if len(items) < 2:
        return
    evidence = ItemEvidence.of(scores, counts, weights)
    signs = directions(evidence, items)
    scale.refuse_derived(derived_items(evidence, signs))
    for ladder in Ladder.all_of(evidence, signs, np.array([len(answers) - 1 for answers in codes])):
        scale.refuse_falls(ladder)
    if one_way:
        scale.refuse_opposed({k: r for k, r in opposed_items(evidence, signs).items() if items[k] not in keyed})


@dataclass(frozen=True, eq=False)
class _Doubted:
    """A scale in the user's own terms. Items are given by their positions."""

    data: pd.DataFrame
    items: Sequence[str]
    scores: NDArray[np.int8]
    codes: Sequence[Sequence[Any]]
    doubted: set[int]
    """Those that the user has not vouched for."""

    def refuse_disordered_labels(self) -> None:
        orders = {}
        for k in sorted(self.doubted):
            if len(codes := list(self.codes[k])) > 2:
                order = by_meaning(codes, value_labels(self.data, self.items[k]))
                if order and codes not in (order, order[::-1]):
                    orders[k] = order
        if orders:
            raise self._disorder(orders, "by their labels, the answers are out of order")

    def refuse_derived(self, derived: dict[int, Ints]) -> None:
        found = {self.items[k]: [self.items[part] for part in derived[k]] for k in derived if k in self.doubted}
        if found:
            faults = listing(
                f"{item!r} is a copy of {parts[0]!r}"
                if len(parts) == 1
                else f"{item!r} is computed from {listing(map(repr, parts))}"
                for item, parts in found.items()
            )
            raise DataError(
                f"In every row, {faults}. That would count the same answers twice. Take {listing(map(repr, found))} "
                f"off the items. {if_as_coded('each was asked as a question', list(found))}"
            )

    def refuse_falls(self, ladder: Ladder) -> None:
        for end in (ladder.top, 0):
            without_end = replace(ladder, end=end)
            if found := self._among(without_end.falling()):
                order = without_end.fitting_orders(shared=True)[0]
                if (np.diff(order[order != end]) > 0).all():
                    raise self._false_end(found, end)
                raise self._fall(ladder, found)
        if found := self._among(ladder.falling()):
            raise self._fall(ladder, found)

    def refuse_opposed(self, opposed: dict[int, float]) -> None:
        if not (found := self._among(list(opposed))):
            return
        names = [self.items[k] for k in found]
        faults = listing(f"{self.items[k]!r} (r = {opposed[k]:.2f})" for k in found)
        could_be_keyed = any(len(self.codes[k]) == 2 for k in found)
        by_key = "If an answer key scored it, check the key with rasch.options, and do not reverse it. "
        raise DataError(
            f"As coded, {faults} {'runs' if len(names) == 1 else 'run'} against the other items, and would pass for "
            f"DIF or misfit. {by_key if could_be_keyed else ''}To reverse an item, list its codes the other way round, "
            f"as in scale={{{names[0]!r}: {list(self.codes[found[0]])[::-1]}}}, or in a study file change the scale's "
            "reverse. " + if_as_coded("the coding is right", names)
        )

    def _among(self, found: Ints | list[int]) -> list[int]:
        return [int(k) for k in found if k in self.doubted]

    def _fall(self, ladder: Ladder, found: list[int]) -> DataError:
        """One order for all the items, if that leaves no fall, and otherwise one for each."""
        orders = ladder.fitting_orders(shared=True)
        if (np.diff(orders[0]) > 0).all() or len(ladder.in_order(orders[0]).falling()):
            orders = ladder.fitting_orders(shared=False)
        else:
            found = self._among(ladder.items)
        of_item = dict(zip(ladder.items.tolist(), orders, strict=True))
        return self._disorder(
            {k: [self.codes[k][score] for score in of_item[k]] for k in found},
            "scores on the other items do not rise from each answer to the next",
        )

    def _disorder(self, orders: dict[int, list[Any]], sign: str) -> DataError:
        named = {self.items[k]: order for k, order in orders.items()}
        first, *others = named.values()
        if len(orders) == len(self.items) and all(order == first for order in others):
            remedy = f"{first}. If that is right, give it as `scale`, or in a study file as the scale's codes"
        else:
            each = listing(f"{order} for {item!r}" for item, order in named.items())
            remedy = f"{each}. If that is right, give it in `scale`, or in a study file as codes under [recode.ITEM]"
        return DataError(
            f"In {listing(map(repr, named))}, {sign}. The order that would fit is {remedy}. If a code means no answer, "
            "use rasch.declare(data, missing_codes=...), or the scale's missing. "
            + if_as_coded("the coding is right", list(named))
        )

    def _false_end(self, found: list[int], end: int) -> DataError:
        counts = listing(
            f"{shown(self.codes[k][end], value_labels(self.data, self.items[k]))} in {self.items[k]!r} "
            f"({counted(int((self.scores[:, k] == end).sum()), 'row')})"
            for k in found
        )
        item, codes = self.items[found[0]], list(self.codes[found[0]])
        swapped = [*codes[:-2], codes[-1], codes[-2]] if end else [codes[1], codes[0], *codes[2:]]
        return DataError(
            f"The {'highest' if end else 'lowest'} answer would be {counts}, but the persons who chose it have "
            'middling scores on the other items, as with "Not sure". If it means no answer, use rasch.declare(data, '
            f"missing_codes={{{item!r}: {codes[end]!r}}}) for each item and take it off any `scale`, or in a study "
            f"file move it from the scale's codes to missing. If it is a milder answer, give an order like {swapped}. "
            + if_as_coded("it is the end of the scale", [self.items[k] for k in found])
        )
