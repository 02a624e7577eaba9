"""Save a small model of each family in today's format: python -m tests.saved_models.make.

It writes only the files that are missing, because a released format's files never change.
"""

import contextlib
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

import mbtikit
from mbtikit import MultiTraitWrapper, PostNormalizer, PostVectorizer, SubwordEmbedder
from mbtikit._core.estimator import FORMAT_VERSION
from mbtikit.datasets import make_users
from tests.estimators import labels_for

FOLDER = Path(__file__).parent
UNSEEN = [["A quiet INTJ day, 3 plans :)", "logic and proof"], "party friends año unheardof", ""]


def output(model):
    if is_regressor(model):
        return model.predict(UNSEEN)
    return (
        np.array(model.predict_proba(UNSEEN)) if is_classifier(model) else model.transform(UNSEEN)
    )


def models():
    bag = PostVectorizer(
        ngram_range=(1, 2), normalizer=PostNormalizer(), max_words=60, skip_grams=1, capitals=True
    )
    neural = {"max_epochs": 1, "max_length": 24, "precision": "float32", "verbose": 0}
    encoder = mbtikit.PostEncoder(model_name="bert", max_length=24, precision="float32")
    earlier = mbtikit.MBTIClassifier().fit(*make_users(40, n_posts=2, signal=0.4, random_state=1))
    return {
        "masker": mbtikit.TypeMasker(),
        "svm": MultiTraitWrapper(mbtikit.TfidfSVMClassifier()),
        "naive_bayes": MultiTraitWrapper(mbtikit.NaiveBayesClassifier(vectorizer=bag)),
        "sgd": mbtikit.BagOfWordsSGDClassifier(),
        "xgboost": MultiTraitWrapper(
            mbtikit.TfidfXGBClassifier(n_estimators=5, colsample_bytree=1)
        ),
        "subword": mbtikit.SubwordLogisticClassifier(embedder=SubwordEmbedder(dim=8, buckets=200)),
        "recommended": mbtikit.MBTIClassifier(encoder=encoder),
        "prior": mbtikit.MBTIClassifier(prior=FrozenEstimator(earlier)),
        "table": mbtikit.MBTIClassifier(class_weight=[{"y": 2}, {True: 3}]),
        "regressor": mbtikit.TraitRegressor(),
        "transformer_md": mbtikit.TransformerMDClassifier(model_name="xlnet", **neural),
        **{
            kind: mbtikit.TransformerMDClassifier(model_name=kind, word_features=False, **neural)
            for kind in ("modernbert", "mpnet", "roberta")
        },
        "stock": mbtikit.TransformerMDClassifier(
            model_name="gpt2", fusion_layers=0, word_features=False, **neural
        ),
        "concat": mbtikit.TransformerConcatClassifier(model_name="bert", **neural),
        "gru": mbtikit.HierarchicalGRUClassifier(model_name="bert", hidden_size=4, **neural),
        "lstm": mbtikit.LSTMClassifier(embedding_size=4, hidden_size=8, **neural),
    }


if __name__ == "__main__":
    from tests.tiny_models import build_backbone

    target = FOLDER.resolve() / f"format_{FORMAT_VERSION}"
    target.mkdir(exist_ok=True)
    X, y = make_users(40, n_posts=2, signal=0.4, random_state=0)
    table = pd.DataFrame(
        {"outgoing": np.where(y < "I", "y", "n"), "logical": ["T" in t for t in y]}
    )
    # Relative names keep this machine's paths out of the files.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for kind in ("bert", "xlnet", "modernbert", "mpnet", "roberta", "gpt2"):
            build_backbone(kind, kind, width=8)
        for name, model in models().items():
            if not (path := target / f"{name}.joblib").exists():
                model.fit(X, table if name == "table" else labels_for(model, y))
                joblib.dump((model, output(model)), path, compress=9)
