"""`tokenize` gives the ids of `transformers`, with the published tokenizers."""

import json
import os

import huggingface_hub
import pytest
import tokenizers
import transformers

from captions import CAPTIONS, records, served, tokenizing

T5, BERT, GPT2 = "google-t5/t5-small", "google-bert/bert-base-uncased", "openai-community/gpt2"
# Names to compare as well, such as google/siglip-base-patch16-224.
MORE = os.environ.get("INFEEDD_TEST_TOKENIZERS", "").split()
LENGTH = 16
# Some of these end just before, at and just after the cut.
TEXTS = [*CAPTIONS, *(" ".join(["a"] * count) for count in range(6, LENGTH + 2))]


def small_clip(folder):
    """CLIP's class and special tokens, with a vocabulary of its kind."""
    trained = transformers.CLIPTokenizer().backend_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=400, end_of_word_suffix="</w>", show_progress=False)
    trained.train_from_iterator(CAPTIONS, trainer)
    model = json.loads(trained.to_str())["model"]
    words = dict.fromkeys([*model["vocab"], "<|startoftext|>", "<|endoftext|>"])
    vocab = {word: number for number, word in enumerate(words)}
    transformers.CLIPTokenizer(vocab, list(map(tuple, model["merges"]))).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("name", [T5, BERT, GPT2, "clip", *MORE])
def test_ids_are_those_of_transformers(tmp_path, name):
    name = small_clip(tmp_path) if name == "clip" else name
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    step = {"tokenizer": name, "length": LENGTH}
    if name == GPT2:
        theirs.pad_token, step["pad_id"] = theirs.eos_token, theirs.eos_token_id
    steps = {"named": step}
    if name == T5:
        steps["pieces"] = {**step, "tokenizer": huggingface_hub.hf_hub_download(name, "spiece.model")}
    got = served(tokenizing(records(tmp_path, TEXTS), **steps))
    wanted = theirs(TEXTS, max_length=LENGTH, padding="max_length", truncation=True)["input_ids"]
    for field in steps:
        assert dict(zip(TEXTS, got[field].tolist(), strict=True)) == dict(zip(TEXTS, wanted, strict=True)), (
            field
        )
