import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import hcrf
from hcrf.training.encoder import word_vectors
from hcrf_core.base.strings import Strings

WORDS = ["[UNK]", "red", "rouge", "blue", "three"]
ROWS = [{"fields": [{"text": "red", "label": "Colour"}, {"text": "3", "label": "Count"}]}] * 4


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    """A folder with a tiny encoder, in which `red` and `rouge` mean nearly the same."""
    monkeypatch.setenv("HCRF_CACHE", str(tmp_path / "cache"))
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {word: i for i, word in enumerate(WORDS)},
    }
    folder = tmp_path / "tiny"
    folder.mkdir()
    description = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(description))
    table = np.random.default_rng(0).normal(size=(len(WORDS), 3)).astype(np.float32)
    table[2] = table[1] + 0.01
    save_file({"embeddings": table}, folder / "model.safetensors")
    return folder


def test_an_encoder_is_read_from_a_folder_and_the_model_needs_it_no_more(encoder):
    hcrf.train(ROWS, "model.hcrf", vectors=encoder)
    for file in encoder.iterdir():
        file.unlink()
    engine = hcrf.load("model.hcrf").engine
    red, rouge, blue, both, nothing = engine.vectors.embed(["red", "rouge", "blue", "red blue", ""])
    assert engine.about["vectors"] == "tiny"
    assert red @ rouge > 0.99 > red @ blue
    rows = engine.vectors.table[[1, 3]] * engine.vectors.scales[[1, 3], None]
    np.testing.assert_allclose(both, rows.sum(0) / np.linalg.norm(rows.sum(0)), atol=1e-6)
    assert not nothing.any()


def test_remembered_words_keep_their_vectors_also_when_the_memory_fills(encoder, monkeypatch):
    monkeypatch.setattr("hcrf_core.features.word_vectors._PIECES_KEPT", 30)
    vectors, rng = word_vectors(str(encoder)), np.random.default_rng(0)
    for count in rng.integers(6, size=60):
        texts = [" ".join(rng.choice(WORDS[1:], rng.integers(3))) for _ in range(count)]
        np.testing.assert_array_equal(vectors.embed_words(Strings.of(texts)), vectors.embed(texts))


def test_a_named_encoder_that_cannot_be_used_is_an_error(encoder):
    (encoder / "model.safetensors").write_text("not weights")
    with pytest.raises(hcrf.InputError, match="cannot be used as an encoder"):
        word_vectors(str(encoder))
    (encoder / "model.safetensors").unlink()
    with pytest.raises(hcrf.InputError, match=r"needs tokenizer\.json and one of"):
        word_vectors(str(encoder))


def test_the_default_vectors_know_which_words_are_alike(vectors):
    if vectors is None:
        pytest.skip("The hub cannot be reached.")
    author, writer, price = vectors.embed(["author", "writer", "price"])
    assert author @ writer > author @ price + 0.3


def test_training_goes_on_without_vectors_if_the_hub_does_not_answer(tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "NO_PROXY": "*"}
        done = subprocess.run(
            [sys.executable, "-m", "hcrf_jobs", "train", "rows.json", "--out", "model.hcrf"],
            env=os.environ | hub | {"HCRF_CACHE": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
    assert "Going on without word vectors" in done.stderr
    assert hcrf.load("model.hcrf").engine.about["vectors"] is None
