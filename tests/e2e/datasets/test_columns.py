"""Parquet and Arrow columns against pyarrow."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import assert_mentions, joined, paths_in, pipeline, read_all, run_check, serving

pytestmark = pytest.mark.filterwarnings("ignore::infeedd.StreamWarning")
COUNT = 300


def leaves(name, kind, values, depth=0):
    """For each column: its name, its type, its depth in lists and its rows."""

    def each(take, items, depth):
        return [None if v is None else each(take, v, depth - 1) if depth else take(v) for v in items]

    if pa.types.is_struct(kind):
        for field in kind:
            inner = each(lambda value, key=field.name: value[key], values, depth)
            yield from leaves(f"{name}.{field.name}", field.type, inner, depth)
    elif pa.types.is_map(kind):
        for i, (key, part) in enumerate({"key": kind.key_type, "value": kind.item_type}.items()):
            yield from leaves(
                f"{name}.{key}", part, each(lambda pair, i=i: pair[i], values, depth + 1), depth + 1
            )
    elif pa.types.is_nested(kind):
        yield from leaves(name, kind.value_type, values, depth + 1)
    else:
        yield name, kind, depth, values


def is_text(kind):
    return any(word in str(kind) for word in ("string", "binary"))


def flatten(value):
    return [item for part in value for item in flatten(part)] if isinstance(value, list) else [value]


def find_sound(kind, depth, values):
    """A null anywhere makes a bad sample, as do numbers in inner lists of another length than the first."""
    lengths, sound = set(), []
    for value in values:
        items = flatten(value)
        is_sound = None not in items and not any(isinstance(item, int) and item >= 2**63 for item in items)
        if is_sound and depth == 2 and not is_text(kind):
            own = set(map(len, value))
            lengths = lengths or own
            is_sound = len(own | lengths) < 2
        sound.append(is_sound and depth <= 2 and not pa.types.is_temporal(kind))
    return sound


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def expect(kind, depth, values):
    """The transforms that send such a column, and what they give for each of these sound rows."""
    if not is_text(kind):
        cast = [{"cast": "float32"}] if kind == pa.float64() else []
        rows = [np.array(value, np.float32 if cast else None) for value in values]
        return ([{"pad_to": max(1, *map(len, rows))}] if depth else []) + cast, rows
    texts = [list(map(as_bytes, flatten(value))) for value in values]
    length = max(1, *(len(text) for row in texts for text in row))
    rows = [np.array([list(text.ljust(length, b"\1")) for text in row]).reshape(-1, length) for row in texts]
    size = [max(1, *map(len, rows)), length] if depth else length
    return [{"pad_to": {"size": size, "value": 1}}], rows if depth else [row[0] for row in rows]


def assert_equals_pyarrow(source, table):
    pipelines, wanted = {}, {}
    for field in table.schema:
        for name, kind, depth, values in leaves(field.name, field.type, table[field.name].to_pylist()):
            sound = find_sound(kind, depth, values)
            if any(sound):
                steps, rows = expect(kind, depth, [v for v, keep in zip(values, sound, strict=True) if keep])
                fields = {"value": {"from": name, "transforms": steps}}
                if depth:
                    fields["length"] = {"from": name, "transforms": ["size_of"]}
                key = f"p{len(pipelines)}"
                pipelines[key] = pipeline(source, fields=fields, batch_size=256, on_error="mask", max_bad=1)
                wanted[key] = name, sound, rows
    with serving(pipelines) as daemon:
        for key, (name, sound, rows) in wanted.items():
            batches = read_all(daemon, key)
            valid, got = joined(batches, "_valid"), joined(batches, "value")
            assert valid[: len(sound)].tolist() == sound, name
            if "length" not in batches[0]:
                np.testing.assert_array_equal(got[valid], rows, name)
                continue
            for own, length, row in zip(got[valid], joined(batches, "length")[valid], rows, strict=True):
                assert length == len(row), name
                np.testing.assert_array_equal(own[:length].ravel(), row.ravel(), name)
    return len(wanted)


def parquet(path, **keys):
    return {"format": "parquet", "path": str(path), **keys}


def test_the_formats_conformance_files(real_data):
    paths = [path for path in paths_in(real_data, "parquet/*.parquet") if "corrupt" not in path.name]
    # One holds only lists of three levels, and one only nulls.
    paths = [path for path in paths if not path.name.startswith(("nested_lists", "page_v2_empty"))]
    assert sum(assert_equals_pyarrow(parquet(path), pq.read_table(path)) for path in paths) > 130


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def sometimes(make):
        return [None if rng.random() < 0.1 else make() for _ in range(COUNT)]

    def some(make):
        return [make() for _ in range(rng.integers(0, 4))]

    def word():
        return "é" * rng.integers(0, 3) + "label"[: rng.integers(0, 6)] * rng.integers(1, 4)

    def box():
        return rng.random(4, np.float32).tolist()

    numbers = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
    columns = {
        name: pa.array(
            rng.integers(np.iinfo(name).min, np.iinfo(name).max, COUNT, name), mask=rng.random(COUNT) < 0.1
        )
        for name in numbers
    }
    return pa.table(
        {
            **columns,
            "flag": sometimes(lambda: bool(rng.integers(2))),
            "real": sometimes(rng.random),
            "half": pa.array(rng.random(COUNT).astype(np.float16)),
            "word": sometimes(word),
            "fixed": pa.array(sometimes(lambda: rng.bytes(11)), pa.binary(11)),
            "words": sometimes(lambda: some(word)),
            "sentences": sometimes(lambda: some(lambda: some(word))),
            "gaps": sometimes(lambda: some(lambda: None if rng.random() < 0.1 else 7)),
            "vector": pa.array([box() for _ in range(COUNT)], pa.list_(pa.float32(), 4)),
            "lists": sometimes(lambda: {"bbox": some(box), "inner": {"id": 5}}),
            "structs": sometimes(lambda: some(lambda: {"bbox": box(), "name": word()})),
        }
    )


DELTAS = {
    **dict.fromkeys(["int8", "int32", "uint32", "int64"], "DELTA_BINARY_PACKED"),
    **dict.fromkeys(["real", "half", "int16"], "BYTE_STREAM_SPLIT"),
    "word": "DELTA_LENGTH_BYTE_ARRAY",
    "fixed": "DELTA_BYTE_ARRAY",
    "words.list.element": "DELTA_BYTE_ARRAY",
    "flag": "RLE",
}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "none", "data_page_version": "1.0", "use_compliant_nested_type": False},
        {
            "compression": "zstd",
            "data_page_version": "2.0",
            "use_dictionary": False,
            "column_encoding": DELTAS,
        },
        {
            "compression": "none",
            "use_dictionary": False,
            "column_encoding": DELTAS,
            "write_page_checksum": True,
        },
        {"compression": "gzip", "dictionary_pagesize_limit": 64, "data_page_version": "1.0"},
        {"compression": "brotli", "write_statistics": False},
        {"compression": "lz4"},
    ],
)
def test_files_that_pyarrow_writes(tmp_path, table, options):
    path = tmp_path / "a.parquet"
    pq.write_table(table, path, row_group_size=130, data_page_size=200, write_batch_size=40, **options)
    assert assert_equals_pyarrow(parquet(path), table) == 21


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_arrow_files(tmp_path, table, writer):
    unused = pa.array(["a"] * COUNT).dictionary_encode()
    wide = {"large": table["word"].cast(pa.large_string()), "view": table["word"].cast(pa.string_view())}
    for name, column in wide.items():
        table = table.add_column(0, name, column)
    stored = table.add_column(0, "unused", unused)
    with writer(tmp_path / "a.arrow", stored.schema) as file:
        file.write_table(stored, max_chunksize=70)
    assert assert_equals_pyarrow({"format": "arrow", "path": str(tmp_path)}, table) == 23


def test_files_that_polars_and_duckdb_write(tmp_path, table):
    import duckdb
    import polars

    table = table.drop_columns(["half"])
    frame = polars.from_arrow(table)
    frame.write_parquet(tmp_path / "polars.parquet")
    frame.write_ipc(tmp_path / "polars.arrow", compression="uncompressed")
    for version in ("V1", "V2"):
        duckdb.from_arrow(table).query(
            "t", f"COPY t TO '{tmp_path}/{version}.parquet' (PARQUET_VERSION {version})"
        )
    for path in paths_in(tmp_path, "*"):
        assert assert_equals_pyarrow({"format": path.suffix[1:], "path": str(path)}, table) == 20


def check(directory, source, *names):
    fields = {f"f{i}": {"from": name} for i, name in enumerate(names)}
    return run_check(directory, {"p": pipeline(source, fields=fields)})


def test_what_is_not_supported_is_refused_by_name_and_only_if_it_is_used(tmp_path):
    columns = {
        "deep": [[[[1]]]],
        "price": [decimal.Decimal("1.5")],
        "time": [datetime.datetime(2020, 1, 1)],
        "n": [1],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    source = parquet(tmp_path / "a.parquet")
    assert check(tmp_path, source, "n").returncode == 0
    for name, cause in {"deep": "two levels of lists", "price": "decimals", "time": "INT96"}.items():
        assert_mentions(check(tmp_path, source, name).stderr, f'"{name}"', cause)
    assert_mentions(check(tmp_path, source, "m").stderr, 'no feature "m"', "deep, price, time, n")
    (tmp_path / "a.parquet").write_bytes(b"PARE" + bytes(20) + b"PARE")
    assert_mentions(check(tmp_path, source, "n").stderr, "a.parquet", "encryption")
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(tmp_path / "a.arrow", pa.schema({"n": pa.int64()}), options=options) as file:
        file.write_table(pa.table({"n": [1]}))
    assert_mentions(
        check(tmp_path, {"format": "arrow", "path": "a.arrow"}, "n").stderr, "a.arrow", "compressed"
    )


def test_files_must_agree_on_a_column_but_not_on_its_place(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [2], "c": [3]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"b": [0.5], "a": [4]}), tmp_path / "2.parquet")
    source = parquet(tmp_path)
    assert assert_equals_pyarrow(source, pa.table({"a": [1, 4]})) == 1
    assert_mentions(check(tmp_path, source, "b").stderr, "2.parquet", '"b"', "float64 here", "int64 in")
    assert_mentions(check(tmp_path, source, "c").stderr, "2.parquet", '"c"', "lacks")


def test_lists_of_unequal_length_are_a_bad_sample(tmp_path):
    table = pa.table({"lists": [[[1, 2], [3, 4]], [[1], [2, 3]], [], [[5, 6], []], [[7, 8]]]})
    pq.write_table(table, tmp_path / "a.parquet")
    assert assert_equals_pyarrow(parquet(tmp_path), table) == 1


def test_wrong_checksums(tmp_path, real_data):
    source = parquet(real_data / "parquet/datapage_v1-corrupt-checksum.parquet")
    assert_mentions(
        check(tmp_path, source, "a").stderr, "corrupt-checksum.parquet", '"a"', "fails its checksum"
    )


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_file_that_is_cut_off_or_only_a_pointer(tmp_path, kind):
    path, table = tmp_path / f"a.{kind}", pa.table({"n": range(100)})
    if kind == "parquet":
        pq.write_table(table, path)
    else:
        with pa.ipc.new_stream(path, table.schema) as file:
            file.write_table(table)
    whole = path.read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    for content, cause in [
        (whole[:-8], "cut off"),
        (whole[:300], "cut off"),
        (b"", "empty"),
        (pointer, "git lfs pull"),
    ]:
        path.write_bytes(content)
        assert_mentions(check(tmp_path, {"format": kind, "path": str(path)}, "n").stderr, path.name, cause)
