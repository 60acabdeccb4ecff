import numpy as np
import pandas as pd
import pytest
from endorsement_cases import columns, example
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from raschdif import endorsement


def test_differences_match_welchs_test():
    data = example().dropna(subset="roads_answer")
    found = endorsement.baselines(data, **columns()).differences.set_index(["policy", "actor"]).loc["roads", "army"]
    army, control = (data.loc[data["roads_endorser"] == name, "roads_answer"] for name in ("army", "control"))
    expected = stats.ttest_ind(army, control, equal_var=False)
    assert found[["lower", "upper", "p_value"]].tolist() == pytest.approx(
        [*expected.confidence_interval(0.9), expected.pvalue]
    )


def test_ordered_probit_matches_statsmodels_with_numerical_derivatives(monkeypatch):
    """Without either small-sample correction. Ours is tested against its dense formulas."""
    monkeypatch.setattr("raschdif.endorsement.standard._small_sample", lambda *_: (1, np.inf))
    data, policies = example().query("district in ['North 1', 'South 1']"), ["roads", "courts"]
    found = endorsement.baselines(data, **columns(policies), unit="district").probit_by_unit
    long = pd.concat(
        data.assign(policy=p, y=data[f"{p}_answer"], actor=data[f"{p}_endorser"]) for p in policies
    ).dropna(subset="y")
    terms = [
        (long["district"] == unit) & (long["actor"] == actor) for unit, actor in found[["unit", "actor"]].to_numpy()
    ]
    design = np.column_stack([*terms, long["policy"] == "roads", long["district"] == "South 1"]).astype(float)
    expected = OrderedModel(long["y"].to_numpy(), design).fit(
        method="newton",
        disp=False,
        cov_type="cluster",
        cov_kwds={"groups": long.index.to_numpy(), "use_correction": False},
    )
    np.testing.assert_allclose(found["estimate"], expected.params[:6], atol=1e-5)
    np.testing.assert_allclose(found["se"], expected.bse[:6], rtol=1e-3)


def test_cells_without_a_finite_coefficient_are_noted():
    data = example().query("province == 'North'")
    for policy in columns()["answers"]:
        met = data[f"{policy}_endorser"]
        data.loc[(data["district"] == "North 1") & (met == "army"), f"{policy}_answer"] = 5
        data.loc[(data["district"] == "North 2") & (met == "control"), f"{policy}_answer"] = np.nan
    found = endorsement.baselines(data, **columns(), unit="district")
    estimates = found.probit_by_unit.set_index(["unit", "actor"])["estimate"]
    assert estimates["North 1", "army"] == np.inf
    assert estimates["North 2"].isna().all()
    assert np.isfinite(estimates).sum() == 8
    assert any("no finite coefficient" in note for note in found.notes)
