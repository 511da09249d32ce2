"""Formats, and what happens when their content is bad."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

import infeedd
from support import (
    assert_mentions,
    connect,
    encoded,
    folder,
    joined,
    picture,
    pipeline,
    python,
    read_all,
    run_check,
    served_batches,
    serving,
    synthetic,
    tf,
    tfrecord,
    valid_rows,
    write_files,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")
DECODE = ["decode_image", {"center_crop": 8}]
JPEG = encoded(picture(0, 64, 64))
PNG = encoded(picture(0, 64, 64), "PNG")


def plain_fields(*names):
    return {name: {"from": name} for name in names}


def test_tfrecord_scalars_and_lists(tmp_path):
    examples = [
        {"id": -(2**62) + i, "score": i / 4, "box": [i + 0.5, 1.0, 2.0], "unused": b"x"} for i in range(5)
    ]
    fields = {**plain_fields("id", "score"), "box": {"shape": [3]}}
    batches = served_batches(pipeline(tfrecord(write_tfrecord(tmp_path / "r", examples)), fields=fields))
    assert list(batches[0]) == ["id", "score", "box", "_id", "_valid"]
    for name, dtype in {"id": np.int64, "score": np.float32, "box": np.float32}.items():
        expected = np.array([example[name] for example in examples], dtype)
        np.testing.assert_array_equal(valid_rows(batches, name), expected, strict=True)


def test_ids_follow_file_names_bytewise(tmp_path):
    for rank, name in enumerate(["B", "a-10", "a-2", "é"]):
        write_tfrecord(tmp_path / name, [{"rank": rank}] * 2)
    write_tfrecord(tmp_path / "a-empty", [])
    assert joined(
        served_batches(pipeline(tfrecord(tmp_path / "*"), fields=plain_fields("rank"))), "rank"
    ).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("name", "image_key", "number_key"),
    [("cifar10_train.tfrecord", "image", "label"), ("raccoon.record", "image/encoded", "image/width")],
)
def test_real_tfrecords(real_data, name, image_key, number_key):
    path = real_data / "records" / name
    fields = {
        "image": {"from": image_key, "transforms": ["decode_image", {"resize": {"size": 32}}]},
        "number": {"from": number_key},
    }
    batches = served_batches(pipeline(tfrecord(path), fields=fields))
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    for record, pixels, number in zip(
        records, valid_rows(batches), valid_rows(batches, "number"), strict=True
    ):
        features = tf.train.Example.FromString(record).features.feature
        image = Image.open(io.BytesIO(features[image_key].bytes_list.value[0])).convert("RGB")
        np.testing.assert_array_equal(pixels, image.resize((32, 32), Image.Resampling.BILINEAR))
        assert [number] == features[number_key].int64_list.value


def classes_and_labels(source):
    with serving({"p": pipeline(source, fields=plain_fields("label"))}) as daemon, connect(daemon, "p") as it:
        return it.classes, valid_rows(list(it), "label").tolist()


def test_image_folder_classes(tmp_path):
    images = ["Zebra/1.JPEG", "cat/1.jpg", "cat/deep/er/2.PnG", "émeu/1.jpeg"]
    ignored = ["cat/.hidden.jpg", "cat/notes.txt", ".cache/1.jpg"]
    write_files(tmp_path, dict.fromkeys(images + ignored, JPEG))
    assert classes_and_labels(folder(tmp_path)) == (["Zebra", "cat", "émeu"], [0, 1, 1, 2])


def test_image_folder_with_a_class_list(tmp_path):
    write_files(tmp_path, {"data/a/1.jpg": JPEG, "data/b/1.jpg": JPEG, "classes.txt": b"b\nabsent\na\n"})
    source = {**folder(tmp_path / "data"), "classes": str(tmp_path / "classes.txt")}
    assert classes_and_labels(source) == (["b", "absent", "a"], [2, 0])


def test_flat_folder_is_one_class(tmp_path):
    classes, labels = classes_and_labels(folder(write_files(tmp_path, {"1.jpg": JPEG, "2.jpg": JPEG})))
    assert (len(classes), labels) == (1, [0, 0])


def test_real_image_folder(real_data):
    classes, labels = classes_and_labels(folder(real_data / "imagenet256"))
    assert classes == sorted(path.name for path in (real_data / "imagenet256").iterdir())
    assert labels == list(range(256))


def test_synthetic_source():
    source = synthetic(count=64, size=(5, 7), classes=3)
    batches = served_batches(pipeline(source, fields=plain_fields("image", "label")))
    images, labels = joined(batches, "image"), joined(batches, "label")
    assert (images.shape, images.dtype, labels.dtype) == ((64, 5, 7, 3), np.uint8, np.int64)
    assert set(labels) == {0, 1, 2}
    assert len({image.tobytes() for image in images}) > 1


def record_start(content, number):
    at = 0
    for _ in range(number):
        at += 16 + struct.unpack_from("<Q", content, at)[0]
    return at


def flip_bit(path, record, offset):
    content = bytearray(path.read_bytes())
    content[record_start(content, record) + offset] ^= 1
    path.write_bytes(content)


def assert_only_this_stream_fails(source, good_batches, facts, transport="shm", **options):
    pipelines = {"bad": pipeline(source, DECODE, batch_size=2), "good": pipeline(synthetic(400))}
    with serving(pipelines, **options) as daemon, connect(daemon, "good") as bystander:
        taken = [next(bystander)]
        with connect(daemon, "bad", transport=transport) as victim:
            assert joined([next(victim) for _ in range(good_batches)]).tolist() == [*range(2 * good_batches)]
            with pytest.raises(infeedd.DataLossError) as failure:
                next(victim)
            assert victim.step == good_batches
        assert_mentions(failure.value, *facts)
        assert joined([*taken, *bystander]).tolist() == list(range(400))


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param({"image": b"not an image"}, id="not-an-image"),
        pytest.param({"image": b""}, id="empty"),
        pytest.param({"image": JPEG[:700]}, id="truncated-jpeg"),
        pytest.param({"image": PNG[:700]}, id="truncated-png"),
        pytest.param({"other": JPEG}, id="feature-missing"),
        pytest.param({"image": 3}, id="feature-of-another-type"),
        pytest.param(b"\x0a\xff\xff\x03junk", id="not-an-example"),
    ],
)
def test_bad_record_ends_only_its_stream(tmp_path, bad, transport):
    good = {"image": JPEG}
    write_tfrecord(tmp_path / "part-0", [good] * 4)
    path = write_tfrecord(tmp_path / "part-1", [good, good, good, bad, good])
    assert_only_this_stream_fails(tfrecord(tmp_path / "part-*"), 3, [f"{path.name}, record 3:"], transport)


@pytest.mark.parametrize("back_end", ["uring", "pread"])
def test_data_checksum_is_checked(tmp_path, back_end):
    # The flipped bit is in a feature that nothing reads, so only the checksum can notice.
    path = write_tfrecord(tmp_path / "part-0", [{"a": bytes(200), "image": JPEG}] * 6)
    flip_bit(path, record=5, offset=path.read_bytes().index(bytes(200)) + 100)
    assert_only_this_stream_fails(tfrecord(path), 2, ["part-0, record 5:"], io=back_end)


def test_bad_image_file_is_named(tmp_path):
    write_files(tmp_path, {"a/1.jpg": JPEG, "a/2.jpg": JPEG, "b/broken.jpg": JPEG[:300]})
    assert_only_this_stream_fails(folder(tmp_path), 1, ["b/broken.jpg"])


@pytest.mark.parametrize("damage", ["length", "length-checksum", "cut"])
def test_broken_framing_is_found_when_indexing(tmp_path, damage):
    path = write_tfrecord(tmp_path / "part-0", [{"image": JPEG}] * 3)
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-50])
    else:
        flip_bit(path, record=2, offset={"length": 0, "length-checksum": 8}[damage])
    result = run_check(tmp_path, {"p": pipeline(tfrecord(path), DECODE)})
    assert result.returncode in (1, 2)
    assert_mentions(result.stderr, "part-0, record 2:")


def test_file_that_shrinks_aborts_the_stream(tmp_path):
    path = write_tfrecord(tmp_path / "part-0", [{"image": JPEG}] * 8)
    with serving({"p": pipeline(tfrecord(path), DECODE)}) as daemon:
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(infeedd.AbortedError, match="part-0"):
            read_all(daemon, "p")


def test_the_tests_own_tfrecords_have_the_bytes_of_tensorflows(tmp_path):
    examples = [
        {},
        {"image/format": b"JPEG", "image/encoded": bytes(range(256)) * 70, "image/class/label": 1000},
        {"ints": [0, 127, 128, -1, 2**63 - 1, -(2**63)], "floats": [0.1, -2.0], "caf\u00e9": [b"", b"a"]},
    ]
    with tf.io.TFRecordWriter(str(tmp_path / "theirs")) as writer:
        for features in examples:
            example = tf.train.Example(features={})
            for key, value in features.items():
                values = value if isinstance(value, list) else [value]
                kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
                getattr(example.features.feature[key], kind).value.extend(values)
            writer.write(example.SerializeToString(deterministic=True))
        writer.write(b"")
    assert (
        write_tfrecord(tmp_path / "ours", [*examples, b""]).read_bytes() == (tmp_path / "theirs").read_bytes()
    )


def test_class_names_do_not_depend_on_the_locale(tmp_path, monkeypatch):
    write_files(tmp_path, {"émeu/1.jpg": JPEG})
    script = "import infeedd, sys; print(ascii(infeedd.Iterator('p', sys.argv[1]).classes))"
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    with (
        serving({"p": pipeline(folder(tmp_path), fields=plain_fields("label"))}) as daemon,
        python(script, daemon.address) as client,
    ):
        assert client.stdout.readline().strip() == ascii(["émeu"])
