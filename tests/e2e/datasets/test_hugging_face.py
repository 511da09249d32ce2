"""Datasets as Hugging Face stores them, and the cost of reading their images."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import infeedd
from starters import starter_for
from store import Store
from support import (
    assert_mentions,
    connect,
    digest,
    encoded,
    free_port,
    joined,
    metric,
    picture,
    pipeline,
    read_all,
    run,
    run_check,
    served_batches,
    serving,
    tfrecord,
    valid_rows,
    write_files,
    write_tfrecord,
)

COUNT = 60
FIELDS = {"image": {"transforms": ["decode_image", {"random_resized_crop": 16}]}, "label": {}}
# How the image column lies, by writer.
LAYOUTS = {
    "one dictionary": {"dictionary_pagesize_limit": 2**30},
    "small groups": {"dictionary_pagesize_limit": 2**30, "row_group_size": 25, "data_page_version": "1.0"},
    "dictionary, then plain": {
        "dictionary_pagesize_limit": 200_000,
        "data_page_size": 150_000,
        "write_batch_size": 1,
    },
    "plain": {
        "use_dictionary": False,
        "compression": "none",
        "data_page_size": 150_000,
        "write_batch_size": 1,
    },
    "pyarrow's": {},
    "zstd": {"compression": "zstd"},
}


@pytest.fixture(scope="module")
def files():
    """Some repeat, so a dictionary's index is not the row's number. Zeros at the end give Snappy work."""
    distinct = [encoded(picture(i, 150 + i, 200), quality=95) + bytes(3000) for i in range(COUNT - 10)]
    return distinct[:5] + distinct + distinct[20:25]


def image_table(files):
    return pa.table(
        {"image": [{"bytes": file, "path": None} for file in files], "label": np.arange(len(files)) % 3}
    )


def described(source, **settings):
    return pipeline(source, fields=FIELDS, **{"shuffle": True, "epochs": 2, **settings})


def digest_of(source, **settings):
    return digest(served_batches(described(source, **settings)))


@pytest.fixture(scope="module")
def records(files, tmp_path_factory):
    examples = [{"image": file, "label": i % 3} for i, file in enumerate(files)]
    return tfrecord(write_tfrecord(tmp_path_factory.mktemp("records") / "a", examples))


def check(directory, source, *flags):
    return run_check(directory, {"p": described(source)}, *flags)


def copied_bytes(cache):
    return sum(path.stat().st_size for path in cache.rglob("*.unpacked"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_bytes_of_tfrecords_for_about_their_reads(
    tmp_path, monkeypatch, files, records, layout
):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    pq.write_table(image_table(files), tmp_path / "a.parquet", **LAYOUTS[layout])
    source, wanted = {"format": "parquet", "path": str(tmp_path / "a.parquet")}, digest_of(records)
    for _ in ("indexing", "from the kept index"):
        with serving({"p": described(source)}, metrics=(address := free_port())) as daemon:
            assert digest(read_all(daemon, "p")) == wanted
            read = metric(address, "infeedd_read_bytes_total")
        assert read < 2 * sum(len(file) + 80_000 for file in files)
        assert (copied_bytes(tmp_path / "cache") > 0) == (layout == "zstd")
    for path in (tmp_path / "cache").rglob("*.unpacked"):
        path.unlink()
    assert digest_of(source, cache={"decoded": "16MiB"}) == wanted


def test_snappy_whose_blocks_depend_on_each_other_is_copied(tmp_path, monkeypatch, files, records):
    """A literal across a block's edge is valid Snappy. It takes the place of two, with a longer length."""
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    noise = [np.random.default_rng(i).bytes(50_000) for i in range(4)]
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"blob": noise}), path, write_statistics=False)
    whole, header = path.read_bytes(), b"\xf4\xff\xff"
    first = whole.index(header)
    second = first + 3 + 65536
    assert whole[second : second + 3] == header
    # One literal of a byte less than two blocks and one of that byte take six bytes of headers too.
    literals = whole[first + 3 : second] + whole[second + 3 : second + 3 + 65536]
    joined_up = b"\xfc" + (131070).to_bytes(4, "little") + literals[:-1] + b"\0" + literals[-1:]
    path.write_bytes(whole[:first] + joined_up + whole[second + 3 + 65536 :])
    assert pq.read_table(path)["blob"].to_pylist() == noise
    assert [
        row.tobytes()
        for row in valid_rows(
            served_batches(
                pipeline({"format": "parquet", "path": str(path)}, [{"pad_to": 50_000}], feature="blob")
            )
        )
    ] == noise
    assert copied_bytes(tmp_path / "cache") > 0


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_buckets_partitions_and_resuming(tmp_path, monkeypatch, files, records, kind):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    (tmp_path / "bucket/data").mkdir(parents=True)
    table = image_table(files).append_column(
        "notes", [[np.random.default_rng(i).bytes(100_000) for i in range(COUNT)]]
    )
    for shard in range(2):
        path, part = tmp_path / f"bucket/data/train-0000{shard}-of-00002.{kind}", table.slice(30 * shard, 30)
        if kind == "parquet":
            pq.write_table(part, path, row_group_size=15)
        else:
            with pa.ipc.new_stream(path, table.schema) as file:
                file.write_table(part, max_chunksize=15)
    with Store(tmp_path / "bucket") as store:
        store.stand_in_for_the_clouds(monkeypatch)
        source = {**store.source("gs", "data", kind), "split": "train"}
        assert check(tmp_path, source).returncode == 0
        assert store.bytes_read() < sum(map(len, files)) * 3, "the unused column was read"
        assert digest_of(source) == digest_of(records)
        with serving({"p": described(source, shuffle={"partitions": 2, "window": "4MiB"})}) as daemon:
            whole = read_all(daemon, "p")
            assert sorted(valid_rows(whole, "_id")) == sorted(2 * list(range(COUNT)))
            with connect(daemon, "p") as batches:
                next(batches)
                state = batches.get_state()
            with connect(daemon, "p") as batches:
                batches.set_state(state)
                assert digest(list(batches)) == digest(whole[1:])


