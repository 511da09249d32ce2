"""`decode_bands`, and what deep images with many bands go through after it."""

import io
import itertools

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import infeedd
from image_files import ORIENTATION, assert_decode, in_folder, noise, refusals, tiff
from infeedd import ops, sources
from support import (
    assert_mentions,
    digest,
    encoded,
    free_port,
    joined,
    metric,
    picture,
    pipeline,
    read_all,
    run,
    run_check,
    serving,
    tf,
    valid_rows,
    write_config,
    write_files,
)

pytestmark = pytest.mark.xdist_group("tensorflow")
SCENE = noise(np.uint16, 38, 45, 13)
FILTERS = {name: Image.Resampling[name.upper()] for name in ("bilinear", "bicubic", "lanczos", "nearest")}


def decoder_for(array):
    return {"decode_bands": {"dtype": array.dtype.name, "channels": array.shape[2]}}


def case(file, expected):
    expected = np.atleast_3d(expected)
    return file, decoder_for(expected), expected


def results(directory, array, chains):
    """What each chain makes of the array."""
    source = in_folder(directory, [tiff(array, tile=(16, 16))])
    pipelines = {
        str(i): pipeline(source, [decoder_for(array), *chain], batch_size=1) for i, chain in enumerate(chains)
    }
    with serving(pipelines) as daemon:
        return [valid_rows(read_all(daemon, name))[0] for name in pipelines]


def test_every_type_and_layout(tmp_path):
    cases = {}
    for dtype, planes, order, options in itertools.product(
        ["uint8", "uint16", "int16", "int32", "float32"],
        ["contig", "separate"],
        "<>",
        [
            {"bigtiff": True},
            {"compression": "lzw", "rowsperstrip": 7},
            {"compression": "zlib", "predictor": True, "tile": (16, 32)},
        ],
    ):
        array = noise(dtype, 38, 45, 7, seed=len(cases))
        file = tiff(array, planarconfig=planes, byteorder=order, **options)
        cases[f"{dtype} {planes} {order} {options}"] = case(file, array)
    for stored, wanted in [
        ("i1", "i2"),
        ("u1", "u2"),
        ("u2", "i4"),
        *((t, "f4") for t in ("u2", "u4", "f2", "f8")),
    ]:
        array = noise(stored, 38, 45, 7)
        cases[f"{stored} as {wanted}"] = case(tiff(array), array.astype(wanted))
    for bits in (10, 12, 14):
        array = SCENE[..., 0] >> (16 - bits)
        cases[f"{bits} bits"] = case(tiff(array, bitspersample=bits), array)
    for channels in range(1, 5):
        array = SCENE[..., :channels].copy()
        cases[f"png {channels}"] = case(imagecodecs.png_encode(array), array)
    cases["pgm"] = case(b"P5 45 38 4095\n" + (SCENE[..., 0] >> 4).astype(">u2").tobytes(), SCENE[..., 0] >> 4)
    cases["ppm"] = case(b"P6 45 38 65535\n" + SCENE[..., :3].astype(">u2").tobytes(), SCENE[..., :3])
    cases["turned"] = case(tiff(SCENE, extratags=[(ORIENTATION, "H", 1, 6)]), np.rot90(SCENE, -1))
    overviews = io.BytesIO()
    with tifffile.TiffWriter(overviews) as writer:
        writer.write(SCENE[..., 0])
        writer.write(SCENE[::2, ::2, 0], subfiletype=1)
    cases["overviews"] = case(overviews.getvalue(), SCENE[..., 0])
    for mode, dtype in [("I", np.int32), ("F", np.float32)]:
        image = Image.fromarray(noise(dtype, 38, 45))
        cases[mode] = case(encoded(image, "TIFF", compression="tiff_lzw"), np.asarray(image))
    assert_decode(tmp_path, cases)


def test_real_files(real_data, tmp_path):
    names = ["10ct_32bit_128.tiff", "16bit.deflate.tif", "tiff_16bit_RGB.tiff", "hopper_lzw.tif"]
    paths = [real_data / "tiff" / name for name in names]
    assert_decode(tmp_path, {path.name: case(path.read_bytes(), tifffile.imread(path)) for path in paths})


def pillow_resize(array, size, method):
    if (
        method == "nearest" and array.dtype == np.uint16
    ):  # In this mode alone, Pillow breaks ties another way.
        return pillow_resize(array.astype(np.int32), size, method).astype(np.uint16)
    bands = [Image.fromarray(array[..., i].copy()) for i in range(array.shape[2])]
    return np.dstack([band.resize(size[::-1], FILTERS[method]) for band in bands])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32"])
