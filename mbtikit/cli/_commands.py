"""What each command does."""

import io
from argparse import Namespace
from pathlib import Path
from typing import cast

import joblib
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor

import mbtikit
from mbtikit._core.files import JOBLIB_SUFFIXES, READY_MODEL, write_atomically
from mbtikit._core.messages import printable
from mbtikit._core.saving import load, save
from mbtikit._core.scoring import are_scores
from mbtikit._core.target import Target
from mbtikit._core.users import Users, user_chunks
from mbtikit.classical._base import FeatureClassifier
from mbtikit.cli._answers import READY_MODEL_WORTH, answers_of, english_only, with_doubts
from mbtikit.cli._arguments import MODELS
from mbtikit.cli._inputs import read_inputs
from mbtikit.cli._output import check_output, chosen_format, emit, rendered, say
from mbtikit.datasets._users import LoadedUsers
from mbtikit.inspection._explanation import WORTH
from mbtikit.inspection._report import as_page, as_text
from mbtikit.meta._member_input import text_for

# More whole numbers than this in one column may as well be scores as classes.
_MOST_NUMBERED_CLASSES = 16


def evaluate(args: Namespace) -> None:
    users = _labelled_users(args)
    names = args.model or [_usual(users.target)]
    models = {name: _model(name, users.target, args) for name in names}
    table: pd.DataFrame = mbtikit.evaluation.compare(
        models, users.data, users.target, cv=args.folds
    )
    emit(rendered(table.reset_index(), chosen_format(args)), args)


def audit(args: Namespace) -> None:
    users = _labelled_users(args)
    found = mbtikit.evaluation.audit(users.data, users.target, cv=args.folds)
    if (form := chosen_format(args)) == "table":
        emit(f"{found}\n", args)
        return
    pairs = zip(found.duplicates["first"], found.duplicates["second"], strict=True)
    measure = "R²" if are_scores(users.target) else "macro-F1"
    rows = [
        ("users", "all", found.n_users),
        ("users", "naming own type", found.n_naming_own_type),
        *((measure, *item) for item in found.scores.items()),
        *(("class share", *item) for item in found.skew.items()),
        *(("label of the nearest user", *item) for item in found.neighbour_agreement.items()),
        *((f"token for {row.answer}", row.token, row.share) for row in found.tokens.itertuples()),
        *(("duplicate", users.ids[first], users.ids[second]) for first, second in pairs),
    ]
    table = pd.DataFrame(rows, columns=["finding", "item", "value"], dtype=object)
    emit(rendered(table, form), args)


def fit(args: Namespace) -> None:
    users = _labelled_users(args)
    name = args.model or _usual(users.target)
    model = _model(name, users.target, args).fit(users.data, users.target)
    if args.output.suffix.lower() in JOBLIB_SUFFIXES:
        joblib.dump(model, content := io.BytesIO())
        write_atomically(args.output, content.getvalue())
    else:
        save(model, args.output)
    print(f"Fitted {name} on {len(users.ids)} users, and saved it as {args.output}.")


def predict(args: Namespace) -> None:
    model, users = _model_and_users(args)
    answers = [answers_of(model, chunk) for chunk in user_chunks(users.data)]
    table = pd.concat(answers, ignore_index=True)
    if (blank := table.iloc[:, 0].isna()).any():
        example = users.ids[blank.argmax()][:40]
        whom = f"{blank.sum():,} of {len(blank):,} users, such as {example!r},"
        say(f"{whom} have too little text that this model can read, and get no answer.", "warning")
    if chosen_format(args) == "table":
        table = with_doubts(table)
    table.insert(0, "id", users.ids, allow_duplicates=True)
    emit(rendered(table, chosen_format(args)), args)
    if args.saved == READY_MODEL:
        say(READY_MODEL_WORTH)


def explain(args: Namespace) -> None:
    model, users = _model_and_users(args)
    worth = READY_MODEL_WORTH if args.saved == READY_MODEL else WORTH
    reports = [
        mbtikit.inspection.explain(model, user).report(worth)
        for user in cast(Users | list[str], text_for(model, users.data, "auto"))
    ]
    named = zip(users.ids, reports, strict=True)
    if chosen_format(args) == "html":
        emit(as_page(named), args)
    elif len(reports) == 1:
        emit(f"{as_text(reports[0])}\n", args)
    else:
        emit("\n".join(f"== {printable(name)} ==\n{as_text(each)}\n" for name, each in named), args)


def _model_and_users(args: Namespace) -> tuple[BaseEstimator, LoadedUsers]:
    check_output(args)
    model, users = _load_model(args.saved), read_inputs(args, labelled=False)
    if args.saved == READY_MODEL:
        users.data = english_only(model, users.data)
    return model, users


def _usual(y: ArrayLike) -> str:
    if are_scores(y):
        return "regressor"
    table = pd.DataFrame(y).select_dtypes("number")
    if (table.nunique() > _MOST_NUMBERED_CLASSES).any():
        raise ValueError(
            "The labels are many whole numbers. Pass --model regressor if they are scores, or "
            "--model mbti if they are classes."
        )
    return "mbti"


def _model(name: str, y: ArrayLike, args: Namespace) -> BaseEstimator:
    model = getattr(mbtikit, MODELS[name])().set_params(**dict(args.param))
    if is_regressor(model):
        return model
    if are_scores(y):
        raise ValueError(
            f"The labels are scores, and {name} predicts classes. Use --model regressor."
        )
    is_wrapped = isinstance(model, FeatureClassifier) and Target.read(y).has_traits
    return mbtikit.MultiTraitWrapper(model) if is_wrapped else model


def _labelled_users(args: Namespace) -> LoadedUsers:
    check_output(args)
    if (folds := vars(args).get("folds", 2)) < 2:
        raise ValueError(f"--folds must be at least 2; got {folds}.")
    users = read_inputs(args, labelled=True)
    if "folds" in args and folds > len(users.ids):
        raise ValueError(f"--folds {folds} needs that many users, but there are {len(users.ids)}.")
    return users


def _load_model(name: str) -> BaseEstimator:
    path = Path(name).expanduser()
    if name != READY_MODEL and not path.is_file():
        raise FileNotFoundError(
            f"There is no model at {path}. Make one with: mbtikit fit FILE -o {path}"
        )
    if path.suffix.lower() not in JOBLIB_SUFFIXES:
        model = load(name)
    else:
        try:
            model = joblib.load(path)
        except Exception as error:  # a damaged file can fail in any way
            raise ValueError(f"{path} cannot be loaded as a model. {error}") from error
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a model.")
    return model
