"""Tables for a terminal, a spreadsheet or a program."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any

import pandas as pd

from mbtikit._core.files import write_atomically
from mbtikit._core.printing import printable


def chosen_format(args: Namespace) -> str:
    suffix = args.output.suffix.lower()[1:] if args.output else ""
    return args.format or (suffix if suffix in ("csv", "json") else "table")


def rendered(table: pd.DataFrame, form: str) -> str:
    if form == "json":
        return table.to_json(orient="records", force_ascii=False) + "\n"
    if form == "csv":
        return table.map(_never_a_formula).to_csv(index=False, lineterminator="\r\n")
    shown = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    return shown.to_string(index=False, float_format="{:.3f}".format) + "\n"


def _never_a_formula(cell: Any) -> Any:
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
        else cell
    )


def emit(text: str, args: Namespace) -> None:
    content = text.encode(errors="replace")
    if args.output:
        write_atomically(args.output, content)
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
