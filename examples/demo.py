"""Explain a diary with the ready model, then train two others: python demo.py [FILE]."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_validate

from mbtikit import TRAITS, MultiTraitWrapper, TfidfSVMClassifier, TransformerMDClassifier
from mbtikit.cli import main
from mbtikit.datasets import load_users, make_users
from mbtikit.metrics import trait_f1_score, trait_scorers

# Few enough users for Transformer-MD to finish in minutes on two CPU cores.
MOST_TRAINING_USERS, MOST_TEST_USERS = 150, 80

print("$ mbtikit explain examples/diary.txt", flush=True)
if status := main(["explain", str(Path(__file__).with_name("diary.txt"))]):
    sys.exit(status)

print("\nNow training models of our own.")
if len(sys.argv) > 1:
    X, y = load_users(sys.argv[1], return_X_y=True)
    print(f"{len(X)} users from {sys.argv[1]}.")
else:
    X, y = make_users(n_users=300, n_posts=10, random_state=0)
    print(f"{len(X)} made-up users with a planted signal: real people score far lower.")
    print("For a real file, run: make demo DATA=file")
X = pd.Series(X)

svm = MultiTraitWrapper(TfidfSVMClassifier())
folds = KFold(5, shuffle=True, random_state=0)
results = cross_validate(svm, X, y, cv=folds, scoring=trait_scorers)
table = {f"SVM, 5 folds of {len(X)}": [results[f"test_{name}"].mean() for name in trait_scorers]}

shuffled = np.random.default_rng(0).permutation(len(X))
n_test = min(len(X) // 4, MOST_TEST_USERS)
test, train = shuffled[:n_test], shuffled[n_test:][:MOST_TRAINING_USERS]
transformer = TransformerMDClassifier()
for name, model in {"SVM": svm, "Transformer-MD": transformer}.items():
    predicted = model.fit(X[train], y[train]).predict(X[test])
    scores = [trait_f1_score(y[test], predicted, trait=trait) for trait in (*TRAITS, None)]
    table[f"{name}, fit on {len(train)}, scored on {len(test)}"] = scores

print("\nMacro-F1 (guessing scores about 0.5)")
print(pd.DataFrame(table, index=list(trait_scorers)).T.round(3))

user = [X[test[0]]]
print(f"\nAn unseen {y[test[0]]} user is predicted as {transformer.predict(user)[0]}:")
for trait, probability in zip(TRAITS, transformer.predict_trait_proba(user)[0], strict=True):
    print(f"  P({trait[0]}) = {probability:.2f}")
