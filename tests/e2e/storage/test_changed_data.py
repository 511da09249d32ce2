"""Data that changes under a run is noticed and named, and TFDS's splits mean what they mean there."""

import contextlib
import json
import os

import numpy as np
import pytest

import infeedd
import writers
from infeedd.state import check_unchanged
from infeedd.v1 import infeed_pb2
from support import connect, read_all, running, tf, valid_rows, write_config

pytestmark = pytest.mark.xdist_group("tensorflow")


def records(labels):
    for label in labels:
        message = tf.train.Example()
        message.features.feature["label"].int64_list.value.append(label)
        yield message.SerializeToString()


def write(kind, path, labels, mode="w"):
    path.parent.mkdir(exist_ok=True)
    if kind == "npy":
        with path.open("wb") as file:
            np.save(file, np.array(labels, np.int32)[:, None])
    elif kind == "webdataset":
        writers.tar(path, [(f"{i}.cls", b"%d" % label) for i, label in enumerate(labels)], mode)
    else:
        is_plain = kind == "tfrecord"
        writer = (
            tf.io.TFRecordWriter(str(path))
            if is_plain
            else writers.ArrayRecordWriter(str(path), "group_size:1")
        )
        for record in records(labels):
            writer.write(record)
        writer.close()


def labels_of(kind, **source):
    field = {"npy": {"from": "data"}, "webdataset": {"from": "cls", "transforms": ["parse_int"]}}.get(
        kind, {}
    )
    source = {"format": kind, "path": "data", **source}
    return {"source": source, "batch_size": 2, "shuffle": False, "epochs": 1, "fields": {"label": field}}


@contextlib.contextmanager
def served(folder, kind):
    with running(write_config(folder, {"p": labels_of(kind)}, cache_folder=str(folder / "cache"))) as daemon:
        yield daemon


@pytest.mark.parametrize("kind", ["webdataset", "tfrecord", "array_record", "npy"])
def test_a_relabelled_shard_is_named_and_can_be_accepted(tmp_path, kind):
    for name in "ab":
        write(kind, tmp_path / "data" / name, [1, 2])
    with served(tmp_path, kind) as daemon, connect(daemon, "p") as batches:
        next(batches)
        state, before = json.loads(json.dumps(batches.get_state())), batches.opened
    with served(tmp_path, kind) as daemon, connect(daemon, "p", state=state) as from_index:
        assert from_index.get_state() == state
    write(kind, tmp_path / "data/a", [1, 2])
    write(kind, tmp_path / "data/b", [3, 2])
    with served(tmp_path, kind) as daemon:
        with pytest.raises(infeedd.StateError, match=r"content_digest.*files: 'b';.*accept_changed_data"):
            connect(daemon, "p", state=state)
        with connect(daemon, "p", state=infeedd.accept_changed_data(state)) as batches:
            assert next(batches)["label"].ravel().tolist() == [3, 2]
            now = batches.opened
    assert now.pipeline_hash == before.pipeline_hash
    without_digest = infeed_pb2.Opened.FromString(before.SerializeToString())
    without_digest.content_digest = ""
    check_unchanged(without_digest, before, "p", "first")
    with pytest.raises(infeedd.PipelineChangedError, match="files: 'b';"):
        check_unchanged(without_digest, now, "p", "second")


def test_a_fleet_never_mixes_relabelled_shards(tmp_path):
    for label in (1, 2):
        (tmp_path / str(label)).mkdir()
        write("webdataset", tmp_path / f"{label}/data/a", [label] * 400)
    seen = set()
    with (
        served(tmp_path / "1", "webdataset") as one,
        served(tmp_path / "2", "webdataset") as two,
        contextlib.suppress(infeedd.PipelineChangedError),
        infeedd.Iterator("p", [one.address, two.address], timeout=5) as batches,
    ):
        for batch in batches:
            seen.update(batch["label"].ravel().tolist())
    assert len(seen) <= 1


def test_only_new_and_touched_shards_are_unpacked(tmp_path):
    def copies():
        return {path.stat().st_ino for path in tmp_path.glob("cache/*/*.unpacked")}

    for label, name in enumerate("bcd"):
        write("webdataset", tmp_path / "data" / name, [label] * 2, "w:gz")
    with served(tmp_path, "webdataset") as daemon, connect(daemon, "p") as batches:
        state = batches.get_state()
    assert len(copies()) == 3
    os.utime(tmp_path / "data/c", (1e9, 1e9))
    with served(tmp_path, "webdataset") as daemon, connect(daemon, "p", state=state):
        assert len(copies()) == 4
    write("webdataset", tmp_path / "data/a", [9, 9], "w:gz")
    with served(tmp_path, "webdataset") as daemon:
        assert len(copies()) == 5
        assert valid_rows(read_all(daemon, "p"), "label").tolist() == [9, 9, 0, 0, 1, 1, 2, 2]
        with pytest.raises(infeedd.StateError, match="files: 'a'; there were 3 files and are 4"):
            connect(daemon, "p", state=state)


def test_splits_are_those_of_tfds(tmp_path):
    # This module only computes. It is the builders that ask a bucket.
    from tensorflow_datasets.core import splits

    lengths = {"train": [10, 7, 13], "test": [6]}
    labels = {"train": list(range(30)), "test": list(range(30, 36))}
    for name, counts in lengths.items():
        for i, count in enumerate(counts):
            path = tmp_path / f"data/d-{name}.tfrecord-{i:05}-of-{len(counts):05}"
            write("tfrecord", path, labels[name][sum(counts[:i]) :][:count])
    described = [{"name": name, "shardLengths": counts} for name, counts in lengths.items()]
    (tmp_path / "data/dataset_info.json").write_text(json.dumps({"name": "d", "splits": described}))
    infos = {
        name: splits.SplitInfo(name=name, shard_lengths=counts, num_bytes=0)
        for name, counts in lengths.items()
    }
    slices = [":75%", "15%:", "-15%:", ":-25%", "10:50%", "3:-4", "1shard", "-1shard", ":2shard", "1:-1shard"]
    specs = [f"train[{each}]" for each in slices] + ["all", "test + train[:5%]", "train[20:]+test+train[:2]"]
    pipelines = {f"p{i}": labels_of("tfds", split=spec) for i, spec in enumerate(specs)}
    pipelines["former"] = labels_of("tfds", range=":75%")
    pipelines["advised"] = labels_of("tfds", split="train[0:23]")
    with running(write_config(tmp_path, pipelines)) as daemon:
        for i, spec in enumerate(specs):
            parts = splits.AbstractSplit.from_spec(spec).to_absolute(infos)
            expected = [label for part in parts for label in labels[part.splitname][part.from_ : part.to]]
            assert valid_rows(read_all(daemon, f"p{i}"), "label").ravel().tolist() == expected, spec
        with connect(daemon, "former") as former:
            state = former.get_state(step=11)
        with pytest.raises(infeedd.StateError, match=r'split: "train\[0:23\]"'):
            connect(daemon, "p0", state=state)
        with connect(daemon, "advised", state=state) as advised:
            assert next(advised)["label"].ravel()[0] == 22
