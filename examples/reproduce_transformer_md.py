"""Reproduce the Transformer-MD paper's experiments on a file of users.

    python reproduce_transformer_md.py mbti_1.csv --glove glove.6B.300d.txt   # needs a GPU
    python reproduce_transformer_md.py mbti_1.csv --small --rows table2 --studies order

Type words are removed, the users are split 60/20/20, and the best validation epoch is scored on
the test users. Each row is appended to --output as it finishes, and a rerun skips those rows.
"""

import argparse
import hashlib
import json
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from mbtikit import (
    TRAITS,
    HierarchicalGRUClassifier,
    LSTMClassifier,
    MultiTraitWrapper,
    TransformerConcatClassifier,
    recipes,
)
from mbtikit.datasets import load_users
from mbtikit.metrics import trait_f1_score, trait_report

# The paper's mean macro-F1 on the full Kaggle file.
TABLE_2 = {
    "tfidf_svm": 60.21,
    "tfidf_xgboost": 62.72,
    "glove_lstm_mean": 60.67,
    "gru_mla_bert": 65.76,
    "bert_concat": 60.61,
    "bert_concat_5": 63.00,
    "xlnet_concat": 60.78,
    "bert_cls_mean": 65.86,
    "xlnet_cls_mean": 66.62,
    "bert_da": 68.17,
    "xlnet_da": 68.69,
    "transformer_md_cls_mean": 68.73,
    "transformer_md": 70.47,
}
MD = recipes.transformer_md
ROWS = {name: (getattr(recipes, name), published) for name, published in TABLE_2.items()} | {
    "no_shared_position": (partial(MD, shared_position=False), 69.48),
    "no_segment": (partial(MD, segment_embedding=False), 69.47),
    "bert_cls_attention": (partial(recipes.bert_da, pooling="cls_attention"), 66.37),
    "xlnet_cls_attention": (partial(recipes.xlnet_da, pooling="cls_attention"), 67.19),
    "transformer_md_cls_attention": (partial(MD, pooling="cls_attention"), 69.56),
    **{f"depth_{depth}": (partial(MD, fusion_layers=depth), None) for depth in range(7)},
}
SETS = {
    "table2": list(TABLE_2),
    "table3": ["transformer_md", "xlnet_da", "no_shared_position", "no_segment"],
    "table4": [name for name in ROWS if "cls" in name] + ["bert_da", "xlnet_da", "transformer_md"],
    "depth": [name for name in ROWS if name.startswith("depth")],
}
SMALL_POSTS, SMALL_STUDY_USERS = 12, 100


def shrink(name, model):
    """Give a recipe MiniLM, the training set-up of mbtikit's defaults, and a CPU's budget."""
    if isinstance(model, MultiTraitWrapper):
        return model.set_params(estimator__class_weight="auto")
    defaults = type(model)().get_params()
    kept = {"pooling", "n_orders", "shared_position", "segment_embedding", "vectors"}
    kept |= {"truncate", "validation_fraction", "max_posts", "word_features"}
    if name.startswith("depth") or getattr(model, "fusion_layers", None) == 0:
        kept.add("fusion_layers")
    model.set_params(**{key: value for key, value in defaults.items() if key not in kept})
    if isinstance(model, TransformerConcatClassifier):
        model.set_params(max_length=192)
    if not isinstance(model, LSTMClassifier | HierarchicalGRUClassifier):
        model.set_params(max_epochs=2)
    return model


def build(name, args):
    model = ROWS[name][0]()
    if args.small:
        model = shrink(name, model)
    given = {"vectors": args.glove} | {
        key: value
        for key, value in {"model_name": args.model, "max_epochs": args.epochs}.items()
        if value is not None
    }
    return model.set_params(**{k: v for k, v in given.items() if k in model.get_params()})


def order_study(model, X, y):
    """Figure 4: score the training users in their own order, and in five random ones."""
    rng, X = np.random.default_rng(0), [posts[: model.max_posts] for posts in X]
    given = model.predict_traits(X)
    shuffled = [
        model.predict_traits([[posts[i] for i in rng.permutation(len(posts))] for posts in X])
        for _ in range(5)
    ]
    return {
        "given order": trait_f1_score(y, given),
        "random orders": np.mean([trait_f1_score(y, letters) for letters in shuffled]),
        "letters changed": np.mean(shuffled != given),
    }


