import inspect
import pydoc
import typing

import pandas as pd
import pytest

import dif
import rasch
from rasch.common.sampling import DesignKeywords, SamplingColumns

METHODS = [rasch.fit, rasch.fit_groups, rasch.odds_ratios, dif.fit, dif.screen]


def test_type_checkers_see_the_keywords_that_the_methods_take():
    assert typing.get_type_hints(DesignKeywords) == typing.get_type_hints(SamplingColumns)


@pytest.mark.parametrize("method", METHODS)
def test_help_lists_each_keyword_with_its_default(method):
    text = pydoc.render_doc(method)
    assert "blank_psu: str = 'refuse'" in text
    assert "**design" not in text
    assert set(typing.get_type_hints(DesignKeywords)) <= set(inspect.signature(method).parameters)


@pytest.mark.parametrize("method", METHODS)
def test_a_misspelt_keyword_is_refused_in_the_name_of_the_method(method):
    with pytest.raises(TypeError, match=rf"^{method.__name__}\(\) got an unexpected keyword argument 'weight'"):
        method(pd.DataFrame(), [], weight="w")
