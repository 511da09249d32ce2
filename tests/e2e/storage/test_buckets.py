"""Datasets behind gs://, s3:// and https://, on a mock of each."""

import itertools
import os
import shutil
import socket
import subprocess

import numpy as np
import pytest
import trustme
import yaml

import infeedd
import writers
from store import Store
from support import (
    PATIENCE_S,
    PROGRAM,
    assert_mentions,
    connect,
    digest,
    free_port,
    joined,
    metric,
    paths_in,
    pipeline,
    read_all,
    run_check,
    running,
    serving,
    tfrecord,
    wait_until,
    write_config,
    write_tfrecord,
)

pytestmark = pytest.mark.xdist_group("tensorflow")
SCHEMES = ["gs", "s3", "web"]
COUNT, SHARDS = 1600, "big/part-{0..3}"
PARTITIONS = {"partitions": 4, "window": "4MiB"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Every record format, and 64 MB of records whose first bytes tell them apart."""
    root, rng = tmp_path_factory.mktemp("bucket"), np.random.default_rng(0)
    for name, write, *options in [
        ("tfrecord", writers.tfrecord),
        ("gzip", writers.tfrecord, "GZIP"),
        ("array_record", writers.array_record, "group_size:1,zstd"),
        ("groups", writers.array_record, "group_size:1000,zstd"),
        ("webdataset", writers.webdataset),
        ("tfds", writers.tfds),
    ]:
        (root / name).mkdir()
        write(root / name, *options)
    (root / "big").mkdir()
    for shard in range(4):
        write_tfrecord(root / f"big/part-{shard}", [{"blob": rng.bytes(40_000)} for _ in range(COUNT // 4)])
    return root


@pytest.fixture
def store(data, tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    shutil.copytree(data, tmp_path / "bucket", copy_function=os.link)
    with Store(tmp_path / "bucket") as server:
        server.stand_in_for_the_clouds(monkeypatch)
        yield server


def blobs(source, shuffle=PARTITIONS, **settings):
    head = [{"pad_to": {"size": 16, "truncate": True}}]
    return {"p": pipeline(source, head, feature="blob", batch_size=32, shuffle=shuffle, **settings)}


def digest_of(pipelines, **settings):
    with running({"pipelines": pipelines, **settings}) as daemon:
        return digest(read_all(daemon, "p"))


@pytest.fixture(scope="module")
def expected(data):
    return digest_of(blobs(tfrecord(data / "big")))


def check(tmp_path, pipelines, *flags, **settings):
    result = run_check(tmp_path, pipelines, "--log-level", "debug", *flags, **settings)
    return result.stdout + result.stderr


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_record_format_gives_the_bytes_of_local_files(store, scheme):
    paths = {
        "tfrecord/part-{0..1}": "tfrecord",
        "gzip/part-{0,1}": "tfrecord",
        "array_record/part-{0..1}": "array_record",
        "groups/part-{0..1}": "array_record",
        "webdataset/part-{0..1}.tar": "webdataset",
        "tfds/bugs/1.0.0/dataset_info.json": "tfds",
    }
    pipelines = {}
    for path, kind in paths.items():
        local = {"format": kind, "path": str(store.folder / path)}
        for name, source in ((f"local {path}", local), (path, store.source(scheme, path, kind))):
            steps, feature = (
                ["decode_image", {"random_resized_crop": 24}],
                "png" if "tar" in path else "image",
            )
            pipelines[name] = pipeline(source, steps, feature=feature, shuffle=True)
    with serving(pipelines) as daemon:
        for path in paths:
            with connect(daemon, path) as remote, connect(daemon, f"local {path}") as local:
                assert (digest(remote), remote.identity, remote.classes) == (
                    digest(local),
                    local.identity,
                    local.classes,
                )


@pytest.mark.parametrize("scheme", ["gs", "s3"])
@pytest.mark.parametrize("path", ["a b+é&/part-*", "a b+é&", "a b+é&/", "a?b*/part-[0-9]"])
def test_globs_and_folders_are_listed_page_by_page(store, tmp_path, scheme, path):
    folder = (store.folder / "big").rename(store.folder / "a b+é&")
    for stray in (folder / ".hidden", store.folder / "a b+é&2"):
        stray.write_text("not a record")
    assert f"{COUNT} samples in 4 files" in check(tmp_path, blobs(store.source(scheme, path)))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_faults_change_no_byte(store, expected, scheme):
    faults = [429, None, 503, "reset", None, "reset", 408, None, "stall", 500, None, None, "reset"]
    store.faults = itertools.cycle(faults)
    assert digest_of(blobs(store.source(scheme, SHARDS, stall_timeout=0.3))) == expected


def test_a_transfer_goes_on_from_its_last_byte(store, tmp_path):
    store.faults = itertools.cycle([None, "reset"])
    assert "30 samples" in check(tmp_path, {"p": pipeline(store.source("gs", "tfrecord"), feature="label")})
    ends = [(name, end) for name, _, end in store.reads]
    assert len(set(store.reads)) > len(set(ends))


def test_an_expired_token_is_renewed_and_never_logged(store, expected, capfd):
    store.token = "secret-1"
    source = store.source("gs", SHARDS, credentials="service_account", metadata_endpoint=store.url)
    with running({"pipelines": blobs(source), "log_level": "debug"}) as daemon:
        store.token = "secret-2"
        assert digest(read_all(daemon, "p")) == expected
    assert "secret" not in capfd.readouterr().err


def test_a_token_is_renewed_early_and_no_read_waits_for_that(store, expected):
    store.token, store.token_life = "secret", 1
    source = store.source("gs", SHARDS, credentials="service_account", metadata_endpoint=store.url)
    with serving(blobs(source)) as daemon:
        store.metadata_hangs, before = True, store.token_requests
        wait_until(lambda: store.token_requests > before)
        assert digest(read_all(daemon, "p")) == expected


def test_a_token_file_is_read_again(store, expected, tmp_path):
    store.token, file = "secret-1", tmp_path / "token"
    file.write_text("\ufeffsecret-1\r\n")
    with serving(
        blobs(store.source("web", SHARDS, credentials="token_file", credentials_file=str(file)))
    ) as daemon:
        store.token = "secret-2"
        file.write_text("secret-2")
        assert digest(read_all(daemon, "p")) == expected


def test_https_verifies_the_server_and_hides_a_signed_query(data, expected, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Store(data, authority.issue_cert("127.0.0.1")) as server:
        source = server.source("web", SHARDS + "?signature=secret")
        message = check(tmp_path, blobs(source))
        assert_mentions(message, "certificate", "big/part-0")
        assert "secret" not in message
        assert digest_of(blobs({**source, "ca_file": str(tmp_path / "ca.pem")})) == expected


@pytest.fixture
def check_with_system_file(tmp_path, own_mounts):
    """Runs `infeedd check` on a source, with a stand-in for one of the system's files or folders."""

    def check_with(stand_in, system_path, source):
        config = write_config(tmp_path, {"p": pipeline(source, feature="label")})
        script = 'mount --bind "$1" "$2" && no_proxy="*" exec "$0" check -c "$3" 2>&1'
        command = [*own_mounts, "sh", "-c", script, PROGRAM, stand_in, system_path, config]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False).stdout

    return check_with


