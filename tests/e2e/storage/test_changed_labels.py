"""Labels that are corrected in place, so that no file changes its size, are noticed."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import infeedd
from infeedd.state import check_unchanged
from support import connect, encoded, picture, running, write_config, write_files

COLUMNS = {
    "label": [0, 1, 2, 3],
    "caption": ["a red apple", "a big horse", "a tan shoe.", "a zebra too"],
    "boxes": [[0, 1], [2, 3], [], [4, 5]],
    "cut": [[0], [1, 2], [3], [4]],
}
# Each keeps the least and the greatest value, which a Parquet footer holds.
CORRECTED = {
    "label": [0, 2, 1, 3],
    "caption": ["a red apple", "a big horse", "a red shoe.", "a zebra too"],
    "boxes": [[0, 1], [3, 2], [], [4, 5]],
    "cut": [[0], [1], [2, 3], [4]],
}


def write_columns(folder, kind, columns, **options):
    folder.mkdir(exist_ok=True)
    table = pa.table(columns)
    if kind == "parquet":
        pq.write_table(table, folder / "data", **{"compression": "none", **options})
    else:
        with pa.ipc.new_stream(str(folder / "data"), table.schema) as writer:
            writer.write_table(table)


def pipeline_of(source, names):
    fields = {name: {} if name == "label" else {"transforms": [{"pad_to": 32}]} for name in names}
    return {"source": source, "batch_size": 2, "shuffle": False, "fields": fields}


def serve(folder, **pipelines):
    return running(write_config(folder, pipelines, cache_folder=str(folder / "cache")))


def state_and_opened(daemon, name):
    with connect(daemon, name) as batches:
        next(batches)
        return json.loads(json.dumps(batches.get_state())), batches.opened


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_corrected_column_is_named_where_it_is_used(tmp_path, kind, column):
    source = {"format": kind, "path": "data"}
    pipelines = {
        "all": pipeline_of(source, COLUMNS),
        "others": pipeline_of(source, [name for name in COLUMNS if name != column]),
        "mixed": pipeline_of({"format": "mixture", "sources": [{"weight": 1, **source}] * 2}, [column]),
    }
    write_columns(tmp_path, kind, COLUMNS)
    with serve(tmp_path, **pipelines) as daemon:
        state, before = state_and_opened(daemon, "all")
        mixed, _ = state_and_opened(daemon, "mixed")
    with serve(tmp_path, **pipelines) as daemon:  # from the kept indexes
        assert state_and_opened(daemon, "all")[0] == state
    write_columns(tmp_path, kind, COLUMNS | {column: CORRECTED[column]})
    with serve(tmp_path, **pipelines) as daemon:
        with pytest.raises(infeedd.StateError, match=f"changed values: '{column}';.*accept_changed_data"):
            connect(daemon, "all", state=state)
        with pytest.raises(infeedd.StateError, match=f"'source 0: {column}', 'source 1: {column}';"):
            connect(daemon, "mixed", state=mixed)
        with connect(daemon, "others", state=state) as batches:
            assert next(batches)["_id"].tolist() == [2, 3]
        with connect(daemon, "all", state=infeedd.accept_changed_data(state)) as batches:
            assert next(batches)["_id"].tolist() == [2, 3]
            with pytest.raises(infeedd.PipelineChangedError, match=f"changed values: '{column}';"):
                check_unchanged(before, batches.opened, "all", "another daemon")


def test_a_columns_digest_depends_on_its_values_alone(tmp_path):
    """Saved states hold it. Compressed bytes are read from a copy, and the others in place."""
    columns = COLUMNS | {"caption": ["", "short", "long" * 256, "longer" * 256]}
    layouts = {"plain": ("parquet", {}), "zstd": ("parquet", {"compression": "zstd"}), "arrow": ("arrow", {})}
    pipelines = {}
    for name, (kind, options) in layouts.items():
        write_columns(tmp_path / name, kind, columns, use_dictionary=False, **options)
        pipelines[name] = pipeline_of({"format": kind, "path": f"{name}/data"}, columns)
        pipelines[name]["fields"]["caption"] = {"transforms": [{"pad_to": 2000}]}
    with serve(tmp_path, **pipelines) as daemon:
        for name in layouts:
            assert state_and_opened(daemon, name)[0]["column_digests"] == (
                "boxes=7f16b9150db28eef&caption=9648d18bdda39847&cut=a760f94dc332bcd2&label=4fd81fbfbade7d2d"
            )


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_string_views_are_read_about_once(tmp_path, is_shuffled):
    """A short text lies in its view, and a longer one in a buffer that a shuffle leaves as it is."""
    count = 50_000
    texts = pa.array([f"golden retriever {i}" if i % 2 else "cat" for i in range(count)], pa.string_view())
    _, views, *buffers = texts.buffers()
    order = np.random.default_rng(0).permutation(count) if is_shuffled else np.arange(count)
    views = pa.py_buffer(np.frombuffer(views, "V16", count)[order].tobytes())
    texts = pa.Array.from_buffers(texts.type, count, [None, views, *buffers])
    pipelines = {}
    for name, column in {"views": texts, "plain": texts.cast(pa.string())}.items():
        write_columns(tmp_path / name, "arrow", {"caption": column})
        pipelines[name] = pipeline_of({"format": "arrow", "path": f"{name}/data"}, ["caption"])
    with serve(tmp_path, **pipelines) as daemon:
        counts = dict(line.split(": ") for line in Path(f"/proc/{daemon.pid}/io").read_text().splitlines())
        assert int(counts["rchar"]) < 5 * sum(path.stat().st_size for path in tmp_path.glob("*/data"))
        assert len({state_and_opened(daemon, name)[0]["column_digests"] for name in pipelines}) == 1


@pytest.mark.parametrize(
    "correction",
    [
        {"labels/a.txt": b"1 0.5 0.5 0.2 0.2\n"},
        {"labels/a.txt": b"0 0.5 0.5 0.3 0.2\n"},
        {"labels/a.txt": b"1 0.4 0.4 0.2 0.2\n", "labels/b.txt": b"0 0.5 0.5 0.2 0.2\n"},
        {"labels/c.txt": b"0 0.5 0.5 0.2 0.2\n"},
    ],
    ids=["class", "box", "swapped", "added"],
)
def test_a_corrected_yolo_label_is_noticed(tmp_path, correction):
    images = {f"images/{name}.png": encoded(picture(0, 8, 8), "PNG") for name in "abcd"}
    labels = {"labels/a.txt": b"0 0.5 0.5 0.2 0.2\n", "labels/b.txt": b"1 0.4 0.4 0.2 0.2\n"}
    boxes = pipeline_of({"format": "yolo", "path": "images"}, ["bbox"])
    write_files(tmp_path, images | labels)
    with serve(tmp_path, boxes=boxes) as daemon:
        state, _ = state_and_opened(daemon, "boxes")
    assert state["content_digest"] == "839d4a0e3e6c7d4f"  # Saved states hold it.
    write_files(tmp_path, correction)
    with serve(tmp_path, boxes=boxes) as daemon:
        with pytest.raises(infeedd.StateError, match=r"content_digest.*accept_changed_data"):
            connect(daemon, "boxes", state=state)
        with connect(daemon, "boxes", state=infeedd.accept_changed_data(state)) as batches:
            assert next(batches)["_id"].tolist() == [2, 3]
