import numpy as np
import pytest
import torch
from transformers import AutoModel

from benchmarks import padded
from mbtikit import TRAITS
from mbtikit._engine import corpus as _corpus
from tests.engine.test_equations import USERS, untrained
from tests.tiny_models import DEVICES

USER = [*USERS[0][:2], "INTJ", *USERS[0][2:], "rain"]


@pytest.mark.parametrize("pooling", ["dimension_attention", "cls_attention", "cls_mean"])
def test_attention_is_traced_to_posts_and_tokens(backbone, pooling, monkeypatch):
    monkeypatch.setattr(_corpus, "MOST_WINDOWS_PER_BAG", 4)
    model = untrained(backbone(), pooling=pooling, max_length=7)
    tokens, empty = model.token_attention([USER, []])
    assert tokens[tokens.post == 0].token.tolist()[1:-1] == USER[0].lower().split()
    assert (tokens[tokens.token != "[CLS]"].EI > 0).any() == (pooling == "dimension_attention")
    (posts,) = model.post_attention([USER])
    assert posts.text.to_dict() == {place: post for place, post in enumerate(USER) if place != 2}
    for frame in (tokens, posts, empty):
        np.testing.assert_allclose(frame[list(TRAITS)].sum(), 1)


@torch.no_grad()
@pytest.mark.parametrize("device", DEVICES)
def test_links_and_attention_equal_the_padded_implementation(backbone, monkeypatch, device):
    model, user = untrained(backbone(), device=device), USERS[0]
    corpus, seen = model._corpus(model.read([user])), []
    order = [user.index(post) for post in model._posts(model.read([user])).posts.to_pylist()]
    ids, real = padded.pad([np.split(corpus.token_ids, corpus.window_offsets[1:-1])])
    actual, attention = model.post_links([user])[0], model.post_attention([user])[0]

    def attend(query, key, value, bias):
        seen.append((query @ key.mT / query.shape[-1] ** 0.5 + bias).softmax(3))
        return seen[-1] @ value

    monkeypatch.setattr(padded.F, "scaled_dot_product_attention", attend)
    twin = padded.twin(model, AutoModel.from_pretrained(backbone()))
    states = twin.states(ids, real)[0]
    on_memory = torch.stack(seen[-2:]).mean((0, 2))[..., :4] * real[0, ..., None]
    expected = on_memory.sum(1) / real[0].sum(1, keepdim=True)
    links = actual.loc[order, order].to_numpy()
    np.testing.assert_allclose(links[~np.eye(5, dtype=bool)], expected.ravel(), atol=1e-5)
    hidden = (states @ twin.added["attention_project_weight"].T).tanh()
    mass = (hidden @ twin.added["attention_score_weight"].T).exp() * real[0, ..., None]
    np.testing.assert_allclose(
        attention.loc[order, list(TRAITS)], mass.sum(1) / mass.sum((0, 1)), atol=1e-4
    )


@pytest.mark.parametrize("kind", ["bert", "xlnet"])
def test_keeping_a_share_of_the_links(backbone, kind):
    model = untrained(backbone(kind), damp_memory=False)
    whole, none = model.predict_trait_proba(USERS), model.with_top_links(0)
    unfused = untrained(backbone(kind), fusion_layers=0)
    unfused.weights_ = {name: model.weights_[name] for name in unfused.weights_}
    np.testing.assert_allclose(
        none.predict_trait_proba(USERS), unfused.predict_trait_proba(USERS), atol=1e-5
    )
    np.testing.assert_array_equal(model.with_top_links(1).predict_trait_proba(USERS), whole)
    half = model.with_top_links(0.5)
    alone = np.vstack([half.predict_trait_proba([user[::-1]]) for user in USERS])
    np.testing.assert_allclose(half.predict_trait_proba(USERS), alone, atol=1e-5)
    assert np.abs(alone - whole).max() > 1e-4
    before, after = (m.post_links(USERS[:1])[0].to_numpy() for m in (model, half))
    np.testing.assert_array_equal(after > 0, before >= np.sort(before, axis=None)[-10])
    with pytest.raises(ValueError, match="share"):
        model.with_top_links(60)
    with pytest.raises(ValueError, match="fusion_layers=0"):
        unfused.post_links(USERS)
