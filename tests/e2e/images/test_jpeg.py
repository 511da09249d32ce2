"""The project's JPEG decoder in the running daemon. tests/unit/jpeg.c tries it on many more files."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from support import (
    digest,
    encoded,
    folder,
    free_port,
    joined,
    metric,
    paths_in,
    picture,
    pipeline,
    read_all,
    run,
    serving,
    write_config,
    write_files,
)


@pytest.fixture(scope="module")
def files():
    photo = picture(0, 200, 150)
    ours = [encoded(photo, subsampling=sampling, quality=95) for sampling in range(3)]
    ours += [encoded(photo.convert("L"), optimize=True), encoded(photo, restart_marker_rows=1)]
    ours += [encoded(photo) + b"what a camera appends"]
    return [*ours, encoded(photo, progressive=True), encoded(photo.convert("CMYK"))]


@pytest.fixture(scope="module")
def source(tmp_path_factory, files):
    return folder(
        write_files(tmp_path_factory.mktemp("jpegs"), {f"a/{i}.jpg": x for i, x in enumerate(files)})
    )


@pytest.mark.parametrize(("decoder", "counts"), [("own", [6, 2]), ("libjpeg", [0, 8])])
def test_both_decoders_give_pillows_pixels_and_are_counted(files, source, decoder, counts):
    address = free_port()
    with serving(
        {"p": pipeline(source, ["decode_image"])}, metrics=address, overrides={"jpeg_decoder": decoder}
    ) as daemon:
        images = joined(read_all(daemon, "p"), "image")
        assert [metric(address, "infeedd_jpegs_total", decoder=name) for name in ("own", "libjpeg")] == counts
    np.testing.assert_array_equal(images, [Image.open(io.BytesIO(file)).convert("RGB") for file in files])


def test_bench_shows_the_share_that_falls_back(tmp_path, source):
    config = write_config(tmp_path, {"p": pipeline(source, ["decode_image"], batch_size=64)})
    result = json.loads(run("bench", "-c", config, "p", "--seconds", 0.2, "--json").stdout)
    assert result["jpeg_fallback_share"] == pytest.approx(0.25, abs=0.05)


def test_real_files_give_the_same_crops_and_verdicts_with_either_decoder(tmp_path, real_data):
    paths = paths_in(real_data, "images/[jpe]*/**/*") + paths_in(real_data, "imagenet256/*/*")[::4]
    jpegs = [path.read_bytes() for path in paths if path.is_file() and path.read_bytes()[:2] == b"\xff\xd8"]
    source = folder(write_files(tmp_path, {f"a/{i}.jpg": file for i, file in enumerate(jpegs)}))
    recipes = {
        name: pipeline(
            source, [decode, {"random_resized_crop": 40}], epochs=2, on_error="mask", max_bad=1, cache=cache
        )
        for name, decode, cache in [
            ("plain", "decode_image", "off"),
            ("marked", "decode_image", {"seek": "8MiB"}),
            ("shrunk", {"decode_image": {"downscale": True}}, "off"),
        ]
    }
    digests = []
    for decoder in ("own", "libjpeg"):
        with (
            serving(recipes, overrides={"jpeg_decoder": decoder}) as daemon,
            pytest.warns(match="bad sample"),
        ):
            digests.append([digest(read_all(daemon, name)) for name in recipes])
    assert digests[0] == digests[1]
