"""The names that people give their columns, and the ways they write a type."""

import re
import unicodedata

from mbtikit._core.mbti import TRAITS, normalize_type

_KINDS = {
    "posts": r"(post|text|body|comment|tweet|content|message|essay|status|(post|full|tweet)text"
    r"|commentbody)s?\d*",
    "type": "type|label|class|target|[a-z]*(mbti|personality)(type|result|label|mbti)*",
    "author": "((post|comment|tweet)s?)?(author|user|writer|participant|respondent|sender|speaker)"
    "(id|name)?|uid|authid|(screen|nick)name|handle|from(id)?",
    "id": "id|name",  # two people may share one
    "index": "|unnamed0|index|indexlevel0",
    "of_a_post": "permalink|date(time)?|timestamp|created(at|utc)?|(post|comment|tweet|message)id",
    "board": r"\w*(subreddit|board|forum|channel|community|topic|thread)(name|id)?|sub",
    "category": "gender|sex|age|agegroup|country|lang|language|source|split|year|score|like"
    r"|\w*(type|label|class|target|mbti)\w*",
}
_STEMS = {"E": "extr[ao]ver", "S": "sens|observant", "T": "think", "J": "judg"}
_STEMS |= {"I": "introver", "N": "intuit", "F": "feel", "P": "perc[ei]|prospect"}
_KIND = re.compile("|".join(f"(?P<{kind}>({names})s?)" for kind, names in _KINDS.items()))
_LETTER = re.compile(
    "|".join(f"(?P<{x}>(is)?({x.lower()}|({stem})[a-z]{{0,5}}))" for x, stem in _STEMS.items())
)


def plain(name: str) -> str:
    """Return a name without its case, width, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:100]).casefold())


def type_in(cell: str) -> str | None:
    return normalize_type(unicodedata.normalize("NFKC", cell)) if len(cell) < 100 else None


def letter_named(word: str) -> str | None:
    """Return the trait letter that "I", "is_I", "introverted" and the like stand for."""
    return match.lastgroup if (match := _LETTER.fullmatch(plain(word))) else None


def kind_of(name: str) -> str | None:
    """Return a key of `_KINDS`, or the trait of a name like "I/E", "E vs. I" or "introverted"."""
    field = name if " " in name else name.rpartition(".")[2]
    letters = letter_named(field) or plain(field).replace("vs", "").upper()
    for trait in TRAITS:
        if letters in (*trait, trait, trait[::-1]):
            return trait
    return match.lastgroup if (match := _KIND.fullmatch(plain(name))) else None


def is_heading(cell: str) -> bool:
    """Say whether a cell is a name that marks its row as the header."""
    is_like_a_name = 1 < len(cell) < 30 and cell[-1] not in ".!" and len(plain(cell)) > 1
    return is_like_a_name and kind_of(cell) in ("posts", "type", "author", "id", *TRAITS)
