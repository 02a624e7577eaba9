"""Direct calls. Each part yields (work, input, our call, the plain call)."""

import re
import tempfile
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
from nltk.tokenize import TweetTokenizer
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

import mbtikit
from benchmarks.breadth.inputs import ONE_BY_ONE
from benchmarks.peers import DEFAULT_PEER, TUNED_PEER, WIDE_PEER, Peer, plain_masking
from mbtikit import MBTIClassifier, MultiTraitWrapper, PostVectorizer, evaluation, inspection
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import load_pan, load_users, split_posts
from mbtikit.metrics import trait_f1_score, trait_report


def fit_and_predict(model, X, y):
    return lambda: clone(model).fit(X, y).predict(X)


def mask_posts(X):
    return [plain_masking([post] for post in user) for user in X]


def normalize_posts(X):
    tokenize, url, number = (
        TweetTokenizer(preserve_case=False).tokenize,
        re.compile(r"https?://\S+"),
        re.compile(r"\b\d+\b"),
    )
    return [
        " ".join(tokenize(number.sub("_number_", url.sub("_url_", text))))
        for text in plain_masking(X)
    ]


def text(inputs):
    pairs = {
        "TypeMasker": (mbtikit.TypeMasker(), mask_posts),
        "PostNormalizer": (mbtikit.PostNormalizer(), normalize_posts),
        "PostVectorizer": (
            PostVectorizer(),
            lambda X: TfidfVectorizer().fit_transform(plain_masking(X)),
        ),
    }
    for work, (ours, plain) in pairs.items():
        for shape, (X, _) in inputs.shapes(everyone=work != "PostNormalizer").items():
            yield work, shape, partial(ours.fit_transform, X), partial(plain, X)
        yield work, ONE_BY_ONE, *inputs.one_by_one(ours.fit_transform, plain)


def classical(inputs):
    from xgboost import XGBClassifier

    pairs = {
        "SVM": (MultiTraitWrapper(mbtikit.TfidfSVMClassifier()), DEFAULT_PEER),
        "Naive Bayes": (
            MultiTraitWrapper(mbtikit.NaiveBayesClassifier()),
            Peer(TfidfVectorizer(), MultinomialNB()),
        ),
        "SGD": (
            MultiTraitWrapper(mbtikit.BagOfWordsSGDClassifier()),
            Peer(TfidfVectorizer(), SGDClassifier()),
        ),
        "XGBoost": (
            MultiTraitWrapper(mbtikit.TfidfXGBClassifier()),
            Peer(TfidfVectorizer(), XGBClassifier()),
        ),
        "MBTIClassifier": (MBTIClassifier(), WIDE_PEER),
    }
    for work, pair in pairs.items():
        # The other two have benchmarks of their own on whole files, which take minutes.
        shapes = inputs.shapes(everyone=work not in ("XGBoost", "MBTIClassifier"))
        for shape, (X, y) in list(shapes.items())[: 1 if work == "XGBoost" else None]:
            yield f"{work}, fit and predict", shape, *(fit_and_predict(m, X, y) for m in pair)
        predictors = [clone(model).fit(*inputs.some).predict for model in pair]
        yield f"{work}, predict", ONE_BY_ONE, *inputs.one_by_one(*predictors)


def regressor(inputs):
    X, y = inputs.some
    scores = poles_of(y) + np.random.default_rng(0).normal(size=(len(y), 4))
    plain = make_pipeline(clone(WIDE_PEER.vectorizer), RidgeCV())
    yield (
        "TraitRegressor, fit and predict",
        "200 users",
        fit_and_predict(mbtikit.TraitRegressor(), X, scores),
        lambda: plain.fit(plain_masking(X), scores).predict(plain_masking(X)),
    )


def subword(inputs):
    import fasttext

    def embed(vectors, X):
        posts = ([post.split() or [""] for post in user] for user in mask_posts(X))
        word = vectors.get_word_vector
        return [
            np.mean([np.mean(list(map(word, p)), axis=0) for p in user], axis=0) for user in posts
        ]

    def plain_fit(X, y):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "posts.txt")
            path.write_text("\n".join(plain_masking(X)), encoding="utf-8")
            vectors = fasttext.train_unsupervised(
                str(path), dim=300, bucket=200_000, thread=1, verbose=0
            )
        features = embed(vectors, X)
        return vectors, [LogisticRegression().fit(features, poles) for poles in poles_of(y).T]

    X, y, fitted = inputs.X[:60], inputs.y[:60], {}
    model = MultiTraitWrapper(mbtikit.SubwordLogisticClassifier())
    yield (
        "subword, fit",
        "60 users",
        partial(model.fit, X, y),
        lambda: fitted.update(plain=plain_fit(X, y)),
    )
    vectors, heads = fitted["plain"]

    def plain_predict(X):
        features = embed(vectors, X)
        return [head.predict(features) for head in heads]

    for shape, (X, _) in inputs.shapes(60).items():
        yield "subword, predict", shape, partial(model.predict, X), partial(plain_predict, X)
    yield "subword, predict", ONE_BY_ONE, *inputs.one_by_one(model.predict, plain_predict)


