"""Other encodings, other labels, one's own writing, and files that allow two readings."""

import gzip
import io
import pickle
import tracemalloc
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from mbtikit._core import limits
from mbtikit.datasets import _posts, load_users, make_users
from mbtikit.datasets._reading import delimited
from tests.datasets.test_load_users import EXPECTED, LAYOUTS, result, workbook

FAULTS = Path(__file__).parent / "faults"


@pytest.mark.parametrize(
    ("name", "encoding", "line", "start"),
    [
        ("one_bad_byte", "cp1252", 3, "Un caf"),
        ("korean_cp949", "cp949", 2, "오늘은"),
        ("chinese_gbk", "gb18030", 2, "今天"),
        ("russian_cp1251", "cp1251", 2, "Сегодня"),
        ("turkish_cp1254", "cp1254", 2, "Bugün yağmur"),
    ],
)
def test_an_encoding_is_never_guessed(name, encoding, line, start):
    with pytest.raises(ValueError, match=f"line {line}: .*encoding=.*{encoding}"):
        load_users(FAULTS / f"{name}.csv")
    assert load_users(FAULTS / f"{name}.csv", encoding=encoding).data[0][0].startswith(start)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_byte_order_mark_decides(load, encoding):
    assert load("\ufefftext\né".encode(encoding), encoding="cp1251").data == [["é"]]


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        ("participant_column.csv", {}, [2, 2]),
        ("writer_column.csv", {}, [2, 1]),
        ("telegram_messages.json", {"type_column": None}, [2, 1]),
        ("big_five_statuses.csv", {}, [2, 1]),
        ("namesakes.csv", {"id_column": "name"}, [4, 2]),
        ("namesakes.csv", {"id_column": None}, [2, 2, 2]),
        ("wide_tweets.csv", {}, [2, 2]),
        ("wide_tweets.csv", {"posts_column": ["tweet_2"]}, [1, 1]),
        ("one_person_export.csv", {"one_user": True}, [2]),
    ],
)
def test_rows_go_to_their_authors(name, options, sizes):
    assert list(map(len, load_users(FAULTS / name, **options).data)) == sizes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("namesakes.csv", "line 4.*'Alex'.*id_column='name'.*id_column=None"),
        ("board_named_like_a_type.csv", "'ENFP 7w6' in column 'type'"),
        ("labels_only.csv", "which holds the posts"),
        ("one_person_export.csv", "one_user=True"),
        ("tweets.js", "Twitter archive"),
        ("telegram_result.json", "Telegram export"),
        ("whatsapp.txt", "WhatsApp chat"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(name, message):
    with pytest.raises(ValueError, match=message) as caught:
        load_users(FAULTS / name)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("who,type,text\nann,INFP,a\nann,INFP,b\nbo,INFP,c\n", "id_column='who'"),
        ("id,who,type,text\n1,ann,INFP,a\n2,ann,INFP,b\n3,bo,ESTJ,c\n", "id_column='who'"),
        ("author,text\nann,a\nAnn,b\n", "line 3: 'Ann'.*'ann'.*id_column='author'"),
        ("who,text\n" + "0,a\n" * 60 + "1,b\n2,c\n", "id_column='who'"),
        ("type,text\n" + ",a\n" * 60 + "INFP,b\n", "line 2: the type is empty"),
        ("who,text\nann,a\nann,b\nbo,c\n", "id_column='who'"),
        ("id,type,posts\n1,INFP,a\nid,type,posts\n1,INFP,b\n", "line 4.*id_column='id'"),
        ("user,type,posts\n1,INFP,a|||b\n1,INFP,c|||d\n", "line 3.*id_column='user'"),
        ("author,subreddit,body\nann,INTJ,a\n", "type_column=None"),
        ("type,post,second_post\nINFP,a,It rained again.\n", "posts_column="),
        ("INFP,7,it rained again\nESTJ,8,the plan is ready\n", "id_column="),
        ("INFP,so,it rained again\nESTJ,well,the plan is ready\n", "unquoted separators"),
    ],
)
def test_two_readings_are_refused(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_blank_or_deleted_rows_at_the_top_hide_nothing(load):
    lists = "b,ESTJ,\"['x', 'y']\"\n"
    for cell in ("", "[removed]"):
        users = load("author,type,text\n" + f"a,INFP,{cell}\n" * 60 + lists)
        assert users.data[-1] == ["x", "y"]


@pytest.mark.parametrize("title", ["", "Export\n"])
@pytest.mark.parametrize("content", [";text\n0;a\n1;b\n", "text;;\na;;\nb;;\n;;\n"])
def test_unnamed_columns_beside_the_posts_are_not_text(load, title, content):
    users = load(title + content, header=2 if title else "auto")
    assert users.data == [["a"], ["b"]]


def test_a_post_does_not_choose_the_separator(load):
    content = "user;text\na;Comment, post, user\nb;x\n"
    assert load(content).data[1] == ["x"]
    assert load("a|||b; c\nd|||e; f\n", posts_column=0).data == [["a", "b; c"], ["d", "e; f"]]


@pytest.mark.parametrize("title", ["Export\n\n\n", "Export\r\r", '"Ex\r\nport",\r\n,\r\n'])
def test_title_rows_cost_no_user(load, title):
    assert load(f"{title}type,posts\nINFP,a\nESTJ,b\n").data == [["a"], ["b"]]


@pytest.mark.parametrize("start", [b"%PDF-1.4", b"\xd0\xcf\x11\xe0", b"{\\rtf1"])
def test_documents_are_not_text(load, start):
    with pytest.raises(ValueError, match=r"not text\. Save it as"):
        load(start, "diary.doc")


def test_repeats_that_cannot_be_authors_are_accepted(load):
    assert len(load("town,type,text\nRome,INFP,a\nRome,ESTJ,b\nOslo,INFP,c\n").data) == 3
    assert len(load("gender,type,text\nf,INFP,a\nf,INFP,b\nm,ESTJ,c\n").data) == 3
    assert len(load("type,type_code,text\nINFP,3,a\nINFP,3,b\nESTJ,7,c\n").data) == 3
    assert load("Timestamp,Name,Essay\n2020,Ann,a\n2021,Bo,b\n").ids == ["Ann", "Bo"]
    assert load("type,post,post2,post3\nINFP,a,,c\n").data == [["a", "c"]]


@pytest.mark.parametrize("name", ["reddit_deleted.jsonl", "RC_2000-01.bz2", "RC_2000-01.zst"])
def test_reddit_dumps_lose_only_what_was_deleted(name):
    users = load_users(FAULTS / name)
    assert (users.ids, users.data) == (["fern_a"], [["Mulch helps."]])
    assert "deleted authors: 3" in repr(users)
    assert "removed posts: 1" in repr(users)


def test_zstd_with_a_long_window_several_frames_or_no_end(load):
    stream = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    frame = stream.compress(b'{"author": "a", "body": "b", "edited": false}\n') + stream.flush()
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.ZstdDecompressor().decompress(frame)
    assert load(frame * 3, "RC.zst").data == [["b"] * 3]
    with pytest.raises(ValueError, match=r"cannot be unpacked.*ended before"):
        load((frame * 3)[:-5], "RC.zst")


def test_any_labels():
    assert load_users(FAULTS / "gender.csv", label_column=["gender"]).target.tolist() == ["f", "m"]
    table = load_users(FAULTS / "big_five_statuses.csv", label_column=["cNEU", "cext"]).target
    assert table.to_dict("list") == {"cNEU": ["y", "n"], "cEXT": ["n", "y"]}
    nested, names = FAULTS / "nested_labels.jsonl", ["E/I", "S/N", "T/F", "J/P"]
    assert load_users(nested, label_column="hardlabels.E/I").target.tolist() == ["I", "E"]
    types = load_users(nested, type_column=[f"hardlabels.{name}" for name in names]).target
    assert types.tolist() == ["INFP", "ESTJ"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("3 -1", [3, -1]),
        ("0.5 −1 1e-2", [0.5, -1.0, 0.01]),
        ("0,5 1,234", [0.5, 1.234]),
        ("007 010", ["007", "010"]),
        ("18-24 25", ["18-24", "25"]),
        ("1,234 2", "line 2.*decimals or thousands"),
        ("1 0 1 x y", "line 5: 'x'.*not a number"),
        ("f NA m", "line 3: 'NA'.*stands for none"),
        ("f ? m", "line 3.*stands for none"),
        ("1 NaN", "line 3.*empty"),
        ("f m F", "line 4: 'F'.*was 'f'"),
        ("31 1.200", "line 3.*decimals or thousands"),
        ("3.125 5", [3.125, 5.0]),
        ("0.25 (1.5)", "line 3.*not a number"),
    ],
)
def test_labels_are_numbers_or_classes(load, cells, expected):
    content = "x;text\n" + "".join(f"{cell};a\n" for cell in cells.split())
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            load(content, label_column="x")
    else:
        labels = load(content, label_column="x").target
        np.testing.assert_array_equal(labels, np.array(expected), strict=True)


