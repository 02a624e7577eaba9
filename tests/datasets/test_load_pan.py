import pytest
from sklearn.model_selection import GroupKFold

from mbtikit.datasets import load_pan, make_users, split_posts

POSTS = {"a1": ["Un café <b>", "NA"], "007": ["مرحبا"], "b2": []}


def write(folder, truth, subfolder="", truth_name="truth.txt", encoding="utf-8"):
    (folder / subfolder).mkdir(exist_ok=True)
    for author, posts in POSTS.items():
        documents = "".join(f"<document><![CDATA[{post}\n]]></document>" for post in posts)
        xml = f'<author lang="en"><documents>{documents}</documents></author>'
        (folder / subfolder / f"{author}.xml").write_text(xml, encoding=encoding)
    (folder / truth_name).write_text(truth, encoding=encoding)
    return folder


@pytest.mark.parametrize(
    "layout", [{}, {"subfolder": "text", "truth_name": "en.txt"}, {"encoding": "utf-16"}]
)
def test_labels_follow_the_author_not_the_line(tmp_path, layout):
    users = load_pan(write(tmp_path, "b2:::male\r\n007:::FEMALE\n\na1:::male\n", **layout))
    assert users.ids == ["007", "a1", "b2"]
    assert users.data == [POSTS[author] for author in users.ids]
    assert users.target.tolist() == ["female", "male", "male"]


def test_other_columns(tmp_path):
    write(tmp_path, "007:::human:::F:::peru\na1:::bot:::bot:::spain\nb2:::human:::M:::chile")
    assert load_pan(tmp_path, return_X_y=True)[1].tolist() == ["female", "bot", "male"]
    assert load_pan(tmp_path, column=3).target.tolist() == ["peru", "spain", "chile"]
    assert load_pan(tmp_path, column=None).target is None
    with pytest.raises(ValueError, match="column 4"):
        load_pan(tmp_path, column=4)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("007:::male\na1:::male", "lacks 1 .*'b2'"),
        ("007:::male\na1:::male\nb2:::male\nc3:::male", "no file.*'c3'"),
        ("007:::male\n007:::female", "line 2.*other labels"),
        ("007,male", "line 1"),
        ("007:::1\na1:::0\nb2:::1", "column=1"),
    ],
)
def test_a_broken_truth_file_is_refused(tmp_path, truth, message):
    with pytest.raises(ValueError, match=message):
        load_pan(write(tmp_path, truth))


@pytest.mark.parametrize(
    "xml",
    [
        "<author><document>",
        '<!DOCTYPE author [<!ENTITY a "b">]><author>&a;</author>',
        "<a/>",
        "<author><tweet>a</tweet></author>",
        '<?xml version="1.0" encoding="unknown"?><author/>',
    ],
)
def test_broken_xml_and_entities_are_refused(tmp_path, xml):
    (tmp_path / "a1.xml").write_text(xml)
    with pytest.raises(ValueError, match=r"a1\.xml is not a PAN author file"):
        load_pan(tmp_path, column=None)


def test_split_posts_keeps_each_author_on_one_side():
    X, y = make_users(10, random_state=0)
    posts, labels, groups = split_posts(X, y)
    assert posts == [post for user in X for post in user]
    assert all(post in X[user] for post, user in zip(posts, groups, strict=True))
    assert (labels == y[groups]).all()
    train, test = next(GroupKFold(2).split(posts, labels, groups))
    assert not set(groups[train]) & set(groups[test])


def test_pan_2013_has_labels_in_names_and_html_in_documents(tmp_path):
    html = '<![CDATA[<p>Tea &amp; <a href="x">cake</a><br />;if 1 < 2</p>]]>'
    for name in ("b_en_20s_female", "a_en_10s_male"):
        xml = f"<author><conversations><conversation>{html}</conversation></conversations></author>"
        (tmp_path / f"{name}.xml").write_text(xml)
    users = load_pan(tmp_path)
    assert (users.data[0], users.target.tolist()) == (["Tea & cake\nif 1 < 2"], ["male", "female"])
    assert load_pan(tmp_path, column=1).target.tolist() == ["10s", "20s"]


def test_a_truth_file_beside_the_folder_with_scores(tmp_path):
    truth = "007:::M:::0.1:::2\na1:::F:::-0.3:::1\nb2:::M:::0.0:::1"
    folder = write(tmp_path, truth, "en", "en.txt") / "en"
    assert load_pan(folder).target.tolist() == ["male", "female", "male"]
    table = load_pan(folder, column=[2, 3]).target
    assert table.to_dict("list") == {"2": [0.1, -0.3, 0.0], "3": [2, 1, 1]}
