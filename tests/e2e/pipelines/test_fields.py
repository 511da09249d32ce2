"""Where a field starts from, its views and draws, and transforms that are only sometimes applied."""

import io

import numpy as np
import pytest
from PIL import Image

import infeedd
import writers
from support import (
    assert_mentions,
    connect,
    digest,
    encoded,
    folder,
    joined,
    picture,
    pipeline,
    read_all,
    run,
    run_check,
    served_batches,
    serving,
    synthetic,
    tfrecord,
    write_files,
    write_tfrecord,
)

CROP = [{"random_resized_crop": 16}, "random_flip"]
IMAGE = {"from": "image", "transforms": ["decode_image", *CROP]}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    files = {f"a/{i}.jpg": encoded(picture(i, 60 + 5 * i, 90 - 4 * i)) for i in range(8)}
    return folder(write_files(tmp_path_factory.mktemp("photos"), files))


def batches_of(source, fields, **settings):
    return served_batches(pipeline(source, fields=fields, **settings))


def checked(tmp_path, source, fields, *flags, **settings):
    return run_check(tmp_path, {"p": pipeline(source, fields=fields, **settings)}, *flags)


@pytest.mark.parametrize("cache", ["off", {"decoded": "8MiB"}, {"seek": "1MiB"}])
def test_from_field_goes_on_as_one_list_would(photos, cache):
    more = ["random_flip", {"random_crop": 9}, {"cast": "float32"}]
    fields = {
        "last": {"from_field": "middle", "transforms": more},
        "middle": {"from_field": "base", "transforms": [*CROP, {"transpose": "NCHW"}]},
        "size": {"from_field": "base", "transforms": ["size_of"]},
        "base": {"from": "image", "output": False, "transforms": ["decode_image"]},
    }
    batches = batches_of(photos, fields, epochs=3, cache=cache)
    assert list(batches[0]) == ["last", "middle", "size", "_id", "_valid"]
    whole = batches_of(photos, {"image": {"transforms": ["decode_image", *CROP, *more]}}, epochs=3)
    np.testing.assert_array_equal(joined(batches, "last"), joined(whole, "image"))
    assert batches[0]["size"].tolist() == [[90 - 4 * i, 60 + 5 * i] for i in range(8)]


def test_from_takes_the_first_alternative_that_a_sample_has(tmp_path):
    members = {"0.png": b"1", "1.jpg": b"2", "1.png": b"3", "2.jpeg": b"4", "3.txt": b"5"}
    members |= {"4.jpg": b"6", "4.jpg;png;jpeg": b"7"}
    writers.tar(tmp_path / "a.tar", members.items())
    source = {"format": "webdataset", "path": str(tmp_path / "a.tar")}
    fields = {"n": {"from": "jpg;png;jpeg", "transforms": ["parse_int"]}}
    with pytest.warns(infeedd.StreamWarning, match="jpg;png;jpeg"):
        [batch] = batches_of(source, fields, batch_size=5, on_error="mask", max_bad=0.5)
    assert batch["n"].tolist() == [1, 2, 4, 0, 7]
    assert batch["_valid"].tolist() == [True, True, True, False, True]


def test_a_list_in_from_is_stacked_on_a_last_axis(tmp_path):
    examples = [{"y": [0.5, 1.5], "x": [2.5, 3.5], "h": 3, "w": 4}, {"y": [4.5], "x": [5.5], "h": 5, "w": 6}]
    fields = {
        "points": {"from": ["y", "x"], "transforms": [{"pad_to": {"size": 3, "value": -1}}]},
        "count": {"from": ["y", "x"], "transforms": ["size_of"]},
        "size": {"from": ["h", "w"]},
    }
    [batch] = batches_of(tfrecord(write_tfrecord(tmp_path / "a", examples)), fields, batch_size=2)
    assert batch["points"].tolist() == [[[0.5, 2.5], [1.5, 3.5], [-1, -1]], [[4.5, 5.5], [-1, -1], [-1, -1]]]
    assert batch["count"].tolist() == [[2], [1]]
    assert batch["size"].tolist() == [[3, 4], [5, 6]]
    uneven = write_tfrecord(tmp_path / "b", [*examples, {**examples[0], "x": [1.0]}])
    with pytest.raises(infeedd.Error, match=r'"y" is float32\[2\], but "x" is float32\[1\]'):
        batches_of(tfrecord(uneven), fields)