def loaders(inputs):
    def by_user(read, path):
        return [
            cell.split("|||") if isinstance(cell, str) else list(cell)
            for cell in read(path)["posts"]
        ]

    def by_post(path):
        return pd.read_csv(path).groupby("author", sort=False).agg({"text": list, "type": "first"})

    def pan(folder):
        truth = dict(line.split(":::") for line in (folder / "truth.txt").read_text().split())
        return [
            [d.text for d in ElementTree.parse(folder / f"{a}.xml").iter("document")] for a in truth
        ]

    lists, everyone = (
        pd.DataFrame({"type": inputs.y, "posts": inputs.X}),
        f"all {len(inputs.X):,} users",
    )
    joined = lists.assign(posts=lists.posts.map("|||".join))
    cells = joined[:200].assign(
        posts=joined.posts.str.replace(r"[\x00-\x1f]", " ", regex=True).str[:30_000]
    )
    formats = {
        "users.csv": (joined.to_csv, partial(by_user, pd.read_csv)),
        "posts.csv": (
            partial(
                lists.explode("posts").rename(columns={"posts": "text"}).to_csv,
                index_label="author",
            ),
            by_post,
        ),
        "users.jsonl": (
            partial(lists.to_json, orient="records", lines=True),
            partial(by_user, partial(pd.read_json, lines=True)),
        ),
        "users.parquet": (lists.to_parquet, partial(by_user, pd.read_parquet)),
        "users.xlsx": (cells.to_excel, partial(by_user, pd.read_excel)),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, (write, plain) in formats.items():
            write(folder / file)
            given = "200 users" if file.endswith("xlsx") else everyone
            yield (
                f"load_users, {file}",
                given,
                partial(load_users, folder / file),
                partial(plain, folder / file),
            )
        for author, cell in enumerate(cells.posts):
            posts = "".join(f"<document>{escape(post)}</document>" for post in cell.split("|||"))
            (folder / f"{author}.xml").write_text(f"<author>{posts}</author>", encoding="utf-8")
        (folder / "truth.txt").write_text("\n".join(f"{author}:::male" for author in range(200)))
        yield "load_pan", "200 users", partial(load_pan, folder), partial(pan, folder)
    yield (
        "split_posts",
        everyone,
        partial(split_posts, inputs.X, inputs.y),
        lambda: lists.explode("posts").posts.tolist(),
    )


def tools(inputs):
    def score(truth, predicted):
        return np.mean(
            [
                f1_score([t[i] for t in truth], [p[i] for p in predicted], average="macro")
                for i in range(4)
            ]
        )

    def bootstrap(truth, predicted, n_resamples):
        samples = np.random.default_rng(0).integers(len(truth), size=(n_resamples, len(truth)))
        return np.quantile(
            [score(truth[rows], predicted[rows]) for rows in samples], [0.025, 0.975]
        )

    def plain_compare():
        return bootstrap(y, cross_val_predict(DEFAULT_PEER, X, y, cv=KFold(5)), 100)

    def plain_audit():
        for _ in ("masked", "unmasked"):
            score(y, cross_val_predict(DEFAULT_PEER, X, y, cv=KFold(5)))
        NearestNeighbors(n_neighbors=1).fit(
            TfidfVectorizer(ngram_range=(1, 2)).fit_transform(plain_masking(X))
        ).kneighbors()

    def plain_terms():
        terms = peer.vectorizer_.get_feature_names_out()
        ends = np.r_[:10, -10:0]
        return pd.DataFrame([terms[c.coef_[0].argsort()[ends]] for c in peer.classifiers_])

    def leave_out(user):
        features = peer.vectorizer_.transform(
            plain_masking([user[:i] + user[i + 1 :] for i in range(len(user))])
        )
        return [c.decision_function(features) for c in peer.classifiers_]

    (X, y), svm = inputs.some, MultiTraitWrapper(mbtikit.TfidfSVMClassifier())
    model, peer, guesses = clone(svm).fit(X, y), clone(TUNED_PEER).fit(X, y), y[::-1]
    yield (
        "trait_f1_score",
        "200 users",
        partial(trait_f1_score, y, guesses),
        partial(score, y, guesses),
    )
    yield (
        "trait_report",
        "200 users",
        partial(trait_report, y, guesses, n_resamples=100),
        partial(bootstrap, y, guesses, 100),
    )
    yield (
        "compare",
        "200 users",
        partial(evaluation.compare, {"svm": svm}, X, y, n_resamples=100, verbose=0),
        plain_compare,
    )
    yield "audit", "200 users", partial(evaluation.audit, X, y), plain_audit
    yield "top_terms", "200 users", partial(inspection.top_terms, model), plain_terms
    for shape, user in {
        "one user": inputs.user,
        "300 posts": inputs.shapes()["1,000 posts a user"][0][0][:300],
    }.items():
        yield "explain", shape, partial(inspection.explain, model, user), partial(leave_out, user)