def test_labels_from_a_second_table():
    comments, profiles = FAULTS / "pandora_comments.csv", FAULTS / "pandora_profiles.csv"
    expected = [["Rain again.", "Soup."], ["Plan is ready."]], ["INFP", "ESTJ"]
    assert result(load_users(comments, labels=profiles)) == expected
    assert result(load_users(comments, labels=pd.read_csv(profiles)[::-1])) == expected
    some = pd.DataFrame({"user": ["z", "b", "a"], "age": [1, 30, None]})
    with pytest.warns(UserWarning, match="1 of 2 authors, such as 'a'"):
        users = load_users(comments, labels=some, label_column="age")
    assert (users.ids, *result(users)) == (["b"], [["Plan is ready."]], [30])
    with pytest.raises(ValueError, match="label no author"):
        load_users(comments, labels=some[:1], label_column="age")
    with pytest.raises(ValueError, match="'b' is 2 here but 1"):
        load_users(
            comments, labels=pd.DataFrame({"user": [*"abb"], "x": [1, 1, 2]}), label_column="x"
        )


def test_ones_own_writing(load, tmp_path):
    diary = 'Dear diary, "rain".\r\nMore, and more.\r\n \r\n\r\nINFP, they say.\r\n'
    posts = ['Dear diary, "rain".\nMore, and more.', "INFP, they say."]
    assert load(diary.encode("utf-16"), "ann.txt").data == [posts]
    assert load("# Text\n\n| name | type |\n", "bo.md").ids == ["bo"]
    (tmp_path / "photo.png").touch()
    users = load_users(
        tmp_path, labels=pd.DataFrame({"name": ["bo", "ann"], "type": EXPECTED[1][:2]})
    )
    assert (users.ids, users.data[0]) == (["ann", "bo"], posts)
    assert users.target.tolist() == EXPECTED[1][1::-1]
    assert "not .txt or .md: 1" in repr(users)
    assert load("text\na\nb\n", "rows.txt", posts_column="text").data == [["a"], ["b"]]


