"""Find the further words that a `mask` lists."""

import functools

import regex

from mbtikit.text._masking.typography import plain_text

# A letter of a script that puts spaces around its words. Korean joins particles to them.
_SPACED_LETTER = (
    r"[[\p{L}\p{M}]--[\p{Han}\p{Hangul}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]]"
)
_WORD_EDGE = f"(?!(?<={_SPACED_LETTER}){_SPACED_LETTER})"


@functools.lru_cache(maxsize=16)
def pattern_of(words: tuple[str, ...]) -> regex.Pattern[str]:
    """Match any of the words or phrases, in any case, with a plural or possessive s."""
    phrases = sorted(filter(None, (plain_text(word).split() for word in words)), reverse=True)
    # In reverse order, a phrase comes before any other that it starts with.
    options = [r"[\s_-]*".join(map(regex.escape, phrase)) for phrase in phrases] or ["(?!)"]
    return regex.compile(f"(?iV1){_WORD_EDGE}(?:{'|'.join(options)})(?:'?s)?{_WORD_EDGE}")