def test_an_image_that_is_only_a_path_and_one_that_is_null(tmp_path, files):
    write_files(tmp_path, {"photos/1.jpg": files[1], "data/2.jpg": files[2], "3.jpg": files[3]})
    paths = ["photos/1.jpg", "2.jpg", str(tmp_path / "3.jpg"), "gone.jpg", None]
    images = [
        {"bytes": files[0], "path": "ignored"},
        *({"bytes": None, "path": path} for path in paths),
        None,
    ]
    pq.write_table(pa.table({"image": images, "label": [0] * 7}), tmp_path / "data/a.parquet")
    source = {"format": "parquet", "path": str(tmp_path / "data")}
    sizes = pipeline(source, ["decode_image", "size_of"], on_error="mask", max_bad=1)
    with serving({"p": sizes}) as daemon, pytest.warns(infeedd.StreamWarning):
        assert valid_rows(read_all(daemon, "p"))[:, 1].tolist() == [150, 151, 152, 153]
    assert_mentions(
        check(tmp_path, source, "--data").stdout, 'no file "gone.jpg"', "record 6", 'no feature "image"'
    )


@pytest.fixture(scope="module")
def written(files, tmp_path_factory):
    """What `datasets` itself writes: a repository, a save_to_disk folder and its cache."""
    root = tmp_path_factory.mktemp("datasets")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"HF_HOME": root / "home", "HF_HUB_OFFLINE": 1, "HF_DATASETS_OFFLINE": 1}.items():
            patch.setenv(name, str(value))
        import datasets

        objects = {
            "bbox": datasets.List(datasets.List(datasets.Value("float32"), 4)),
            "category": datasets.List(datasets.Value("int64")),
        }
        features = {
            "image": datasets.Image(),
            "label": datasets.ClassLabel(names=["cat", "dog", "owl"]),
            "objects": objects,
        }
        rows = [
            {
                "image": {"bytes": file},
                "label": i % 3,
                "objects": {"bbox": [[i, 2, 30, 40]] * (i % 3), "category": [i] * (i % 3)},
            }
            for i, file in enumerate(files)
        ]
        whole = datasets.Dataset.from_list(rows, datasets.Features(features))
        splits = datasets.DatasetDict(train=whole, validation=whole.select(range(4)))
        write_files(root, {"repository/README.md": b"# Birds\n"})
        for shard in range(2):
            whole.shard(2, shard).to_parquet(root / f"repository/data/train-0000{shard}-of-00002.parquet")
        splits["validation"].to_parquet(root / "repository/data/validation-00000-of-00001-0a1b2c3d.parquet")
        splits.save_to_disk(root / "saved", num_shards={"train": 2, "validation": 1})
        loaded = datasets.load_dataset(str(root / "repository"), cache_dir=root / "cache")
        loaded["train"].map(lambda label: {"label": 0}, input_columns="label")
    return root