def test_a_ca_file_replaces_the_systems_certificates(data, tmp_path, check_with_system_file):
    authority, system = trustme.CA(), tmp_path / "certs"
    system.mkdir()
    authority.cert_pem.write_to_path(system / "ca-certificates.crt")
    subprocess.run(["openssl", "rehash", system], check=True)
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with Store(data, authority.issue_cert("127.0.0.1")) as server:
        source = server.source("web", "tfrecord/part-{0..1}")
        assert "30 samples" in check_with_system_file(system, "/etc/ssl/certs", source)
        source["ca_file"] = str(tmp_path / "other.pem")
        assert "certificate problem" in check_with_system_file(system, "/etc/ssl/certs", source)


def test_a_names_silent_first_address_is_passed_over(data, tmp_path, check_with_system_file):
    (tmp_path / "hosts").write_text("127.0.0.1 store.test\n127.0.0.2 store.test\n")
    port = int(free_port().split(":")[1])
    with (
        Store(data, address=("127.0.0.2", port)) as server,
        # A listener whose queue is full answers nobody else.
        socket.create_server(("127.0.0.1", port), backlog=0) as silent,
        socket.create_connection(silent.getsockname()),
    ):
        source = server.source("gs", "tfrecord/part-0", endpoint=f"http://store.test:{port}", stall_timeout=5)
        assert "samples in 1 file" in check_with_system_file(tmp_path / "hosts", "/etc/hosts", source)


