"""Clips, from tf.SequenceExamples that TensorFlow writes, and the code in docs/clips.md."""

import io
import json
import zlib

import av
import numpy as np
import pytest
import yaml
from PIL import Image

import infeedd
from manual import block_with
from starters import starter_for
from support import (
    ROOT,
    assert_mentions,
    digest,
    encoded,
    joined,
    picture,
    pipeline,
    read_all,
    run,
    run_check,
    running,
    served_batches,
    tf,
    tfrecord,
    valid_fields,
    valid_rows,
    write_config,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")


def feature(value):
    values = value if isinstance(value, list) else [value]
    if isinstance(values[0], bytes):
        return {"bytes_list": {"value": values}}
    return {"float_list" if isinstance(values[0], float) else "int64_list": {"value": values}}


def sequence(lists, context=None):
    return tf.train.SequenceExample(
        context=context and {"feature": {name: feature(value) for name, value in context.items()}},
        feature_lists={
            "feature_list": {name: {"feature": [*map(feature, steps)]} for name, steps in lists.items()}
        },
    ).SerializeToString()


def frames(length, seed=0, size=(40, 30), kind="JPEG"):
    return [encoded(picture(100 * seed + i, *size), kind) for i in range(length)]


def videos(directory, all_frames):
    records = [sequence({"frames": each, "numbers": range(len(each))}) for each in all_frames]
    return tfrecord(write_tfrecord(directory / "videos", records))


def clip(*transforms, feature="frames", **keys):
    return {"from": feature, "transforms": list(transforms), **keys}


def served(source, fields, **settings):
    return valid_fields(served_batches(pipeline(source, fields=fields, **settings)))


def pixels(files):
    return np.stack([np.asarray(Image.open(io.BytesIO(file))) for file in files])


def check(directory, source, fields, *flags):
    return run_check(directory, {"p": pipeline(source, fields=fields)}, *flags)


def test_feature_lists_are_what_tensorflow_parses(tmp_path):
    records = [
        sequence(
            {
                "ids": [-(2**40) * i for i in range(length)],
                "points": [[i / 3, 2.5] for i in range(length)],
                "words": [b"%03d" % i for i in range(length)],
            },
            {"label": length},
        )
        for length in (0, 1, 4, 3)
    ]
    fields = {
        "label": {},
        "ids": {"transforms": [{"pad_to": 4}]},
        "points": {"transforms": [{"pad_to": 4}]},
        "words": {"transforms": [{"pad_to": [4, 3]}]},
    }
    ours = served(tfrecord(write_tfrecord(tmp_path / "data", records)), fields)
    steps = tf.io.FixedLenSequenceFeature
    context, lists, _ = tf.io.parse_sequence_example(
        records,
        {"label": tf.io.FixedLenFeature([], tf.int64)},
        {"ids": steps([], tf.int64), "points": steps([2], tf.float32), "words": steps([], tf.string)},
    )
    lists["words"] = tf.io.decode_raw(lists["words"], tf.uint8, fixed_length=3)
    for name, theirs in (context | lists).items():
        np.testing.assert_array_equal(ours[name], theirs.numpy(), strict=True)


@pytest.mark.parametrize("steps", [[[1, 2], [3]], [1, 2.0], [[b"a", b"b"]]])
def test_steps_that_differ_are_a_bad_sample(tmp_path, steps):
    source = tfrecord(write_tfrecord(tmp_path / "data", [sequence({"x": steps})]))
    result = check(tmp_path, source, {"x": {"transforms": [{"sample_frames": 1}]}})
    assert_mentions(result.stderr, 'of the feature list "x"', "every step must have")


def test_starts_are_uniform_or_central_and_a_short_video_wraps(tmp_path):
    lengths = [1, 5, 7, 8, 11, 12]
    source = videos(tmp_path, [[b""] * length for length in lengths])
    fields = {
        start: clip({"sample_frames": {"count": 4, "stride": 2, "start": start}}, feature="numbers")
        for start in ("random", "center")
    }
    rows = served(source, fields, epochs=600, batch_size=600)
    for i, (length, starts, center) in enumerate(
        zip(lengths, [1, 1, 1, 2, 5, 6], [0, 0, 0, 0, 1, 2], strict=True)
    ):
        random, central = (rows[name][rows["_id"] == i] for name in fields)
        assert (central == (center + np.arange(0, 8, 2)) % length).all()
        assert (random == (random[:, :1] + np.arange(0, 8, 2)) % length).all()
        counts = np.bincount(random[:, 0])
        assert len(counts) == starts
        assert np.abs(counts - 600 / starts).max() < 4 * np.sqrt(600 / starts)


IMAGE_STEPS = [
    [
        {"random_resized_crop": {"size": 20, "sampler": "tensorflow", "method": "area"}},
        {"gaussian_blur": {"kernel": 5, "sigma": [0.1, 2]}},
        {"grayscale": {"probability": 0.5}},
        {"solarize": {"threshold": 128, "probability": 0.5}},
    ],
    [
        {"random_resized_crop": 16},
        "random_flip",
        {"color_jitter": {"brightness": 0.4, "hue": 0.1, "probability": 0.7}},
    ],
    ["random_flip", {"random_scale": [0.5, 2]}, {"pad_to": 24}, {"random_crop": 24}, {"random_erase": 0.8}],
    [{"one_of": [{"resize": 20}, {"center_crop": 20}]}, {"rand_augment": "rand-m9-mstd0.5-inc1"}],
]


@pytest.mark.parametrize("steps", IMAGE_STEPS)
def test_every_frame_gets_what_a_photo_gets_from_the_same_draw(tmp_path, steps):
    all_frames = [frames(3, seed, (40 + seed, 30)) for seed in range(4)]
    records = [
        sequence({"frames": each}, {str(i): file for i, file in enumerate(each)}) for each in all_frames
    ]
    fields = {"video": clip({"sample_frames": 3}, "decode_image", *steps)}
    fields |= {str(i): {"transforms": ["decode_image", *steps]} for i in range(3)}
    rows = served(tfrecord(write_tfrecord(tmp_path / "data", records)), fields, epochs=8)
    np.testing.assert_array_equal(rows["video"], np.stack([rows[str(i)] for i in range(3)], 1), strict=True)
    assert len({row.tobytes() for row in rows["video"]}) > 16


@pytest.mark.filterwarnings("ignore:masked a bad sample")
def test_the_documented_masks_and_labels_stay_aligned(tmp_path):
    def record(length, masks):
        grey = [picture(i, 24, 20).convert("L") for i in range(length)]
        for i, image in enumerate(grey):
            image.paste(i, (7, 8, 17, 13))  # holds pixel [8, 7] of every crop
        files = [encoded(image, "PNG") for image in grey]
        return sequence({"frames": files, "masks": files[:masks], "actions": range(length)})

    source = tfrecord(write_tfrecord(tmp_path / "data", [record(12, 12), record(15, 15), record(12, 11)]))
    fields = yaml.safe_load(block_with("docs/clips.md", "decode_mask").text)["fields"]
    rows = served(source, fields, epochs=8, on_error="mask", max_bad=1)
    assert set(rows["_id"]) == {0, 1}
    np.testing.assert_array_equal(rows["video"][..., :1], rows["mask"])
    np.testing.assert_array_equal(rows["video"][:, :, 8, 7, 0], rows["action"])
    assert len(set(rows["action"][:, 0])) > 3
    fields["mask"]["transforms"][0] = {"sample_frames": {"count": 8, "stride": 2}}
    assert_mentions(check(tmp_path, source, fields).stderr, "would not stay aligned", "sample_frames")


@pytest.mark.filterwarnings("ignore:masked a bad sample")
@pytest.mark.parametrize(
    "take",
    [
        {"sample_frames": 2},
        {"sample_frames": {"count": 2, "start": "center"}},
    ],
)
def test_numbers_for_other_frames_than_the_video_has_are_a_bad_sample(tmp_path, take):
    records = [
        sequence({"frames": frames(6), "actions": range(length), "sound": range(50)})
        for length in (6, 5, 9, 6)
    ]
    source = tfrecord(write_tfrecord(tmp_path / "data", records))
    fields = {
        "video": clip(take, "decode_image", {"resize": 8}),
        "action": clip(take, feature="actions"),
        "sound": clip({"sample_frames": 16}, feature="sound"),
        "apart": clip(take, feature="sound", mask_of="none"),
    }
    assert served(source, fields, on_error="mask", max_bad=1)["_id"].tolist() == [0, 3]
    assert_mentions(
        check(tmp_path, source, fields, "--data").stdout, '"video" has 6 frames, but "action" has 5'
    )


@pytest.mark.parametrize(
    ("video", "action"),
    [
        ({"views": 2}, {}),
        ({"views": 2}, {"views": 2}),
        ({"independent": True}, {}),
        ({}, {"independent": True}),
    ],
)
def test_numbers_that_draw_other_frames_than_the_video_are_refused(tmp_path, video, action):
    source, take = videos(tmp_path, [frames(4)]), {"sample_frames": 2}
    fields = {
        "video": clip(take, "decode_image", {"resize": 8}, **video),
        "action": clip(take, feature="numbers", **action),
    }
    assert_mentions(
        check(tmp_path, source, fields).stderr, '"action" would not get the same frames as "video"'
    )
    fields["action"]["mask_of"] = "none"
    assert check(tmp_path, source, fields).returncode == 0


def test_lengths_are_compared_before_a_drawn_stride_too(tmp_path):
    take = {"one_of": [{"sample_frames": 2}, {"sample_frames": {"count": 2, "stride": 2}}]}
    examples = [{"states": list(range(6)), "actions": list(range(length))} for length in (6, 5)]
    fields = {name: {"transforms": [take]} for name in examples[0]}
    result = check(tmp_path, tfrecord(write_tfrecord(tmp_path / "data", examples)), fields, "--data")
    assert_mentions(result.stdout, "record 1", '"states" has 6 frames, but "actions" has 5', "1 bad")


def test_the_documented_views_share_their_frames_with_the_labels(tmp_path):
    flat = [encoded(Image.new("L", (24, 20), i), "PNG") for i in range(20)]
    source = tfrecord(write_tfrecord(tmp_path / "data", [sequence({"frames": flat, "actions": range(20)})]))
    rows = served(
        source,
        yaml.safe_load(block_with("docs/clips.md", "from_field: taken").text)["fields"],
        epochs=8,
    )
    assert (rows["video"][..., 0, 0, 0] == rows["action"][:, None]).all()
    assert len(set(rows["action"][:, 0])) > 1


@pytest.mark.filterwarnings("ignore:masked a bad sample")
def test_only_the_clip_is_decoded_but_check_decodes_all(tmp_path):
    sound, odd = frames(6), frames(1, size=(30, 40))
    all_frames = [
        sound,
        [b"junk", *sound[1:]],
        [*sound[:5], sound[5][:700]],
        [*sound[:3], *odd, *sound[4:]],
        [],
    ]
    source = videos(tmp_path, all_frames)
    fields = {
        "video": clip(
            {"sample_frames": {"count": 2, "start": "center"}}, "decode_image", {"resize": [30, 40]}
        )
    }
    rows = served(source, fields, on_error="mask", max_bad=1)
    assert rows["_id"].tolist() == [0, 1, 2]
    assert (rows["video"] == pixels(sound[2:4])).all()
    bad = [
        line for line in check(tmp_path, source, fields, "--data").stdout.splitlines() if "bad sample" in line
    ]
    assert len(bad) == 4
    assert_mentions(bad[0], "record 1", "frame 0", "junk")
    assert_mentions(bad[1], "record 2", "frame 5")
    assert_mentions(bad[2], "record 3", "frame 3", "[40, 30, 3]", "[30, 40, 3]")
    assert_mentions(bad[3], "record 4", "without frames")


def test_caches_threads_and_views_change_no_byte(tmp_path):
    source = videos(tmp_path, [frames(5 + seed, seed, (128, 32)) for seed in range(3)])
    steps = [{"sample_frames": 3}, "decode_image", {"random_crop": 16}]
    fields = {
        "video": clip(*steps, views=2),
        "numbers": clip(steps[0], feature="numbers"),
        "base": clip(*steps[:2], output=False),
        "small": {"from_field": "base", "transforms": [{"resize": 8}]},
        "middle": {"from_field": "base", "transforms": [{"center_crop": [32, 128]}]},
    }
    results = []
    for threads, cache in (1, {}), (3, {"cache": {"decoded": "1MiB", "seek": "1MiB"}}):
        with running(
            {"threads": threads, "pipelines": {"p": pipeline(source, fields=fields, epochs=8, **cache)}}
        ) as daemon:
            results.append(read_all(daemon, "p"))
    assert digest(results[0]) == digest(results[1])
    video, middle, numbers, ids = (joined(results[1], name) for name in ("video", "middle", "numbers", "_id"))
    assert video.shape == (24, 2, 3, 16, 16, 3)
    assert (video[:, 0] != video[:, 1]).any(axis=(1, 2, 3, 4)).all()
    stored = [pixels(frames(5 + seed, seed, (128, 32))) for seed in range(3)]
    np.testing.assert_array_equal(middle, [stored[i][taken] for i, taken in zip(ids, numbers, strict=True)])


def test_frames_may_be_arrays_json_or_strings_of_an_example(tmp_path):
    arrays = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 8, 3), np.uint8)
    examples = [
        {
            "whole": tf.io.serialize_tensor(array).numpy(),
            "each": [tf.io.serialize_tensor(frame).numpy() for frame in array],
            "json": [b'{"speed": %d.5}' % i for i in range(5)],
            "one": frames(1, size=(8, 6), kind="PNG"),
        }
        for array in arrays
    ]
    take = {"sample_frames": {"count": 2, "stride": 2, "start": "center"}}
    flip = {"random_flip": {"probability": 1}}
    fields = {
        "whole": {"transforms": ["decode_tensor", take, flip]},
        "each": {"transforms": [take, "decode_tensor", flip]},
        "json": {"transforms": [take, {"parse_json": "speed"}]},
        "one": {"transforms": [take, "decode_image", "size_of"], "mask_of": "none"},
    }
    rows = served(tfrecord(write_tfrecord(tmp_path / "data", examples)), fields)
    for name in "whole", "each":
        np.testing.assert_array_equal(rows[name], arrays[:, [0, 2], :, ::-1], strict=True)
    assert (rows["json"].tolist(), rows["one"].tolist()) == ([[0.5, 2.5]] * 2, [[2, 6, 8]] * 2)


