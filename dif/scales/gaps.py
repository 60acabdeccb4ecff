"""`dif.compare_gaps`: whether groups differ more on one scale than on another.

Each gap keeps the error that its own result gives it. The persons' parts in those errors say how they are correlated.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import cast

import numpy as np
import pandas as pd

from dif.design.settings import columns_of
from dif.fitting.results import Fit
from dif.scales.joint import JointSample, design_columns, error_shares, require_scales, scales_of
from dif.scales.matching import FittedScale
from dif.scales.results import GapComparison
from dif.screening import Screen
from rasch.common.arrays import Floats, ratio
from rasch.common.errors import DataError, listing

_INTERVAL = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class _Gaps:
    """Of one scale."""

    table: pd.DataFrame
    """By gap: its interval, and the parts se_fixed and linking_error of its se."""
    shares: Floats
    """(fitted row, mean): the rows' parts in the errors of some means."""
    sides: pd.DataFrame
    """By gap: the mean that is its first, and the one that is taken from that."""


def compare_gaps(results: Mapping[str, Fit] | Mapping[str, Screen]) -> GapComparison:
    """Compare each gap between groups across scales, allowing for the same persons having answered them all.

    `results` holds, by name, either fits with the same `trait`, or screens by the same `group`. They must come from the
    same data, with the same design, and share no item. Persons are matched by the data's index.
    """
    require_scales(results, 'dif.compare_gaps({"anxiety": one_screen, "depression": another})')
    if all(isinstance(result, Screen) for result in results.values()):
        joint, found, notes = _of_screens(cast(Mapping[str, Screen], results))
    elif all(isinstance(result, Fit) for result in results.values()):
        joint, found, notes = _of_fits(cast(Mapping[str, Fit], results))
    else:
        raise DataError("Give results of `dif.fit` for all the scales, or of `dif.screen` by groups for all.")
    names, pairs = list(results), combinations(range(len(found)), 2)
    gaps = _by_gap({name: each.table[_INTERVAL] for name, each in zip(names, found, strict=True)}, ["scale"])
    differences = _by_gap(
        {(names[a], names[b]): _differences(joint, found, a, b) for a, b in pairs}, ["first", "second"]
    )
    if differences["se"].isna().any():
        notes.append("A difference is missing where one of its gaps has no finite estimate.")
    if isinstance(results[names[0]], Fit):
        differences = differences.drop(columns="se_fixed")
    return GapComparison(gaps, differences, (*joint.notes, *notes))


def _by_gap(
    tables: Mapping[str, pd.DataFrame] | Mapping[tuple[str, str], pd.DataFrame], names: list[str]
) -> pd.DataFrame:
    joined = pd.concat(tables.values(), keys=list(tables), names=[*names, "gap"]).reorder_levels(["gap", *names])
    return joined.iloc[np.argsort(pd.factorize(joined.index.get_level_values("gap"))[0], kind="stable")]


def _differences(joint: JointSample, found: list[_Gaps], first: int, second: int) -> pd.DataFrame:
    both, offset = (found[first], found[second]), found[first].shares.shape[1]
    common = both[0].table.index.intersection(both[1].table.index)
    shares = joint.no_shares(offset + both[1].shares.shape[1])
    shares[joint.places[first], :offset], shares[joint.places[second], offset:] = both[0].shares, both[1].shares
    covariance, signs = joint.covariance(shares), np.array([1, -1])

    def between(one: np.ndarray, other: np.ndarray) -> Floats:
        return np.asarray(covariance[one[:, :, None], other[:, None]] @ signs @ signs)

    here, there = both[0].sides.loc[common].to_numpy(), both[1].sides.loc[common].to_numpy() + offset
    correlation = ratio(between(here, there), np.sqrt(np.abs(between(here, here) * between(there, there))))
    a, b = (each.table.loc[common] for each in both)
    sampling = a["se_fixed"] ** 2 + b["se_fixed"] ** 2 - 2 * correlation * a["se_fixed"] * b["se_fixed"]
    estimate = (a["estimate"] - b["estimate"]).where(sampling.notna())
    se = (sampling + a["linking_error"] ** 2 + b["linking_error"] ** 2) ** 0.5
    return _with_interval(joint, estimate, se).assign(
        p_value=joint.sampling.p_values((estimate / se).to_numpy()), correlation=correlation, se_fixed=sampling**0.5
    )


def _with_interval(joint: JointSample, estimate: "pd.Series[float]", se: "pd.Series[float]") -> pd.DataFrame:
    margin = joint.sampling.critical_value() * se
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin})


