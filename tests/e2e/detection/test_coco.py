"""The `coco` source, against pycocotools, and on exports as people have them."""

import gzip
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import infeedd
from scenes import check, read_rows
from support import (
    assert_mentions,
    digest,
    encoded,
    free_port,
    metric,
    picture,
    pipeline,
    read_all,
    running,
    serving,
    wait_until,
    write_config,
    write_files,
)

MOST = 50


PADDED = {"transforms": [{"pad_to": {"size": MOST, "value": -1}}]}


def text(row):
    return bytes(row).rstrip(b"\0").decode()


SCALARS = {"image_id": {}, "width": {}, "height": {}, "path": {"transforms": [{"pad_to": 40}]}}
LISTS = ["bbox", "category_id", "label", "iscrowd", "area"]
IMAGE = {"transforms": ["decode_image", {"resize": [8, 8]}]}
BOXES = {
    "from": "bbox",
    "follows": "image",
    "transforms": [{"decode_boxes": {"format": "xywh", "unit": "pixels"}}, {"pad_to": MOST}],
}
MASKS = {
    "from": "segmentation",
    "follows": "boxes",
    "transforms": ["decode_instances", {"pad_to": MOST}],
}
EVERYTHING = {"image": IMAGE, "boxes": BOXES, "masks": MASKS, **SCALARS}
EVERYTHING |= {name: PADDED | {"follows": "boxes"} for name in [*LISTS, "keypoints"]}
IDS = [7, 0, 2**40 + 1, 3]


def dataset():
    """The first image has more annotations than a record has parts, and the second has none."""
    images = [
        {"id": id_, "file_name": f"{i}.png", "width": 30 + i, "height": 20} for i, id_ in enumerate(IDS)
    ]
    annotations = [
        {
            "id": 100 + i,
            "image_id": IDS[(0, 2, 0, 3, 0)[i % 5]],
            "bbox": [i % 9, 1.5, 4, 6],
            "category_id": (5, 90, 0)[i % 3],
            "iscrowd": 0,
            "area": 24,
            "segmentation": [[i % 9, 2, 12, 2, 12, 8]],
            "keypoints": [i, 1, 2, 0, 0, 0],
        }
        for i in range(40)
    ]
    categories = [{"id": 90, "name": 'a "NaN" \\'}, {"id": 0, "name": "zéro"}, {"id": 5, "name": "five"}]
    return {
        "info": {"images": [{"id": 1}]},
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }


def write(directory, content):
    files = {f"images/{i}.png": encoded(picture(i, 30 + i, 20), "PNG") for i in range(len(IDS))}
    write_files(
        directory,
        {**files, "a.json": content if isinstance(content, bytes) else json.dumps(content).encode()},
    )
    return {"format": "coco", "path": str(directory / "a.json"), "images": str(directory / "images")}


def real_source(real_data, kind):
    path = real_data / f"coco/annotations/{kind}_train2017.json"
    return {"format": "coco", "path": str(path), "images": str(real_data / "coco/train2017")}


def assert_equals_pycocotools(source, names):
    lists = dict.fromkeys(names, PADDED)
    coco = COCO(source["path"])
    ranks = sorted(coco.getCatIds())
    rows = read_rows(source, SCALARS | lists)
    assert len(rows) == len(coco.dataset["images"])
    for row, image in zip(rows, coco.dataset["images"], strict=True):
        assert [row[name] for name in ("image_id", "width", "height")] == [
            image["id"],
            image["width"],
            image["height"],
        ]
        assert text(row["path"]) == image["file_name"]
        annotations = [a | {"label": ranks.index(a["category_id"])} for a in coco.imgToAnns[image["id"]]]
        for name in lists:
            assert row[name].dtype == (np.float32 if name in {"bbox", "area", "keypoints"} else np.int64)
            assert (
                row[name][: len(annotations)].tolist()
                == np.array([a[name] for a in annotations], row[name].dtype).tolist()
            )
            assert (row[name][len(annotations) :] == -1).all()


