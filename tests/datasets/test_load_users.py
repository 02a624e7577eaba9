import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from compression import zstd
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mbtikit import TYPES
from mbtikit._core import limits
from mbtikit.datasets import load_users

LAYOUTS = Path(__file__).parent / "layouts"
USERS = json.loads((LAYOUTS / "expected.json").read_text(encoding="utf-8"))
EXPECTED = [user["posts"] for user in USERS], [user["type"] for user in USERS]
READABLE = sorted(
    p.name for p in LAYOUTS.iterdir() if not p.name.startswith(("refuse", "expected"))
)


def result(users):
    return users.data, users.target.tolist()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("name", [*READABLE, "expected.json"])
def test_every_published_layout(name):
    assert result(load_users(LAYOUTS / name)) == EXPECTED


@pytest.mark.parametrize("name", [name for name in READABLE if name.endswith(".csv")])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_saved_again_by_a_spreadsheet(name, separator, encoding, load):
    text = (LAYOUTS / name).read_text(encoding="utf-8-sig")
    rows = list(csv.reader(io.StringIO(text), delimiter=";" if "semicolon" in name else ","))
    writer = csv.writer(saved := io.StringIO(), delimiter=separator, lineterminator="\n")
    writer.writerows((row + [""] * 7)[:7] for row in [*rows, []])
    content = saved.getvalue().replace("\n", "\r\n").encode(encoding, "replace")
    users = load(content, encoding="cp1252" if encoding == "cp1252" else None)
    posts = [[p.encode(encoding, "replace").decode(encoding) for p in user] for user in EXPECTED[0]]
    assert result(users) == (posts, EXPECTED[1])


STREAMS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
ZIP_METHODS = ["ZIP_STORED", "ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"]
LINES = (LAYOUTS / "posts-as-list.jsonl").read_bytes()


def damaged(content, place):
    return content[:place] + bytes([content[place] ^ 255]) + content[place + 1 :]


@pytest.mark.parametrize("suffix", STREAMS)
def test_compressed_streams_are_read_whole_or_refused(suffix, load):
    long_post, name = "a" * 2**21, f"b.jsonl.{suffix}"
    line = json.dumps({"type": "INFP", "posts": long_post}) + "\n"
    first, second = map(STREAMS[suffix], (line.encode(), LINES))
    assert result(load(second, name)) == EXPECTED
    assert load(first + second, name, id_column=None).data == [[long_post], *EXPECTED[0]]
    for broken in (second[:-30], damaged(second, 0), damaged(second, 10)):
        for content in (broken, first + broken):
            with pytest.raises(ValueError, match=f"{name} cannot be unpacked"):
                load(content, name)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_zeros_after_a_stream_are_padding(suffix, load):
    assert result(load(STREAMS[suffix](LINES) + bytes(2**17), f"b.jsonl.{suffix}")) == EXPECTED


@pytest.mark.parametrize("method", ZIP_METHODS)
def test_a_zip_is_read_whole_or_refused(method, load):
    files = {"é/b.jsonl": LINES, "__MACOSX/._b.jsonl": "", "README": ""}
    content = zipped(files, getattr(zipfile, method))
    assert result(load(content, "a.zip")) == EXPECTED
    # The member's name, and two places in its data.
    for broken in (content[:-30], *(damaged(content, place) for place in (30, 44, 100))):
        with pytest.raises(ValueError, match=r"a\.zip cannot be unpacked"):
            load(broken, "a.zip")


def test_a_damaged_member_of_a_workbook_is_refused(load):
    content, sheet = workbook(a=[["posts"], ["hello"]]), b"xl/worksheets/sheet2.xml"
    with pytest.raises(ValueError, match=r"a\.xlsx cannot be read.*decompressing"):
        load(damaged(content, content.index(sheet) + len(sheet)), "a.xlsx")


def test_frames_and_their_exports(load):
    frame = pd.DataFrame(USERS)
    arrays = frame.assign(posts=frame.posts.map(np.array))
    for source in (frame, arrays, pl.DataFrame(USERS)):
        assert result(load_users(source)) == EXPECTED
    for source in (frame, arrays, frame.assign(posts=frame.posts.map(json.dumps))):
        assert result(load(source.to_csv())) == EXPECTED
    named = pd.DataFrame({"text": ["a", None]}, pd.Index([7, 8], name="user"))
    assert load_users(named) == {"data": [["a"], []], "target": None, "ids": ["7", "8"]}


