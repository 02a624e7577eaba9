import pickle

import joblib
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from tests.engine.test_equations import TOLERANCE, window_states
from tests.engine.test_stock_backbones import trained
from tests.saved_models.make import FOLDER
from tests.tiny_models import KINDS

POSTS = ["I like the Quiet library", "rain"]


@pytest.mark.parametrize("kind", [*KINDS, "gpt2", "t5"])
def test_transformers_reads_the_fine_tuned_states_from_the_folder(backbone, kind, tmp_path, capsys):
    model = trained(backbone(kind), frozen_layers=0, precision="float32")
    capsys.readouterr()
    pickle.loads(pickle.dumps(model)).save_pretrained(tmp_path)
    assert capsys.readouterr() == ("", "")

    def read(folder):
        tokenizer, stock = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
        inputs = tokenizer(POSTS[0], return_tensors="pt", return_token_type_ids=kind == "xlnet")
        states = (stock.encoder if kind == "t5" else stock)(**inputs)[0][0]
        ids = tokenizer([*POSTS, tokenizer.unk_token], padding=kind != "gpt2").input_ids
        return ids, tuple(inputs.input_ids[0].tolist()), states

    (ids, window, states), (original_ids, _, original) = read(tmp_path), read(backbone(kind))
    assert ids == original_ids
    torch.testing.assert_close(states, window_states(model, [POSTS])[window], **TOLERANCE)
    assert (states - original).abs().max() > 1e-3


def test_a_file_in_the_folders_place_is_an_error(backbone, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileExistsError):
        trained(backbone()).save_pretrained(tmp_path / "file")


def test_a_model_of_format_1_is_refused(tmp_path):
    model = joblib.load(FOLDER / "format_1" / "concat.joblib")[0]
    with pytest.raises(ValueError, match="Fit it again"):
        model.save_pretrained(tmp_path)
