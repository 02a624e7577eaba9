"""The first answer against scikit-learn's import: python -m benchmarks.start_up."""

import subprocess
import sys
from functools import partial

from benchmarks.common import race

TEXT = "Rain all day, so I stayed in with tea and a novel. I love days like this, alone and quiet."
COMMANDS = {
    "import sklearn": ["-c", "import sklearn"],
    "mbtikit explain": ["-m", "mbtikit", "explain", "--text", TEXT],
}

run = partial(subprocess.run, check=True, capture_output=True)
times = race(*(partial(run, [sys.executable, *words]) for words in COMMANDS.values()), repeats=5)
for name, seconds in zip(COMMANDS, times, strict=True):
    print(f"{name}: {seconds:.2f} s, {seconds / times[0]:.2f}x")
