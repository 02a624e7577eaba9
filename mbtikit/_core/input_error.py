"""An error whose cure names options, which Python and the command line spell differently."""

from collections.abc import Callable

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
