"""The mixed-logit engine: arrays in, arrays out. docs/methods/dif.md has the mathematics.

A family of `rasch.common.families` gives an answer's probability from the item's steps and its slope times the trait.
The trait is theta = mu + sigma z + omega v. The person's z has mean 0, variance 1 and a distribution from `latent`; the
cluster's v is standard normal.

Persons with the same covariates, answers and cluster share one integral, and form a *cell*. `grid` takes it, over
values of theta that many cells share, and `quadrature` nests it in that over a cluster. On short scales,
`interpolation` spares most of the cells. `classic` has larger cells for the Rasch model with a normal trait, and
`solving` finds the maximum of any of these likelihoods.

Derivatives are taken per cell in its *slots*, which `blocks.Slots` names. A `Block` of cells maps slots linearly to the
model's parameters. Cells run along the last axis of every array.
"""
