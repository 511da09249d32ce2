"""`tokenize` against the libraries' own cutting and padding."""

import http.server
import json
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import sentencepiece

import infeedd
from captions import CAPTIONS, clip_like, records, sentencepiece_model, served, tokenizing
from infeedd import ops
from support import PATIENCE_S, assert_mentions, connect, run, run_check, serving, write_config, write_files

PYTHON = {"executable": sys.executable}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    # What a file says of cutting, padding and dropout must not count.
    opinionated = clip_like()
    opinionated.enable_truncation(3)
    opinionated.enable_padding(length=40, pad_token="</s>", pad_id=2)
    opinionated.model.dropout = 0.5
    contents = {
        "bpe.json": clip_like().to_str().encode(),
        "opinionated.json": opinionated.to_str().encode("utf-8-sig"),
        "folder/tokenizer.json": clip_like().to_str().encode(),
        "folder/tokenizer_config.json": b'{"pad_token": {"content": "<s>"}}',
        "pieces.model": sentencepiece_model(pad_id=3),
        "endless.model": sentencepiece_model(eos_id=-1),
        "broken.json": b"{",
        "vocab.txt": b"a\nb\n",
    }
    return write_files(tmp_path_factory.mktemp("tokenizers"), contents)


def by_library(texts, length, pad_id):
    tokenizer = clip_like()
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=pad_id)
    return [tokenizer.encode(text).ids for text in texts]


def padded(rows, length, pad_id):
    return [(row + [pad_id] * length)[:length] for row in rows]


def test_ids_are_the_librarys(files, tmp_path):
    bpe = {"tokenizer": files / "bpe.json", "length": 12, "pad_id": 999}
    pieces = {"tokenizer": files / "pieces.model", "length": 12}
    got = served(
        tokenizing(
            records(tmp_path),
            sticky=bpe,
            lower={**bpe, "lower": True},
            yes={**bpe, "eos": "yes"},
            none={**bpe, "eos": "none"},
            opinionated={"tokenizer": files / "opinionated.json", "length": 12},
            folder={"tokenizer": files / "folder", "length": 12},
            pieces=pieces,
            pieces_yes={**pieces, "eos": "yes", "pad_id": 1},
            pieces_none={**pieces, "eos": "none"},
        )
    )
    assert got["sticky"].dtype == np.int32
    got = {name: rows.tolist() for name, rows in got.items()}
    whole = [encoding.ids for encoding in clip_like().encode_batch(CAPTIONS)]
    assert got["sticky"] == by_library(CAPTIONS, 12, 999)
    assert got["lower"] == by_library(map(str.lower, CAPTIONS), 12, 999) != got["sticky"]
    assert got["yes"] == padded(whole, 12, 999) != got["sticky"]
    assert got["none"] == padded([ids[:-1] for ids in whole], 12, 999)
    assert got["opinionated"] == by_library(CAPTIONS, 12, 2)
    assert got["folder"] == by_library(CAPTIONS, 12, 1)
    model = sentencepiece.SentencePieceProcessor(model_file=str(files / "pieces.model"))
    assert got["pieces"] == padded([[*ids[:11], model.eos_id()] for ids in model.encode(CAPTIONS)], 12, 3)
    assert got["pieces_yes"] == padded(model.encode(CAPTIONS, add_eos=True), 12, 1)
    assert got["pieces_none"] == padded(model.encode(CAPTIONS), 12, 3)


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
def test_texts_as_editors_save_them_and_bad_ones(files, tmp_path):
    good = [b"caf\xc3\xa9", b"\xef\xbb\xbfcaf\xc3\xa9\r\n", b"caf\xc3\xa9\n"]
    source = records(tmp_path, [b"caf\xe9", *good, "café".encode("utf-16"), b"a " * (1 << 20)])
    recipe = tokenizing(source, text={"tokenizer": str(files / "bpe.json"), "length": 9, "pad_id": 0})
    got = served({**recipe, "on_error": "mask", "max_bad": 1})
    assert got["_id"].tolist() == [1, 2, 3]
    assert got["text"].tolist() == by_library(["café"] * 3, 9, 0)
    result = run_check(tmp_path, {"p": recipe}, "--data", python=PYTHON)
    assert result.returncode
    assert_mentions(result.stdout + result.stderr, "int32[9]", "not UTF-8 at byte 3", "at most 1.0 MiB")


