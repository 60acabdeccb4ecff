"""The error for bad input, and the pieces its messages are made of."""

import difflib
from collections.abc import Iterable, Sequence


class DataError(ValueError):
    """The data or the settings cannot be analysed. The message names the cause and the remedy."""


def listing(names: Iterable[object], most: int = 10) -> str:
    """The first few names, and a count of the rest."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: float, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def suggestion(name: object, valid: Iterable[object]) -> str:
    """A sentence that gives the nearest valid name or, where none is near, the valid names."""
    by_folded = {str(candidate).casefold(): candidate for candidate in valid}
    near = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if near:
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Choose from: {listing(by_folded.values())}." if by_folded else "There is nothing to choose from."


def require_option(setting: str, value: object, options: Sequence[object]) -> None:
    """Refuse a setting that is none of its options."""
    if value not in options:
        raise DataError(f"{setting} cannot be {value!r}. {suggestion(value, options)}")
