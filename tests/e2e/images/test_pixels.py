"""Decoding, cropping and resizing, against Pillow and TensorFlow."""

import io

import numpy as np
import pytest
from PIL import Image

from support import (
    encoded,
    folder,
    picture,
    pipeline,
    read_all,
    served_batches,
    serving,
    tf,
    tfrecord,
    valid_rows,
    write_files,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")
METHODS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
}


def pillow(file):
    image = Image.open(io.BytesIO(file))
    if image.mode.startswith("I"):
        # Pillow clips 16-bit grey, where the high byte is wanted.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def center_crop(image, height, width):
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def transformed(photos, *transforms, **settings):
    steps = ["decode_image", *transforms]
    return valid_rows(served_batches(pipeline(photos.source, steps, feature="image/encoded", **settings)))


def assert_decodes_like_pillow(directory, files):
    """Checks each file whole, and a region of it, which takes the decoder's cropping path."""
    images = {name: pillow(file) for name, file in files.items()}
    assert images
    by_size = {}
    for name, image in sorted(images.items()):
        by_size.setdefault((image.height, image.width), []).append(name)
    cases = {}
    for (height, width), names in by_size.items():
        group = write_files(directory / f"{height}x{width}", {name: files[name] for name in names})
        for size in ([height, width], [height // 3 + 1, width // 3 + 1]):
            cases[f"p{len(cases)}"] = (group, names, size)
    pipelines = {
        key: pipeline(folder(group), ["decode_image", {"center_crop": {"size": size}}], batch_size=len(names))
        for key, (group, names, size) in cases.items()
    }
    with serving(pipelines) as daemon:
        for key, (_, names, size) in cases.items():
            for name, pixels in zip(names, valid_rows(read_all(daemon, key)), strict=True):
                np.testing.assert_array_equal(pixels, center_crop(images[name], *size), f"{name} at {size}")


def test_generated_jpegs(tmp_path):
    image = picture(1, 131, 77)
    files = {
        "444.jpg": encoded(image, subsampling=0),
        "422.jpg": encoded(image, subsampling=1),
        "420.jpg": encoded(image, subsampling=2),
        "progressive.jpg": encoded(image, progressive=True),
        "restarts.jpg": encoded(image, restart_marker_blocks=3),
        "grey.jpg": encoded(image.convert("L")),
        "cmyk.jpg": encoded(Image.merge("CMYK", [*image.split(), image.convert("L")])),
        "one-pixel.jpg": encoded(picture(2, 1, 1)),
    }
    assert_decodes_like_pillow(tmp_path, files)


def test_generated_pngs(tmp_path):
    image = picture(3, 45, 38)
    files = {f"{mode}.png": encoded(image.convert(mode), "PNG") for mode in ("RGB", "L", "P", "1")}
    files["alpha.png"] = encoded(Image.merge("RGBA", [*image.split(), image.convert("L")]), "PNG")
    files["deep.png"] = encoded(Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16) * 251), "PNG")
    files["misnamed.JPEG"] = files["RGB.png"]
    assert_decodes_like_pillow(tmp_path, files)


@pytest.mark.filterwarnings("ignore:(Palette images|Corrupt EXIF|Truncated File|Image appears):UserWarning")
@pytest.mark.parametrize("pattern", ["jpeg/*", "pngsuite/*.png", "pillow/*.jpg", "exif/*.jpg", "mixed/*png*"])
def test_real_files(real_data, tmp_path, pattern):
    paths = [path for path in real_data.glob(f"images/{pattern}") if "truncated" not in path.name]
    files = {path.name: path.read_bytes() for path in paths}
    # libjpeg-turbo 2 has no lossless mode.
    lossless = [name for name, file in files.items() if b"\xff\xc3\x00" in file[:200]]
    assert len(lossless) <= 1 < len(files)
    assert_decodes_like_pillow(tmp_path, {name: file for name, file in files.items() if name not in lossless})


def test_one_channel(tmp_path):
    files = {"a.jpg": encoded(picture(4, 20, 20).convert("L")), "b.png": encoded(picture(5, 20, 20), "PNG")}
    steps = [{"decode_image": {"channels": 1}}, {"center_crop": 20}]
    actual = valid_rows(served_batches(pipeline(folder(write_files(tmp_path, files)), steps)))
    expected = np.stack([pillow(file).convert("L") for file in files.values()])
    np.testing.assert_array_equal(actual, expected[..., None], strict=True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(37, 53), (224, 224), (1, 400)])
