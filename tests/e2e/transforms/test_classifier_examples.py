"""The example files of ViT-S/16 and of ResNet-50 with boxes, and big_vision's strings in the docs."""

import io
import json
import re

import numpy as np
import pytest
import yaml
from PIL import Image

import big_vision
from comparing import distance
from support import (
    ROOT,
    connect,
    encoded,
    imagenet_example,
    pipeline,
    read_all,
    run,
    run_check,
    running,
    synthetic,
    valid_rows,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")


def checked(example, overrides):
    config = ROOT / f"config/examples/{example}.yaml"
    result = run("check", "-c", config, *(f"--set={key}={value}" for key, value in overrides.items()))
    assert (result.returncode, result.stderr) == (0, "")
    return running(config, overrides=overrides)


def write_tfds(directory, splits):
    info = {"name": "imagenet2012", "version": "5.1.0", "fileFormat": "tfrecord", "splits": []}
    for name, files in splits.items():
        examples = [{"image": file, "label": label} for label, file in enumerate(files)]
        write_tfrecord(directory / f"imagenet2012-{name}.tfrecord-00000-of-00001", examples)
        info["splits"].append({"name": name, "shardLengths": [str(len(files))]})
    (directory / "dataset_info.json").write_text(json.dumps(info))


def test_vit_s16(tmp_path, any_photos):
    files = any_photos.files[:24]
    write_tfds(tmp_path, {"train": (files * 5)[:100], "validation": files})
    overrides = {}
    for name in ("train", "minival", "eval"):
        overrides |= {f"pipelines.{name}.source.path": str(tmp_path), f"pipelines.{name}.batch_size": 8}
    with checked("vit_s16", overrides) as daemon:
        with connect(daemon, "train") as train:
            assert train.num_samples == 99
            batch = next(train)
        minival, evaluation = read_all(daemon, "minival"), read_all(daemon, "eval")
    assert (batch["image"].shape, batch["labels"].shape) == ((8, 224, 224, 3), (8, 1000))
    assert 0.9 < np.abs(batch["image"]).max() <= 1 + 1e-6
    np.testing.assert_allclose(batch["labels"].sum(1), 1, 1e-6)
    assert valid_rows(minival, "labels").argmax(1).tolist() == [99]
    np.testing.assert_array_equal(valid_rows(evaluation, "labels"), np.eye(1000)[:24])
    for file, ours in zip(files, valid_rows(evaluation), strict=True):
        theirs = big_vision.evaluation(np.asarray(Image.open(io.BytesIO(file)).convert("RGB")))
        assert distance((ours + 1) * 127.5, theirs).max() < 1.001


def test_resnet_with_boxes_keeps_the_object_in_view(tmp_path):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[:40, :60] = 255
    edges = {"ymin": 0.0, "xmin": 0.0, "ymax": 0.2, "xmax": 0.2}
    plain = imagenet_example(encoded(Image.fromarray(pixels)), 1)
    boxed = plain | {f"image/object/bbox/{name}": [edge] for name, edge in edges.items()}
    path = write_tfrecord(tmp_path / "train-0", [plain, boxed])
    overrides = {}
    for name in ("train", "eval"):
        overrides |= {f"pipelines.{name}.source.path": str(path), f"pipelines.{name}.batch_size": 64}
    with checked("resnet_boxes", overrides) as daemon:
        (batch,), (evaluation,) = read_all(daemon, "train", epochs=32), read_all(daemon, "eval")
    assert batch["image"].shape == evaluation["image"].shape == (64, 224, 224, 3)
    shows_object = (batch["image"].astype(np.float32) > 50).any((1, 2, 3))
    assert shows_object[batch["_id"] == 1].all()
    assert shows_object[batch["_id"] == 0].mean() < 0.7


def test_the_yaml_beside_big_visions_strings_loads(tmp_path):
    section = (
        (ROOT / "docs/migrating.md").read_text().partition("## From big_vision")[2].partition("\n## ")[0]
    )
    steps = re.findall(r"^\| `[^|]+ \| `([^`]+)`", section, re.MULTILINE)
    assert len(steps) > 10
    pipelines = {}
    for i, text in enumerate(steps):
        step = yaml.safe_load(text)
        if "one_hot" in step:
            pipelines[f"p{i}"] = pipeline(synthetic(), [step], feature="label")
        elif step != "decode_image":
            pipelines[f"p{i}"] = pipeline(synthetic(size=(256, 256)), [step])
    result = run_check(tmp_path, pipelines)
    assert (result.returncode, result.stderr) == (0, "")