@pytest.mark.parametrize("name", ["utf16.tsv", "kaggle.csv", "no-header-crlf.csv"])
def test_a_table_named_txt_is_still_a_table(load, name):
    assert result(load((LAYOUTS / name).read_bytes(), "users.txt")) == EXPECTED


def test_a_row_of_totals_is_no_user(load):
    assert load("user,x,text\na,1,b\nTotal,1,\n", label_column="x").ids == ["a"]
    assert load("user,x,text\na,1,b\nTotal,1,c\n", label_column="x").ids == ["a", "Total"]


def test_odd_characters(load):
    assert load("user,text\nZo\u00eb,a\nZoe\u0308,b\n").data == [["a", "b"]]
    assert load_users(FAULTS / "surrogate.jsonl").data[0] == ["cut emoji \ufffd"]
    book = workbook(a=[["type", "posts"], ["ＩＮＦＰ", "_xD83D__xDE00_"]])
    assert result(load(book, "a.xlsx")) == ([["😀"]], ["INFP"])


def test_the_summary_shows_no_posts():
    users = load_users(LAYOUTS / "post-per-row.csv")
    assert repr(users) == "6 users, 18 posts; posts: 'body'; authors: 'author'; labels: 'type'"
    assert pickle.loads(pickle.dumps(users)).data == users.data


@pytest.mark.parametrize("quote", ["", '5" nail'])
def test_blocks_and_batches_change_nothing(load, monkeypatch, quote):
    monkeypatch.setattr(delimited, "_BLOCK_SIZES", (10, 2000))
    monkeypatch.setattr(delimited, "_BYTES_PER_SCAN", 77)
    monkeypatch.setattr(_posts, "_BYTES_PER_BATCH", 3000)
    X, y = make_users(40, n_posts=3, random_state=0)
    X = [[f'"{post}",\n!' for post in user] for user in X]
    rows = pd.DataFrame({"type": y, "text": X}).explode("text")
    for order in (rows, rows.iloc[rows.groupby(level=0).cumcount().argsort(kind="stable")]):
        content = order.to_csv(index_label="user").replace("\n7,", "\n,,\n\n7,")
        assert result(load(content + f"0,{y[0]},{quote}\n")) == (
            [X[0] + [quote] * bool(quote), *X[1:]],
            y.tolist(),
        )
        with pytest.raises(ValueError, match=f"line {content.count(chr(10)) + 1}: 'INPF'"):
            load(content + f"99,INPF,{quote}\n")