@pytest.mark.parametrize(
    ("folder", "kind"), [("repository", "parquet"), ("saved", "arrow"), ("cache", "arrow")]
)
def test_the_folders_that_datasets_writes(tmp_path, written, records, folder, kind):
    source = {"format": kind, "path": str(written / folder)}
    assert digest_of({**source, "split": "train"}) == digest_of(records)
    assert_mentions(check(tmp_path, source).stderr, "train, validation", "`split`")
    assert_mentions(check(tmp_path, {**source, "split": "test"}).stderr, '"test"', "train, validation")
    assert_mentions(check(tmp_path, {**source, "split": "train[:90%]"}).stderr, "one name", "`range`")
    padded = {"pad_to": {"size": 2, "value": -1}}
    decode = {"decode_boxes": {"format": "xywh", "unit": "pixels"}}
    fields = {
        "image": {"transforms": ["decode_image", {"pad_to": [200, 300]}]},
        "boxes": {"from": "objects.bbox", "follows": "image", "transforms": [decode, padded]},
        "classes": {"from": "objects.category", "follows": "boxes", "transforms": [padded]},
    }
    with serving({"p": pipeline({**source, "split": "validation"}, fields=fields, batch_size=4)}) as daemon:
        batches = read_all(daemon, "p")
        with connect(daemon, "p") as iterator:
            assert list(iterator.classes) == ["cat", "dog", "owl"]
    assert joined(batches, "classes").tolist() == [[-1, -1], [1, -1], [2, 2], [-1, -1]]
    assert joined(batches, "boxes")[1].tolist() == [[1, 2, 31, 42], [-1] * 4]


@pytest.mark.parametrize(
    ("folder", "kind"), [("repository", "parquet"), ("saved", "arrow"), ("cache", "arrow")]
)
def test_inspect_knows_the_folders_that_datasets_writes(written, folder, kind):
    starter = starter_for(written / folder)
    assert {name: recipe["source"]["split"] for name, recipe in starter.pipelines.items()} == {
        "train": "train",
        "validation": "validation",
    }
    assert len(starter.served["train"]["image"]) == COUNT
    assert starter.served["validation"]["label"].tolist() == [0, 1, 2, 0]
    assert {"objects.bbox", "objects.category"} <= starter.unused_features
    assert not any("train-" in name or "data-" in name for name in starter.unused_files)
    assert_mentions(
        run("inspect", written / folder).stdout, f"{kind}: 60 samples", "3 classes: cat, dog, owl"
    )


