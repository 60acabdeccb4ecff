"""A result that is saved holds no column that the analysis did not use."""

import pickle

from surveys import survey

import dif


def test_a_pickled_fit_leaves_other_columns_behind():
    exam = survey("math_exam").assign(email="someone@example.org")
    fit = dif.fit(exam, exam.columns[3:8])
    saved = pickle.dumps(fit)
    assert b"example.org" not in saved and pickle.loads(saved).deviance == fit.deviance
