"""What the `mask` parameter may be, and what it means."""

from typing import Literal

from mbtikit._core import rules

#: A list is of further words. Among them, "types" and "jargon" keep their meaning.
Mask = Literal["types", "jargon"] | list[str] | tuple[str, ...] | None

_LEVELS = ("types", "jargon")


def _is_word_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(word, str) and word.strip() for word in value
    )


MASK = rules.one_of(*_LEVELS, None) | rules.Rule("a list of further words", _is_word_list)


def masks_jargon(mask: Mask) -> bool:
    return "jargon" in _entries(mask)


def further_words(mask: Mask) -> tuple[str, ...]:
    return tuple(word for word in _entries(mask) if word not in _LEVELS)


def widest(first: Mask, second: Mask) -> Mask:
    """Return the mask that removes all that either does."""
    if first is None or second is None:
        return second if first is None else first
    both = list(dict.fromkeys([*_entries(first), *_entries(second)]))
    if further_words(both):
        return [word for word in both if word != "types"]
    return "jargon" if masks_jargon(both) else "types"


def _entries(mask: Mask) -> tuple[str, ...]:
    return (mask,) if isinstance(mask, str) else tuple(mask or ())