def link_study(model, X, y):
    """Figure 5: score the test users with only their strongest links between posts."""
    shares = np.linspace(0, 1, 6)
    return {f"{share:.0%}": model.with_top_links(share).score(X, y) for share in shares}


def studies_of(name, args):
    fits = {
        "order": "concat" in name or name == "transformer_md",
        "links": name == "transformer_md",
    }
    return [study for study in fits if study in args.studies and fits[study]]


def run(model, X, y, studies, args):
    def part(rows):
        return [X[row] for row in rows], y[rows]

    train, test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
    train = np.random.default_rng(0).permutation(train)
    if isinstance(model, MultiTraitWrapper):
        train = train[: len(train) * 3 // 4]  # the others hold a quarter out themselves
    start = time.perf_counter()
    model.fit(*part(train))
    record = {"seconds": time.perf_counter() - start}
    report = trait_report(y[test], model.predict(part(test)[0]))
    record["f1"] = report.loc[[*TRAITS, "mean"], ["f1", "f1_low", "f1_high"]].to_numpy().tolist()
    record["history"] = getattr(model, "history_", [])
    if "order" in studies:
        record["order"] = order_study(
            model, *part(train[: SMALL_STUDY_USERS if args.small else None])
        )
    if "links" in studies:
        record["links"] = link_study(model, *part(test))
    return record


def finished(path):
    """Return the saved records by key. A line cut short by an interruption is run again."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    records = [json.loads(line) for line in lines if line.endswith('"end": true}')]
    return {record["key"]: record for record in records}


def show(name, record):
    scores = [
        f"{100 * f1:.1f} ({100 * low:.0f}-{100 * high:.0f})" for f1, low, high in record["f1"]
    ]
    cells = [name, *scores, f"{record['seconds']:.0f} s", str(ROWS[name][1] or "")]
    print("|", " | ".join(cells), "|", flush=True)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=[*SETS, *ROWS],
        default=list(SETS),
        metavar="ROW",
        help=", ".join([*SETS, *ROWS]),
    )
    parser.add_argument(
        "--studies", nargs="*", choices=["order", "links"], default=["order", "links"]
    )
    parser.add_argument(
        "--small", action="store_true", help=f"MiniLM on {SMALL_POSTS} posts a user"
    )
    parser.add_argument("--glove", help="without it, the LSTM learns its embeddings from nothing")
    parser.add_argument("--model", help="another backbone for every row")
    parser.add_argument("--posts", type=int, help="keep this many posts of each user")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--output", type=Path, default=Path("transformer_md_results.jsonl"))
    args = parser.parse_args(argv)
    X, y = load_users(args.file, return_X_y=True)
    X = [posts[: args.posts or (SMALL_POSTS if args.small else None)] for posts in X]
    data = hashlib.sha256(json.dumps([X, y.tolist()]).encode()).hexdigest()
    done, notes = finished(args.output), []
    print("| row |", " | ".join(TRAITS), "| mean | fit | published |\n" + "| --- " * 8 + "|")
    for name in dict.fromkeys(row for given in args.rows for row in SETS.get(given, [given])):
        model, studies = build(name, args), studies_of(name, args)
        # Rows that are one model under two names are fitted once; changed settings are rerun.
        settings = repr([data, type(model), sorted(model.get_params().items()), studies])
        key = hashlib.sha256(settings.encode()).hexdigest()
        if key not in done:
            done[key] = {"row": name, "key": key, **run(model, X, y, studies, args), "end": True}
            with args.output.open("a", encoding="utf-8") as file:
                print("\n" + json.dumps(done[key]), file=file, flush=True)
                os.fsync(file)
        show(name, done[key])
        for study in studies:
            figures = (f"{label} {100 * value:.1f}" for label, value in done[key][study].items())
            notes.append(f"{name}, {study}: {', '.join(figures)}")
        if name == "glove_lstm_mean" and not args.glove:
            notes.append(f"{name} had no GloVe vectors; pass --glove.")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
