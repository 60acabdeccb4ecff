"""The first-order Laplace approximation, jointly over persons and clusters, with its exact derivatives.

Per person, with tau = sigma^2, e the residual and I the information at the mode, d = 1 + tau I and J = I / d:

    log integral = h - log(d) / 2,    h = log P(answers | mode) - tau e^2 / 2.

A cluster with rho = omega^2 adds -rho E^2 / 2 - log(D) / 2, where E and J sum over its persons and D = 1 + rho J.
Derivatives follow the modes as they move. Penalised quasi-likelihood is the same with I treated as a constant.
"""

import numpy as np

from dif.engine.blocks import Block, Model
from dif.engine.classic.conditional import Predictors, person_modes
from dif.engine.clusters import ClusterEffects
from dif.engine.hessians import Hessian, with_diagonal
from dif.engine.likelihood import ClusteredPoint, Likelihood
from dif.engine.solving.information import Information
from dif.engine.solving.modes import find_modes
from rasch.common.arrays import Floats

_TOLERANCE = 1e-10


class PersonLaplace:
    """One block's persons at their modes."""

    def __init__(self, block: Block, predictors: Predictors, shift: Floats | float, start: Floats) -> None:
        self.block, self.sd = block, predictors.sd
        self.mode, self.at = person_modes(block, predictors, predictors.mean + shift, start, _TOLERANCE)
        self.tau = self.sd**2
        self.d = 1 + self.tau * self.at.information
        self.j = self.at.information / self.d

    @property
    def loglik(self) -> Floats:
        return self.at.loglik - self.mode**2 / 2 - np.log(self.d) / 2


