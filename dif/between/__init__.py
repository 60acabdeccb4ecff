"""How much each item's easiness varies over clusters. docs/guides/between-clusters.md has the method.

`dif.fit` gives the items' curves and the trait's distribution within a cluster. Cluster c then adds to item j's logits

    shift[c, j] = slope[j] v[c] + x[c] beta[j] + u[c, j],      v ~ N(0, omega^2),   u[c, j] ~ N(0, sd[j]^2).

`evidence` gives each cluster's likelihood of its shifts, `joint` fits all the items at once to its normal
approximation, and `spread` takes each item in turn without that approximation.
"""
