"""Time everything that users call beside its plain alternative, and list the worst ratio first.

    python -m benchmarks.breadth [reddit.csv.gz] [--only text classical ...]

Without a file it uses made-up users, whose few distinct words flatter mbtikit.
"""

import argparse
import sys
import warnings

from benchmarks.breadth import calls, interfaces, neural
from benchmarks.breadth.inputs import Inputs
from benchmarks.common import header, race, report, timed

PARTS = [calls.text, calls.classical, calls.subword, calls.loaders, calls.tools]
PARTS += [neural.neural, interfaces.composed, interfaces.processes, interfaces.saved]
PARTS += [interfaces.ready_model, calls.regressor]
_SECONDS_WORTH_REPEATING = 12


def best_times(ours, plain):
    times = timed(ours)[0], timed(plain)[0]
    repeats = min(int(_SECONDS_WORTH_REPEATING / sum(times)), 9)
    return map(min, times, race(ours, plain, repeats=repeats)) if repeats else times


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    inputs, results = Inputs(args.file), []
    for name in args.only:
        for work, given, ours, plain, *note in parts[name](inputs):
            results.append((work, given, *best_times(ours, plain), *note))
            print(work, given, *map("{:.3g}".format, results[-1][2:4]), sep="; ", file=sys.stderr)
    header("work", "input", "result")
    for result in sorted(results, key=lambda result: result[3] / result[2]):
        report(*result)


if __name__ == "__main__":
    main()