def test_a_column_of_numbers_stays_text_in_a_python_pipeline(files, tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text("id,caption\n1,007\n2,1.50\n")
    monkeypatch.chdir(files)
    pipeline = infeedd.Pipeline(
        source={"format": "table", "path": tmp_path / "rows.csv"},
        fields={"caption": [ops.tokenize("bpe.json", 8, pad_id=0)]},
        batch_size=2,
    )
    assert f"executable: {sys.executable}" in pipeline.to_yaml()
    with infeedd.load(pipeline) as batches:
        assert next(batches)["caption"].tolist() == by_library(["007", "1.50"], 8, 0)


def test_the_hash_follows_the_content_and_not_the_path(files, tmp_path):
    other = clip_like()
    other.add_tokens(["bus"])
    other.save(str(tmp_path / "bpe.json"))
    first = {"tokenizer": files / "bpe.json", "length": 8, "pad_id": 1}
    steps = {
        "first": first,
        "moved": {"tokenizer": files / "folder", "length": 8},
        "edited": {**first, "tokenizer": tmp_path / "bpe.json"},
        "padding": {**first, "pad_id": 0},
        "lower": {**first, "lower": True},
        "eos": {**first, "eos": "yes"},
    }
    source, hashes = records(tmp_path), {}
    with serving({name: tokenizing(source, text=step) for name, step in steps.items()}) as daemon:
        for name in steps:
            with connect(daemon, name) as batches:
                hashes[name] = batches.opened.pipeline_hash
    assert hashes.pop("moved") == hashes["first"]
    assert len(set(hashes.values())) == len(hashes)


def test_mistakes_are_all_reported(files, tmp_path):
    mistakes = {
        "finds no file": {"tokenizer": "absent/tokenizer.json"},
        "broken.json as a tokenizer.json": {"tokenizer": str(files / "broken.json")},
        "vocab.txt as a SentencePiece model": {"tokenizer": str(files / "vocab.txt")},
        "give `pad_id`": {"tokenizer": str(files / "bpe.json")},
        "say `eos: none`": {"tokenizer": str(files / "endless.model")},
        "no room for text": {"tokenizer": str(files / "folder"), "length": 2},
        "takes no URL": {"tokenizer": "gs://bucket/pieces.model"},
        "pad_id must be a whole number": {"tokenizer": "a.json", "pad_id": "<pad>"},
        "larger than 128 MiB": {"tokenizer": "weights"},
    }
    with open(tmp_path / "weights", "wb") as file:
        file.truncate(1 << 30)
    steps = {f"field{i}": {"length": 8, **step} for i, step in enumerate(mistakes.values())}
    config = write_config(tmp_path, {"p": tokenizing(records(tmp_path), **steps)}, python=PYTHON)
    result = run("check", "-c", config)
    assert result.returncode
    assert_mentions(result.stderr, *mistakes)
    assert "Traceback" not in result.stderr


def test_a_missing_library_is_named(files, tmp_path):
    # The configuration's folder comes first among the modules.
    write_files(
        tmp_path, {f"{name}.py": b"raise ImportError('absent')" for name in ("tokenizers", "sentencepiece")}
    )
    steps = {name: {"tokenizer": str(files / name), "length": 8} for name in ("folder", "pieces.model")}
    config = write_config(tmp_path, {"p": tokenizing(records(tmp_path), **steps)}, python=PYTHON)
    message = run("check", "-c", config).stderr
    assert_mentions(message, "package tokenizers", "package sentencepiece", sys.executable, "extra")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Hugging Face's file server, with the model `own/good`, and `own/slow`, which never answers."""
    state = SimpleNamespace(requests=[], is_over=threading.Event())
    contents = {
        "tokenizer.json": clip_like().to_str().encode(),
        "tokenizer_config.json": json.dumps({"pad_token": "</s>"}).encode(),
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            state.requests.append(self.path)
            if "/slow/" in self.path:
                state.is_over.wait(PATIENCE_S)
                return
            name = self.path.removeprefix("/own/good/resolve/v1/")
            self.send_response(200 if name in contents else 404)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{len(name):040x}"')
            self.send_header("Content-Length", str(len(contents.get(name, b""))))
            self.end_headers()
            self.wfile.write(contents.get(name, b"") if self.command == "GET" else b"")

        do_GET = do_HEAD = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield state
        state.is_over.set()
        server.shutdown()


def test_a_name_is_downloaded_once(hub, tmp_path):
    recipe = tokenizing(records(tmp_path), text={"tokenizer": "own/good@v1", "length": 12})
    assert served(recipe)["text"].tolist() == by_library(CAPTIONS, 12, 2)
    hub.requests.clear()
    assert run_check(tmp_path, {"p": recipe}, python=PYTHON).returncode == 0
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "seconds", "reason"), [("slow", 0.5, "more than 0.5 s"), ("absent", 60, 404)]
)
def test_a_download_that_fails_says_why(hub, tmp_path, name, seconds, reason):
    recipe = tokenizing(records(tmp_path), text={"tokenizer": f"own/{name}", "length": 12})
    result = run_check(tmp_path, {"p": recipe}, python={**PYTHON, "timeout": seconds})
    assert result.returncode
    assert_mentions(result.stderr, f"cannot get tokenizer.json of own/{name}", reason)
