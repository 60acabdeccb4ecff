"""The keywords by which every method takes a sampling design."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypedDict, TypeVar

from rasch.common.sampling.columns import SamplingColumns

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class DesignKeywords(TypedDict, total=False):
    """The fields of `SamplingColumns`, for type checkers."""

    counts: str | None
    weights: str | None
    strata: str | None
    psu: str | None
    blank_psu: str
    person: str | None
    replicates: Sequence[str] | None
    replicate_method: str | None
    fay: float | None


def takes_design(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    return with_keywords_of(SamplingColumns, method)


def with_keywords_of(record: type, method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Spell out a method's `**keywords` as a record's fields, so that `help` lists them and any other is refused."""
    signature = inspect.signature(method)
    own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    shared = [one.replace(kind=one.KEYWORD_ONLY) for one in inspect.signature(record).parameters.values()]
    signature = signature.replace(parameters=own + shared)

    @functools.wraps(method)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if unknown := [name for name in keywords if name not in signature.parameters]:
            raise TypeError(f"{method.__name__}() got an unexpected keyword argument {unknown[0]!r}")
        return method(*arguments, **keywords)

    vars(checked)["__signature__"] = signature
    return checked
