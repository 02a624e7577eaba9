"""The `mbtikit` command: a thin layer over the library."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence

from mbtikit.cli._arguments import parse
lazy from mbtikit.cli import _commands
lazy from mbtikit.cli._output import say

_NEW_OBJECTS_PER_COLLECTION = 200_000


def run() -> int:
    """Run as a process of its own, whose garbage collector is ours to set."""
    # Collecting again and again while libraries load, and at exit, takes a fifth of a short run.
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(message, "warning")
            getattr(_commands, args.command)(args)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; Python must not flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        say("interrupted", "error")
        return 130
    except Exception as error:
        say(error, "error")
        return 1
    return 0
