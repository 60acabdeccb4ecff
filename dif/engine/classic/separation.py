"""What the design can estimate, and where the likelihood's maximum lies at infinity.

Where coefficients are infinite (separation), some answers that nobody gave have probability zero at the maximum.
Marking them impossible gives the likelihood at its limit exactly, as an ordinary model with fewer parameters.
"""

from dataclasses import dataclass, replace

import numpy as np

from dif.engine.blocks import Block, Model
from dif.engine.classic.conditional import Independent
from dif.engine.hessians import add_within_items, in_parameters
from dif.engine.solving.information import Information
from dif.engine.solving.newton import maximise
from rasch.common.arrays import Flags, Floats

# Newton's method takes such an answer's expected count below the tolerance, far below any that needs a closer look.
_TOLERANCE, _SUSPECT = 1e-7, 1e-4
# Where a group does just as well as chance the likelihood levels off sooner, and a search can stop this far short.
_FAR_OUT = 1e-2


def gram(model: Model) -> Information:
    """A matrix that vanishes in exactly the directions that change no odds between possible answers."""
    likelihood, matrix = Independent(model), Information(model.partition)
    for number, block in enumerate(model.blocks):
        hessian = likelihood.at(number, np.zeros(model.n_parameters)).hessian()
        matrix.add(block.parameters, hessian.information(np.ones(len(block.size))))
    return matrix


def slope_gram(model: Model) -> Information:
    """A matrix that vanishes in exactly the directions that change the slope of no answer that can vary."""
    matrix = Information(model.partition)
    for block in model.blocks:
        slots, n_features = block.slots, len(block.features.slot)
        by_item = np.zeros((slots.per_item, slots.per_item, *block.possible.shape[1:]))
        by_item[slots.n_steps, slots.n_steps] = np.where(block.possible.sum(axis=0) > 1, -1, 0)
        total = np.zeros((n_features, n_features))
        add_within_items(total, block, by_item, np.ones(len(block.size)))
        matrix.add(block.parameters, in_parameters(block, total))
    return matrix


def restrict(model: Model, possible: list[Flags]) -> Model:
    blocks = (replace(block, possible=mask) for block, mask in zip(model.blocks, possible, strict=True))
    return replace(model, blocks=tuple(blocks))


@dataclass(frozen=True, eq=False)
class Limit:
    """The model in which the maximum is attained, and how the parameters get there."""

    model: Model
    linear: Model
    """The same in cells by raw score."""
    start: Floats
    """The maximum without random effects."""
    directions: Floats
    """(parameter, direction): those in which the model at the limit is flat."""
    pivots: Flags
    margins: Floats
    """(impossible answer, direction): how fast the answer's log odds fall."""
    escape: Floats
    """A combination of the directions along which every impossible answer's log odds fall by at least 1."""

    @classmethod
    def none(cls, model: Model, start: Floats, flat: tuple[Floats, Flags]) -> "Limit":
        """No answer is impossible. `flat` gives the directions and pivots in which the design itself is flat."""
        n_flat = flat[0].shape[1]
        return cls(model, model, start, *flat, np.zeros((0, n_flat)), np.zeros(n_flat))

    def way_out(self, parameters: Floats) -> Floats:
        """A step from these so far that every impossible answer's probability is zero to machine precision."""
        far: Floats = self.directions @ self.escape * (100 + np.abs(parameters).max())
        return far

    def destination(self, loading: Floats) -> float:
        """For a quantity with this slope in each direction: 0 if it is finite, an infinity, or NaN if neither."""
        if not (np.abs(loading) > 1e-7).any():
            return 0.0
        if not len(self.margins):
            return np.nan
        from scipy.optimize import nnls

        # By Farkas's lemma, a parameter rises on every way out if and only if it is a positive mix of the margins.
        sign = float(np.sign(loading @ self.escape))
        return sign * np.inf if sign and nnls(self.margins.T, sign * loading)[1] < 1e-6 else np.nan


def on_patterns(limit: Limit, model: Model) -> Limit:
    """The same limit for a model of the same rows whose cells are answer patterns."""
    if not len(limit.margins):
        return replace(limit, model=model)
    possible, way_out = [], limit.directions @ limit.escape
    # On the way out, the given answer stays level and each impossible one falls by 1 or more.
    for block in model.blocks:
        logits = block.logits(way_out)
        possible.append(block.possible & (logits > (logits * block.chosen).sum(axis=0) - 0.5))
    return replace(limit, model=restrict(model, possible))


def find_limit(model: Model, start: Floats, held: Flags, flat: tuple[Floats, Flags]) -> Limit:
    """Fit without random effects, and mark the answers whose probability goes to zero.

    `flat` gives the directions and pivots in which the design itself is flat.
    """
    likelihood = Independent(model)
    fitted = maximise(likelihood, start, held | flat[1] | ~model.is_linear, tolerance=_TOLERANCE, max_iterations=200)
    estimate = fitted.parameters
    suspects = [
        block.possible & ~block.chosen & (likelihood.at(number, estimate).p < _SUSPECT)
        for number, block in enumerate(model.blocks)
    ]
    return _confirmed(model, estimate, suspects, held) or Limit.none(model, estimate, flat)


def reached_limit(model: Model, estimate: Floats, endless: Flags) -> Limit | None:
    """For a fit that went far out in the `endless` parameters: the limit that it was approaching, if any.

    That is the way for items that can be guessed. A logit of theirs can fall forever although the answer was given.
    """
    likelihood = Independent(model)
    blocks = enumerate(model.blocks)
    suspects = [block.possible & (likelihood.at(number, estimate).p < _FAR_OUT) for number, block in blocks]
    return _confirmed(model, estimate, suspects, ~endless)


def _confirmed(model: Model, estimate: Floats, suspects: list[Flags], held: Flags) -> Limit | None:
    # Keep only suspects that one direction sends to zero while it leaves the odds among all other answers alone.
    while any(mask.any() for mask in suspects):
        limit = restrict(model, [block.possible & ~mask for block, mask in zip(model.blocks, suspects, strict=True)])
        directions, pivots, _ = gram(limit).null_space(held | ~model.is_linear)
        escape = estimate[pivots]
        falls = [_falls(block, directions @ escape) for block in limit.blocks]
        confirmed = [mask & (fall > 1e-3) for mask, fall in zip(suspects, falls, strict=True)]
        if all(np.array_equal(one, other) for one, other in zip(suspects, confirmed, strict=True)):
            margins = [_margins(block, mask, directions) for block, mask in zip(limit.blocks, suspects, strict=True)]
            distinct = np.unique(np.concatenate(margins).round(9), axis=0)
            start = estimate - directions @ escape
            return Limit(limit, limit, start, directions, pivots, distinct, escape / (distinct @ escape).min())
        suspects = confirmed
    return None


def _falls(block: Block, direction: Floats) -> Floats:
    """How far each answer's log odds fall, against the possible answers, in a direction that keeps those level."""
    logits = block.logits(direction)
    falls: Floats = np.where(block.possible, logits, -np.inf).max(axis=0) - logits
    return falls


def _margins(block: Block, impossible: Flags, directions: Floats) -> Floats:
    margins = np.zeros((impossible.sum(), directions.shape[1]))
    if len(margins):
        for number in np.flatnonzero(directions[block.parameters].any(axis=0)):
            margins[:, number] = _falls(block, directions[:, number])[impossible]
    return np.unique(margins, axis=0)


def movers(directions: Floats) -> Flags:
    """The parameters that some direction moves."""
    return np.asarray(directions.any(axis=1))
