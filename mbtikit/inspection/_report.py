"""An explanation as plain text and as HTML. In both, users' text stays text."""

import math
import re
import textwrap
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

from mbtikit._core.messages import printable

_WIDTH, _TITLE_WIDTH, _BAR_CELLS = 88, 28, 10
_WORD = re.compile(r"\w+(?:['’]\w+)*|\S")
# For the answer and against it: blue and orange, which the colour-blind can tell apart.
_COLOURS = {True: "0,114,178", False: "230,159,0"}
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>mbtikit explain</title>
<style>
body {{ font: 16px/1.5 sans-serif; max-width: 48em; margin: 2em auto; padding: 0 1em }}
h1 {{ font-size: 1em; color: #666; border-bottom: 1px solid #ccc; margin-top: 3em }}
h3 {{ font-size: 1.7em; margin: 0.3em 0 }}
h4 {{ font-size: 1.15em; margin: 1.5em 0 0.3em }}
p, ul {{ margin: 0.4em 0; overflow-wrap: anywhere }}
</style>
</head>
<body>
{}
</body>
</html>
"""


class Push(NamedTuple):
    """What favours one answer. A post is its text, its weight, and a shade for each word."""

    answer: object
    words: dict[str, float]
    posts: list[tuple[str, float, dict[str, float]]]


class Section(NamedTuple):
    """One trait. The first of the `pushes` is for the model's answer."""

    title: str
    probability: float | None
    sureness: str
    pushes: list[Push]
    remark: str

    @property
    def bar(self) -> float:
        """How sure, from 0 at even odds to 1."""
        return max(2 * (self.probability or 0) - 1, 0)

    @property
    def verdict(self) -> str:
        if self.probability is None:
            return self.sureness
        # Rounding must not claim a certainty that no model has.
        return f"{min(max(self.probability, 0.01), 0.99):.0%}, {self.sureness}"


class Report(NamedTuple):
    headline: str
    sections: list[Section]
    notes: list[str]


def as_text(report: Report) -> str:
    summary, reasons = [], list[list[str]]()
    for section in report.sections:
        cells = "#" * round(section.bar * _BAR_CELLS)
        bar = "" if section.probability is None else f"[{cells:.<{_BAR_CELLS}}] "
        summary.append(f"  {printable(section.title):<{_TITLE_WIDTH}} {bar}{section.verdict}")
        reasons.append([])
        for place, push in enumerate(section.pushes):
            if not (push.words or push.posts):
                continue
            reasons[-1] += _wrapped(f"towards {push.answer}: {_listed(push.words)}", "    ")
            if place == 0 or not push.words:
                reasons[-1] += [
                    f"  {_number(weight)}  {printable(text, _WIDTH - 12)}"
                    for text, weight, _ in push.posts
                ]
        reasons[-1] += _wrapped(section.remark, "    ")
    notes = [line for note in report.notes for line in _wrapped(note)]
    blocks = [_wrapped(report.headline), summary, *reasons, notes]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def as_html(report: Report) -> str:
    parts = [_tag("h3", report.headline)]
    for section in report.sections:
        parts.append(_tag("h4", f"{section.title}: {section.verdict}"))
        if section.probability is not None:
            filled = f"background:rgb({_COLOURS[True]});height:0.6em;width:{section.bar:.0%}"
            parts.append(
                f'<div style="background:#ddd;width:20em"><div style="{filled}"></div></div>'
            )
        for is_for, push in zip(_COLOURS, section.pushes, strict=True):
            if not (push.words or push.posts):
                continue
            label = _marked(f"towards {push.answer}:", is_for, 0.7)
            items = (
                f"<li><b>{_number(weight)}</b> {_highlighted(text, shades, is_for)}</li>"
                for text, weight, shades in push.posts
            )
            parts.append(f"<p>{label} {escape(_listed(push.words))}</p><ul>{''.join(items)}</ul>")
        parts.append(_tag("p", section.remark))
    notes = "".join(_tag("p", note) for note in report.notes)
    parts.append(f'<div style="margin-top:1.5em;font-style:italic">{notes}</div>')
    # The classes keep a notebook from typesetting a user's dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_page(reports: Iterable[tuple[str, Report]]) -> str:
    """Return a whole document, which loads nothing else, with each named user's report."""
    return _PAGE.format("\n".join(_tag("h1", name) + as_html(report) for name, report in reports))


def _number(weight: float) -> str:
    """Give two decimals, or as many more as it takes to show that the weight is not zero."""
    decimals = max(2, -math.floor(math.log10(weight)))
    return f"{weight:+.{decimals}f}" if decimals < 6 else f"{weight:+.0e}"


def _listed(words: dict[str, float]) -> str:
    # Quotes keep a punctuation mark that counted apart from the list's own.
    return ", ".join(
        f"{word if word[:1].isalnum() and word[-1].isalnum() else f'“{word}”'} {_number(weight)}"
        for word, weight in words.items()
    )


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, subsequent_indent=indent)


def _highlighted(text: str, shades: dict[str, float], is_for: bool) -> str:
    parts, position = [], 0
    for match in _WORD.finditer(text):
        if shade := shades.get(match[0].lower().replace("’", "'")):
            parts.append(escape(text[position : match.start()]))
            parts.append(_marked(match[0], (shade > 0) == is_for, abs(shade)))
            position = match.end()
    return "".join(parts) + escape(text[position:])


def _tag(name: str, text: str) -> str:
    return text and f"<{name}>{escape(text)}</{name}>"


def _marked(text: str, is_for: bool, strength: float) -> str:
    colour = f"rgba({_COLOURS[is_for]},{0.6 * min(strength, 1):.2f})"
    return f'<span style="background:{colour}">{escape(text)}</span>'