def all_differ(pictures):
    return len({one.tobytes() for one in pictures}) == len(pictures)


def test_independent_fields_and_views_each_draw_their_own(photos):
    fields = {"a": IMAGE, "same": IMAGE, "own": {**IMAGE, "independent": True}}
    fields |= {"large": {**IMAGE, "views": 2}, "small": {**IMAGE, "views": 3}}
    [batch] = batches_of(photos, fields)
    np.testing.assert_array_equal(batch["a"], batch["same"])
    np.testing.assert_array_equal(batch["a"], batches_of(photos, {"a": IMAGE})[0]["a"])
    assert batch["small"].shape == (8, 3, 16, 16, 3)
    for row in range(8):
        assert all_differ([batch["a"][row], batch["own"][row], *batch["large"][row], *batch["small"][row]])


def test_each_view_is_a_crop_of_pillows_pixels(photos):
    [batch] = batches_of(photos, {"image": {"views": 4, "transforms": ["decode_image", {"random_crop": 50}]}})
    for row, views in enumerate(batch["image"]):
        whole = np.asarray(Image.open(f"{photos['path']}/a/{row}.jpg"))
        windows = np.lib.stride_tricks.sliding_window_view(whole, (50, 50, 3))
        assert all((windows == view).all(axis=(3, 4, 5)).any() for view in views)


def test_views_go_through_the_layout_pass(photos):
    layouts = {
        "plain": [],
        "auto": [{"space_to_depth": 2}, {"transpose": "auto"}],
        "merged": [{"reshape": [-1, 16, 16, 3]}],
        "reshaped": [{"reshape": [-1, 3, 32, 8, 3]}, {"transpose": "NVCHW"}],
    }
    pipelines = {
        name: pipeline(
            photos, fields={"image": {"views": 3, "fill": 9, "transforms": IMAGE["transforms"] + steps}}
        )
        for name, steps in layouts.items()
    }
    with serving(pipelines) as daemon:
        got = {name: read_all(daemon, name, batch_size=10)[0]["image"] for name in layouts}
        with connect(daemon, "auto", batch_size=10) as batches:
            assert batches.element_spec["image"].layout == "VHWCN"
    plain = got["plain"]
    assert (plain[8:] == 9).all()
    deep = plain.reshape(10, 3, 8, 2, 8, 2, 3).transpose(1, 2, 4, 3, 5, 6, 0).reshape(3, 8, 8, 12, 10)
    np.testing.assert_array_equal(got["auto"], deep)
    np.testing.assert_array_equal(got["merged"], plain.reshape(30, 16, 16, 3))
    np.testing.assert_array_equal(got["reshaped"], plain.reshape(10, 3, 32, 8, 3).transpose(0, 1, 4, 2, 3))


def test_sharing_a_decode_changes_no_verdict_on_a_damaged_file(tmp_path):
    whole = encoded(picture(0, 64, 400))
    damaged = whole[:-600] + b"\xff\xd3" * 20 + whole[-560:]
    source = folder(write_files(tmp_path / "data", {"a/0.jpg": damaged}))
    top = {"from": "image", "transforms": ["decode_image", {"pad_to": {"size": 16, "truncate": True}}]}
    [batch] = batches_of(source, {"a": top, "b": top}, batch_size=1)
    np.testing.assert_array_equal(batch["b"][0], np.asarray(Image.open(io.BytesIO(whole)))[:16, :16])
    assert "1 bad" in checked(tmp_path, source, {"a": top, "b": top}, "--data").stdout


def test_loading_warns_of_fields_that_draw_the_same(tmp_path, photos):
    smaller = {"from": "image", "transforms": ["decode_image", {"random_resized_crop": 8}]}
    for other in (IMAGE, smaller):
        result = checked(tmp_path, photos, {"a": IMAGE, "b": other})
        assert result.returncode == 0
        assert_mentions(result.stderr, '"a" and "b"', "random_resized_crop", "independent: true")
    fixed = {"from": "image", "transforms": ["decode_image", {"resize": 8}]}
    for other in ({**IMAGE, "independent": True}, {**IMAGE, "independent": False}, fixed):
        assert checked(tmp_path, photos, {"a": IMAGE, "b": other}).stderr == ""


