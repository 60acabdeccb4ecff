"""What both methods ask of a column, beyond `rasch.columns`."""

from collections.abc import Sequence

import numpy as np

from rasch.arrays import Floats, Ints
from rasch.columns import level_name
from rasch.errors import DataError


def require_plain_size(column: str, values: Floats) -> None:
    """Refuse numbers whose squares, or those of their differences, a float cannot hold."""
    known = values[~np.isnan(values)]
    if len(known) and (np.abs(known).max() > 1e100 or 0 < np.ptp(known) < 1e-100):
        raise DataError(f"Column {column!r} runs from {known.min():g} to {known.max():g}. Rescale it.")


def positions(
    levels: Sequence[str], values: Sequence[object], known_levels: Sequence[str], known_values: Sequence[object]
) -> Ints:
    """Each level of another table, such as a census, among the known ones: by its name or its code, or -1.

    Where both have a label, a label that differs is a different thing, whatever its code.
    """
    codes = list(map(level_name, known_values))
    by_name = {name: k for names in (codes, known_levels) for k, name in enumerate(names)}
    bare = {code: k for k, code in enumerate(codes) if code == known_levels[k]}
    found = [by_name.get(name, bare.get(level_name(code), -1)) for name, code in zip(levels, values, strict=True)]
    return np.array(found, dtype=np.int64)
