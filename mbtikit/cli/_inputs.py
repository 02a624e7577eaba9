"""The users that a command is given: files, folders, standard input and --text."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from mbtikit._core.messages import InputError
from mbtikit.cli._arguments import FILE_OPTIONS
from mbtikit.cli._output import say
from mbtikit.datasets._load_pan import author_files, read_pan
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.formats import from_writing
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._users import UserBatches, read_users, summary, users_of


def read_inputs(args: Namespace, *, labelled: bool) -> UserBatches:
    """Read all inputs as one. Each one's summary is printed once its posts have been taken."""
    given = {name: value for name, value in vars(args).items() if name in FILE_OPTIONS}
    options = Options(**given if labelled else {"type_column": None} | given)
    readings = {name: _read(name, options, labelled) for name in dict.fromkeys(args.inputs)}
    if args.text:
        texts = {
            f"text {number}": text.encode(errors="replace")
            for number, text in enumerate(args.text, 1)
        }
        readings["--text"] = users_of(from_writing("--text", texts), options)
    for name, reading in readings.items():
        if labelled and reading.target is None:
            cure = "Name its labels with {} or {}, or a table of them with {}."
            problem = f"{name} has no column of types."
            raise InputError(problem, cure, "type_column", "label_column", "labels")
        target = reading.target if labelled else None
        readings[name] = replace(reading, target=target, batches=_reported(name, reading))
    first, *others = readings.values()
    return _combined(readings, options) if others else first


def _read(name: str, options: Options, labelled: bool) -> UserBatches:
    if name == "-":
        return read_users(File.holding(sys.stdin.buffer.read(), "stdin", ".txt"), options)
    if (path := Path(name).expanduser()).is_dir() and author_files(path):
        columns = "gender" if options.label_column in (None, ["gender"]) else options.label_column
        return read_pan(path, columns if labelled else None)
    return read_users(path, options)


def _reported(name: str, reading: UserBatches) -> Iterator[list[list[str]]]:
    n_posts = 0
    for batch in reading.batches:
        n_posts += sum(map(len, batch))
        yield batch
    say(f"{name}: {summary(len(reading.ids), n_posts, reading.notes)}")


def _combined(readings: dict[str, UserBatches], options: Options) -> UserBatches:
    """Ids that only number rows or name files get their input's name where they would clash."""
    counts, ids = Counter(chain.from_iterable(r.ids for r in readings.values())), list[str]()
    for name, reading in readings.items():
        clashes = not reading.has_authors and any(counts[user] > 1 for user in reading.ids)
        ids += [f"{name}:{user}" for user in reading.ids] if clashes else reading.ids
    batches = chain.from_iterable(reading.batches for reading in readings.values())
    labels = [pd.DataFrame(r.target) for r in readings.values() if r.target is not None]
    table = pd.concat(labels, ignore_index=True) if labels else pd.DataFrame(index=range(len(ids)))
    if (repeats := pd.Index(ids).duplicated()).any():
        if options.id_column == "auto":
            problem = f"Several inputs have the author {ids[repeats.argmax()][:40]!r}."
            cure = "Pass {} with the column if that is one person, or {} if each row is a user."
            raise InputError(problem, cure, "id_column", ("id_column", None))
        if labels and (mixed := table.groupby(pd.Index(ids)).nunique().max(axis=1) > 1).any():
            raise ValueError(f"The inputs give author {mixed.idxmax()[:40]!r} different labels.")
        posts: dict[str, list[str]] = {}
        for user, some in zip(ids, chain.from_iterable(batches), strict=True):
            posts.setdefault(user, []).extend(some)
        ids, batches = list(posts), chain([list(posts.values())])
        table = table[~repeats].reset_index(drop=True)
    target = table if table.shape[1] > 1 else table.to_numpy()[:, 0] if labels else None
    return UserBatches(ids, target, [], batches)
