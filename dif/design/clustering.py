"""Whether a model's clusters can give its standard errors, and how far those can be trusted.

The model lets a cluster move only the trait. Real clusters also make single items easier or harder, and a group of few
clusters then seems to have DIF. The clusters' gradients show that, so the sandwich between them holds whatever varies.
With few clusters it is too small and too noisy. Both are mended as in a linear regression of persons on the model's
columns: by the clusters' leverages (Bell and McCaffrey 2002), and by each column's effective number of clusters
(Carter, Schnepel and Steigerwald 2017).
"""

from dataclasses import dataclass

import numpy as np

from dif.design.covariates import Profiles
from dif.design.layout import Layout
from dif.design.sample import Clusters, ModelSample
from rasch.common.arrays import Floats

FEWEST_CLUSTERS = 15
"""With fewer, the sandwich has so few degrees of freedom that it is left to the user to ask for it."""
LEAST_DF = 1.0  # a variance takes two clusters
_MOST_LEVERAGE = 0.75  # the bound of Fay and Graubard (2001)


@dataclass(frozen=True, eq=False)
class ClusterSupport:
    inflation: Floats
    """By cluster: the factor that gives its gradient back what the fit took from it."""
    df: Floats
    """By row of the layout's covariates: one less than the number of equal clusters that would say as much about it."""

    @classmethod
    def of(cls, clusters: Clusters, counts: Floats, profiles: Profiles, layout: Layout) -> "ClusterSupport":
        from scipy.sparse import csr_array

        persons = csr_array((counts, (clusters.of_row, profiles.of_row)))
        columns = layout.covariates[: len(layout.terms)].T
        columns = columns / np.maximum(np.abs(columns).max(axis=0), np.finfo(float).tiny)
        influence = columns @ np.linalg.pinv((columns.T * persons.sum(axis=0)) @ columns, hermitian=True)
        leverage = np.einsum("kc,kc->k", persons @ influence, persons @ columns) / clusters.sizes
        parts = persons @ influence**2  # each cluster's in the variance of each column's coefficient
        squares, df = (parts**2).sum(axis=0), np.full(len(layout.covariates), len(leverage) - 1.0)
        df[np.flatnonzero(squares)] = parts.sum(axis=0)[squares > 0] ** 2 / squares[squares > 0] - 1
        return cls(1 / np.sqrt(1 - np.minimum(leverage, _MOST_LEVERAGE)), df)

    @property
    def has_enough_clusters(self) -> bool:
        return len(self.inflation) >= FEWEST_CLUSTERS

    @property
    def suffices(self) -> bool:
        """A group that lies in one cluster would seem to have no error."""
        return self.has_enough_clusters and bool(self.df.min() >= LEAST_DF)


def coefficient_df(support: ClusterSupport, sample: ModelSample, profiles: Profiles, layout: Layout) -> Floats:
    """An item's coefficients rest on those who answered it, who may lie in a few of the clusters."""
    assert sample.clusters is not None
    df, owners = support.df[layout.column], np.array([entry.item for entry in layout.coefficients], dtype=object)
    for item, answered in zip(sample.answers.items, (sample.answers.scores >= 0).T, strict=True):
        if answered.any() and not answered.all():
            own = ClusterSupport.of(sample.clusters, sample.counts * answered, profiles, layout).df
            df[owners == item] = np.maximum(own[layout.column[owners == item]], LEAST_DF)
    return df
