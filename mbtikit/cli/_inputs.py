"""The users that a command is given: files, folders, standard input and --text."""

import sys
from argparse import Namespace
from collections import Counter
from itertools import chain
from pathlib import Path

import pandas as pd

from mbtikit._core.messages import InputError
from mbtikit.cli._arguments import FILE_OPTIONS
from mbtikit.cli._output import say
from mbtikit.datasets._load_pan import author_files, read_pan
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.formats import from_writing, read_table
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._users import LoadedUsers, users_of


def read_inputs(args: Namespace, *, labelled: bool) -> LoadedUsers:
    """Read all inputs as one, and print a summary of each."""
    given = {name: value for name, value in vars(args).items() if name in FILE_OPTIONS}
    options = Options(**given if labelled else {"type_column": None} | given)
    inputs = {name: _read(name, options, labelled) for name in dict.fromkeys(args.inputs)}
    if args.text:
        texts = {f"text {n}": text.encode(errors="replace") for n, text in enumerate(args.text, 1)}
        inputs["--text"] = users_of(from_writing("--text", texts), options)
    for name, users in inputs.items():
        if not labelled:
            users.target = None
        elif users.target is None:
            cure = "Name its labels with {} or {}, or a table of them with {}."
            problem = f"{name} has no column of types."
            raise InputError(problem, cure, "type_column", "label_column", "labels")
        say(f"{name}: {users!r}")
    first, *others = inputs.values()
    return _combined(inputs, options) if others else first


def _read(name: str, options: Options, labelled: bool) -> LoadedUsers:
    if name != "-" and (path := Path(name).expanduser()).is_dir() and author_files(path):
        columns = "gender" if options.label_column in (None, ["gender"]) else options.label_column
        return read_pan(path, columns if labelled else None)
    source = File.holding(sys.stdin.buffer.read(), "stdin", ".txt") if name == "-" else name
    return users_of(read_table(source, options), options)


def _combined(inputs: dict[str, LoadedUsers], options: Options) -> LoadedUsers:
    """Join the inputs. Row numbers and file names that would clash get their input's name."""
    counts = Counter(chain.from_iterable(users.ids for users in inputs.values()))
    ids, posts = list[str](), dict[str, list[str]]()
    for name, users in inputs.items():
        clashes = not users.has_authors and any(counts[user] > 1 for user in users.ids)
        for user, some in zip(users.ids, users.data, strict=True):
            ids.append(f"{name}:{user}" if clashes else user)
            posts.setdefault(ids[-1], []).extend(some)
    if (repeats := pd.Index(ids).duplicated()).any() and options.id_column == "auto":
        problem = f"Several inputs have the author {ids[repeats.argmax()][:40]!r}."
        cure = "Pass {} with the column if that is one person, or {} if each row is a user."
        raise InputError(problem, cure, "id_column", ("id_column", None))
    target = None
    if labels := [pd.DataFrame(each.target) for each in inputs.values() if each.target is not None]:
        table = pd.concat(labels, ignore_index=True)
        if (mixed := table.groupby(pd.Index(ids)).nunique().max(axis=1) > 1).any():
            raise ValueError(f"The inputs give author {mixed.idxmax()[:40]!r} different labels.")
        table = table[~repeats].reset_index(drop=True)
        target = table if table.shape[1] > 1 else table.to_numpy()[:, 0]
    return LoadedUsers(data=list(posts.values()), target=target, ids=list(posts))