def test_space_to_depth_gives_the_patches_of_a_3d_convolution(tmp_path):
    stored = frames(4, size=(12, 8), kind="PNG")
    steps = [{"sample_frames": 4}, "decode_image", {"center_crop": [8, 12]}]
    blocks = {
        (2, 2, 2): 2,
        (2, 4, 4): {"block_size": 4, "block_frames": 2},
        (1, 2, 2): {"block_size": 2, "block_frames": 1},
    }
    fields = {str(block): clip(*steps, {"space_to_depth": given}) for block, given in blocks.items()}
    tubelets = blocks[2, 4, 4]
    fields["back"] = clip(*steps, {"space_to_depth": tubelets}, {"depth_to_space": tubelets})
    fields["auto"] = clip(*steps, {"transpose": "auto"})
    (batch,) = served_batches(pipeline(videos(tmp_path, [stored]), fields=fields, batch_size=1))
    video = pixels(stored)[None]
    for block in blocks:
        window = [1, *block, 1]
        patches = tf.extract_volume_patches(video, window, window, "VALID").numpy()
        np.testing.assert_array_equal(batch[str(block)], patches, strict=True)
    np.testing.assert_array_equal(batch["back"], video)
    np.testing.assert_array_equal(batch["auto"], video.transpose(1, 2, 3, 0, 4))


