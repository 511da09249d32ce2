"""What `inspect` makes of images whose labels are in a table."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from starters import in_stored_order, starter_for
from support import assert_mentions, encoded, run, texts, write_files


def photo(shade=0):
    return encoded(Image.new("L", (8, 8), shade), "PNG")


def photos(pattern, keys):
    return {pattern.format(key): photo() for key in keys}


def labels(starter, split="train", field="label"):
    return in_stored_order(starter.served[split], field).tolist()


IDS = ["001", "002", "010"]
BREEDS = b"id,breed\n010,pug\n001,golden retriever\n002,pug\n"


@pytest.mark.parametrize(
    "table",
    [
        BREEDS,
        b"\xef\xbb\xbf" + BREEDS.replace(b",", b";").replace(b"\n", b"\r\n"),
        b"Our dogs\n\n" + BREEDS.replace(b",", b"\t").replace(b"id", b"ID"),
        BREEDS.split(b"\n", 1)[1],
    ],
    ids=["clean", "from Excel", "with a title", "without a header"],
)
@pytest.mark.parametrize("folder", ["", "images/"])
def test_a_flat_folder_beside_a_table(tmp_path, table, folder):
    starter = starter_for(
        write_files(tmp_path, {"labels.csv": table, **photos(folder + "{}.png", [*IDS, "extra"])})
    )
    assert starter.pipelines["train"]["source"]["format"] == "table"
    assert labels(starter) == [1, 0, 1]
    assert (starter.unused_files, starter.unused_features) == ([f"{folder}extra.png"], set())


def test_kaggles_layout(tmp_path):
    files = {f"train/{key}.png": photo(255) for key in IDS} | photos("test/{}.png", IDS)
    files |= {"labels.csv": BREEDS, "sample_submission.csv": b"id,breed\n001,pug\n002,pug\n010,pug\n"}
    starter = starter_for(write_files(tmp_path, files))
    assert labels(starter) == [1, 0, 1]
    assert (starter.served["train"]["image"] > 0).all()
    assert "label" not in starter.served["test"]
    assert (starter.unused_files, starter.warnings) == (["sample_submission.csv"], "")
    assert labels(starter_for(tmp_path / "labels.csv")) == [1, 0, 1]


@pytest.mark.parametrize("folders", [("train", "val"), ("train", "train"), ("images", "images")])
def test_splits_number_their_classes_alike(tmp_path, folders):
    files = {"train.csv": b"file,label\n1.png,cat\n2.png,dog\n", "val.csv": b"file,label\n1.png,dog\n"}
    files |= photos(folders[0] + "/{}.png", [1, 2]) | photos(folders[1] + "/{}.png", [1])
    starter = starter_for(write_files(tmp_path, files))
    assert (labels(starter), labels(starter, "val")) == ([0, 1], [1])
    assert starter.pipelines["val"]["source"]["files"] == {"image": folders[1] + "/{file}"}


@pytest.mark.parametrize(
    "cells", [["a b", "b", "c a"], ["a|b", "b", "c|a"], ['"a, b"', "b", '"c, a"'], ["0 1", "1", "2 0"]]
)
def test_several_classes_in_a_cell(tmp_path, cells):
    table = "image_name,tags\n" + "".join(f"{key},{cell}\n" for key, cell in zip(IDS, cells, strict=True))
    starter = starter_for(write_files(tmp_path, {"train.csv": table.encode(), **photos("jpg/{}.png", IDS)}))
    assert labels(starter) == [[1, 1, 0], [0, 1, 0], [1, 0, 1]]


def test_hugging_faces_metadata(tmp_path):
    rows = [
        {"file_name": f"{key}.png", "text": f"Café {key}", "labels": ["b", "a"][:i], "score": i / 2}
        for i, key in enumerate(IDS)
    ]
    files = {"train/metadata.jsonl": "\n".join(map(json.dumps, rows)).encode()}
    files |= {"test/metadata.csv": b'file_name,text\n001.png,"A, b"\n', "test/001.png": photo()}
    starter = starter_for(write_files(tmp_path, files | photos("train/{}.png", IDS)))
    assert texts(in_stored_order(starter.served["train"], "text")) == [row["text"] for row in rows]
    assert labels(starter) == [[0, 0], [0, 1], [1, 1]]
    assert labels(starter, field="score") == [0, 0.5, 1]
    assert (texts(starter.served["test"]["text"]), starter.unused_files) == (["A, b"], [])


def test_a_list_of_paths_and_numbers(tmp_path):
    files = {"train.txt": b"m/a b.png 7\nn/c.png 3\n", "m/a b.png": photo(), "n/c.png": photo()}
    assert labels(starter_for(write_files(tmp_path, files))) == [7, 3]


def test_labels_that_are_also_images_names(tmp_path):
    table = b"label,id\n1,0\n2,1\n0,2\n"
    files = {"train.csv": table} | {f"{i}.png": photo(100 * i) for i in range(3)}
    starter = starter_for(write_files(tmp_path, files))
    assert labels(starter) == [1, 2, 0]
    assert (np.diff(in_stored_order(starter.served["train"], "image")[:, 0, 0, 0].astype(float)) > 0).all()


@pytest.mark.parametrize("table", [b"id,name\n0,cat\n1,dog\n", b"file,width\ncat/0.png,8\ndog/2.png,8\n"])
def test_class_folders_win_over_a_table_without_labels(tmp_path, table):
    files = {"about.csv": table} | photos("cat/{}.png", [0, 1]) | photos("dog/{}.png", [2, 3])
    starter = starter_for(write_files(tmp_path, files))
    assert (labels(starter), starter.unused_files) == ([0, 0, 1, 1], ["about.csv"])


@pytest.mark.parametrize(
    ("table", "cause"),
    [(BREEDS + b'011,"pug\n', "line 5"), (BREEDS + b"03,a\n04,a\n05,a\n06,a\n", "only 3 of its 7 rows")],
)
def test_a_table_that_cannot_be_used_gives_no_label_and_a_reason(tmp_path, table, cause):
    starter = starter_for(write_files(tmp_path, {"labels.csv": table, **photos("{}.png", IDS)}))
    assert ("label" in starter.served["train"], starter.unused_files) == (False, ["labels.csv"])
    assert_mentions(starter.warnings, "labels.csv", cause)


def test_a_column_of_splits_gives_a_pipeline_for_each(tmp_path):
    table = b"id,Split,label\n001,Train,b\n002,val,b\n010,Train,a\n"
    starter = starter_for(write_files(tmp_path, {"all.csv": table, **photos("{}.png", IDS)}))
    assert (labels(starter), labels(starter, "val"), starter.warnings) == ([1, 0], [1], "")


def test_one_splits_rows_are_not_sent_to_anothers_folder(tmp_path):
    table = b"id,label,split\n001,a,train\n002,b,train\n010,b,train\n001,b,val\n"
    write_files(tmp_path, {"all.csv": table, **photos("train/{}.png", IDS), "val/001.png": photo()})
    result = run("inspect", tmp_path)
    assert "where:" not in result.stdout
    assert "several splits" in result.stderr


def test_splits_that_have_no_usual_names_are_pointed_out(tmp_path):
    table = b"id,label,split\n001,a,0\n002,b,0\n010,a,1\n"
    write_files(tmp_path, {"all.csv": table, **photos("{}.png", IDS)})
    assert_mentions(run("inspect", tmp_path).stderr, "several splits", "`where`")


def test_classes_in_parquet(tmp_path):
    columns = {"label": ["dog", "cat", "dog"], "tags": [[3], [], [0, 3]]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    starter = starter_for(tmp_path)
    assert labels(starter) == [1, 0, 1]
    assert labels(starter, field="tags") == [[0, 0, 0, 1], [0, 0, 0, 0], [1, 0, 0, 1]]


def test_a_column_with_one_value_is_no_label(tmp_path):
    table = b"id,camera\n001,left\n002,left\n010,left\n"
    starter = starter_for(write_files(tmp_path, {"a.csv": table, **photos("{}.png", IDS)}))
    assert (list(starter.pipelines["train"]["fields"]), starter.unused_features) == (["image"], {"camera"})
