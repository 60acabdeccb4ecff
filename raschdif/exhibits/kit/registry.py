"""Finds the tables and figures of a result by its type."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import singledispatch
from typing import Any, Generic

from rasch.common.errors import DataError, suggestion
from raschdif.document import Exhibit, Figure, Table


class Exhibits(Generic[Exhibit]):
    """A result's tables or figures, by position or by name. A notebook shows them all."""

    def __init__(self, exhibits: Iterable[Exhibit]) -> None:
        self._exhibits: Sequence[Exhibit] = tuple(exhibits)

    @property
    def names(self) -> list[str]:
        return [exhibit.name for exhibit in self]

    def __getitem__(self, key: int | str) -> Exhibit:
        if isinstance(key, int):
            return self._exhibits[key]
        if key not in self.names:
            raise DataError(f"Nothing here is named {key!r}. {suggestion(key, self.names)}")
        return self._exhibits[self.names.index(key)]

    def __iter__(self) -> Iterator[Exhibit]:
        return iter(self._exhibits)

    def __len__(self) -> int:
        return len(self._exhibits)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return "\n".join(exhibit._repr_html_() for exhibit in self)


@singledispatch
def _tables(result: object, **options: Any) -> Iterable[Table]:
    raise DataError(f"A {type(result).__name__} has no tables. Pass a result, such as that of rasch.fit or dif.fit.")


@singledispatch
def _figures(result: object, **options: Any) -> Iterable[Figure]:
    raise DataError(f"A {type(result).__name__} has no figures. Pass a result, such as that of rasch.fit or dif.fit.")


register_tables = _tables.register
"""Decorates a function whose first argument is annotated with a result's type, and which gives its tables."""
register_figures = _figures.register


def tables(result: object, **options: Any) -> Exhibits[Table]:
    """The tables of any result.

    Every result takes `labels`, which maps columns to the names to show. The guide "Tables and plots" has the others.
    """
    _refuse_unknown(options, _tables.dispatch(type(result)))
    return Exhibits(_tables(result, **options))


def figures(result: object, **options: Any) -> Exhibits[Figure]:
    """The plots of any result.

    Every result takes `labels`, which maps columns to the names to show. The guide "Tables and plots" has the others.
    """
    _refuse_unknown(options, _figures.dispatch(type(result)))
    return Exhibits(_figures(result, **options))


def require_options(options: Iterable[str], *functions: Callable[..., object]) -> None:
    """Refuse an option that is a keyword of none of the functions."""
    parameters = [parameter for function in functions for parameter in inspect.signature(function).parameters.values()]
    known = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    for option in options:
        if option not in known:
            raise DataError(f"This result has no option {option!r}. {suggestion(option, known)}")


def _refuse_unknown(options: Iterable[str], function: Callable[..., object]) -> None:
    """A function that passes further options on must call `require_options` itself."""
    if inspect.getfullargspec(function).varkw is None:
        require_options(options, function)
