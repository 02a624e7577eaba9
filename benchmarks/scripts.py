"""Masking and accuracy on Korean users: python -m benchmarks.scripts korean.csv.gz."""

import argparse
import re
import unicodedata
import warnings
from collections import Counter

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.common import fit_predict, folds, header, row
from benchmarks.peers import Peer
from mbtikit import MBTIClassifier, TypeMasker
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_f1_score

# Not the mask's own pattern: this one goes by sounds, in decomposed Hangul, and finds ordinary
# words too. I or E, closed by N or S as spelt in any way; T or F with any vowel; then P or J.
_ANY_VOWEL, _N_OR_S = "[\u1161-\u1175]", "[\u11ab\u11b7\u11bc\u11ae\u11ba\u11bb\u11bd\u11c0]"
_SOUNDS_LIKE_A_TYPE = re.compile(
    f"\u110b[\u1175\u1166\u1162]{_N_OR_S} ?[\u1110\u1111\u1104\u1108]{_ANY_VOWEL}"
    f"(?:[\u11b8\u11c1]| ?[\u1111\u1108\u110c\u110d]{_ANY_VOWEL})"
    "|(?i:[ie][sn][tf][jp])"
)


def names_in(users):
    found = (_SOUNDS_LIKE_A_TYPE.findall(unicodedata.normalize("NFD", user)) for user in users)
    return [{unicodedata.normalize("NFC", name) for name in names} for names in found]


def masking(X):
    header("mask", "users with something that sounds like a type", "the commonest")
    for mask in (None, "types"):
        names = names_in(TypeMasker(mask=mask).transform(X))
        commonest = Counter(name for each in names for name in each).most_common(12)
        row(mask, f"{np.mean(list(map(bool, names))):.2%}", commonest)


def accuracy(X, y, repeats):
    masked = [user.split(" ||| ") for user in TypeMasker().transform(X)]
    models = {"MBTIClassifier": MBTIClassifier()} | {
        f"TF-IDF {analyzer} 1-3-grams": Peer(
            TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 3), min_df=2, sublinear_tf=True),
            LogisticRegression(class_weight="balanced"),
        )
        for analyzer in ("char_wb", "char")
    }
    with warnings.catch_warnings(action="ignore"):
        splitter = RepeatedStratifiedKFold(n_splits=4, n_repeats=repeats, random_state=7)
        splits = [folds(y)[0], *splitter.split(y, y)]
    header("model", "F1, users kept out of tuning", f"F1, {repeats} times four folds")
    for name, model in models.items():
        scores = [100 * trait_f1_score(y[s[1]], fit_predict(model, masked, y, s)) for s in splits]
        row(name, f"{scores[0]:.1f}", f"{np.mean(scores[1:]):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    users, types = load_users(arguments.file, return_X_y=True)
    masking(users)
    accuracy(users, np.asarray(types), arguments.repeats)
