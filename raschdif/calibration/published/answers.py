"""Answers to some of a published bank's items."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from rasch.common.columns import require_columns
from rasch.common.errors import DataError, listing
from raschdif.calibration.published.sheet import plain


def asked_items(items: Iterable[str], columns: Iterable[object]) -> list[str]:
    """The items that have a column. One that is spelt a little otherwise counts, so that its reader can refuse it."""
    items, names = list(items), set(map(str, columns))
    spellings = set(map(plain, names.difference(items)))
    if not (asked := [item for item in items if item in names or plain(item) in spellings]):
        raise DataError(
            f"The data have none of the calibration's items: {listing(items)}. Give the columns these names."
        )
    return asked


def refuse_shifted(data: pd.DataFrame, codes: Mapping[str, Sequence[int]]) -> None:
    """Answers coded from 0 for a bank that starts at 1, or the reverse, must not be blanked as if they were missing."""
    require_columns(data, codes)
    used = {item: set(pd.to_numeric(data[item], errors="coerce").dropna().unique()) for item in codes}
    for shift in (-1, 1):
        beyond = {item: (min if shift < 0 else max)(of_item) + shift for item, of_item in codes.items()}
        other_end_used = any((max if shift < 0 else min)(codes[item]) in used[item] for item in codes)
        if not other_end_used and (strays := [item for item in codes if beyond[item] in used[item]]):
            item = strays[0]
            raise DataError(
                f"Column {item!r} has the code {beyond[item]}, but the calibration's run from {min(codes[item])} to "
                f"{max(codes[item])}. If the answers are coded from {min(codes[item]) + shift}, make the calibration "
                f"again with that as `lowest`. If {beyond[item]} means no answer, give it as a missing code."
            )
