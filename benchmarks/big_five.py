"""Score the Big Five beside plain scikit-learn, in ten folds.

    python -m benchmarks.big_five --essays essays.csv.gz --pan pan15_en.csv.gz [--cache FOLDER]

With --cache, the essays are also scored with MiniLM's vectors, which are kept in that folder.
"""

import argparse

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.common import header, row
from benchmarks.peers import TUNED_PEER, plain_masking
from mbtikit import MBTIClassifier, PostEncoder, TraitRegressor
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_report

ESSAY_TRAITS = ["cEXT", "cNEU", "cAGR", "cCON", "cOPN"]
PAN_TRAITS = ["extroverted", "stable", "agreeable", "open", "conscientious"]
MEANS = ["mean", "mean of the odd rows", "mean of each shuffle"]


def report(name, model, X, y, measure, shuffles):
    """Print scores averaged over shuffles of the folds. The odd essays were kept out of tuning."""
    runs = (KFold(10, shuffle=True, random_state=seed) for seed in range(shuffles))
    predictions = [cross_val_predict(model, X, y.to_numpy(), cv=cv) for cv in runs]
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


def pan(path):
    X, y = load_users(path, label_column=PAN_TRAITS, return_X_y=True)
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=3)
    peer = make_pipeline(vectorizer, RidgeCV(np.logspace(-2, 2, 9)))
    header("R²", *PAN_TRAITS, *MEANS)
    report("TF-IDF, RidgeCV", peer, plain_masking(X), y, "r2", 3)
    report("TraitRegressor", TraitRegressor(), X, y, "r2", 3)
    shuffled = y.sample(frac=1, random_state=0)
    report("TraitRegressor, shuffled scores", TraitRegressor(), X, shuffled, "r2", 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--essays", "--pan", "--cache"):
        parser.add_argument(option)
    args = parser.parse_args()
    if args.pan:
        pan(args.pan)
    if args.essays:
        essays(args.essays, args.cache)


if __name__ == "__main__":
    main()
