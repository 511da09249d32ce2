"""TIFF, PPM, PGM and PBM in `decode_image` and `decode_mask`, against Pillow."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

from image_files import ORIENTATION, assert_decode, noise, refusals, tiff, with_tags
from support import assert_mentions, encoded, paths_in, picture

IMAGE = picture(1, 45, 38)
GREY = IMAGE.convert("L")
RGB = np.asarray(IMAGE)
RGBA = Image.merge("RGBA", [*IMAGE.split(), picture(2, 45, 38).convert("L")])
DEEP = noise(np.uint16, 38, 45)
GOOD = encoded(GREY, "TIFF")
LOSSLESS = ["raw", "packbits", "tiff_lzw", "tiff_adobe_deflate", "lzma", "zstd"]
FAX = ["tiff_ccitt", "group3", "group4"]


def colours(file, mode="RGB"):
    image = Image.open(io.BytesIO(file))
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.atleast_3d(image.convert("RGB").convert(mode))


def assert_as_pillow(directory, files, **arguments):
    mode = "L" if arguments.get("channels") == 1 else "RGB"
    decoder = {"decode_image": arguments}
    assert_decode(directory, {name: (file, decoder, colours(file, mode)) for name, file in files.items()})


@pytest.mark.parametrize("channels", [3, 1])
def test_what_pillow_writes(tmp_path, channels):
    images = {mode: RGBA.convert(mode) for mode in ("1", "L", "LA", "RGBA", "RGBX", "CMYK", "YCbCr")}
    images |= {"RGB": IMAGE, "P": IMAGE.quantize(200), "PA": IMAGE.quantize(200).convert("PA")}
    images |= {"inked": Image.merge("CMYK", RGBA.split()), "I;16": Image.fromarray(DEEP)}
    images |= {"I;16B": Image.fromarray(DEEP.astype(">u2"))}
    pairs = [*itertools.product(images, LOSSLESS), *itertools.product("1", FAX)]
    pairs += itertools.product(["L", "LA", "RGB", "RGBA", "inked", "YCbCr"], ["jpeg"])
    files = {
        f"{name} {method} {size}": encoded(images[name], "TIFF", compression=method, strip_size=size)
        for (name, method), size in itertools.product(pairs, [400, 1 << 16])
    }
    files |= {f"{name}.pnm": encoded(images[name], "PPM") for name in ("1", "L", "RGB", "RGBA", "I;16")}
    files["big"] = encoded(IMAGE, "TIFF", big_tiff=True)
    files["pages"] = encoded(IMAGE, "TIFF", save_all=True, append_images=[GREY])
    assert_as_pillow(tmp_path, files, channels=channels)


def test_every_chroma_of_uncompressed_ycbcr(tmp_path):
    blue, red = np.indices((256, 256), np.uint8)
    image = Image.merge("YCbCr", [Image.fromarray(band) for band in (noise(np.uint8, 256, 256), blue, red)])
    assert_as_pillow(tmp_path, {"raw": encoded(image, "TIFF")})


def test_tiles_planes_and_depths(tmp_path):
    files = {
        f"{planes} {method} {order} {blocks}": tiff(
            RGB, photometric="rgb", planarconfig=planes, compression=method, byteorder=order, **blocks
        )
        for planes, method, order, blocks in itertools.product(
            ["contig", "separate"], [None, "lzw"], "<>", [{"tile": (16, 32)}, {"rowsperstrip": 5}]
        )
    }
    grey = np.asarray(GREY)
    files |= {
        "predictor": tiff(RGB, photometric="rgb", compression="zlib", predictor=True),
        "jpeg tiles": tiff(RGB, photometric="rgb", compression="jpeg", tile=(16, 16)),
        "jpeg strips": tiff(RGB, photometric="rgb", compression="jpeg", rowsperstrip=16),
        "deep": tiff(noise(np.uint16, 38, 45, 3), photometric="rgb"),
        "deep alpha": tiff(noise(np.uint16, 38, 45, 4), photometric="rgb", byteorder=">"),
        "premultiplied": tiff(np.asarray(RGBA), photometric="rgb", extrasamples=["assocalpha"]),
        "inverted": tiff(grey, photometric="miniswhite"),
        "inverted bits": tiff(grey > 128, photometric="miniswhite", tile=(16, 16)),
        "2 bits": tiff(grey >> 6, bitspersample=2),
        "4 bits": tiff(grey >> 4, bitspersample=4, photometric="miniswhite"),
    }
    assert_as_pillow(tmp_path, files)


@pytest.mark.parametrize("exif", [False, True])
def test_a_tiff_is_always_turned_upright_and_only_once(tmp_path, exif):
    files = {
        f"{turn} {method}": encoded(IMAGE, "TIFF", compression=method, tiffinfo={ORIENTATION: turn})
        for turn in range(1, 9)
        for method in ("raw", "tiff_lzw")
    }
    assert colours(files["6 raw"]).shape == (45, 38, 3)
    assert_as_pillow(tmp_path, files, exif=exif)


def as_text(magic, values, maxval="", between=" ", end="\n"):
    rows = [between.join(map(str, row.flat)) for row in values]
    return end.join([magic, "# made by hand", "45 38", str(maxval), *rows, ""]).encode()


def test_pnm_as_text_and_with_any_largest_value(tmp_path):
    files = {"bits": as_text("P1", DEEP % 2), "packed bits": as_text("P1", DEEP % 2, between="")}
    for maxval, (text, binary, shape) in itertools.product(
        [1, 100, 255, 256, 4095, 65535], [("P2", "P5", (38, 45)), ("P3", "P6", (38, 45, 3))]
    ):
        values = noise(np.uint32, *shape) % (maxval + 1)
        files[f"{text} {maxval}"] = as_text(text, values, maxval)
        files[f"{text} {maxval} from Windows"] = as_text(text, values, maxval, "\t", "\r\n")
        header = f"{binary} #a\n45\t38 #b\n{maxval}\n".encode()
        files[f"{binary} {maxval}"] = header + values.astype(">u2" if maxval > 255 else "u1").tobytes()
    assert_as_pillow(tmp_path, files)


def test_real_files(real_data, tmp_path):
    files = {
        path.name: path.read_bytes() for kind in ("tiff", "pnm") for path in paths_in(real_data / kind, "*")
    }
    reasons = refusals(tmp_path, GOOD, files)
    assert list(reasons) == ["10ct_32bit_128.tiff"]
    assert_as_pillow(tmp_path, {name: file for name, file in files.items() if name not in reasons})


def test_masks(tmp_path):
    images = {"1": GREY.convert("1"), "L": GREY, "P": IMAGE.quantize(21), "I": GREY.convert("I")}
    files = {
        f"{mode} {method}": encoded(image, "TIFF", compression=method)
        for mode, image in images.items()
        for method in ("raw", "tiff_lzw")
    }
    files |= {f"{mode}.pnm": encoded(images[mode], "PPM") for mode in "1L"}
    files |= {
        "floats": encoded(GREY.convert("F"), "TIFF"),
        "alpha": encoded(RGBA.convert("LA"), "TIFF"),
        "turned": encoded(GREY, "TIFF", tiffinfo={ORIENTATION: 7}),
        "inverted": tiff(np.asarray(GREY) > 128, photometric="miniswhite"),
    }
    deep = {"deep": tiff(DEEP, tile=(16, 16)), "deep.pnm": encoded(Image.fromarray(DEEP), "PPM")}
    cases = {
        f"{name} {dtype}": (file, {"decode_mask": dtype}, values[..., :1].astype(dtype))
        for dtype, group in [("uint8", files), ("uint16", files | deep)]
        for name, file in group.items()
        for values in [np.atleast_3d(Image.open(io.BytesIO(file)))]
    }
    # Pillow would spread these classes over all the greys.
    cases["few"] = (as_text("P2", DEEP % 4, 3), "decode_mask", (DEEP % 4).astype(np.uint8)[..., None])
    assert_decode(tmp_path, cases)


def test_a_mask_never_loses_a_class(tmp_path):
    def with_corner(value, dtype):
        return tiff(np.pad(np.zeros((8, 8), dtype), (0, 1), constant_values=value))

    cases = {
        "deep": (tiff(DEEP), "decode_mask: uint16"),
        "large": (with_corner(300, np.int32), "holds 300"),
        "negative": (with_corner(-1, np.int16), "holds -1"),
        "fraction": (with_corner(0.5, np.float32), "holds 0.5"),
        "colours": (encoded(IMAGE, "TIFF"), "has 3 channels"),
        "lossy": (encoded(GREY), "this is a JPEG"),
        "stack": (encoded(GREY, "TIFF", save_all=True, append_images=[GREY]), "stack of pages"),
    }
    reasons = refusals(tmp_path, GOOD, {name: file for name, (file, _) in cases.items()}, "decode_mask")
    for name, (_, fact) in cases.items():
        assert_mentions(reasons[name], fact)


def test_refusals_name_the_cause(tmp_path):
    tiled = tiff(DEEP, tile=(16, 16), compression="zlib")
    cases = {
        "floats": (encoded(GREY.convert("F"), "TIFF"), "float32", "decode_bands"),
        "integers": (encoded(GREY.convert("I"), "TIFF"), "int32", "decode_bands"),
        "lab": (encoded(Image.merge("LAB", IMAGE.split()), "TIFF"), "not grey, RGB or CMYK"),
        "bands": (tiff(noise(np.uint16, 8, 8, 13)), "13 channels", "decode_bands"),
        "complex": (tiff(DEEP.astype(np.complex64)), "complex numbers"),
        "jpeg2000": (with_tags(tiled, Compression=34712), "34712", "`python` step"),
        "huge": (with_tags(GOOD, ImageWidth=60000, ImageLength=60000, RowsPerStrip=60000), "60000x60000"),
        "huge-tiles": (with_tags(tiled, TileWidth=32768, TileLength=32768), "tiles of 32768x32768"),
        "huge-pnm": (b"P6 60000 60000 255\n", "60000x60000"),
        "endless-pnm": (b"P5 " + b"9" * 40 + b" 2 255\n", "the limit is"),
        "hollow-pnm": (b"P6 16000 16000 255\n123", "truncated"),
        "copied-as-text": (b"P5\r\n2 1\r\n255\r\nab", "CR LF"),
        "above": (b"P2 2 1 9 3 10", "above the largest"),
        "fraction": (b"P2 2 1 9 3 1.5", "whole number"),
        "no-largest": (b"P5 1 1 0 a", "from 1 to 65535"),
    }
    reasons = refusals(tmp_path, GOOD, {name: case[0] for name, case in cases.items()})
    for name, (_, *facts) in cases.items():
        assert_mentions(reasons[name], *facts)


def test_a_truncated_file_is_bad_wherever_it_ends(tmp_path):
    whole = {
        str(m): tiff(RGB, photometric="rgb", compression=m) for m in (None, "lzw", "zlib", "jpeg", "packbits")
    }
    whole |= {mode: encoded(IMAGE.convert(mode), "PPM") for mode in ("1", "L", "RGB")}
    whole["text"] = as_text("P2", DEEP, 65535)
    files = {
        f"{name}-{size}": file[:size]
        for name, file in whole.items()
        for size in [*range(1, 14), *range(14, len(file) - 8, 211), len(file) - 8]
    }
    assert set(refusals(tmp_path, GOOD, files)) == set(files)


@pytest.mark.parametrize("method", ["lzw", "zlib", "jpeg", "packbits", "zstd"])
def test_a_strip_that_ends_early_is_not_filled_in(tmp_path, method):
    file = with_tags(tiff(RGB, photometric="rgb", compression=method), StripByteCounts=900)
    assert "cannot decode the TIFF" in refusals(tmp_path, GOOD, {"short": file})["short"]
