"""What each command does."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

import mbtikit
from mbtikit._core.target import letters_of
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.cli._arguments import FILE_OPTIONS, MODELS
from mbtikit.cli._model_files import load_model, save_model
from mbtikit.cli._output import chosen_format, emit, rendered
from mbtikit.inspection._linear_forms import through, unwrap
from mbtikit.meta._member_input import text_for


def evaluate(args: Namespace) -> None:
    models = {name: _model(name, args) for name in args.model or ["mbti"]}
    users = _labelled_users(args)
    table = mbtikit.evaluation.compare(models, users.data, users.target, cv=args.folds)
    emit(rendered(table.reset_index(), chosen_format(args)), args)


def audit(args: Namespace) -> None:
    users = _labelled_users(args)
    found = mbtikit.evaluation.audit(users.data, users.target, cv=args.folds)
    if (form := chosen_format(args)) == "table":
        emit(f"{found}\n", args)
        return
    pairs = zip(found.duplicates["first"], found.duplicates["second"], strict=True)
    rows = [
        ("users", "all", found.n_users),
        ("users", "naming own type", found.n_naming_own_type),
        *(("macro-F1", *item) for item in found.scores.items()),
        *(("class share", *item) for item in found.skew.items()),
        *(("label of the nearest user", *item) for item in found.neighbour_agreement.items()),
        *((f"token for {row.answer}", row.token, row.share) for row in found.tokens.itertuples()),
        *(("duplicate", users.ids[first], users.ids[second]) for first, second in pairs),
    ]
    emit(
        rendered(pd.DataFrame(rows, columns=["finding", "item", "value"], dtype=object), form), args
    )


def fit(args: Namespace) -> None:
    model, users = _model(args.model, args), _labelled_users(args)
    save_model(model.fit(users.data, users.target), args.output)
    print(f"Fitted {args.model} on {len(users.ids)} users, and saved it as {args.output}.")


def predict(args: Namespace) -> None:
    model, users = load_model(args.saved), _users(args, type_column=None)
    X, (steps, classifier) = text_for(model, users.data, "auto"), unwrap(model)
    table = pd.DataFrame({"id": users.ids})
    if hasattr(classifier, "predict_trait_proba") and classifier._has_trait_heads:
        probabilities = classifier.predict_trait_proba(through(steps, X))
        # The type is spelt from the probabilities, so that the two always agree.
        table["type"] = list(map("".join, letters_of(probabilities > 0.5)))
        table[[f"p_{trait[0]}" for trait in mbtikit.TRAITS]] = probabilities
    else:
        table["type"] = model.predict(X)
    emit(rendered(table, chosen_format(args)), args)


def _model(name: str, args: Namespace) -> Any:
    model = getattr(mbtikit, MODELS[name])().set_params(**dict(args.param))
    return mbtikit.MultiTraitWrapper(model) if isinstance(model, ClassicalClassifier) else model


def _users(args: Namespace, **defaults: Any) -> Bunch:
    _check_output(args)
    given = {name: value for name, value in vars(args).items() if name in FILE_OPTIONS}
    return mbtikit.datasets.load_users(args.file, **defaults | given)


def _labelled_users(args: Namespace) -> Bunch:
    if (users := _users(args)).target is None:
        raise ValueError(f"{args.file} has no column of types. Name it with type_column=.")
    return users


def _check_output(args: Namespace) -> None:
    """Fail before the work, not after it."""
    if (path := args.output) is None:
        return
    fitting, suffix = args.command == "fit", path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".tsv", ".parquet", *(".csv", ".json") * fitting):
        names = ".skops" if fitting else ".csv or .json"
        raise ValueError(f"{path}: this result is not written as {suffix}. Name it {names}.")
    inputs = [vars(args)[name] for name in ("file", "saved") if name in args]
    if path.exists() and (not path.is_file() or any(map(path.samefile, inputs))):
        raise ValueError(f"{path} is an input, or not a plain file. Choose another output.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")