@pytest.mark.parametrize(
    "cell",
    [
        pd.array(["a", None, "b"], "string"),
        pd.Categorical(["a", "b"]),
        pd.Series(["a", "b"], index=[5, 3]),
        pl.Series(["a", "b"]),
        ["a", pd.NA, "b"],
        "['a', 'b']",
        "('a', 'b')",
        "[np.str_('a'), np.str_('b')]",
    ],
    ids=lambda cell: type(cell).__name__,
)
def test_any_sequence_in_a_cell_is_posts(cell):
    cells = np.empty(2, object)
    cells[0], cells[1] = cell, ["c"]
    assert load_users(pd.DataFrame({"posts": cells, "n": [2, 1]})).data == [["a", "b"], ["c"]]


@pytest.mark.parametrize("source", [pl.LazyFrame(USERS), pl.DataFrame(USERS).to_arrow()])
def test_other_tables_are_refused(source):
    with pytest.raises(ValueError, match="pandas or polars DataFrame"):
        load_users(source)


@pytest.mark.parametrize(
    "content",
    [
        'type,posts\nINFP,"a\nENTJ,b\nISTP,2"\n',
        'type,posts\nINFP-A,"a\nENTJ-T,b\nISTP-A,2"\n',
        'type,posts\nINFP,"a\n\nENTJ, b\nESTJ,\nISTP,2"\n',
        'posts,type\n"a,INFP\nb,ENTJ\n2",ISTP\n',
        'type\tposts\nINFP\t"a\nENTJ\t\nISTP\t2"\n',
    ],
)
def test_stray_quotes_merge_no_users(load, content):
    with pytest.raises(ValueError, match=r"line 2.*other users' rows"):
        load(content)
    assert len(load(content, quoted=False).data) >= 3


@pytest.mark.parametrize(
    "content",
    [
        'type,posts\nINFP,"Guess\nENTJ, I think"\nISTP,"so, yes"\n',
        'posts,type\n"a\nb",INFP\nc,ISTP\n',
        'id\tposts\ttype\n1\t"a\nb"\tINFP\n2\tc\tISTP\n',
    ],
)
def test_a_post_of_several_lines_is_not_taken_for_rows(load, content):
    assert load(content).target.tolist() == ["INFP", "ISTP"]


def test_ids_and_posts_stay_text(load):
    users = load(
        "User ID,Type,Text\n007,intp,'null'\n7,ENFJ,'a [SEP] b'\n"
        "007,INTP,'1e3'\nNA,INTP,\n7,ENFJ,'x'\n7,ENFJ,'y'\n"
    )
    assert users.ids == ["007", "7", "NA"]
    assert users.data == [["'null'", "'1e3'"], ["'a [SEP] b'", "'x'", "'y'"], []]
    assert load('{"id": 1.50, "text": 1e3}', "a.jsonl") == {
        "data": [["1e3"]],
        "target": None,
        "ids": ["1.50"],
    }


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("sep=;\ntype;posts\nINFP;a,|||b\n", {}),
        ('type, posts\nINFP, "a,|||b"\ntype, posts\n', {}),
        ('type,mbti,body\ncomment,INFP,"a,|||b"\n', {}),
        ('7,INFP,"a,"\n7,INFP,b\n', {}),
        ("text;introverted;intuitive;thinking;perceiving\na,|||b;1;1.0;0;TRUE\n", {}),
        ("text;EI;NS;FT;JP\na,|||b;Introvert;Intuitive;f;P\n", {}),
        ("tipo;mensajes\nINFP;a,|||b\n", {"header": 1}),
        ("a;b;c;d\nann;INFP;a,;x\nann;INFP;b;y\n", {"id_column": "A", "posts_column": "c"}),
        ("text;w;x;y;z\na,|||b;0;0;0;0\n", {"type_column": [1, 2, 3, "z"], "one_means": "ESTJ"}),
        ("type;posts\nINFP;['a,', None, 'b', nan]\n", {}),
        ("IE;NS;JP;TF;text\n1;1;1;0;a,|||b", {"type_column": [0, 1, 2, 3], "one_means": "INTP"}),
        ("type:posts\nINFP:a,##b\n", {"separator": ":", "post_separator": "##"}),
        ("type;posts\nINFP;a,|||b\n".encode("utf-16-le"), {"encoding": "utf-16-le"}),
    ],
)
def test_other_layouts_and_options(load, content, options):
    assert result(load(content, **options)) == ([["a,", "b"]], ["INFP"])