def one_string_many_times(nest):
    cells = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["a" * 10**6])
    parquet.write_table(pa.table({"posts": nest(cells)}), file := io.BytesIO(), store_schema=False)
    return file.getvalue()


@pytest.mark.parametrize(
    "nest",
    [
        lambda cells: cells,
        lambda cells: pa.ListArray.from_arrays([0, len(cells)], cells),
        lambda cells: pa.StructArray.from_arrays([cells], ["text"]),
        lambda cells: pa.DictionaryArray.from_arrays(
            cells.indices[:400], cells.dictionary.cast(pa.binary(10**6))
        ),
    ],
)
def test_a_small_parquet_file_that_holds_far_more_is_refused(load, nest):
    with pytest.raises(ValueError, match="the limit for a file of its size"):
        load(one_string_many_times(nest), "a.parquet")


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_reads_alike_in_any_row_groups_and_encoding(load, encoding):
    posts = [[f"post {n}", "é"][: n % 3] for n in range(9000)]
    table = pa.table({"type": ["INTP", "ESFJ"] * 4500, "posts": posts})
    options = {"use_dictionary": ["type"], "column_encoding": {"posts.list.element": encoding}}
    parquet.write_table(table, file := io.BytesIO(), 8500, **(options if encoding else {}))
    found = load(file.getvalue(), "a.parquet")
    assert (found.data, found.target.tolist()) == (posts, table["type"].to_pylist())


@pytest.mark.parametrize(
    ("second", "user", "posts"),
    [
        ('{"id": 9007199254740993, "posts": ["2020-01-02"]}', "9007199254740993", ["2020-01-02"]),
        ('{"id": 2, "posts": ["\\ud83d\\ude00"]}', "2", ["😀"]),
        ('{"posts": [], "id": -2}\r', "-2", []),
        ('{"id": 2, "posts": ["a", null]}', "2", ["a"]),
        ('{"id": 2.50, "posts": ["a"]}', "2.50", ["a"]),
        ('{"id": "007", "posts": "a|||b"}', "007", ["a", "b"]),
        ('{"id": 2, "posts": ["half \\ud83d"]}', "2", ["half \ufffd"]),
        ('{"id": 2, "posts": ["half \\ude00"]}', "2", ["half \ufffd"]),
        ('{"id": 2, "posts": ["half \\ude00", null]}', "2", ["half \ufffd"]),
        ('{"id": 2, "posts": [1, "b"]}', "2", ["1", "b"]),
        ('{"id": 2, "posts": null}', "2", []),
        ('{"id": 2, "posts": ["a"], "posts": ["b"]}', "2", ["b"]),
        ('{"id": 2, "posts": ["a"], "more": {"b": 1}}', "2", ["a"]),
    ],
)
def test_json_lines_need_not_be_alike(load, second, user, posts):
    users = load(f'{{"id": 1, "posts": ["one"]}}\n{second}\n', "a.jsonl")
    assert (users.ids, users.data) == (["1", user], [["one"], posts])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("{}\n{}", "line 1 is not a user"),
        ('{"posts": "a"}\n\n{"posts": "b"}{"posts": "c"}', "line 3: not valid JSON"),
        ('{"posts": "a"}\nnull', "line 2 is not a user"),
        ('{"posts": "a"}\n{}', "line 2 is not a user"),
    ],
)
def test_a_json_line_that_is_no_user_is_refused(load, lines, message):
    with pytest.raises(ValueError, match=message):
        load(lines, "a.jsonl")


def test_a_parquet_extension_type_is_measured_in_small_steps(load, monkeypatch):
    cells = pa.chunked_array([pa.array(['"' + "word " * 1000 + '"'] * 1000, pa.json_())] * 60)
    parquet.write_table(pa.table({"posts": cells}), file := io.BytesIO())
    monkeypatch.delattr(parquet.ParquetFile, "read_row_group")  # which would unpack them all
    with pytest.raises(ValueError, match="the limit for a file of its size"):
        load(file.getvalue(), "a.parquet")