def test_a_redirect_may_add_tls_and_never_takes_it_away(data, store, expected, tmp_path):
    authority, trust = trustme.CA(), {"ca_file": str(tmp_path / "ca.pem")}
    authority.cert_pem.write_to_path(trust["ca_file"])
    with Store(data, authority.issue_cert("127.0.0.1")) as secure:
        store.moved_to = secure.url
        assert digest_of(blobs(store.source("web", SHARDS, **trust))) == expected
        store.moved_to, secure.moved_to = None, store.url
        assert_mentions(
            check(tmp_path, blobs(secure.source("web", SHARDS, **trust))), "big/part-0", "redirect"
        )
    assert store.reads == []


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_replaced_object_ends_the_stream(store, scheme):
    with serving(blobs(store.source(scheme, SHARDS), on_error="mask")) as daemon:
        shutil.copy(store.folder / "big/part-0", store.folder / "new")
        (store.folder / "new").replace(store.folder / "big/part-2")
        with pytest.raises(infeedd.AbortedError, match="big/part-2 has been replaced"):
            read_all(daemon, "p")


@pytest.mark.parametrize(
    ("scheme", "fault", "keys", "facts"),
    [
        *[(scheme, 403, {}, ["access is denied", "credentials", "403"]) for scheme in SCHEMES],
        *[(s, None, {"path": f"{s}://lost/a"}, [f"{s}://lost", "does not exist"]) for s in ("gs", "s3")],
        ("gs", None, {"path": "gs://bucket/big/part-{0..4}"}, ["no object matches gs://bucket/big/part-4"]),
        ("gs", 401, {}, ["access is denied", "401"]),
        ("gs", 503, {"retry_timeout": 0.2}, ["503"]),
        ("s3", 301, {}, ["region"]),
        ("web", "ignore_range", {}, ["must serve ranges"]),
        ("gs", "ignore_range", {}, ["must serve ranges"]),
        ("gs", None, {"credentials": "unsaid"}, ["needs `credentials`", "service_account"]),
        ("s3", None, {"credentials": "service_account"}, ["needs `credentials`", "aws_keys"]),
        ("s3", None, {"credentials": "aws_keys"}, ["AWS_ACCESS_KEY_ID"]),
        ("gs", None, {"credentials": "token_file"}, ["credentials_file"]),
        ("gs", None, {"path": ["gs://bucket/big", "/big"]}, ["all must"]),
        ("gs", None, {"path": "ftp://bucket/a"}, ["ftp://", "gs://"]),
        ("gs", None, {"path": "gs://b*/a"}, ["one bucket"]),
        ("web", None, {"path": "http://127.0.0.1:1/part-*"}, ["cannot be listed"]),
        ("web", None, {"format": "image_folder"}, ["many samples in a file"]),
    ],
)
def test_what_cannot_be_read_is_named(store, tmp_path, scheme, fault, keys, facts):
    store.faults = itertools.repeat(fault)
    assert_mentions(check(tmp_path, blobs({**store.source(scheme, SHARDS), **keys})), "config.yaml:", *facts)


