"""`class_index`, `multi_hot`, and pipelines that number their classes differently."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import infeedd
from support import (
    assert_mentions,
    connect,
    encoded,
    folder,
    picture,
    run_check,
    serving,
    tfrecord,
    valid_rows,
    write_files,
    write_tfrecord,
)

NAMES = ["tabby cat", "Zebra", "ant", "émeu", "bee"]


def labels(source, *transforms, feature="label"):
    field = {"from": feature, "transforms": list(transforms)}
    return {"source": source, "batch_size": 16, "fields": {"label": field}}


def table(path):
    return {"format": "table", "path": str(path)}


def read(daemon, name):
    with connect(daemon, name) as batches:
        return batches.classes, valid_rows(list(batches), "label")


def test_every_format_gives_the_codes_of_pandas(tmp_path):
    rng = random.Random(0)
    frame = pd.DataFrame({"label": rng.choices(NAMES, k=40), "n": rng.choices([-3, 2, 10, 700], k=40)})
    frame["tags"] = [rng.choices(NAMES, k=i % 4) for i in range(40)]
    frame["joined"] = frame.tags.str.join("| ")
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    examples = [
        {"label": r.label.encode(), "n": r.n, "joined": r.joined.encode()} for r in frame.itertuples()
    ]
    write_tfrecord(tmp_path / "t.tfrecord", examples)
    formats = {
        "csv": table(tmp_path / "t.csv"),
        "json": table(tmp_path / "t.jsonl"),
        "parquet": {"format": "parquet", "path": str(tmp_path / "t.parquet")},
        "tfrecord": tfrecord(tmp_path / "t.tfrecord"),
    }
    steps = {"label": ["class_index"], "n": ["class_index"], "tags": ["class_index", {"multi_hot": 5}]}
    steps["joined"] = [{"class_index": {"separator": "|"}}, {"multi_hot": 5}]
    cases = [(f, c) for f in formats for c in steps if c != "tags" or f in ("json", "parquet")]
    hot = frame.tags.str.join("|").str.get_dummies()
    with serving({f"{f}-{c}": labels(formats[f], *steps[c], feature=c) for f, c in cases}) as daemon:
        for name, column in cases:
            classes, values = read(daemon, f"{name}-{column}")
            if column in ("label", "n"):
                codes, distinct = pd.factorize(frame[column], sort=True)
                assert (classes, values.tolist()) == (list(map(str, distinct)), codes.tolist())
            else:
                assert classes == list(hot.columns)
                np.testing.assert_array_equal(values, hot.to_numpy(np.float32), strict=True)


def test_given_classes_set_the_order_and_the_hash(tmp_path):
    files = {"t.csv": b"label\nbee\nant\n", "a.txt": "\ufeffowl\r\nbee\r\nant\r\n\r\n".encode()}
    source = table(write_files(tmp_path, files) / "t.csv")
    pipelines = {
        "file": labels(source, {"class_index": str(tmp_path / "a.txt")}),
        "list": labels(source, {"class_index": {"classes": ["owl", "bee", "ant"]}}),
        "other": labels(source, {"class_index": ["ant", "bee", "owl"]}),
        "short": labels(source, {"class_index": ["Ant", "bee"]}),
    }
    with serving(pipelines) as daemon:
        hashes = {}
        for name in ("file", "list", "other"):
            with connect(daemon, name) as batches:
                hashes[name] = batches.opened.pipeline_hash
        assert hashes["file"] == hashes["list"] != hashes["other"]
        classes, values = read(daemon, "file")
        assert (classes, values.tolist()) == (["owl", "bee", "ant"], [1, 2])
        with pytest.raises(infeedd.Error, match=r'line 3: "ant" is not among .* "Ant"'):
            read(daemon, "short")


def test_multi_hot_takes_numbers_as_they_are(tmp_path):
    write_files(tmp_path, {"a.csv": b'id,label\na,2 0 2\nb,\nc,"[1, 3]"\n', "b.csv": b"label\n3\n0\n"})
    write_tfrecord(tmp_path / "t", [{"label": [2, 0, 2]}, {"label": [3]}])
    sources = {"a": table(tmp_path / "a.csv"), "b": table(tmp_path / "b.csv"), "t": tfrecord(tmp_path / "t")}
    pipelines = {name: labels(source, {"multi_hot": 4}) for name, source in sources.items()}
    with serving({**pipelines, "small": labels(sources["t"], {"multi_hot": 3})}) as daemon:
        assert read(daemon, "a")[1].tolist() == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1]]
        assert read(daemon, "b")[1].tolist() == [[0, 0, 0, 1], [1, 0, 0, 0]]
        assert read(daemon, "t")[1].tolist() == [[1, 0, 1, 0], [0, 0, 0, 1]]
        with pytest.raises(infeedd.Error, match="got 3, which is not from 0 to 2"):
            read(daemon, "small")


def test_the_names_of_objects_follow_their_boxes(tmp_path):
    objects = {"bbox": [[0, 0, 1, 1], [0, 0, 6, 6]], "name": ["ant", "bee"]}
    row = json.dumps({"file_name": "a.png", "objects": objects}).encode()
    write_files(tmp_path, {"a.png": encoded(picture(0, 8, 8), "PNG"), "metadata.jsonl": row})
    pad = {"pad_to": {"size": 2, "value": -1}}
    boxes = [{"decode_boxes": {"format": "xywh", "unit": "pixels"}}, {"keep_boxes": {"min_side": 2}}, pad]
    names = {"from": "objects.name", "follows": "boxes"}
    fields = {
        "image": {"transforms": ["decode_image"]},
        "boxes": {"from": "objects.bbox", "follows": "image", "transforms": boxes},
        "label": {**names, "transforms": ["class_index", pad]},
        "present": {**names, "transforms": ["class_index", {"multi_hot": 2}]},
    }
    with infeedd.load(
        {"pipelines": {"p": {"source": table(tmp_path), "batch_size": 1, "fields": fields}}}
    ) as it:
        batch = next(it)
        assert (batch["label"].tolist(), batch["present"].tolist()) == ([[1, -1]], [[0, 1]])


@pytest.mark.parametrize(
    ("transforms", "facts"),
    [
        ([{"class_index": ["a", "b", "a"]}], ["entry 3", "again"]),
        ([{"class_index": "gap.txt"}], ["gap.txt:2", "blank"]),
        ([{"class_index": "none.txt"}], ["none.txt"]),
        ([{"class_index": []}], ["list of names"]),
        ([{"pad_to": 4}, "class_index"], ["give it `classes`"]),
    ],
)
def test_faulty_classes_are_refused(tmp_path, transforms, facts):
    write_files(tmp_path, {"t.csv": b"label\na\n", "gap.txt": b"a\n\nb\n"})
    result = run_check(tmp_path, {"p": labels(table("t.csv"), *transforms)})
    assert result.returncode == 2
    assert_mentions(result.stderr, *facts)


def test_slips_among_the_labels_do_not_pass_in_silence(tmp_path):
    write_files(
        tmp_path, {"n.csv": b"label\n10\nNA\n" + b"10\n" * 999 + b"2\n", "t.csv": b"label\ncat\nCat.\n"}
    )
    pipelines = {name: labels(table(f"{name}.csv"), "class_index") for name in "nt"}
    result = run_check(tmp_path, pipelines, "--data")
    assert_mentions(result.stdout, "2 classes: 2, 10", "n.csv, line 3")
    assert_mentions(result.stderr, '"Cat." and "cat" are nearly the same')


def test_whole_numbers_that_pandas_wrote_as_floats_keep_their_order(tmp_path):
    pd.DataFrame({"id": range(4), "label": [1, 10, 2, None]}).to_csv(tmp_path / "gaps.csv")
    write_files(tmp_path, {"joined.csv": b"label\n1\n1.0\n"})
    pipelines = {name: labels(table(f"{name}.csv"), "class_index") for name in ("gaps", "joined")}
    result = run_check(tmp_path, pipelines)
    assert_mentions(result.stdout, "3 classes: 1.0, 2.0, 10.0")
    assert_mentions(result.stderr, '"1" and "1.0" are nearly the same')


def test_check_warns_of_pipelines_that_number_a_class_differently(tmp_path):
    image = encoded(picture(0, 4, 4))
    splits = {"all": ["ant", "bee", "cat"], "gap": ["ant", "cat"], "start": ["ant", "bee"]}
    for split, names in splits.items():
        categories = [{"id": i, "name": name} for i, name in enumerate(names)]
        images = [{"id": 1, "file_name": "ant/0.jpg"}]
        coco = {
            "images": images,
            "categories": categories,
            "annotations": [{"image_id": 1, "category_id": 0}],
        }
        files = {
            f"{split}.csv": "\n".join(["label", *names]).encode(),
            f"{split}.json": json.dumps(coco).encode(),
        }
        write_files(tmp_path, files | {f"{split}/{name}/0.jpg": image for name in names})

    def of_each_format(split):
        coco = {"format": "coco", "path": f"{split}.json", "images": split}
        return (
            labels(folder(split)),
            labels(table(f"{split}.csv"), "class_index"),
            labels(coco, {"pad_to": 2}),
        )

    def warnings(train, val):
        result = run_check(tmp_path, {"train": train, "val": val})
        assert result.returncode == 0, result.stderr
        return result.stderr

    for gap, start in zip(of_each_format("gap"), of_each_format("start"), strict=True):
        train = labels(folder("all"))
        assert_mentions(warnings(train, gap), '"cat" is 2 in train but 1 in val', 'val has no "bee"')
        assert warnings(train, start) == ""
    given = labels(table("gap.csv"), {"class_index": splits["all"]})
    assert warnings(labels(table("all.csv"), "class_index"), given) == ""
