"""Makes a whole configuration, with its data and modules, from a YAML block of the manual."""

import functools
import json
import re
import sys

import trustme
import yaml

import named_data
from block_kinds import of_kind
from captions import clip_like
from manual import blocks_of
from store import BUCKET
from support import run, write_files

IMAGE = ["decode_image", {"resize": 32}]


@functools.cache
def keys_of(section):
    return {key["name"] for key in json.loads(run("help", "--json").stdout)["config"][section]["keys"]}


def parse(block):
    """Paths lead into the test's folder, and URLs to the one bucket of the store on loopback."""
    text = re.sub(r"\b(gs|s3)://[\w.-]+", rf"\1://{BUCKET}", block.text)
    assert not re.search(r"https?://", text), f"{block} names a web server, which has no stand-in here"
    return yaml.safe_load(re.sub(r"""(?<=[ \["'])~?/(?=\w)""", "", text))


def earlier_pipeline(block):
    """The last whole pipeline called `train` that the page shows before this block, if there is one."""
    earlier = [parse(each) for each in of_kind("yaml") if each.page == block.page and each.line < block.line]
    pipelines = [each["pipelines"].get("train", {}) for each in earlier if "pipelines" in each]
    return next((each for each in reversed(pipelines) if "source" in each), None)


def whole_pipeline(block, keys):
    fields = keys.get("fields", {})
    needed = {field[key] for field in fields.values() for key in ("follows", "from_field") if key in field}
    if needed - set(fields) or ("map" in keys and not fields):
        base = earlier_pipeline(block)
        return base | keys | {"fields": base["fields"] | fields}
    default = {"image": {"transforms": IMAGE}} | ({"label": {}} if "mix" in keys else {})
    return {"source": {"format": "tfrecord", "path": "records"}, "batch_size": 128, "fields": default} | keys


def whole_config(block):
    """A fragment goes where its keys belong, and the rest is filled in."""
    part = parse(block)
    if isinstance(part, list):
        part = {"transforms": [*IMAGE, *part]}
    if set(part) <= keys_of("a field"):
        part = {"image": part}
    if not set(part) & (keys_of("top level") | keys_of("a pipeline")):
        part = {"fields": part}
    if not set(part) & keys_of("top level"):
        part = {"pipelines": {"train": part}}
    pipelines = part.get("pipelines", {"train": {}})
    return part | {"pipelines": {name: whole_pipeline(block, keys) for name, keys in pipelines.items()}}


def write_modules(directory, page):
    """A Python block that starts with a file's name in a comment is that file."""
    for block in blocks_of(page, "python"):
        if named := re.match(r"# (\w+\.py)\b", block.text):
            (directory / named[1]).write_text(block.text)


def write_tls_files(directory, tls):
    authority = trustme.CA()
    issued = authority.issue_cert("localhost")
    contents = {
        "certificate": issued.cert_chain_pems[0],
        "key": issued.private_key_pem,
        "client_ca": authority.cert_pem,
    }
    write_files(directory, {path: contents[key].bytes() for key, path in tls.items()})


def write_tokenizers(directory, fields):
    """A local folder of a model's name is used before the Hub is asked."""
    for field in fields.values():
        for name, arguments in named_data.steps_of(field):
            if name == "tokenize":
                files = {
                    "tokenizer.json": clip_like().to_str().encode(),
                    "tokenizer_config.json": b'{"pad_token": "</s>"}',
                }
                write_files(directory / arguments["tokenizer"], files)


def write_config(directory, page, config):
    """With everything that it names. Returns the YAML file."""
    for pipeline in config["pipelines"].values():
        source = dict(pipeline["source"])
        if "path" in source:
            source["path"] = source["path"].rpartition(f"://{BUCKET}/")[2]
        named_data.write_source(directory, source, named_data.sample_for(pipeline["fields"]))
        write_tokenizers(directory, pipeline["fields"])
    write_modules(directory, page)
    if "tls" in config:
        write_tls_files(directory, config["tls"])
    python = config.get("python", {}) | {"executable": sys.executable}
    for folder in python.get("path", []):
        (directory / folder).mkdir()
    path = directory / "train.yaml"
    path.write_text(yaml.safe_dump(config | {"python": python}, sort_keys=False))
    return path
