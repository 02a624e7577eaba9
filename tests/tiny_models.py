"""Tiny pretrained-style models with random weights and real tokenisers."""

import string

import pytest
import torch
import transformers as hf

from mbtikit import TYPES
from mbtikit.datasets import make_users

KINDS = ["bert", "distilbert", "roberta", "xlm-roberta", "xlnet", "mpnet", "modernbert"]
# These run through transformers: a decoder, an encoder with a decoder, a model whose layers share
# their weights, and one that padding disturbs.
STOCK_KINDS = ["gpt2", "t5", "albert", "convbert"]
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
needs_cuda = pytest.mark.skipif("cuda" not in DEVICES, reason="needs a CUDA GPU")

_CHARACTERS = list(string.ascii_letters + string.digits + string.punctuation)
_WORD_TABLES = (
    "word_embedding.weight",
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "wte.weight",
)


def _words():
    X, _ = make_users(50, random_state=0)
    text = " ".join(post for posts in X for post in posts).lower().replace(".", "")
    return sorted(set(text.split()) - set(_CHARACTERS)) + [code.lower() for code in TYPES]


def _numbered(tokens):
    return {token: index for index, token in enumerate(tokens)}


def _tokenizer(kind):
    if kind == "gpt2":
        vocab = _numbered(["<|endoftext|>", "Ġ", *_CHARACTERS])
        return hf.GPT2Tokenizer(vocab=vocab, merges=[])
    if kind not in ("roberta", "xlm-roberta", "xlnet", "t5"):
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocab = _numbered(specials + _words() + _CHARACTERS + [f"##{c}" for c in _CHARACTERS])
        return (hf.DistilBertTokenizer if kind == "distilbert" else hf.BertTokenizer)(vocab=vocab)
    if kind == "roberta":
        vocab = _numbered(["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *_CHARACTERS])
        return hf.RobertaTokenizer(vocab=vocab, merges=[])
    pieces = [f"▁{word}" for word in _words()] + ["▁", *_CHARACTERS]
    if kind == "t5":
        specials = ["<pad>", "</s>", "<unk>"]
        return hf.T5Tokenizer(vocab=[(piece, -1.0) for piece in specials + pieces], extra_ids=0)
    if kind == "xlnet":
        specials = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
        return hf.XLNetTokenizer(vocab=[(piece, -1.0) for piece in specials + pieces])
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    return hf.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in specials + pieces])


def build_backbone(kind, folder, width=48):
    tokenizer = _tokenizer(kind)
    usual = {
        "hidden_size": width,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "intermediate_size": 64,
    }
    no_marks = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"])
    sizes = {
        "xlnet": {"d_model": width, "n_layer": 3, "n_head": 4, "d_head": width // 4, "d_inner": 64},
        "distilbert": {"dim": width, "n_layers": 3, "n_heads": 4, "hidden_dim": 64},
        "modernbert": usual | no_marks | {"local_attention": 6, "global_attn_every_n_layers": 2},
        "gpt2": {"n_embd": width, "n_layer": 3, "n_head": 4, "n_inner": 64} | no_marks,
        "t5": {"d_model": width, "num_layers": 3, "num_heads": 4, "d_kv": 12, "d_ff": 64},
    }.get(kind, usual)
    config = hf.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **sizes
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = hf.AutoModel.from_config(config)
        # Fresh biases are zero and fresh attention is flat, which would hide mistakes in both.
        for name, weight in model.named_parameters():
            weight += torch.randn_like(weight) * (1 if name.endswith(_WORD_TABLES) else 0.08)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
