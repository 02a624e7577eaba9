"""What goes to standard error."""

import shlex
import sys

from mbtikit._core.input_error import InputError, Option
from mbtikit._core.printing import printable

_LONGEST_MESSAGE = 1000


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
