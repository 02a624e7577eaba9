"""What users are told: errors that name their cure, progress bars, and text made safe to print."""

import importlib
from collections.abc import Callable
from types import ModuleType

from tqdm.auto import tqdm

#: An option's name, alone or with a value.
Option = str | tuple[str, object]


class InputError(ValueError):
    """`problem` may quote a file. `cure` never does, and has a ``{}`` for each of `options`."""

    def __init__(self, problem: str, cure: str = "", *options: Option) -> None:
        super().__init__(problem, cure, *options)
        self.problem, self.cure, self.options = problem, cure, options

    def __str__(self) -> str:
        return self.worded(_as_keyword)

    def worded(self, spell: Callable[[Option], str]) -> str:
        return f"{self.problem} {self.cure.format(*map(spell, self.options))}".strip()


def _as_keyword(option: Option) -> str:
    return f"{option}=" if isinstance(option, str) else f"{option[0]}={option[1]!r}"


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'This needs {module}, which is not installed. Run: pip install "mbtikit[{extra}]"'
        ) from error


def progress_bar(name: str | None, total: int, unit: str = "user") -> tqdm:
    """Return a bar that appears only if it has a name and the work takes a while."""
    return tqdm(desc=name, total=total, unit=unit, disable=not name, delay=2, mininterval=1)


def printable(text: str, width: int | None = None) -> str:
    """Return one line, without the control characters that would steer a terminal."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"
