"""Tiny pretrained-style models with random weights and real tokenisers."""

import string

import pytest
import torch
import transformers as hf

from mbtikit import TYPES
from mbtikit.datasets import make_users

KINDS = ["bert", "distilbert", "roberta", "xlm-roberta", "xlnet"]
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
needs_cuda = pytest.mark.skipif("cuda" not in DEVICES, reason="needs a CUDA GPU")

_CHARACTERS = list(string.ascii_letters + string.digits + string.punctuation)


def _words():
    X, _ = make_users(50, random_state=0)
    text = " ".join(post for posts in X for post in posts).lower().replace(".", "")
    return sorted(set(text.split()) - set(_CHARACTERS)) + [code.lower() for code in TYPES]


def _numbered(tokens):
    return {token: index for index, token in enumerate(tokens)}


def _tokenizer(kind):
    if kind in ("bert", "distilbert"):
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocab = _numbered(specials + _words() + _CHARACTERS + [f"##{c}" for c in _CHARACTERS])
        return (hf.BertTokenizer if kind == "bert" else hf.DistilBertTokenizer)(vocab=vocab)
    if kind == "roberta":
        vocab = _numbered(["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *_CHARACTERS])
        return hf.RobertaTokenizer(vocab=vocab, merges=[])
    pieces = [f"▁{word}" for word in _words()] + ["▁", *_CHARACTERS]
    if kind == "xlnet":
        specials = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
        return hf.XLNetTokenizer(vocab=[(piece, -1.0) for piece in specials + pieces])
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    return hf.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in specials + pieces])


def build_backbone(kind, folder, width=48):
    tokenizer = _tokenizer(kind)
    sizes = {
        "xlnet": {"d_model": width, "n_layer": 3, "n_head": 4, "d_head": width // 4, "d_inner": 64},
        "distilbert": {"dim": width, "n_layers": 3, "n_heads": 4, "hidden_dim": 64},
    }.get(
        kind,
        {
            "hidden_size": width,
            "num_hidden_layers": 3,
            "num_attention_heads": 4,
            "intermediate_size": 64,
        },
    )
    config = hf.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **sizes
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = hf.AutoModel.from_config(config)
        # Fresh biases are zero and fresh attention is flat, which would hide mistakes in both.
        for name, weight in model.named_parameters():
            weight += torch.randn_like(weight) * (1 if "word_embedding" in name else 0.08)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