@pytest.mark.parametrize("rows", [2, 16])
def test_the_recommended_layout_suits_a_clip(tmp_path, rows):
    advice = infeedd.recommend_layout(
        kernel_size=3, stride=2, input_size=[4, 8, 12], channels=3, rows_per_device=rows
    )
    stored = frames(4, size=(12, 8), kind="PNG")
    fields = {
        "video": clip({"sample_frames": 4}, "decode_image", {"center_crop": [8, 12]}, *advice.transforms)
    }
    (batch,) = served_batches(pipeline(videos(tmp_path, [stored] * rows), fields=fields, batch_size=rows))
    window = [1, 2, 2, 2, 1]
    patches = tf.extract_volume_patches(np.stack([pixels(stored)] * rows), window, window, "VALID").numpy()
    np.testing.assert_array_equal(batch["video"], np.einsum(f"NDHWC->{advice.layout}", patches), strict=True)


def test_time_must_be_an_arrays_first_axis(tmp_path):
    tensor = tf.io.serialize_tensor(np.zeros((5, 6, 7), np.uint8)).numpy()
    source = tfrecord(write_tfrecord(tmp_path / "data", [{"frames": tensor}]))

    def load(layout):
        return check(tmp_path, source, {"video": clip({"decode_tensor": layout}, {"sample_frames": 2})})

    assert_mentions(load("HWT").stderr, "T must come first")
    assert_mentions(load({}).stderr, "decode_tensor: THW")
    assert load("THW").returncode == 0


