"""What a command writes: tables for a terminal, a spreadsheet or a program, and messages."""

import os
import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

lazy import pandas as pd

from mbtikit._core.files import READY_MODEL, write_atomically
from mbtikit._core.messages import InputError, Option, printable
from mbtikit.cli._arguments import DATA_SUFFIXES

_LONGEST_MESSAGE = 1000
_FORMATS = {".csv": "csv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_ANY_FORMAT = ("", ".txt", ".out", ".log")
_PAGE_SUFFIXES = (".html", ".htm")
# What would steer a terminal, or turn the direction of the text around it.
_CONTROLS = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def check_output(args: Namespace) -> None:
    """Fail before the work, not after it."""
    if (path := args.output) is None:
        return
    suffix = path.suffix.lower()
    if args.command == "fit":
        if suffix in DATA_SUFFIXES:
            raise ValueError(f"{path}: a model is not written as {suffix}. Name it .skops.")
        if str(path) == READY_MODEL:
            raise ValueError(f"{path} is the ready model's name. Call yours {path}.skops.")
    elif args.command == "explain":
        if suffix not in (*_ANY_FORMAT, *_PAGE_SUFFIXES):
            raise ValueError(f"{path}: reasons are not written as {suffix}. Name it .html or .txt.")
    elif suffix not in _ANY_FORMAT and _FORMATS.get(suffix) != chosen_format(args):
        raise ValueError(
            f"{path}: this result is not written as {suffix}. Name it .csv, .json, .jsonl or .txt, "
            "to match any --format."
        )
    inputs = [*args.inputs, *(vars(args)[name] for name in ("saved", "labels") if name in args)]
    read = [each for name in inputs if (each := Path(name).expanduser()).exists()]
    for folder in list(filter(Path.is_dir, read)):
        read += [f for f in folder.iterdir() if f.suffix.lower() in _ANY_FORMAT and f.exists()]
    if path.exists() and (not path.is_file() or any(map(path.samefile, read))):
        raise ValueError(f"{path} is an input, or not a plain file. Choose another output.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")


def chosen_format(args: Namespace) -> str:
    suffix = args.output.suffix.lower() if args.output else ""
    if args.command == "explain":
        return "html" if suffix in _PAGE_SUFFIXES else "text"
    return args.format or _FORMATS.get(suffix, "table")


def rendered(table: pd.DataFrame, form: str) -> str:
    if form in ("json", "jsonl"):
        text = table.to_json(orient="records", lines=form == "jsonl", force_ascii=False)
        return text.removesuffix("\n") + "\n"
    if form == "csv":
        safe = table.map(_never_a_formula).rename(columns=_never_a_formula)
        return safe.to_csv(index=False, lineterminator="\r\n")
    return table.map(_as_shown).to_string(index=False) + "\n"


def _as_shown(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.3f}" if isinstance(cell, float) else printable(str(cell))


def _never_a_formula(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if is_formula else cell


def emit(text: str, args: Namespace) -> None:
    # Control characters get JSON's escapes, so that JSON output still holds the same text.
    content = _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode(errors="replace")
    if args.output:
        write_atomically(args.output, content)
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def say(message: object, kind: str = "") -> None:
    """Print one line, naming the library's options as flags."""
    text = message.worded(_as_flag) if isinstance(message, InputError) else str(message)
    line = printable(text or type(message).__name__, _LONGEST_MESSAGE)
    print("mbtikit:", *[f"{kind}:"] * bool(kind), line, file=sys.stderr)


def _as_flag(option: Option) -> str:
    name, *values = (option,) if isinstance(option, str) else option
    flag = "--" + {"column": "label-column"}.get(str(name), str(name).replace("_", "-"))
    words = (shlex.quote(v) if isinstance(v, str) else str(v).lower() for v in values)
    return flag if name == "one_user" else " ".join([flag, *words])
