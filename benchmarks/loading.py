"""Time `load_users` beside pandas, on the same users as a CSV of posts and as a CSV of users.

python -m benchmarks.loading [FILE]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.common import header, race, report
from mbtikit.datasets import load_users, make_users


def plain_users(path):
    table = pd.read_csv(path)
    return [cell.split("|||") for cell in table["posts"]], table["type"].to_numpy()


def plain_posts(path):
    authors = pd.read_csv(path).groupby("author", sort=False)
    return authors["text"].agg(list).tolist(), authors["type"].first().to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="default: made-up users")
    file = parser.parse_args().file
    X, y = load_users(file, return_X_y=True) if file else make_users(3000, random_state=0)
    users = pd.DataFrame({"type": y, "text": X}).rename_axis("author")
    joined = pd.DataFrame({"type": y, "posts": map("|||".join, X)})
    header("file", "layout", "load_users against pandas")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "users.csv")
        for layout, write, plain in [
            ("CSV of posts", users.explode("text").to_csv, plain_posts),
            ("CSV of users", partial(joined.to_csv, index=False), plain_users),
        ]:
            write(path)
            times = race(partial(load_users, path), partial(plain, path), repeats=9)
            report(file.name if file else "made up", layout, *times)


if __name__ == "__main__":
    main()