def test_without_labels(load):
    assert load("Export\n\nid,Posts\n1,hello\n2,text\n").data == [["hello"], ["text"]]
    assert load("type,posts\n?,hello\n", type_column=None).target is None
    assert load('text\na\n""\n\nb\n').data == [["a"], [], ["b"]]
    assert load("hello\nthere\n", header=None).data == [["hello"], ["there"]]
    assert load("MBTI result,essay\nINTJ,a\n", type_column=None).data == [["a"]]
    with pytest.raises(ValueError, match="may be a header"):
        load("tipo,ensayo\nINTJ,a\nENFP,b\n", type_column=None)
    assert load("type,essay\n,hello\n") == {"data": [["hello"]], "target": None, "ids": ["0"]}
    assert load("I/E,N/S,T/F,J/P,essay\nI,N,T,J,a\n", type_column=None).data == [["a"]]
    assert load("hello\ncomment\n", posts_column=0).data == [["hello"], ["comment"]]
    assert len(load("who,kind,body\na,link,hi\nb,comment,thinking\n").data) == 2
    assert load('posts\n"so" it is\n', quoted=False).data == [['"so" it is']]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bad-type", "line 3: 'INPF'"),
        ("trait-bits", "line 2.*which letter 1 stands for.*one_means="),
        ("two-types-one-author", "line 4.*'a1' is INTP here but INFP"),
        ("unquoted-commas", "line 2.*unquoted commas"),
    ],
)
def test_published_faults_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        load_users(LAYOUTS / f"refuse-{name}.csv")