class LaplaceDerivatives:
    """How those persons' quantities move with the slots. `d_x` is the total derivative Dx, with tau for sigma.

    The raw score's cumulants are its mean, I, `skew` and `kurtosis`. Each is the derivative in theta of the one before,
    and `first`, `second` and `third` are the derivatives in eta of the first three. The mode solves theta = mu + tau e.
    Differentiating that equation, and I, gives

        De = -(first + I Dmu + I e Dtau) / d,    Dtheta = Dmu + e Dtau + tau De,    DI = second + skew Dtheta.
    """

    def __init__(self, persons: PersonLaplace, pql: bool) -> None:
        self.persons, self.pql = persons, pql
        at, block, d, j, tau = persons.at, persons.block, persons.d, persons.j, persons.tau
        of_mu, of_tau = block.slots.mean, block.slots.spread
        p, delta = at.p[1:], at.deviations[1:]
        scores = np.arange(1.0, len(at.p))
        second = third = np.zeros_like(delta)
        if not pql:  # summed against the scores, a cumulant's derivatives in eta give the next cumulant
            second = p * (delta**2 - at.variances)
            third = p * (delta * (delta**2 - 3 * at.variances) - np.einsum("c,cjn->jn", scores, second))
        self.first, self.second, self.third = block.in_slots(p * delta), block.in_slots(second), block.in_slots(third)
        self.skew, self.kurtosis = np.einsum("c,cjn->n", scores, second), np.einsum("c,cjn->n", scores, third)
        self.d_e = self.first / -d
        self.d_e[of_mu], self.d_e[of_tau] = -j, -j * at.residual
        self.d_theta = tau * self.d_e
        self.d_theta[of_mu], self.d_theta[of_tau] = 1 / d, at.residual / d
        self.d_information = self.second + self.skew * self.d_theta
        self.d_j = self.d_information / d**2
        self.d_j[of_tau] -= j**2
        self.d_log_d = tau / d * self.d_information
        self.d_log_d[of_tau] += j

    def in_sd(self, vectors: Floats) -> Floats:
        """From derivatives in tau to derivatives in sigma."""
        vectors = vectors.copy()
        vectors[self.persons.block.slots.spread] *= 2 * self.persons.sd
        return vectors

    def of_objective(self, on_j: Floats | float = 0.0, on_e: Floats | float = 0.0) -> tuple[Floats, Hessian]:
        """The gradient and Hessian of the log integral plus on_j J + on_e e, through which a cluster enters.

        That objective is h + k(I, tau) + on_e e, with k = -log(d) / 2 + on_j J. With l for log P(answers | theta), m
        for the raw score's mean, and subscripts for partial derivatives, its parts have these second derivatives:

            D2h = l_eta,eta - 2 first Dtheta - I Dtheta^2 - tau De^2
            D2k = k_I D2I + k_II DI^2 + 2 k_I,tau DI Dtau + k_tau,tau Dtau^2
            D2I = I_eta,eta + 2 third Dtheta + kurtosis Dtheta^2 + skew (tau D2e + 2 De Dtau)
            D2e = -(m_eta,eta + 2 second Dtheta + skew Dtheta^2 + 2 I De Dtau) / d

        In all, D2e has the weight on_e + k_I skew tau, which is called kappa d. Below, the terms are gathered by
        their factor: Dtheta, De, DI and Dtau, and last those in eta alone.
        """
        persons = self.persons
        at, tau, d, j, sd = persons.at, persons.tau, persons.d, persons.j, persons.sd
        of_tau = persons.block.slots.spread
        gradient = at.gradient() - self.d_log_d / 2 + on_j * self.d_j + on_e * self.d_e
        gradient[of_tau] += at.residual**2 / 2
        k_i = 0.0 if self.pql else on_j / d**2 - tau / (2 * d)
        k_ii = tau / d**2 * (tau / 2 - 2 * on_j / d)
        k_i_tau = -(0.5 + 2 * on_j * j) / d**2
        k_tau_tau = j**2 * (0.5 + 2 * on_j * j)
        kappa = (on_e + k_i * self.skew * tau) / d
        with_theta = 2 * (k_i * self.third - self.first - kappa * self.second)
        with_theta += (k_i * self.kurtosis - at.information - kappa * self.skew) * self.d_theta
        with_tau = 2 * (k_i * self.skew - kappa * at.information) * self.d_e + 2 * k_i_tau * self.d_information
        with_tau[of_tau] += k_tau_tau
        left = np.stack([self.d_theta, self.d_e, self.d_information, np.zeros_like(gradient)], axis=1)
        right = np.stack([with_theta, -tau * self.d_e, k_ii * self.d_information, 2 * sd * with_tau], axis=1)
        # From tau to sigma: Dtau = 2 sigma Dsigma, and D2tau = 2 Dsigma^2.
        left[of_tau] *= 2 * sd
        right[of_tau] *= 2 * sd
        left[of_tau, -1] = 1
        right[of_tau, -1] += 2 * gradient[of_tau]
        p, delta = at.p[1:], at.deviations[1:]
        both = delta + delta[:, None]
        items = with_diagonal(
            p * (k_i * (delta**2 - at.variances) - kappa * delta - 1),
            p * p[:, None] * (1 + kappa * both - k_i * (both**2 - 2 * at.variances)),
        )
        return self.in_sd(gradient), Hessian(persons.block, items, left, right)


