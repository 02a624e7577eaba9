"""Work on real worker processes gives what it gives in one."""

import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from sklearn.model_selection import GridSearchCV, KFold

from examples.score_with_dask import score_folder
from mbtikit import MBTIClassifier, MultiTraitWrapper, TfidfSVMClassifier
from mbtikit.evaluation import compare


@pytest.fixture(scope="module")
def client():
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client


def wrap(X, y, n_jobs):
    return MultiTraitWrapper(TfidfSVMClassifier(), n_jobs=n_jobs).fit(X, y).predict_proba(X)


def search(X, y, n_jobs):
    grid = GridSearchCV(MBTIClassifier(), {"alpha": [1, 9]}, cv=KFold(2), n_jobs=n_jobs)
    return grid.fit(X, y).cv_results_["mean_test_score"]


def comparison(X, y, n_jobs):
    models = {"ours": MBTIClassifier(), "svm": MultiTraitWrapper(TfidfSVMClassifier())}
    return compare(models, X, y, cv=2, n_jobs=n_jobs).drop(columns=["fit_time", "predict_time"])


@pytest.mark.parametrize("work", [wrap, search, comparison])
def test_joblibs_dask_backend(client, users, work):
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        on_workers = work(*users[:2], n_jobs=-1)
    assert stream.data
    np.testing.assert_allclose(on_workers, work(*users[:2], n_jobs=1), atol=1e-9)


def test_scoring_a_partitioned_data_set(client, users, tmp_path):
    model, X = MBTIClassifier().fit(*users[:2]), users[2]
    frame = pd.DataFrame({"id": range(80), "posts": X, "part": np.arange(80) // 20})
    frame.to_parquet(tmp_path / "users", partition_cols=["part"])
    for expected in (80, 0):
        assert score_folder(client, model, tmp_path / "users", tmp_path / "scores") == expected
    scores = pd.read_parquet(tmp_path / "scores")
    np.testing.assert_allclose(scores.filter(like="p_"), model.predict_trait_proba(X))
