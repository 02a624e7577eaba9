"""Score and time `MBTIClassifier` beside the tuned and wide peers.

    python -m benchmarks.recommended forum.csv.gz reddit.csv.gz [--cache FOLDER] [--only ...]

The encoder part takes most of an hour on two cores, unless the cache is full already.
"""

import argparse
import tempfile
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

from benchmarks.classical import report_f1
from benchmarks.common import fit_predict, folds, header, race, report, row, take, timed
from benchmarks.peers import TUNED_PEER, WIDE_PEER
from mbtikit import MBTIClassifier, PostEncoder
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_f1_score, trait_report


def accuracy(file, X, y, args):
    report_f1(file, "MBTIClassifier", MBTIClassifier(), X, y)
    report_f1(file, "tuned peer", TUNED_PEER, X, y)


def encoder(file, X, y, args):
    with tempfile.TemporaryDirectory() as folder:
        model = MBTIClassifier(
            encoder=PostEncoder(cache=args.cache or folder, max_posts=args.encoder_posts)
        )
        report_f1(file, "MBTIClassifier with MiniLM", model, X, y)


def skew(file, X, y, args):
    """Draw users so that 23% are E and 14% are S, as in the full forum data set."""
    cell, wanted = poles_of(y)[:, :2] @ [2, 1], np.outer([0.77, 0.23], [0.86, 0.14]).ravel()
    size, scores = (np.bincount(cell) / wanted).min(), []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(y))
        rows = np.concatenate([order[cell[order] == c][: int(size * wanted[c])] for c in range(4)])
        users, labels, splits = take(X, rows), y[rows], folds(y[rows])
        truth = np.concatenate([labels[test] for _, test in splits])
        for model in (MBTIClassifier(), TUNED_PEER):
            predicted = np.concatenate([fit_predict(model, users, labels, s) for s in splits])
            scores.append(100 * trait_f1_score(truth, predicted))
    ours, theirs = np.reshape(scores, (-1, 2)).mean(axis=0)
    row(file, f"5 skewed draws of {len(rows)} users", f"F1 {ours:.1f}, tuned peer {theirs:.1f}")


def calibration(file, X, y, args):
    splits, model, by_posts = folds(y), MBTIClassifier(class_weight=None), {None: [], 5: []}
    for train, test in splits:
        model.fit(take(X, train), y[train])
        for n_posts, parts in by_posts.items():
            parts.append(model.predict_trait_proba([X[user][:n_posts] for user in test]))
    truth = poles_of(np.concatenate([y[test] for _, test in splits]))
    for n_posts, parts in by_posts.items():
        shares = np.vstack(parts)
        errors = [
            np.abs(np.bincount((p * 10).astype(int), p - poles)).sum() / len(p)
            for p, poles in zip(shares.T, truth.T, strict=True)
        ]
        sure = np.maximum(shares, 1 - shares).mean()
        row(file, f"{n_posts or 'all'} posts", f"ECE {np.round(errors, 3)}, confidence {sure:.2f}")


def speed(file, X, y, args):
    works = (partial(fit_predict, m, X, y, folds(y)[0]) for m in (MBTIClassifier(), WIDE_PEER))
    ours, theirs = race(*works, repeats=1)
    report(file, "fit and predict, against the wide peer", ours, theirs)
    fit = [lambda n=n: MBTIClassifier().fit(X[:n], y[:n]) for n in (len(X) // 10, len(X))]
    few, many = race(*fit, repeats=1)
    row(file, "fit on ten times the users", f"{many:.2f} s against {few:.2f} s: {many / few:.1f}x")
    predict = MBTIClassifier().fit(X[:-100], y[:-100]).predict
    latency = np.median([timed(partial(predict, [user]))[0] for user in X[-100:]])
    row(file, "predict one new user", f"{1000 * latency:.1f} ms, the median of 100")


def transfer(files):
    for (source, train), (target, (X, y)) in permutations(files.items(), 2):
        scores = 100 * trait_report(y, MBTIClassifier().fit(*train).predict(X))
        result = f"F1 {scores.f1['mean']:.1f}, whole type {scores.accuracy['type']:.1f}"
        row(target, f"trained on {source}", result)


def main():
    parts = {part.__name__: part for part in (accuracy, encoder, skew, calibration, speed)}
    choices = [*parts, "transfer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=choices, default=choices)
    parser.add_argument("--cache", help="a folder for the encoder's vectors")
    parser.add_argument("--encoder-posts", type=int, help="encode only this many posts a user")
    args = parser.parse_args()
    files = {path.name: load_users(path, return_X_y=True) for path in args.files}
    header("file", "work", "result")
    for file, (X, y) in files.items():
        for name in (name for name in parts if name in args.only):
            parts[name](file, X, y, args)
    if "transfer" in args.only:
        transfer(files)


if __name__ == "__main__":
    main()