class Laplace(Likelihood):
    def __init__(self, model: Model, *, pql: bool = False) -> None:
        super().__init__(model)
        self.pql, self.is_objective = pql, not pql
        self._starts = [np.zeros(len(block.size)) for block in model.blocks]
        self._cluster_start = np.zeros(model.n_clusters)

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Hessian]:
        persons = self._persons(number, parameters, 0.0)
        return persons.loglik, *LaplaceDerivatives(persons, self.pql).of_objective()

    def _persons(self, number: int, parameters: Floats, shift: Floats | float) -> PersonLaplace:
        block = self.model.blocks[number]
        persons = PersonLaplace(block, Predictors.of(block, parameters), shift, self._starts[number])
        self._starts[number] = persons.mode
        return persons

    def _cluster_modes(self, parameters: Floats) -> tuple[Floats, tuple[Floats, Floats]]:
        """Each cluster's most probable v, with its E and J."""
        omega = parameters[self.model.cluster_sd]

        def climb(v: Floats) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
            e, j = np.zeros_like(v), np.zeros_like(v)
            for number, block in enumerate(self.model.blocks):
                persons = self._persons(number, parameters, omega * v[block.clusters])
                e += np.bincount(block.clusters, block.size * persons.at.residual, len(v))
                j += np.bincount(block.clusters, block.size * persons.j, len(v))
            return omega * e - v, 1 + omega**2 * j, (e, j)

        self._cluster_start, sums = find_modes(climb, self._cluster_start, 100 * _TOLERANCE)
        return self._cluster_start, sums

    def clustered(self, parameters: Floats, weights: Floats) -> ClusteredPoint:
        rows, of_omega = self.cluster_rows, self.cluster_rows.of_omega
        omega = parameters[self.model.cluster_sd]
        rho = omega**2
        v, (e, j) = self._cluster_modes(parameters)
        d = 1 + rho * j
        on_j = -rho / (2 * d)

        # First the slopes in the cluster's effect t = omega v, because the persons' Hessians depend on their sums.
        j_t, log_d_t = np.zeros_like(v), np.zeros_like(v)
        for number, block in enumerate(self.model.blocks):
            persons = self._persons(number, parameters, omega * v[block.clusters])
            moving = LaplaceDerivatives(persons, self.pql)
            j_t += np.bincount(block.clusters, block.size * moving.d_j[block.slots.mean], len(v))
            log_d_t += np.bincount(block.clusters, block.size * moving.d_log_d[block.slots.mean], len(v))
        a = (on_j * j_t - log_d_t / 2) / d

        loglik, f_tt = -(v**2) / 2 - np.log(d) / 2, np.zeros_like(v)
        scores, d_e, d_j, f_t = rows.zeros(4)
        information = Information(self.model.partition)
        for number, block in enumerate(self.model.blocks):
            clusters = block.clusters
            persons = self._persons(number, parameters, omega * v[clusters])
            moving = LaplaceDerivatives(persons, self.pql)
            gradient, hessian = moving.of_objective(on_j[clusters], rho * a[clusters])
            mean_row = hessian.mean_row()
            loglik += np.bincount(clusters, block.size * persons.loglik, len(v))
            f_tt += np.bincount(clusters, block.size * mean_row[block.slots.mean], len(v))
            information.add(block.parameters, hessian.information(block.size * weights[clusters]))
            rows.add(scores, block, gradient)
            rows.add(f_t, block, mean_row)
            rows.add(d_e, block, moving.in_sd(moving.d_e))
            rows.add(d_j, block, moving.in_sd(moving.d_j))

        # Omega's column holds derivatives in rho until the change to omega below.
        scores[:, of_omega] = e**2 / 2 - j / (2 * d) + a * e
        d_e[:, of_omega] = -j * e
        d_e /= d[:, None]
        d_t = rho * d_e
        d_t[:, of_omega] += e
        d_j += j_t[:, None] * d_t
        with_t = 2 * f_t + f_tt[:, None] * d_t
        with_rho = 2 * a[:, None] * d_e - d_j / d[:, None] ** 2
        with_rho[:, of_omega] += (j / d) ** 2 / 2

        # From rho to omega: Drho = 2 omega Domega, and D2rho = 2 Domega^2.
        with_rho *= 2 * omega
        for vectors in (d_t, d_e, d_j, with_t, with_rho):
            vectors[:, of_omega] *= 2 * omega
        with_rho[:, of_omega] += 2 * scores[:, of_omega]
        scores[:, of_omega] *= 2 * omega
        pairs = [(d_t, with_t), (d_j, 2 * on_j[:, None] ** 2 * d_j), (d_e, -rho * d_e), (rows.omega, with_rho)]
        rows.subtract(information, weights, pairs)
        effects = ClusterEffects(omega * v, rho / d, d_t, scores, rows)
        return ClusteredPoint(float(weights @ loglik), rows.total(scores, weights), information, effects)
