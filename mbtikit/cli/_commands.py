"""What each command does."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

import mbtikit
from mbtikit._core.mbti import letters_of
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.cli._arguments import MODELS
from mbtikit.cli._inputs import read_inputs
from mbtikit.cli._model_files import load_model, save_model
from mbtikit.cli._output import check_output, chosen_format, emit, rendered
from mbtikit.inspection._questions import through, unwrap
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
    check_output(args)
    model, users = load_model(args.saved), read_inputs(args, labelled=False)
    table = pd.concat([_answers(model, batch) for batch in users.batches], ignore_index=True)
    table.insert(0, "id", users.ids)
    emit(rendered(table, chosen_format(args)), args)


def _answers(model: Any, users: list[list[str]]) -> pd.DataFrame:
    X, (steps, classifier) = text_for(model, users, "auto"), unwrap(model)
    try:
        if not (hasattr(classifier, "predict_trait_proba") and classifier.per_trait_):
            return pd.DataFrame({"type": model.predict(X)})
        probabilities = classifier.predict_trait_proba(through(steps, X))
    except (IndexError, KeyError, TypeError, ValueError) as error:
        cause = str(error).partition(":")[0][:200]  # other libraries go on to quote the posts
        raise ValueError(f"This model cannot predict from posts alone: {cause}") from None
    table = pd.DataFrame(probabilities, columns=[f"p_{trait[0]}" for trait in mbtikit.TRAITS])
    # The type is spelt from the probabilities, so that the two always agree.
    table.insert(0, "type", list(map("".join, letters_of(probabilities > 0.5))))
    return table


def _model(name: str, args: Namespace) -> Any:
    model = getattr(mbtikit, MODELS[name])().set_params(**dict(args.param))
    return mbtikit.MultiTraitWrapper(model) if isinstance(model, ClassicalClassifier) else model


def _labelled_users(args: Namespace) -> Bunch:
    check_output(args)
    if (folds := vars(args).get("folds", 2)) < 2:
        raise ValueError(f"--folds must be at least 2; got {folds}.")
    users = read_inputs(args, labelled=True).whole()
    if "folds" in args and folds > len(users.ids):
        raise ValueError(f"--folds {folds} needs that many users, but there are {len(users.ids)}.")
    return users
