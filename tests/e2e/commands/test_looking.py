"""The commands that show what is in a dataset: `inspect`, `check --data` and `preview`."""

import json
import os
import re
import select
import subprocess

import numpy as np
import pytest
from PIL import Image

import writers
from starters import starter_for
from support import (
    PATIENCE_S,
    PROGRAM,
    assert_mentions,
    encoded,
    folder,
    imagenet_example,
    picture,
    pipeline,
    run,
    run_check,
    served_batches,
    synthetic,
    tfrecord,
    valid_rows,
    write_config,
    write_files,
    write_tfrecord,
)

SIDE, GAP, LINE, BACKGROUND = 128, 4, 22, 96
PICTURES = [picture(seed, SIDE, SIDE) for seed in range(3)]
DECODE = ["decode_image", {"center_crop": SIDE}]
NORMALIZE = {"normalize": "imagenet"}


def check(directory, recipe, *flags):
    return run_check(directory, {"p": recipe}, "--data", *flags)


def pngs(directory, images):
    return folder(
        write_files(directory / "data", {f"{i}.png": encoded(x, "PNG") for i, x in enumerate(images)})
    )


@pytest.fixture
def dirty(tmp_path):
    """100 files in 4 classes, of which every tenth is cut off."""
    file = encoded(picture(0, 40, 40))
    files = {f"class{i // 25}/{i:03}.jpg": file[:900] if i % 10 == 9 else file for i in range(100)}
    return folder(write_files(tmp_path / "data", files))


@pytest.mark.parametrize(
    ("settings", "status", "advice"),
    [
        ({}, 1, "on_error"),
        ({"on_error": "mask", "max_bad": 0.1}, 0, ""),
        ({"on_error": "replace", "max_bad": 0.09}, 1, "max_bad"),
    ],
)
def test_check_lists_every_bad_sample_in_order(tmp_path, dirty, settings, status, advice):
    recipe = pipeline(dirty, ["decode_image", {"center_crop": 8}], **settings)
    recipe["fields"]["label"] = {"from": "label"}
    result = check(tmp_path, recipe, "--threads", 4)
    listed = re.findall(r"bad sample: \S+/(\d+)\.jpg: cannot decode the JPEG", result.stdout)
    assert list(map(int, listed)) == list(range(9, 100, 10))
    assert_mentions(result.stdout, "read 100 samples: 10 bad", "field label: from 0 to 3")
    assert result.returncode == status
    assert advice in result.stderr
    assert "\r" not in result.stderr


def test_check_finds_damage_outside_the_crop(tmp_path):
    file = encoded(picture(0, 64, 400))
    data = write_files(tmp_path / "data", {"a.jpg": file, "b.jpg": file[:-600] + b"\xff\xd9"})
    recipe = pipeline(folder(data), ["decode_image", {"center_crop": 8}])
    assert_mentions(check(tmp_path, recipe).stdout, "b.jpg: cannot decode", "1 bad")


def test_check_finds_labels_that_one_hot_cannot_take(tmp_path):
    result = check(tmp_path, pipeline(synthetic(200, classes=5), [{"one_hot": 4}], feature="label"))
    assert_mentions(result.stdout, "one_hot got 4", "from 0 to 4")
    assert result.returncode == 1


def first_progress(directory, ends, *flags):
    """The start of what a check shows that would take hours."""
    config = write_config(directory, {"p": pipeline(synthetic(10**9))})
    command = [PROGRAM, "check", "-c", config, "--data", "--threads", "1", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=ends[1]) as process:
        try:
            assert select.select(ends[:1], [], [], PATIENCE_S)[0]
            return os.read(ends[0], 4096)
        finally:
            process.kill()
            for end in ends:
                os.close(end)


def test_a_long_wait_draws_a_bar_on_a_terminal(tmp_path):
    assert re.search(
        rb"\rchecking samples: \[#+\.*\] \d+ of 1000000000", first_progress(tmp_path, os.openpty())
    )


