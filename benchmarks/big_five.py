"""Score the Big Five beside plain scikit-learn, in ten folds.

    python -m benchmarks.big_five --essays essays.csv.gz [--cache FOLDER]
    python -m benchmarks.big_five --scores indonesian.csv.gz charity_chats.csv.gz

With --cache, the essays are also scored with MiniLM's vectors, which are kept in that folder.
"""

import argparse

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.common import header, row
from benchmarks.peers import TUNED_PEER, plain_masking
from mbtikit import MBTIClassifier, PostEncoder, TraitRegressor
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_report

ESSAY_TRAITS = ["cEXT", "cNEU", "cAGR", "cCON", "cOPN"]
SCORES = ["extraversion", "neuroticism", "agreeableness", "conscientiousness", "openness"]
MEANS = ["mean", "mean of the odd rows", "mean of each shuffle"]


def report(name, model, X, y, measure, shuffles, groups=None):
    """Print scores averaged over shuffles of the folds. The odd essays were kept out of tuning."""
    splitter = KFold if groups is None else GroupKFold
    runs = (splitter(10, shuffle=True, random_state=seed) for seed in range(shuffles))
    predictions = [cross_val_predict(model, X, y.to_numpy(), groups=groups, cv=cv) for cv in runs]
    scores = np.array([trait_report(y, each)[measure][: y.shape[1] + 1] for each in predictions])
    odd = np.mean([trait_report(y[1::2], each[1::2])[measure]["mean"] for each in predictions])
    by_shuffle = ", ".join(f"{score:.4f}" for score in scores[:, -1])
    row(name, *(f"{score:.4f}" for score in [*scores.mean(axis=0), odd]), by_shuffle)


def essays(path, cache):
    X, y = load_users(path, label_column=ESSAY_TRAITS, return_X_y=True)
    peer = make_pipeline(clone(TUNED_PEER.vectorizer), MultiOutputClassifier(TUNED_PEER.classifier))
    header("accuracy", *ESSAY_TRAITS, *MEANS)
    report("tuned peer", peer, plain_masking(X), y, "accuracy", 5)
    report("MBTIClassifier", MBTIClassifier(), X, y, "accuracy", 5)
    if cache:
        model = MBTIClassifier(encoder=PostEncoder(cache=cache, verbose=0))
        report("MBTIClassifier with MiniLM", model, X, y, "accuracy", 5)


def questionnaires(path):
    X, y = load_users(path, label_column=SCORES, return_X_y=True)
    # Users whose five scores are equal may be one person, so they share a fold.
    groups = y.groupby(SCORES).ngroup()
    peer = make_pipeline(clone(TUNED_PEER.vectorizer), RidgeCV(np.logspace(-2, 2, 9)))
    header(f"{path}, R²", *SCORES, *MEANS)
    report("TF-IDF, RidgeCV", peer, plain_masking(X), y, "r2", 3, groups)
    report("TraitRegressor", TraitRegressor(), X, y, "r2", 3, groups)
    shuffled = y.sample(frac=1, random_state=0)
    report("TraitRegressor, shuffled scores", TraitRegressor(), X, shuffled, "r2", 3, groups)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--essays")
    parser.add_argument("--cache")
    parser.add_argument("--scores", nargs="+", default=[])
    args = parser.parse_args()
    for path in args.scores:
        questionnaires(path)
    if args.essays:
        essays(args.essays, args.cache)


if __name__ == "__main__":
    main()
