"""Inputs at the edges of what a decoder or a command takes."""

import numpy as np
import pytest

import infeedd
from support import (
    assert_mentions,
    encoded,
    folder,
    joined,
    paths_in,
    picture,
    pipeline,
    read_all,
    run,
    run_check,
    served_batches,
    serving,
    tfrecord,
    write_config,
    write_files,
    write_tfrecord,
)


def progressive_without_its_last_scans():
    whole = encoded(picture(0, 150, 130), progressive=True)
    scans = whole.split(b"\xff\xda")
    return b"\xff\xda".join(scans[:3]) + b"\xff\xd9"


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
@pytest.mark.parametrize("origin", ["generated", "real"])
def test_random_crops_equal_those_of_a_full_decode(tmp_path, request, origin):
    if origin == "real":
        paths = paths_in(request.getfixturevalue("real_data"), "images/jpeg/*")
        files = {path.name: path.read_bytes() for path in paths if path.stat().st_size < 130_000}
    else:
        files = {
            f"{i}.jpg": encoded(picture(i, 75, 53), subsampling=i % 3, progressive=i > 2) for i in range(6)
        }
        files["rough.jpg"] = progressive_without_its_last_scans()
    crop = {"random_resized_crop": {"size": 40, "area": [0, 0.3], "aspect": [0.02, 50], "method": "nearest"}}
    # A flip makes the whole image be decoded, and a second undoes it.
    whole = [{"random_flip": {"probability": 1}}] * 2
    fields = {
        "part": {"from": "image", "transforms": ["decode_image", crop]},
        "whole": {"from": "image", "transforms": ["decode_image", whole, crop]},
    }
    each = pipeline(
        folder(write_files(tmp_path, files)),
        fields=fields,
        epochs=400 // len(files),
        on_error="mask",
        max_bad=0.1,
    )
    batches = served_batches(each)
    assert joined(batches, "_valid").mean() > 0.9
    np.testing.assert_array_equal(joined(batches, "part"), joined(batches, "whole"))


def test_a_jpeg_is_bad_if_it_lacks_pixels_but_not_if_it_lacks_only_its_end_marker(tmp_path):
    whole = encoded(picture(0, 64, 200))
    write_files(
        tmp_path, {"0.jpg": whole, "1.jpg": whole[:-2], "2.jpg": whole + b"junk", "3.jpg": whole[:-200]}
    )
    each = pipeline(
        folder(tmp_path), ["decode_image", {"center_crop": 8}], batch_size=4, on_error="mask", max_bad=1
    )
    with serving({"p": each}) as daemon, pytest.warns(infeedd.StreamWarning, match=r"3\.jpg"):
        (batch,) = read_all(daemon, "p")
    assert batch["_valid"].tolist() == [True, True, True, False]
    assert (batch["image"][:3] == batch["image"][0]).all()


@pytest.mark.parametrize("step", [{"resize": {"shorter": 4}}, {"random_resized_crop": 4}, "random_flip"])
def test_an_empty_sample_is_bad(tmp_path, step):
    steps = [{"decode_raw": {"dtype": "uint8", "shape": [-1, 4, 3]}}, step, {"center_crop": 4}]
    records = write_tfrecord(tmp_path / "r", [{"image": bytes(48)}, {"image": b""}])
    with (
        serving({"p": pipeline(tfrecord(records), steps)}) as daemon,
        pytest.raises(infeedd.DataLossError, match=r"record 1.*empty"),
    ):
        read_all(daemon, "p")


def test_a_sample_transform_never_misreads_a_named_layout(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 3, 4, 4), np.uint8))
    each = pipeline({"format": "npy", "path": "a.npy"}, ["random_flip"], feature="data")
    each["fields"]["image"]["layout"] = "CHW"
    assert "as HWC, not as the field's layout, CHW" in run_check(tmp_path, {"p": each}).stderr


def test_bench_ends_when_every_sample_is_masked(tmp_path):
    each = pipeline(
        folder(write_files(tmp_path, {"a.jpg": b"junk"})),
        ["decode_image", {"resize": 4}],
        on_error="mask",
        max_bad=1,
    )
    result = run("bench", "-c", write_config(tmp_path, {"p": each}), "p", "--seconds", "0.01")
    assert result.returncode == 1
    assert "every sample was bad" in result.stderr


def test_likely_mistakes_get_a_warning(tmp_path):
    write_files(tmp_path, {"data/cat/a.jpg": b"", "classes.csv": b"folder,name\ncat,Cat\n"})
    source = {**folder("data"), "classes": "classes.csv"}
    result = run_check(tmp_path, {"p": pipeline(source, feature="label", remainder="drop")})
    assert result.returncode == 0
    assert "if it is a header" in result.stderr
    assert "gives no batch" in result.stderr


@pytest.mark.parametrize(
    ("shape", "cause"), [((0, 3, 10**22), "shape is too large"), ((10**15, 2, 0), "comes out as")]
)
def test_an_empty_array_with_huge_axes_is_a_bad_sample(tmp_path, shape, cause):
    np.save(tmp_path / "0.npy", np.zeros((2, 2, 2), np.float32))
    with (tmp_path / "1.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": True, "shape": shape})
    each = pipeline({"format": "files", "patterns": {"image": "*.npy"}}, ["decode_npy"])
    result = run_check(tmp_path, {"p": each}, "--data")
    assert result.returncode == 1
    assert_mentions(result.stdout + result.stderr, "1.npy", cause)