def test_a_long_wait_is_told_to_a_program(tmp_path):
    line = json.loads(first_progress(tmp_path, os.pipe(), "--progress", "json").splitlines()[0])
    assert line == {
        "progress": "checking samples",
        "done": line["done"],
        "total": 10**9,
        "text": line["text"],
    }
    assert f"] {line['done']} of 1000000000, " in line["text"]
    assert 0 < line["done"] < 10**9


def test_a_short_wait_shows_nothing(tmp_path):
    assert check(tmp_path, pipeline(synthetic(1), feature="label"), "--progress", "json").stderr == ""


def test_preview_labels_each_sample_with_its_id_and_class(tmp_path):
    def captions(names):
        file = encoded(PICTURES[0])
        data = write_files(
            tmp_path / "-".join(names), {f"{n}/{i}.jpg": file for n in names for i in range(2)}
        )
        fields = {"image": {"transforms": DECODE}, "label": {"transforms": [{"one_hot": 2}]}}
        config = write_config(tmp_path, {"p": pipeline(folder(data), fields=fields)})
        assert run("preview", "-c", config, "p", "-o", tmp_path / "sheet.png").returncode == 0
        cells = np.asarray(Image.open(tmp_path / "sheet.png"))[GAP:, GAP:, 0].reshape(2, -1, 2, SIDE + GAP)
        lines = cells.transpose(0, 2, 1, 3)[:, :, SIDE:-GAP].reshape(4, 2, LINE, -1)
        assert (lines == 255).any(axis=(2, 3)).all()
        return [[line.tobytes() for line in lines[:, i]] for i in range(2)]

    (ids, classes), (same_ids, renamed) = captions(["cat", "dog"]), captions(["cat", "föx"])
    assert len(set(ids)) == 4
    assert ids == same_ids
    assert classes[0] == classes[1] == renamed[0] != classes[2] == classes[3] != renamed[3]


def preview(directory, recipe):
    """The sheet's tiles in reading order, without the empty ones."""
    path = directory / "sheet.png"
    result = run("preview", "-c", write_config(directory, {"p": recipe}), "p", "-o", path)
    assert result.returncode == 0, result.stderr
    sheet = np.asarray(Image.open(path))
    tops, lefts = range(GAP, len(sheet), SIDE + LINE + GAP), range(GAP, sheet.shape[1], SIDE + GAP)
    tiles = [sheet[top : top + SIDE, left : left + SIDE] for top in tops for left in lefts]
    return np.stack([tile for tile in tiles if (tile != BACKGROUND).any()])


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [
            NORMALIZE,
            {"cast": "bfloat16"},
            {"space_to_depth": {"block_size": 2}},
            {"transpose": "HWCN"},
            "flatten",
        ],
        [{"transpose": "NCHW"}, {"pad": {"paddings": [[0, 0], [0, 1], [3, 3], [2, 1]]}}, {"reverse": [2]}],
        [{"pad": {"paddings": [[0, 0], [3, 3], [3, 3], [0, 0]], "mode": "reflect"}}, NORMALIZE],
        [{"space_to_batch": {"block_shape": [2, 2]}}, {"cast": "float32"}, {"multiply": 0.5}, {"add": -1}],
        [NORMALIZE, {"quantize": {"scale": 0.001, "zero_point": 7, "dtype": "int16"}}],
    ],
)
def test_preview_undoes_the_tensor_transforms(tmp_path, steps):
    tiles = preview(tmp_path, pipeline(pngs(tmp_path, PICTURES), DECODE + steps))
    assert len(tiles) == len(PICTURES)
    levels = {"cast": "bfloat16"} in steps
    assert np.abs(tiles.astype(int) - np.stack(PICTURES)).max() <= levels