TAKE = [{"sample_frames": 3}, "decode_image", {"resize": 8}]


@pytest.mark.parametrize(
    ("fields", "fact"),
    [
        ({"video": clip(*TAKE[1:])}, "start with sample_frames"),
        ({"video": clip(TAKE[0])}, "put decode_image after sample_frames"),
        ({"video": clip(*TAKE[:2])}, "a resize or a crop"),
        ({"video": clip(*TAKE[1:], TAKE[0], feature="photo")}, "it goes before decode_image"),
        ({"video": clip(*TAKE, "padding_mask")}, "takes no clip"),
        ({"video": clip(*TAKE), "copy": clip(*TAKE[:2], follows="video")}, "`follows` takes no clip"),
        ({"video": clip(*TAKE, {"space_to_depth": 2})}, "does not divide T"),
        (
            {"photo": {"transforms": [*TAKE[1:], {"space_to_depth": {"block_size": 2, "block_frames": 2}}]}},
            "is for a clip",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, fields, fact):
    record = sequence({"frames": frames(3)}, {"photo": frames(1)})
    result = check(tmp_path, tfrecord(write_tfrecord(tmp_path / "data", [record])), fields)
    assert result.returncode != 0
    assert_mentions(result.stderr, fact)


def test_preview_and_explain_show_the_served_clip(tmp_path):
    steps = [{"sample_frames": 7}, "decode_image", {"random_crop": [70, 72]}]
    source = videos(tmp_path, [frames(12, size=(90, 80))])
    fields = {"video": clip(*steps), "numbers": clip(steps[0], feature="numbers")}
    rows = served(source, fields)
    config = write_config(tmp_path, {"p": pipeline(source, fields=fields)})
    result = run("preview", "-c", config, "p", "-o", tmp_path / "sheet.png")
    assert_mentions(result.stdout, "field video, frames 0, 2, 4, 6 of 7")
    strip, sheet = np.hstack(rows["video"][0, ::2]), np.asarray(Image.open(tmp_path / "sheet.png"))
    assert any(np.array_equal(sheet[gap:, gap:][:70, : 4 * 72], strip) for gap in range(16))

    told = json.loads(run("explain", "-c", config, "p", "--json", "--id", 0).stdout)["fields"][0]["steps"]
    assert told[1]["draws"] == [{"name": "start", "value": rows["numbers"][0, 0]}]
    assert told[-1]["crc32"] == zlib.crc32(rows["video"][0].tobytes())
    assert [move["size"] for move in told[-1]["moves"]] == [[70, 72]]


def write_kinetics(directory, all_frames):
    records = [
        sequence({"image/encoded": each, "image/timestamp": range(len(each))}, {"clip/label/index": 7 + i})
        for i, each in enumerate(all_frames)
    ]
    for split in "train", "validation":
        write_tfrecord(directory / f"{split}.tfrecord-00000-of-00001", records)
    return records


def test_inspect_writes_a_starter_for_clips(tmp_path):
    write_kinetics(tmp_path, [frames(4) * 9, frames(5)])
    assert_mentions(run("inspect", tmp_path).stdout, "a list of 5 to 36 images", "40 wide, 30 high")
    starter = starter_for(tmp_path)
    for (name, recipe), start in zip(starter.pipelines.items(), ["random", "center"], strict=True):
        assert recipe["fields"]["video"]["transforms"][0] == {
            "sample_frames": {"count": 16, "stride": 2, "start": start}
        }
        assert starter.served[name]["video"].shape == (2, 16, 30, 30, 3)
        assert sorted(starter.served[name]["label"]) == [7, 8]


def test_the_vivit_example_matches_the_same_steps_in_tensorflow(tmp_path):
    records = write_kinetics(tmp_path, [frames(7, 0, (63, 47)) * 10, frames(5, 1, (47, 60))])
    config = yaml.safe_load((ROOT / "config/examples/vivit.yaml").read_text())
    for recipe in config["pipelines"].values():
        recipe["source"]["path"] = recipe["source"]["path"].replace("/data/kinetics400", str(tmp_path))
        recipe.update(batch_size=2, epochs=1)
        recipe["fields"]["video"]["transforms"][-1].append({"cast": "float32"})
    with running(config) as daemon:
        (train,), (central,) = read_all(daemon, "train"), read_all(daemon, "eval")
    assert train["video"].shape == (2, 32, 224, 224, 3)
    for row, (record, start, size) in enumerate(zip(records, [3, 0], [(256, 343), (326, 256)], strict=True)):
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {"clip/label/index": tf.io.FixedLenFeature([], tf.int64)},
            {"image/encoded": tf.io.FixedLenSequenceFeature([], tf.string)},
        )
        files = tf.tile(lists["image/encoded"], [20])[start : start + 64 : 2]
        video = tf.stack([tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE") for file in files])
        video = tf.image.resize_with_crop_or_pad(tf.image.resize(video, size), 224, 224) / 127.5 - 1
        # One level, and the rounding to bfloat16.
        assert np.abs(central["video"][row] - video.numpy()).max() <= 1 / 127.5 + 2**-9
        np.testing.assert_array_equal(central["label"][row], tf.one_hot(context["clip/label/index"], 400))


def write_mp4(path, length):
    """Frame i has a grey of 5 i on its left, and is white on its right."""
    with av.open(path, "w") as file:
        stream = file.add_stream("mpeg4", rate=25, width=64, height=48, bit_rate=10**7)
        for i in range(length):
            image = np.full((48, 64, 3), 5 * i, np.uint8)
            image[:, 48:] = 255
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        file.mux(stream.encode())


@pytest.mark.filterwarnings("ignore:masked a bad sample")
def test_the_documented_pyav_step_reads_mp4(tmp_path):
    (tmp_path / "videos").mkdir()
    lengths = [40, 9]
    for i, length in enumerate(lengths):
        write_mp4(tmp_path / f"videos/{i}.mp4", length)
    (tmp_path / "videos/2.mp4").write_bytes(b"not a video")
    (tmp_path / "video.py").write_text(block_with("docs/clips.md", "import av").text)
    recipe = yaml.safe_load(block_with("docs/clips.md", "video:decode").text)["pipelines"]["train"]
    recipe.update(epochs=5, on_error="mask", max_bad=1)
    with running(write_config(tmp_path, {"train": recipe})) as daemon:
        batches = read_all(daemon, "train")
    ids, clips = valid_rows(batches, "_id"), valid_rows(batches, "video")
    assert (ids.tolist(), clips.shape) == ([0, 1] * 5, (10, 16, 224, 224, 3))
    numbers = np.rint(np.percentile(clips[:, :, ::8, ::8, 1], 5, axis=(2, 3)) / 5)
    for i, taken in zip(ids, numbers, strict=True):
        np.testing.assert_array_equal(taken, (taken[0] + 2 * np.arange(16)) % lengths[i])
    assert len(set(numbers[ids == 0, 0])) > 1
    white = (clips[:, :, 100, :, 1] > 240).sum(2)
    assert np.ptp(white, axis=1).max() < 16 < np.ptp(white[:, 0])


def test_a_function_gets_the_whole_clip_and_the_builders_know_clips(tmp_path):
    all_frames = [frames(4, seed, (40, 30 + seed // 5), "PNG") for seed in range(6)]
    ops = infeedd.ops
    (tmp_path / "backwards.py").write_text("def play(clip, rng):\n    return clip[::-1]\n")
    steps = [ops.sample_frames(4), ops.decode_image(), {"python": "backwards:play"}, ops.resize([30, 40])]
    recipe = pipeline(videos(tmp_path, all_frames), fields={"video": clip(*json.loads(json.dumps(steps)))})
    with running(write_config(tmp_path, {"p": recipe})) as daemon:
        rows = valid_rows(read_all(daemon, "p"), "video")
    assert len(rows) == 6
    np.testing.assert_array_equal(rows[:5], [pixels(each)[::-1] for each in all_frames[:5]])
