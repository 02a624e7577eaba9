"""Score the default Transformer-MD, its network alone, `MBTIClassifier` and the tuned peer.

python -m benchmarks.transformer_accuracy forum.csv.gz reddit.csv.gz --folds 4
"""

import argparse
import copy
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from benchmarks.common import folds, header, row, take, timed, trait_scores
from benchmarks.peers import TUNED_PEER, plain_masking
from mbtikit import TRAITS, MBTIClassifier, TransformerMDClassifier
from mbtikit._core.mbti import letters_of, poles_of
from mbtikit.datasets import load_users


class BothWays(TransformerMDClassifier):
    """Also works out what ``word_features=False`` would give, whose network is the same."""

    def _mix_in_words(self, validation, split, earlier_words):
        self._calibrate(validation.scores, split)
        self.own_calibration_ = self.calibration_
        return super()._mix_in_words(validation, split, earlier_words)

    def both(self, X):
        users, model = self.readable(X), copy.copy(self)
        network = self._network_scores(users)
        model._network_scores = lambda _: network
        mixed = self.calibration_.apply(model._scores(users))
        return mixed.outputs, self.own_calibration_.apply(network).outputs


def log_odds(X, y, unseen, params):
    """Yield each model's name, its seconds to fit and its (users, traits) scores."""
    seconds, peer = timed(lambda: clone(TUNED_PEER).fit(X, y))
    features = peer.vectorizer_.transform(plain_masking(unseen))
    yield (
        "tuned peer",
        seconds,
        np.transpose([c.decision_function(features) for c in peer.classifiers_]),
    )
    seconds, words = timed(lambda: MBTIClassifier().fit(X, y))
    yield "MBTIClassifier", seconds, words.assess(unseen).outputs
    seconds, model = timed(lambda: BothWays(verbose=0, **params).fit(X, y))
    print(f"kept epoch {model.best_epoch_}, word share {model.word_share_:.2f}", file=sys.stderr)
    for record in model.history_:
        print({key: round(value, 3) for key, value in record.items()}, file=sys.stderr)
    for name, scores in zip(
        ["Transformer-MD", "its network alone"], model.both(unseen), strict=True
    ):
        yield name, seconds, scores


def report(users, name, y, scores, note=""):
    auc = 100 * roc_auc_score(poles_of(y), scores)
    row(users, name, *trait_scores(y, letters_of(scores > 0)), f"{auc:.1f}", note)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--folds", type=int, default=1, help="how many of the 4")
    parser.add_argument("--model", default=TransformerMDClassifier().model_name)
    args = parser.parse_args()
    header("users", "model", *TRAITS, "F1", "AUC", "fit")
    for path in args.files:
        X, y = load_users(path, return_X_y=True)
        splits, pooled = folds(y)[: args.folds], defaultdict(list)
        for fold, (train, test) in enumerate(splits):
            given = take(X, train), y[train], take(X, test), {"model_name": args.model}
            for name, seconds, scores in log_odds(*given):
                pooled[name].append(scores)
                report(f"{path.name}, fold {fold}", name, y[test], scores, f"{seconds:.0f} s")
        tested = np.concatenate([test for _, test in splits])
        for name, parts in pooled.items() if len(splits) > 1 else ():
            report(f"{path.name}, pooled", name, y[tested], np.vstack(parts))


if __name__ == "__main__":
    main()
