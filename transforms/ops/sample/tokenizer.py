"""The work of `tokenize`. The daemon carries this file inside it, and a worker calls `load`."""

from __future__ import annotations

import hashlib
import importlib
import json
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MAX_FILE_BYTES = 128 << 20
TOKENIZER_FILE, SETTINGS_FILE = "tokenizer.json", "tokenizer_config.json"
HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.json)(?<!\.model)(@[\w.-]+)?", re.ASCII)


class LoadError(Exception):
    """A mistake that needs no traceback. Its text goes on from the step's name."""


class Tokenizer(NamedTuple):
    encode: Callable[[str], list[int]]
    """Without the special tokens, which go `before` and `after` the text."""
    before: list[int]
    after: list[int]
    find_pad_id: Callable[[], int | None]


def import_library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LoadError(
            f"needs the package {module} in {sys.executable} ({error}); install it or the client's extra "
            f"`{extra}`, or name another interpreter with `python: {{executable: ...}}`"
        ) from None


def download(name: str, file: str, seconds: float) -> Path:
    """A cached copy wins, so that many workers do not all ask the Hub, and all get one version."""
    hub = import_library("huggingface_hub", "tokenizers")
    repository, _, revision = name.partition("@")
    outcome: list[Any] = []

    def fetch() -> None:
        try:
            found = hub.try_to_load_from_cache(repository, file, revision=revision or None)
            if not isinstance(found, str):
                print(f"tokenize: waiting up to {seconds:g} s for {file} of {name}", file=sys.stderr)
                hub.utils.disable_progress_bars()
                found = hub.hf_hub_download(repository, file, revision=revision or None)
            outcome.append(Path(found))
        except Exception as error:
            cause = error.__cause__ or error  # The library's own message hides the server's answer.
            outcome.append(" ".join(f"{type(cause).__name__}: {cause}".split()))

    # The library bounds each read, but not a slow stream of them, or its retries.
    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    thread.join(seconds)
    result = outcome[0] if outcome else f"it took more than {seconds:g} s; raise `python: {{timeout: ...}}`"
    if isinstance(result, Path):
        return result
    advice = (
        "Give `pad_id`, so that it is not needed" if file == SETTINGS_FILE else "It is no local path either"
    )
    raise LoadError(f"cannot get {file} of {name} from Hugging Face. {advice}. The reason: {result}")


def read(path: Path) -> bytes:
    if not path.is_file():
        raise LoadError(f"finds no file {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LoadError(f"takes no file larger than {MAX_FILE_BYTES >> 20} MiB, as {path} is")
    return path.read_bytes()


def open_json(content: bytes, find_settings: Callable[[], Path]) -> Tokenizer:
    library = import_library("tokenizers", "tokenizers")
    # Settings are changed in the file's own form, which stays the same between the library's versions.
    described = json.loads(content)
    stored_pad = (described.get("padding") or {}).get("pad_token")
    described.update(padding=None, truncation=None)
    if described["model"].get("dropout"):  # Its draws cannot be seeded.
        described["model"]["dropout"] = None
    tokenizer = library.Tokenizer.from_str(json.dumps(described))
    if not library.__version__.startswith("0."):
        tokenizer = tokenizer.compile()

    def find_pad_id() -> int | None:
        path = find_settings()
        stated = json.loads(read(path)).get("pad_token") if path.exists() else None
        token = (stated["content"] if isinstance(stated, dict) else stated) or stored_pad
        ids = map(tokenizer.token_to_id, [token] if token else ["<pad>", "[PAD]"])
        return next((each for each in ids if each is not None), None)

    def encode(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    # An empty text gets only the special tokens. Any other token shows where a text goes among them.
    special = list(tokenizer.encode("").ids)
    for text in map(tokenizer.id_to_token, range(tokenizer.get_vocab_size())):
        if text and (ids := encode(text)) and ids[0] not in special:
            start = list(tokenizer.encode(text).ids).index(ids[0])
            return Tokenizer(encode, special[:start], special[start:], find_pad_id)
    raise ValueError("it has only special tokens")


def open_sentencepiece(content: bytes, wants_end: bool) -> Tokenizer:
    model = import_library("sentencepiece", "sentencepiece").SentencePieceProcessor()
    model.LoadFromSerializedProto(content)
    if wants_end and model.eos_id() < 0:
        raise LoadError("has a SentencePiece model without an end token; say `eos: none`")
    pad_id = model.pad_id()
    return Tokenizer(model.EncodeAsIds, [], [model.eos_id()], lambda: pad_id if pad_id >= 0 else None)


def load(
    seconds: float, *, name: str, path: str, length: int, lower: bool, eos: str, pad_id: int | None = None
) -> tuple[Callable[[bytes], Any], bytes]:
    """Gives the function, and a digest of what decides its results beside `length`, `lower` and `eos`."""
    file = Path(path)
    is_on_hub = not file.exists() and HUB_NAME.fullmatch(name)
    if is_on_hub:
        import_library("tokenizers", "tokenizers")
        file = download(name, TOKENIZER_FILE, seconds)
    elif file.is_dir():
        file /= TOKENIZER_FILE

    def find_settings() -> Path:
        return download(name, SETTINGS_FILE, seconds) if is_on_hub else file.with_name(SETTINGS_FILE)

    is_json = file.suffix.lower() == ".json"
    try:
        content = read(file)
        tokenizer = (
            open_json(content, find_settings) if is_json else open_sentencepiece(content, eos != "none")
        )
        pad_id = tokenizer.find_pad_id() if pad_id is None else pad_id
    except LoadError:
        raise
    except Exception as error:  # `tokenizers` raises nothing more exact.
        kind = f"a {TOKENIZER_FILE} with its settings" if is_json else "a SentencePiece model"
        raise LoadError(f"cannot read {file} as {kind}: {error}") from None
    if pad_id is None:
        raise LoadError(f"finds no padding token in {name}; give `pad_id`")
    encode, before, after = tokenizer.encode, tokenizer.before, [] if eos == "none" else tokenizer.after
    room = length - len(before) - (len(after) if eos == "sticky" else 0)
    if room < 1:
        raise LoadError(f"has no room for text in a length of {length}, beside the special tokens of {name}")
    padding = np.full(length, pad_id, np.int32)

    def tokenize(stored: bytes) -> Any:
        try:
            # Editors begin a file with a byte order mark, and end it with a line break.
            text = stored.decode().removeprefix("\ufeff").rstrip("\r\n")
        except UnicodeDecodeError as error:
            from infeedd import BadSample  # Here, since the client is slow to import.

            raise BadSample(f"the text is not UTF-8 at byte {error.start}") from None
        ids = (before + encode(text.lower() if lower else text)[:room] + after)[:length]
        row = padding.copy()
        row[: len(ids)] = ids
        return row

    return tokenize, hashlib.sha256(b"%d " % pad_id + content).digest()
