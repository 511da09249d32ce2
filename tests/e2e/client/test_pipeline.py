"""`infeedd.load`, `infeedd.Pipeline` and the generated builders."""

import dataclasses
import gc
import os
import runpy

import ml_dtypes
import numpy as np
import pytest
import yaml

import infeedd
from infeedd import ops, sources
from infeedd.config import plain
from support import PROGRAM, ROOT, assert_mentions, digest, encoded, picture, run, write_files

BY_HAND = """
pipelines:
  train:
    source: {format: image_folder, path: photos}
    batch_size: 4
    shuffle: true
    fields:
      image:
        transforms: [decode_image, {random_resized_crop: 16}, {color_jitter: {hue: 0.1, probability: 0.5}},
                     {normalize: imagenet}, {cast: bfloat16}]
      target: {from: label, transforms: [{cast: int32}]}
"""


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path / "photos", {f"{i % 2}/{i}.jpg": encoded(picture(i, 40, 30)) for i in range(8)})
    image = [ops.decode_image(), ops.random_resized_crop(16), ops.color_jitter(hue=0.1, probability=0.5)]
    return infeedd.Pipeline(
        source=sources.image_folder("photos"),
        batch_size=4,
        shuffle=True,
        fields={
            "image": [*image, ops.normalize("imagenet"), ops.cast(ml_dtypes.bfloat16)],
            "target": infeedd.field([ops.cast(np.int32)], from_="label"),
        },
    )


def simple(*steps, **keys):
    keys = {"source": sources.synthetic(8, size=8), "batch_size": 4, **keys}
    return infeedd.Pipeline(fields={"image": list(steps)}, **keys)


def summary(batches):
    with batches:
        return batches.identity, digest(list(batches))


@pytest.mark.parametrize("script", ["generate_builders.py", "generate_reference.py"])
def test_what_is_generated_from_the_descriptions_is_current(script):
    generate = runpy.run_path(str(ROOT / "tools" / script))["generate"]
    stale = [path.name for path, text in generate(PROGRAM).items() if path.read_text() != text]
    assert not stale, "run `make generate`"


def test_every_way_to_describe_a_pipeline_gives_the_same_stream(built, tmp_path):
    write_files(tmp_path, {"hand.yaml": BY_HAND.encode(), "written.yaml": built.to_yaml().encode()})
    with infeedd.Daemon("hand.yaml") as daemon:
        expected = summary(infeedd.Iterator("train", daemon.address))
    for config in [built, "written.yaml", tmp_path / "hand.yaml", yaml.safe_load(BY_HAND)]:
        assert summary(infeedd.load(config)) == expected
    assert summary(infeedd.Iterator(built)) == expected
    reseeded = dataclasses.replace(built, seed=3)
    assert summary(infeedd.load(reseeded))[1] == summary(infeedd.load(built, seed=3))[1] != expected[1]


def test_to_yaml_keeps_awkward_values():
    texts = ["no", "1e3", "a: b", "*.jpg", "x\ny", "é😀", "a\x85b\u2028", "", "~", "a,b", "#", "word\n"]
    tree = {"a": {text: [text, {text: text}] for text in texts}, "b": [1e-9, float("-inf"), None, {}, [[1]]]}
    assert yaml.safe_load(plain.to_yaml(tree)) == tree


def test_the_daemon_ends_with_its_iterator():
    with infeedd.load(simple()) as batches:
        batch = next(batches)
    assert batches.daemon.returncode == 0
    with infeedd.load(simple()) as batches:
        np.testing.assert_array_equal(next(batches)["image"], batch["image"])
    pid = infeedd.load(simple()).daemon.pid
    gc.collect()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_several_pipelines_need_a_name():
    one = simple().to_dict()["pipelines"]["train"]
    config = {"pipelines": {"train": one, "eval": {**one, "batch_size": 2}}}
    with pytest.raises(infeedd.InvalidArgumentError, match="train, eval"):
        infeedd.load(config)
    with infeedd.load(config, "eval") as batches:
        assert batches.batch_size == 2
    with pytest.raises(infeedd.InvalidArgumentError, match="takes no address"):
        infeedd.Iterator(simple(), "unix:absent")


@pytest.mark.parametrize("dtype", [np.float16, np.dtype("int16"), ml_dtypes.bfloat16, bool, int])
def test_types_stand_for_their_names(dtype):
    with infeedd.load(simple(ops.cast(dtype))) as batches:
        assert next(batches)["image"].dtype == np.dtype(dtype)


@pytest.mark.parametrize(
    ("pipeline", "facts"),
    [
        (simple(ops.random_flip, "random_flip", "rezise"), ["\nfields.image.transforms[2]: ", '"resize"?']),
        (simple(ops.resize([4, "x"])), ["\nfields.image.transforms[0].resize", '"x"']),
        (simple(ops.cast(np.dtype(">u2"))), ["\nfields.image.transforms[0].cast: ", ">u2"]),
        (simple("random_greyscales"), ["the choices are"]),
        (simple(name="a\u2028b", batch_size=0), ["\nbatch_size: "]),
        (simple(daemon={"thread": 1}), ["\ndaemon.thread: "]),
        (simple("nothing").to_dict(), ["\npipelines.train.fields.image.transforms[0]: "]),
    ],
)
def test_errors_name_the_key(pipeline, facts):
    with pytest.raises(infeedd.DaemonError) as failure:
        infeedd.load(pipeline)
    assert_mentions(failure.value, *facts)
    assert "config.yaml" not in str(failure.value)


def test_values_that_yaml_lacks_are_refused():
    with pytest.raises(infeedd.InvalidArgumentError, match=r"transforms\[0\].resize: .* a set"):
        infeedd.load(simple(ops.resize({4, 5})))
    with pytest.raises(infeedd.InvalidArgumentError, match=r"^seed: a function belongs"):
        infeedd.load(simple(seed=len))


def test_what_is_no_description_is_refused():
    with pytest.raises(infeedd.InvalidArgumentError, match="not a list"):
        infeedd.load([ops.decode_image()])
    with pytest.raises(infeedd.InvalidArgumentError, match="load takes files and dicts"):
        infeedd.Iterator(simple().to_dict())


def test_only_near_names_are_suggested():
    with pytest.raises(infeedd.DaemonError) as failure:
        simple("random_grayscale", "random_sclae", "random_upscaler").check()
    assert str(failure.value).count('did you mean "random_scale"') == 1
    assert "did you mean" in run("inspcet").stderr


def test_check_and_preview(built, tmp_path):
    assert_mentions(built.check(), "bfloat16", "target")
    built.preview().save("sheet.png")
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "photos" / "1" / "7.jpg").write_bytes(b"torn")
    with pytest.raises(infeedd.DaemonError, match=r"7\.jpg"):
        built.check(data=True)
