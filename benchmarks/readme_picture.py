"""Draw docs/diary.png, the ready model's reasons: python -m benchmarks.readme_picture."""

from pathlib import Path

from matplotlib import pyplot

import mbtikit
from mbtikit.datasets import load_users
from mbtikit.inspection import explain

ROOT = Path(__file__).parents[1]
BLUE, ORANGE = "#0072b2", "#e69f00"
WORDS_FOR, WORDS_AGAINST = 5, 2

diary = load_users(ROOT / "examples" / "diary.txt", type_column=None).data[0]
report = explain(mbtikit.load("english"), diary).report()
figure, axes = pyplot.subplots(1, 4, figsize=(9, 2.7), sharex=True, layout="constrained")
for ax, section in zip(axes, report.sections, strict=True):
    favouring, opposing = (list(push.words.items()) for push in section.pushes)
    bars = favouring[:WORDS_FOR] + [(word, -size) for word, size in opposing[:WORDS_AGAINST][::-1]]
    words, weights = zip(*bars, strict=True)
    ax.barh(words, weights, color=[BLUE if weight > 0 else ORANGE for weight in weights])
    ax.set_title(f"{section.title}\n{section.verdict}", size=10, x=0.25)
    answer, other = (push.answer for push in section.pushes)
    ax.set_xlabel(f"{other} ←    → {answer}", x=0.28)
    ax.invert_yaxis()
    ax.set_xticks([])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
figure.suptitle(report.headline, weight="bold")
figure.savefig(ROOT / "docs" / "diary.png", dpi=100)
