"""The command line's grammar. It imports nothing heavy, so that help is instant."""

import json
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from mbtikit import __version__
from mbtikit._core.files import JOBLIB_SUFFIXES, READY_MODEL

MODELS = {
    "mbti": "MBTIClassifier",
    "regressor": "TraitRegressor",
    "svm": "TfidfSVMClassifier",
    "xgboost": "TfidfXGBClassifier",
    "naive-bayes": "NaiveBayesClassifier",
    "sgd": "BagOfWordsSGDClassifier",
    "subword": "SubwordLogisticClassifier",
    "transformer-md": "TransformerMDClassifier",
    "concat": "TransformerConcatClassifier",
    "gru": "HierarchicalGRUClassifier",
    "lstm": "LSTMClassifier",
}
_MODEL_SUFFIXES = (".skops", *JOBLIB_SUFFIXES)
DATA_SUFFIXES = (
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zst"),
)


def _value(text: str) -> Any:
    """Read a number, true, false, none or other JSON; anything else is text."""
    words = {"none": "null", "true": "true", "false": "false"}
    with suppress(ValueError):
        return json.loads(words.get(text.lower(), text))
    return text


def _column(text: str) -> str | int | None:
    return int(text) if text.isdecimal() else None if text.lower() == "none" else text


def _type_columns(text: str) -> object:
    return list(map(_column, names)) if len(names := text.split(",")) == 4 else _column(text)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name, _value(re.sub(r"^\.(?=\d+$)", "0.", value))


#: The options of `load_users`: how to read each one's value (None for a flag), and its help.
FILE_OPTIONS: dict[str, tuple[Callable[[str], object] | None, str]] = {
    "posts_column": (_column, "a column of text: its name, or its position from 0"),
    "type_column": (_type_columns, "the column of types, or four trait columns, as in a,b,c,d"),
    "label_column": (_column, "a column of any classes or numbers"),
    "labels": (Path, "a second table that holds the labels, joined by author"),
    "id_column": (_column, "the column of authors, or none"),
    "one_user": (None, "take a whole table as one person's posts"),
    "one_means": (str, "for trait columns of 0 and 1, the letters that 1 stands for, as in INTP"),
    "post_separator": (str, "what stands between posts, besides |||"),
    "header": (_value, "the header's line, from 1, or none"),
    "separator": (lambda text: text.replace("\\t", "\t"), "what separates cells; \\t is a tab"),
    "quoted": (_value, "false takes double quotes as plain text; true trusts them"),
    "encoding": (str, "if not UTF-8, as in cp1252"),
    "sheet": (str, "a workbook's sheet"),
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def parse(argv: Sequence[str] | None) -> Namespace:
    root = _parser()
    # argparse leaves over the inputs that follow an option.
    args, rest = root.parse_known_args(argv)
    if unknown := [word for word in rest if word.startswith("-") and word != "-"]:
        root.error(f"unrecognized arguments: {' '.join(unknown)}")
    args.inputs = [*args.inputs, *rest]
    if args.command == "predict" and args.saved is None and _starts_with_model(args):
        args.saved = args.inputs.pop(0)
    if "saved" in args and args.saved is None:
        args.saved = READY_MODEL
        if models := [name for name in args.inputs if Path(name).suffix.lower() in _MODEL_SUFFIXES]:
            root.error(f"{models[0]} is a model; give it as --model, and a FILE or --text to read")
    if not args.inputs and not args.text:
        root.error("give a FILE, a folder, - for standard input, or --text")
    return args


def _starts_with_model(args: Namespace) -> bool:
    """Say whether this is `predict MODEL FILE`, and not the ready model on several inputs."""
    if not args.inputs or not (args.inputs[1:] or args.text):
        return False
    first = Path(args.inputs[0]).expanduser()
    return not (args.inputs[0] == "-" or first.is_dir() or first.suffix.lower() in DATA_SUFFIXES)


def _parser() -> ArgumentParser:
    root = _Parser(prog="mbtikit", description="Predict MBTI types from people's posts.")
    root.add_argument("--version", action="version", version=__version__)
    commands = root.add_subparsers(dest="command", required=True)
    explain, evaluate, audit, fit, predict = everyone = [
        commands.add_parser(name, help=summary, description=summary)
        for name, summary in {
            "explain": "Guess the type of someone's writing, and show how sure that is, and why.",
            "evaluate": "Cross-validate methods on labelled users, beside the majority baseline.",
            "audit": "Look for leaked labels, skew and duplicate users.",
            "fit": "Train a model and save it.",
            "predict": "Give each user a type and four probabilities, or the model's other labels.",
        }.items()
    ]
    predict.usage = "%(prog)s [MODEL] FILE [FILE ...] [options]"
    for command in (explain, predict):
        command.add_argument(
            "--model",
            dest="saved",
            metavar="MODEL",
            help=f"default: {READY_MODEL}, the ready model. Else a skops file, of which only "
            "mbtikit's own types are loaded, or one named .joblib or .pkl. Loading a joblib file "
            "runs code: open only your own.",
        )
    explain.add_argument("-o", "--output", type=Path, help="write a .html page or a .txt file")
    for command in everyone:
        _add_inputs(command)
    usual = "default: mbti, or regressor for scores"
    evaluate.add_argument(
        "--model", choices=MODELS, action="append", help=f"may be repeated; {usual}"
    )
    fit.add_argument("--model", choices=MODELS, help=usual)
    model_file = "a skops file, unless named .joblib or .pkl"
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help=model_file)
    for command in (evaluate, fit):
        command.add_argument(
            "--param",
            type=_setting,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a parameter of the method, as in mask=jargon; may be repeated",
        )
    for command in (evaluate, audit):
        command.add_argument("--folds", type=int, default=5, help="default: 5")
    for command in (evaluate, audit, predict):
        command.add_argument(
            "--format",
            choices=["table", "csv", "json", "jsonl"],
            help="default: as the output's name ends, or else table",
        )
        command.add_argument("-o", "--output", type=Path, help="write here, not to the screen")
    return root


def _add_inputs(command: ArgumentParser) -> None:
    command.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="FILE",
        help="a table (CSV, TSV, JSON Lines, Parquet or xlsx), one person's .txt or .md file, a "
        "folder of those, a PAN folder, or - for standard input",
    )
    command.add_argument("--text", action="append", help="one person's writing; may be repeated")
    group = command.add_argument_group("how to read FILE")
    for name, (kind, summary) in FILE_OPTIONS.items():
        how: dict[str, Any] = {"type": kind, "metavar": "X"} if kind else {"action": "store_true"}
        if name in ("posts_column", "label_column"):
            how["action"], summary = "append", f"{summary}; may be repeated"
        group.add_argument(f"--{name.replace('_', '-')}", default=SUPPRESS, help=summary, **how)
