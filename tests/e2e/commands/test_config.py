"""Configuration files, flags and the commands that need no client."""

import json
import re

import pytest

import infeedd
from support import (
    ROOT,
    assert_mentions,
    connect,
    encoded,
    picture,
    pipeline,
    read_all,
    run,
    running,
    synthetic,
    tfrecord,
    valid_rows,
    write_config,
    write_files,
)

EXAMPLE = ROOT / "config" / "examples" / "imagenet.yaml"
VALID = """\
pipelines:
  train:
    source: {format: synthetic, count: 16, size: [20, 20], classes: 4}
    batch_size: 8
    shuffle: true
    fields:
      image:
        transforms:
          - random_flip
          - cast: bfloat16
          - space_to_depth: {block_size: 2}
          - transpose: HWCN
"""


def errors_of(path):
    """Each message of a refused file, by its line."""
    result = run("check", "-c", path)
    assert result.returncode == 2, result.stderr
    found = {}
    for line, message in re.findall(rf"{re.escape(path.name)}:(\d+):\d+: (.*)", result.stderr):
        found[int(line)] = found.get(int(line), "") + message
    assert found, result.stderr
    return found


def edited(directory, replacements):
    text = VALID
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    path = directory / "train.yaml"
    path.write_text(text)
    return path


def test_check_prints_shapes_and_types(tmp_path):
    result = run("check", "-c", edited(tmp_path, {}))
    assert result.returncode == 0, result.stderr
    assert_mentions(result.stdout, "train", "image", "bfloat16")
    assert re.search(r"10\D+10\D+12\D+8", result.stdout)


@pytest.mark.parametrize(
    ("old", "new", "line", "facts"),
    [
        ("batch_size", "bach_size", 4, ["bach_size", "batch_size"]),
        ("batch_size: 8", "batch_size: 0", 4, ["batch_size"]),
        ("shuffle: true", "shuffle: flase", 5, ["flase"]),
        ("shuffle: true", "batch_size: 4", 5, ["batch_size"]),
        ("synthetic", "tfrecords", 3, ["tfrecords", '"tfrecord"']),
        ("random_flip", "random_flop", 9, ["random_flop", "random_flip"]),
        ("random_flip", "normalize: {mean: [0.5, 0.5, 0.5], std: [0.2, 0.2, 0.2]}", 9, ["scale: 255"]),
        ("bfloat16", "bfloat61", 10, ["bfloat61", "bfloat16"]),
        ("block_size: 2", "block_size: 0", 11, ["block_size", 2]),
        ("block_size: 2", "block_size: 3", 11, [3, 20]),
        ("HWCN", "[0, 1, 1, 2]", 12, ["axis 1 twice"]),
    ],
)
def test_mistake_is_located_and_explained(tmp_path, old, new, line, facts):
    errors = errors_of(edited(tmp_path, {old: new}))
    assert line in errors, errors
    assert_mentions(errors[line], *facts)


def test_every_mistake_is_reported_in_one_run(tmp_path):
    path = edited(tmp_path, {"batch_size: 8": "batch_size: x", "shuffle": "shufle", "random_flip": "flip"})
    assert {4, 5, 9} <= errors_of(path).keys()


def test_syntax_error_has_a_place(tmp_path):
    assert list(errors_of(edited(tmp_path, {"shuffle: true": "shuffle: true: false"}))) == [5]


def test_glob_that_matches_nothing(tmp_path):
    path = write_config(tmp_path, {"p": pipeline(tfrecord(tmp_path / "nothing-*"))})
    assert_mentions(errors_of(path), "nothing-*")


def test_missing_feature_lists_those_present(tmp_path, photos):
    path = write_config(
        tmp_path, {"p": pipeline(photos.source, ["decode_image", {"center_crop": 8}], feature="jpg")}
    )
    assert_mentions(errors_of(path), "jpg", "image/encoded", "image/class/label", "image/format")


def test_missing_file_is_named(tmp_path):
    result = run("check", "-c", tmp_path / "absent.yaml")
    assert result.returncode == 2
    assert_mentions(result.stderr, "absent.yaml")


def test_anchors_splices_and_relative_paths(tmp_path):
    write_files(tmp_path, {"data/a/1.jpg": encoded(picture(0, 30, 30))})
    path = tmp_path / "anchors.yaml"
    path.write_text("""\
pipelines:
  first: &first
    source: {format: image_folder, path: data}
    batch_size: 2
    fields: {image: {transforms: &decode [decode_image, {resize: {size: 4}}]}}
  second:
    <<: *first
    fields: {image: {transforms: [*decode, {transpose: NCHW}]}}
""")
    with running(path) as daemon:
        assert read_all(daemon, "second")[0]["image"].shape == (2, 3, 4, 4)


def test_flags_override_the_file(tmp_path):
    with (
        running(edited(tmp_path, {}), overrides={"pipelines.train.batch_size": 4}) as daemon,
        connect(daemon, "train") as batches,
    ):
        assert batches.batch_size == 4


def test_imagenet_example_trains_and_evaluates(any_photos):
    overrides = {}
    for name in ("train", "eval"):
        overrides[f"pipelines.{name}.source.path"] = any_photos.source["path"]
        overrides[f"pipelines.{name}.batch_size"] = 16
    with running(EXAMPLE, overrides=overrides) as daemon:
        with connect(daemon, "train") as train:
            batch = next(train)
        evaluation = read_all(daemon, "eval")
    assert (batch["image"].shape, batch["image"].dtype.name) == ((112, 112, 12, 16), "bfloat16")
    assert batch["label"].dtype == "int32"
    assert batch["label"].tolist() == [any_photos.labels[i] - 1 for i in batch["_id"]]
    assert (valid_rows(evaluation, "label") + 1).tolist() == any_photos.labels


def test_bench_reports_each_stage(tmp_path, photos):
    steps = ["decode_image", {"random_resized_crop": 32}, {"transpose": "HWCN"}]
    path = write_config(tmp_path, {"p": pipeline(photos.source, steps, feature="image/encoded")})
    result = run("bench", "-c", path, "p", "--json", "--seconds", "1")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["images_per_s"] > 0
    assert report["cpu_us_per_image"] > 0
    assert report["stage_us_per_image"].keys() == {"read", "decode", "transform", "layout", "python"}
    assert report["stage_us_per_image"]["decode"] > 0


def test_bench_lists_the_pipelines(tmp_path):
    result = run("bench", "-c", write_config(tmp_path, {"alpha": pipeline(synthetic())}), "beta")
    assert result.returncode == 2
    assert_mentions(result.stderr, "alpha", "beta")


def test_help_and_version():
    usage, version = run("--help"), run("--version")
    assert (usage.returncode, version.returncode) == (0, 0)
    assert_mentions(usage.stdout, "serve", "check", "bench")
    assert_mentions(version.stdout, infeedd.__version__)


@pytest.mark.parametrize(
    ("arguments", "fact"), [((), "serve"), (("sevre",), "sevre"), (("check", "--colour"), "--colour")]
)
def test_bad_usage(arguments, fact):
    result = run(*arguments)
    assert result.returncode == 2
    assert_mentions(result.stderr, fact)
