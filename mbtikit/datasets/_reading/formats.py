"""Choose the reader for a source; one's own writing becomes a table with a row for each file."""

import os
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.users import POST_GLUE
from mbtikit.datasets._reading.delimited import find_separator, read_delimited
from mbtikit.datasets._reading.files import File, as_array
from mbtikit.datasets._reading.grid import read_workbook
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.records import read_frame, read_json, read_parquet
from mbtikit.datasets._reading.table import Column, Table, text_array

_HEAD_BYTES = 30_000
_WRITING = (".txt", ".md")
_EXPORTS = {
    "a Twitter archive": r"window\.YTD\.",
    "a Telegram export": r'\{\s*"(name":.*\s*"type": ?"\w*(chat|group|channel)"|about":.*Telegram)',
    "a Messenger, Instagram or Discord export": r'\{\s*"(participants": ?\[\s*\{|guild": ?\{)',
    "a WhatsApp chat": r"(.*\n){0,3}\W{0,2}(\d+[./-]){2}\d+,? \d+[:.]\d\d[^\n\]]{0,9}(\]| -) .+?: ",
}
_BLANK_LINE = r"\n[\s\pZ]*\n|\r[\t\pZ]*\r"


def read_table(source: object, options: Options) -> Table:
    if not isinstance(source, str | os.PathLike | File):
        return read_frame(source, options.named)
    if not isinstance(source, File) and (path := Path(source).expanduser()).is_dir():
        return _read_folder(path, options)
    file = source if isinstance(source, File) else File.at(path)
    if file.suffix in (".parquet", ".pq"):
        return read_parquet(file, options.named)
    if file.suffix in (".xlsx", ".xlsm"):
        return read_workbook(file, options)
    if isinstance(found := _read_text(file, options), Table):
        return found
    return from_writing(file.name, {Path(file.name).stem: found})


def from_writing(source: str, texts: dict[str, bytes]) -> Table:
    """Make a user of each text, whose paragraphs are the posts."""
    cells = pa.chunked_array(list(map(as_array, texts.values())))
    length = pc.max(pc.utf8_length(cells)).as_py()
    limits.check_user_size(source, length, limits.MOST_CHARACTERS_PER_USER, "characters")
    names = Column(0, pa.chunked_array([text_array(list(texts))]))
    posts = Column(1, pc.replace_substring_regex(cells, _BLANK_LINE, POST_GLUE))
    return Table(source, [names, posts], list(texts).__getitem__, is_writing=True)


def _read_text(file: File, options: Options) -> Table | bytes:
    """Return a table, or the content if it is one person's writing."""
    content = file.utf8(options.encoding)
    head = content.lstrip(b"\r\n")[:_HEAD_BYTES]
    start = head.lstrip()[:2000].decode(errors="ignore")
    for export, pattern in _EXPORTS.items():
        if re.match(pattern, start) and not (options.one_user and file.suffix in _WRITING):
            raise ValueError(
                f"{file.name} is {export}, which is not read. Save its messages as a table with "
                "the columns author and text, or one person's as a .txt file."
            )
    is_json = file.suffix not in (".csv", ".tsv") and re.match(r'(\[\s*)?\{\s*"', start)
    if is_json or file.suffix in (".jsonl", ".ndjson", ".json"):
        return read_json(file, content, options.named, is_array=start.startswith("["))
    if isinstance(options.header, int):
        head = b"".join(content[:_HEAD_BYTES].splitlines(keepends=True)[options.header - 1 :])
    separator, is_table = find_separator(file, head, options)
    is_asked = options.separator or options.header != "auto" or options.posts_column != "auto"
    if file.suffix in _WRITING and not is_asked and (not is_table or file.suffix == ".md"):
        return content
    return read_delimited(file, content, separator, options)


def _read_folder(folder: Path, options: Options) -> Table:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    paths = [path for path in entries if path.suffix.lower() in _WRITING and path.is_file()]
    if not paths or any(path.suffix == ".xml" or path.name == "truth.txt" for path in entries):
        raise IsADirectoryError(
            f"{folder} is not a folder of .txt or .md files. Pass one table, or one language of a "
            "PAN corpus to load_pan."
        )
    texts, are_distinct = {}, len({path.stem for path in paths}) == len(paths)
    for path in paths:
        if isinstance(text := _read_text(File.at(path), options), Table):
            raise ValueError(f"{path} is a table, not one person's writing. Move it out.")
        texts[path.stem if are_distinct else path.name] = text
    table = from_writing(str(folder), texts)
    table.left_out["entries that are not .txt or .md"] = len(entries) - len(paths)
    return table
