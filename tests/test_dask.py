"""The same calls give the same results on a Dask cluster."""

import joblib
import mixed
import pandas as pd
import pytest

import dif
import rasch

distributed = pytest.importorskip("dask.distributed")
ITEMS = ["q1", "q2", "q3", "q4"]


def replications():
    data = mixed.simulated()
    fits = {"DIF": dif.fit(data, ITEMS, dif={"q3": "x"}), "none": dif.fit(data, ITEMS, trait="x")}
    return [
        dif.compare(fits, bootstrap=19, seed=3).tests,
        dif.power(fits["DIF"], effects={"q3:x": 0.8}, replications=10, seed=3).table,
        pd.DataFrame([rasch.fit(data, ITEMS).r1c(p_value="simulated", seed=3).p_value]),
    ]


def test_two_workers_give_the_local_result():
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = replications()
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    for one, other in zip(remote, replications(), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