def test_parquet_columns_of_any_other_type_are_passed_over(load):
    others = {
        "votes": pa.array([[("up", 1)], None], pa.map_(pa.string(), pa.int64())),
        "place": [{"town": "Rome", "tags": ["a"]}, None],
        "vector": pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)),
        "photo": [b"\xff", None],
        "nothing": [None, None],
    }
    parquet.write_table(
        pa.table({"posts": [["a", None, "b"], None], **others}), file := io.BytesIO()
    )
    assert load(file.getvalue(), "a.parquet").data == [["a", "b"], []]


TIMES = pa.array([0, 2**62], pa.timestamp("ms"))
NOT_UTF8 = pa.array([b"a", b"\xff"]).view(pa.string())
UNREADABLE = {
    "timestamp": TIMES,
    "zoned": TIMES.view(pa.timestamp("us", "UTC")),
    "unknown zone": pa.array([None, 0], pa.timestamp("ms", "Mars/Base")),
    "date": pa.array([0, 2**31 - 1], pa.date32()),
    "time": TIMES.view(pa.time64("us")),
    "duration": TIMES.view(pa.duration("s")),
    "dictionary": TIMES.dictionary_encode(),
    "list": pa.ListArray.from_arrays([0, 1, 2], TIMES),
    "map": pa.MapArray.from_arrays([0, 0, 1], ["at"], TIMES[1:]),
    "twin fields": pa.StructArray.from_arrays(
        [TIMES] * 2, ["a", "a"], mask=pa.array([True, False])
    ),
    "not UTF-8": NOT_UTF8,
    "list, not UTF-8": pa.ListArray.from_arrays([0, 1, 2], NOT_UTF8),
}


@pytest.mark.parametrize("cells", UNREADABLE.values(), ids=UNREADABLE)
def test_a_parquet_cell_that_python_cannot_hold_matters_only_if_used(load, cells):
    user = pa.StructArray.from_arrays([["ann", "bo"], cells], ["name", "odd"])
    table = pa.table({"posts": ["a", "b"], "odd": cells, "about": user})
    parquet.write_table(table, file := io.BytesIO())
    users = load(file.getvalue(), "a.parquet", id_column="about.name")
    assert (users.ids, users.data) == (["ann", "bo"], [["a"], ["b"]])
    for column in ("odd", "about.odd"):
        with pytest.raises(ValueError, match=f"row 2: '{column}' is missing, or is not text"):
            load(file.getvalue(), "a.parquet", posts_column=column)


@pytest.mark.parametrize(
    ("make_frame", "cells"),
    [
        *((pl.DataFrame, UNREADABLE[kind]) for kind in ("timestamp", "zoned", "date", "list")),
        (pd.DataFrame, pd.arrays.ArrowExtensionArray(UNREADABLE["date"])),
        (pd.DataFrame, TIMES.view(pa.timestamp("ms", "Europe/Rome")).to_pandas()),
    ],
)
def test_a_date_out_of_range_in_a_frame_matters_only_if_used(make_frame, cells):
    frame = make_frame({"posts": ["a", "b"], "odd": cells})
    assert load_users(frame).data == [["a"], ["b"]]
    with pytest.raises(ValueError, match="row 1: 'odd' is missing, or is not text"):
        load_users(frame, posts_column="odd")


def test_a_parquet_page_that_fails_its_checksum_is_refused(load):
    options = {"write_page_checksum": True, "write_statistics": False}
    parquet.write_table(pa.table({"posts": ["rain"]}), file := io.BytesIO(), **options)
    with pytest.raises(ValueError, match=r"not a sound Parquet file.*checksum"):
        load(file.getvalue().replace(b"rain", b"ruin"), "a.parquet")


def test_repeated_cells_and_empty_rows_count_towards_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "_BYTES_ALWAYS_ALLOWED", 1000)
    monkeypatch.setattr(limits, "_MOST_GROWTH", 20)
    for name, content in {
        "a.csv": "type,text\n" + ",\n" * 1000,
        "a.xlsx": workbook(a=[["posts"], *[{5000: "a"}] * 10]),
    }.items():
        with pytest.raises(ValueError, match="the limit for a file of its size"):
            load(content, name)


def test_too_many_columns_are_refused(load):
    with pytest.raises(ValueError, match="20,001 columns"):
        load("a," * 20_000 + "posts\n")


def test_blank_lines_take_little_memory(load):
    content = gzip.compress(b"type,posts\nINFP,a\n" + b"\n" * 2**18 + b"ESTJ,b\n")
    tracemalloc.start()
    users = load(content, "a.csv.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert users.data == [["a"], ["b"]]
    assert peak < 2**22
