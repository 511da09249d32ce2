"""Kept indexes and unpacked files."""

import ctypes
import gzip
import os
import struct
import subprocess

import numpy as np
import pytest

import infeedd
import writers
from support import (
    PROGRAM,
    assert_mentions,
    joined,
    paths_in,
    pipeline,
    read_all,
    run_check,
    running,
    write_config,
    write_files,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")


def numbers(path, **source):
    return {"p": pipeline({"format": "tfrecord", "path": str(path), **source}, feature="label")}


def check(tmp_path, pipelines, **settings):
    return run_check(tmp_path, pipelines, "--log-level", "debug", **{"cache_folder": "cache", **settings})


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return write_tfrecord(tmp_path / "data/a", [{"label": i} for i in range(3)])


def test_an_index_is_kept_in_version_2_and_used(tmp_path, data):
    assert "using the index" not in check(tmp_path, numbers(data)).stderr
    (index,) = tmp_path.glob("cache/*/*")
    words, size = struct.unpack("<15Q", index.read_bytes()), data.stat().st_size
    assert (index.read_bytes()[:8], words[1]) == (b"feedindx", 2)
    assert words[4:9] == (3, 0, 0, 0, 4)
    assert words[9] != 0  # the digest
    assert words[10:14] == (0, size // 3, 2 * size // 3, size)
    assert "using the index" in check(tmp_path, numbers(data)).stderr


@pytest.mark.parametrize("word", range(15))
def test_a_damaged_index_is_made_again(tmp_path, data, word):
    check(tmp_path, numbers(data))
    (index,) = tmp_path.glob("cache/*/*")
    sound = index.read_bytes()
    index.write_bytes(sound[: 8 * word] + (b"\xff" * 8 + sound[8 * word + 8 :]) * (word % 3 > 0))
    assert "3 samples" in check(tmp_path, numbers(data)).stdout
    assert index.read_bytes() == sound


def sealed(words):
    """The index of one file, with the hash that its words should have."""
    xxh64 = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)(
        ("XXH64", ctypes.CDLL("libxxhash.so.0"))
    )
    seal = 0
    for part in (words[:4], words[4:10], words[10:-1]):
        seal = xxh64(part.tobytes(), part.nbytes, seal)
    return words[:-1].tobytes() + struct.pack("<Q", seal)


@pytest.mark.parametrize("kind", ["tfrecord", "array_record", "webdataset", "npy"])
def test_an_impossible_index_with_the_right_hash_is_made_again(tmp_path, kind):
    path = tmp_path / "data"
    if kind == "tfrecord":
        write_tfrecord(path, [{"a": 1}, {"a": 2}])
    elif kind == "array_record":
        writer = writers.ArrayRecordWriter(str(path), "group_size:1")
        writer.write(b"1")
        writer.close()
    elif kind == "webdataset":
        writers.tar(path, [("1.a", b"1"), ("2.a", b"2")])
    else:
        with path.open("wb") as file:
            np.save(file, np.zeros((2, 3), np.uint8))
    feature = {"array_record": "record", "npy": "data"}.get(kind, "a")
    recipe = {"p": pipeline({"format": kind, "path": str(path)}, [{"pad_to": 4}], feature=feature)}
    assert check(tmp_path, recipe).returncode == 0
    (index,) = tmp_path.glob("cache/*/*")
    sound = np.fromfile(index, np.uint64)
    assert sealed(sound) == sound.tobytes()
    for place in (4, 5, 6, *range(10, len(sound) - 1)):
        words = sound.copy()
        words[place] = 2**64 - 1
        index.write_bytes(sealed(words))
        assert check(tmp_path, recipe).returncode == 0
        assert index.read_bytes() == sound.tobytes()


def test_the_first_of_systemds_cache_folders_is_used(tmp_path, data, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", f"{tmp_path}/one:{tmp_path}/two")
    assert run_check(tmp_path, numbers(data)).returncode == 0
    assert len(list(tmp_path.glob("one/*/index"))) == 1


def test_an_index_beside_the_data_goes_stale_with_it(tmp_path, data):
    pipelines = numbers(data.parent, index="beside")
    check(tmp_path, pipelines)
    assert (
        "using the index " + str(data.parent)
        in check(tmp_path, numbers(data.parent), cache_folder="other").stderr
    )
    write_tfrecord(data, [{"label": i} for i in range(5)])
    result = check(tmp_path, pipelines)
    assert_mentions(result.stdout + result.stderr, "5 samples", "stale")
    assert len(list(data.parent.iterdir())) == 2


def test_a_dataset_works_where_nothing_can_be_written(tmp_path, data):
    result = check(tmp_path, numbers(data), cache_folder="/proc/no/such")
    assert result.returncode == 0
    assert_mentions(result.stderr, "built again", "/proc/no/such")


def test_a_file_that_changes_under_a_stream_is_an_error(tmp_path, data):
    with running(write_config(tmp_path, numbers(data))) as daemon:
        assert joined(read_all(daemon, "p"), "image")[:3].tolist() == [0, 1, 2]
        write_tfrecord(data, [{"label": 9}] * 3)
        os.utime(data, (1, 1))
        with pytest.raises(infeedd.AbortedError, match="has changed"):
            read_all(daemon, "p")


def test_unpacked_files_stay_within_the_limit_and_those_in_use_stay(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        writers.tfrecord(tmp_path / name, "GZIP")
    limit = {"cache_folder_limit": 3 * sum(map(len, writers.IMAGES)) // 2}
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/precious").write_text("mine")
    with running(write_config(tmp_path, numbers("a"), cache_folder="cache", **limit)) as daemon:
        assert_mentions(check(tmp_path, numbers("b"), **limit).stderr, "cache_folder_limit", "b/part-")
        assert joined(read_all(daemon, "p"), "image")[:30].tolist() == writers.LABELS
    assert check(tmp_path, numbers("b"), **limit).returncode == 0
    assert sum(file.stat().st_size for file in paths_in(tmp_path, "cache/*/*")) <= limit["cache_folder_limit"]
    assert (tmp_path / "cache/precious").exists()


@pytest.fixture
def packed(tmp_path):
    (tmp_path / "packed").mkdir()
    writers.tfrecord(tmp_path / "packed", "GZIP")
    return numbers("packed")


def test_a_damaged_unpacked_file_is_made_again(tmp_path, packed):
    check(tmp_path, packed)
    copy = next(tmp_path.glob("cache/*/0.unpacked"))
    sound = copy.read_bytes()
    copy.write_bytes(sound[:1000])
    assert "30 samples" in check(tmp_path, packed).stdout
    assert copy.read_bytes() == sound


def test_what_an_interrupted_start_left_is_removed(tmp_path, packed):
    write_files(tmp_path, {"cache/dataset-0/.draft-abcdef": b"half a file"})
    assert check(tmp_path, packed).returncode == 0
    assert not list(tmp_path.glob("cache/*/.draft-*"))


def test_a_dataset_that_cannot_fit_evicts_nothing(tmp_path, data, packed):
    check(tmp_path, numbers(data))
    (index,) = tmp_path.glob("cache/*/index")
    assert_mentions(check(tmp_path, packed, cache_folder_limit="20KiB").stderr, "cache_folder_limit")
    assert index.exists()


def test_old_copies_make_way_when_the_disk_is_full(tmp_path, own_mounts):
    plain = write_tfrecord(tmp_path / "plain", [{"label": 1, "filler": bytes(300_000)}])
    (tmp_path / "packed").write_bytes(gzip.compress(plain.read_bytes()))
    write_config(tmp_path, numbers("packed"), cache_folder="disk")
    script = """mkdir disk; mount -t tmpfs -o size=1m disk disk
        for day in 1 2 3 4 5 6; do touch -d 2020-01-0$day packed; "$0" check -c config.yaml; done"""
    subprocess.run([*own_mounts, "sh", "-ec", script, PROGRAM], cwd=tmp_path, check=True)