def test_resize_equals_pillow(photos, method, size):
    actual = transformed(photos, {"resize": {"size": list(size), "method": method}})
    expected = np.stack([pillow(file).resize(size[::-1], METHODS[method]) for file in photos.files])
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(37, 53), (224, 224)])
def test_resize_without_antialiasing_follows_tensorflow(photos, method, size):
    actual = transformed(photos, {"resize": {"size": list(size), "method": method, "antialias": False}})
    expected = np.stack([tf.image.resize(np.asarray(pillow(file)), size, method) for file in photos.files])
    np.testing.assert_allclose(actual, expected.clip(0, 255).round(), rtol=0, atol=1)


def test_shorter_side_then_center_crop(any_photos):
    actual = transformed(any_photos, {"resize": {"shorter": 72}}, {"center_crop": {"size": [63, 64]}})
    for pixels, image in zip(actual, map(pillow, any_photos.files), strict=True):
        size = tuple(72 * side // min(image.size) for side in image.size)
        np.testing.assert_array_equal(pixels, center_crop(image.resize(size, METHODS["bilinear"]), 63, 64))


def test_center_resized_crop(any_photos):
    actual = transformed(any_photos, {"center_resized_crop": {"size": 224, "method": "bicubic"}})
    for pixels, image in zip(actual, map(pillow, any_photos.files), strict=True):
        side = int(0.875 * min(image.size))
        left, top = (image.width - side + 1) // 2, (image.height - side + 1) // 2
        crop = image.crop((left, top, left + side, top + side))
        np.testing.assert_array_equal(pixels, crop.resize((224, 224), METHODS["bicubic"]))


def test_random_flip_mirrors_about_half(photos):
    plain = transformed(photos, {"center_crop": 32}, epochs=10)
    maybe_flipped = transformed(photos, {"center_crop": 32}, "random_flip", epochs=10)
    flipped = (maybe_flipped == plain[:, :, ::-1]).all((1, 2, 3))
    np.testing.assert_array_equal(maybe_flipped[~flipped], plain[~flipped])
    assert 0.37 < flipped.mean() < 0.63
    assert len({epoch.tobytes() for epoch in flipped.reshape(10, -1)}) == 10


@pytest.fixture(scope="module")
def random_crops(tmp_path_factory):
    """Crops of a JPEG, and their boxes, which a second field of the same samples reveals."""
    width, height = 96, 80
    x, y = np.meshgrid(np.arange(width, dtype=np.uint8), np.arange(height, dtype=np.uint8))
    example = {
        "photo": encoded(picture(6, width, height)),
        "grid": encoded(Image.fromarray(np.dstack([x, y, x])), "PNG"),
    }
    source = tfrecord(write_tfrecord(tmp_path_factory.mktemp("crops") / "records", [example] * 20))
    # Enlarging by nearest neighbours keeps the crop's first and last rows and columns.
    crops = {"photo": {"size": [24, 40]}, "grid": {"size": 96, "method": "nearest"}}
    fields = {name: {"transforms": ["decode_image", {"random_resized_crop": c}]} for name, c in crops.items()}
    batches = served_batches(pipeline(source, fields=fields, batch_size=100, epochs=50))
    grids = valid_rows(batches, "grid").astype(int)
    boxes = np.hstack([grids[:, 0, 0, :2], grids[:, -1, -1, :2] + 1])
    return pillow(example["photo"]), valid_rows(batches, "photo"), boxes


def test_random_resized_crop_equals_crop_then_resize(random_crops):
    image, crops, boxes = random_crops
    expected = [image.crop(tuple(box)).resize((40, 24), METHODS["bilinear"]) for box in boxes.tolist()]
    np.testing.assert_array_equal(crops, np.stack(expected))


def test_random_resized_crop_has_torchvisions_distribution(random_crops):
    image, _, boxes = random_crops
    rng = np.random.default_rng(0)
    area = rng.uniform(0.08, 1, 100_000) * image.width * image.height
    aspect = np.exp(rng.uniform(np.log(3 / 4), np.log(4 / 3), area.size))
    sizes = np.sqrt([area * aspect, area / aspect]).round().T
    sizes = sizes[(sizes <= image.size).all(1)]
    corners = rng.integers(0, (image.size - sizes).astype(int), endpoint=True)

    def measures(corners, sizes):
        return [*corners.T, sizes.prod(1), sizes[:, 0] / sizes[:, 1]]

    drawn = measures(boxes[:, :2], boxes[:, 2:] - boxes[:, :2])
    for actual, expected in zip(drawn, measures(corners, sizes), strict=True):
        for threshold in np.quantile(expected, [0.1, 0.3, 0.5, 0.7, 0.9]):
            # Four standard errors of 1,000 draws.
            assert np.mean(actual <= threshold) == pytest.approx(np.mean(expected <= threshold), abs=0.064)
