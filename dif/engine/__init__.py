"""The mixed-logit engine: arrays in, arrays out. docs/methods/dif.md has the mathematics.

A person with trait theta gives item j the score c with probability proportional to exp(eta[c, j] + c theta), where
theta = mu + sigma u + omega v, and u (person) and v (cluster) are standard normal. Persons who share covariates,
answered items, raw score and cluster share one integral, and form a *cell*.

Derivatives are taken per cell in its *slots*: each eta[c, j] for c >= 1, then mu, then sigma. A `Block` of cells maps
slots linearly to the model's parameters. Cells run along the last axis of every array.
"""