def test_bits_load_once_their_meaning_is_given():
    assert result(load_users(LAYOUTS / "refuse-trait-bits.csv", one_means="INTP")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('type,posts\nINFP,"a\nb"\n\n,c\n', "a.csv", "line 5: the type is empty"),
        ("INPF,a\nESTJ,b\nINTJ,c\n", "a.csv", "line 1: 'INPF'"),
        ("INFP,a, b\nESTJ,c, d\n", "a.csv", "unquoted separators"),
        ("type,posts,,\nINFP,a, b,\n", "a.csv", "line 2.*unquoted commas"),
        ("type,posts\nINFP,a\nb\n", "a.csv", "line 3.*line breaks"),
        ('type,posts\nINFP,"a\nESTJ,b\n', "a.csv", "line 2.*unpaired.*quoted=False"),
        ('type\tposts\nINFP\t"a\nESTJ\tb"\n', "a.tsv", "line 2.*quoted=False"),
        ("author,type,text\n,INFP,x\n", "a.csv", "line 2.*author is empty"),
        ("name,id,posts\nJo,1,a\nJo,2,b\n", "a.csv", "the authors.*id_column="),
        ("type,posts,bio\nINFP,12,hello\n", "a.csv", "the posts.*posts_column="),
        ("posts\n['a']\n['b']\n['c\n", "a.csv", "line 4.*not a list"),
        ('{"user": {"id": 1}, "text": "a"}', "a.jsonl", "'user.field'"),
        ("type,text,body\nINFP,a,b\n", "a.csv", "the posts.*posts_column="),
        ("hello\nthere\n", "a.csv", "posts_column= and header="),
        ("type,posts\n", "a.csv", "no users"),
        ("", "a.csv", "empty"),
        ('{"text": "a"}\n{"text": \n', "a.jsonl", "line 2: not valid JSON"),
        ('{"text": "a"}\n{"txt": "b"}\n', "a.jsonl", "line 2: 'text' is missing"),
        ('{"text": [["a"]]}\n', "a.jsonl", "line 1: .*not text"),
        ("type,posts", "a.parquet", "Parquet"),
        ("type,posts", "a.xlsx", "workbook"),
        (gzip.compress(b"text\na", mtime=0), "a.csv", "not text.*its name"),
        (zipped({"a.csv": "", "b.csv": ""}), "a.zip", "one table"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_the_cause(load, content, name, message):
    with pytest.raises(ValueError, match=message):
        load(content, name)


def test_workbooks(load):
    rows = [["type", "posts"], ["INFP", 42], [], ["ESTJ", "=) hi"], ["ISTP"]]
    expected = [["42"], ["=) hi"], []]
    assert load(workbook(notes=[["About"]], users=rows), "a.xlsx").data == expected
    assert load(workbook(a=rows[:2], b=rows), "a.xlsx", sheet="b").data == expected
    with pytest.raises(ValueError, match="sheet="):
        load(workbook(a=rows, b=rows), "a.xlsx")
    with pytest.raises(ValueError, match=r"row 2.*cuts"):
        load(workbook(a=[rows[0], ["INFP", "x" * 32_767]]), "a.xlsx")


def test_xml_entities_are_not_expanded(load):
    with zipfile.ZipFile(io.BytesIO(workbook(a=[["posts"], ["hello"]]))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for name, content in files.items():
        if b"hello" in content:
            body = content.replace(b"hello", b"&a;").split(b"?>")[-1]
            files[name] = b'<!DOCTYPE x [<!ENTITY a "boom">]>' + body
    with pytest.raises(ValueError, match="cannot be read"):
        load(zipped(files), "a.xlsx")


def test_limits(load, monkeypatch):
    monkeypatch.setattr(limits, "_BYTES_ALWAYS_ALLOWED", 1000)
    with pytest.raises(ValueError, match="the limit for a file of its size"):
        load(gzip.compress(b"posts\n" + b"a" * 10**6), "a.csv.gz")
    monkeypatch.setattr(limits, "MOST_CHARACTERS_PER_USER", 50)
    for name, content in {
        "a.csv": "user,text\n" + "ann,ten letters\n" * 5,
        "a.jsonl": json.dumps({"text": "a" * 2**21}),
        "a.txt": "a" * 51,
        "a.xlsx": workbook(a=[["posts"], ["a" * 51]]),
        "a.parquet": pd.DataFrame({"posts": ["a" * 51]}).to_parquet(),
    }.items():
        with pytest.raises(ValueError, match="the limit for one user"):
            load(content, name)
    monkeypatch.setattr(limits, "MOST_POSTS_PER_USER", 2)
    with pytest.raises(ValueError, match="user 'ann' has 3 posts"):
        load("user,text\nann,a\nann,b\nann,c\n")


@pytest.mark.parametrize("unit", ["'", '""', "[", "['", "['a',", "|", " ", "\\", "\n", "\t"])
def test_a_megabyte_of_one_character_finishes(load, unit):
    assert load(f'type,posts\nINFP,"[{unit * (10**6 // len(unit))}x"\n').data[0][-1].endswith("x")


_POST = st.text(st.characters(codec="utf-8", exclude_characters="|\r\0"), min_size=1).map(
    "a{}z".format
)
_USERS = st.lists(
    st.tuples(st.sampled_from(TYPES), st.lists(_POST, min_size=1, max_size=3)),
    min_size=1,
    max_size=4,
)


@settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    users=_USERS,
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    separator=st.sampled_from(",;\t"),
)
def test_what_is_written_is_loaded(load, users, encoding, separator):
    frame = pd.DataFrame(users, columns=["type", "posts"])
    joined = frame.assign(posts=frame.posts.map("|||".join))
    files = {
        "a.csv": joined.to_csv(sep=separator).encode(encoding),
        "b.csv": frame.explode("posts").to_csv(sep=separator, index_label="user").encode(encoding),
        "a.jsonl": frame.to_json(orient="records", lines=True, force_ascii=False),
        "a.parquet": frame.to_parquet(),
    }
    for name, content in files.items():
        assert result(load(content, name)) == (frame.posts.tolist(), frame.type.tolist())


@pytest.mark.parametrize("odd", [[], [""], ["['a', 'b']"], ["a|||b", "é"], ["a", None], None])
def test_lists_in_parquet_read_as_they_do_in_a_frame(tmp_path, odd):
    frame = pd.DataFrame({"type": ["INFP", "ESTJ", "INTJ"], "posts": [["x", "y"], odd, ["z"]]})
    frame.to_parquet(tmp_path / "users.parquet")
    assert load_users(tmp_path / "users.parquet").data == load_users(frame).data