def test_generated_features_equal_pycocotools(tmp_path):
    assert_equals_pycocotools(write(tmp_path, dataset()), [*LISTS, "keypoints"])


def test_real_instances_and_keypoints_equal_pycocotools(real_data):
    assert_equals_pycocotools(real_source(real_data, "instances"), LISTS)
    assert_equals_pycocotools(real_source(real_data, "person_keypoints"), [*LISTS, "keypoints"])


def test_real_captions_equal_pycocotools(real_data):
    source = real_source(real_data, "captions")
    coco = COCO()
    coco.dataset = json.loads(Path(source["path"]).read_bytes())
    coco.dataset.pop("categories", None)  # with them, it expects a category_id in each annotation
    coco.createIndex()
    rows = read_rows(source, {"image_id": {}, "caption": {"transforms": [{"pad_to": [7, 300]}]}})
    captions = {int(row["image_id"]): [text(one) for one in row["caption"] if one.any()] for row in rows}
    assert captions == {id_: [a["caption"] for a in coco.imgToAnns[id_]] for id_ in coco.imgs}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_real_mask_equals_pycocotools(real_data):
    source = real_source(real_data, "instances")
    coco = COCO(source["path"])
    fields = {
        "image": {"transforms": ["decode_image", {"pad_to": 640}]},
        "boxes": BOXES,
        "masks": MASKS,
        "image_id": {},
    }
    count = 0
    with (
        serving({"p": pipeline(source, fields=fields, batch_size=1)}) as daemon,
        infeedd.Iterator("p", daemon.address) as batches,
    ):
        for batch in batches:
            image = coco.imgs[int(batch["image_id"][0])]
            height, width = image["height"], image["width"]
            with Image.open(f"{source['images']}/{image['file_name']}") as file:
                assert np.array_equal(batch["image"][0, :height, :width], file.convert("RGB"))
            for mask, annotation in zip(batch["masks"][0], coco.imgToAnns[image["id"]], strict=False):
                assert np.array_equal(mask[:height, :width], coco.annToMask(annotation)), annotation["id"]
                count += 1
    assert count == len(coco.anns)


def respell(value, spell):
    if isinstance(value, dict):
        return {key: one if key == "segmentation" else respell(one, spell) for key, one in value.items()}
    if isinstance(value, list):
        return [respell(one, spell) for one in value]
    return value if isinstance(value, str) else spell(value)


def with_names(spell):
    data = dataset()
    return data | {"images": [image | {"file_name": spell(image["file_name"])} for image in data["images"]]}


