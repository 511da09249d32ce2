"""The manifests before a real API server, and their daemons and probes run by hand. No kubelet runs."""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import ssl
import subprocess

import pytest
import trustme
import yaml

import infeedd
from support import PATIENCE_S, PROGRAM, ROOT, free_port, wait_until

pytestmark = pytest.mark.usefixtures("only_loopback")
NAMESPACE = "training"


def manifest(name):
    documents = yaml.safe_load_all((ROOT / "config" / "kubernetes" / name).read_text())
    return {document["kind"]: document for document in documents}


def write_certificate(folder, *names):
    authority = trustme.CA()
    issued = authority.issue_cert(*names)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    issued.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    issued.private_key_pem.write_to_path(folder / "tls.key")
    return ssl.create_default_context(cafile=folder / "ca.crt")


def https(context, address, method, path, body=None, headers=None):
    connection = http.client.HTTPSConnection(address, context=context, timeout=PATIENCE_S)
    with contextlib.closing(connection), contextlib.suppress(ConnectionError):
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.getheader("Warning")
    return None, "", None


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def create(tmp_path_factory):
    """Posts an object, in a namespace that admits only pods of the "restricted" security standard."""
    if missing := [name for name in ("etcd", "kube-apiserver") if not shutil.which(name)]:
        pytest.skip(f"not on the PATH: {missing}; `make test-cluster` installs them if it finds micromamba")
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    context = write_certificate(folder, "127.0.0.1")
    (folder / "tokens").write_text(f"{token},tester,tester,system:masters\n")
    address, store, peer = free_port(), f"http://{free_port()}", f"http://{free_port()}"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/yaml"}

    def post(document):
        group = "api" if document["apiVersion"] == "v1" else "apis"
        scope = "" if document["kind"] == "Namespace" else f"namespaces/{NAMESPACE}/"
        path = f"/{group}/{document['apiVersion']}/{scope}{document['kind'].lower()}s?fieldValidation=Strict"
        return https(context, address, "POST", path, json.dumps(document), headers)

    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
        "log-level": "error",
    }
    server = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": address.split(":")[1],
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "tls-cert-file": folder / "tls.crt",
        "tls-private-key-file": folder / "tls.key",
        "token-auth-file": folder / "tokens",
        "service-account-issuer": f"https://{address}",
        "service-account-key-file": folder / "tls.key",
        "service-account-signing-key-file": folder / "tls.key",
    }
    with (
        started("etcd", *(f"--{flag}={value}" for flag, value in etcd.items())),
        started("kube-apiserver", *(f"--{flag}={value}" for flag, value in server.items())) as process,
    ):
        wait_until(
            lambda: process.poll() or https(context, address, "GET", "/readyz", None, headers)[0] == 200
        )
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        # The controller that would make the service account is not running.
        for kind, metadata in {
            "Namespace": {"name": NAMESPACE, "labels": labels},
            "ServiceAccount": {"name": "default"},
        }.items():
            assert post({"apiVersion": "v1", "kind": kind, "metadata": metadata})[0] == 201
        yield post


@pytest.mark.parametrize(("name", "workload"), [("sidecar.yaml", "Job"), ("pool.yaml", "Deployment")])
def test_the_api_server_accepts_a_manifest_and_its_pod(create, name, workload):
    documents = manifest(name)
    spec = documents[workload]["spec"]["template"]["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": workload.lower()}, "spec": spec}
    for document in [*documents.values(), pod]:
        status, reply, warning = create(document)
        assert (status, warning) == (201, None), reply


def test_the_api_server_would_notice_a_misspelt_field(create):
    deployment = manifest("pool.yaml")["Deployment"]
    deployment["spec"]["template"]["spec"]["containers"][0]["readynessProbe"] = {}
    status, reply, _ = create(deployment)
    assert status == 400
    assert "readynessProbe" in reply


def serve(container, config, folder, **options):
    (folder / "infeedd.yaml").write_text(config)
    arguments = [argument.replace("/etc/infeedd", str(folder)) for argument in container["args"]]
    return started(PROGRAM, *arguments, **options)


def test_the_pools_daemon_passes_its_probes_and_serves_over_tls(tmp_path):
    pool = manifest("pool.yaml")
    template = pool["Deployment"]["spec"]["template"]
    assert pool["Service"]["spec"]["selector"] == template["metadata"]["labels"]
    (container,) = template["spec"]["containers"]
    ports = {port["name"]: f"127.0.0.1:{port['containerPort']}" for port in container["ports"]}
    context = write_certificate(tmp_path, "127.0.0.1", "infeedd-pool")
    config = pool["ConfigMap"]["data"]["infeedd.yaml"].replace("/etc/infeedd-tls", str(tmp_path))
    tls = infeedd.Tls(tmp_path / "ca.crt", tmp_path / "tls.crt", tmp_path / "tls.key", "infeedd-pool")
    with (
        serve(container, config, tmp_path),
        infeedd.Iterator("train", ports["grpc"], tls=tls, transport="grpc", timeout=PATIENCE_S) as batches,
    ):
        assert next(batches)["image"].shape == (128, 224, 224, 3)
        for name in ("startupProbe", "readinessProbe", "livenessProbe"):
            probe = container[name]["httpGet"]
            assert probe["scheme"] == "HTTPS"
            assert https(context, ports[probe["port"]], "GET", probe["path"])[0] == 200


def test_the_sidecar_passes_its_probes_only_while_it_serves(tmp_path, socket_path):
    sidecar = manifest("sidecar.yaml")
    (container,) = sidecar["Job"]["spec"]["template"]["spec"]["initContainers"]
    address = f"unix:{socket_path}"
    environment = {**os.environ, "INFEEDD_ADDRESS": address}

    def passes(probe):
        command = container[probe]["exec"]["command"]
        return subprocess.call(command, executable=PROGRAM, env=environment, timeout=PATIENCE_S) == 0

    assert not passes("startupProbe")
    with serve(container, sidecar["ConfigMap"]["data"]["infeedd.yaml"], tmp_path, env=environment):
        wait_until(lambda: passes("startupProbe"))
        with infeedd.Iterator("train", address, timeout=0) as batches:
            assert batches.transport == "shm"
            assert passes("livenessProbe")
    assert not passes("livenessProbe")
