"""What is fetched from a bucket when the decoded cache holds some of the samples, or all."""

import tarfile

import numpy as np
import pytest

import writers
from store import Store
from support import digest, pipeline, read_all, running, valid_rows

COUNT, SIZE, HEAD = 800, 40_000, 16
STORED_SIZE = 512 + 40_448  # A tar header, and whole blocks.
BLOCK = 64 * 1024
PARTITIONS = {"partitions": 1, "window": "1MiB"}
ALL, A_QUARTER = {"decoded": "64MiB"}, {"decoded": "8MiB"}


@pytest.fixture(scope="module")
def blobs():
    return np.random.default_rng(0).integers(0, 256, (COUNT, SIZE), np.uint8)


@pytest.fixture(scope="module")
def bucket(tmp_path_factory, blobs):
    root = tmp_path_factory.mktemp("bucket")
    members = [(f"{number:04}.blob", blob.tobytes()) for number, blob in enumerate(blobs)]
    writers.tar(root / "all.tar", members, format=tarfile.USTAR_FORMAT)
    return root


@pytest.fixture
def store(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    with Store(bucket) as server:
        yield server


def heads(store, part=(0, COUNT), **settings):
    source = store.source("gs", "all.tar", "webdataset", range=list(part))
    return pipeline(source, [{"pad_to": {"size": HEAD, "truncate": True}}], feature="blob", **settings)


def serving_with_small_disk(**pipelines):
    """The cache on disk holds under half of the data, so it cannot hide a second fetch."""
    return running({"pipelines": pipelines, "cache_folder_limit": "16MiB"})


def epoch(daemon, store, name, blobs, first=0):
    """The batches of one epoch, checked against the data, and the ranges that were fetched for it."""
    store.reads.clear()
    batches = read_all(daemon, name)
    np.testing.assert_array_equal(valid_rows(batches), blobs[first + valid_rows(batches, "_id"), :HEAD])
    return batches, [(start, end) for _, start, end in store.reads]


@pytest.mark.parametrize("shuffle", [False, True, PARTITIONS], ids=["sequential", "shuffle", "partitions"])
def test_a_dataset_in_the_decoded_cache_makes_no_requests(store, blobs, shuffle):
    with serving_with_small_disk(p=heads(store, shuffle=shuffle, cache=ALL)) as daemon:
        cold, cold_reads = epoch(daemon, store, "p", blobs)
        warm, warm_reads = epoch(daemon, store, "p", blobs)
    assert sum(end - start for start, end in cold_reads) > COUNT * SIZE / 2
    assert warm_reads == []
    assert digest(warm) == digest(cold)


def test_only_the_samples_that_are_not_cached_are_fetched(store, blobs):
    half = COUNT // 2
    with serving_with_small_disk(
        tail=heads(store, (half, COUNT), cache=ALL), whole=heads(store, shuffle=PARTITIONS, cache=ALL)
    ) as daemon:
        epoch(daemon, store, "tail", blobs, first=half)
        _, reads = epoch(daemon, store, "whole", blobs)
    assert max(end for _, end in reads) <= half * STORED_SIZE + BLOCK
    assert len(reads) < half / 10


def test_scattered_cached_samples_do_not_split_requests(store, blobs):
    with serving_with_small_disk(
        scatter=heads(store, shuffle=True, cache=A_QUARTER),
        plain=heads(store, shuffle=PARTITIONS),
        cached=heads(store, shuffle=PARTITIONS, cache=A_QUARTER),
    ) as daemon:
        epoch(daemon, store, "scatter", blobs)
        epoch(daemon, store, "plain", blobs)  # Replaces the scattered blocks on disk with whole runs.
        _, reads = epoch(daemon, store, "cached", blobs)
    # A run is 25 samples. With a request for each gap, there would be one for every 5.
    assert 0 < len(reads) < COUNT / 15