def sizes_after(steps, count=4000):
    fields = {"image": {"transforms": [*steps, "size_of"]}}
    return joined(batches_of(synthetic(count, (9, 9)), fields, batch_size=count), "image")


def test_probability_and_one_of_keep_their_odds():
    def height(size, **keys):
        return {"center_crop": {"size": [size, 9], **keys}}

    def shares(*steps):
        return np.bincount(sizes_after(steps)[:, 0], minlength=10) / 4000

    assert shares(height(1, probability=0.3))[[1, 9]] == pytest.approx([0.3, 0.7], abs=0.03)
    twice = shares(height(2, probability=0.5), height(1, probability=0.5))
    assert twice[[1, 2, 9]] == pytest.approx([0.5, 0.25, 0.25], abs=0.03)
    assert shares({"one_of": [height(1), [height(3), height(2)], []]})[[1, 2, 9]] == pytest.approx(
        1 / 3, abs=0.03
    )
    branches = [height(1), height(2), {"one_of": [height(3), height(4)]}]
    weighed = shares({"one_of": {"branches": branches, "weights": [1, 0, 4], "probability": 0.5}})
    assert weighed[[1, 3, 4, 9]] == pytest.approx([0.1, 0.2, 0.2, 0.5], abs=0.03)
    assert weighed[2] == 0


def test_a_probability_leaves_the_transforms_own_draws_alone():
    always = sizes_after([{"random_scale": [2, 9]}], 200)
    sometimes = sizes_after([{"random_scale": {"range": [2, 9], "probability": 0.5}}], 200)
    applied = sometimes[:, 0] > 9
    assert 70 < applied.sum() < 130
    np.testing.assert_array_equal(sometimes[applied], always[applied])


def test_every_new_key_is_part_of_the_pipelines_hash(photos):
    flip, jitter = "random_flip", {"color_jitter": {"hue": 0.1}}
    variants = [{}, {"independent": True}, {"views": 1}, {"views": 2}, {"from": "other;image"}]
    variants += [
        {"transforms": [*IMAGE["transforms"], *steps]}
        for steps in (
            [jitter],
            [{"color_jitter": {"hue": 0.1, "probability": 0.5}}],
            [{"one_of": [flip, jitter]}],
            [{"one_of": [[flip, jitter], []]}],
            [{"one_of": [[flip, jitter], [], []]}],
            [{"one_of": [flip, []]}, jitter],
            [{"one_of": {"branches": [flip, jitter], "weights": [1, 2]}}],
        )
    ]
    pipelines = {str(i): pipeline(photos, fields={"image": IMAGE | keys}) for i, keys in enumerate(variants)}
    hashes = set()
    with serving(pipelines) as daemon:
        for name in pipelines:
            with connect(daemon, name) as batches:
                hashes.add(batches.opened.pipeline_hash)
    assert len(hashes) == len(variants)


def test_images_of_one_size_need_no_resize(tmp_path):
    images = [picture(i, *((20, 28) if i == 0 else (32, 30))) for i in range(10)]
    source = folder(
        write_files(tmp_path / "data", {f"a/{i}.png": encoded(x, "PNG") for i, x in enumerate(images)})
    )
    fields = {"image": {"transforms": ["decode_image"]}}
    with pytest.warns(infeedd.StreamWarning, match="0.png.* 20x28 pixels here, but 32x30"):
        [batch] = batches_of(source, fields, batch_size=10, on_error="mask", max_bad=0.5)
    assert batch["_valid"].tolist() == [False] + [True] * 9
    np.testing.assert_array_equal(batch["image"][1:], np.stack(images[1:]))


