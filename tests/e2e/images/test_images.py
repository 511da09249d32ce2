"""Every kind of image file: decoded as Pillow decodes it, or refused by name."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from image_files import refusals
from support import (
    encoded,
    folder,
    paths_in,
    picture,
    pipeline,
    read_all,
    served_batches,
    serving,
    valid_rows,
    write_files,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")
IMAGE = picture(1, 45, 38)
FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF"]
ORIENTATION = 0x112


def reference(file, exif=False):
    image = Image.open(io.BytesIO(file))
    image = ImageOps.exif_transpose(image) if exif else image
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def tolerance(file):
    image = Image.open(io.BytesIO(file))
    return 2 if image.mode == "CMYK" or (image.format == "WEBP" and b"VP8L" not in file[:100]) else 0


def decoded(directory, files, steps):
    """One array for each file. The names say nothing about the formats."""
    write_files(directory, {f"{i:04}.jpg": file for i, file in enumerate(files)})
    return valid_rows(served_batches(pipeline(folder(directory), steps, batch_size=1)))


def assert_match(directory, files, exif=False):
    assert files
    pipelines, expected = {}, {}
    for name, file in files.items():
        wanted = reference(file, exif)
        height, width, _ = wanted.shape
        size = f"{height}x{width}"
        write_files(directory / size, {f"{len(expected.get(size, {})):04}.jpg": file})
        expected.setdefault(size, {})[name] = wanted
        # A margin shows an image that comes out too large.
        steps = [{"decode_image": {"exif": exif}}, {"center_crop": [height + 2, width + 2]}]
        pipelines[size] = pipeline(folder(directory / size), steps, batch_size=1)
    with serving(pipelines) as daemon:
        for size, group in expected.items():
            for (name, wanted), image in zip(group.items(), valid_rows(read_all(daemon, size)), strict=True):
                padded = np.pad(wanted, [(1, 1), (1, 1), (0, 0)]).astype(np.int16)
                assert np.abs(image - padded).max() <= tolerance(files[name]), name


def turned(file_format, orientation, endian="<", **options):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x10F] = "a maker"
    exif[ORIENTATION] = orientation
    return encoded(IMAGE, file_format, exif=exif.tobytes(), **options)


def patched(file, offset, layout, *values):
    copy = bytearray(file)
    struct.pack_into(layout, copy, offset, *values)
    return bytes(copy)


def test_every_real_file_matches_or_is_refused(real_data, tmp_path):
    refused = set()
    for group in sorted(path for path in (real_data / "images").iterdir() if path.is_dir()):
        files = {path.name: path.read_bytes() for path in group.iterdir()}
        reasons = refusals(tmp_path / group.name, encoded(IMAGE), files)
        for name in reasons:
            is_lossless = b"\xff\xc3\x00" in files.pop(name)[:200]
            assert "truncated" in name or is_lossless, reasons[name]
        refused |= set(reasons)
        assert_match(tmp_path / group.name / "decoded", files)
    assert {"truncated_jpeg.jpg", "truncated_image.png"} <= refused
    assert len(refused) <= 3


def test_real_orientations(real_data, tmp_path):
    paths = [*paths_in(real_data, "images/exif/*"), real_data / "images/pngsuite/exif2c08.png"]
    assert_match(tmp_path, {path.name: path.read_bytes() for path in paths}, exif=True)


def test_generated_files(tmp_path):
    alpha = Image.merge("RGBA", [*IMAGE.split(), IMAGE.convert("L")])
    animated = {"save_all": True, "append_images": [picture(2, 45, 38)]}
    bmp, gif = encoded(IMAGE, "BMP"), encoded(IMAGE, "GIF")
    files = {f"{mode}.bmp": encoded(IMAGE.convert(mode), "BMP") for mode in ("RGB", "L", "P", "1")}
    files |= {
        "alpha.bmp": encoded(alpha, "BMP"),
        "top-down.bmp": patched(bmp, 22, "<i", -38),
        "short-palette.bmp": encoded(IMAGE.quantize(5), "BMP")[:-4] + bytes([200] * 4),
        "lossy.webp": encoded(IMAGE, "WEBP"),
        "lossy-alpha.webp": encoded(alpha, "WEBP"),
        "lossless-alpha.webp": encoded(alpha, "WEBP", lossless=True),
        "animated.webp": encoded(IMAGE, "WEBP", lossless=True, **animated),
        "interlaced.gif": gif,
        "plain.gif": encoded(IMAGE, "GIF", interlace=False, comment="a comment"),
        "grey.gif": encoded(IMAGE.convert("L"), "GIF"),
        "transparent.gif": encoded(IMAGE.quantize(8), "GIF", transparency=3),
        "animated.gif": encoded(IMAGE, "GIF", **animated),
        "large-canvas.gif": patched(gif, 6, "<HH", 50, 41),
        "small-canvas.gif": patched(gif, 6, "<HH", 10, 10),
    }
    assert_match(tmp_path, files)


@pytest.mark.parametrize("exif", [True, False])
def test_orientations(tmp_path, exif):
    files = {
        f"{orientation}{endian}.{file_format}": turned(file_format, orientation, endian, lossless=True)
        for file_format in FORMATS[:3]
        for orientation in range(10)
        for endian in "<>"
    }
    assert_match(tmp_path, files, exif)


@pytest.mark.parametrize(("channels", "mode"), [(3, "RGB"), (1, "L")])
def test_a_crop_is_taken_from_the_upright_image(tmp_path, channels, mode):
    files = [turned("JPEG", orientation) for orientation in range(1, 9)]
    files += [encoded(IMAGE, "WEBP", lossless=True), encoded(IMAGE, "BMP"), encoded(IMAGE, "GIF")]
    steps = [{"decode_image": {"exif": True, "channels": channels}}, {"center_crop": [11, 20]}]
    for file, image in zip(files, decoded(tmp_path, files, steps), strict=True):
        whole = np.atleast_3d(Image.fromarray(reference(file, exif=True)).convert(mode))
        top, left = round((whole.shape[0] - 11) / 2), round((whole.shape[1] - 20) / 2)
        np.testing.assert_array_equal(image, whole[top : top + 11, left : left + 20])


def test_bad_exif_is_ignored(tmp_path):
    damaged = [b"", b"nonsense here", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff\x01\x12\0\x03"]
    files = [encoded(IMAGE, "PNG", exif=b"Exif\0\0" + exif) for exif in damaged]
    images = decoded(tmp_path, files, [{"decode_image": {"exif": True}}, {"center_crop": [38, 45]}])
    np.testing.assert_array_equal(images, [IMAGE] * len(files))


def test_a_truncated_file_is_bad_wherever_it_ends(tmp_path):
    whole = {file_format: encoded(IMAGE, file_format) for file_format in FORMATS}
    files = {
        f"{name}-{size}": file[:size]
        for name, file in whole.items()
        for size in [*range(1, 60), *range(60, len(file) - 30, 97)]
    }
    reasons = refusals(tmp_path, encoded(IMAGE), files)
    assert set(reasons) == set(files)
    for name in FORMATS[1:]:
        assert "truncated" in reasons[f"{name}-157"]


def test_billions_of_pixels_are_refused_from_the_header(tmp_path):
    jpeg, png = encoded(IMAGE), patched(encoded(IMAGE, "PNG"), 16, ">II", 60000, 60000)
    animation = encoded(IMAGE, "WEBP", save_all=True, append_images=[picture(2, 45, 38)])
    files = {
        "JPEG": patched(jpeg, jpeg.index(b"\xff\xc0") + 5, ">HH", 60000, 60000),
        "PNG": patched(png, 29, ">I", zlib.crc32(png[12:29])),
        "WebP": patched(animation, 24, "<HxHx", 59999, 59999),
        "BMP": patched(encoded(IMAGE, "BMP"), 18, "<ii", 60000, 60000),
        "GIF": patched(encoded(IMAGE, "GIF"), 6, "<HH", 60000, 60000),
    }
    reasons = refusals(tmp_path, encoded(IMAGE), files)
    for name in files:
        assert f"the {name} image declares 60000x60000 pixels" in reasons[name]


def test_a_compressed_bmp_is_refused_with_the_reason(tmp_path):
    file = patched(encoded(IMAGE.convert("P"), "BMP"), 30, "<I", 1)
    assert "only uncompressed" in refusals(tmp_path, encoded(IMAGE), {"runs": file})["runs"]
