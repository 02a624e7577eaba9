"""Time and score the classical estimators and text features beside plain scikit-learn.

    python -m benchmarks.classical forum.csv.gz reddit.csv.gz [--only svm features xgboost subword]

Both sides mask type codes inside the timing.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import mbtikit
from benchmarks.common import fit_predict, folds, header, race, report, row, timed
from benchmarks.peers import DEFAULT_PEER, TUNED_PEER, Peer, plain_masking
from mbtikit import MultiTraitWrapper, PostVectorizer, SubwordEmbedder
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_f1_score


def report_f1(file, name, estimator, X, y, n_folds=4):
    """Print the first fold's macro-F1 and the pooled one; return the first fold's time."""
    splits = folds(y)[:n_folds]
    times, predicted = zip(
        *(timed(lambda split=split: fit_predict(estimator, X, y, split)) for split in splits),
        strict=True,
    )
    note = f"F1 {100 * trait_f1_score(y[splits[0][1]], predicted[0]):.1f} on fold 0"
    if n_folds > 1:
        tested = np.concatenate([test for _, test in splits])
        note += f", {100 * trait_f1_score(y[tested], np.concatenate(predicted)):.1f} pooled"
    row(file, name, f"{note}; {times[0]:.1f} s a fold")
    return times[0]


def svm(file, X, y, args):
    ours, split = MultiTraitWrapper(mbtikit.TfidfSVMClassifier()), folds(y)[0]
    times = race(
        lambda: fit_predict(ours, X, y, split), lambda: fit_predict(DEFAULT_PEER, X, y, split)
    )
    report(file, "SVM fit and predict, against the default peer", *times)
    report_f1(file, "SVM", ours, X, y)
    report_f1(file, "default peer", DEFAULT_PEER, X, y)
    report_f1(file, "tuned peer", TUNED_PEER, X, y)


def others(file, X, y, args):
    for cls in (mbtikit.NaiveBayesClassifier, mbtikit.BagOfWordsSGDClassifier):
        report_f1(file, cls.__name__, MultiTraitWrapper(cls()), X, y)


def features(file, X, y, args):
    for params in ({"ngram_range": (1, 2)}, {"ngram_range": (2, 5), "analyzer": "char_wb"}):
        ours, theirs = PostVectorizer(**params), TfidfVectorizer(sublinear_tf=True, **params)
        times = race(
            lambda ours=ours: ours.fit_transform(X),
            lambda theirs=theirs: theirs.fit_transform(plain_masking(X)),
            repeats=2 if len(params) == 1 else 1,
        )
        report(file, f"TF-IDF {params}", *times)


def xgboost(file, X, y, args):
    from xgboost import XGBClassifier

    ours = report_f1(file, "XGBoost", MultiTraitWrapper(mbtikit.TfidfXGBClassifier()), X, y)
    peer = Peer(TfidfVectorizer(), XGBClassifier())
    theirs = report_f1(file, "default XGBoost", peer, X, y, args.slow_folds)
    report(file, "XGBoost fit and predict", ours, theirs)


def subword(file, X, y, args):
    model = MultiTraitWrapper(mbtikit.SubwordLogisticClassifier())
    report_f1(file, "subword logistic", model, X, y, args.slow_folds)


def embedding(file, X, y, args):
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        # Any trained model will do for timing; twelve threads initialise all of its memory.
        text, saved = Path(folder, "posts.txt"), Path(folder, "model.bin")
        text.write_text("\n".join(plain_masking(X[:500])), encoding="utf-8")
        model = fasttext.train_unsupervised(
            str(text), epoch=1, bucket=200_000, thread=12, verbose=0
        )
        model.save_model(str(saved))
        embedder = SubwordEmbedder(vectors=saved, normalizer=None).fit(X[:1])

    def loop():
        for user in X:
            posts = filter(None, map(str.split, plain_masking([post] for post in user)))
            means = [np.mean([model.get_word_vector(word) for word in p], axis=0) for p in posts]
            np.mean(means, axis=0)

    report(file, "embedding", race(lambda: embedder.transform(X))[0], timed(loop)[0])


def main():
    parts = {part.__name__: part for part in (svm, others, features, xgboost, subword, embedding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--slow-folds", type=int, default=1, help="folds for the slow models")
    args = parser.parse_args()
    header("file", "work", "result")
    for path in args.files:
        X, y = load_users(path, return_X_y=True)
        for name in args.only:
            parts[name](path.name, X, y, args)


if __name__ == "__main__":
    main()
