"""Predict gender on one language of a PAN corpus: python pan_gender.py FOLDER."""

import sys

from mbtikit import MBTIClassifier, SubwordLogisticClassifier
from mbtikit.datasets import load_pan
from mbtikit.evaluation import compare

X, y = load_pan(sys.argv[1], return_X_y=True)

models = {"subword vectors": SubwordLogisticClassifier(), "n-grams": MBTIClassifier()}
print(compare(models, X, y, cv=3)[["accuracy", "f1", "f1_low", "f1_high"]].round(3))
