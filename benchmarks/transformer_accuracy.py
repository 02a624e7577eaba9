"""Score the default Transformer-MD beside the tuned peer.

python -m benchmarks.transformer_accuracy forum.csv.gz --folds 4
"""

import argparse
import sys

import numpy as np
from sklearn.base import clone

from benchmarks.common import folds, header, row, take, timed, trait_scores
from benchmarks.peers import TUNED_PEER
from mbtikit import TRAITS, TransformerMDClassifier
from mbtikit.datasets import load_users


def compare(model, X, y, n_folds):
    header("users", "model", *TRAITS, "mean", "fit")
    splits = folds(y)[:n_folds]
    for name, estimator in {"tuned peer": TUNED_PEER, "Transformer-MD": model}.items():
        predicted = []
        for fold, (train, test) in enumerate(splits):
            seconds, fitted = timed(lambda: clone(estimator).fit(take(X, train), y[train]))  # noqa: B023
            predicted.append(fitted.predict(take(X, test)))
            row(f"fold {fold}", name, *trait_scores(y[test], predicted[-1]), f"{seconds:.0f} s")
            for record in getattr(fitted, "history_", []):
                print({key: round(value, 3) for key, value in record.items()}, file=sys.stderr)
        tested = np.concatenate([test for _, test in splits])
        row("pooled", name, *trait_scores(y[tested], np.concatenate(predicted)), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--folds", type=int, default=1, help="how many of the 4")
    parser.add_argument("--model", default=TransformerMDClassifier().model_name)
    args = parser.parse_args()
    X, y = load_users(args.file, return_X_y=True)
    compare(TransformerMDClassifier(model_name=args.model), X, y, args.folds)


if __name__ == "__main__":
    main()