def test_the_new_keys_depend_on_neither_threads_nor_shards(photos):
    fields = {
        "image": {"views": 2, "transforms": ["decode_image", {"one_of": [CROP, {"resize": 16}]}]},
        "dull": {
            "from_field": "image",
            "transforms": [{"color_jitter": {"contrast": 1, "probability": 0.5}}],
        },
    }
    results = []
    for threads in (1, 4):
        with serving(
            {"p": pipeline(photos, fields=fields, epochs=4, shuffle=True)}, threads=threads
        ) as daemon:
            results.append(read_all(daemon, "p"))
            second_half = read_all(daemon, "p", shard=(1, 2))
    assert digest(results[0]) == digest(results[1])
    assert digest(second_half) == digest({k: v[4:] for k, v in batch.items()} for batch in results[0])


def test_check_and_preview_know_the_new_keys(tmp_path, photos):
    fields = {
        "base": {"from": "image", "output": False, "transforms": ["decode_image"]},
        "crops": {"from_field": "base", "views": 3, "transforms": [{"one_of": [CROP, {"resize": 16}]}]},
        "copy": {"from": "image", "follows": "crops", "transforms": ["decode_image", {"transpose": "auto"}]},
    }
    result = checked(tmp_path, photos, fields, "--data")
    assert_mentions(result.stdout, "from image, not sent", "from field base, 3 views", "(branch 2)")
    assert_mentions(result.stdout, "(follows crops)", "uint8[3, 16, 16, 8, 3] VHWNC", "8 samples: 0 bad")
    result = run("preview", "-c", tmp_path / "config.yaml", "p", "-o", tmp_path / "sheet.png")
    assert "3 of 3 views" in result.stdout
    sheet, first = np.asarray(Image.open(tmp_path / "sheet.png")), batches_of(photos, fields)[0]["crops"][0]
    for i, view in enumerate([*first, *first]):
        np.testing.assert_array_equal(sheet[4:132:8, 4 + 132 * i : 132 * (i + 1) : 8], view)


def steps(*transforms):
    return {"a": {"from": "image", "transforms": list(transforms)}}


@pytest.mark.parametrize(
    ("fields", "facts"),
    [
        ({"a": {"from_field": "a"}}, ['cycle: "a" needs "a"']),
        (
            {"a": {"from_field": "b"}, "b": {**IMAGE, "follows": "c"}, "c": {"from_field": "a"}},
            ['cycle: "a" needs "b" needs "c" needs "a"'],
        ),
        ({"a": IMAGE, "b": {"from": "image", "from_field": "a"}}, ["takes no `from`"]),
        ({"a": {**IMAGE, "output": False}, "label": {}}, ["no other field uses it"]),
        (
            {"a": {"from": "label", "output": False, "transforms": [{"add": 1}]}, "b": {"from_field": "a"}},
            ["add would have no effect"],
        ),
        ({"label": {"independent": True}}, ["no random transform"]),
        ({"label": {"views": 2}}, ["would all be equal"]),
        ({"a": {"from": ["image", "image"]}}, ["stacks numbers"]),
        (steps("decode_image"), ["a batch needs one size"]),
        (steps({"decode_image": {"probability": 0.5}}), ["cannot have a probability"]),
        (steps("decode_image", {"resize": {"size": 8, "probability": 0.5}}), ["a batch needs one size"]),
        (
            steps("decode_image", *CROP, {"cast": {"dtype": "int8", "probability": 0.5}}),
            ["takes no probability"],
        ),
        (steps("decode_image", {"one_of": [{"resize": 8}, {"resize": 9}]}), ["a batch needs one size"]),
        (steps("decode_image", {"one_of": [{"resize": 8}, "size_of"]}), ["branch 2 gives int64[2]"]),
        (steps("decode_image", {"one_of": [{"resize": 8}]}), ["2 to 64 branches"]),
        (steps("decode_image", *CROP, {"one_of": [{"add": 1}, []]}), ["move it out of one_of"]),
        (steps("decode_image", {"one_of": {"branches": CROP, "weights": [1]}}), ["2 branches, but 1 weight"]),
    ],
)
def test_mistakes_are_named(tmp_path, photos, fields, facts):
    result = checked(tmp_path, photos, fields)
    assert result.returncode == 2
    assert_mentions(result.stderr, *facts)
