"""Serialized tensors, values in JSON, texts that are cut, and tar samples with many members."""

import json

import ml_dtypes
import numpy as np
import pytest

import infeedd
import writers
from support import (
    ROOT,
    assert_mentions,
    pipeline,
    running,
    served_batches,
    texts,
    tf,
    tfrecord,
    valid_rows,
    write_tfrecord,
)

DTYPES = ["bool", "uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "bfloat16", "float32"]


def rows(source, fields, **settings):
    batches = served_batches(pipeline(source, fields=fields, remainder="pad", **settings))
    return {name: valid_rows(batches, name) for name in fields}


def stored(directory, values):
    return tfrecord(write_tfrecord(directory / "data", [{"x": value} for value in values]))


def decoded(directory, values, *transforms):
    return rows(stored(directory, values), {"x": {"transforms": list(transforms)}})["x"]


def failure(directory, values, *transforms):
    with pytest.raises(infeedd.Error) as caught:
        decoded(directory, values, *transforms)
    return str(caught.value)


def serialized(value):
    return tf.io.serialize_tensor(value).numpy()


def as_json(*values):
    return [json.dumps(value).encode() for value in values]


def test_tensors_equal_parse_tensor(tmp_path):
    rng = np.random.default_rng(0)
    features, types = {}, {}
    for name in DTYPES:
        dtype = ml_dtypes.bfloat16 if name == "bfloat16" else np.dtype(name)
        array = rng.integers(-100, 100, (2, 3, 4)).astype(dtype)
        listed = tf.make_tensor_proto(array.flat[:2].tolist(), tf.as_dtype(dtype), (2, 3))
        for form, content in enumerate(
            [serialized(array), serialized(array[0, 0, 0]), listed.SerializeToString()]
        ):
            features[f"{name}_{form}"], types[f"{name}_{form}"] = content, tf.as_dtype(dtype)
    source = tfrecord(write_tfrecord(tmp_path / "data", [features]))
    got = rows(source, {name: {"transforms": ["decode_tensor"]} for name in features})
    for name, content in features.items():
        expected = tf.io.parse_tensor(content, types[name]).numpy()
        assert got[name].dtype == expected.dtype
        np.testing.assert_array_equal(got[name][0], expected, name)


def test_tensors_take_a_layout_and_may_differ_in_size(tmp_path):
    arrays = [np.arange(2 * side * 5.0).reshape(2, side, 5) for side in (3, 4)]
    steps = {"decode_tensor": "CHW"}, {"pad_to": [4, 5]}, {"cast": "float32"}
    got = decoded(tmp_path, map(serialized, arrays), *steps)
    np.testing.assert_array_equal(got[0, :3], arrays[0].transpose(1, 2, 0))
    np.testing.assert_array_equal(got[1], arrays[1].transpose(1, 2, 0))


def test_tensors_of_strings(tmp_path):
    assert texts(decoded(tmp_path, map(serialized, ["a", "bcd"]), "decode_tensor", {"pad_to": 4})) == [
        "a",
        "bcd",
    ]
    got = decoded(tmp_path, map(serialized, [["a"], ["", "bc"]]), "decode_tensor", {"pad_to": [2, 3]})
    assert [texts(row) for row in got] == [["a", ""], ["", "bc"]]


@pytest.mark.parametrize(
    ("make", "facts"),
    [
        (lambda: serialized(np.ones(4, "f4"))[:-1], ["cut off"]),
        (lambda: b"\xff\xd8\xff\xe0", ["serialize_tensor"]),
        (lambda: serialized(np.ones(4, "c8")), ["not supported"]),
        (lambda: serialized(np.ones(4, "i4")), ["int32[4]", "float32[4]", "first sample"]),
        (lambda: tf.make_tensor_proto(1.0, shape=[2**20] * 2).SerializeToString(), ["2.0 GiB"]),
    ],
)
def test_a_bad_tensor_is_named(tmp_path, make, facts):
    assert_mentions(
        failure(tmp_path, [serialized(np.ones(4, "f4")), make()], "decode_tensor"), "record 1", *facts
    )


def test_the_latents_example_runs(tmp_path):
    moments, embeddings = np.full((64, 64, 8), 0.5, "f4"), np.full((77, 1024), 2, "f4")
    path = write_tfrecord(
        tmp_path / "a", [{"moments": serialized(moments), "clip_embeddings": serialized(embeddings)}]
    )
    overrides = {"pipelines.train.source.path": str(path), "pipelines.train.batch_size": 2}
    with (
        running(ROOT / "config/examples/latents.yaml", overrides=overrides) as daemon,
        infeedd.Iterator("train", daemon.address) as batches,
    ):
        batch = next(batches)
        np.testing.assert_array_equal(batch["pixel_values"], [moments] * 2)
        np.testing.assert_array_equal(batch["input_ids"], [embeddings] * 2)


def test_json_values_equal_pythons(tmp_path):
    def sample(number, score, count):
        return {
            "decoy": {"id": -1, "size": {"width": -1}},
            "id": 2**60 + number,
            "size": {"width": number},
            "a.b": number % 2 == 0,
            "score": score,
            "unused": float("nan"),
            "fixed": [number, 7],
            "captions": [f"é {number}", '"😀"'],
            "objects": [{"name": "x" * i, "box": [i, 0.5]} for i in range(count)],
            "exif": json.dumps({"iso": number}),
        }

    samples = [sample(0, 0.25, 0), sample(1, 3, 2), sample(2, -1e-3, 1)]
    steps = {
        "id": [],
        "size.width": [],
        "a.b": [],
        "score": [],
        "fixed": [],
        "captions.1": [{"pad_to": 8}],
        "captions": [{"pad_to": [2, 8]}],
        "objects.box": [{"pad_to": {"size": 2, "value": -1}}],
        "objects.name": ["size_of"],
        "exif": [{"parse_json": "iso"}],
    }
    fields = {
        path.replace(".", "_"): {"from": "x", "transforms": [{"parse_json": path}, *rest]}
        for path, rest in steps.items()
    }
    got = rows(stored(tmp_path, as_json(*samples)), fields)
    assert got["id"].tolist() == [each["id"] for each in samples]
    assert got["size_width"].tolist() == got["exif"].tolist() == [0, 1, 2]
    assert got["a_b"].dtype == bool
    assert got["a_b"].tolist() == [True, False, True]
    assert got["score"].tolist() == np.float32([0.25, 3, -1e-3]).tolist()
    assert got["fixed"].tolist() == [each["fixed"] for each in samples]
    assert texts(got["captions_1"]) == ['"😀"'] * 3
    assert [texts(row) for row in got["captions"]] == [each["captions"] for each in samples]
    assert got["objects_box"].tolist() == [[[-1, -1]] * 2, [[0, 0.5], [1, 0.5]], [[0, 0.5], [-1, -1]]]
    assert got["objects_name"].ravel().tolist() == [0, 2, 1]


def test_a_json_type_can_be_stated(tmp_path):
    values = [b"\xef\xbb\xbf1\r\n", b'"2.5"']
    assert decoded(tmp_path, values, {"parse_json": {"type": "float32"}}).tolist() == [1, 2.5]
    assert texts(decoded(tmp_path, values, {"parse_json": {"type": "text"}}, {"pad_to": 4})) == ["1", "2.5"]
    words = decoded(tmp_path, [b"true", b"false"], {"parse_json": {"type": "text"}}, {"pad_to": 5})
    assert texts(words) == ["true", "false"]


def test_boxes_and_classes_from_json_stay_together(tmp_path):
    objects = [[], [{"box": [0, 0, 1, 1], "class": 3}, {"box": [10, 20, 50, 40], "class": 4}]]
    members = [
        (f"{i}.{kind}", content)
        for i, each in enumerate(objects)
        for kind, content in [("png", writers.IMAGES[i]), ("json", json.dumps(each).encode())]
    ]
    writers.tar(tmp_path / "a.tar", members)
    boxes = [{"decode_boxes": {"format": "xyxy", "unit": "pixels"}}, {"keep_boxes": {"min_side": 2}}]
    fields = {
        "png": {"transforms": ["decode_image", {"random_flip": {"probability": 1}}]},
        "boxes": {
            "from": "json",
            "follows": "png",
            "transforms": [{"parse_json": "box"}, *boxes, {"pad_to": 1}],
        },
        "classes": {
            "from": "json",
            "follows": "boxes",
            "transforms": [{"parse_json": "class"}, {"pad_to": 1}],
        },
    }
    got = rows({"format": "webdataset", "path": str(tmp_path / "a.tar")}, fields)
    assert got["boxes"].tolist() == [[[0] * 4], [[40, 20, 80, 40]]]
    assert got["classes"].tolist() == [[0], [4]]


@pytest.mark.parametrize(
    ("first", "second", "facts"),
    [
        (1, b'{"b": 1}', ["no such value"]),
        (1, b'{"a": null}', ["null"]),
        (1, b'{"a": {}}', ["mapping"]),
        (1, b'{"a": 1.5}', ["1.5", "type: float32"]),
        (1, b'{"a": 1, "a": 2}', ["twice"]),
        (1, b'{"a": 1', ["cut off"]),
        (1.5, b'{"a": NaN}', ["no float32"]),
        (1.5, b'{"a": 1e60}', ["no float32"]),
        ([[1, 2]], b'{"a": [[1, 2], [3]]}', ["differ in length"]),
        ([[1, 2]], b'{"a": [[1, 2, 3]]}', ["int64[1, 3]", "first sample"]),
        ([1], b'{"a": [1, "x"]}', ["mixes"]),
    ],
)
def test_bad_json_is_named(tmp_path, first, second, facts):
    message = failure(tmp_path, [*as_json({"a": first}) * 30, second], {"parse_json": "a"})
    assert_mentions(message, "record 30", "parse_json", *facts)


def test_text_is_cut_between_characters(tmp_path):
    captions = ["a" * i + "é€😀z" for i in range(8)]
    expected = [caption.encode()[:9].decode(errors="ignore") for caption in captions]
    cut = {"truncate": True, "text": True}
    assert texts(decoded(tmp_path, map(str.encode, captions), {"pad_to": {"size": 9, **cut}})) == expected
    listed = decoded(tmp_path, [[each.encode() for each in captions]], {"pad_to": {"size": [8, 9], **cut}})
    assert texts(listed[0]) == expected
    assert_mentions(failure(tmp_path, [b"a"], {"pad_to": {"size": 9, "text": True}}), "truncate: true")


@pytest.mark.parametrize("used", [[39], range(20)])
def test_a_tar_sample_may_have_many_members(tmp_path, used):
    members = [(f"{key}.m{i:02}", b"%d" % (100 * key + i)) for key in range(3) for i in range(40)]
    writers.tar(tmp_path / "a.tar", members)
    fields = {f"m{i:02}": {"transforms": ["parse_int"]} for i in used}
    got = rows({"format": "webdataset", "path": str(tmp_path / "a.tar")}, fields)
    assert [values.tolist() for values in got.values()] == [[i, 100 + i, 200 + i] for i in used]
