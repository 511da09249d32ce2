"""Captions in JSON members and in lists, and `random_item`."""

import json
import sys

import numpy as np
import pytest

import writers
from captions import CAPTIONS, clip_like, photo_members, served
from starters import starter_for
from support import assert_mentions, run_check, texts, tfrecord, write_tfrecord

SEND = {"pad_to": 1024}


def json_members(directory, documents):
    """Every other one has its characters escaped."""
    members = [
        (f"{i:02}.json", json.dumps(each, ensure_ascii=i % 2 == 0).encode())
        for i, each in enumerate(documents)
    ]
    writers.tar(directory / "0.tar", members)
    return {"format": "webdataset", "path": str(directory / "0.tar")}


def test_a_caption_comes_from_a_key_or_a_list_of_the_json_member(tmp_path):
    captions = [*CAPTIONS, *CAPTIONS[3:]]
    lists = [[f"{caption} {k}" for k in range(1 + i % 4)] for i, caption in enumerate(captions)]
    documents = [
        {"caption": caption, "all": own, "notes": [{"text": text, "score": k} for k, text in enumerate(own)]}
        for caption, own in zip(captions, lists, strict=True)
    ]
    clip_like().save(str(tmp_path / "bpe.json"))
    tokenize = {"tokenize": {"tokenizer": tmp_path / "bpe.json", "length": 400, "pad_id": 0}}
    steps = {
        "caption": [{"parse_json": "caption"}, SEND],
        "ids": [{"parse_json": "caption"}, tokenize],
        "drawn": [{"parse_json": "all"}, "random_item", SEND],
        "drawn_ids": [{"parse_json": "notes.text"}, "random_item", tokenize],
        "score": [{"parse_json": "notes.score"}, "random_item"],
    }
    fields = {name: {"from": "json", "transforms": own} for name, own in steps.items()}
    got = served({"source": json_members(tmp_path, documents), "batch_size": 4, "fields": fields})
    drawn = [own[k] for own, k in zip(lists, got["score"], strict=True)]
    assert got["score"].any()
    assert texts(got["caption"]) == captions
    assert texts(got["drawn"]) == drawn
    assert clip_like().decode_batch(got["ids"].tolist()) == captions
    assert clip_like().decode_batch(got["drawn_ids"].tolist()) == drawn


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
def test_items_are_drawn_evenly_and_an_empty_list_is_bad(tmp_path):
    lists = [[b"a"], [], [b"a", b"b", b"c", b"d", b"e"]]
    path = write_tfrecord(tmp_path / "r", [{"caption": own, "n": list(range(len(own)))} for own in lists])
    draw = ["random_item", {"pad_to": 1}]
    fields = {
        "caption": {"transforms": draw},
        "n": {"transforms": ["random_item"]},
        "two": {"from": "caption", "views": 2, "transforms": draw},
    }
    settings = {"batch_size": 500, "epochs": 2000, "on_error": "mask", "max_bad": 1}
    got = served({"source": tfrecord(path), "fields": fields, **settings})
    assert np.bincount(got["_id"]).tolist() == [2000, 0, 2000]
    assert (got["caption"][:, 0] == ord("a") + got["n"]).all()
    assert not got["n"][got["_id"] == 0].any()
    # Four standard deviations.
    assert np.abs(np.bincount(got["n"][got["_id"] == 2]) - 400).max() < 72
    two = got["two"][got["_id"] == 2]
    assert abs((two[:, 0] == two[:, 1]).sum() - 400) < 72


def test_a_list_and_a_text_are_not_mistaken_for_each_other(tmp_path):
    clip_like().save(str(tmp_path / "bpe.json"))
    tokenize = {"tokenize": {"tokenizer": "./bpe.json", "length": 8, "pad_id": 0}}
    fields = {
        "a": {"from": "json", "transforms": [{"parse_json": "all"}, tokenize]},
        "b": {"from": "json", "transforms": ["random_item"]},
    }
    recipe = {"source": json_members(tmp_path, [{"all": ["a", "b"]}]), "batch_size": 1, "fields": fields}
    result = run_check(tmp_path, {"p": recipe}, python={"executable": sys.executable})
    assert_mentions(result.stderr, "random_item draws one of them", "takes a list, not one text")


def test_a_starter_mentions_tokenize(tmp_path):
    writers.tar(tmp_path / "0.tar", photo_members([(20, 30)]))
    assert starter_for(tmp_path).text.count("# or, for token ids: tokenize: {tokenizer:") == 1
