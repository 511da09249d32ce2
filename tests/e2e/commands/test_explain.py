"""`explain` tells what the daemon really serves."""

import json
import zlib

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from support import (
    assert_mentions,
    encoded,
    folder,
    imagenet_example,
    picture,
    pipeline,
    read_all,
    run,
    serving,
    synthetic,
    tfrecord,
    write_config,
    write_files,
    write_tfrecord,
)

AUGMENT = [
    "decode_image",
    {"random_resized_crop": 24},
    "random_flip",
    {"one_of": [{"color_jitter": {"brightness": 0.4}}, {"rand_augment": "rand-m9-n3-inc1"}]},
    {"color_jitter": {"hue": 0.1, "probability": 0.5}},
    "random_erase",
]
FIELDS = {"image": {"transforms": AUGMENT}, "label": {}}
BAD = (3, 4)


def photos(directory, bad=(), kind="JPEG"):
    """Eleven files, of which the first six are cats."""
    files = {
        f"{'cat' if i < 6 else 'dog'}/{i:02}.jpg": b"broken"
        if i in bad
        else encoded(picture(i, 50, 40), kind)
        for i in range(11)
    }
    return folder(write_files(directory / "data", files))


def explainer(directory, recipe):
    config = write_config(directory, {"p": recipe})

    def explain(*flags):
        result = run("explain", "-c", config, "p", "--json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return explain


def served_rows(recipe, **options):
    with serving({"p": recipe}) as daemon:
        batches = read_all(daemon, "p", **options)
    for step, batch in enumerate(batches):
        for row in range(len(batch["_id"])):
            yield ("--step", step, "--row", row), {name: batch[name][row] for name in batch}


def crc(array):
    return zlib.crc32(np.ascontiguousarray(array).tobytes())


def test_the_last_step_of_every_field_and_view_is_the_served_row(tmp_path):
    fields = {
        **FIELDS,
        "base": {"from": "image", "output": False, "transforms": ["decode_image", {"pad_to": 56}]},
        "crops": {"from_field": "base", "views": 2, "transforms": [{"random_crop": 16}, "random_flip"]},
        "copy": {"from": "image", "follows": "crops", "transforms": ["decode_image"]},
    }
    recipe = pipeline(photos(tmp_path), fields=fields, shuffle=True, repeats=2)
    explain, seen = explainer(tmp_path, recipe), set()
    client = ("--seed", 2**63 + 5, "--batch-size", 6, "--epochs", 2)
    for place, row in served_rows(recipe, seed=2**63 + 5, batch_size=6, epochs=2):
        answer = explain(*place, *client)
        assert (answer["id"], answer["status"]) == (row["_id"], "valid" if row["_valid"] else "padding")
        if not row["_valid"]:
            continue
        sent = [field for field in answer["fields"] if field["output"]]
        assert [field["name"] for field in sent] == ["image", "label", "crops", "crops", "copy", "copy"]
        for field in sent:
            served = row[field["name"]] if field["view"] is None else row[field["name"]][field["view"]]
            assert (field["steps"][-1]["crc32"], field["steps"][-1]["shape"]) == (
                crc(served),
                [*served.shape],
            )
        name = ["cat", "dog"][row["label"]]
        assert (answer["class"], answer["class_name"]) == (row["label"], name)
        assert answer["file"].endswith(f"{name}/{row['_id']:02}.jpg")
        key = answer["id"], answer["epoch"], answer["repeat"]
        if key[0] == 7:
            assert explain("--id", 7, "--epoch", key[1], "--repeat", key[2], *client) == answer
        seen.add(key)
    assert len(seen) == 11 * 2 * 2


def test_pillow_makes_the_served_row_from_the_draws(tmp_path):
    jitter = {"color_jitter": {"brightness": 0.4, "probability": 0.5}}
    choice = {"one_of": [{"rand_augment": {"policy": "rand-m7-n1-p1", "ops": ["Color"]}}, jitter]}
    erase = {"random_erase": {"value": 0}}
    steps = ["decode_image", {"random_crop": 20}, "random_flip", choice, erase]
    recipe = pipeline(photos(tmp_path, kind="PNG"), steps, batch_size=11, epochs=2)
    explain, seen = explainer(tmp_path, recipe), set()
    enhancers = {"Color": ImageEnhance.Color, "brightness": ImageEnhance.Brightness}
    for place, row in served_rows(recipe):
        answer = explain(*place)
        _, crop, flip, one_of, chosen, erased = answer["fields"][0]["steps"]
        (top, left), (height, width) = crop["moves"][0]["start"], crop["moves"][0]["size"]
        image = Image.open(answer["file"]).crop((left, top, left + width, top + height))
        if flip["moves"] == [{"name": "flip", "axis": 1}]:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        assert chosen["name"] == {1: "rand_augment", 2: "color_jitter"}[one_of["draws"][0]["value"]]
        assert chosen["skipped"] == (not chosen["draws"])
        for draw in chosen["draws"]:
            image = enhancers[draw["name"]](image).enhance(draw["value"])
        pixels = np.array(image, int)
        if erased["draws"]:
            top, left, height, width = (draw["value"] for draw in erased["draws"])
            pixels[top : top + height, left : left + width] = 0
        assert np.abs(pixels - row["image"]).max() <= 1
        seen.add((chosen["name"], chosen["skipped"]))
    assert len(seen) == 3


@pytest.mark.filterwarnings("ignore::infeedd.errors.StreamWarning")
@pytest.mark.parametrize(("on_error", "status"), [("mask", "masked"), ("replace", "replaced")])
def test_bad_samples_and_partners_are_told_as_they_were_served(tmp_path, on_error, status):
    mix = {"classes": 2, "mixup": 1, "cutmix": 1}
    recipe = pipeline(
        photos(tmp_path, BAD), fields=FIELDS, batch_size=4, on_error=on_error, max_bad=1, mix=mix
    )
    explain, rows, mixed = explainer(tmp_path, recipe), list(served_rows(recipe)), 0
    for position, (place, row) in enumerate(rows[:11]):
        answer = explain(*place)
        assert (answer["id"], answer["status"]) == (row["_id"], status if position in BAD else "valid")
        assert [bad["id"] for bad in answer["bad_samples"]][:1] == [position] * (position in BAD)
        if not row["_valid"]:
            assert f"{position:02}.jpg" in answer["bad_samples"][0]["error"]
            continue
        (partner,), other = answer["mix"]["partners"], rows[position ^ 1][1]
        assert (partner["id"], bool(answer["mix"]["draws"])) == (other["_id"], other["_valid"])
        (last,) = answer["mix"]["changed"] or answer["fields"][0]["steps"][-1:]
        assert last["crc32"] == crc(row["image"])
        if other["_valid"]:
            share, eye = answer["mix"]["draws"][0]["value"], np.eye(2)
            expected = share * eye[answer["class"]] + (1 - share) * eye[partner["class"]]
            np.testing.assert_allclose(row["label"], expected, atol=1e-6)
            mixed += 1
    assert mixed >= 6


def test_a_sample_that_is_never_served_says_why(tmp_path):
    explain = explainer(tmp_path, pipeline(photos(tmp_path, BAD), fields=FIELDS, remainder="drop"))
    assert [explain("--id", i)["status"] for i in (3, 7, 8)] == ["failed", "valid", "dropped"]


def test_an_id_is_found_in_uneven_partitions(tmp_path):
    shuffle = {"partitions": 4, "window": "1MiB"}
    recipe = pipeline(synthetic(9), feature="label", shuffle=shuffle, epochs=4)
    explain = explainer(tmp_path, recipe)
    ids = {place: row["_id"] for place, row in served_rows(recipe) if row["_valid"]}
    for wanted in range(9):
        answer = explain("--id", wanted, "--epoch", 3)
        assert (ids["--step", answer["step"], "--row", answer["row"]], answer["epoch"]) == (wanted, 3)


def test_the_text_names_the_record_and_the_picture_has_each_step(tmp_path):
    images = [picture(i, 200, 150) for i in range(3)]
    path = tmp_path / "shard"
    write_tfrecord(path, [imagenet_example(encoded(x, "PNG"), 7 + i) for i, x in enumerate(images)])
    fields = {
        "image": {
            "from": "image/encoded",
            "transforms": ["decode_image", {"center_crop": 130}, {"transpose": "NCHW"}],
        },
        "target": {"from": "image/class/label"},
    }
    config = write_config(tmp_path, {"p": pipeline(tfrecord(path), fields=fields)})
    result = run("explain", "-c", config, "p", "--id", 2, "-o", tmp_path / "steps.png")
    assert_mentions(
        result.stdout,
        f"{path}, record 2",
        "class 9",
        "start [10, 35] size [130, 130]",
        "uint8[8, 3, 130, 130]",
    )
    sheet, whole = np.asarray(Image.open(tmp_path / "steps.png")), np.asarray(images[2])
    for step in whole, whole[10:140, 35:165]:
        corners = np.argwhere((sheet == step[0, 0]).all(axis=2))
        assert any(np.array_equal(sheet[y : y + len(step), x : x + step.shape[1]], step) for y, x in corners)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "either --id"),
        ("--step 0", "either --id"),
        ("--id 0 --step 0 --row 0", "either --id"),
        ("--step 0 --row 0 --epoch 0", "go with --id"),
        ("--id 40", "no id 40 among 40"),
        ("--id -1", "--id"),
        ("--id 0 --repeat 1", "no repeat 1"),
        ("--id 0 --epoch 2 --epochs 2", "before epoch 2"),
        ("--id 0 --epoch 1000000000000000000", "before epoch"),
        ("--step 0 --row 8", "no row 8"),
        ("--step 5 --row 0", "--epochs"),
    ],
)
def test_a_row_that_does_not_exist_is_refused(tmp_path, flags, message):
    config = write_config(tmp_path, {"p": pipeline(synthetic(), feature="label")})
    result = run("explain", "-c", config, "p", *flags.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
