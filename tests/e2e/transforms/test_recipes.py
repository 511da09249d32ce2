"""Segmentation, volumes, features that pass through, and the example configurations."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

import infeedd
from support import (
    ROOT,
    assert_mentions,
    connect,
    digest,
    encoded,
    joined,
    paths_in,
    picture,
    read_all,
    run_check,
    running,
    saved,
    served_batches,
    serving,
    tfrecord,
    valid_rows,
    write_files,
    write_tfrecord,
)

EXAMPLES = ROOT / "config/examples"


def geometry(value):
    return [
        {"random_scale": [0.5, 2]},
        {"pad_to": {"size": [96, 80], "value": value}},
        {"random_crop": [96, 80]},
        "random_flip",
    ]


def pairs(directory, image, mask, patterns=("*.jpg", "*.png"), **settings):
    source = {
        "format": "files",
        "patterns": {"image": str(directory / patterns[0]), "mask": str(directory / patterns[1])},
    }
    return {
        "source": source,
        "batch_size": 4,
        "fields": {"image": {"transforms": image}, "mask": {"transforms": mask}},
        **settings,
    }


@pytest.fixture(params=["generated", "real"])
def masks(request):
    if request.param == "real":
        paths = paths_in(request.getfixturevalue("real_data"), "segmentation/**/*.png")
        return [path.read_bytes() for path in paths]
    grey = Image.fromarray(
        np.kron(np.random.default_rng(0).integers(0, 13, (9, 11), np.uint8), np.ones((10, 10), np.uint8))
    )
    palette = grey.copy()
    palette.putpalette([255 - i for i in range(48)])
    return [encoded(grey, "PNG"), encoded(palette, "PNG", bits=4)]


def test_masks_keep_their_values_and_line_up_with_their_images(tmp_path, masks):
    for i, file in enumerate(masks):
        values = np.asarray(Image.open(io.BytesIO(file)))
        # The image shows the class numbers, so where it is flat it must equal the mask.
        write_files(tmp_path, {f"{i}.png": file, f"{i}.jpg": encoded(Image.fromarray(values), "PNG")})
    nearest = [{"random_scale": {"range": [0.5, 2], "method": "nearest"}}, *geometry(255)[1:]]
    whole = [{"pad_to": {"size": 1000, "value": 254}}]
    pipelines = {
        "whole": pairs(tmp_path, ["decode_image", *whole], ["decode_mask", *whole]),
        "nearest": pairs(tmp_path, ["decode_image", *nearest], ["decode_mask", *geometry(255)], epochs=40),
        "smooth": pairs(
            tmp_path, ["decode_image", *geometry(255)], ["decode_mask", *geometry(255)], epochs=40
        ),
    }
    pipelines["whole"]["fields"]["size"] = {"from": "image", "transforms": ["decode_image", "size_of"]}
    with serving(pipelines) as daemon:
        plain, exact, smooth = (read_all(daemon, name) for name in pipelines)
        halves = [read_all(daemon, "smooth", shard=(i, 2)) for i in range(2)]
    for file, mask, (height, width) in zip(
        masks, valid_rows(plain, "mask"), valid_rows(plain, "size"), strict=True
    ):
        np.testing.assert_array_equal(mask[:height, :width, 0], np.asarray(Image.open(io.BytesIO(file))))
        assert (mask[height:] == 254).all()
    np.testing.assert_array_equal(joined(exact, "image")[..., :1], joined(exact, "mask"))
    np.testing.assert_array_equal(joined(smooth, "mask"), joined(exact, "mask"))
    assert (joined(smooth, "image")[..., :1] == joined(smooth, "mask")).mean() > 0.7
    np.testing.assert_array_equal(
        joined([h for step in zip(*halves, strict=True) for h in step], "image"), joined(smooth, "image")
    )
    with serving(pipelines, threads=1, cpu="scalar") as daemon:
        assert digest(read_all(daemon, "smooth")) == digest(smooth)


def test_random_scale_draws_its_steps_evenly_and_equals_pillow(tmp_path):
    image = picture(0, 40, 20)
    write_files(tmp_path, {"a.jpg": encoded(image, "PNG"), "a.png": b""})
    scale = ["decode_image", {"random_scale": {"range": [0.5, 2], "step": 0.25}}]
    each = pairs(tmp_path, [*scale, {"pad_to": 80}], [], epochs=1400)
    each["fields"]["mask"] = {"from": "image", "transforms": [*scale, "size_of"]}
    with serving({"p": each}) as daemon:
        batches = read_all(daemon, "p", batch_size=700)
    sizes = joined(batches, "mask")
    widths, counts = np.unique(sizes[:, 1], return_counts=True)
    assert widths.tolist() == list(range(20, 81, 10))
    assert ((counts - 200) ** 2 / 200).sum() < 22.5  # chi-squared at 0.1%
    for pixels, (height, width) in zip(joined(batches, "image")[:30], sizes[:30], strict=True):
        np.testing.assert_array_equal(
            pixels[:height, :width], image.resize((width, height), Image.Resampling.BILINEAR)
        )


@pytest.mark.parametrize(
    ("image", "mask", "cause"),
    [
        ([{"resize": 8}, "random_flip"], [{"resize": 8}], "stay aligned"),
        ([{"random_resized_crop": 8}], [{"resize": 8}], "stay aligned"),
        *(
            ([{"resize": 8}, {"reverse": axis}], [{"resize": 8}], "stay aligned")
            for axis in ("W", "w", -2, 1)
        ),
        ([{"random_crop": 8}, "random_flip"], [{"random_crop": 8}, {"random_flip": "H"}], "other arguments"),
        ([{"resize": 8}, {"rand_augment": "rand-m9"}], [{"resize": 8}], "stay aligned"),
        (
            [{"random_crop": {"size": 8, "foreground": "mask"}}],
            [{"random_crop": 8}],
            "needs the same random_crop",
        ),
        ([{"resize": 8}], [{"resize": {"size": 8, "method": "bilinear"}}], "only `method: nearest`"),
    ],
)
def test_steps_that_would_misalign_a_pair_are_refused(tmp_path, image, mask, cause):
    write_files(
        tmp_path, {"a.jpg": encoded(picture(0, 9, 9)), "a.png": encoded(Image.new("L", (9, 9)), "PNG")}
    )
    result = run_check(tmp_path, {"p": pairs(tmp_path, ["decode_image", *image], ["decode_mask", *mask])})
    assert result.returncode == 2
    assert_mentions(result.stderr, "config.yaml:", cause)


@pytest.mark.parametrize(
    ("mask", "facts"),
    [(Image.new("L", (9, 12)), ["[9, 9, 3]", "[12, 9, 1]"]), (Image.new("RGB", (9, 9)), ["RGB"])],
)
def test_a_mask_that_does_not_suit_its_image_names_the_sample(tmp_path, mask, facts):
    write_files(tmp_path, {"odd.jpg": encoded(picture(0, 9, 9)), "odd.png": encoded(mask, "PNG")})
    each = pairs(tmp_path, ["decode_image", {"resize": 8}], ["decode_mask", {"resize": 8}])
    with serving({"p": each}) as daemon, pytest.raises(infeedd.DataLossError) as error:
        read_all(daemon, "p")
    assert_mentions(error.value, 'sample "odd"', *facts)


def volume_pipeline(directory, size, crop=None, **settings):
    steps = [
        "decode_npy",
        {"random_crop": {"size": size, **(crop or {})}},
        *({"random_flip": axis} for axis in "DHW"),
    ]
    return pairs(directory, steps, steps, ("*.x", "*.y"), **settings)


@pytest.mark.parametrize("origin", ["generated", "real"])
def test_patches_equal_numpys_slices(tmp_path, request, origin):
    if origin == "real":
        files = [(request.getfixturevalue("real_data") / "volumes/stent.npz").read_bytes()]
        volumes = [np.load(io.BytesIO(files[0]))["arr_0"]]
    else:
        volumes = [
            np.random.default_rng(i).integers(-999, 999, (9 + i, 14 - i, 11), np.int16) for i in range(3)
        ]
        files = [
            saved(volumes[0]),
            saved(np.asfortranarray(volumes[1])),
            saved(volumes[2], np.savez_compressed),
        ]
    for i, (file, volume) in enumerate(zip(files, volumes, strict=True)):
        write_files(
            tmp_path,
            {f"{i}.x": file, f"{i}.y": saved(np.arange(volume.size, dtype=np.int32).reshape(volume.shape))},
        )
    batches = served_batches(volume_pipeline(tmp_path, [8, 6, 4], epochs=16))
    flips = set()
    for patch, places, sample in zip(
        joined(batches, "image"), joined(batches, "mask"), joined(batches), strict=True
    ):
        corner = np.unravel_index(places.min(), volumes[sample].shape)
        flipped = tuple(axis for axis in range(3) if np.diff(places, axis=axis).max() < 0)
        flips.update(flipped)
        window = tuple(slice(start, start + size) for start, size in zip(corner, patch.shape, strict=True))
        np.testing.assert_array_equal(patch, np.flip(volumes[sample][window], flipped))
    assert flips == {0, 1, 2}


def test_real_arrays_in_either_order_equal_numpy_load(real_data):
    for path in paths_in(real_data, "volumes/*.npy"):
        source = {"format": "files", "patterns": {"x": f"{path.parent}/{path.stem}*.npy"}}
        with serving(
            {
                "p": {
                    "source": source,
                    "batch_size": 1,
                    "fields": {"x": {"transforms": ["decode_npy", {"cast": "float32"}]}},
                }
            }
        ) as daemon:
            np.testing.assert_array_equal(read_all(daemon, "p")[0]["x"][0], np.load(path).astype(np.float32))


def test_channels_first_arrays_come_channels_last(tmp_path):
    array = np.arange(2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5)
    write_files(
        tmp_path,
        {"a.x": saved(array), "a.y": saved(array, lambda file, a: np.savez(file, first=a * 0, second=a))},
    )
    each = pairs(tmp_path, [{"decode_npy": {"layout": "CDHW"}}], [{"decode_npy": "second"}], ("*.x", "*.y"))
    (batch,) = served_batches(each)
    np.testing.assert_array_equal(batch["image"][0], np.moveaxis(array, 0, -1))
    np.testing.assert_array_equal(batch["mask"][0], array)
    each["fields"]["mask"]["transforms"] = ["decode_npy"]
    assert "first, second" in run_check(tmp_path, {"p": each}).stderr


def test_a_share_of_crops_hold_foreground_and_the_rest_are_uniform(tmp_path):
    mask = np.zeros((40, 40, 40), np.uint8)
    mask[3, 30, 17], mask[20, 20, 20] = 2, 255
    write_files(
        tmp_path,
        {
            "a.x": saved(np.arange(mask.size, dtype=np.int32).reshape(mask.shape)),
            "a.y": saved(mask, np.savez),
        },
    )
    batches = served_batches(
        volume_pipeline(tmp_path, 4, {"foreground": "mask"}, epochs=2000, batch_size=500)
    )
    places, masks = joined(batches, "image"), joined(batches, "mask")
    np.testing.assert_array_equal(masks, mask.ravel()[places])
    hits = (masks == 2).any((1, 2, 3))
    assert 0.365 < hits.mean() < 0.435
    assert len(set(places[hits].min((1, 2, 3)))) == 4**3
    for starts in np.unravel_index(places[~hits].min((1, 2, 3)), mask.shape):
        counts = np.bincount(starts, minlength=37)
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 68  # chi-squared at 0.1%


def test_lists_and_bytes_pass_through_with_their_lengths(tmp_path):
    records = write_tfrecord(
        tmp_path / "r", [{"x": [0.5], "text": "caf\u00e9".encode()}, {"x": [1.0, 2.0, 3.0], "text": b""}]
    )
    fields = {
        "x": {"transforms": [{"pad_to": {"size": 4, "value": -1}}]},
        "cut": {"from": "x", "transforms": [{"pad_to": {"size": 2, "truncate": True}}]},
        "count": {"from": "x", "transforms": ["size_of"]},
        "text": {"transforms": [{"pad_to": 6}]},
        "length": {"from": "text", "transforms": ["size_of"]},
    }
    each = {"source": tfrecord(records), "batch_size": 2, "fields": fields}
    with serving({"p": each, "short": {**each, "fields": {"x": {"transforms": [{"pad_to": 2}]}}}}) as daemon:
        (batch,) = read_all(daemon, "p")
        with pytest.raises(infeedd.DataLossError, match=r"record 1.*float32\[3\], not float32\[2\]"):
            read_all(daemon, "short")
    assert batch["x"].tolist() == [[0.5, -1, -1, -1], [1, 2, 3, -1]]
    assert (batch["cut"].tolist(), batch["count"].tolist()) == ([[0.5, 0], [1, 2]], [1, 3])
    assert (batch["text"].tobytes(), batch["length"].tolist()) == (b"caf\xc3\xa9" + bytes(7), [5, 0])


def shapes_of(config, name, overrides=None):
    with running(config, overrides=overrides) as daemon, connect(daemon, name, batch_size=2) as batches:
        return {field: array.shape[1:] for field, array in next(batches).items() if field[0] != "_"}


def test_the_deit_example_runs(tmp_path):
    write_files(tmp_path, {f"{i}/a.jpg": encoded(picture(i, 300, 260)) for i in range(3)})
    paths = {f"pipelines.{name}.source.path": str(tmp_path) for name in ("train", "eval")} | {
        "pipelines.train.remainder": "pad"
    }
    assert shapes_of(EXAMPLES / "deit.yaml", "train", paths) == {"image": (224, 224, 3), "label": (1000,)}
    assert shapes_of(EXAMPLES / "deit.yaml", "eval", paths) == {"image": (224, 224, 3), "label": ()}


def test_the_voc_example_runs(tmp_path):
    files = {f"JPEGImages/{key}.jpg": encoded(picture(0, 500, 375)) for key in "abc"}
    files |= {f"SegmentationClass/{key}.png": encoded(Image.new("P", (500, 375), 3), "PNG") for key in "ab"}
    write_files(
        tmp_path,
        files | {"ImageSets/Segmentation/train.txt": b"a\n", "ImageSets/Segmentation/val.txt": b"b\n"},
    )
    config, expected = (
        shutil.copy(EXAMPLES / "voc.yaml", tmp_path),
        {"image": (513, 513, 3), "mask": (513, 513, 1)},
    )
    assert shapes_of(config, "train") == expected
    assert shapes_of(config, "eval") == expected | {"size": (2,)}


def test_the_unet_example_runs(tmp_path):
    write_files(
        tmp_path,
        {
            "case_0_x.npy": saved(np.zeros((100, 140, 130), np.int16)),
            "case_0_y.npy": saved(np.ones((100, 140, 130), np.uint8)),
        },
    )
    patterns = {"image": str(tmp_path / "case_*_x.npy"), "mask": str(tmp_path / "case_*_y.npy")}
    shapes = shapes_of(EXAMPLES / "unet3d.yaml", "train", {"pipelines.train.source.patterns": patterns})
    assert shapes == {"image": (64, 64, 64, 8), "mask": (128, 128, 128)}


def arrays(tmp_path, contents, fields, **settings):
    for name, array in contents.items():
        np.save(tmp_path / name, array)
    patterns = {name: str(tmp_path / f"*_{name}.npy") for name in fields}
    source = {"format": "files", "patterns": patterns}
    return {"p": {"source": source, "batch_size": 2, "fields": fields, **settings}}


@pytest.mark.parametrize(("mask_of", "cause"), [({}, "stay aligned"), ({"mask_of": "y"}, "its own mask")])
def test_volumes_of_one_size_are_a_pair(tmp_path, mask_of, cause):
    volume, crop = np.zeros((4, 5, 6), np.uint8), ["decode_npy", {"random_crop": 2}]
    fields = {"x": {"transforms": [*crop, "random_flip"]}, "y": {"transforms": crop, **mask_of}}
    pipelines = arrays(tmp_path, {"a_x": volume, "a_y": volume}, fields)
    assert_mentions(run_check(tmp_path, pipelines).stderr, cause)


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
def test_a_bad_first_sample_is_masked_like_any_other(tmp_path):
    fields = {"x": {"transforms": ["decode_npy", {"random_crop": 2}]}}
    pipelines = arrays(tmp_path, {"b_x": np.ones((4, 5, 6), np.int16)}, fields, on_error="mask", max_bad=1)
    (tmp_path / "a_x.npy").touch()
    with serving(pipelines) as daemon:
        assert joined(read_all(daemon, "p"), "_valid").tolist() == [False, True]
