"""Partial credit with equal slopes and a normal trait, where the raw score says all about theta.

A cell is then the persons with the same covariates, answered items, raw score and cluster, and is integrated around its
own mode. Without the random effects this is the ordinary logit, which shows what any model's design can estimate.
"""
