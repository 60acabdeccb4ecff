"""False DIF between kinds of school, where items vary from school to school, and what allowing for that costs."""

import numpy as np
from scipy.stats import chi2

import dif
from benchmarks import workloads
from benchmarks.harness import markdown

ITEMS = [f"q{number}" for number in range(1, 9)]
# Schools, one in how many is of the second kind, the DIF that about three in four surveys should find, and the surveys.
DESIGNS = [(20, 2, 0.8, 300), (60, 2, 0.5, 400), (200, 2, 0.25, 120), (15, 4, 1.2, 150)]


def outcomes(count: int, every: int, shift: float, item_sd: float, seed: int) -> list[float]:
    """For the columns of the table. The model's own tests are those that take items to work alike in all schools."""
    data = workloads.schools(count, 25, len(ITEMS), seed=seed, item_sd=item_sd, shift=shift, every=every)
    options = {"trait": "group", "cluster": "school"}
    large = dif.fit(data, ITEMS, dif="group", anchors="q1", **options)
    small = dif.fit(data, ITEMS, dif={"q5": "group"}, **options)
    table, shifted = large.coefficients, "q5:group[b]"
    clean = table[table.kind == "dif"].drop(shifted)
    parameter = large._solution.problem.design.parameter[table.index.get_loc(shifted)]
    by_model = large._solution.parameters[parameter] ** 2 / large._solution.model_covariance.diagonal()[parameter]
    p_values = [
        chi2.sf(small.deviance - large.deviance, len(clean)),
        dif.compare({"small": small, "large": large}).tests.p_value.iloc[0],
        dif.wald(large, clean.index).p_value,
        clean.p_value,
        chi2.sf(by_model, 1),
        table.p_value[shifted],
    ]
    covers = table.lower["trait:group[b]"] < 0.4 < table.upper["trait:group[b]"]
    return [*(float(np.mean(p < 0.05)) for p in p_values), float(covers)]


def row(count: int, every: int, shift: float, runs: int, item_sd: float) -> list[str]:
    shares = np.mean([outcomes(count, every, shift, item_sd, seed) for seed in range(runs)], axis=0)
    second = len(range(1, count, every))
    cells = [f"{share:.1%}" for share in shares]
    return [f"{count - second} + {second}", f"{item_sd:g}", str(runs), *cells[:4], f"{shift:g}", *cells[4:]]


def section() -> str:
    headers = ["Schools", "`item_sd`", "Surveys", "Uncorrected", "`compare`", "`wald`", "One item"]
    headers += ["DIF", "Power, uncorrected", "Power", "Gap covered"]
    return f"""## Items that vary between clusters

The default model with `cluster="school"`, on `schools` of `benchmarks/workloads.py`: two kinds of school, with 25
pupils in each and 8 items. The first item is the anchor, one has DIF, and six have none. The first four rates are false
DIF among those six at the 5% level: by the plain likelihood ratio, by `dif.compare`, by `dif.wald`, and by each
coefficient's own test. Power is that of the one coefficient's test. Where `item_sd` is 0 the uncorrected test is valid,
so the difference is what the correction costs. The last column is for the 95% interval of the gap in the trait.

{markdown(headers, [row(*design, item_sd) for design in DESIGNS for item_sd in (0, 0.4)])}
"""
