"""The kinds of item: how an answer's probability follows from its steps and its slope times the trait.

A family is one file, with a `Family` that says what it is and an `ItemCurves` that computes. It knows nothing of how
the trait is distributed, nor of covariates.
"""
