"""What `inspect` makes of columns, captions, tensors and JSON, and what it says that it leaves unused."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import writers
from image_files import tiff
from starters import in_stored_order, starter_for
from support import assert_mentions, encoded, picture, run, texts, write_files, write_tfrecord

PHOTO = encoded(picture(0, 40, 30))
IMAGE = {"bytes": PHOTO, "path": "a.jpg"}
CAPTIONS = ["Un café", 'a "cat", on\na mat', "犬", "owl"]


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def write_tar(path, samples):
    writers.tar(
        path, [(f"{i:04}.{kind}", x) for i, sample in enumerate(samples) for kind, x in sample.items()]
    )
    return path


def test_a_repository_with_many_shards_and_a_split_without_labels(tmp_path):
    for shard in range(12):
        write_parquet(tmp_path / f"data/train-{shard:05}-of-00012.parquet", image=[IMAGE], label=[shard])
    write_parquet(tmp_path / "data/test-00000-of-00001.parquet", image=[IMAGE], label=[-1])
    starter = starter_for(write_files(tmp_path, {"README.md": b"# Birds"}))
    assert starter.pipelines["train"]["source"] == {
        "format": "parquet",
        "path": str(tmp_path),
        "split": "train",
    }
    assert in_stored_order(starter.served["train"], "label").tolist() == list(range(12))
    assert (starter.unused_files, starter.unused_features) == (["README.md"], {"image.path"})
    assert starter.text.count("this split has no labels") == 1
    assert_mentions(run("inspect", tmp_path).stdout, "parquet: 12 samples in 12 files", "in 8 of the files")


def test_one_configuration_of_several_is_taken(tmp_path):
    for name in ["big/train", "default/train", "default/test"]:
        write_parquet(tmp_path / f"{name}-00000-of-00001.parquet", image=[IMAGE], label=[len(name)])
    starter = starter_for(tmp_path)
    assert {name: fields["label"].tolist() for name, fields in starter.served.items()} == {
        "train": [13],
        "test": [12],
    }
    assert starter.unused_files == ["big/train-00000-of-00001.parquet"]
    assert "several configurations" in starter.warnings


def test_each_column_is_a_field_or_is_named(tmp_path):
    path = write_parquet(
        tmp_path / "val.parquet",
        image=[IMAGE] * 4,
        text=CAPTIONS,
        answers=[["yes"], [], ["no", "né"], ["a"]],
        score=[0.5, 1.5, 2.5, 3.5],
        embedding=[[i, 0.25, 1] for i in range(4)],
        tokens=[[1], [1, 2], [], [3]],
        age=[1, 2, None, 4],
        url=["x"] * 4,
        price=pa.array([1, 2, 3, 4], pa.decimal128(20)),
    )
    starter = starter_for(path)
    fields = starter.served["val"]
    assert texts(fields["text"]) == CAPTIONS
    assert texts(fields["answers"]) == [["yes", ""], ["", ""], ["no", "né"], ["a", ""]]
    assert fields["score"].tolist() == [0.5, 1.5, 2.5, 3.5]
    assert fields["embedding"].tolist() == [[i, 0.25, 1] for i in range(4)]
    assert starter.unused_features == {"image.path", "tokens", "age", "url", "price"}
    assert_mentions(
        run("inspect", path).stdout, "a list of 0 to 2 texts, each of 1 to 3 bytes", '"price" cannot be read'
    )


def test_boxes_in_columns(tmp_path):
    boxes = [[], [[20.0, 10, 10, 5]], [[0.0, 0, 4, 4], [30, 20, 5, 5]]]
    objects = [
        {"id": [7] * len(x), "bbox": x, "category": [2] * len(x), "names": ["é"] * len(x)} for x in boxes
    ]
    starter = starter_for(write_parquet(tmp_path / "val.parquet", image=[IMAGE] * 3, objects=objects))
    fields = starter.served["val"]
    np.testing.assert_allclose(fields["boxes"][1, :2], [[320, 160, 480, 240], [-1] * 4], atol=0.01)
    assert fields["label"][:, :2].tolist() == [[-1, -1], [2, -1], [2, 2]]
    assert texts(fields["objects.names"][2, :3]) == ["é", "é", ""]
    assert "a guess" in starter.text


def test_images_that_rows_name_are_not_called_unused(tmp_path):
    images = [{"bytes": None, "path": f"photos/{i}.jpg"} for i in range(2)]
    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    write_parquet(tmp_path / "data/train-00000-of-00001.parquet", image=pa.array(images, kind))
    starter = starter_for(write_files(tmp_path, {image["path"]: PHOTO * 9 for image in images}))
    assert starter.pipelines["train"]["source"]["format"] == "parquet"
    assert (len(starter.served["train"]["image"]), starter.unused_files) == (2, [])


def test_more_columns_than_a_pipeline_can_have_fields(tmp_path):
    columns = {f"c{i}": [i] for i in range(100)}
    starter = starter_for(write_parquet(tmp_path / "a.parquet", **columns))
    fields = set(starter.pipelines["train"]["fields"])
    assert sorted([*fields, *starter.unused_features]) == sorted(columns)


def test_images_of_several_kinds_in_a_tar_are_one_field(tmp_path):
    png, small = (encoded(picture(1, *size), "PNG") for size in [(40, 30), (20, 20)])
    kinds = ["png", "jpg", "JPG", "jpg", "jpeg", "jpg", "jpg"]
    write_tar(
        tmp_path / "train.tar", [{kind: png if kind == "png" else PHOTO, "cls": b"1"} for kind in kinds]
    )
    write_tar(tmp_path / "val.tar", [{"png": small, "cls": b"1"}])
    starter = starter_for(tmp_path)
    assert starter.pipelines["train"]["fields"]["image"]["from"] == "jpeg;jpg;png"
    assert "on_error" not in starter.text
    assert [rows["image"].shape for rows in starter.served.values()] == [(7, 30, 30, 3), (1, 30, 30, 3)]
    assert starter.unused_features == {"key"}


@pytest.mark.parametrize(
    ("photos", "masks"), [(["jpg", "jpeg"], ["png", "png"]), (["jpg", "png"], ["seg.png", "seg.tif"])]
)
def test_a_mask_in_a_tar_is_no_other_kind_of_its_photo(tmp_path, photos, masks):
    mask = encoded(picture(1, 40, 30).convert("L"), "PNG")
    samples = [{photo: PHOTO, kind: mask} for photo, kind in zip(photos, masks, strict=True)]
    starter = starter_for(write_tar(tmp_path / "val.tar", samples))
    assert {name: field["from"] for name, field in starter.pipelines["val"]["fields"].items()} == {
        "image": ";".join(sorted(photos)),
        "mask": ";".join(sorted(set(masks))),
    }
    assert len(starter.served["val"]["mask"]) == 2


def test_captions_and_json_in_a_tar(tmp_path):
    notes = [
        {
            "key": f"{i:04}",
            "size": {"width": i},
            "score": i if i < 35 else 0.5,
            "safe": i == 1,
            "url": "x",
            "": 1,
        }
        | {"error": None if i else "late", "sentences": [1], "alt": {"captions": CAPTIONS[: i % 2 + 1]}}
        for i in range(40)
    ]
    samples = [
        {"jpg": PHOTO, "json": json.dumps(x).encode(), "txt": CAPTIONS[i % 4].encode()}
        for i, x in enumerate(notes)
    ]
    starter = starter_for(write_tar(tmp_path / "val.tar", samples))
    fields = starter.served["val"]
    assert texts(fields["caption"]) == CAPTIONS * 10
    assert fields["json.size.width"].tolist() == list(range(40))
    assert fields["json.score"].tolist() == [note["score"] for note in notes]
    assert fields["json.safe"].tolist() == [note["safe"] for note in notes]
    assert texts(fields["json.alt.captions"][:2]) == [[CAPTIONS[0], ""], CAPTIONS[:2]]
    assert starter.unused_features == {"key", "json.", "json.key", "json.url", "json.error", "json.sentences"}


def test_a_longer_caption_than_in_training_is_cut_between_characters(tmp_path):
    write_tar(tmp_path / "train.tar", [{"jpg": PHOTO, "txt": b"a cat"}])
    write_tar(tmp_path / "val.tar", [{"jpg": PHOTO, "txt": "犬犬".encode()}])
    assert texts(starter_for(tmp_path).served["val"]["caption"]) == ["犬"]


def test_captions_beside_their_images(tmp_path):
    files = {f"{i}.jpg": PHOTO for i in range(4)} | {f"{i}.txt": x.encode() for i, x in enumerate(CAPTIONS)}
    starter = starter_for(write_files(tmp_path, files))
    assert texts(in_stored_order(starter.served["train"], "caption")) == CAPTIONS
    assert starter.unused_files == []


@pytest.mark.parametrize("counts", [[1, 3, 2], [2, 1, 1]])
def test_lists_of_text_in_records(tmp_path, counts):
    records = [{"image": PHOTO, "captions": [x.encode() for x in CAPTIONS[:n]]} for n in counts]
    path = write_tfrecord(tmp_path / "val.tfrecord", records)
    assert f"a list of 1 to {max(counts)} texts" in run("inspect", path).stdout
    served = texts(starter_for(path).served["val"]["captions"])
    assert served == [CAPTIONS[:n] + [""] * (max(counts) - n) for n in counts]


def test_serialized_tensors(tmp_path):
    import tensorflow as tf

    moments = np.random.default_rng(0).normal(size=(3, 8, 4, 300))
    values = [
        {
            "moments": x.astype(np.float32),
            "wide": x[0],
            "step": i,
            "ids": [1] * (i + 1),
            "prompt": CAPTIONS[i],
        }
        for i, x in enumerate(moments)
    ]
    records = [{name: tf.io.serialize_tensor(x).numpy() for name, x in row.items()} for row in values]
    path = write_tfrecord(tmp_path / "a.tfrecord", records)
    starter = starter_for(path)
    fields = starter.served["train"]
    np.testing.assert_array_equal(in_stored_order(fields, "moments"), moments.astype(np.float32))
    np.testing.assert_array_equal(in_stored_order(fields, "wide"), moments[:, 0].astype(np.float32))
    assert in_stored_order(fields, "step").tolist() == [0, 1, 2]
    assert texts(in_stored_order(fields, "prompt")) == CAPTIONS[:3]
    assert starter.unused_features == {"ids"}
    assert "a serialized tensor, float32" in run("inspect", path).stdout


def test_images_without_class_folders_get_no_label(tmp_path):
    names = ["train/cat/0.jpg", "train/dog/0.jpg", "test/0.jpg", "test/1.jpg"]
    starter = starter_for(write_files(tmp_path, dict.fromkeys(names, PHOTO)))
    assert ("label" in starter.served["train"], "label" in starter.served["test"]) == (True, False)
    assert starter.warnings == ""


def test_every_unused_file_is_named_or_counted(tmp_path):
    files = {f"{name}/{i}.jpg": PHOTO for name in ["cat", "dog"] for i in range(9)}
    others = ["LICENSE", "cat/notes.txt", "stray.jpg", *(f"dog/{i}.xml" for i in range(9))]
    write_files(tmp_path / "data", files | dict.fromkeys(others, b"x"))
    (tmp_path / "link").symlink_to("data")
    starter = starter_for(tmp_path / "link")
    assert starter.unused_files == [
        "LICENSE",
        "stray.jpg",
        "cat/notes.txt",
        "dog/0.xml and 8 more like dog/*.xml",
    ]
    assert "No pipeline reads 12 files" in starter.text


@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 13), ("float32", 1), ("int8", 1), ("uint8", 6)])
def test_deep_images_keep_their_values(tmp_path, dtype, channels):
    values = (np.arange(channels) + (100 if "8" in dtype else 3000.5)).astype(dtype)
    scene = tiff(np.tile(values, (20, 20, 1)).squeeze())
    write_files(tmp_path, {"scenes/a.tif": scene, "masks/a.tif": tiff(np.full((20, 20), 300, np.uint16))})
    fields = starter_for(tmp_path).served["train"]
    np.testing.assert_allclose(fields["image"], np.tile(values, (1, 20, 20, 1)), rtol=1e-6)
    assert (fields["mask"] == 300).all()
    assert_mentions(
        run("inspect", tmp_path).stdout, "image (TIFF)", f"with {channels} channel", f"of {dtype}"
    )


def test_images_without_a_decoder_are_mentioned(tmp_path):
    write_files(tmp_path, {"cat/0.avif": b"\0\0\0 ftypavif", "dog/0.HEIC": b"\0\0\0 ftypheic"})
    assert_mentions(run("inspect", tmp_path).stderr, "2 images", "extensions: [avif, heic]")
    starter = starter_for(write_files(tmp_path, {"cat/1.ppm": encoded(picture(0, 9, 9), "PPM")}))
    assert starter.unused_files == ["cat/0.avif", "dog/0.HEIC"]
    assert "includes 2 images of a kind that is skipped" in starter.text


@pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
@pytest.mark.parametrize(("floats", "photos"), [(1, 3), (3, 1)])
def test_a_few_images_of_another_kind_do_not_end_the_stream(tmp_path, floats, photos):
    files = {f"{i}.tif": tiff(np.ones((8, 8), np.float32)) for i in range(floats)}
    write_files(tmp_path, files | {f"{i}.jpg": PHOTO for i in range(photos)})
    assert len(starter_for(tmp_path).served["train"]["image"]) == 3
