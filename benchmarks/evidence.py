"""Check that confidence follows evidence, on unseen users.

python -m benchmarks.evidence forum.csv.gz reddit.csv.gz --foreign korean.csv.gz
"""

import argparse
import unicodedata
import warnings
from pathlib import Path

import numpy as np

from benchmarks.common import folds, header, row, take
from mbtikit import MBTIClassifier, MultiTraitWrapper, TfidfSVMClassifier
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_f1_score

MODELS = {"MBTIClassifier": MBTIClassifier(), "SVM": MultiTraitWrapper(TfidfSVMClassifier())}
_TYPESET = str.maketrans({"'": "’", '"': "”", " ": "\u00a0"})
READINGS = {
    "whole": lambda posts: posts,
    "five posts": lambda posts: posts[:5],
    "typeset": lambda posts: [unicodedata.normalize("NFD", p.translate(_TYPESET)) for p in posts],
}


def measure(model, X, y, foreign):
    letters, sure = {name: np.empty((len(y), 4), "U1") for name in READINGS}, []
    for train, test in folds(y):
        model.fit(take(X, train), y[train])
        for name, reading in READINGS.items():
            letters[name][test] = model.predict_traits(list(map(reading, take(X, test))))
        sure.append(np.mean(abs(model.predict_trait_proba(foreign) - 0.5) > 0.2))
    whole, five, typeset = letters.values()
    move = abs((whole == list("ESTJ")).mean(axis=0) - (five == list("ESTJ")).mean(axis=0)).max()
    return (
        f"{np.mean(sure):.1%}",
        f"{100 * move:.1f}",
        f"{(whole != typeset).any(axis=1).mean():.1%}",
        *(f"{100 * trait_f1_score(y, each):.1f}" for each in (five, whole)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--foreign", type=Path, required=True, help="users in another script")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*no text that this model can read")
    foreign = load_users(args.foreign).data[:500]
    columns = "foreign letters over 0.7", "largest move", "typography", "F1, five posts", "F1"
    header("file", "model", *columns)
    for path in args.files:
        X, y = load_users(path, return_X_y=True)
        for name, model in MODELS.items():
            row(path.name, name, *measure(model, X, y, foreign))


if __name__ == "__main__":
    main()
