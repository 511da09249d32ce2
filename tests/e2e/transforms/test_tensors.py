"""Tensors that are already decoded, and tensor transforms that must be refused."""

import numpy as np
import pytest

import infeedd
from support import (
    assert_mentions,
    joined,
    pipeline,
    read_all,
    run,
    run_check,
    serving,
    tf,
    tfrecord,
    valid_rows,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")


def npy(path):
    return {"format": "npy", "path": str(path)}


def test_npy_files_and_raw_records_give_tensorflows_space_to_depth(tmp_path):
    data = np.random.default_rng(0).normal(size=(2, 224, 224, 3)).astype(np.float32)
    np.save(tmp_path / "0.npy", data[:1])
    np.save(tmp_path / "1.npy", data[1:])
    records = write_tfrecord(tmp_path / "raw", [{"data": row.tobytes()} for row in data])
    decode = {"decode_raw": {"dtype": "float32", "shape": [224, 224, 3]}}
    pipelines = {
        "npy": pipeline(npy(tmp_path / "*.npy"), [{"space_to_depth": 2}], feature="data", batch_size=2),
        "raw": pipeline(tfrecord(records), [decode, {"space_to_depth": 2}], feature="data", batch_size=2),
    }
    with serving(pipelines) as daemon:
        for name in pipelines:
            np.testing.assert_array_equal(
                joined(read_all(daemon, name), "image"), tf.nn.space_to_depth(data, 2)
            )


def test_layout_names_the_axes_of_channels_first_data(tmp_path):
    data = np.arange(2 * 3 * 4 * 6, dtype=np.int16).reshape(2, 3, 4, 6)
    np.save(tmp_path / "a.npy", data)
    each = pipeline(npy(tmp_path / "a.npy"), [{"space_to_depth": 2}, {"transpose": "NHWC"}], feature="data")
    each["fields"]["image"]["layout"] = "CHW"
    with serving({"p": each}) as daemon:
        expected = tf.nn.space_to_depth(data.transpose(0, 2, 3, 1), 2)
        np.testing.assert_array_equal(valid_rows(read_all(daemon, "p")), expected)


def test_raw_bytes_of_the_wrong_length_name_their_record(tmp_path):
    records = write_tfrecord(tmp_path / "raw", [{"image": bytes(size)} for size in (24, 24, 20)])
    steps = [{"decode_raw": {"dtype": "int16", "shape": [3, 4]}}]
    with serving({"p": pipeline(tfrecord(records), steps)}) as daemon, pytest.raises(infeedd.Error) as error:
        read_all(daemon, "p")
    assert_mentions(error.value, "record 2", 20, 24)


def test_one_hot_out_of_range_is_a_bad_sample(tmp_path):
    np.save(tmp_path / "a.npy", np.int64([1, 3, 4, 2]))
    steps = [{"add": -1}, {"one_hot": 3}]
    failing = pipeline(npy(tmp_path / "a.npy"), steps, feature="data", batch_size=4)
    with serving({"fail": failing, "mask": {**failing, "on_error": "mask", "max_bad": 0.25}}) as daemon:
        with pytest.raises(infeedd.Error, match=r"record 2.*one_hot got 3"):
            read_all(daemon, "fail")
        with pytest.warns(infeedd.StreamWarning, match="record 2"):
            (batch,) = read_all(daemon, "mask")
    assert batch["image"].tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert batch["_valid"].tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 3), ">f4"), "big-endian"),
        (np.zeros((2, 3), np.uint32), "u4"),
        (np.zeros((2, 3), [("a", "f4")]), "not a plain number"),
        (np.asfortranarray(np.zeros((2, 3), np.float32)), "Fortran"),
        (np.float32(1), "no samples"),
        (np.zeros((2, 3)), "cast: float32"),
    ],
)
def test_unusable_npy_files_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    result = run_check(tmp_path, {"p": pipeline(npy(tmp_path / "a.npy"), feature="data")})
    assert result.returncode == 2
    assert cause in result.stderr


CONFIG = """memory_limit: 1GiB
pipelines:
  p:
    source: {format: synthetic, size: [8, 12]}
    batch_size: 4
    fields:
      image:
        transforms:
          - space_to_depth: 2
          - %s
"""


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("transpose: [0, 1, 1, 3]", "twice"),
        ("transpose: [0, 1, 2]", "names 3 axes"),
        ("transpose: [0, 1, 2, 4]", "no axis 4"),
        ("transpose: DWCN", "no axis D"),
        ("pad: {paddings: [[0, 0], [4, 0], [0, 0], [0, 0]], mode: reflect}", "at most 3"),
        ("pad: [[1, 1], [1, 1], [0, 0]]", "batch axis included"),
        ("pad: [[1, 0], [0, 0], [0, 0], [0, 0]]", "holds the rows"),
        ("pad: [[0, 0], [0, -1], [0, 0], [0, 0]]", "negative"),
        ("pad: {paddings: [[0, 0], [1, 1], [0, 0], [0, 0]], value: 256}", "does not fit uint8"),
        ("pad: [[0, 0], [0, 1e12], [0, 0], [0, 0]]", "memory_limit"),
        ("slice: {begin: [0, 4]}", "out of range"),
        ("slice: {end: [2]}", "holds the rows"),
        ("slice: {strides: [1, 0]}", "cannot be 0"),
        ("tile: [1, 1e9, 1e9, 1e9]", "overflows"),
        ("tile: [1, 10000, 10000, 1]", "memory_limit"),
        ("reshape: [-1, 7]", "do not fill"),
        ("squeeze: H", "size 4"),
        ("reverse: N", "holds the rows"),
        ("depth_to_space: 3", "does not divide"),
        ("batch_to_space: [3]", "does not divide"),
        ("multiply: 0.5", "cast"),
    ],
)
def test_a_bad_transform_is_refused_with_its_line_and_shape(tmp_path, step, cause):
    (tmp_path / "c.yaml").write_text(CONFIG % step)
    result = run("check", "-c", tmp_path / "c.yaml")
    assert result.returncode == 2
    assert_mentions(result.stderr, "c.yaml:10:", "uint8[4, 4, 6, 12]", cause)


def test_check_prints_shapes_passes_and_kernel(tmp_path):
    (tmp_path / "c.yaml").write_text(CONFIG % "transpose: HWCN")
    result = run("check", "-c", tmp_path / "c.yaml", "--cpu", "scalar", "--set", "pipelines.p.batch_size=32")
    assert_mentions(
        result.stdout, "[32, 4, 6, 12] NHWC", "[4, 6, 12, 32] HWCN", "1 pass: transpose x8", "scalar"
    )
