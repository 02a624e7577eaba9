"""Time loading, fitting and predicting on many made-up users, each size in a new process.

python -m benchmarks.scale --users 10000 100000
"""

import argparse
import multiprocessing
import resource
import tempfile
import tracemalloc
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks.common import header, race, row, timed
from benchmarks.loading import plain_users
from mbtikit import MBTIClassifier, MultiTraitWrapper, TfidfSVMClassifier
from mbtikit.datasets import load_users, make_users


def working_memory(work):
    """Return the most bytes that Python, NumPy and Arrow allocated during `work`."""
    pool = pa.proxy_memory_pool(default := pa.default_memory_pool())
    pa.set_memory_pool(pool)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(default)
    return peak


def measure(n_users):
    X, y = make_users(n_users, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "users.csv")
        pd.DataFrame({"type": y, "posts": list(map("|||".join, X))}).to_csv(path, index=False)
        ours, theirs = race(lambda: load_users(path), lambda: plain_users(path), repeats=2)
    row(n_users, "load_users", f"{ours:.2f} s, {ours / theirs:.2f} times pandas and splitting")
    for name, model in {
        "SVM": MultiTraitWrapper(TfidfSVMClassifier()),
        "MBTIClassifier": MBTIClassifier(),
    }.items():
        fit, predict = (
            timed(work)[0] for work in (lambda m=model: m.fit(X, y), lambda m=model: m.predict(X))
        )
        memory = working_memory(lambda model=model: model.predict(X))
        row(n_users, name, f"fit {fit:.1f} s, predict {predict:.1f} s in {memory / 1e6:.0f} MB")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts KiB
    row(n_users, "whole process", f"peak {peak / 1e9:.1f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[10_000, 100_000])
    sizes = parser.parse_args().users
    header("users", "work", "result")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.map(measure, sizes, chunksize=1)


if __name__ == "__main__":
    main()