@pytest.mark.parametrize("scheme", ["gs", "s3"])
def test_an_index_is_built_once_and_read_from_beside_the_data(store, tmp_path, scheme):
    check(tmp_path, blobs(store.source(scheme, SHARDS, index="beside")))
    store.reads.clear()
    other_host = check(tmp_path, blobs(store.source(scheme, SHARDS)), cache_folder="other")
    assert f"using the index {scheme}://bucket/big/.infeedd-" in other_host
    assert store.bytes_read() < 200_000
    shutil.copy(store.folder / "big/part-0", store.folder / "new")
    (store.folder / "new").replace(store.folder / "big/part-1")
    assert "stale" in check(tmp_path, blobs(store.source(scheme, SHARDS)))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_index_of_local_files_can_be_uploaded_after_them(store, tmp_path, scheme):
    check(tmp_path, blobs({**tfrecord(store.folder / "big"), "index": "beside"}))
    assert "using the index" in check(tmp_path, blobs(store.source(scheme, SHARDS)))
    os.utime(next(store.folder.glob("big/.infeedd-*")), (1, 1))
    assert "stale" in check(tmp_path, blobs(store.source(scheme, SHARDS)))


def test_each_of_four_hosts_fetches_its_share_once_in_few_requests(store, tmp_path):
    pipelines = blobs(store.source("gs", SHARDS, index="beside"), epochs=2)
    check(tmp_path, pipelines)
    for host in range(4):
        with serving(pipelines) as daemon:
            store.reads.clear()
            assert len(joined(read_all(daemon, "p", shard=(host, 4)))) == 2 * COUNT // 4
        assert store.bytes_read() <= 0.3 * COUNT * 40_000
        assert len(store.reads) < COUNT / 4 / 50


@pytest.mark.parametrize("overtaken", [0, 6])
def test_a_small_cache_is_not_churned_and_stays_within_its_limit(store, tmp_path, overtaken):
    pipelines, address = blobs(store.source("s3", SHARDS), {"partitions": 1, "window": "4MiB"}), free_port()
    with running({"pipelines": pipelines, "cache_folder_limit": "56MiB"}, metrics=address) as daemon:
        store.reads.clear()
        store.faults = itertools.repeat("late", overtaken)
        assert sorted(joined(read_all(daemon, "p"))) == list(range(COUNT))
        # Only a block that two runs share may be fetched twice.
        assert store.bytes_read() < 1.02 * COUNT * 40_000
        assert sum(file.stat().st_size for file in paths_in(tmp_path, "cache/*/*")) <= 56 * 2**20
        assert metric(address, "infeedd_remote_cache_bytes") == 42 * 2**20
        assert metric(address, "infeedd_remote_requests_total") >= len(store.reads)
    assert not list(tmp_path.glob("cache/*/.draft-*"))
    with pytest.raises(
        infeedd.ResourceExhaustedError, match=r"4 partitions.*cache_folder_limit or free space"
    ):
        digest_of(blobs(store.source("s3", SHARDS)), cache_folder_limit="56MiB")


@pytest.mark.parametrize("shuffle", [True, False])
def test_other_orders_work_through_the_smallest_cache(store, data, shuffle):
    remote = digest_of(blobs(store.source("gs", SHARDS), shuffle), cache_folder_limit="2MiB")
    assert remote == digest_of(blobs(tfrecord(data / "big"), shuffle))


def test_a_resume_waits_for_one_window(store):
    with serving(blobs(store.source("gs", SHARDS), {"partitions": 1, "window": "8MiB"}, epochs=9)) as daemon:
        store.reads.clear()
        with connect(daemon, "p", start_step=333) as batches:
            next(batches)
        # The window, and what is asked for ahead of it.
        assert store.bytes_read() < 4.5 * 2**23


def test_a_store_that_hangs_does_not_hold_up_a_stop(store):
    with serving(
        blobs(store.source("gs", SHARDS, stall_timeout=3000)), overrides={"drain_timeout": 0}
    ) as daemon:
        store.faults = itertools.repeat("stall")
        store.reads.clear()
        with connect(daemon, "p"):
            wait_until(lambda: store.reads)


def test_inspect_and_check_read_a_bucket(store, tmp_path):
    keys = ["--set", "credentials=none", "--set", f"endpoint={store.url}"]
    starter = subprocess.check_output([PROGRAM, "inspect", "gs://bucket/tfds", "--yaml", *keys])
    assert_mentions(check(tmp_path, yaml.safe_load(starter)["pipelines"], "--data"), "30 samples", "0 to 2")