@pytest.mark.parametrize(
    ("names", "outcome"),
    [
        (["default/train/0000", "default/train/0001", "default/test/0000"], "2 samples"),
        (["default/partial-train/0000", "default/partial-test/0000"], "1 sample"),
        (["train", "test"], "1 sample"),
        (["birds_train_0", "birds_train_1", "birds_test_0", "constraints"], "2 samples"),
        (["data/train-00000-of-00001", "data/train_extra-00000-of-00001"], "1 sample"),
        (["big/train-00000-of-00001", "small/train-00000-of-00001"], "more than once"),
        (["00000", "00001"], "show none"),
    ],
)
def test_splits_are_found_by_their_files_names(tmp_path, files, names, outcome):
    pq.write_table(image_table(files[:1]), tmp_path / "one")
    for name in names:
        (path := Path(tmp_path, "set", f"{name}.parquet")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / "one", path)
    result = check(tmp_path, {"format": "parquet", "path": "set", "split": "train"})
    assert_mentions(result.stdout + result.stderr, outcome)


def write_copies(folder, files, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(image_table(files[:1]), folder / name)


@pytest.mark.parametrize(
    ("shards", "outcome"),
    [
        (["00000-of-00003", "00002-of-00003"], ["warning", "one of 3 shards", "only 2", "2 samples"]),
        (["00000-of-00001", "00000-of-00002", "00001-of-00002"], ["different sets", "00000-of-00001"]),
        (["00000-of-00001-0a1b", "00000-of-00001-ffff"], ["different sets", "ffff"]),
    ],
)
def test_a_folder_with_missing_or_left_over_shards(tmp_path, files, shards, outcome):
    names = ["test-00000-of-00009", *(f"train-{shard}" for shard in shards)]
    write_copies(tmp_path / "set/data", files, [f"{name}.parquet" for name in names])
    result = check(tmp_path, {"format": "parquet", "path": "set", "split": "train"})
    assert_mentions(result.stdout + result.stderr, *outcome)
    assert "00009" not in result.stderr
    for path, count in [("set/data/train-*", len(shards)), (f"set/data/{names[1]}.parquet", 1)]:
        result = check(tmp_path, {"format": "parquet", "path": path})
        assert f"{count} sample" in result.stdout
        assert "warning" not in result.stderr


def test_a_file_that_is_named_is_taken_whatever_its_extension(tmp_path, files):
    write_copies(tmp_path / "set", files, ["a.parquet", "b.pq", "c.PARQUET"])
    for path in (["set/a.parquet", "set/b.pq"], "set"):
        assert "2 samples" in check(tmp_path, {"format": "parquet", "path": path}).stdout


def test_a_folder_whose_name_looks_like_a_glob_still_needs_a_split(tmp_path, files):
    write_copies(tmp_path / "set [v2]", files, ["train.parquet", "test.parquet"])
    assert_mentions(
        check(tmp_path, {"format": "parquet", "path": "set [v2]"}).stderr, "test, train", "`split`"
    )


def test_a_file_beside_a_tar_file_of_its_name_is_taken(tmp_path, files):
    write_copies(tmp_path / "set", files, ["a.parquet", "b.parquet"])
    (tmp_path / "set/a.tar").write_bytes(bytes(1024))
    assert "2 samples" in check(tmp_path, {"format": "parquet", "path": "set"}).stdout


def test_boxes_may_be_too_rare_to_find_by_trying_samples(tmp_path):
    boxes = [[]] * 999 + [[[1, 2, 3, 4]]]
    pq.write_table(pa.table({"bbox": boxes}), tmp_path / "a.parquet")
    fields = {
        "stored": {"from": "bbox", "transforms": [{"pad_to": 1}]},
        "boxes": {
            "from": "bbox",
            "transforms": [{"decode_boxes": {"format": "xywh", "unit": "pixels"}}, {"pad_to": 1}],
        },
    }
    source = {"format": "parquet", "path": str(tmp_path / "a.parquet")}
    (batch,) = served_batches(pipeline(source, fields=fields, batch_size=1000))
    assert batch["stored"][-2:].tolist() == [[[0, 0, 0, 0]], [[1, 2, 3, 4]]]
    assert batch["boxes"][-2:].tolist() == [[[0, 0, 0, 0]], [[1, 2, 4, 6]]]