def _of_fits(fits: Mapping[str, Fit]) -> tuple[JointSample, list[_Gaps], list[str]]:
    joint, (first, *others) = JointSample.of(scales_of(fits)), fits.values()
    if not first.trait:
        raise DataError('The fits have no gaps to compare. Give each the same `trait`, such as trait="sex".')
    for column in columns_of(joint.scales[0].solution.problem.formulas.trait):
        if len(levels := {fit.reference.get(column) for fit in (first, *others)}) > 1:
            raise DataError(
                f"The fits measure {column!r} from different levels: {listing(sorted(map(repr, levels)))}. Give each "
                "the same `reference`."
            )
    spelt: dict[frozenset[object], str] = {}
    return joint, [_gaps_of_fit(joint, fit, spelt) for fit in fits.values()], []


def _gaps_of_fit(joint: JointSample, fit: Fit, spelt: dict[frozenset[object], str]) -> _Gaps:
    """`spelt` gives an interaction one name, in whichever order the formulas have its columns."""
    reported, normal = fit._reported, fit._reported.normal
    problem, design = normal.problem, normal.problem.design
    sds, cluster_sd = normal.equations.sds(design.covariates), normal.equations.cluster_sd
    variance = normal.person_variance + cluster_sd**2
    of_log_sd = (problem.profile_weights * sds) @ normal.sd_jacobian(design.covariates) / problem.profile_weights.sum()
    of_log_sd[-1] += cluster_sd

    terms = fit.coefficients[fit.coefficients["kind"] == "trait"]
    positions, sd = np.array(design.find(terms.index)), np.sqrt(variance) or np.nan
    names = pd.Index([spelt.setdefault(frozenset(fit.terms[term]), term) for term in terms["term"]])
    estimate = pd.Series(terms["estimate"].to_numpy() / sd, names)
    known = np.isfinite(estimate.to_numpy()) & (design.parameter[positions] >= 0)
    derivatives = np.zeros((len(of_log_sd), len(terms) + 1))  # the last stands for a mean of zero
    for column in np.flatnonzero(known):
        derivatives[:, column] = -estimate.iloc[column] * of_log_sd / variance
        derivatives[design.parameter[positions[column]], column] += 1 / design.scale[positions[column]] / sd
    variances = (derivatives * reported.times_normal_covariance(derivatives)).sum(axis=0)[:-1]
    se = pd.Series(np.sqrt(np.where(known, variances, np.nan)), names)
    shares = error_shares(normal, derivatives)
    if normal is not reported.fitted:
        shares += error_shares(reported.fitted, reported.through_held(derivatives))
    table = _with_interval(joint, estimate, se).assign(se_fixed=se, linking_error=0.0)
    return _Gaps(table, shares, pd.DataFrame({"first": range(len(terms)), "second": len(terms)}, names))


def _grouping_of(screen: Screen) -> str:
    return screen.group + " given " * bool(screen.given) + ", ".join(sorted(screen.given))


def _of_screens(screens: Mapping[str, Screen]) -> tuple[JointSample, list[_Gaps], list[str]]:
    if len(groupings := dict.fromkeys(map(_grouping_of, screens.values()))) > 1:
        raise DataError(f"The screens are by {listing(map(repr, groupings))}. Give each the same `group` and `given`.")
    scales, found, orders = [], [], dict[frozenset[str], tuple[str, str]]()
    for name, screen in screens.items():
        basis = screen._basis
        if basis.solution is None or basis.derivatives is None:
            raise DataError(f"The screen of {name!r} has no gaps: its answers do not determine them. Leave it out.")
        shared = (*screen.by, *design_columns(basis.solution.problem.settings))
        scales.append(FittedScale(name, tuple(screen.items.index), basis.data, basis.witness, shared, basis.solution))
        # A gap runs the way that it first did, though this screen may have the groups in another order.
        pairs = [orders.setdefault(frozenset(pair), pair) for pair in screen.pairs.index]
        names = pd.Index([f"{one} less {other}" for one, other in pairs])
        table, turned = screen.pairs.set_axis(names).copy(), [pair not in screen.pairs.index for pair in pairs]
        mirrored = -table.loc[turned, ["estimate", "upper", "lower"]].to_numpy()
        table.loc[turned, ["estimate", "lower", "upper"]] = mirrored
        sides = pd.DataFrame([list(map(screen.groups.index.get_loc, pair)) for pair in pairs], names)
        found.append(_Gaps(table, error_shares(basis.solution, basis.derivatives), sides))
    divided = listing(repr(name) for name, screen in screens.items() if screen.camps)
    note = f"The items of {divided} fall into two camps, so its gap is in more doubt than one interval can show."
    return JointSample.of(scales), found, [note] if divided else []