def test_preview_shows_only_what_the_batch_has(tmp_path):
    top_half = {"slice": {"begin": [0, 0, 0, 0], "end": [None, SIDE // 2, None, None]}}
    tiles = preview(tmp_path, pipeline(pngs(tmp_path, PICTURES), [*DECODE, top_half]))
    np.testing.assert_array_equal(tiles[:, : SIDE // 2], np.stack(PICTURES)[:, : SIDE // 2])
    assert (tiles[:, SIDE // 2 :] == BACKGROUND).all()


@pytest.mark.parametrize("steps", [[], [{"one_hot": 64}]])
def test_preview_gives_each_class_a_colour(tmp_path, steps):
    mask = np.tile(np.arange(SIDE, dtype=np.uint8) // 2, (SIDE, 1))
    recipe = pipeline(pngs(tmp_path, [Image.fromarray(mask)]), DECODE, batch_size=1)
    transforms = [{"decode_image": {"channels": 1}}, {"center_crop": SIDE}, *steps]
    recipe["fields"]["mask"] = {"from": "image", "transforms": transforms}
    image, colours = preview(tmp_path, recipe)
    np.testing.assert_array_equal(image[..., 0], mask)
    assert len(np.unique(colours.reshape(-1, 3), axis=0)) == 64
    assert (colours[:, ::2] == colours[0, 1::2]).all()
    assert np.abs(np.diff(colours[0, ::2].astype(int), axis=0)).max(axis=1).min() > 50


def test_preview_shows_the_middle_of_a_volume(tmp_path):
    volume = np.random.default_rng(0).normal(size=(5, SIDE, SIDE, 1)).astype(np.float32)
    data = write_files(tmp_path / "data", {"raw.png": volume.tobytes()})
    steps = [{"decode_raw": {"dtype": "float32", "shape": list(volume.shape)}}, "flatten"]
    (tile,) = preview(tmp_path, pipeline(folder(data), steps))
    stretched = (volume[2] - volume[2].min()) / np.ptp(volume[2]) * 255
    assert np.abs(tile - stretched).max() < 0.51


def test_preview_says_why_it_has_no_sheet(tmp_path):
    pipelines = {
        "labels": pipeline(synthetic(), feature="label"),
        "p": pipeline(pngs(tmp_path, PICTURES), DECODE),
    }
    config, path = write_config(tmp_path, pipelines), tmp_path / "missing" / "sheet.png"
    for name, status, reason in [("labels", 2, "no field of images"), ("p", 1, f"cannot write {path}")]:
        result = run("preview", "-c", config, name, "-o", path)
        assert result.returncode == status
        assert reason in result.stderr


PHOTO = encoded(picture(0, 40, 30))
REGIONS = np.kron(np.random.default_rng(0).choice([0, 200], (3, 4)), np.ones((10, 10))).astype(np.uint8)
MASK = encoded(Image.fromarray(REGIONS), "PNG")
PHOTO_OF_MASK = encoded(Image.fromarray(REGIONS).convert("RGB"), quality=95)


def run_starter(path):
    """The starter's pipelines, and each one's fields as the daemon serves them."""
    starter = starter_for(path)
    return starter.pipelines, starter.served


def counts(served):
    return {name: len(fields["_id"]) for name, fields in served.items()}


def assert_evaluates(recipe):
    assert "shuffle" not in recipe
    assert "center_resized_crop" in str(recipe["fields"])
    assert "random" not in str(recipe["fields"])


def assert_masks_follow(fields):
    assert set(np.unique(fields["mask"])) == {0, 200}
    bright = fields["image"][..., 0].astype(np.float32) > -0.4
    assert (bright == (fields["mask"][..., 0] > 0)).mean() > 0.95


@pytest.mark.parametrize(
    "others",
    [
        {},
        {"README.md": b"About", "train-notes.txt": b"x", "_SUCCESS": b""},
        {
            "dataset_info.json": json.dumps(
                {"splits": {"train": {"name": "train", "num_examples": 6}}}
            ).encode()
        },
    ],
)
@pytest.mark.parametrize("name", ["{}-0000{}-of-00002", "{}/{}.tfrecord", "set_{}{}.record"])
def test_inspect_gives_each_split_of_shards_a_pipeline(tmp_path, name, others):
    for split, labels in {"train": [0, 1, 2], "validation": [1, 2]}.items():
        for shard in range(2):
            path = tmp_path / name.format(split, shard)
            path.parent.mkdir(exist_ok=True)
            write_tfrecord(path, [imagenet_example(PHOTO, label) for label in labels])
    pipelines, served = run_starter(write_files(tmp_path, others))
    assert counts(served) == {"train": 6, "validation": 4}
    assert served["validation"]["label"].tolist() == [1, 2, 1, 2]
    assert pipelines["train"]["shuffle"]
    assert_evaluates(pipelines["validation"])


def test_inspect_offers_the_tfds_splits_that_were_copied(tmp_path):
    splits = [{"name": name, "shardLengths": ["2"]} for name in ["test", "train", "validation"]]
    write_files(tmp_path, {"dataset_info.json": json.dumps({"name": "d", "splits": splits}).encode()})
    for name in ["train", "validation"]:
        write_tfrecord(tmp_path / f"d-{name}.tfrecord-00000-of-00001", [{"image": PHOTO}] * 2)
    pipelines, served = run_starter(tmp_path)
    assert counts(served) == {"train": 2, "validation": 2}
    assert pipelines["validation"]["source"]["format"] == "tfds"
    assert_evaluates(pipelines["validation"])
    assert "leaving out test" in run("inspect", tmp_path).stderr


def test_inspect_finds_class_folders_under_splits(tmp_path):
    names = ["train/cat/0", "train/cat/1", "train/dog/0", "val/cat/0", "val/dog/0"]
    pipelines, served = run_starter(write_files(tmp_path, {f"{name}.jpg": PHOTO for name in names}))
    assert sorted(served["train"]["label"]) == [0, 0, 1]
    assert served["val"]["label"].tolist() == [0, 1]
    assert_evaluates(pipelines["val"])
    write_files(tmp_path, {"train_labels.csv": b"0,cat"})
    assert "train_labels.csv" in run("inspect", tmp_path).stdout
    write_files(tmp_path, {"val/ant/0.jpg": PHOTO})
    assert "labels do not agree" in run("inspect", tmp_path).stderr


@pytest.mark.parametrize(
    "classes", [["bus", "train"], ["ant", "bee", "bullet_train", "test_tube"], ["mask", "no_mask"]]
)
def test_inspect_leaves_classes_that_sound_like_something_else(tmp_path, classes):
    _, served = run_starter(write_files(tmp_path, {f"{name}/0.jpg": PHOTO for name in classes}))
    assert sorted(served["train"]["label"]) == list(range(len(classes)))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{split}/{i}.jpg", "annotations/{split}/{i}.png"),
        ("{split}/images/img{i}.jpg", "{split}/masks/mask{i}.png"),
        ("{split}/{i}.jpg", "{split}/{i}.png"),
        ("images/{split}_{i}.jpg", "masks/{split}_{i}_seg.png"),
    ],
)
def test_inspect_pairs_images_with_masks(tmp_path, image, mask):
    for split, i in [("train", 9), ("train", 10), ("train", 11), ("val", 1), ("val", 2)]:
        write_files(
            tmp_path, {image.format(split=split, i=i): PHOTO_OF_MASK, mask.format(split=split, i=i): MASK}
        )
    pipelines, served = run_starter(tmp_path)
    assert counts(served) == {"train": 3, "val": 2}
    for name, fields in served.items():
        assert pipelines[name]["fields"]["mask"]["transforms"][0] == "decode_mask"
        assert_masks_follow(fields)


def test_inspect_does_not_take_incomplete_pairs_for_classes(tmp_path):
    files = {
        "images/a.jpg": PHOTO,
        "images/b.jpg": PHOTO,
        "images/c.jpg": PHOTO,
        "masks/a.png": MASK,
        "masks/b.png": MASK,
    }
    result = run("inspect", write_files(tmp_path, files))
    assert result.returncode != 0
    assert_mentions(result.stderr, '"c" has no mask', "keys")


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("mask.png", MASK),
        ("png", MASK),
        ("seg.png", encoded(Image.fromarray(REGIONS).convert("RGB"), "PNG")),
        ("label.png", encoded(Image.fromarray(REGIONS.astype(np.uint16)), "PNG")),
    ],
    ids=["grey", "unnamed", "rgb", "16 bits"],
)
def test_inspect_knows_a_mask_among_the_features(tmp_path, name, mask):
    sample = {name: mask, "z.jpg": PHOTO_OF_MASK}
    writers.tar(tmp_path / "a.tar", [(f"{i}.{kind}", x) for i in range(4) for kind, x in sample.items()])
    for path in [tmp_path / "a.tar", write_tfrecord(tmp_path / "a.tfrecord", [sample] * 4)]:
        assert_masks_follow(run_starter(path)[1]["train"])


@pytest.mark.parametrize("kind", ["alone", "pairs", "channels", "npz"])
@pytest.mark.parametrize("growth", [0, 1])
def test_inspect_reads_one_volume_from_each_file(tmp_path, kind, growth):
    for i, name in enumerate(["train_0", "train_1", "train_2", "val_0", "val_1"]):
        volume = np.random.default_rng(i).integers(0, 9, (130 + i * growth, 6, 7 + i * growth), np.int16)
        if kind == "npz":
            np.savez(tmp_path / name, image=volume, seg=volume)
        else:
            np.save(tmp_path / f"{name}_x", volume[None] if kind == "channels" else volume)
        if kind in ("pairs", "channels"):
            np.save(tmp_path / f"{name}_y", volume)
    _, served = run_starter(tmp_path)
    assert counts(served) == {"train": 3, "val": 2}
    assert served["train"]["image"].shape[:3] == (3, 128, 6)
    for fields in served.values() if kind != "alone" else []:
        np.testing.assert_array_equal(fields["image"].reshape(fields["mask"].shape), fields["mask"])


@pytest.mark.parametrize(("name", "shape"), [("a", (5, 8, 8, 3)), ("a", (5, 8)), ("shard", (5, 8, 8))])
def test_inspect_slices_stacks_of_samples(tmp_path, name, shape):
    for i in range(2):
        np.save(tmp_path / f"{name}{i}", np.zeros(shape, np.uint8))
    assert run_starter(tmp_path)[1]["train"]["data"].shape == (10, *shape[1:])


@pytest.mark.parametrize(
    ("path", "count", "field"),
    [
        ("segmentation/ade20k", 3, "mask"),
        ("segmentation/voc_fcn", 1, "mask"),
        ("segmentation/voc_berkeley", 1, "mask"),
        ("volumes", 1, "image"),
        ("volumes/HGG*", 1, "mask"),
    ],
)
def test_starters_for_real_masks_and_volumes_run(real_data, path, count, field):
    (fields,) = run_starter(real_data / path)[1].values()
    assert len(fields[field]) == count


def test_records_that_are_not_examples_are_read_whole(tmp_path):
    _, served = run_starter(write_tfrecord(tmp_path / "photos", [PHOTO] * 3))
    assert served["train"]["image"].shape == (3, 30, 30, 3)
    lines = [b"hi", b"a line", b"\xff"]
    fields = run_starter(write_tfrecord(tmp_path / "lines", lines))[1]["train"]
    rows = zip(fields["record"], fields["record_length"].ravel(), strict=True)
    assert {row[:length].tobytes() for row, length in rows} == set(lines)


def test_an_examples_own_record_key_wins(tmp_path):
    path = write_tfrecord(tmp_path / "keyed", [{"record": 7}])
    assert valid_rows(served_batches(pipeline(tfrecord(path), feature="record"))).tolist() == [7]
    report = run("inspect", write_tfrecord(tmp_path / "plain", [{"label": 7}])).stdout
    assert re.search(r"^  label ", report, re.MULTILINE)
    assert not re.search(r"^  record ", report, re.MULTILINE)
