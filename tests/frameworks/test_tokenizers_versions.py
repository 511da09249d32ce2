"""`tokenize` gives the same ids with versions 0 and 1 of `tokenizers`, whose interfaces differ."""

import subprocess
import sys

import numpy as np
import tokenizers

from captions import clip_like, records, served, tokenizing


def test_version_1_gives_the_same_ids(tmp_path, monkeypatch):
    assert tokenizers.__version__.startswith("0.")
    opinionated = clip_like()
    opinionated.enable_truncation(3)
    opinionated.enable_padding(length=40, pad_token="</s>", pad_id=2)
    opinionated.model.dropout = 0.5
    opinionated.save(str(tmp_path / "bpe.json"))
    recipe = tokenizing(
        records(tmp_path),
        own={"tokenizer": str(tmp_path / "bpe.json"), "length": 12},
        bert={"tokenizer": "google-bert/bert-base-uncased", "length": 16},
        t5={"tokenizer": "google-t5/t5-small", "length": 16},
        gpt2={"tokenizer": "openai-community/gpt2", "length": 16, "pad_id": 0},
    )
    before = served(recipe)

    newer = tmp_path / "newer"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", newer, "tokenizers>=1"],
        check=True,
        timeout=300,
    )
    with (newer / "tokenizers/__init__.py").open("a") as module:
        module.write(f"\nopen({str(tmp_path / 'imported')!r}, 'w').close()\n")
    monkeypatch.setenv("PYTHONPATH", str(newer))
    np.testing.assert_equal(served(recipe), before)
    assert (tmp_path / "imported").exists()
