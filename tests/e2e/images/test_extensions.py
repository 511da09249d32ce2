"""Images that the formats skip by default, and `extensions`."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import infeedd
from infeedd import ops, sources
from support import assert_mentions, encoded, folder, picture, pipeline, run_check, valid_rows, write_files

FILES = {
    name: encoded(picture(i, 16, 16), file_format)
    for i, (name, file_format) in enumerate(
        {"a/0.png": "PNG", "a/1.avif": "AVIF", "a/2.AVIF": "AVIF", "b/3.jp2": "JPEG2000"}.items()
    )
}


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path / "images", FILES | {"b/4.heic": b"", "b/notes.txt": b""})


def check(source, *flags):
    recipe = pipeline(source, ["decode_image", {"resize": 8}])
    return run_check(Path(source["path"]).parent, {"p": recipe}, *flags)


@pytest.mark.parametrize("source_format", ["image_folder", "yolo"])
def test_skipped_images_are_counted(data, source_format):
    write_files(data.parent, {"labels/a/0.txt": b"0 .5 .5 1 1"})
    source = {"format": source_format, "path": str(data)}
    result = check(source)
    assert result.returncode == 0
    assert_mentions(result.stdout, "1 sample")
    assert_mentions(result.stderr, "4 images (2 .avif, 1 .heic, 1 .jp2)", "`extensions: [avif, heic, jp2]`")
    result = check(source | {"extensions": ["avif"]})
    assert_mentions(result.stdout, "3 samples")
    assert_mentions(result.stderr, "2 images (1 .heic, 1 .jp2)", "`extensions: [avif, heic, jp2]`")
    assert "skipping" not in check(source | {"extensions": [".avif", "*.HEIC", "jp2"]}).stderr


def test_a_folder_of_only_such_images_says_how_to_take_them(data):
    assert_mentions(
        check(folder(data / "b")).stderr, "no images of the usual kinds", "`extensions: [heic, jp2]`"
    )


def test_decode_image_names_what_it_cannot_decode(data):
    result = check(folder(data) | {"extensions": ["avif", "jp2"]}, "--data")
    assert_mentions(result.stdout, "3 bad", "looks like AVIF", "looks like JPEG 2000", "`python` step")


@pytest.mark.parametrize(
    ("extensions", "reason"), [(["png"], "taken anyway"), (["avif, jp2"], "is no extension")]
)
def test_extensions_that_would_do_nothing_are_refused(data, extensions, reason):
    result = check(folder(data) | {"extensions": extensions})
    assert result.returncode != 0
    assert reason in result.stderr


def test_a_python_step_decodes_them(data):
    def decode(file, rng):
        return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))

    recipe = infeedd.Pipeline(
        source=sources.image_folder(data, extensions=["avif", "jp2"]),
        batch_size=4,
        fields={"image": [ops.python(decode), ops.center_crop(16)], "label": []},
    )
    with infeedd.load(recipe) as loaded:
        batches = list(loaded)
    np.testing.assert_array_equal(valid_rows(batches), [decode(file, None) for file in FILES.values()])
    assert valid_rows(batches, "label").tolist() == [0, 0, 0, 1]
