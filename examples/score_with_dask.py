"""Score a folder of Parquet files on a Dask cluster, one partition a task.

    python score_with_dask.py MODEL.joblib USERS_FOLDER OUTPUT_FOLDER [--scheduler ADDRESS]

A worker holds only the model and one partition, however many there are. All of a user's posts
must be in one partition. Finished partitions are skipped, so an interrupted run can be repeated.
"""

import argparse
from pathlib import Path

import joblib
import pandas as pd
from dask.distributed import Client

from mbtikit import TRAITS
from mbtikit.datasets import load_users


def score(source, target, model):
    users = load_users(source, type_column=None)
    table = pd.DataFrame(
        model.predict_trait_proba(users.data), columns=[f"p_{t[0]}" for t in TRAITS]
    )
    table.insert(0, "id", users.ids)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}")
    table.to_parquet(partial)
    partial.replace(target)
    return len(table)


def score_folder(client, model, users, output):
    """Return the number of users scored."""
    targets = {part: output / part.relative_to(users) for part in sorted(users.rglob("*.parquet"))}
    if not targets or output.resolve().is_relative_to(users.resolve()):
        raise ValueError(f"{users} must hold .parquet files, and {output} must lie outside it.")
    [shared] = client.scatter([model], broadcast=True, hash=False)
    tasks = [
        client.submit(score, source, target, shared, pure=False)
        for source, target in targets.items()
        if source.is_file() and not target.exists()
    ]
    return sum(client.gather(tasks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "users", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--scheduler", help="default: a cluster on this machine")
    args = parser.parse_args()
    local = {} if args.scheduler else {"threads_per_worker": 1, "dashboard_address": None}
    with Client(args.scheduler, **local) as client:
        print(
            score_folder(client, joblib.load(args.model), args.users, args.output), "users scored"
        )
