"""The `mbtikit` command: a thin layer over the library."""

from __future__ import annotations

import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence

from mbtikit._core.printing import printable
from mbtikit.cli._arguments import FILE_OPTIONS, parser

_NEW_OBJECTS_PER_COLLECTION = 200_000


def run() -> int:
    """Run as a process of its own, whose garbage collector is ours to set."""
    # Collecting again and again while libraries load, and at exit, takes a fifth of a short run.
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    try:
        from mbtikit.cli import _commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            getattr(_commands, args.command)(args)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; Python must not flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    except Exception as error:
        _say("error", str(error) or type(error).__name__)
        return 1
    return 0


def _say(kind: str, message: object) -> None:
    """Print one line, naming the library's keyword options as flags."""
    text = re.sub(
        rf"\b({'|'.join(FILE_OPTIONS)})=(?:(None|False|True)|(?=(\w|'))|)",
        lambda m: (
            f"--{m[1].replace('_', '-')}" + (f" {m[2].lower()}" if m[2] else " " * bool(m[3]))
        ),
        re.sub(r"\bcv(=| (?=must))", "--folds ", str(message)),
    )
    print(f"mbtikit: {kind}: {printable(text)}", file=sys.stderr)
