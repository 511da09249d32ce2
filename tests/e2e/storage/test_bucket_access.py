"""What real stores ask of a client: signatures, keys, payment, narrow roles and rate limits. All on mocks."""

import email.utils
import itertools
import json
import re
import subprocess
import time

import numpy as np
import pytest
import yaml
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from store import Store
from support import (
    PATIENCE_S,
    PROGRAM,
    ROOT,
    assert_mentions,
    connect,
    digest,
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
FOLDER = "a b+é&"
SHARDS, FOUND = FOLDER + "/part-{0..3}", "120 samples in 4 files"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    folder, rng = tmp_path / "bucket" / FOLDER, np.random.default_rng(0)
    folder.mkdir(parents=True)
    for shard in range(4):
        write_tfrecord(folder / f"part-{shard}", [{"blob": rng.bytes(70_000)} for _ in range(30)])
    with Store(folder.parent) as server:
        server.stand_in_for_the_clouds(monkeypatch)
        yield server


def blobs(source, **settings):
    return pipeline(
        source, [{"pad_to": {"size": 16, "truncate": True}}], feature="blob", shuffle=True, **settings
    )


def check(store, source):
    result = run_check(store.folder.parent, {"p": blobs(source)}, "--log-level", "debug")
    return result.stdout + result.stderr


def assert_reads(store, source):
    with serving({"remote": blobs(source), "local": blobs(tfrecord(store.folder / FOLDER))}) as daemon:
        assert digest(read_all(daemon, "remote")) == digest(read_all(daemon, "local"))


def sign_in(store, monkeypatch, session=None):
    store.aws = Credentials("id", "secret/+", session), "us-east-1"
    for name, value in {
        "ACCESS_KEY_ID": "id",
        "SECRET_ACCESS_KEY": "secret/+",
        "SESSION_TOKEN": session,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value or "")
    return {"credentials": "aws_keys"}


@pytest.mark.parametrize("session", [None, "session+/="])
def test_listings_reads_and_uploads_are_signed_as_botocore_signs_them(store, monkeypatch, session):
    source = store.source("s3", SHARDS, index="beside", **sign_in(store, monkeypatch, session))
    assert_reads(store, source)
    assert list(store.folder.glob("*/.infeedd-*"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "SignatureDoesNotMatch" in check(store, source)


@pytest.mark.parametrize("names_file", [False, True])
def test_the_environment_names_the_profile_and_the_region(store, tmp_path, monkeypatch, names_file):
    store.aws = Credentials("work", "secret"), "eu-west-4"
    profiles = (
        f"[{name}]\r\naws_access_key_id = {name}\r\naws_secret_access_key=secret\r\n"
        for name in ("default", "work")
    )
    (tmp_path / "aws").write_text("".join(profiles))
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-4")
    source = store.source(
        "s3", SHARDS, credentials="aws_keys", **({"credentials_file": "aws"} if names_file else {})
    )
    assert FOUND in check(store, source)
    assert "[lost]" in check(store, {**source, "profile": "lost"})
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    assert "SignatureDoesNotMatch" in check(store, source)


def test_a_service_accounts_key_is_traded_for_a_token(store, tmp_path):
    key, store.token = rsa.generate_private_key(65537, 2048), "secret"
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    content = {"client_email": "a@b.test", "private_key": pem.decode(), "token_uri": store.url + "/token"}
    source = store.source("gs", SHARDS, credentials="service_account", credentials_file=str(tmp_path / "key"))
    for change, fact in [
        ({"private_key": "secret"}, "not an RSA key"),
        ({"token_uri": None}, "not a service account's key"),
        ({}, "invalid_grant"),
    ]:
        (tmp_path / "key").write_text("\ufeff" + json.dumps(content | change))
        message = check(store, source)
        assert fact in message
        assert "secret" not in message
    store.public_key = key.public_key()
    assert_reads(store, source)
    assert (store.claims["iss"], store.claims["aud"]) == ("a@b.test", content["token_uri"])
    assert store.claims["iat"] <= time.time() < store.claims["exp"] <= store.claims["iat"] + 3600
    assert store.token_requests == 0


def test_a_slow_metadata_server_is_waited_for(store):
    store.token, store.metadata_delay = "secret", 3.5
    assert FOUND in check(store, store.source("gs", SHARDS, credentials="service_account"))


@pytest.mark.parametrize("listing_status", [None, 403])
@pytest.mark.parametrize("scheme", ["gs", "s3"])
def test_the_requester_pays_only_when_told_to(store, monkeypatch, scheme, listing_status):
    if scheme == "s3":
        keys, store.payer, consent = sign_in(store, monkeypatch), "requester", {"requester_pays": True}
    else:
        keys, store.payer, consent = {"credentials": "service_account"}, "mine", {"billing_project": "mine"}
    store.listing_status, store.token = listing_status, "secret" if scheme == "gs" else None
    source = store.source(scheme, SHARDS, index="beside", **keys)
    assert ("billing_project" if scheme == "gs" else "403") in check(store, source)
    assert_reads(store, source | consent)
    assert list(store.folder.glob("*/.infeedd-*"))
    assert f"{next(iter(consent))} needs" in check(store, store.source("web", SHARDS, **consent))


@pytest.mark.parametrize(("scheme", "status"), [("gs", 401), ("gs", 403), ("s3", 403)])
def test_exact_names_need_no_right_to_list(store, scheme, status):
    source = store.source(scheme, SHARDS, index="beside")
    check(store, source)
    store.listing_status = status
    assert "using the index" in check(store, source)
    assert_reads(store, source)
    assert_mentions(check(store, store.source(scheme, FOLDER + "/part-*")), "cannot list", "denied")
    assert_mentions(check(store, store.source(scheme, FOLDER + "/part-4")), "part-4", "does not exist")


def test_a_redirect_is_reused_until_it_expires_and_gets_no_token(store, tmp_path):
    (tmp_path / "token").write_text("secret")
    with Store(store.folder, address=("127.0.0.2", 0)) as target:
        store.moved_to, store.link_query, target.link_query = target.url, "?old", "?old"
        source = store.source(
            "web", SHARDS, credentials="token_file", credentials_file=str(tmp_path / "token"), connections=1
        )
        with serving({"p": blobs(source), "local": blobs(tfrecord(store.folder / FOLDER))}) as daemon:
            assert len(store.requests) == 4 + 1  # the files, and a look for an index
            store.link_query = target.link_query = "?new"
            assert digest(read_all(daemon, "p")) == digest(read_all(daemon, "local"))
        assert len(store.requests) == 5 + 4 < len(target.reads) / 2
        assert {headers["Authorization"] for headers in target.requests} == {None}


@pytest.mark.parametrize("form", ["seconds", "date", "hugging_face"])
def test_the_wait_that_a_server_asks_for_is_kept(store, form):
    store.limited_until = time.monotonic() + 1
    store.limit_headers = {
        "seconds": {"Retry_After": 1},
        "date": {"Retry_After": email.utils.formatdate(time.time() + 2, usegmt=True)},
        "hugging_face": {"RateLimit": '"resolvers";r=0;t=1'},
    }[form]
    message = check(store, store.source("gs", SHARDS))
    assert FOUND in message
    assert message.count("HTTP 429") <= 1


def test_an_endless_wait_ends_at_the_retry_timeout(store):
    store.limited_until, store.limit_headers = float("inf"), {"Retry_After": "9" * 30}
    assert_mentions(
        check(store, store.source("gs", SHARDS, retry_timeout=1)), "asks for a wait", "after trying"
    )
    assert len(store.requests) == 2


def test_the_cache_leaves_room_on_its_disk(store, tmp_path, own_mounts):
    (tmp_path / "cache").mkdir()
    write_tfrecord(store.folder / "large", [{"blob": bytes(2**20)}] * 60)
    config = write_config(tmp_path, {"p": blobs(store.source("gs", "large"))})
    script = 'mount -t tmpfs -o size=50m none "$2" && "$0" check -c "$1" --data 2>&1'
    command = [*own_mounts, "sh", "-c", script, PROGRAM, config, tmp_path / "cache"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=True)
    assert 39 < float(re.search(r"stays at (\S+) MiB, to leave room", result.stdout)[1]) <= 40


def test_a_server_that_hangs_leaves_blocks_for_the_others(store):
    with Store(store.folder) as hanging:
        pipelines = {
            "hangs": blobs(hanging.source("gs", SHARDS, stall_timeout=3000), batch_size=120),
            "p": blobs(store.source("gs", SHARDS)),
            "local": blobs(tfrecord(store.folder / FOLDER)),
        }
        with running(
            {"pipelines": pipelines, "cache_folder_limit": "2MiB", "threads": 8, "drain_timeout": 0}
        ) as daemon:
            hanging.reads.clear()
            hanging.faults = itertools.repeat("stall")
            with connect(daemon, "hangs"):
                wait_until(lambda: hanging.bytes_read() > 2**20)
                assert digest(read_all(daemon, "p")) == digest(read_all(daemon, "local"))


@pytest.mark.parametrize("name", ["pool", "sidecar"])
def test_a_manifests_cache_fits_its_volume(name):
    documents = {
        d["kind"]: d for d in yaml.safe_load_all((ROOT / f"config/kubernetes/{name}.yaml").read_text())
    }
    limit = yaml.safe_load(documents["ConfigMap"]["data"]["infeedd.yaml"])["cache_folder_limit"]
    volumes = (documents.get("Job") or documents["Deployment"])["spec"]["template"]["spec"]["volumes"]
    sizes = {volume["name"]: volume["emptyDir"]["sizeLimit"] for volume in volumes if "emptyDir" in volume}
    assert int(limit.removesuffix("GiB")) < int(sizes["cache"].removesuffix("Gi"))
