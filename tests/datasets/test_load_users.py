import gzip

import pytest

from mbtikit.datasets import load_users


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        path = tmp_path / "users.csv.gz"
        path.write_bytes(gzip.compress(text.encode(encoding)))
        return load_users(path)

    return load_text


def test_one_user_a_row(load):
    users = load("type,posts\n infp-T ,\"'Rain, again|||NA||| 'tis café'\"\n\nESTJ,007\nISTP,\n")
    assert users.data == [["Rain, again", "NA", "'tis café"], ["007"], []]
    assert users.target.tolist() == ["INFP", "ESTJ", "ISTP"]


def test_one_post_a_row(load):
    users = load('\ufeffAuthor,Type,Text\r\n007,intp,null\r\n7,ENFJ,"a\nb"\r\n007,INTP,42\r\n')
    assert users.ids == ["007", "7"]
    assert users.data == [["null", "42"], ["a\nb"]]
    assert users.target.tolist() == ["INTP", "ENFJ"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("type,posts\nINFP,a\nINPF,b\n", "row 3.*'INPF'"),
        ("type,posts\nINFP,a, b\nESTJ,c, d\n", "line 2.*commas"),
        ("author,type,text\na1,INFP,x\na2,ESTJ,y\na1,INTP,z\n", "'a1' is INTP here but INFP"),
        ("author,type,text\n,INFP,x\n", "row 2.*author is empty"),
        ("who,what\na,b\n", "columns.*who"),
        ("type,posts\n", "no users"),
        ("", "empty"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)
