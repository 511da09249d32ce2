"""Other people's servers give the same bytes as local files."""

import shutil

import pytest
import servers

import infeedd
import writers
from support import assert_mentions, digest, paths_in, pipeline, read_all, run_check, serving

FOLDER = "a b+é=&~(1)"


@pytest.fixture(
    scope="module",
    params=[("weed", servers.seaweedfs), ("fake-gcs-server", servers.fake_gcs)],
    ids=["s3", "gs"],
)
def store(request, only_loopback, tmp_path_factory):
    name, start = request.param
    if not shutil.which(name):
        pytest.skip(f"{name} is not on the PATH")
    with start(tmp_path_factory.mktemp("store")) as server:
        yield server


def images(store, path, /, file_format="tfrecord", **keys):
    source = {"format": file_format, "path": f"{store.url}/{path}", **store.keys, **keys}
    feature = "png" if file_format == "webdataset" else "image"
    shuffle = {"partitions": 2, "window": "100KiB"}
    return pipeline(source, ["decode_image", {"random_resized_crop": 24}], feature=feature, shuffle=shuffle)


def upload(store, local, folder):
    for path in paths_in(local, "**/*"):
        if path.is_file():
            store.put(f"{folder}/{path.relative_to(local)}", path.read_bytes())


def check(tmp_path, recipe, **settings):
    result = run_check(tmp_path, {"p": recipe}, "--log-level", "debug", **settings)
    assert servers.SECRET not in result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("kind", "options"),
    [("tfrecord", []), ("array_record", ["group_size:1"]), ("webdataset", []), ("tfds", [])],
)
def test_the_same_bytes_as_from_local_files(store, tmp_path, kind, options):
    getattr(writers, kind)(tmp_path, *options)
    upload(store, tmp_path, f"{FOLDER}/{kind}")
    remote = images(store, f"{FOLDER}/{kind}", kind)
    with serving(
        {"remote": remote, "local": {**remote, "source": {"format": kind, "path": str(tmp_path)}}}
    ) as daemon:
        assert digest(read_all(daemon, "remote")) == digest(read_all(daemon, "local"))


def test_a_listing_of_several_pages(store, tmp_path):
    writers.tfrecord(tmp_path)
    for number in range(1001):
        store.put(f"many/{number:04}", b"")
    upload(store, tmp_path, "many")
    assert "30 samples in 1003 files" in check(tmp_path, images(store, "many/*"), log_level="error")


def test_the_index_is_kept_beside_the_data_and_a_replaced_object_is_noticed(store, tmp_path):
    writers.tfrecord(tmp_path)
    upload(store, tmp_path, f"{FOLDER}/kept")
    recipe = images(store, f"{FOLDER}/kept", index="beside")
    check(tmp_path, recipe)
    assert f"using the index {store.url}" in check(tmp_path, recipe, cache_folder="other")
    with serving({"p": recipe}) as daemon:
        store.put(f"{FOLDER}/kept/part-1", (tmp_path / "part-1").read_bytes()[::-1])
        with pytest.raises(infeedd.AbortedError, match="part-1 has been replaced"):
            read_all(daemon, "p")


def test_a_missing_bucket_and_wrong_keys_are_named(store, tmp_path):
    lost = images(store, "a", path=f"{store.url}-lost/a")
    assert_mentions(check(tmp_path, lost), "bucket-lost", "does not exist")
    if store.url.startswith("s3"):
        assert_mentions(
            check(tmp_path, images(store, "a", profile="other")), "access is denied", "InvalidAccessKeyId"
        )
