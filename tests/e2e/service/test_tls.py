"""TLS, mutual TLS, and what may listen without them."""

import grp
import os
import ssl
import stat
import urllib.request

import pytest
import trustme

import infeedd
from support import (
    assert_mentions,
    connect,
    digest,
    free_port,
    pipeline,
    read_all,
    run,
    run_check,
    running,
    synthetic,
)

PIPELINES = {"p": pipeline(synthetic())}


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pem")
    ours, theirs = trustme.CA(), trustme.CA()
    blobs = {"ca": ours.cert_pem, "other_ca": theirs.cert_pem}
    for name, issued in {
        "server": ours.issue_cert("127.0.0.1", "feed.example"),
        "client": ours.issue_cert("trainer.example"),
        "stranger": theirs.issue_cert("trainer.example"),
    }.items():
        blobs |= {name: issued.cert_chain_pems[0], f"{name}_key": issued.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(directory / name)
    return {name: str(directory / name) for name in blobs}


def with_tls(pem, **more):
    return {"pipelines": PIPELINES, "tls": {"certificate": pem["server"], "key": pem["server_key"], **more}}


def digest_at(address, **options):
    with infeedd.Iterator("p", address, timeout=0, **options) as batches:
        return digest(batches)


def test_tls_carries_the_same_bytes_and_nothing_else_gets_in(pem, transport):
    address = free_port()
    with running(with_tls(pem), listen=address) as daemon:
        expected = digest(read_all(daemon, "p"))
        for tls in (infeedd.Tls(pem["ca"]), infeedd.Tls(pem["ca"], server_name="feed.example")):
            assert digest_at(address, tls=tls, transport=transport) == expected
        for tls in (None, infeedd.Tls(pem["other_ca"]), infeedd.Tls(pem["ca"], server_name="else.example")):
            with pytest.raises(infeedd.ConnectError, match="no TLS connection" if tls else "without TLS"):
                digest_at(address, tls=tls, transport=transport)


def test_mutual_tls_needs_the_right_certificate(pem, monkeypatch):
    address = free_port()
    with running(with_tls(pem, client_ca=pem["ca"]), listen=address) as daemon:
        for identity in ((), (pem["stranger"], pem["stranger_key"])):
            with pytest.raises(infeedd.ConnectError, match="client_ca"):
                digest_at(address, tls=infeedd.Tls(pem["ca"], *identity))
        assert run("status", "--address", address).returncode == 1
        for name, file in {"CA": "ca", "CERTIFICATE": "client", "KEY": "client_key"}.items():
            monkeypatch.setenv(f"INFEEDD_TLS_{name}", pem[file])
        assert digest_at(address) == digest(read_all(daemon, "p"))
        assert "pipelines: p" in run("status", "--address", address).stdout


@pytest.mark.parametrize("key", ["listen", "metrics"])
def test_an_open_address_needs_tls_or_consent(tmp_path, pem, key):
    def check(**settings):
        return run_check(tmp_path, PIPELINES, **{key: "0.0.0.0:7470"}, **settings)

    assert check().returncode == 2
    assert_mentions(check().stderr, "config.yaml:1:", "tls", "insecure: true")
    assert check(insecure=True).returncode == check(tls=with_tls(pem)["tls"]).returncode == 0


def test_metrics_beyond_the_loopback_names_use_tls(pem):
    port = free_port().partition(":")[2]
    # The daemon does not know this spelling for loopback, which it is.
    with running(with_tls(pem), metrics=f"127.1:{port}"):
        handler = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=pem["ca"]))
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), handler).open(
            f"https://127.0.0.1:{port}/readyz"
        ) as page:
            assert page.read() == b"ok\n"


@pytest.mark.parametrize(
    ("key", "cause"), [("server", "no PRIVATE KEY"), ("client_key", "belong to the certificate")]
)
def test_a_wrong_key_is_named(pem, key, cause):
    with pytest.raises(infeedd.DaemonError, match=cause):
        infeedd.Daemon(with_tls(pem, key=pem[key]), listen=free_port())


def test_socket_group_gets_both_sockets(socket_path):
    group = grp.getgrgid(1 if os.geteuid() == 0 else os.getgid())
    with running(
        {"pipelines": PIPELINES, "socket_group": group.gr_name}, listen=f"unix:{socket_path}"
    ) as daemon:
        connect(daemon, "p").close()
        for status in map(os.stat, (socket_path, f"{socket_path}.shm")):
            assert (status.st_gid, stat.S_IMODE(status.st_mode)) == (group.gr_gid, 0o660)