def test_crops_flips_and_resizes_equal_pillow_on_each_band(tmp_path, dtype):
    # Pillow's integers wrap where a filter overshoots their range.
    array = noise(dtype, 38, 46, 6)
    array = (
        {"uint16": array // 2 + 16384, "int32": array // 2}[dtype] if dtype in ("uint16", "int32") else array
    )
    mirror, upend = ({"random_flip": {"axis": axis, "probability": 1}} for axis in "WH")
    chains, expected = [], []
    for method, size in itertools.product(FILTERS, [(16, 20), (51, 64), (38, 12), (10, 44)]):
        resize = {"resize": {"size": list(size), "method": method}}
        chains += [
            [resize],
            [{"center_crop": [30, 40]}, mirror, upend, resize],
            [resize, mirror, {"center_crop": [size[0] - 4, 8]}],
        ]
        whole, left = pillow_resize(array, size, method), size[1] // 2 - 4
        expected += [
            whole,
            pillow_resize(array[4:34, 3:43][::-1, ::-1], size, method),
            whole[2:-2, ::-1][:, left : left + 8],
        ]
    for chain, result, wanted in zip(chains, results(tmp_path, array, chains), expected, strict=True):
        # Pillow takes Lanczos's sines from libm, whose last bit decides the ties.
        last_place = ("lanczos" in str(chain)) * (np.spacing(wanted.max()) if dtype == "float32" else 1)
        np.testing.assert_allclose(result, wanted, rtol=0, atol=last_place, err_msg=str(chain), strict=True)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
def test_without_antialiasing_resizes_match_tensorflow(tmp_path, dtype):
    array = noise(dtype, 38, 45, 13)
    cases = list(itertools.product(["bilinear", "bicubic", "lanczos3", "area"], [[16, 20], [51, 64]]))
    keys = {name: {"method": name.rstrip("3"), "antialias": False} for name, _ in cases} | {
        "area": {"method": "area"}
    }
    chains = [[{"resize": {"size": size, **keys[method]}}] for method, size in cases]
    for (method, size), result in zip(cases, results(tmp_path, array, chains), strict=True):
        wanted = tf.image.resize(array.astype(np.float32), size, method).numpy()
        if dtype != "float32":
            wanted = wanted.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        # TensorFlow finds its positions in float32.
        rounding = 0 if dtype == "float32" else 0.5
        np.testing.assert_allclose(result, wanted, rtol=0, atol=rounding + 1e-5 * np.ptp(wanted))


def test_missing_values_stay_where_they_are(tmp_path):
    array = noise(np.float32, 40, 40, 2)
    array[20, 20, 0] = np.nan
    halved, narrowed = results(tmp_path, array, [[{"resize": 20}], [{"resize": [40, 20]}]])
    assert np.argwhere(np.isnan(halved)).tolist() == [[y, x, 0] for y in (9, 10) for x in (9, 10)]
    assert np.argwhere(np.isnan(narrowed)).tolist() == [[20, 9, 0], [20, 10, 0]]


def test_padding_and_normalizing_take_a_value_for_each_band(tmp_path):
    values = [1000 * band for band in range(13)]
    chain = [{"pad_to": {"size": 48, "value": values}}, {"normalize": {"mean": values, "std": [512] * 13}}]
    expected = np.pad((SCENE - np.float32(values)) / 512, [(0, 10), (0, 3), (0, 0)])
    np.testing.assert_array_equal(results(tmp_path, SCENE, [chain])[0], expected, strict=True)


def test_a_mask_and_more_bands_follow_in_python(tmp_path):
    classes = np.kron(noise(np.uint8, 4, 4) % 9, np.ones((12, 12), np.uint8))
    scene = noise(np.uint16, 48, 48, 5)
    scene[..., 4] = classes
    write_files(tmp_path, {"x/a.tif": tiff(scene), "y/a.tif": tiff(classes), "z/a.tif": tiff(scene[..., 0])})
    geometry = [ops.random_resized_crop(32), ops.random_flip()]
    recipe = infeedd.Pipeline(
        source=sources.files({name: str(tmp_path / name / "*.tif") for name in "xyz"}),
        batch_size=8,
        epochs=8,
        fields={
            "x": [ops.decode_bands("uint16", channels=5), *geometry],
            "y": infeedd.field([ops.decode_mask()], follows="x"),
            "z": infeedd.field([ops.decode_bands("uint16")], follows="x"),
        },
    )
    with infeedd.load(recipe) as loaded:
        batches = list(loaded)
    x, y, z = (valid_rows(batches, name) for name in "xyz")
    assert len({row.tobytes() for row in x}) == 8
    np.testing.assert_array_equal(z[..., 0], x[..., 0])
    assert (y[..., 0] == x[..., 4]).mean() > 0.8  # but for the edges, which the filter blends
    assert set(np.unique(y)) <= set(np.unique(classes))


def test_the_caches_and_shared_decoding_change_nothing(tmp_path):
    turned = [(ORIENTATION, "H", 1, 8)]
    arrays = [noise(np.uint16, 30 + i, 41, 4, seed=i) for i in range(4)]
    source = in_folder(
        tmp_path, [tiff(a, photometric="rgb", extratags=turned[: i % 2]) for i, a in enumerate(arrays)]
    )
    geometry = [{"random_resized_crop": 16}, "random_flip"]
    decoders = {dtype: {"decode_bands": {"dtype": dtype, "channels": 4}} for dtype in ("uint16", "float32")}
    fields = {
        name: {"from": "image", "transforms": [decoder, *geometry], "independent": True}
        for name, decoder in (decoders | {"colours": "decode_image"}).items()
    }
    together = pipeline(source, fields=fields, epochs=3, batch_size=4)
    pipelines = {name: together | {"fields": {name: field}} for name, field in fields.items()}
    pipelines |= {"together": together, "cached": together | {"cache": {"decoded": "4MiB", "seek": "1MiB"}}}
    address = free_port()
    with serving(pipelines, metrics=address) as daemon:
        read = {name: read_all(daemon, name) for name in pipelines}
        assert metric(address, "infeedd_cache_hits_total", cache="decoded", pipeline="cached") > 0
    assert digest(read["cached"]) == digest(read["together"])
    for name in fields:
        np.testing.assert_array_equal(joined(read["together"], name), joined(read[name], name))


def test_a_file_that_does_not_fit_names_the_step_that_takes_it(tmp_path):
    cases = {
        "floats": (tiff(SCENE.astype(np.float32)), "{dtype: float32, channels: 13}"),
        "signed": (tiff(SCENE.astype(np.int8)), "{dtype: int16, channels: 13}"),
        "fewer": (tiff(SCENE[..., :12]), "{dtype: uint16, channels: 12}"),
        "stack": (tiff(SCENE.transpose(2, 0, 1), planarconfig=None), "stack of pages"),
        "photo": (encoded(picture(0, 8, 8)), "use decode_image"),
        "countless": (tiff(np.zeros((2, 2, 1025), np.uint8)), "the limit is 1024"),
    }
    reasons = refusals(
        tmp_path, tiff(SCENE), {name: file for name, (file, _) in cases.items()}, decoder_for(SCENE)
    )
    for name, (_, fact) in cases.items():
        assert_mentions(reasons[name], fact)


def test_steps_for_photos_refuse_when_the_pipeline_loads(tmp_path):
    array = SCENE[..., :3]
    source, start = in_folder(tmp_path / "data", [tiff(array)]), [decoder_for(array), {"resize": 8}]
    for step in [{"color_jitter": {"brightness": 0.4}}, {"rand_augment": "rand-m9"}, "random_erase"]:
        result = run_check(tmp_path, {"p": pipeline(source, [*start, step])})
        assert result.returncode != 0
        assert_mentions(result.stderr, "this takes an RGB image", "uint16[8, 8, 3]")
    fields = {"image": {"transforms": start}, "label": {}}
    mixed = pipeline(source, fields=fields, mix={"classes": 2, "mixup": 0.8})
    assert_mentions(run_check(tmp_path, {"p": mixed}).stderr, "mix takes uint8")


def test_a_crop_needs_memory_only_for_its_tiles(tmp_path):
    array = np.zeros((2048, 2048, 8), np.uint16)  # 64 MiB
    array[1008:1040, 1008:1040] = noise(np.uint16, 32, 32, 8)
    source = in_folder(tmp_path, [tiff(array, tile=(256, 256), compression="zstd")])
    pipelines = {
        name: pipeline(source, [decoder_for(array), {name: 32}], batch_size=1)
        for name in ("center_crop", "resize")
    }
    with serving(pipelines, overrides={"memory_limit": "32MiB"}) as daemon:
        np.testing.assert_array_equal(
            valid_rows(read_all(daemon, "center_crop"))[0], array[1008:1040, 1008:1040]
        )
        with pytest.raises(infeedd.Error, match="memory_limit"):
            read_all(daemon, "resize")


@pytest.mark.parametrize(("channels", "largest"), [(1, 40), (13, 60000)])
def test_preview_stretches_the_first_bands(tmp_path, channels, largest):
    array = noise(np.uint16, 128, 128, channels) % largest
    source = in_folder(tmp_path / "data", [tiff(array.squeeze())])
    config = write_config(tmp_path, {"p": pipeline(source, [decoder_for(array)], batch_size=1)})
    assert f"uint16[1, 128, 128, {channels}]" in run("check", "-c", config).stdout
    assert run("preview", "-c", config, "p", "-o", tmp_path / "sheet.png").returncode == 0
    sheet, shown = np.asarray(Image.open(tmp_path / "sheet.png")), array[..., :3]
    gap = (sheet.shape[1] - 128) // 2
    stretched = (shown - shown.min()) / np.ptp(shown) * 255
    assert np.abs(sheet[gap : gap + 128, gap : gap + 128] - stretched).max() < 0.51