def test_exports_give_the_same_batches(tmp_path):
    data = dataset()
    sparse = [{k: v for k, v in a.items() if k not in {"id", "iscrowd", "area"}} for a in data["annotations"]]
    odd = [a | {"iscrowd": False, "area": None, "score": -np.inf, "more": {"bbox": np.nan}} for a in sparse]
    exports = {
        "plain": data,
        "floats": respell(data, float),
        "texts": respell(data, str),
        "sorted": json.dumps(data, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode(),
        "windows": json.dumps(data, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
        "gzip": gzip.compress(json.dumps(data).encode()),
        "sparse": data | {"annotations": sparse},
        "odd": data | {"annotations": odd},
        "elsewhere": with_names(lambda name: "C:\\Users\\a\\" + name),
    }
    # Each of these bytes is once the last of the 256 KiB that are parsed at a time.
    words = b'NaN,-Infinity,"\\"N\\\\",'
    for cut in range(len(words)):
        start = b'{"info": ['.ljust(2**18 - cut)
        exports[f"cut{cut}"] = start + words + b"1], " + json.dumps(data).encode()[1:]
    pipelines = {
        name: pipeline(write(tmp_path / name, one), fields=EVERYTHING) for name, one in exports.items()
    }
    with serving(pipelines) as daemon:
        digests = {name: digest(read_all(daemon, name)) for name in exports}
        with infeedd.Iterator("plain", daemon.address) as batches:
            assert batches.classes == ["zéro", "five", 'a "NaN" \\']
    assert digests == dict.fromkeys(exports, digests["plain"])


def test_file_names_may_have_folders(tmp_path):
    source = write(tmp_path, with_names(lambda name: "images\\" + name)) | {"images": str(tmp_path)}
    rows = read_rows(source, {"image": IMAGE, **SCALARS})
    assert [text(row["path"]) for row in rows] == [f"images/{i}.png" for i in range(4)]


def changed(section, number, **values):
    data = dataset()
    data[section][number] |= values
    return data


BAD_SAMPLES = [
    (changed("annotations", 3, category_id=6), ["a.json", "annotation 103", "category_id, 6,"]),
    (changed("annotations", 3, bbox=[1, np.nan, 2, 3]), ["a.json", "annotation 103", "[1, NaN, 2, 3]"]),
    (changed("annotations", 3, bbox=[1, 1, np.inf, 3]), ["annotation 103", "Infinity", "finite"]),
    (changed("annotations", 3, bbox=[1, 1, -2, 3]), ["annotation 103", "negative width"]),
    (changed("annotations", 3, bbox=[1, 1, 2]), ["annotation 103", "3 numbers, not 4"]),
    (changed("annotations", 3, bbox=[]), ["annotation 103", "no bbox"]),
    (changed("annotations", 3, area=np.nan), ["annotation 103", "area, NaN"]),
    (changed("annotations", 3, keypoints=[1, 1, 2]), ["annotation 103", "3 numbers, not 6"]),
    (changed("annotations", 3, segmentation=[[1, 1, 2, 2]]), ["polygon of 4 numbers"]),
    (changed("annotations", 3, segmentation=[[1, 1, 2, 2, 3, np.nan]]), ["NaN"]),
    (changed("images", 3, file_name="gone.png"), ["a.json", "gone.png", "no such file"]),
    (changed("images", 3, width=20, height=33), ["3.png", "33x20", "20x33"]),
    (changed("images", 3, width="wide"), ["a.json", "width"]),
]


def test_a_bad_sample_is_named_and_can_be_masked(tmp_path):
    pipelines = {
        f"{on_error}{i}": pipeline(
            write(tmp_path / f"{on_error}{i}", data), fields=EVERYTHING, batch_size=4, **settings
        )
        for i, (data, _) in enumerate(BAD_SAMPLES)
        for on_error, settings in (("fail", {}), ("mask", {"on_error": "mask", "max_bad": 0.5}))
    }
    with serving(pipelines) as daemon:
        for i, (_, facts) in enumerate(BAD_SAMPLES):
            with pytest.raises(infeedd.Error) as caught:
                read_all(daemon, f"fail{i}")
            assert_mentions(caught.value, 'sample "3"', *facts)
            with pytest.warns(Warning, match='sample "3"'):
                assert read_all(daemon, f"mask{i}")[0]["_valid"].tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        (changed("annotations", 3, image_id=44), ["annotations[3]", 44, "no image has that id"]),
        (changed("images", 3, id=7), ["two images", 7, "0.png", "3.png"]),
        (changed("images", 2, id="img2"), ["images[2]", "img2", "whole number"]),
        (changed("images", 2, file_name=None), ["images[2]", "no file_name"]),
        (changed("categories", 2, id=90), ["two categories", 90]),
        (with_names(lambda name: "x" + name), ["none of the images", "x0.png"]),
        (with_names(lambda name: name + "/0.png"), ["several images"]),
        ([{"image_id": 1, "score": 0.5}], ['no "images"', "results"]),
        (json.dumps(dataset()).encode()[:900], ["cut off", 900]),
        (json.dumps(dataset()).encode("utf-16"), ["UTF-8"]),
        (b'{"images": [], "x": Nan}', ["byte"]),
        (b"[" * 99, ["nested"]),
    ],
    ids=lambda value: str(value[0]) if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_a_faulty_file_is_refused(tmp_path, content, facts):
    result = check(tmp_path, write(tmp_path, content), EVERYTHING)
    assert result.returncode != 0
    assert_mentions(result.stderr, "a.json", *facts)


def test_a_feature_that_no_annotation_has_is_refused(tmp_path):
    data = dataset()
    data["annotations"] = [a | {"segmentation": []} for a in data["annotations"]]
    assert_mentions(
        check(tmp_path, write(tmp_path, data), EVERYTHING).stderr, 'no feature "segmentation"', "bbox"
    )


@pytest.mark.parametrize("key", ["path", "images"])
def test_urls_are_refused(tmp_path, key):
    source = write(tmp_path, dataset()) | {key: "gs://bucket/a"}
    assert_mentions(check(tmp_path, source, SCALARS).stderr, f"{key} cannot be a URL")


def test_range_order_and_caches_change_no_sample(tmp_path):
    source = write(tmp_path, dataset())
    pipelines = {
        "plain": pipeline(source, fields=EVERYTHING, batch_size=4),
        "range": pipeline(source | {"range": [1, 4]}, fields=EVERYTHING, batch_size=3),
        "cached": pipeline(
            source, fields=EVERYTHING, batch_size=4, epochs=3, shuffle=True, cache={"decoded": "1MiB"}
        ),
        "parted": pipeline(
            source, fields=EVERYTHING, batch_size=4, shuffle={"partitions": 2, "window": "1MiB"}
        ),
    }
    with serving(pipelines) as daemon:
        (whole,) = read_all(daemon, "plain")
        for name, first, steps in ("range", 1, 1), ("cached", 0, 3), ("parted", 0, 1):
            batches = read_all(daemon, name)
            assert len(batches) == steps
            for batch in batches:
                assert all(
                    np.array_equal(batch[field], whole[field][first + batch["_id"]]) for field in EVERYTHING
                )


def test_the_index_is_kept_until_the_content_changes(tmp_path):
    source = write(tmp_path / "a", dataset()) | {"index": "beside"}
    path, fields = tmp_path / "a/a.json", {"label": PADDED}

    def start(source, state=None):
        with (
            serving({"p": pipeline(source, fields=fields, batch_size=1)}) as daemon,
            infeedd.Iterator("p", daemon.address, state=state) as batches,
        ):
            return (next(batches)["label"] >= 0).sum(), batches.get_state()

    count, state = start(source)
    (index,) = path.parent.glob(".infeedd-*")
    inode, status = index.stat().st_ino, path.stat()
    assert start(source)[0] == count == 24
    assert index.stat().st_ino == inode
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert (
        start(source | {"path": str(tmp_path / "b/a.json"), "images": str(tmp_path / "b/images")}, state)[0]
        == 0
    )

    path.write_text(json.dumps(changed("annotations", 0, image_id=0)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert start(source)[0] == 23
    with pytest.raises(infeedd.Error, match=r"a\.json"):
        start(source, state)


def test_a_reload_finds_an_image_that_was_missing(tmp_path):
    source = write(tmp_path, dataset())
    (tmp_path / "images/3.png").rename(tmp_path / "3.png")
    config, address = (
        write_config(tmp_path, {"p": pipeline(source, fields={"image": IMAGE}, batch_size=4)}),
        free_port(),
    )
    with running(config, metrics=address) as daemon:
        with pytest.raises(infeedd.Error, match="no such file"):
            read_all(daemon, "p")
        (tmp_path / "3.png").rename(tmp_path / "images/3.png")
        os.kill(daemon.pid, signal.SIGHUP)
        wait_until(lambda: metric(address, "infeedd_reloads_total") == 1)
        assert read_all(daemon, "p")[0]["_valid"].all()
